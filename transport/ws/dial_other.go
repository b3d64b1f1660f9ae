//go:build !js

package ws

import (
	"net/http"
	"time"
)

// DialConfig sets up a client. The zero value is ready.
type DialConfig struct {
	// Credential is the password, or what the server's check expects: at most 8 KiB. It needs wss, a
	// server on loopback, or AllowInsecure. Otherwise the dial fails with transport.ErrInsecure, and
	// nothing is sent.
	Credential []byte

	// AllowInsecure lets a credential cross the network over plain ws, where anyone on the path can
	// read it. It is for a network that you trust.
	AllowInsecure bool

	// HTTPClient makes the request, and so decides which certificates are trusted. Nil means
	// http.DefaultClient. Redirects are never followed, as the credential would go with them.
	HTTPClient *http.Client

	// Timeout bounds the handshake, and the server's silence after it. Zero means 10 seconds.
	Timeout time.Duration

	// MaxMessage is the size of the largest message, either way. Give the server the same. Zero
	// means 16 MiB.
	MaxMessage int
}

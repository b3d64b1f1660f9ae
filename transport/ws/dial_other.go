//go:build !js

package ws

import (
	"context"
	"crypto/fips140"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/coder/websocket"

	"github.com/reckon/reckon/transport"
)

// replyDelay is how long an ack or a pong waits for a packet to carry it.
const replyDelay = ackDelay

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

// absolute returns the address as it is: only a page has a URL to which it could be relative.
func absolute(address string) string { return address }

// open makes the WebSocket of a client.
func (c *conn) open(ctx context.Context, address string, config DialConfig) (socket, error) {
	client := *http.DefaultClient
	if config.HTTPClient != nil {
		client = *config.HTTPClient
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		c.update(func(time.Time) { c.remote = info.Conn.RemoteAddr() })
	}})

	var opened *websocket.Conn
	var response *http.Response
	var err error
	// This is exempt from strict FIPS mode as upgrade is. TLS still keeps to what FIPS approves.
	fips140.WithoutEnforcement(func() {
		opened, response, err = websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: &client})
	})
	if err != nil {
		return nil, dialError(response, err)
	}
	return librarySocket{opened}, nil
}

func dialError(response *http.Response, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", transport.ErrWrongKey, err)
	}
	if response == nil {
		return fmt.Errorf("%w: %w", transport.ErrTimeout, err)
	}
	kind := transport.ErrProtocol
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		kind = transport.ErrDenied
	case http.StatusTooManyRequests:
		kind = transport.ErrFull
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		kind = transport.ErrTimeout // a proxy could not reach the server
	}
	return fmt.Errorf("%w: %w", kind, err)
}

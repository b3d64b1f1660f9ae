package ws

import (
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/transport"
)

// A browser cannot listen. These are here so that a package with both a game's server and its client builds.

var errListen = fmt.Errorf("ws: %w: a browser cannot listen", errors.ErrUnsupported)

// Config sets up a server. Its fields are those that it has outside a browser.
type Config struct {
	transport.Admission
	TrustedProxies []string
	Origins        []string
	TLS            any // not a *tls.Config here, which would add megabytes to every program
	Timeout        time.Duration
	MaxMessage     int
}

// Listener is never made in a browser.
type Listener struct{ transport.Listener }

// NewListener fails with errors.ErrUnsupported.
func NewListener(Config) (*Listener, error) { return nil, errListen }

// Listen fails with errors.ErrUnsupported.
func Listen(string, Config) (*Listener, error) { return nil, errListen }

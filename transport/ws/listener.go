//go:build !js

package ws

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/reckon/reckon/internal/transport/web"
	"github.com/reckon/reckon/transport"
)

// Config sets up a server. The zero value admits anyone, from pages of the same origin.
type Config struct {
	transport.Admission

	// TrustedProxies lists the reverse proxies in front of this server: addresses, prefixes such as
	// "10.0.0.0/8", and "unix" for one on a Unix socket. For a request from one of them, the client is
	// the last in X-Forwarded-For that is not on the list. Bans, limits and RemoteAddr then see the
	// player. A directory's setting of this name works the same way.
	TrustedProxies []string

	// Origins lists the other origins whose pages may connect, as patterns of path.Match for a
	// host ("*.example.com") or for a scheme and host ("https://example.com:8443").
	Origins []string

	// TLS makes Listen serve wss. A listener that is mounted has its HTTP server's.
	TLS *tls.Config

	// Timeout bounds a handshake, Admission.Check included, and a client's silence after it. Zero
	// means 10 seconds.
	Timeout time.Duration

	// MaxMessage is the size of the largest message, either way, and so sets how much memory a
	// client can take up. Zero means 16 MiB.
	MaxMessage int
}

// Listener is a transport.Listener that gets its clients as an http.Handler.
type Listener web.Listener

func (l *Listener) inner() *web.Listener { return (*web.Listener)(l) }

// NewListener returns a listener to mount in an HTTP server, at any path.
func NewListener(config Config) (*Listener, error) {
	l, err := web.NewListener(web.Config(config))
	return (*Listener)(l), err
}

// Listen returns a listener with an HTTP server of its own, on a TCP address such as ":7777". It
// answers at every path.
func Listen(address string, config Config) (*Listener, error) {
	l, err := web.Listen(address, web.Config(config))
	return (*Listener)(l), err
}

// ServeHTTP upgrades a request to a WebSocket and admits or refuses its client. It returns after
// the handshake; the connection lives on until it or the listener is closed.
func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) { l.inner().ServeHTTP(w, r) }

// Accept returns the next admitted connection, or false if none is waiting.
func (l *Listener) Accept() (transport.Conn, bool) { return l.inner().Accept() }

// Addr returns the TCP address that clients dial. A listener that is mounted learns it from its
// first request; until then the address is empty.
func (l *Listener) Addr() net.Addr { return l.inner().Addr() }

// Stats returns the sum of the counters of all connections, past and present, with RTT, Jitter and
// Loss as the mean of the present ones. Rejected includes the handshakes refused.
func (l *Listener) Stats() transport.Stats { return l.inner().Stats() }

// Close ends every connection with ErrShutdown, and refuses new ones. It gives the reason up to a
// quarter of a second to go out, as a program often exits next.
func (l *Listener) Close() error { return l.inner().Close() }

//go:build !js

package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/transport/admit"
	"github.com/reckon/reckon/internal/transport/counters"
	"github.com/reckon/reckon/internal/transport/proxy"
	"github.com/reckon/reckon/transport"
)

// Config is ws.Config, which describes the fields.
type Config struct {
	transport.Admission
	TrustedProxies []string
	Origins        []string
	TLS            *tls.Config
	Timeout        time.Duration
	MaxMessage     int
}

// Listener is a transport.Listener that gets its clients as an http.Handler.
type Listener struct {
	limits     limits
	origins    []string
	proxies    *proxy.Trusted
	gate       *admit.Gate
	checks     chan struct{} // holds a token for each check under way
	handshakes *handshakeLimiter
	epoch      time.Time
	ctx        context.Context // done once closed
	cancel     context.CancelFunc
	server     *http.Server              // nil if mounted
	socket     net.Listener              // likewise
	offer      func(*http.Request) Offer // nil without WebTransport

	mu      sync.Mutex // taken after a conn's, never before
	addr    net.Addr
	waiting []*conn
	open    map[*conn]struct{}
	past    transport.Stats // of the connections that have ended, and the handshakes refused
}

// NewListener returns a listener to mount in an HTTP server, at any path.
func NewListener(config Config) (*Listener, error) {
	if config.TLS != nil {
		return nil, errors.New("ws: TLS is for Listen: give it to the HTTP server in which this listener is mounted")
	}
	if err := admit.Check(config.Admission); err != nil {
		return nil, fmt.Errorf("ws: %w", err)
	}
	limits, err := newLimits(config.Timeout, config.MaxMessage)
	if err != nil {
		return nil, err
	}
	for _, pattern := range config.Origins {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("ws: origin %q: %w", pattern, err)
		}
		if strings.Contains(strings.Replace(pattern, "://", "", 1), "/") {
			return nil, fmt.Errorf("ws: origin %q would match no page: an origin has no path, not even a slash", pattern)
		}
	}
	proxies, err := proxy.Parse(config.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("ws: %w", err)
	}
	l := &Listener{
		proxies:    proxies,
		limits:     limits,
		origins:    slices.Clone(config.Origins),
		gate:       admit.New(config.Admission),
		checks:     make(chan struct{}, maxChecks),
		handshakes: newHandshakeLimiter(),
		epoch:      time.Now(),
		addr:       hostAddr(""),
		open:       map[*conn]struct{}{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// Listen returns a listener with an HTTP server of its own, on a TCP address such as ":7777". It
// answers at every path.
func Listen(address string, config Config) (*Listener, error) {
	secure := config.TLS
	config.TLS = nil
	l, err := NewListener(config)
	if err != nil {
		return nil, err
	}
	if secure == nil {
		l.socket, err = net.Listen("tcp", address)
	} else {
		secure = secure.Clone()
		secure.NextProtos = slices.DeleteFunc(slices.Clone(secure.NextProtos), func(p string) bool { return p == "h2" })
		l.socket, err = tls.Listen("tcp", address, secure)
	}
	if err != nil {
		return nil, fmt.Errorf("ws: %w", err)
	}
	l.addr = l.socket.Addr()
	l.server = &http.Server{Handler: l, ReadTimeout: l.limits.timeout, MaxHeaderBytes: maxHeaders}
	l.server.SetKeepAlivesEnabled(false)
	go func() { _ = l.server.Serve(l.socket) }() // it retries what can be, and so ends only on Close
	return l, nil
}

// SetOffer has the listener answer the clients that ask for WebTransport. Call it before the first request.
func (l *Listener) SetOffer(offer func(*http.Request) Offer) { l.offer = offer }

// Timeout returns the limit on a handshake, and on a client's silence.
func (l *Listener) Timeout() time.Duration { return l.limits.timeout }

// Accept returns the next admitted connection, or false if none is waiting.
func (l *Listener) Accept() (transport.Conn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		return nil, false
	}
	c := l.waiting[0]
	l.waiting[0], l.waiting = nil, l.waiting[1:]
	return c, true
}

// Addr returns the TCP address that clients dial. A listener that is mounted learns it from its
// first request; until then the address is empty.
func (l *Listener) Addr() net.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.addr
}

// Stats returns the sum of the counters of all connections, past and present, with RTT, Jitter and
// Loss as the mean of the present ones. Rejected includes the handshakes refused.
func (l *Listener) Stats() transport.Stats {
	l.mu.Lock()
	total, open := l.past, slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, c := range open {
		s := c.Stats()
		counters.Add(&total, s)
		total.Queued += s.Queued
		total.RTT += s.RTT / time.Duration(len(open))
		total.Jitter += s.Jitter / time.Duration(len(open))
		total.Loss += s.Loss / float64(len(open))
	}
	return total
}

// Close ends every connection with ErrShutdown, and refuses new ones. It gives the reason up to a
// quarter of a second to go out, as a program often exits next.
func (l *Listener) Close() error { return l.CloseWithin(shutdownWait) }

// CloseWithin is Close, with another limit on the wait for clients to hang up.
func (l *Listener) CloseWithin(wait time.Duration) error {
	l.mu.Lock()
	l.cancel()
	open := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, c := range open {
		c.Close(transport.ErrShutdown)
	}
	var err error
	if l.server != nil {
		_ = l.socket.Close() // Serve may not have been reached yet
		err = l.server.Close()
		if errors.Is(err, net.ErrClosed) {
			err = nil
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	for _, c := range open {
		select {
		case <-c.ctx.Done():
		case <-ctx.Done():
		}
	}
	return err
}

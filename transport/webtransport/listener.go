// Package webtransport carries Reckon to browsers over WebTransport, so that a lost packet delays nothing but
// itself. State and unreliable messages travel in QUIC's datagrams, and reliable messages on a stream.
//
// Its Listener takes the place of a ws.Listener, and serves WebSocket too. A client dials the WebSocket's URL
// as before, and is told there how to reach the UDP port and which certificate to expect. If it cannot, it
// stays on the WebSocket.
//
// docs/webtransport.md is the manual, and docs/protocol-webtransport.md has the wire format and the limits.
package webtransport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"
	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/transport/web"
	"github.com/reckon/reckon/transport"
)

const (
	// unprovenRate is how many QUIC handshakes a second may start from addresses that could be forged. Past it,
	// a client first proves its address, which takes it one more round trip.
	unprovenRate = 100
	maxHeaders   = 8 << 10
	// shutdownWait is longer than WebSocket's, since no kernel goes on resending once the program has exited.
	shutdownWait = 2 * time.Second
)

// Config sets up a server. The zero value admits anyone, from pages of the same origin, and needs no certificate.
type Config struct {
	// Admission holds for WebTransport and WebSocket together, so MaxClients counts the clients of both.
	transport.Admission

	// TLS has the certificate of the UDP port, which must be one that browsers trust for the host. Without it, the
	// listener makes and renews its own, and clients learn its hash over the WebSocket. Either way, it is up to
	// the HTTP server in which the listener is mounted to encrypt the WebSocket.
	TLS *tls.Config

	// PublicAddress is the "host:port" at which clients reach the UDP port, if a NAT or a load balancer hides that.
	// Either half may be empty. The host is then that of the WebSocket's URL, and the port the listener's own.
	PublicAddress string

	// TrustedProxies is as in ws.Config. It concerns the WebSocket alone, as datagrams pass no HTTP proxy.
	TrustedProxies []string

	// Origins lists the other origins whose pages may connect, as in ws.Config.
	Origins []string

	// Timeout bounds a handshake, Admission.Check included, and a client's silence after it. Zero
	// means 10 seconds.
	Timeout time.Duration

	// MaxMessage is the size of the largest message, either way, and so sets how much memory a
	// client can take up. Zero means 16 MiB.
	MaxMessage int
}

// Listener is a transport.Listener for clients of both WebTransport and WebSocket. It is also the http.Handler
// at which they all begin. The Network of a connection's RemoteAddr is "udp" if it uses WebTransport.
type Listener struct {
	clients  *web.Listener
	offers   *offers
	socket   net.PacketConn
	quic     *quic.Transport
	server   *wt.Server
	unproven *rate.Limiter

	closeOnce sync.Once
	closeErr  error
}

// Listen opens a UDP port, such as ":4433". Mount the listener in an HTTP server, at any path.
func Listen(address string, config Config) (*Listener, error) {
	l, err := listen(address, config)
	if err != nil {
		return nil, fmt.Errorf("webtransport: %w", err)
	}
	return l, nil
}

func listen(address string, config Config) (*Listener, error) {
	clients, err := web.NewListener(web.Config{
		Admission: config.Admission, TrustedProxies: config.TrustedProxies, Origins: config.Origins,
		Timeout: config.Timeout, MaxMessage: config.MaxMessage,
	})
	if err != nil {
		return nil, err
	}
	offers, err := newOffers(config.PublicAddress)
	if err != nil {
		return nil, err
	}
	secure := config.TLS
	switch {
	case secure == nil:
		offers.certificates = new(certificates)
		secure = &tls.Config{GetCertificate: offers.certificates.get}
	case len(secure.Certificates) == 0 && secure.GetCertificate == nil && secure.GetConfigForClient == nil:
		return nil, errors.New("TLS has no certificate: give it one, or leave it nil for the listener to make its own")
	}
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	offers.local = socket.LocalAddr().(*net.UDPAddr).AddrPort()
	clients.SetOffer(offers.make)

	l := &Listener{clients: clients, offers: offers, socket: socket, unproven: rate.NewLimiter(unprovenRate, unprovenRate)}
	l.quic = &quic.Transport{Conn: socket, ConnContext: l.beginHandshake, VerifySourceAddress: func(net.Addr) bool { return !l.unproven.Allow() }}
	l.server = &wt.Server{
		H3:          &http3.Server{Handler: http.HandlerFunc(l.serveSession), MaxHeaderBytes: maxHeaders},
		Config:      &sessionLimits,
		CheckOrigin: func(*http.Request) bool { return true }, // the ticket vouches for it
	}
	accepting, err := l.quic.ListenEarly(http3.ConfigureTLSConfig(secure), quicConfig(clients.Timeout()))
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	go l.accept(accepting)
	return l, nil
}

// handshake is a QUIC connection until its client is admitted. Each may ask for one session.
type handshake struct {
	conn     chan *quic.Conn // holds the connection until a request takes it
	deadline *time.Timer
	leave    func()
}

type handshakeKey struct{}

// beginHandshake holds a proven address to its limits. Doing so with any other would let a forger use them up.
func (l *Listener) beginHandshake(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	h := &handshake{conn: make(chan *quic.Conn, 1), leave: func() {}}
	if client.AddrVerified {
		leave, ok := l.clients.EnterHandshake(client.RemoteAddr.(*net.UDPAddr).AddrPort().Addr().Unmap())
		if !ok {
			l.clients.Reject()
			return nil, transport.ErrFull
		}
		h.leave = sync.OnceFunc(leave)
		context.AfterFunc(ctx, h.leave)
	}
	return context.WithValue(ctx, handshakeKey{}, h), nil
}

func (l *Listener) accept(accepting *quic.EarlyListener) {
	for {
		conn, err := accepting.Accept(context.Background())
		if err != nil {
			return // the listener is closed
		}
		h := conn.Context().Value(handshakeKey{}).(*handshake)
		h.deadline = time.AfterFunc(l.clients.Timeout(), func() { hangUp(conn) })
		h.conn <- conn
		go func() {
			_ = l.server.ServeQUICConn(conn) // a client's failure is its own
			h.deadline.Stop()
			hangUp(conn)
		}()
	}
}

// serveSession answers a request over HTTP/3. A connection that it does not admit is closed, at the latest by its deadline.
func (l *Listener) serveSession(w http.ResponseWriter, r *http.Request) {
	h := r.Context().Value(handshakeKey{}).(*handshake)
	var conn *quic.Conn
	select {
	case conn = <-h.conn:
	default:
	}
	if conn == nil || !l.offers.honours(r) {
		l.clients.Reject()
		w.WriteHeader(http.StatusForbidden)
		return
	}
	session, err := l.server.Upgrade(w, r)
	if err != nil {
		l.clients.Reject()
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	stream, err := session.AcceptStream(conn.Context())
	if err != nil {
		hangUp(conn)
		return
	}
	h.deadline.Stop()
	h.leave()
	admitted := false
	defer func() {
		if !admitted { // a check that panics included
			hangUp(conn)
		}
	}()
	admitted = l.clients.Admit(&socket{conn, session, stream})
}

// ServeHTTP upgrades a request to a WebSocket. It offers WebTransport to a client that asks, and admits or refuses
// one that stays. It returns after the handshake; the connection lives on until it or the listener is closed.
func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) { l.clients.ServeHTTP(w, r) }

// Accept returns the next admitted connection, or false if none is waiting.
func (l *Listener) Accept() (transport.Conn, bool) { return l.clients.Accept() }

// Addr returns the address of the UDP port. Clients dial the URL at which the listener is mounted.
func (l *Listener) Addr() net.Addr { return l.socket.LocalAddr() }

// Stats returns the sum of the counters of all connections, past and present, with RTT, Jitter and
// Loss as the mean of the present ones. Rejected includes the handshakes refused.
func (l *Listener) Stats() transport.Stats { return l.clients.Stats() }

// Close ends every connection with ErrShutdown, and releases the port. It waits until the clients have heard
// the reason, for two seconds at most.
func (l *Listener) Close() error {
	l.closeOnce.Do(func() {
		l.closeErr = cmp.Or(l.clients.CloseWithin(shutdownWait), l.server.Close(), l.quic.Close(), l.socket.Close())
	})
	return l.closeErr
}

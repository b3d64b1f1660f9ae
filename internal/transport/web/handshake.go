//go:build !js

package web

import (
	"bytes"
	"context"
	"crypto/fips140"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/transport/counters"
	"github.com/reckon/reckon/transport"
)

// ServeHTTP upgrades a request to a WebSocket and admits or refuses its client. It returns after
// the handshake; the connection lives on until it or the listener is closed.
func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	admitted, offered := false, false
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok && l.addr == hostAddr("") {
			l.addr = local
		}
		if !admitted && !offered {
			l.past.Rejected++
		}
	}()

	remote, ip := l.clientOf(r)
	leave, ok := l.EnterHandshake(ip)
	if !ok {
		http.Error(w, "too many handshakes", http.StatusTooManyRequests)
		return
	}
	defer leave()

	c := l.newConn(newSession(l.limits, false, l.epoch), remote)
	socket, err := upgrade(w, r, &websocket.AcceptOptions{
		OriginPatterns: l.origins,
		// WebSocket's own pings and pongs count against the rate too.
		OnPingReceived: func(ctx context.Context, _ []byte) bool { return c.frames.Wait(ctx) == nil },
		OnPongReceived: func(ctx context.Context, _ []byte) { _ = c.frames.Wait(ctx) },
	})
	if err != nil {
		return // Accept has answered
	}
	defer func() {
		if !admitted { // a check that panics included
			_ = socket.CloseNow()
		}
	}()
	helloBy := time.Now().Add(l.limits.timeout)
	if l.makesOffer(r, ip) {
		helloBy, offered = helloBy.Add(fallbackWait), true
		l.sendOffer(librarySocket{socket}, l.offer(r), helloBy)
	}
	hello, err := l.readHello(librarySocket{socket}, helloBy)
	if offered && err != nil {
		return // the client has taken the offer
	}
	offered = false
	if err == nil {
		err = l.admit(c, librarySocket{socket}, hello)
	}
	if err != nil {
		refuse(librarySocket{socket}, err)
		return
	}
	admitted = true
}

// makesOffer reports whether to offer WebTransport in answer to a request. A banned client is refused on the
// WebSocket, since its datagrams might come from another address. So is any client once the UDP port is closed.
func (l *Listener) makesOffer(r *http.Request, ip netip.Addr) bool {
	return l.offer != nil && r.URL.Query().Has(offerParameter) && l.ctx.Err() == nil && l.gate.Banned(time.Now(), ip) == nil
}

// sendOffer sends an offer, and drops the client's first hello, which was meant for a server without one. A client
// that WebTransport fails sends another. So the credential is checked once, whichever way the client comes in.
func (l *Listener) sendOffer(socket Socket, offer Offer, deadline time.Time) {
	ctx, cancel := context.WithDeadline(l.ctx, deadline)
	defer cancel()
	if socket.WritePacket(ctx, appendOffer(nil, offer)) != nil || socket.ReadPacket(ctx, func([]byte) {}) != nil {
		socket.Abort()
	}
}

// EnterHandshake reports whether an address may start a handshake. If so, call leave when that is over.
func (l *Listener) EnterHandshake(ip netip.Addr) (leave func(), ok bool) {
	return l.handshakes.enter(time.Now(), ip)
}

// Admit admits or refuses the client of a WebTransport session, and reports which. The caller closes the socket
// of one that is refused.
func (l *Listener) Admit(socket DatagramSocket) (admitted bool) {
	s := newSession(l.limits, false, l.epoch)
	s.useDatagrams()
	c := l.newConn(s, socket.RemoteAddr())
	leave, ok := l.EnterHandshake(ipOf(c.remote))
	if !ok {
		refuse(socket, fmt.Errorf("%w: too many handshakes", transport.ErrFull))
		l.Reject()
		return false
	}
	defer leave()
	hello, err := l.readHello(socket, time.Now().Add(l.limits.timeout))
	if err == nil {
		err = l.admit(c, socket, hello)
	}
	if err != nil {
		l.Reject()
		refuse(socket, err)
	}
	return err == nil
}

// Reject counts a handshake that was refused.
func (l *Listener) Reject() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.past.Rejected++
}

func (l *Listener) newConn(s *session, remote net.Addr) *conn {
	c := newConn(s, remote)
	c.frames = rate.NewLimiter(frameRate, frameRate)
	c.banned = func(now time.Time, remote net.Addr) error { return l.gate.Banned(now, ipOf(remote)) }
	return c
}

// ipOf returns the zero address for a client that has none, as on a Unix socket.
func ipOf(addr net.Addr) netip.Addr {
	if addr, ok := addr.(interface{ AddrPort() netip.AddrPort }); ok {
		return addr.AddrPort().Addr().Unmap()
	}
	return netip.Addr{}
}

// upgrade is websocket.Accept. WebSocket's handshake takes a SHA-1, which secures nothing, but would
// panic under GODEBUG=fips140=only.
func upgrade(w http.ResponseWriter, r *http.Request, options *websocket.AcceptOptions) (socket *websocket.Conn, err error) {
	fips140.WithoutEnforcement(func() { socket, err = websocket.Accept(w, r, options) })
	return socket, err
}

// hello is a client's first packet, and the time by which its handshake must be over.
type hello struct {
	packet   []byte
	deadline time.Time
}

// readHello waits for a hello until a deadline. The check of its credential must end by then too, and within the timeout.
func (l *Listener) readHello(socket Socket, deadline time.Time) (h hello, err error) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	err = socket.ReadPacket(ctx, func(packet []byte) { h.packet = bytes.Clone(packet) })
	now := time.Now()
	h.deadline = now.Add(min(deadline.Sub(now), l.limits.timeout))
	return h, err
}

func (l *Listener) admit(c *conn, socket Socket, h hello) error {
	asked := time.Now()
	credential, err := parseHello(h.packet)
	if err != nil {
		return err
	}
	if err := l.gate.Screen(asked, ipOf(c.remote)); err != nil {
		return err
	}
	c.identity, err = l.verify(h.deadline, credential, c.remote)
	if err != nil {
		return err
	}
	if err := c.banned(time.Now(), c.remote); err != nil { // the check may have taken long, or added the ban
		return err
	}

	now := time.Now()
	welcome := appendPong(nil, frameWelcome, c.s.wallClock(now), now.Sub(asked))
	c.s.countReceived(h.packet)
	c.s.countSent(welcome)
	c.s.start(now)
	if err := l.register(c); err != nil {
		return err
	}
	c.watch()
	ctx, cancel := context.WithTimeout(c.ctx, l.limits.timeout)
	defer cancel()
	_ = socket.WritePacket(ctx, welcome) // the reader reports a dead socket
	c.run(socket)
	return nil
}

func (l *Listener) verify(deadline time.Time, credential []byte, remote net.Addr) (identity string, err error) {
	ctx, cancel := context.WithDeadline(l.ctx, deadline)
	defer cancel()
	select {
	case l.checks <- struct{}{}:
		defer func() { <-l.checks }()
		identity, err = l.gate.Verify(ctx, credential, remote)
	case <-ctx.Done():
	}
	switch {
	case l.ctx.Err() != nil:
		return "", transport.ErrShutdown
	case ctx.Err() != nil:
		return "", fmt.Errorf("%w: the server's check of the credential took too long", transport.ErrTimeout)
	}
	return identity, err
}

// register takes a place for c, and hands it to Accept.
func (l *Listener) register(c *conn) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return transport.ErrShutdown
	}
	if len(l.waiting) >= maxHandshakes {
		return transport.ErrFull
	}
	if err := l.gate.Enter(); err != nil {
		return err
	}
	c.onEnd = func(final transport.Stats) {
		l.gate.Leave()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, c)
		counters.Add(&l.past, final)
	}
	l.open[c] = struct{}{}
	l.waiting = append(l.waiting, c)
	return nil
}

// refuse gives the reason in a frame, since a browser hides an HTTP status from its page.
func refuse(socket Socket, why error) {
	ctx, cancel := context.WithTimeout(context.Background(), closeLinger)
	defer cancel()
	if socket.WritePacket(ctx, appendClose(nil, why)) == nil {
		_ = socket.ReadPacket(ctx, func([]byte) {}) // let the client hang up first, or a reset could overtake the reason
	}
}

// clientOf returns where a request came from. A client that a proxy does not name counts as that
// proxy, and one on a Unix socket has no IP address at all.
func (l *Listener) clientOf(r *http.Request) (net.Addr, netip.Addr) {
	client, ok := l.proxies.Client(r)
	if !ok {
		client, ok = ipaddr.ParseHost(r.RemoteAddr)
	}
	if !ok {
		return hostAddr(r.RemoteAddr), netip.Addr{}
	}
	return net.TCPAddrFromAddrPort(client), client.Addr()
}

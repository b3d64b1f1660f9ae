package udp

import (
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/transport/admit"
	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/internal/transport/counters"
	"github.com/reckon/reckon/internal/transport/fifo"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/group"
	"github.com/reckon/reckon/transport/udp/internal/handshake"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// Listener is a server on one port. It is safe for concurrent use.
type Listener struct {
	socket  transport.Socket // for its address and its clock
	port    port
	batches batch.Socket // the port, if it can send in batches
	timers  *timerQueue
	config  Config
	gate    *admit.Gate

	greeting sync.Mutex // guards cookies, and is taken before any other lock
	cookies  *handshake.CookieChecker

	// Of datagrams that belong to no connection.
	bytesSent, bytesReceived, packetsSent, packetsReceived, rejected atomic.Uint64

	// A peer's lock may be held while taking this one, never the reverse.
	mu         sync.Mutex
	peers      []*peer
	byID       map[uint32]*peer
	byHello    map[handshake.Offer]*peer // nil while its key exchange waits
	exchanges  fifo.Queue[exchange]
	exchanging bool
	handshakes handshakeLimiter
	admitted   fifo.Queue[*peer]
	past       transport.Stats // of the peers that have gone
	sweeper    transport.Timer
	closed     bool
}

var _ transport.Listener = (*Listener)(nil)

// Listen starts a server on a real socket. See Bind for the address.
func Listen(addr string, config Config) (*Listener, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	socket, err := Bind(addr)
	if err != nil {
		return nil, err
	}
	return NewListener(socket, config)
}

// NewListener starts a server on a socket, which it takes over unless it refuses the config.
func NewListener(socket transport.Socket, config Config) (*Listener, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	port, err := openPort(socket)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return serve(socket, port, config), nil
}

func serve(socket transport.Socket, port port, config Config) *Listener {
	l := &Listener{
		socket: socket, port: port, config: config, gate: admit.New(config.Admission), cookies: handshake.NewCookieChecker(socket.Now()),
		byID: map[uint32]*peer{}, byHello: map[handshake.Offer]*peer{},
	}
	l.batches, _ = port.(batch.Socket)
	l.timers = newTimerQueue(socket, func() { port.Poll() }) // a timer may be for an answer that has come
	if config.Bans != nil {
		l.mu.Lock()
		l.sweeper = socket.AfterFunc(banSweep, l.sweepBans)
		l.mu.Unlock()
	}
	port.Start(l.handle)
	return l
}

// Accept returns the next admitted connection, or false if none is waiting.
func (l *Listener) Accept() (transport.Conn, bool) {
	l.port.Poll()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.admitted.Len() == 0 {
		return nil, false
	}
	p := l.admitted.Pop()
	p.leave()
	if _, ok := l.socket.(*socket); ok {
		return boundPeer{p}, true
	}
	return p, true
}

// Addr returns the socket's address, as a *net.UDPAddr.
func (l *Listener) Addr() net.Addr { return net.UDPAddrFromAddrPort(l.socket.Addr()) }

// PublicKey returns the key that clients can pin.
func (l *Listener) PublicKey() PublicKey { return l.config.Key.Public() }

// Close ends every connection with ErrShutdown and releases the address. It does not wait for
// queued messages to arrive: to be sure of those, first close each connection and await its Closed.
func (l *Listener) Close() error {
	l.mu.Lock()
	was := l.closed
	l.closed = true
	if l.sweeper != nil {
		l.sweeper.Stop()
	}
	l.mu.Unlock()
	if was {
		return nil
	}
	for _, p := range l.snapshot() {
		now := p.lock()
		p.slot.Release()
		p.session.Abort(now, transport.ErrShutdown)
		p.unlock(now)
	}
	return l.port.Close()
}

// Stats returns the totals since the listener started, handshakes and stray datagrams included.
// RTT, Jitter and Loss are means over the present connections.
func (l *Listener) Stats() transport.Stats {
	l.mu.Lock()
	total, peers := l.past, slices.Clone(l.peers)
	l.mu.Unlock()
	counters.Add(&total, transport.Stats{
		BytesSent: l.bytesSent.Load(), BytesReceived: l.bytesReceived.Load(),
		PacketsSent: l.packetsSent.Load(), PacketsReceived: l.packetsReceived.Load(), Rejected: l.rejected.Load(),
	})
	measured := 0
	for _, p := range peers {
		s := p.Stats()
		counters.Add(&total, s)
		total.Queued += s.Queued
		if s.RTT > 0 {
			total.RTT, total.Jitter, total.Loss = total.RTT+s.RTT, total.Jitter+s.Jitter, total.Loss+s.Loss
			measured++
		}
	}
	if measured > 0 {
		total.RTT /= time.Duration(measured)
		total.Jitter /= time.Duration(measured)
		total.Loss /= float64(measured)
	}
	return total
}

func (l *Listener) snapshot() []*peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.peers)
}

// handle is the port's group.Handler.
func (l *Listener) handle(arrivals []group.Arrival) (urgent bool) {
	var found [group.MaxArrivals]*peer
	peers := found[:len(arrivals)]
	l.mu.Lock()
	urgent = len(l.peers) < manyPeers
	for i := range arrivals {
		if id, ok := session.ID(arrivals[i].Data); ok {
			peers[i] = l.byID[id]
		}
	}
	l.mu.Unlock()
	for i, p := range peers {
		prefetchToHandle(peers[i:])
		switch a := &arrivals[i]; {
		case handshake.Is(a.Data):
			if l.hello(a) {
				urgent = true
			} else {
				l.rejected.Add(1)
			}
		case p != nil:
			urgent = p.handle(a) || urgent
		default:
			l.rejected.Add(1)
		}
	}
	return urgent
}

func (l *Listener) sweepBans() {
	for _, p := range l.snapshot() {
		now := p.lock()
		// One that is still joining may have no keys yet to read the reason with. It is checked later.
		if err := l.gate.Banned(now, p.session.Remote().Addr()); err != nil && p.session.Connected() {
			p.session.Close(now, err)
			p.unlock(now)
		} else {
			p.mu.Unlock()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.sweeper.Reset(banSweep)
	}
}

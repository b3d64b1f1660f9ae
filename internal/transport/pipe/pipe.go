// Package pipe is a transport within one process, with no sockets, cryptography or goroutines. It
// joins a hosting player to their own server, and lets benchmarks leave the network out.
//
// It has no headers: its Stats count payload bytes exactly.
package pipe

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/transport"
)

// Link describes the way between the two ends. The zero value delivers everything at once.
type Link struct {
	Now     func() time.Time // the clock that delays and stamps events; nil means time.Now
	Latency time.Duration    // one way; a notice takes twice as long
	Loss    float64          // the share of state packets and unreliable messages lost, each way
	Seed    uint64           // decides which
}

// Listener is the server's end of any number of pipes.
type Listener struct {
	mu      sync.Mutex
	waiting []*conn
	open    map[*conn]struct{}
	dialed  int
	closed  bool
}

// NewListener returns a listener with no connections.
func NewListener() *Listener { return &Listener{open: map[*conn]struct{}{}} }

// Dial returns the client's end of a new connection. The server's is ready for Accept.
func (l *Listener) Dial(link Link) transport.Conn {
	if link.Now == nil {
		link.Now = time.Now
	}
	p := &pair{Link: link, opened: link.Now()}
	client, server := &p.client, &p.server
	client.pair, client.remote, server.pair = p, l.Addr(), p
	client.peer, server.peer = server, client
	client.random.Seed(link.Seed, 1)
	server.random.Seed(link.Seed, 2)
	p.forget = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, server)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		client.greeted, client.reason, client.endsAt = true, transport.ErrShutdown, p.opened
		return client
	}
	l.dialed++
	server.remote = addr(fmt.Sprintf("pipe-%d", l.dialed))
	l.waiting = append(l.waiting, server)
	l.open[server] = struct{}{}
	return client
}

// Accept implements transport.Listener.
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

// Addr implements transport.Listener.
func (l *Listener) Addr() net.Addr { return addr("pipe") }

// Close implements transport.Listener.
func (l *Listener) Close() error {
	l.mu.Lock()
	l.closed = true
	open := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, c := range open {
		c.Close(transport.ErrShutdown)
	}
	return nil
}

type addr string

func (addr) Network() string  { return "pipe" }
func (a addr) String() string { return string(a) }

// pair is what the two ends share. Its lock guards both.
type pair struct {
	server conn
	mu     sync.Mutex
	Link
	opened time.Time
	forget func()
	client conn
}

func (p *pair) loses(random *rand.PCG) bool {
	return p.Loss > 0 && float64(random.Uint64()>>11)/(1<<53) < p.Loss
}

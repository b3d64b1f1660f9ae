// Package netsim simulates a bad network for tests, with latency, jitter, loss, duplication, reordering and
// limited bandwidth. The same seed always gives the same run.
//
// It replaces only the socket, so the real protocol runs on top of it. A [Network] is in memory, and has a
// simulated clock. [Wrap] applies the same [Conditions] to a real socket. To test a whole game, use package
// replica/replicatest, which sets up a Network for you.
package netsim

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/transport"
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Network is a set of sockets and their clock. The same seed and the same calls give the same run.
// It is safe for concurrent use, but only one goroutine at a time may call Advance.
type Network struct {
	seed uint64
	now  atomic.Int64 // since epoch; written under mu

	mu      sync.Mutex
	agenda  agenda
	sockets map[netip.AddrPort]*Socket
	hosts   uint32

	slow []chan struct{} // jobs that Advance has stopped waiting for, which only it touches
}

// New returns an empty network.
func New(seed uint64) *Network {
	return &Network{seed: seed, sockets: map[netip.AddrPort]*Socket{}}
}

// Now returns the virtual time.
func (n *Network) Now() time.Time { return epoch.Add(n.elapsed()) }

func (n *Network) elapsed() time.Duration { return time.Duration(n.now.Load()) }

// Advance moves the clock on by d. On the way it delivers datagrams and fires timers, each at its
// own time, on the caller's goroutine.
func (n *Network) Advance(d time.Duration) {
	if len(n.slow) > 0 && finishes(n.slow[0], d) {
		n.slow = n.slow[1:]
	}
	n.mu.Lock()
	end := n.elapsed() + max(d, 0)
	for e := n.agenda.next(end); e != nil; e = n.agenda.next(end) {
		n.now.Store(int64(e.at))
		if e.call != nil {
			n.mu.Unlock()
			e.call()
			n.mu.Lock()
			continue
		}
		n.arrive(e)
		n.agenda.recycle(e)
	}
	n.now.Store(int64(end))
	n.mu.Unlock()
}

func finishes(job <-chan struct{}, within time.Duration) bool {
	select {
	case <-job:
		return true
	case <-time.After(within):
		return false
	}
}

// arrive takes a datagram that has crossed the sender's link across the receiver's, or hands over
// one that has crossed both.
func (n *Network) arrive(e *event) {
	s := n.sockets[e.to]
	if s == nil || s.handle == nil {
		return
	}
	if !e.inbound && (s.conditions != (Conditions{}) || s.in.bottleneck != nil) {
		at, copies := s.in.cross(&s.conditions, e.at, len(e.data))
		for _, t := range at[:copies] {
			n.agenda.post(t, e.from, e.to, e.data, true)
		}
		return
	}
	handle := s.handle
	n.mu.Unlock()
	handle(n.Now(), e.from, e.data)
	n.mu.Lock()
}

// Socket adds a host with an address of its own, behind a link with the given conditions. A
// datagram crosses its sender's link and then its receiver's, so a server usually gets zero
// Conditions, and each client those of its whole path.
func (n *Network) Socket(c Conditions) *Socket {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := &Socket{network: n, conditions: c}
	n.attach(s)
	s.in, s.out = newLink(n.seed, 2*uint64(n.hosts)), newLink(n.seed, 2*uint64(n.hosts)+1)
	return s
}

func (n *Network) attach(s *Socket) {
	const port = 7777
	n.hosts++
	s.addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(n.hosts >> 16), byte(n.hosts >> 8), byte(n.hosts)}), port)
	n.sockets[s.addr] = s
}

// Socket is a transport.Socket on a Network.
type Socket struct {
	network *Network

	addr       netip.AddrPort
	conditions Conditions
	in, out    link
	handle     func(time.Time, netip.AddrPort, []byte)
	closed     bool
}

var _ transport.Socket = (*Socket)(nil)

// SetConditions changes the link for the datagrams that enter it from now on.
func (s *Socket) SetConditions(c Conditions) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.conditions = c
}

// SetBottleneck makes the socket's datagrams, in both directions, cross b before they meet the
// socket's Conditions. Sockets of one network that are given the same b share its capacity and its
// queues. Nil removes the bottleneck.
func (s *Socket) SetBottleneck(b *Bottleneck) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.in.bottleneck, s.out.bottleneck = b, b
	if b != nil {
		s.in.queue, s.out.queue = &b.in, &b.out
	}
}

// Move gives the socket a new address, as when a phone leaves Wi-Fi. Datagrams on their way to the
// old one are lost.
func (s *Socket) Move() {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	if !s.closed {
		delete(s.network.sockets, s.addr)
		s.network.attach(s)
	}
}

// Addr returns the socket's address.
func (s *Socket) Addr() netip.AddrPort {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	return s.addr
}

// Start sets the function to which Advance hands the socket's datagrams.
func (s *Socket) Start(handle func(now time.Time, from netip.AddrPort, data []byte)) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.handle = handle
}

// Send puts a datagram on the link.
func (s *Socket) Send(to netip.AddrPort, data []byte) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.closed {
		return
	}
	at, copies := s.out.cross(&s.conditions, n.elapsed(), len(data))
	for _, t := range at[:copies] {
		n.agenda.post(t, s.addr, to, data, false)
	}
}

// Now returns the network's time.
func (s *Socket) Now() time.Time { return s.network.Now() }

// AfterFunc has Advance call f once d has passed.
func (s *Socket) AfterFunc(d time.Duration, f func()) transport.Timer {
	t := &timer{s.network, event{index: -1, call: f}}
	t.Reset(d)
	return t
}

// Go has Advance run f and wait for it, so that it takes no virtual time. If f blocks for half a
// second of real time, the network goes on without it, no faster than real time until it returns.
// From then on the run does not follow from the seed.
func (s *Socket) Go(f func()) {
	const patience = 500 * time.Millisecond
	s.AfterFunc(0, func() {
		job := make(chan struct{})
		go func() {
			defer close(job)
			f()
		}()
		if !finishes(job, patience) {
			s.network.slow = append(s.network.slow, job)
		}
	})
}

// Close takes the socket off the network. What it has sent still arrives.
func (s *Socket) Close() error {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.closed = true
	delete(s.network.sockets, s.addr)
	return nil
}

type timer struct {
	network *Network
	event   event
}

func (t *timer) Reset(d time.Duration) bool {
	n := t.network
	n.mu.Lock()
	defer n.mu.Unlock()
	pending := t.event.index >= 0
	n.agenda.schedule(&t.event, n.elapsed()+max(d, 0))
	return pending
}

func (t *timer) Stop() bool {
	t.network.mu.Lock()
	defer t.network.mu.Unlock()
	pending := t.event.index >= 0
	t.network.agenda.cancel(&t.event)
	return pending
}

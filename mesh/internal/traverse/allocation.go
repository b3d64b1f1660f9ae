package traverse

import (
	"bytes"
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
)

// queueSize is how many datagrams for one member may wait for a relay.
const queueSize = 256

// allocation is a relayed address of this member, which serves for all the others. It outlives its TURN
// session if the next one gets the same address, as on a directory's own relay.
type allocation struct {
	node    *Node
	addr    netip.AddrPort
	session atomic.Pointer[session]

	mu      sync.RWMutex
	senders map[netip.AddrPort]*route // the addresses from which a ping has named its member
}

func newAllocation(n *Node, addr netip.AddrPort) *allocation {
	return &allocation{node: n, addr: addr, senders: map[netip.AddrPort]*route{}}
}

// newRoute has a goroutine send, since a write waits for the server's permission, or for TCP.
func (a *allocation) newRoute(p *peer, addr netip.AddrPort) *route {
	queue := make(chan []byte, queueSize)
	ctx, stop := context.WithCancel(p.ctx)
	r := newRoute(p)
	r.via, r.addr = a, addr
	r.send = func(datagram []byte) {
		select {
		case queue <- bytes.Clone(datagram):
		default:
		}
	}
	r.close = func() {
		stop()
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.senders[addr] == r {
			delete(a.senders, addr)
		}
	}
	a.node.writing.Go(func() {
		for {
			select {
			case datagram := <-queue:
				a.session.Load().write(datagram, addr)
			case <-ctx.Done():
				for range len(queue) { // such as a connection's last words
					a.session.Load().write(<-queue, addr)
				}
				r.close() // again, in case a ping came at the same time
				return
			}
		}
	})
	return r
}

// receive takes a datagram that the relay has passed on. An address is taken to be a member's only when
// the member has signalled it, and a ping from it names that member. So no member can claim another's.
func (a *allocation) receive(from netip.AddrPort, datagram []byte) {
	if got, ok := parsePing(datagram); ok && got.to == a.node.config.Self {
		p := a.node.peer(got.from)
		if p == nil {
			return
		}
		if r := p.relayedRoute(a, from); r != nil {
			a.mu.Lock()
			a.senders[from] = r
			a.mu.Unlock()
			r.receive(datagram)
		}
		return
	}
	a.mu.RLock()
	r := a.senders[from]
	a.mu.RUnlock()
	if r != nil {
		r.receive(datagram)
	}
}

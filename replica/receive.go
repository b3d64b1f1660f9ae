package replica

import (
	"slices"
	"time"

	"github.com/reckon/reckon/transport"
)

// Receive begins a tick. It runs the functions given to Do, lets peers join and leave, and calls
// the handlers of their events, calls and inputs.
func (m *Manager) Receive(now time.Time) {
	m.busy.begin("Receive")
	defer m.busy.end()
	m.pace.received = true
	if m.alone {
		m.rooms.Receive(now)
	}
	arrivals, jobs := m.inbox.take()
	for _, job := range jobs {
		if job.moved != nil {
			m.arrive(*job.moved, now)
		} else {
			job.do()
		}
	}
	for _, a := range arrivals {
		m.arrive(a, now)
	}
	closed := m.closed.Load()
	for _, p := range m.peers {
		if closed {
			p.end(transport.ErrShutdown)
		}
		if !p.left {
			p.listen(now)
		}
	}
	if closed {
		m.mover.run() // to fail them, since there may be no further Send
	}
	if slices.ContainsFunc(m.peers, func(p *Peer) bool { return p.left }) {
		// A copy, since a loop over Peers may be under way.
		m.peers = slices.DeleteFunc(slices.Clone(m.peers), func(p *Peer) bool { return p.left })
	}
}

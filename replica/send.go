package replica

import (
	"time"

	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/transport"
)

// bulkDelivery has a channel of its own, so that a large value holds up no event.
var bulkDelivery = transport.Delivery{Channel: 1, Priority: transport.Low}

// Send ends a tick. It finds what changed in the game's structs, and sends each peer its part.
func (m *Manager) Send(now time.Time) {
	m.runMoves()
	m.world.Capture()
	for _, e := range m.addressed.entities {
		m.world.Mention(e)
	}
	m.muster()

	workers := max(min(m.rooms.config.Workers, len(m.viewers.peers)/peersPerWorker), 1)
	if m.viewers.prepare(workers); workers > 1 {
		m.sendInParallel(now, workers)
	} else {
		scratch := m.viewers.scratches[0]
		for _, p := range m.viewers.peers {
			p.feed.Scope(scratch)
			p.feed.Schedule(scratch, p.link.conn.Allowance(now))
			m.deliver(p, now)
		}
	}
	for _, p := range m.peers {
		if p.feed == nil && p.Connected() {
			p.link.conn.Flush(now)
		}
	}
	m.runTaps(now)
	for _, s := range m.viewers.scratches {
		m.world.Expect(s.Lags)
		s.Lags = 0
	}
	clear(m.viewers.peers)
	m.addressed.reset()
	m.world.EndTick()
}

// sendInParallel leaves the game's predicates and the transport on the caller's goroutine.
func (m *Manager) sendInParallel(now time.Time, workers int) {
	for _, p := range m.viewers.peers {
		if p.budget = p.link.conn.Allowance(now); p.view.Asks {
			p.feed.Scope(m.viewers.scratches[0])
		}
	}
	m.viewers.crew.Run(workers, (len(m.viewers.peers)+batchSize-1)/batchSize, m.viewers.schedule)
	for _, p := range m.viewers.peers {
		m.deliver(p, now)
	}
}

// deliver hands the transport all that a peer gets this tick.
func (m *Manager) deliver(p *Peer, now time.Time) {
	m.sendAddressed(p)
	m.sendOverrides(p)
	if !p.synced && p.feed.Synced() {
		p.synced = true
		p.tell(wire.Message{Kind: wire.KindSynced, Tick: uint64(m.world.Tick)})
	}
	seq, err := p.feed.Send(now, p.link.conn, func(packet []byte) error {
		return p.link.send(wire.Message{Kind: wire.KindBulk, Number: p.session.stay, Body: packet}, bulkDelivery)
	})
	p.session.lastSeq = max(p.session.lastSeq, seq)
	p.check(err)
	p.link.conn.Flush(now)
}

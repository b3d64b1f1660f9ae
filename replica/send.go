package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/feed"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/transport"
)

const (
	// peersPerWorker is the fewest viewers that repay waking another goroutine.
	peersPerWorker = 64
	// batch is how many viewers a worker takes at a time.
	batch = 8
)

// bulkDelivery has a channel of its own, so that a large value holds up no event.
var bulkDelivery = transport.Delivery{Channel: 1, Priority: transport.Low}

// Send ends a tick. It finds what changed in the game's structs, and sends each peer its part.
func (m *Manager) Send(now time.Time) {
	m.runMoves()
	m.world.Capture()

	m.crew.peers = m.crew.peers[:0]
	var radii, aimed float64
	for _, p := range m.peers {
		if !p.fed() {
			continue
		}
		m.crew.peers = append(m.crew.peers, p)
		if p.view.Radius > 0 {
			radii, aimed = radii+p.view.Radius, aimed+1
		}
	}
	m.world.Index.Fit(radii / aimed)

	if workers := min(m.rooms.config.Workers, len(m.crew.peers)/peersPerWorker); workers > 1 {
		m.sendInParallel(now, workers)
	} else {
		scratch := m.crew.scratch(0)
		for _, p := range m.crew.peers {
			p.feed.Scope(scratch)
			p.feed.Schedule(scratch, p.link.conn.Budget(now))
			m.deliver(p, now)
		}
	}
	for _, p := range m.peers {
		if p.feed == nil && p.Connected() {
			p.link.conn.Flush(now)
		}
	}
	clear(m.crew.peers)
	clear(m.addressed)
	m.addressed = m.addressed[:0]
	m.world.EndTick()
}

// sendInParallel leaves the game's predicates and the transport on the caller's goroutine.
func (m *Manager) sendInParallel(now time.Time, workers int) {
	for _, p := range m.crew.peers {
		if p.budget = p.link.conn.Budget(now); p.view.Asks {
			p.feed.Scope(m.crew.scratch(0))
		}
	}
	m.crew.run(workers)
	for _, p := range m.crew.peers {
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

// crew is the goroutines that share a tick's viewers, and their working memory.
type crew struct {
	peers     []*Peer
	scratches []*feed.Scratch
	jobs      []func() // made once, so that starting a worker allocates nothing
	counting  int      // the number of types, once traffic is counted
	next      atomic.Int64
	working   sync.WaitGroup
}

func (c *crew) scratch(worker int) *feed.Scratch {
	for worker >= len(c.scratches) {
		s := feed.NewScratch()
		c.scratches = append(c.scratches, s)
		c.jobs = append(c.jobs, func() { c.work(s) })
	}
	s := c.scratches[worker]
	if c.counting > 0 && s.Traffic == nil {
		s.Traffic = make([]feed.Traffic, c.counting)
	}
	return s
}

func (c *crew) run(workers int) {
	for worker := range workers {
		c.scratch(worker)
	}
	c.next.Store(0)
	c.working.Add(workers)
	for _, job := range c.jobs[1:workers] {
		go job()
	}
	c.jobs[0]()
	c.working.Wait()
}

func (c *crew) work(s *feed.Scratch) {
	defer c.working.Done()
	for {
		from := int(c.next.Add(batch)) - batch
		if from >= len(c.peers) {
			return
		}
		for _, p := range c.peers[from:min(from+batch, len(c.peers))] {
			if !p.view.Asks {
				p.feed.Scope(s)
			}
			p.feed.Schedule(s, p.budget)
		}
	}
}

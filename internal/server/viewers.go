package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/internal/workers"
)

const (
	// peersPerWorker is the fewest viewers for which it pays to wake another goroutine.
	peersPerWorker = 64
	// batchSize is how many viewers a worker takes at a time.
	batchSize = 32
	// reorderTicks is how often the viewers are sorted by place.
	reorderTicks = 16
)

// viewers is the peers that are sent state, and the working memory for them.
type viewers struct {
	peers     []*Peer
	scratches []*feed.Scratch // by worker
	senders   []*sender       // by worker
	now       time.Time
	counting  int // the number of types, once traffic is counted
	order     []placed
	unordered []*Peer
	pool      workers.Pool
	schedule  func(worker, batch int)
}

// send schedules and delivers the tick of each peer that collectViewers listed.
func (v *viewers) send(now time.Time, maxWorkers int) {
	workers := max(min(maxWorkers, len(v.peers)/peersPerWorker), 1)
	v.prepare(workers)
	if workers > 1 {
		v.sendInParallel(now, workers)
		return
	}
	for i, p := range v.peers {
		prefetchToSend(v.peers[i:], 0)
		p.feed.Scope(v.scratches[0])
		link := p.measureLink(now)
		prefetchToSend(v.peers[i:], 1)
		p.feed.Schedule(v.scratches[0], link)
		prefetchToSend(v.peers[i:], 2)
		p.deliver(now, v.senders[0])
		prefetchToSend(v.peers[i:], 3)
		if i%batchSize == batchSize-1 {
			v.senders[0].batch.Send()
		}
	}
	v.senders[0].batch.Send()
}

// sendInParallel leaves the game's predicates, and transports that may run its code, on the caller's
// goroutine.
func (v *viewers) sendInParallel(now time.Time, workers int) {
	v.now = now
	for _, p := range v.peers {
		if !p.deliversInWorker() {
			p.capacity = p.measureLink(now)
		}
		if p.view.Asks {
			p.feed.Scope(v.scratches[0])
		}
	}
	v.pool.Run(workers, (len(v.peers)+batchSize-1)/batchSize, v.schedule)
	for _, p := range v.peers {
		if !p.deliversInWorker() {
			p.deliver(now, v.senders[0])
		}
	}
}

// finishTick ends the tick, and tells the world how far behind its viewers were.
func (v *viewers) finishTick(w *world.World) {
	for _, s := range v.scratches {
		w.Expect(s.Lags)
		s.Lags = 0
	}
	clear(v.peers)
}

// prepare makes sure that each worker has its working memory.
func (v *viewers) prepare(workers int) {
	for len(v.scratches) < workers {
		v.scratches, v.senders = append(v.scratches, feed.NewScratch()), append(v.senders, new(sender))
	}
	for _, s := range v.scratches {
		if v.counting > 0 && s.Traffic == nil {
			s.Traffic = make([]feed.Traffic, v.counting)
		}
	}
	if v.schedule == nil {
		v.schedule = v.scheduleBatch
	}
}

func (v *viewers) scheduleBatch(worker, batch int) {
	s := v.scratches[worker]
	for _, p := range v.peers[batch*batchSize : min((batch+1)*batchSize, len(v.peers))] {
		if !p.view.Asks {
			p.feed.Scope(s)
		}
		if p.deliversInWorker() {
			p.feed.Schedule(s, p.measureLink(v.now))
			p.deliver(v.now, v.senders[worker])
		} else {
			p.feed.Schedule(s, p.capacity)
		}
	}
	v.senders[worker].batch.Send()
}

// collectViewers lists the peers that are to be sent state, with neighbours together. They see the
// same entities, which then stay in the processor's cache.
func (v *viewers) collectViewers(peers []*Peer, w *world.World) {
	v.peers = v.peers[:0]
	var radii, aimed float64
	for _, p := range peers {
		if !p.wantsState() {
			continue
		}
		v.peers = append(v.peers, p)
		if p.view.Radius > 0 {
			radii, aimed = radii+p.view.Radius, aimed+1
		}
	}
	w.Index.Fit(radii / aimed)
	if w.Quiet || len(v.peers) < peersPerWorker {
		return
	}
	if w.Tick%reorderTicks == 0 || len(v.peers) != len(v.order) {
		v.order = v.order[:0]
		for i, p := range v.peers {
			v.order = append(v.order, placed{index: i})
			if len(p.view.Centres) > 0 {
				v.order[i].locality = w.Index.Locality(p.view.Centres[0])
			}
		}
		slices.SortFunc(v.order, func(a, b placed) int { return cmp.Compare(a.locality, b.locality) })
	}
	v.unordered = append(v.unordered[:0], v.peers...)
	for i, o := range v.order {
		v.peers[i] = v.unordered[o.index]
	}
	clear(v.unordered)
}

// placed is an index of viewers.peers, with a key that sorts neighbours together.
type placed struct {
	locality uint64
	index    int
}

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
	peers      []*Peer
	scratches  []*feed.Scratch // by worker
	senders    []*sender       // by worker
	now        time.Time
	counting   int // the number of types, once traffic is counted
	order      []placed
	unordered  []*Peer
	pool       workers.Pool
	serveBatch func(worker, batch int)
}

// send schedules and delivers the tick of each peer that collectViewers listed.
func (v *viewers) send(now time.Time, maxWorkers int) {
	workers := max(min(maxWorkers, len(v.peers)/peersPerWorker), 1)
	v.prepare(workers)
	v.now = now
	if workers > 1 {
		v.sendInParallel(workers)
	} else {
		v.serve(0, v.peers, false)
	}
}

// sendInParallel leaves the game's predicates, and transports that may run its code, on the caller's
// goroutine.
func (v *viewers) sendInParallel(workers int) {
	for _, p := range v.peers {
		if !p.deliversInWorker() {
			p.capacity = p.measureLink(v.now)
		}
		if p.feed.Asks() {
			p.feed.Scope(v.scratches[0])
		}
	}
	v.pool.Run(workers, (len(v.peers)+batchSize-1)/batchSize, v.serveBatch)
	for _, p := range v.peers {
		if !p.deliversInWorker() {
			p.deliver(v.now, v.senders[0])
		}
	}
}

// serve takes some peers through the steps of their tick. In parallel, it leaves out the steps that
// sendInParallel sees to.
func (v *viewers) serve(worker int, peers []*Peer, parallel bool) {
	scratch, sender := v.scratches[worker], v.senders[worker]
	for i, p := range peers {
		next := upcoming(peers[i+1:])
		next.prefetchPeer()
		if !parallel || !p.feed.Asks() {
			p.feed.Scope(scratch)
		}
		var link feed.Link
		delivers := !parallel || p.deliversInWorker()
		if delivers {
			link = p.measureLink(v.now)
		} else {
			link = p.capacity
		}
		next.prefetchFeed()
		p.feed.Schedule(scratch, link)
		next.prefetchTables()
		if delivers {
			p.deliver(v.now, sender)
			next.prefetchConns()
		}
		if (i+1)%batchSize == 0 || len(next) == 0 {
			sender.batch.Send()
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
	if v.serveBatch == nil {
		v.serveBatch = func(worker, batch int) {
			v.serve(worker, v.peers[batch*batchSize:min((batch+1)*batchSize, len(v.peers))], true)
		}
	}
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

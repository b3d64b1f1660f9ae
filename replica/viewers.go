package replica

import (
	"cmp"
	"slices"

	"github.com/reckon/reckon/internal/crew"
	"github.com/reckon/reckon/internal/feed"
)

const (
	// peersPerWorker is the fewest viewers that repay waking another goroutine.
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
	counting  int             // the number of types, once traffic is counted
	order     []placed
	unordered []*Peer
	crew      crew.Crew
	schedule  func(worker, batch int)
}

// prepare makes room for so many workers.
func (v *viewers) prepare(workers int) {
	for len(v.scratches) < workers {
		v.scratches = append(v.scratches, feed.NewScratch())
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
		p.feed.Schedule(s, p.budget)
	}
}

// muster lists the peers to feed, with neighbours together: they see the same entities, which then
// stay in the processor's cache.
func (m *Manager) muster() {
	v := &m.viewers
	v.peers = v.peers[:0]
	var radii, aimed float64
	for _, p := range m.peers {
		if !p.fed() {
			continue
		}
		v.peers = append(v.peers, p)
		if p.view.Radius > 0 {
			radii, aimed = radii+p.view.Radius, aimed+1
		}
	}
	m.world.Index.Fit(radii / aimed)
	if m.world.Quiet || len(v.peers) < peersPerWorker {
		return
	}
	if m.world.Tick%reorderTicks == 0 || len(v.peers) != len(v.order) {
		v.order = v.order[:0]
		for i, p := range v.peers {
			v.order = append(v.order, placed{index: i})
			if len(p.view.Centres) > 0 {
				v.order[i].locality = m.world.Index.Locality(p.view.Centres[0])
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

type placed struct {
	locality uint64
	index    int
}

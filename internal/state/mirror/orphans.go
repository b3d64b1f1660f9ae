package mirror

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/wire"
)

const (
	maxOrphans = 1 << 18
	// maxSlotOrphans is the ticks by which one packet may overtake another: no server has more in
	// flight. It also bounds the work that one entry causes.
	maxSlotOrphans = 1024
)

// orphan is a keyframe that overtook the enter or the anchor that it follows.
type orphan struct {
	header wire.Header
	delta  motion.Delta
}

// keepOrphan keeps an orphan, and drops those of its slot whose base can no longer come.
func (m *Mirror) keepOrphan(s *slot, o orphan) {
	m.dropOrphans(s, func(old orphan) bool { return old.header.Tick <= m.arrivals.acked })
	if len(s.orphans) == maxSlotOrphans {
		return
	}
	at := len(s.orphans)
	for at > 0 && s.orphans[at-1].header.Tick > o.header.Tick {
		at--
	}
	s.orphans = slices.Insert(s.orphans, at, o)
	m.orphans++
}

// retryOrphans tries a slot's orphans again, after an enter or an anchor.
func (m *Mirror) retryOrphans(s *slot) {
	g := s.ghost
	first, _ := g.Path.Around(0)
	since := min(g.enteredAt, first.Tick) // an enter may have been overtaken by its repetition
	m.dropOrphans(s, func(o orphan) bool {
		return o.header.Tick <= m.arrivals.acked || g.covers(o.header.Tick) && since < o.header.Tick && m.extendPath(g, &o.delta, &o.header)
	})
}

func (m *Mirror) dropOrphans(s *slot, drop func(orphan) bool) {
	before := len(s.orphans)
	s.orphans = slices.DeleteFunc(s.orphans, drop)
	if len(s.orphans) == 0 {
		s.orphans = nil
	}
	m.orphans -= before - len(s.orphans)
}

package feed

import (
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/workers/prefetch"
)

// A viewer's memory has left the processor's cache since its last tick. The server calls the exported
// methods here for the viewers that come next, one step further for each, so that nothing has to wait for it.

// PrefetchFields prefetches the Feed itself.
func (f *Feed) PrefetchFields() { prefetch.Bytes(f, feedSize) }

var feedSize, viewSize = prefetch.SizeBefore[Feed]("drawing"), prefetch.SizeBefore[interest.View]("asker") + 1

// PrefetchTables prefetches what the fields point to.
func (f *Feed) PrefetchTables() {
	f.inFlight.prefetch(1)
	f.sentEntries.prefetch(2)
	f.sentCells.prefetch(len(f.waiting))
	prefetch.Slice(f.waiting)
	prefetch.Slice(f.lapsed)
	if f.mayLook() {
		prefetch.Bytes(f.view, viewSize)
	}
	if f.hasTurn() || f.asks && f.world.AnyDisplaced {
		prefetch.Slice(f.hot)
		prefetch.Slice(f.free[max(len(f.free)-1, 0):])
	}
}

// PrefetchSlots prefetches what the tables point to: the records of the slots whose packets have had their notices.
func (f *Feed) PrefetchSlots() {
	prefetch.Slice(f.rows[:len(f.hot)])
	if f.mayLook() {
		prefetch.Slice(f.view.Centres)
		f.view.PrefetchQuestions()
	}
	count := 0
	for _, p := range f.inFlight.items()[:f.noticed] {
		count += int(p.entries)
	}
	for _, e := range f.sentEntries.items()[:count] {
		if slot := int(e.slot()); slot < len(f.hot) {
			prefetch.Line(&f.entities[slot])
			prefetch.Line(&f.hot[slot])
		}
	}
}

// PrefetchNotices prefetches what Notice uses. near is as for a prefetch.Source.
func (f *Feed) PrefetchNotices(near bool) {
	if near {
		prefetch.Slice(f.inFlight.items()[f.noticed:min(f.noticed+1, len(f.inFlight.items()))])
	} else if f != nil {
		prefetch.Range(&f.inFlight, &f.noticed)
		prefetch.Line(&f.supply.loss)
	}
}

// mayLook reports whether Scope is likely to read the view in this tick.
func (f *Feed) mayLook() bool { return f.hasTurn() || f.world.Spawned > 0 || f.asks }

// prefetchEntity prefetches a slot's entity if the viewer is likely to be the first in this tick to encode it.
func (f *Feed) prefetchEntity(s *Scratch, slot int32) {
	v, tick := &f.entities[slot], uint16(f.world.Tick)
	if v.needs&(needsMotion|needsFields) == 0 {
		return
	}
	if len(s.encodedAt) < len(f.world.Entities) {
		s.encodedAt = grown(s.encodedAt, len(f.world.Entities))
	}
	if at := &s.encodedAt[f.hot[slot].entity]; *at != tick {
		*at = tick
		v.entity.Prefetch()
		if v.needs&needsFields != 0 {
			s.states = append(s.states, v.entity)
		}
	}
}

// prefetchStates prefetches the fields of the entities that prefetchEntity has.
func (s *Scratch) prefetchStates() {
	for i, e := range s.states {
		e.State.Prefetch()
		s.states[i] = nil
	}
	s.states = s.states[:0]
}

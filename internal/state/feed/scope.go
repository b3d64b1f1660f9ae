package feed

import (
	"slices"

	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// scopePeriod is the ticks between a viewer's full scope checks. New entities, and those that
	// go or are displaced, are noticed at once.
	scopePeriod = 3
	// manyFresh is the number of spawns near a viewer beyond which a full check is cheaper than testing each.
	manyFresh = 200
	// maxCentres bounds how many owned entities stand in for a rule that has no centre.
	maxCentres = 8
)

// Scope brings the set of entities in view up to date. If the rule asks the game, it must run on
// the game's goroutine.
func (f *Feed) Scope(s *Scratch) {
	w := f.world
	f.mentioned = f.mentioned[:0]
	if f.hasTurn() || !f.scoped || f.player.Rescope || w.ReframedAt == w.Tick || f.asks && !f.answersStand() || w.Spawned > 0 && !f.admitFresh(s) {
		f.rescope(s)
	}
	if f.player.Regrant {
		f.levels.stale = f.levels.stale || f.player.Retouched
		f.player.Regrant, f.player.Retouched = false, false
		for slot, h := range f.hot {
			if h.entity != 0 {
				f.regrant(int32(slot))
			}
		}
	}
}

// hasTurn reports whether the tick is one on which the scope is checked in any case.
func (f *Feed) hasTurn() bool {
	return (f.world.Tick+f.turn)%scopePeriod == 0 && f.scopedVersion != f.world.Index.Version
}

// answersStand reports whether nothing that the game decides has changed the scope of a rule that asks it.
func (f *Feed) answersStand() bool {
	if !f.view.AnswersStand(f.world.Index) {
		return false
	}
	if f.world.AnyDisplaced {
		flags := f.world.Flags
		for i := range f.hot {
			if n := f.hot[i].entity; flags[n]&world.Displaced != 0 && f.loses(n) {
				return false
			}
		}
	}
	return true
}

// admitFresh lets in this tick's spawns. It reports false if that takes a full check.
func (f *Feed) admitFresh(s *Scratch) bool {
	w := f.world
	if w.Spawned > manyFresh && !f.view.Bounded() {
		return false
	}
	f.aim()
	near := w.Fresh.Near(s.entering[:0], f.view)
	s.entering = near
	if len(near) > manyFresh || len(w.FreshChildren) > 0 && f.seesFreshChild(s) {
		return false
	}
	f.view.Listen(false)
	defer f.view.StopListening(w.Index)
	if len(f.view.Centres) > 1 || f.view.Markers != nil {
		slices.Sort(near)
		near = slices.Compact(near)
	}
	s.entering, s.markers = near[:0], s.markers[:0]
	for _, n := range near {
		switch {
		case f.view.Admits(w.Index, n):
			s.entering = append(s.entering, n)
		case f.view.Markers != nil && f.view.Markers.Admits(w.Index, n) && w.Entities[n].CanBeMarker():
			s.markers = append(s.markers, n)
		default:
			continue
		}
		if w.Places[n].HasChildren || w.HasAttachments && w.Entities[n].Attached() {
			return false
		}
	}
	f.enterAll(s.entering, false)
	f.enterAll(s.markers, true)
	return true
}

// seesFreshChild reports whether the parent of one of this tick's spawns is in scope.
func (f *Feed) seesFreshChild(s *Scratch) bool {
	marks := f.markSeen(s)
	sees := slices.ContainsFunc(f.world.FreshChildren, func(e *world.Entity) bool { return marks[e.Parent.Number] != 0 })
	for i := range f.hot {
		marks[f.hot[i].entity] = 0
	}
	s.marksInUse = false
	return sees
}

// rescope checks the whole scope.
func (f *Feed) rescope(s *Scratch) {
	w := f.world
	f.aim()
	f.view.Listen(true)
	marks := f.markSeen(s)
	s.markers = s.markers[:0]
	if f.view.Markers != nil {
		s.markers = f.view.Markers.Collect(w.Index, marks, s.markers)
	}
	f.unmarkMarkers(marks)
	s.entering = f.view.Pick(w.Index, marks, s.entering[:0])
	for _, e := range f.player.Owned {
		s.entering = marks.Pick(s.entering, e.Number)
	}
	if w.HasFamilies {
		f.pickFamilies(s)
	}
	f.view.StopListening(w.Index)
	f.sortOutMarkers(s, marks)

	for slot := unmarkPicked(f.hot, marks, 0); slot < len(f.hot); slot = unmarkPicked(f.hot, marks, slot+1) {
		f.leave(int32(slot))
	}
	for _, list := range [...][]int32{s.entering, s.markers} {
		for _, n := range list {
			marks[n] = 0
		}
	}
	s.marksInUse = false
	f.enterAll(s.entering, false)
	f.enterAll(s.markers, true)
	if w.HasAttachments {
		f.chooseFrames()
	}
	f.levels.stale, f.levels.moved = f.levels.stale || f.player.Rescope, w.HasTiers && f.pressure.value == 0
	f.scoped, f.scopedVersion, f.player.Rescope = true, w.Index.Version, false
}

// markSeen marks the entities in scope. The caller must clear all marks again, and then Scratch.marksInUse.
func (f *Feed) markSeen(s *Scratch) interest.Marks {
	if s.marksInUse {
		clear(s.marks) // The game has recovered from a panic in its predicate.
	}
	s.marks, s.marksInUse = grown(s.marks, len(f.world.Entities)), true
	marks, hot := s.marks, f.hot
	for i := range hot {
		marks[uint32(hot[i].entity)] = interest.Seen
	}
	return marks
}

// unmarkPicked clears the marks of the slots from a given one on, until it has come to an entity that was
// not picked. It returns that slot, or else the number of slots.
//
//go:noinline
func unmarkPicked(hot []hotPart, marks interest.Marks, from int) int {
	for slot := max(from, 0); slot < len(hot); slot++ {
		n := uint32(hot[slot].entity)
		mark := marks[n]
		marks[n] = 0
		if mark&interest.Picked == 0 && n != 0 {
			return slot
		}
	}
	return len(hot)
}

// losesSight reports whether a displaced entity may have left the scope since it was checked. Scope has
// seen to that for a rule that asks the game, so this never calls it.
func (f *Feed) losesSight(s *Scratch) bool {
	if f.scopedVersion == f.world.Index.Version || f.asks {
		return false
	}
	return slices.ContainsFunc(s.slow, func(slot int32) bool {
		n := f.hot[slot].entity
		return f.world.Flags[n]&world.Displaced != 0 && f.loses(n)
	})
}

// loses reports whether the rule alone would not keep an entity in scope.
func (f *Feed) loses(number int32) bool {
	f.aim()
	return !f.view.Keeps(f.world.Index, number)
}

// aim finds the points from which the viewer looks.
func (f *Feed) aim() {
	f.view.Aim(f.world.Index)
	if len(f.view.Centres) > 0 {
		return
	}
	for _, e := range f.player.Owned[:min(len(f.player.Owned), maxCentres)] {
		if pos, ok := f.world.Index.Position(e.Number); ok {
			f.view.Centres = append(f.view.Centres, pos)
		}
	}
}

// squaredDistanceTo returns the square of an entity's distance from the viewer, or 0 if either has
// no place.
func (f *Feed) squaredDistanceTo(number int32) float64 {
	return f.world.Index.SquaredDistance(number, f.view.Centres)
}

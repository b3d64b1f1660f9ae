package feed

import (
	"cmp"
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/wire"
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
	f.aim()
	near := w.Fresh.Near(s.entering[:0], f.view)
	s.entering = near
	if len(near) > manyFresh || len(w.FreshChildren) > 0 && f.seesFreshChild(s) {
		return false
	}
	f.view.Listen(false)
	defer f.view.StopListening(w.Index)
	slices.Sort(near)
	for _, n := range slices.Compact(near) {
		switch {
		case f.view.Admits(w.Index, n):
			if w.Places[n].HasChildren || w.HasAttachments && w.Entities[n].Attached() {
				return false
			}
			f.enter(n, false)
		case f.view.Markers != nil && f.view.Markers.Admits(w.Index, n) && w.Entities[n].CanBeMarker():
			if w.HasAttachments && w.Entities[n].Attached() {
				return false
			}
			f.enter(n, true)
		}
	}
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
	for _, n := range s.entering {
		marks[n] = 0
		f.enter(n, false)
	}
	for _, n := range s.markers {
		marks[n] = 0
		f.enter(n, true)
	}
	s.marksInUse = false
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

// pickFamilies picks the descendants of what has been picked.
func (f *Feed) pickFamilies(s *Scratch) {
	places := f.world.Places
	s.roots = s.roots[:0]
	for i := range f.hot {
		if h := &f.hot[i]; places[h.entity].HasChildren && s.marks[h.entity] == interest.Seen|interest.Picked {
			s.roots = append(s.roots, h.entity)
		}
	}
	for _, n := range s.entering {
		if places[n].HasChildren {
			s.roots = append(s.roots, n)
		}
	}
	for _, root := range s.roots {
		zone := f.world.Entities[root].FamilyZone()
		s.parents = append(s.parents[:0], root)
		for i := 0; i < len(s.parents); i++ {
			f.pickChildren(s, f.world.Entities[s.parents[i]], root, zone)
		}
	}
}

// pickChildren picks those of a parent's children that no predicate rejects. root is the ancestor with
// which they are seen.
func (f *Feed) pickChildren(s *Scratch, parent *world.Entity, root int32, zone string) {
	w := f.world
	for _, child := range parent.Children {
		switch n := child.Number; {
		case f.view.Hides(w.Index, root, n, zone):
			if child.Owner != f.player && !child.Tuned.Always && f.asks && w.OnHiddenChild != nil {
				w.OnHiddenChild(child)
			}
		case s.marks[n]&interest.Picked == 0:
			s.entering = s.marks.Pick(s.entering, n)
			if w.Places[n].HasChildren {
				s.parents = append(s.parents, n)
			}
		}
	}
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

func (f *Feed) enter(number int32, marker bool) {
	var slot int32
	if last := len(f.free) - 1; last >= 0 {
		slot, f.free = f.free[last], f.free[:last]
	} else if slot = int32(len(f.entities)); slot < wire.MaxSlots {
		f.entities, f.hot = append(f.entities, viewerEntity{}), append(f.hot, hotPart{})
		if slot%slotsPerWord == 0 {
			f.rows, f.waiting = append(f.rows, make([]world.Row, slotsPerWord)...), append(f.waiting, 0)
			f.lapsed = append(f.lapsed, 0)
		}
		f.free = slices.Grow(f.free, cap(f.entities))
	} else {
		f.out.err = errTooMany
		return
	}
	v := &f.entities[slot]
	e, flags := f.world.Entities[number], f.world.Flags[number]
	*v = viewerEntity{entity: e, phase: unsent, access: codec.Public, first: !f.scoped, since: f.now()}
	e.Prefetch()
	h := hotPart{entity: number}
	if marker {
		v.access, h.band = codec.Marker, markerBand
		f.markers++
	} else if flags&world.Claimed != 0 || f.player.SeesAll {
		v.access = f.player.Access(e)
	}
	if flags&world.Tiered != 0 || f.pressure.value > 0 || marker {
		f.choose(&h, f.squaredDistanceTo(number), new(f.bandEdges()))
		h.state, f.levels.inUse = slotState(h.wanted), f.levels.inUse || onLadder(int(h.wanted))
	}
	f.hot[slot], f.urgent = h, f.urgent || flags&world.Claimed != 0 && e.Owner == f.player
	f.world.JoinLevel(number, h.level())
	f.findRow(slot)
	f.unsent++
	f.need(slot, needsFields)
	f.visible++
	f.widest = max(f.widest, f.visible)
	if v.first {
		f.unconfirmed++
	}
	if f.slots != nil {
		f.slots[e.ID] = slot
	}
	f.cross(e)
}

func (f *Feed) leave(slot int32) {
	v := &f.entities[slot]
	f.visible--
	f.confirm(v)
	f.cross(v.entity)
	flags := f.world.Flags[f.hot[slot].entity]
	if f.hot[slot].isMarker() {
		f.markers--
	} else if flags&world.Mentioned != 0 {
		f.mentioned = append(f.mentioned, v.entity.ID)
	}
	v.destroyed = flags&world.Gone != 0 && v.entity.Destroyed
	if v.phase != unsent {
		f.timeLeave(slot, flags)
	}
	f.world.LeaveLevel(f.hot[slot].entity, f.hot[slot].level())
	f.forgetHistory(slot)
	v.overdue = false
	f.hot[slot], f.rows[slot] = hotPart{}, secondRow
	if v.phase == unsent {
		f.unsent--
		f.release(slot)
		return
	}
	v.phase, v.needs, v.since = leaving, 0, f.now()
	f.need(slot, needsLeave)
	f.leaving++
}

// timeLeave decides by when a slot's leave must be sent. An entity that has only drifted out of view can go with the
// next packet that is due. But if it moves, silence at its next sample would vouch for a place at which nobody has looked.
func (f *Feed) timeLeave(slot int32, flags world.Flags) {
	if flags&(world.Gone|world.Displaced|world.Mentioned|world.Due.InLevel(f.hot[slot].level())) != 0 || f.player.Rescope || f.asks {
		f.urgent = true
	} else if last := f.level(slot).Track.Latest(); last.Moving() {
		f.leaveDueAt = min(cmp.Or(f.leaveDueAt, math.MaxInt64), last.Style.Pace.Next(f.world.Tick-1))
	}
}

// forgetHistory drops what is kept of a slot for Rewind.
func (f *Feed) forgetHistory(slot int32) {
	if len(f.levels.changes)+len(f.overdue)+len(f.histories) == 0 {
		return
	}
	delete(f.levels.changes, slot)
	delete(f.overdue, slot)
	delete(f.histories, slot)
}

func (f *Feed) release(slot int32) {
	if e := f.entities[slot].entity; f.slots != nil && f.slots[e.ID] == slot {
		delete(f.slots, e.ID)
	}
	f.entities[slot] = viewerEntity{}
	f.waiting.remove(slot)
	f.lapsed.remove(slot)
	f.free = append(f.free, slot)
}

func (f *Feed) confirm(v *viewerEntity) {
	if v.first {
		v.first = false
		f.unconfirmed--
	}
}

func (f *Feed) regrant(slot int32) {
	v := &f.entities[slot]
	if access := f.player.Access(v.entity); access != v.access && !f.hot[slot].isMarker() {
		v.access = access
		f.refresh(slot)
	}
}

// refresh resends the fields whose value depends on the viewer.
func (f *Feed) refresh(slot int32) {
	f.entities[slot].refreshedAt, f.urgent = f.now(), true
	f.need(slot, needsFields)
}

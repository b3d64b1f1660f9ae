package feed

import (
	"cmp"
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

const (
	// scopePeriod is the ticks between a viewer's full scope checks. New entities, and those that
	// go or are displaced, are noticed at once.
	scopePeriod = 3
	// manyFresh is the number of spawns beyond which a full check is cheaper than testing each.
	manyFresh = 200
	// maxCentres bounds how many owned entities stand in for a rule that has no centre.
	maxCentres = 8
)

// Scope brings the set of entities in view up to date. If the rule asks the game, it must run on
// the game's goroutine.
func (f *Feed) Scope(s *Scratch) {
	w := f.world
	f.mentioned = f.mentioned[:0]
	turn := (w.Tick+f.turn)%scopePeriod == 0 && f.scopedVersion != w.Index.Version
	switch {
	case turn, !f.scoped, f.player.Rescope, f.view.Asks, len(w.Fresh) > manyFresh, len(w.Fresh) > 0 && w.HasFamilies, w.ReframedAt == w.Tick:
		f.rescope(s)
	case len(w.Fresh) > 0:
		f.aim()
		for _, e := range w.Fresh {
			switch {
			case e.Gone:
			case f.view.Admits(w.Index, e.Number):
				f.enter(e.Number, false)
			case f.view.Markers != nil && e.CanBeMarker() && f.view.Markers.Admits(w.Index, e.Number):
				f.enter(e.Number, true)
			}
		}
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

func (f *Feed) rescope(s *Scratch) {
	w := f.world
	f.aim()
	marks, seen := f.markSeen(s)
	s.markers = s.markers[:0]
	if f.view.Markers != nil {
		s.markers = f.view.Markers.Collect(w.Index, &s.marks, s.markers)
	}
	f.unmarkMarkers(marks)
	s.numbers = f.view.Collect(w.Index, &s.marks, s.numbers[:0])
	for _, e := range f.player.Owned {
		s.numbers = append(s.numbers, e.Number)
	}

	kept := seen + 1
	marks[0], s.entering = kept, s.entering[:0]
	if w.HasFamilies {
		s.roots = append(s.roots[:0], s.numbers...)
	}
	for i := 0; i < len(s.numbers); i++ {
		n := s.numbers[i]
		mark := marks[n]
		marks[n] = kept
		if mark < seen {
			s.entering = append(s.entering, n)
		}
		if w.HasFamilies && mark != kept {
			f.addChildren(s, w.Entities[n], s.roots[i])
		}
	}
	f.sortOutMarkers(s, marks, kept)
	for slot, h := range f.hot {
		if marks[h.entity] != kept {
			f.leave(int32(slot))
		}
	}
	for _, n := range s.entering {
		f.enter(n, false)
	}
	for _, n := range s.markers {
		f.enter(n, true)
	}
	if w.HasAttachments {
		f.chooseFrames()
	}
	f.levels.stale = f.levels.stale || w.HasTiers && f.pressure.value == 0 || f.player.Rescope
	f.scoped, f.scopedVersion, f.player.Rescope = true, w.Index.Version, false
}

// markSeen returns new marks, in which the entities in scope have the returned value.
func (f *Feed) markSeen(s *Scratch) (marks []uint64, seen uint64) {
	marks, seen = s.newMarks(len(f.world.Entities))
	for i := range f.hot {
		marks[f.hot[i].entity] = seen
	}
	return marks, seen
}

// addChildren adds to the entities in view those of a parent's children that no predicate rejects.
func (f *Feed) addChildren(s *Scratch, parent *world.Entity, root int32) {
	if len(parent.Children) == 0 {
		return
	}
	zone := parent.FamilyZone()
	for _, child := range parent.Children {
		if !f.view.Hides(f.world.Index, root, child.Number, zone) {
			s.numbers, s.roots = append(s.numbers, child.Number), append(s.roots, root)
		} else if child.Owner != f.player && !child.Tuned.Always && f.view.Asks && f.world.OnHiddenChild != nil {
			f.world.OnHiddenChild(child)
		}
	}
}

// losesSight reports whether a displaced entity may have left the scope since it was checked. A
// rule that asks the game has always just been checked, so this never calls it.
func (f *Feed) losesSight(due []int32) bool {
	w := f.world
	if f.scopedVersion == w.Index.Version {
		return false
	}
	f.aim()
	return slices.ContainsFunc(due, func(slot int32) bool {
		n := f.hot[slot].entity
		return w.Flags[n]&world.Displaced != 0 && !f.view.Keeps(w.Index, n)
	})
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

// distance returns how far an entity is from the viewer, or 0 if either has no place.
func (f *Feed) distance(number int32) float64 {
	pos, ok := f.world.Index.Position(number)
	if !ok {
		return 0
	}
	return math.Sqrt(f.squaredDistance(pos))
}

func (f *Feed) squaredDistance(pos [3]float64) float64 {
	if len(f.view.Centres) == 0 {
		return 0
	}
	nearest := math.Inf(1)
	for _, c := range f.view.Centres {
		x, y, z := pos[0]-c[0], pos[1]-c[1], pos[2]-c[2]
		nearest = min(nearest, x*x+y*y+z*z)
	}
	return nearest
}

func (f *Feed) enter(number int32, marker bool) {
	var slot int32
	if last := len(f.free) - 1; last >= 0 {
		slot, f.free = f.free[last], f.free[:last]
	} else if slot = int32(len(f.entities)); slot < wire.MaxSlots {
		f.entities, f.hot = append(f.entities, viewerEntity{}), append(f.hot, hotPart{})
		f.free = slices.Grow(f.free, cap(f.entities))
	} else {
		f.out.err = errTooMany
		return
	}
	v := &f.entities[slot]
	e, flags := f.world.Entities[number], f.world.Flags[number]
	*v = viewerEntity{entity: e, phase: unsent, access: codec.Public, first: !f.scoped, since: f.now()}
	h := hotPart{entity: number}
	if marker {
		v.access, h.band = codec.Marker, markerBand
		f.markers++
	} else if flags&world.Claimed != 0 || f.player.SeesAll {
		v.access = f.player.Access(e)
	}
	if flags&world.Tiered != 0 || f.pressure.value > 0 || marker {
		f.choose(&h, f.squaredDistanceTo(number))
		f.world.JoinLevel(e, int(h.wanted))
		h.state, f.levels.inUse = slotState(h.wanted), f.levels.inUse || onLadder(int(h.wanted))
	}
	f.hot[slot], f.urgent = h, f.urgent || e.Owner == f.player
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
	v.destroyed = v.entity.Destroyed
	last := *f.level(slot).Track.Latest()
	f.world.LeaveLevel(v.entity, f.hot[slot].level())
	delete(f.levels.changes, slot)
	delete(f.overdue, slot)
	delete(f.histories, slot)
	v.overdue = false
	f.hot[slot] = hotPart{}
	if v.phase == unsent {
		f.unsent--
		f.release(slot)
		return
	}
	v.phase, v.needs, v.since = leaving, 0, f.now()
	f.need(slot, needsLeave)
	f.leaving++
	// An entity that has only drifted out of view can go with the next packet that is due.
	f.urgent = f.urgent || flags&(world.Gone|world.Displaced|world.Mentioned) != 0 || f.player.Rescope || f.view.Asks
	// But if it moves, silence at its next sample would vouch for a place at which nobody has looked.
	if last.Moving() {
		f.leaveDueAt = min(cmp.Or(f.leaveDueAt, math.MaxInt64), last.Style.Pace.Next(f.world.Tick-1))
	}
}

func (f *Feed) release(slot int32) {
	if e := f.entities[slot].entity; f.slots != nil && f.slots[e.ID] == slot {
		delete(f.slots, e.ID)
	}
	f.entities[slot] = viewerEntity{}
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

func (f *Feed) cross(e *world.Entity) {
	if f.world.HasRefs && f.scoped {
		f.crossed = append(f.crossed, e.ID)
	}
}

// refreshReferences resends the references to entities that have just entered or left.
func (f *Feed) refreshReferences(s *Scratch) {
	clear(s.crossed)
	for _, id := range f.crossed {
		s.crossed[id] = true
	}
	f.crossed = f.crossed[:0]
	var touched bool
	visit := func(id netid.ID) { touched = touched || s.crossed[id] }
	for slot, h := range f.hot {
		v := &f.entities[slot]
		if h.entity == 0 || v.phase == unsent || !v.entity.Kind.Layout.HasRefs() {
			continue
		}
		touched = false
		v.entity.Kind.Layout.Refs(&v.entity.State, visit)
		if touched {
			f.refresh(int32(slot))
		}
	}
}

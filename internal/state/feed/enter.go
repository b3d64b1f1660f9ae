package feed

import (
	"cmp"
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/internal/workers/prefetch"
)

// This file gives a slot to an entity that comes into scope, and takes it back.

// reserve makes room in the tables for so many more entities, and for the view to vary afterwards.
func (f *Feed) reserve(more int) {
	needed := len(f.hot) + more - len(f.free)
	if needed <= cap(f.hot) {
		return
	}
	const leastSpare, mostSpare = 16, 128
	room := needed + max(min(needed/2+leastSpare, mostSpare), needed/4) - len(f.hot)
	f.entities, f.hot = slices.Grow(f.entities, room), slices.Grow(f.hot, room)
	room = min(cap(f.entities), cap(f.hot))
	f.hot, f.rows, f.free = f.hot[:len(f.hot):room], slices.Grow(f.rows, room+slotsPerWord-len(f.rows)), slices.Grow(f.free, room)
}

// newSlot returns a vacant slot, or false if there can be no more.
func (f *Feed) newSlot() (slot int32, ok bool) {
	if last := len(f.free) - 1; last >= 0 {
		slot, f.free = f.free[last], f.free[:last]
		return slot, true
	}
	if slot = int32(len(f.hot)); slot >= wire.MaxSlots {
		return 0, false
	}
	f.reserve(1)
	f.entities, f.hot = f.entities[:slot+1], f.hot[:slot+1]
	if slot%slotsPerWord == 0 {
		f.rows, f.waiting, f.lapsed = f.rows[:slot+slotsPerWord], append(f.waiting, 0), append(f.lapsed, 0)
	}
	return slot, true
}

// enterAll lets in some entities, whole or as markers.
func (f *Feed) enterAll(numbers []int32, markers bool) {
	f.reserve(len(numbers))
	for _, slot := range f.free[max(len(f.free)-len(numbers), 0):] {
		prefetch.Line(&f.entities[slot])
	}
	for _, n := range numbers {
		f.enter(n, markers)
	}
}

func (f *Feed) enter(number int32, marker bool) {
	slot, ok := f.newSlot()
	if !ok {
		f.out.err = errTooMany
		return
	}
	v := &f.entities[slot]
	e, flags := f.world.Entities[number], f.world.Flags[number]
	*v = viewerEntity{entity: e, phase: unsent, access: codec.Public, first: !f.scoped, since: f.now()}
	if f.scoped && flags&world.Regranted == 0 {
		e.Prefetch() // No other viewer is likely to have encoded its enter.
	}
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

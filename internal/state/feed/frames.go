package feed

import (
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// An attached entity is sent as an offset from its parent, if the viewer sees that whole. One that is
// owned, always visible or a marker can be seen without it. It is then on the level world.Unattached, and travels
// as if it were not attached, which tells the viewer nothing of the parent.

// chooseFrames moves attached entities to or from that level.
func (f *Feed) chooseFrames() {
	for slot := range f.hot {
		h, e := &f.hot[slot], f.entities[slot].entity
		if h.entity == 0 {
			continue
		}
		alone := e.Attached() && (h.isMarker() || !f.SeesWhole(e.Parent.ID))
		if alone == (h.level() == world.Unattached) {
			continue
		}
		if alone {
			h.wanted, h.tier = uint8(world.Unattached), 0
		} else {
			afresh := hotPart{entity: h.entity, band: h.band}
			f.choose(&afresh, f.squaredDistanceTo(h.entity), new(f.bandEdges()))
			h.wanted, h.tier, h.band = afresh.wanted, afresh.tier, afresh.band
			f.levels.inUse = f.levels.inUse || onLadder(int(h.wanted))
		}
		f.changeFrame(int32(slot))
	}
}

func (f *Feed) changeFrame(slot int32) {
	f.changeLevel(slot)
	v := &f.entities[slot]
	if v.phase == unsent {
		return
	}
	f.urgent = true
	if v.entity.Kind.Tracked {
		f.need(slot, needsMotion)
	}
	if v.entity.Posed(v.access) {
		f.refresh(slot)
	}
}

// exact returns a slot's position this tick, in steps, in the frame in which the viewer is sent it.
func (f *Feed) exact(slot int32) [3]float64 {
	return f.entities[slot].entity.ExactOn(f.hot[slot].level())
}

// parent returns the entity from which the viewer is sent a slot's position as an offset, or None.
func (f *Feed) parent(slot int32) netid.ID {
	return f.entities[slot].entity.FrameOn(f.hot[slot].level())
}

// posed reports whether the viewer is sent a slot's poses. It cannot predict an entity that it sees without
// its parent, since the step function works on the offset. A simulated one starts from its place in the world.
func (f *Feed) posed(slot int32) bool {
	v := &f.entities[slot]
	return v.entity.Posed(v.access) && (f.hot[slot].level() != world.Unattached || v.entity.Kind.Step != nil)
}

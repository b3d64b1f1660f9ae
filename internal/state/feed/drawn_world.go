package feed

import (
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// This file takes drawn.go from an entity's own frame to the world, as a client does.

// instant is a time, in ticks, that is short enough for nothing to move in it.
const instant = 1.0 / 64

// Moment is when a client drew a picture. Newest estimates the tick whose packet, if any, was arriving then.
type Moment struct {
	motion.Timeline
	Newest float64
}

// before returns the moment that was some ticks earlier.
func (m Moment) before(ticks float64) *Moment {
	m.Snapped, m.Received = min(m.Snapped, int64(m.Newest-ticks)), min(m.Received, int64(m.Newest-ticks))
	m.Drawn, m.Newest = m.Drawn-ticks, m.Newest-ticks
	return &m
}

// Drawn is how a client drew an entity.
type Drawn struct {
	Entity *world.Entity
	Pos    [3]float64 // in the world, in the game's units
	// Orientation counts if Turned is set, which it is only if the entity turns others that are attached to it.
	Orientation codec.Amount
	Turned      bool
}

// AppendAllDrawn appends the entities in scope that have a position, but for the viewer's own. The result
// is exact while nothing was lost or late.
func (f *Feed) AppendAllDrawn(into []Drawn, m *Moment) []Drawn {
	for slot, h := range f.hot {
		if h.entity != 0 {
			into = f.appendDrawn(into, int32(slot), m)
		}
	}
	return into
}

// AppendDrawn is AppendAllDrawn for one entity, which need not be in scope.
func (f *Feed) AppendDrawn(into []Drawn, e *world.Entity, m *Moment) []Drawn {
	if slot, ok := f.slotOf(e); ok {
		return f.appendDrawn(into, slot, m)
	}
	return into
}

// Undisturbed reports whether the viewer has been sent all as the game declared it, for some ticks.
func (f *Feed) Undisturbed(ticks float64) bool {
	return f.disturbedAt == 0 || float64(f.world.Tick-f.disturbedAt) > ticks
}

func (f *Feed) appendDrawn(into []Drawn, slot int32, m *Moment) []Drawn {
	e := f.entities[slot].entity
	if e.Gone || e.Kind.Layout.Position == nil || f.staysPut(slot) {
		return into
	}
	d := Drawn{Entity: e, Pos: f.drawnInWorld(slot, m, true)}
	if f.world.HasAttachments {
		d.Orientation, d.Turned = f.drawnOrientation(slot, m)
	}
	return append(into, d)
}

// staysPut reports whether the client draws a slot's entity in the present: it is its own, or its steps touch it.
func (f *Feed) staysPut(slot int32) bool {
	e := f.entities[slot].entity
	return e.Owner == f.player || e.TouchedBy(f.player)
}

func (f *Feed) slotOf(e *world.Entity) (int32, bool) {
	if v := f.find(e.ID); v == nil || v.entity != e || v.phase >= leaving {
		return 0, false
	}
	return f.slots[e.ID], true
}

// drawnInWorld returns where the client drew a slot's entity. With shifts set, that includes what was left
// of a slide from one frame to another.
func (f *Feed) drawnInWorld(slot int32, m *Moment, shifts bool) [3]float64 {
	e := f.entities[slot].entity
	if f.staysPut(slot) {
		if f.parent(slot) == netid.None {
			return e.WorldPosition()
		}
		return f.inFrame(e.Parent, e.Kind.Binding.Position(e.Ptr), m, shifts)
	}
	drawn, tick := f.drawnAt(slot, &m.Timeline, m.Newest)
	pos := motion.Add([3]float64{}, drawn.place, e.Kind.Layout.Position.Step)
	since := drawn.jumpTick
	if drawn.parent != netid.None {
		// The parent may have gone, or have been drawn in this entity's frame if the two have swapped roles.
		parent := f.world.Get(drawn.parent)
		if parent == nil || slices.Contains(f.drawing, slot) {
			return e.WorldPosition()
		}
		f.drawing = append(f.drawing, slot)
		pos = f.inFrame(parent, pos, m, shifts)
		f.drawing = f.drawing[:len(f.drawing)-1]
	}
	if !shifts || since == e.TeleportTick || since <= f.tick(f.entities[slot].since) {
		return pos
	}
	age := jumpAge(e.Kind.Smoothing, float64(since), tick, m)
	left := motion.ShiftLeft(age / m.TickRate)
	if left == 0 {
		return pos
	}
	before, after := m.before(age+instant), m.before(age-instant)
	if e.Kind.Smoothing == schema.Snap {
		before.Snapped, after.Snapped = since-1, since
	}
	return motion.Add(pos, motion.Add(f.drawnInWorld(slot, before, false), f.drawnInWorld(slot, after, false), -1), left)
}

// jumpAge returns for how many ticks a client had been showing a jump, as it drew the entity at a tick.
func jumpAge(smoothing schema.Smoothing, jump, tick float64, m *Moment) float64 {
	if smoothing != schema.Interpolate {
		return m.Newest - jump
	}
	return max(tick, m.Drawn-motion.TeleportWait(m.TickRate)) - jump
}

// inFrame returns where in the world the client drew an offset from a parent.
func (f *Feed) inFrame(parent *world.Entity, offset [3]float64, m *Moment, shifts bool) [3]float64 {
	slot, seen := f.slotOf(parent)
	if !seen {
		return motion.Add(parent.WorldPosition(), parent.Kind.Layout.Turn(parent.Orientation(), offset), 1)
	}
	orientation, _ := f.drawnOrientation(slot, m)
	return motion.Add(f.drawnInWorld(slot, m, shifts), parent.Kind.Layout.Turn(orientation, offset), 1)
}

// frame is the parent from which a keyframe is an offset, or None, and the tick of its latest jump. It is zero
// for an entity that has never been attached.
type frame struct {
	parent   netid.ID
	jumpTick int64
}

// frameOf returns the frame of a keyframe that keysAt gave.
func (f *Feed) frameOf(slot int32, key *motion.Key) frame {
	e := f.entities[slot].entity
	if !f.world.HasAttachments || e.FrameChanges() == 0 {
		return frame{}
	}
	if unattached, _, _ := f.framesAround(slot, key.Tick); unattached {
		return frame{netid.None, key.JumpTick}
	}
	return frame{e.FrameAt(key.JumpTick), key.JumpTick}
}

// framesAround reports whether the client's keyframe at a tick was of the level Unattached. It also returns
// the ticks of its last change to or from that level, and of its next, or 0.
func (f *Feed) framesAround(slot int32, tick int64) (unattached bool, since, until int64) {
	runs := f.runs(slot, new([1]run))
	at := runAt(runs, tick)
	unattached = runs[at].unattached
	for i := 1; i < len(runs) && until == 0; i++ {
		switch {
		case runs[i].unattached == runs[i-1].unattached:
		case i <= at:
			since = runs[i].start
		default:
			until = runs[i].start
		}
	}
	return unattached, since, until
}

// markFrames makes a jump of a slot's change to or from the level Unattached, as the client does.
func (f *Feed) markFrames(slot int32, key motion.Key, next *motion.Key) (motion.Key, *motion.Key) {
	_, since, until := f.framesAround(slot, key.Tick)
	key.JumpTick = max(key.JumpTick, since)
	if next != nil && until != 0 && next.Tick >= until {
		next = new(*next)
		next.JumpTick = max(next.JumpTick, until)
	}
	return key, next
}

// drawnOrientation returns the orientation with which the client drew a slot's entity, or false and the
// present one if that is not remembered.
func (f *Feed) drawnOrientation(slot int32, m *Moment) (codec.Amount, bool) {
	w, e := f.world, f.entities[slot].entity
	if _, remembered := w.OrientationAt(e, w.Tick); !remembered || f.staysPut(slot) {
		return e.Orientation(), false
	}
	field, _ := e.Kind.Layout.Orientation()
	_, tick := f.drawnAt(slot, &m.Timeline, m.Newest)
	level, own := f.level(slot), motion.PaceOf(field.Rate, w.TickRate)
	pace := min(level.Style.Pace, level.FieldsPace, own)
	switch interpolated := e.Kind.Smoothing == schema.Interpolate; {
	case e.Kind.Step != nil:
		return w.OrientationAt(e, int64(math.Ceil(tick)))
	case interpolated && !field.Smooth:
		return w.OrientationAt(e, pace.Last(int64(m.Drawn)))
	case e.Kind.Smoothing == schema.Snap || !field.Smooth:
		return w.OrientationAt(e, pace.Last(int64(m.Newest)))
	case !interpolated:
		pace = motion.EveryTick
	case own < level.Style.Pace:
		tick -= float64(own.Period() - 1)
	}
	from, to := pace.Last(int64(tick)), pace.Next(int64(tick))
	first, _ := w.OrientationAt(e, from)
	second, _ := w.OrientationAt(e, to)
	return field.Type.Moved(first, field.Type.Between(first, second).Scale((tick-float64(from))/float64(to-from))), true
}

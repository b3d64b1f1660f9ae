package world

import (
	"github.com/reckon/reckon/internal/codec"
	"github.com/reckon/reckon/internal/motion"
	"github.com/reckon/reckon/internal/schema"
)

// Capture begins a tick. It reads every entity that is awake, runs dead reckoning, and raises the
// flags that tell feeds what to send.
func (w *World) Capture() {
	w.Tick++
	w.Quiet = len(w.gone) == 0
	var e *Entity
	fieldDue := func(hz float64) bool {
		// A dormant entity is not looked at again, so no field can wait for its turn.
		return e.Tuned.Dormant || motion.PaceOf(hz, w.TickRate).Last(w.Tick) > e.capturedAt
	}
	kept := w.awake[:0]
	for _, e = range w.awake {
		if e.Gone {
			continue
		}
		flags := w.capture(e, fieldDue)
		w.Flags[e.Number] = flags | Present | e.traits
		w.Quiet = w.Quiet && flags == 0
		if e.Tuned.Dormant && flags == 0 && e.settled() {
			e.awake = false
		} else {
			kept = append(kept, e)
		}
	}
	clear(w.awake[len(kept):])
	w.awake = kept
}

func (w *World) capture(e *Entity, fieldDue func(hz float64) bool) (flags Flags) {
	if e.regranted {
		e.regranted, flags = false, Regranted
	}
	if e.Kind.Step != nil {
		return flags | w.simulate(e)
	}
	w.locate(e)
	urgent := e.capturedAt == 0 || e.JumpTick == w.Tick
	for i := range e.Tiers {
		tier := &e.Tiers[i]
		if !urgent && !tier.Style.Pace.Due(w.Tick) {
			continue
		}
		if e.capturedAt < w.Tick {
			w.captureSkills(e, fieldDue)
		}
		var news Flags
		if e.changedAt > tier.dueAt {
			news = Changed
		}
		tier.dueAt = w.Tick
		if e.Kind.Tracked {
			if tier.Track.Sample(w.Tick, e.Exact, tier.Tolerance, tier.Style, e.JumpTick) {
				news |= Keyed
			}
			if tier.Track.Latest().Moving() {
				news |= Moving
			}
		}
		flags |= news.InTier(i)
	}
	return flags
}

// locate reads the position. Scope needs it on every tick, whatever the entity's rate.
func (w *World) locate(e *Entity) {
	position := e.Kind.Layout.Position
	if position == nil {
		return
	}
	pos, ok := e.Kind.Binding.Position(e.Ptr), false
	if e.Exact, ok = motion.Steps(pos, position.Step); !ok {
		pos = motion.Round(e.Exact).Scale(position.Step)
		if !e.Kind.badPosition {
			e.Kind.badPosition = true
			e.Kind.report(position.Name, errPosition)
		}
	}
	w.Index.Move(e.Number, pos)
}

func (w *World) captureSkills(e *Entity, fieldDue func(hz float64) bool) {
	if e.Kind.Binding.Capture(&e.State, e.Ptr, w.Tick, fieldDue, e.Kind.report) != 0 {
		e.changedAt = w.Tick
	}
	if e.Kind.Predicted {
		place := motion.Round(e.Exact)
		if e.Owner != nil {
			if place != e.Pose.Place || e.Owner.InputTick > e.capturedAt {
				e.Pose.Tick, e.changedAt = w.Tick, w.Tick
			}
			e.Pose.Input = e.Owner.Input
		}
		e.Pose.Place = place
	}
	e.capturedAt = w.Tick
}

// settled reports whether clients have been offered all that changed since e was woken.
func (e *Entity) settled() bool {
	for i := range e.Tiers {
		if tier := &e.Tiers[i]; tier.dueAt < e.wokenAt || !tier.Track.Settled() {
			return false
		}
	}
	return true
}

// Predict has the owners of a type sent its exact state.
func (w *World) Predict(t *schema.Type) {
	w.Kinds[t.Index].Predicted = true
	for item := range w.Store.All(t) {
		w.Wake(item.ID)
	}
}

// Stepped follows a step of prediction on the server, and rounds as the client does.
func (w *World) Stepped(e *Entity) {
	e.Kind.rounder.Round(e.Kind.Binding, e.Ptr)
	w.wake(e)
}

// shadow is the server's copy of what clients compute for a simulated entity.
type shadow struct {
	value      any
	ptr        codec.Ptr
	place      motion.Point
	stillSince int64
	strayed    bool
}

// simulate steps the shadow, and resets it and the clients when the entity has departed from it.
func (w *World) simulate(e *Entity) Flags {
	kind, tier, first := e.Kind, &e.Tiers[0], e.shadow == nil
	// Capture comes first, to report any value that rounding would hide.
	changed := kind.Binding.Capture(&e.State, e.Ptr, w.Tick, nil, kind.report) != 0
	w.locate(e)
	before := *tier.Track.Latest()
	place, _ := kind.rounder.Round(kind.Binding, e.Ptr)
	tier.Track.Sample(w.Tick, place.Scale(1), 0, motion.StyleOf(0, motion.EveryTick), e.JumpTick)
	if first {
		value := kind.New()
		e.shadow = &shadow{value: value, ptr: codec.PtrOf(value), strayed: true}
	}
	s := e.shadow
	if place != before.At(w.Tick-1) {
		s.stillSince = w.Tick
	}

	var flags Flags
	if !s.strayed {
		kind.Step(s.value, w.Interval())
		stepped, skills := kind.rounder.Round(kind.Binding, s.ptr)
		if changed || stepped != s.place {
			flags = Moving
		}
		near := stepped.Within(e.Exact, tier.Tolerance) && w.Tick-s.stillSince < motion.SettleTicks
		s.place, s.strayed = stepped, !skills.Equal(&e.State) || stepped != place && !near
	}
	due := first || e.JumpTick == w.Tick || tier.Style.Pace.Due(w.Tick)
	if s.strayed = s.strayed || e.JumpTick == w.Tick; s.strayed {
		s.place = place
	}
	e.Pose.Place, e.capturedAt = s.place, w.Tick
	if !due {
		return 0
	}
	for i := range e.Tiers {
		e.Tiers[i].dueAt = w.Tick
	}
	if s.strayed {
		s.strayed, e.Pose.Tick, flags = false, w.Tick, Changed
		kind.Binding.Store(s.ptr, &e.State)
		if position := kind.Layout.Position; position != nil {
			kind.Binding.SetPosition(s.ptr, place.Scale(position.Step))
		}
	}
	return flags * everyTier
}

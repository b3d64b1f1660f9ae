package world

import (
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
)

// shadow is the server's copy of what clients compute for a simulated entity. It has only the public
// fields. The others travel as those of any type do, so that their changes show to nobody else.
type shadow struct {
	*schema.Model
	stillSince int64
	strayed    bool
	moved      bool // since the last due tick
	hidden     bool // a field that is not public has changed since then
}

// simulate steps the shadow, and resets it and the clients when the entity has departed from it.
func (c *shard) simulate(e *Entity) Flags {
	w := c.world
	kind, level, first := e.Kind, &e.declared, e.shadow == nil
	changed := kind.Binding.Capture(&e.State, e.Ptr, w.Tick, func(float64) bool { return true }, kind.report)
	if changed != 0 && kind.Layout.HasRefs() {
		w.References[e.Number] = referencesOf(e)
	}
	c.locate(e)
	before, place := *level.Track.Latest(), motion.Round(e.Exact)
	level.Track.Sample(c.page, &motion.Sample{Exact: new(place.Scale(1)), Style: motion.StyleOf(0, motion.EveryTick), JumpTick: e.JumpTick})
	if first {
		e.shadow = &shadow{Model: schema.NewModel(kind.Type, kind.Binding), strayed: true}
	}
	s := e.shadow
	if place != before.At(w.Tick-1) {
		s.stillSince = w.Tick
	}

	if !s.strayed {
		s.Simulate(kind.Type, w.Interval(), false)
		stepped := motion.Round(s.Place)
		s.moved = s.moved || changed&codec.Public != 0 || stepped != e.Pose.Place
		near := stepped.Within(e.Exact, level.Tolerance) && w.Tick-s.stillSince < motion.SettleTicks
		e.Pose.Place, s.strayed = stepped, !kind.Layout.SamePublic(&s.Fields, &e.State) || stepped != place && !near
	}
	s.strayed, s.hidden = s.strayed || e.JumpTick == w.Tick, s.hidden || changed&codec.Restricted != 0
	if s.strayed {
		e.Pose.Place = place
	}
	e.capturedAt = w.Tick

	var flags Flags
	due := level.pace.Due(w.Tick)
	if s.moved && due {
		s.moved, flags = false, Due
	}
	if s.hidden && due {
		s.hidden, flags = false, flags|Changed
	}
	// The rate only spaces corrections out. One that waited for a due tick would have clients draw
	// the entity through whatever it bounced off.
	if s.strayed && (first || e.JumpTick == w.Tick || w.Tick-e.Pose.Tick >= level.pace.Period()) {
		s.Restart(&e.State, place, e.ExactNumbers(nil, &e.State, codec.Public))
		s.strayed, e.Pose.Tick, flags = false, w.Tick, Changed
	}
	if !s.strayed && !s.moved && !s.hidden {
		level.dueAt, level.fieldsAt = w.Tick, w.Tick
	}
	if e.Kept(Unattached) != nil {
		flags |= c.simulateUnattached(e, flags)
	}
	return flags
}

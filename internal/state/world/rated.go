package world

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
)

// A field with a rate of its own is captured only when it is due, so its value in Entity.State may be
// one that the game has since wiped. A viewer who could not see it then is sent the present value instead,
// and everyone is sent the field at its next turn, whatever it holds by then.

// ratedFields describes the fields of a type that have a rate of their own.
type ratedFields struct {
	paces   []motion.Pace // by field; 0 for one with no rate
	longest int64         // of their periods
}

func newRatedFields(layout *codec.Layout, tickRate float64) *ratedFields {
	r := &ratedFields{paces: make([]motion.Pace, len(layout.Fields))}
	for i, f := range layout.Fields {
		if f.Rate > 0 && !f.Once {
			r.paces[i] = motion.PaceOf(f.Rate, tickRate)
			r.longest = max(r.longest, r.paces[i].Period())
		}
	}
	if r.longest == 0 {
		return nil
	}
	return r
}

// offTurn is an entity's rated fields, as read out of turn.
type offTurn struct {
	state  codec.State
	readAt int64
	owed   []bool // by field: a viewer may have been sent another value than Entity.State has
}

// MayBeStale reports whether a field of e may have been captured before a viewer's sight of it began.
func (w *World) MayBeStale(e *Entity, began int64) bool {
	return w.Tick-began < w.longestFieldPeriod && w.mayBeStale(e, began)
}

func (w *World) mayBeStale(e *Entity, began int64) bool {
	r := e.Kind.rated
	return r != nil && w.Tick-began < r.longest && e.allReadAt < began && e.Kind.Step == nil && !e.Tuned.Dormant
}

// PresentFields returns the present values of e's rated fields, and appends to stale, for each field,
// whether a viewer whose sight began at a tick must be sent that. Feeds may call it in parallel.
func (w *World) PresentFields(e *Entity, began int64, stale []bool) (*codec.State, []bool) {
	for _, pace := range e.Kind.rated.paces {
		stale = append(stale, pace != 0 && pace.Last(w.Tick) < began)
	}
	if !slices.Contains(stale, true) {
		return nil, nil
	}
	w.offTurnMu.Lock()
	defer w.offTurnMu.Unlock()
	if e.offTurn == nil {
		e.offTurn = &offTurn{owed: make([]bool, len(stale))}
	}
	o := e.offTurn
	if o.readAt != w.Tick {
		o.readAt = w.Tick
		for i, pace := range e.Kind.rated.paces {
			if pace != 0 {
				e.Kind.Binding.CaptureField(&o.state, e.Ptr, i, w.Tick)
				o.owed[i] = o.owed[i] || !e.Kind.Layout.Same(&o.state, &e.State, i)
			}
		}
	}
	return &o.state, stale
}

// followRated follows the capture of an entity with rated fields. Those that were read out of turn and
// are now due count as changed, and it returns their classes.
func (c *shard) followRated(e *Entity) (changed codec.Access) {
	if c.hurried || e.capturedAt == 0 {
		e.allReadAt = c.world.Tick
	}
	o := e.offTurn
	if o == nil {
		return 0
	}
	for i, owed := range o.owed {
		if owed && c.fieldDue(e.Kind.Layout.Fields[i].Rate) {
			o.owed[i], changed = false, changed|e.Kind.Layout.Touch(&e.State, i, c.world.Tick)
		}
	}
	if !slices.Contains(o.owed, true) {
		e.offTurn = nil
	}
	return changed
}

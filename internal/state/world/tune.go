package world

import (
	"github.com/reckon/reckon/internal/proto/schema"
)

// Tune changes one entity's tuning.
func (w *World) Tune(e *Entity, change func(*schema.Tuning)) {
	change(&e.Tuning)
	w.retune(e)
}

// TuneType changes a type's tuning.
func (w *World) TuneType(t *schema.Type, change func(*schema.Tuning)) {
	w.Store.Check(t.Schema, t.Name)
	change(&w.Kinds[t.Index].tuning)
	for item := range w.Store.All(t) {
		w.retune(w.Get(item.ID))
	}
}

// TunedType returns a type's tuning in this world.
func (w *World) TunedType(t *schema.Type) schema.Tuned {
	w.Store.Check(t.Schema, t.Name)
	return w.Kinds[t.Index].Tuned()
}

// Tuned returns the type's tuning in this world.
func (k *Kind) Tuned() schema.Tuned { return k.tuning.Over(k.Type.Tuned()) }

func (w *World) retune(e *Entity) {
	always := e.Tuned.Always
	e.Tuned = e.Tuning.Over(e.Kind.Tuned())
	e.dormant = e.Tuned.Dormant
	if always && !e.Tuned.Always {
		w.displace(e)
	}
	place := &w.Places[e.Number]
	place.Priority, place.Importance = float32(e.Tuned.Priority), Importance(e.Tuned.Priority)
	w.retuneLevel(e, 0)
	w.noteTuning(e)
	for index := range e.coarserLevels {
		w.retuneLevel(e, index)
	}
	w.describe(e)
	w.wake(e)
}

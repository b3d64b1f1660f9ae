package replica

import (
	"fmt"
	"iter"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Step describes one call of a step function of [PredictTicks]. It is valid only until that function returns.
type Step struct {
	// ID is the ID of the entity that is being stepped. On a client, an entity that [Spawn] made has a
	// temporary ID until the server's entity has arrived.
	ID netid.ID
	// Tick is the server's tick that this step is part of, and DT is the length of a tick.
	Tick int64
	DT   time.Duration
	// Replay is true if the client has run this input before, and is running it again on a newer state. Play
	// sounds only when it is false.
	Replay bool
	// Missing is true if there is no input for this tick, because it is late or lost, or because the entity
	// has no owner. The step is then given the zero value as its input.
	Missing bool

	world entity.World
	scene schema.Scene
}

// PredictTicks is like [Predict], but step runs exactly once in every tick, on every entity of type t. It
// runs even if there is no input, or if the entity has no owner. So gravity does not wait for packets, and a
// ball rolls by the same function on both ends. The step can change other entities with [Touch], and create
// them with [Spawn].
//
// The server runs these steps in Receive. It holds each player's inputs back by as many ticks as that
// player's link needs, so that they are rarely late. An input that is late all the same is run once, in a
// later tick.
func PredictTicks[T, In any](w entity.World, t *entity.Type[T], in *Input[In], step func(value *T, input In, s Step)) {
	def := predictable(w, t, true)
	untyped := func(value, input any, s schema.Step) {
		var controls In
		if input != nil {
			controls = *input.(*In)
		}
		step(value.(*T), controls, Step{s.ID, s.Tick, s.DT, s.Replay, s.Missing, w, s.Scene})
	}
	switch end := store.Unwrap(w).(type) {
	case *server.Room:
		end.PredictTicks(in.onServer(end), def, untyped)
	case *client.Client:
		in.onClient(end).TickSteps[def] = untyped
	}
}

// Touch lets a step of [PredictTicks] change other entities, to push a crate or kick a ball. It yields the
// other entities of type t that are within radius of the stepped entity, in order of rising ID. If the
// stepped entity is attached, it yields only those attached to the same parent. Otherwise it yields only
// those that are not attached.
//
// The player's client predicts the touched entities together with its own. Once they are out of reach, it
// goes back to drawing them as usual. Touching reveals nothing, so a field that is hidden from the client is
// still zero there.
//
// Touch panics if t is defined with entity.Simulate. Move such a type with PredictTicks instead.
func Touch[T any](s Step, t *entity.Type[T], radius float64) iter.Seq2[netid.ID, *T] {
	s.mustBeRunning("Touch")
	def := typeOf(s.world, t)
	if def.Step != nil {
		panic(fmt.Sprintf("reckon: type %q is simulated, so Touch cannot be used on it: remove entity.Simulate, and move it with PredictTicks", def.Name))
	}
	touched := s.scene.Touch(def, radius)
	return func(yield func(netid.ID, *T) bool) {
		for _, e := range touched {
			if !yield(e.ID, e.Value.(*T)) {
				return
			}
		}
	}
}

// Spawn adds an entity from inside a step of [PredictTicks], and returns its ID. The new entity has the same
// owner as the stepped entity. If the stepped entity is attached, the new one is attached to the same parent.
//
// The owner's client does not wait for the server. It shows a temporary entity, the stand-in, and Spawn
// returns the stand-in's ID there. There is only one stand-in, however often the step is replayed. It exits
// for one of these reasons:
//
//   - entity.Matched, when the server's entity takes its place
//   - entity.Destroyed, if the server's step spawned nothing
//   - entity.OutOfScope, if the server's entity never arrives
//
// If the client only touches the stepped entity, and does not own it, there is no stand-in and Spawn returns
// netid.None.
func Spawn[T any](s Step, t *entity.Type[T], value *T) netid.ID {
	s.mustBeRunning("Spawn")
	if value == nil {
		panic(fmt.Sprintf("reckon: Spawn was given a nil pointer for type %q", t.Name()))
	}
	return s.scene.Spawn(typeOf(s.world, t), value)
}

func (s Step) mustBeRunning(function string) {
	if s.scene == nil || !s.scene.Stepping(s.ID) {
		panic("reckon: " + function + " can be called only inside a step function of PredictTicks, with the Step that it was given")
	}
}

// PredictedTick returns the server's tick at which the client draws the entities of [PredictTicks], with a
// fraction. It lies within the tick that the newest step completes. It is 0 while the client predicts no such
// entity.
func (c *Client) PredictedTick() float64 { return c.core().PredictedTick() }

// predictable returns the definition of a type that is to be given a step, or panics if it cannot be.
func predictable[T any](w entity.World, t *entity.Type[T], eachTick bool) *schema.Type {
	def := typeOf(w, t)
	if def.Step != nil {
		panic(fmt.Sprintf("reckon: type %q is simulated, and cannot also be predicted: remove entity.Simulate, or do not predict it", def.Name))
	}
	if !store.Of(w).ClaimSteps(def, eachTick) {
		panic(fmt.Sprintf("reckon: type %q has both Predict and PredictTicks: use one of them", def.Name))
	}
	return def
}

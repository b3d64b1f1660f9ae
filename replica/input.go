package replica

import (
	"fmt"
	"reflect"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/store"
)

// Input is the state of a player's controls, which a client sends once in each tick. Every exported field of
// T is sent. Fields may have net tags that set their range and precision.
//
// The server applies each input once, in order. It never applies more of a player's inputs than it has run
// ticks. If many have piled up, as after the server has stalled, it drops some.
type Input[T any] struct {
	schema *schema.Schema
	name   string
	index  int
}

// DefineInput adds an input to a schema. It panics if the name is taken, or if a tag has a mistake.
func DefineInput[T any](s *entity.Schema, name string) *Input[T] {
	binding, err := codec.CompileInput(name, reflect.TypeFor[T]())
	if err != nil {
		panic(fmt.Sprintf("reckon: %v", err))
	}
	return &Input[T]{(*schema.Schema)(s), name, (*schema.Schema)(s).AddInput(binding)}
}

// Sample sets the function that reads the controls on a client. Update calls it once for each tick that has
// passed, whatever the frame rate, except that it skips a stall of eight ticks or more.
//
// So one Update may call read several times, or not at all. To avoid missing a brief press, remember it until
// read has returned it.
func (in *Input[T]) Sample(c *Client, read func() T) {
	in.onClient(c.core()).Sample = func() any { return new(read()) }
}

// Handle sets the function that the server calls with each input, during Receive. It runs after any step
// function of [Predict] or [PredictTicks] has had that input. Inside f, [Peer.InputTick] and [Peer.Rewind]
// refer to this input.
//
// An input stands for one tick of play, whose length is [Manager.TickDuration].
func (in *Input[T]) Handle(m *Manager, f func(p *Peer, value T)) {
	in.onServer(m.room()).Handle = func(p *server.Peer, value any) { f((*Peer)(p), *value.(*T)) }
}

// Predict makes a player's own entities answer the controls at once. For each input, step runs on every
// entity of type t that the sender owns. Call Predict on both the server and the client, with the same step.
// The server logs it if only one end has done so.
//
// The client runs step as soon as it reads an input, and draws the result. If the server's result turns out
// to differ, the client takes that one, and blends the difference in. On both ends step is given exact
// values, whatever precision the tags declare. So the two agree as long as step depends only on its
// arguments, and on data that both ends have, such as the walls of the level.
//
// The client runs step again for an input whenever it gets a newer state from the server. So put side
// effects, such as firing a shot, in [Input.Handle]. For a step that also runs without input, or that changes
// or spawns other entities, use [PredictTicks].
func Predict[T, In any](w entity.World, t *entity.Type[T], in *Input[In], step func(value *T, input In, dt time.Duration)) {
	def := predictable(w, t, false)
	untyped := func(value, input any, dt time.Duration) { step(value.(*T), *input.(*In), dt) }
	switch end := store.Unwrap(w).(type) {
	case *server.Room:
		in.onServer(end).Steps[def] = untyped
		end.World().Predict(def)
	case *client.Client:
		in.onClient(end).Steps[def] = untyped
	}
}

func (in *Input[T]) onServer(r *server.Room) *server.InputHandler {
	store.Of(r).Check(in.schema, in.name)
	return r.UseInput(in.index, func() any { return new(T) })
}

func (in *Input[T]) onClient(c *client.Client) *client.Input {
	store.Of(c).Check(in.schema, in.name)
	return c.UseInput(in.index, func() any { return new(T) })
}

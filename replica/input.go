package replica

import (
	"fmt"
	"reflect"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/bitio"
	"github.com/reckon/reckon/internal/codec"
	"github.com/reckon/reckon/internal/input"
	"github.com/reckon/reckon/internal/schema"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/world"
)

// Input is the state of a player's controls, which a client sends once a tick. The server applies
// each once, in order, and never more of them than it has run ticks. Every exported field of T
// travels, packed as net tags say.
type Input[T any] struct {
	schema *schema.Schema
	name   string
	index  int
}

// DefineInput declares an input. It panics on a bad tag or a name that is taken.
func DefineInput[T any](s *entity.Schema, name string) *Input[T] {
	binding, err := codec.CompileInput(name, reflect.TypeFor[T]())
	if err != nil {
		panic(fmt.Sprintf("reckon: %v", err))
	}
	return &Input[T]{(*schema.Schema)(s), name, (*schema.Schema)(s).AddInput(binding)}
}

// Sample sets the function from which a client's Update reads the controls, once for each tick
// that has passed, whatever the frame rate.
func (in *Input[T]) Sample(c *Client, read func() T) {
	in.on(c).sample = func() any { value := read(); return &value }
}

// Handle sets the function that a Manager's Receive calls with each input, after any step function
// has had it. Peer.InputTick and Peer.Rewind then refer to this input.
func (in *Input[T]) Handle(m *Manager, f func(p *Peer, value T)) {
	in.on(m).handle = func(p *Peer, value any) { f(p, *value.(*T)) }
}

func (in *Input[T]) on(w entity.World) *inputHandler {
	store.Of(w).Check(in.schema, in.name)
	h := &endOf(w).inputHandlers().byInput[in.index]
	h.fresh = func() any { return new(T) }
	return h
}

// Predict makes an input move the entities of one type that its sender owns. Call it on the server
// and on the client, with the same step. The client then shows the result at once, and blends in
// the server's word when that differs.
//
// Both ends round the fields to their declared precision after every step, so they agree exactly
// while step depends only on its arguments and on what both know alike, such as the level's walls.
// It runs again for inputs that are replayed, so effects such as shots belong in Input.Handle.
func Predict[T, In any](w entity.World, t *entity.Type[T], in *Input[In], step func(value *T, input In, dt time.Duration)) {
	def := typeOf(w, t)
	if def.Step != nil {
		panic(fmt.Sprintf("reckon: type %q is simulated, and cannot also be predicted", def.Name))
	}
	h := in.on(w)
	if h.steps == nil {
		h.steps = map[*schema.Type]stepFunc{}
	}
	h.steps[def] = func(value, input any, dt time.Duration) { step(value.(*T), *input.(*In), dt) }
	if m, ok := endOf(w).(*Manager); ok {
		m.world.Predict(def)
	}
}

func typeOf[T any](w entity.World, t *entity.Type[T]) *schema.Type {
	t.Len(w) // panics if it is of another schema
	return store.Of(w).Schema.Type(t.Name())
}

type stepFunc func(value, input any, dt time.Duration)

// inputHandler is what the game has said of one input on one end. Values are pointers.
type inputHandler struct {
	fresh  func() any
	sample func() any
	handle func(p *Peer, value any)
	steps  map[*schema.Type]stepFunc
}

type inputHandlers struct {
	byInput []inputHandler
	changed []int
	owned   []*world.Entity
}

func (h *inputHandlers) init(s *schema.Schema) { h.byInput = make([]inputHandler, len(s.Inputs())) }

func (m *Manager) inputHandlers() *inputHandlers { return &m.inputs }
func (c *Client) inputHandlers() *inputHandlers  { return &c.sampler.inputHandlers }

// InputTick returns the tick that the client was drawing when it made its latest applied input.
func (p *Peer) InputTick() float64 { return min(p.lastInput.Drawn, float64(p.m.world.Tick)) }

func (m *Manager) applyInputs(p *Peer) {
	hold := p.inputs.Drain(m.Tick(), func(frame input.Frame) {
		// A late message from the last room repeats frames that were applied there.
		if !p.Connected() || frame.Number <= p.session.input {
			return
		}
		p.session.input = frame.Number
		// An idle controller that stays idle moves nothing, so the owner need not hear of it.
		if frame.Body != p.lastInput.Body || frame.Number != p.lastInput.Number+1 {
			p.player.InputTick = m.Tick()
		}
		p.lastInput, p.player.Input = frame, frame.Number
		if err := m.applyFrame(p, frame.Body); err != nil {
			p.end(offence(fmt.Errorf("input: %w", err)))
		}
	})
	if hold > 0 {
		p.tell(wire.Message{Kind: wire.KindHold, Number: uint64(hold)})
	}
}

// applyFrame reads, for each of the schema's inputs, a flag and then perhaps its fields.
func (m *Manager) applyFrame(p *Peer, body string) error {
	r := bitio.NewReader([]byte(body))
	for i, binding := range m.rooms.schema.Inputs() {
		if !r.Bool() {
			continue
		}
		update, h := binding.Layout.Decode(r, nil), &m.inputs.byInput[i]
		if r.Err() != nil || h.fresh == nil {
			continue
		}
		var state codec.State
		m.inputs.changed = binding.Layout.Apply(&state, &update, m.inputs.changed[:0])
		if len(m.inputs.changed) > 0 {
			p.player.InputTick = m.Tick()
		}
		value := h.fresh()
		binding.Store(codec.PtrOf(value), &state)
		if len(h.steps) > 0 {
			m.stepOwned(p, h, value)
		}
		if h.handle != nil {
			h.handle(p, value)
		}
	}
	return r.Err()
}

// stepOwned goes through a copy of the peer's entities, since a step may despawn or disown them.
func (m *Manager) stepOwned(p *Peer, h *inputHandler, value any) {
	m.inputs.owned = append(m.inputs.owned[:0], p.player.Owned...)
	for _, e := range m.inputs.owned {
		if step := h.steps[e.Type]; step != nil && e.Owner == &p.player {
			step(e.Value, value, m.world.Interval())
			m.world.Stepped(e)
		}
	}
	clear(m.inputs.owned)
}

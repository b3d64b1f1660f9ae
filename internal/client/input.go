package client

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/input"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/transport"
)

const (
	// rememberedFrames bounds a replay. It is four seconds of round trip at 30 Hz.
	rememberedFrames = 128
	// maxFramesPerUpdate is how many missed ticks one Update makes up for.
	maxFramesPerUpdate = 8
	// maxHold is the most ticks for which a server can pause the sampling.
	maxHold = 64
)

var inputDelivery = transport.Delivery{Mode: transport.Unreliable, Priority: transport.High}

// Input is what the game has set for one input. The values that it passes are pointers to the game's
// structs.
type Input struct {
	newValue  func() any // nil if the game has set nothing
	Sample    func() any
	Steps     map[*schema.Type]func(entity, value any, dt time.Duration)
	TickSteps map[*schema.Type]schema.TickStep
}

// UseInput returns the settings of the schema's input at an index, for the caller to fill in. newValue
// makes an empty input.
func (c *Client) UseInput(index int, newValue func() any) *Input {
	c.sampler.reported = false
	in := &c.sampler.byInput[index]
	if in.newValue == nil {
		in.newValue, in.Steps = newValue, map[*schema.Type]func(any, any, time.Duration){}
		in.TickSteps = map[*schema.Type]schema.TickStep{}
	}
	return in
}

// sampler reads the game's controls once a tick, and remembers them for prediction.
type sampler struct {
	byInput   []Input       // by the client's index
	remotes   []remoteInput // by the server's index
	interval  time.Duration
	next      time.Time // when the next frame is due
	sampledAt time.Time // when the latest frame was due
	passed    float64   // the share of the present frame's tick that has gone by
	hold      int       // ticks for which the server asked for no frame
	shift     shift
	length    time.Duration // of the present frame's tick, which a shift changes

	reported bool // the server knows what is sampled and predicted

	number uint64
	frames []input.Frame
	values [][]any // by frame, then by the client's index of the input
	bits   bitio.Writer
	pacer  inputPacer
}

// remoteInput is one of the server's inputs, if the client has it too.
type remoteInput struct {
	index   int
	binding *codec.Binding
	state   codec.State
}

// warn is told, once for each field, of a value that had to be clamped or cut.
func (r *remoteInput) warn(field string, problem error) {
	slog.Warn("reckon: a value in this client's input does not fit its field's net tag", "input", r.binding.Layout.Name, "field", field, "problem", problem)
}

// restart matches the inputs to those of a new welcome, and forgets the frames of the last epoch.
func (s *sampler) restart(local *schema.Schema, welcome *wire.Welcome) (err error) {
	s.remotes = make([]remoteInput, len(welcome.Schema.Inputs))
	for i, layout := range welcome.Schema.Inputs {
		if remote := &s.remotes[i]; local.Input(layout.Name) >= 0 {
			remote.index = local.Input(layout.Name)
			remote.binding, err = local.Inputs()[remote.index].Bridge(layout)
			if err != nil {
				return err
			}
		}
	}
	s.interval = time.Duration(float64(time.Second) / welcome.TickRate)
	s.next, s.hold, s.frames, s.values, s.reported = time.Time{}, 0, nil, nil, false
	s.shift, s.length = shift{}, s.interval
	return nil
}

// sendInputs samples a frame for each tick that has passed, and sends them with the frames before.
func (c *Client) sendInputs(now time.Time) {
	s := &c.sampler
	if !s.samples() {
		return
	}
	if s.next.IsZero() || now.Sub(s.next) >= maxFramesPerUpdate*s.interval {
		s.next = now
	}
	before := s.number
	// A game that updates at the tick rate calls a little early or late. A quarter tick of grace
	// gives it one frame each time, rather than none and then two.
	for ; now.Sub(s.next) > -s.interval/4 && c.err == nil; s.next = s.next.Add(s.length) {
		s.length = s.nextLength()
		if s.hold > 0 {
			s.hold--
		} else if err := s.sample(&c.epoch.Mirror.Clock.Timeline); err != nil {
			c.fail(err)
		} else {
			s.sampledAt = s.next
		}
	}
	s.passed = min(float64(now.Sub(s.sampledAt)+s.interval/4)/float64(s.length), 1)
	if s.number > before {
		c.sendFrames(now)
	}
}

// sendFrames sends the new frames, with as many before them as the link has room for.
func (c *Client) sendFrames(now time.Time) {
	s, rate := &c.sampler, 0
	if estimator, ok := c.link.Conn.(transport.RateEstimator); ok {
		rate = estimator.SendRate(now)
	}
	limits, send := s.pacer.plan(now, s.number, rate)
	if !send {
		return
	}
	s.bits.Reset()
	input.Write(&s.bits, s.frames, limits)
	s.pacer.sent(now, s.number, len(s.bits.Bytes()))
	// An input that finds the queue full is as good as lost, and the next message repeats it.
	_ = c.link.Send(wire.Message{Kind: wire.KindInput, Number: s.number, Body: s.bits.Bytes()}, inputDelivery)
}

// reportPrediction tells the server which types each input steps here, so that it can name a Predict
// that only one end has called.
func (c *Client) reportPrediction() {
	s := &c.sampler
	if s.reported {
		return
	}
	s.reported = true
	eitherEndPredicts := func(k *mirror.Kind) bool {
		return k.Local != nil && (k.Predicted || s.Predicts(k.Local) || s.PredictsTicks(k.Local))
	}
	if !slices.ContainsFunc(c.epoch.Mirror.Kinds, eitherEndPredicts) {
		return
	}
	var report []wire.Predicted
	for index, remote := range s.remotes {
		if remote.binding == nil || s.byInput[remote.index].newValue == nil {
			continue
		}
		predicted := wire.Predicted{Input: index}
		for i, kind := range c.epoch.Mirror.Kinds {
			if h := &s.byInput[remote.index]; h.Steps[kind.Local] != nil || h.TickSteps[kind.Local] != nil {
				predicted.Types = append(predicted.Types, i)
			}
		}
		report = append(report, predicted)
	}
	if body, err := msgpack.Marshal(report); err == nil && report != nil {
		c.sendReliable(wire.Message{Kind: wire.KindPredicts, Body: body})
	}
}

func (s *sampler) sample(t *motion.Timeline) error {
	values := make([]any, len(s.byInput))
	s.bits.Reset()
	for i := range s.remotes {
		remote := &s.remotes[i]
		sampled := remote.binding != nil && s.byInput[remote.index].Sample != nil
		s.bits.Bool(sampled)
		if !sampled {
			continue
		}
		h := &s.byInput[remote.index]
		remote.binding.Capture(&remote.state, codec.PtrOf(h.Sample()), int64(s.number+1), nil, remote.warn)
		remote.binding.Layout.Encode(&s.bits, &remote.state, 0, &codec.View{Access: codec.Public})
		if len(h.Steps)+len(h.TickSteps) > 0 {
			// Prediction must see the input as the server will.
			values[remote.index] = h.newValue()
			remote.binding.Store(codec.PtrOf(values[remote.index]), &remote.state)
		}
	}
	body := string(s.bits.Bytes())
	if len(body) > input.MaxFrame {
		return fmt.Errorf("%w: one tick's inputs take %d bytes, and the most is %d: send the rest as events", transport.ErrTooLarge, len(body), input.MaxFrame)
	}
	if len(s.frames) == 2*rememberedFrames {
		s.frames, s.values = slices.Delete(s.frames, 0, rememberedFrames), slices.Delete(s.values, 0, rememberedFrames)
	}
	s.number++
	s.frames = append(s.frames, input.Frame{Number: s.number, Drawn: t.Drawn, Lead: t.Lead, Spare: t.Spare, Snapped: t.Snapped, Received: t.Received, Body: body})
	s.values = append(s.values, values)
	return nil
}

// Predicts implements mirror.Inputs.
func (s *sampler) Predicts(t *schema.Type) bool {
	return slices.ContainsFunc(s.byInput, func(h Input) bool { return h.Steps[t] != nil })
}

// Newest implements mirror.Inputs.
func (s *sampler) Newest() (number uint64, passed float64) { return s.number, s.passed }

// Oldest implements mirror.Inputs.
func (s *sampler) Oldest() uint64 { return s.number + 1 - uint64(len(s.frames)) }

// Step implements mirror.Inputs.
func (s *sampler) Step(t *schema.Type, value any, number uint64) {
	values := s.values[number-s.Oldest()]
	for _, remote := range s.remotes {
		if remote.binding == nil || values[remote.index] == nil {
			continue
		}
		if step := s.byInput[remote.index].Steps[t]; step != nil {
			step(value, values[remote.index], s.interval)
		}
	}
}

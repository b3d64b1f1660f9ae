package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/input"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

// ackTime is how long a connected client may take to acknowledge a message: a second, and some long frames.
const ackTime = 2 * time.Second

var kindNames = map[wire.Kind]string{
	wire.KindHello: "hello", wire.KindLoaded: "loaded", wire.KindBulk: "bulk", wire.KindGotBulk: "got bulk", wire.KindWrite: "write",
	wire.KindEvent: "event", wire.KindCall: "call", wire.KindReply: "reply", wire.KindRefusal: "refusal", wire.KindPredicts: "predicts",
	wire.KindMissed: "missed", wire.KindShift: "shift",
}

// trafficCheck compares what a runner's client sent with what the Go client sent.
type trafficCheck struct {
	want, got traffic
	frames    int
	arrivals  []micros // for each message of the server's stream, when the wait for its ack began
}

// traffic is what one client has sent.
type traffic struct {
	inputs []input.Frame            // by number, from 1
	queues map[string][]sentMeaning // the messages whose order counts, by what they are
	acked  uint64
}

// sentMeaning is what counts of a message.
type sentMeaning struct {
	Frame  int    `json:"frame"`
	Kind   int    `json:"kind"`
	Mode   int    `json:"mode"`
	Header string `json:"header"`
	Body   string `json:"body"`
}

func (c *trafficCheck) addFrame(f *frame, want, got *outcome) error {
	before := len(c.want.inputs)
	if err := cmp.Or(c.want.add(c.frames, want.Sent), c.got.add(c.frames, got.Sent)); err != nil {
		return err
	}
	c.frames++
	return cmp.Or(
		compareLists("an input frame differs", c.want.inputs[before:], c.got.inputs[before:], func(a, b *input.Frame) bool { return *a == *b }),
		compareLists("a write differs", writesIn(want.Sent), writesIn(got.Sent), func(a, b *sentMessage) bool { return bytes.Equal(a.Data, b.Data) && a.Mode == b.Mode }),
		c.checkAcks(f, want.Connected),
	)
}

func writesIn(sent []sentMessage) []sentMessage {
	return slices.DeleteFunc(slices.Clone(sent), func(m sentMessage) bool { return wire.Kind(m.Data[0]) != wire.KindWrite })
}

func (c *trafficCheck) checkAcks(f *frame, connected bool) error {
	for _, a := range f.Arrivals {
		if m, err := wire.Parse(a.Data); a.Kind == "message" && err == nil && m.InStream() {
			c.arrivals = append(c.arrivals, f.At)
		}
	}
	if c.got.acked > uint64(len(c.arrivals)) {
		return fmt.Errorf("the client acknowledged %d messages, and only %d have arrived", c.got.acked, len(c.arrivals))
	}
	if waiting := c.arrivals[c.got.acked:]; connected && len(waiting) > 0 && (f.At-waiting[0]).duration() > ackTime {
		return fmt.Errorf("the client has not acknowledged message %d of the stream, which arrived at %d µs", c.got.acked+1, waiting[0])
	}
	return nil
}

// finish compares the messages that may be sent a little early or late.
func (c *trafficCheck) finish() error {
	all := map[string][]sentMeaning{}
	maps.Copy(all, c.want.queues)
	maps.Copy(all, c.got.queues)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		want, got := c.want.queues[name], c.got.queues[name]
		// What one client sent in the last frame, the other may not have come to.
		for len(want) > len(got) && want[len(want)-1].Frame == c.frames-1 {
			want = want[:len(want)-1]
		}
		for len(got) > len(want) && got[len(got)-1].Frame == c.frames-1 {
			got = got[:len(got)-1]
		}
		err := compareLists("a sent message differs: "+name, want, got, func(a, b *sentMeaning) bool {
			inTime := name == "hello" || max(a.Frame-b.Frame, b.Frame-a.Frame) <= 1
			return inTime && a.Mode == b.Mode && a.Header == b.Header && a.Body == b.Body
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *traffic) add(frame int, sent []sentMessage) error {
	for _, s := range sent {
		m, err := wire.Parse(s.Data)
		switch {
		case err != nil:
		case m.Kind == wire.KindInput:
			err = t.addInputs(&m, s.Mode)
		case m.Kind == wire.KindAck:
			t.acked = max(t.acked, m.Number)
		case m.Kind != wire.KindWrite:
			err = t.enqueue(frame, m, s.Mode)
		}
		if err != nil {
			return fmt.Errorf("the client sent %x: %w", []byte(s.Data), err)
		}
	}
	return nil
}

func (t *traffic) addInputs(m *wire.Message, mode int) error {
	if mode != int(transport.Unreliable) {
		return fmt.Errorf("an input has the mode %d", mode)
	}
	frames, err := input.Read(nil, m.Body, m.Number, 0)
	if err != nil {
		return err
	}
	for _, f := range slices.Backward(frames) {
		switch next := uint64(len(t.inputs)) + 1; {
		case f.Number == next:
			t.inputs = append(t.inputs, f)
		case f.Number > next:
			return fmt.Errorf("input frame %d was never sent", next)
		default:
			// A message has one lead and one spare, which are those of its newest frame.
			if first := t.inputs[f.Number-1]; f.Body != first.Body || f.Drawn != first.Drawn || f.Snapped != first.Snapped || f.Received != first.Received {
				return differs("a repeated input frame has changed from the first copy", first, f)
			}
		}
	}
	return nil
}

func (t *traffic) enqueue(frame int, m wire.Message, mode int) error {
	body, err := meaningOfBody(&m)
	if err != nil {
		return err
	}
	if hello, ok := body.(*wire.Hello); ok {
		t.acked = max(t.acked, hello.Received)
	}
	name := cmp.Or(kindNames[m.Kind], "of a kind that no client sends")
	if m.Kind == wire.KindReply {
		name = fmt.Sprint("the reply to call ", m.Number)
	} else if m.InStream() {
		name = "a reliable event or a call"
	}
	if t.queues == nil {
		t.queues = map[string][]sentMeaning{}
	}
	m.Body = nil
	t.queues[name] = append(t.queues[name], sentMeaning{frame, int(m.Kind), mode, fmt.Sprintf("%x", m.Append(nil)), fmt.Sprintf("%+v", body)})
	return nil
}

// meaningOfBody decodes a body, so that the choices which msgpack leaves to an encoder do not count.
func meaningOfBody(m *wire.Message) (any, error) {
	var value any
	switch {
	case len(m.Body) == 0 || m.Failed:
		return string(m.Body), nil
	case m.Kind == wire.KindHello:
		hello := new(wire.Hello)
		return hello, msgpack.Unmarshal(m.Body, hello)
	case m.Kind == wire.KindPredicts:
		var predicted []wire.Predicted
		err := msgpack.Unmarshal(m.Body, &predicted)
		return predicted, err
	}
	if err := msgpack.Unmarshal(m.Body, &value); err != nil {
		return nil, err
	}
	canonical, err := msgpack.Marshal(value)
	return fmt.Sprintf("%v, or %x", value, canonical), err
}

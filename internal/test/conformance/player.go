package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

var (
	exitNames  = map[entity.Exit]string{entity.OutOfScope: "outOfScope", entity.Destroyed: "destroyed", entity.Matched: "matched"}
	closeNames = []string{"closed", "shutdown", "timeout", "kicked", "full", "banned", "denied", "wrongKey", "version", "protocol", "queueFull", "tooLarge"}
)

// scriptStart is the time from which the Go client's clock counts a script's.
var scriptStart = time.Unix(1e9, 0)

// player plays a script's frames through the Go client.
type player struct {
	client   *replica.Client
	conn     *scriptedConn
	listers  []func() // each adds one type's entities to the outcome
	outcome  outcome  // of the present frame
	seconds  float64  // since the frame before
	lastAt   micros
	timedOut bool
	closed   bool
}

// scriptedConn is a connection whose events come from a script. It has only the methods that a client calls.
type scriptedConn struct {
	transport.Conn
	events []transport.Event
	rtt    time.Duration
	sent   *[]sentMessage
	err    error // why it has ended
}

func (c *scriptedConn) Receive() (e transport.Event, ok bool) {
	if len(c.events) == 0 {
		return e, false
	}
	e, c.events = c.events[0], c.events[1:]
	c.err = e.Err
	return e, true
}

func (c *scriptedConn) Send(data []byte, how transport.Delivery) error {
	if c.err == nil {
		*c.sent = append(*c.sent, sentMessage{bytes.Clone(data), int(how.Mode), how})
	}
	return c.err
}

func (c *scriptedConn) Stats() transport.Stats { return transport.Stats{RTT: c.rtt} }
func (*scriptedConn) Flush(time.Time)          {}
func (*scriptedConn) Close(error)              {}

// play is the Go client's runner, for one script.
func play(s *script) *result {
	p, r := newPlayer(s), &result{Name: s.Name}
	defer p.client.Close()
	for i := range s.Frames {
		p.update(&s.Frames[i])
		r.Frames = append(r.Frames, p.act(s.Frames[i].Actions))
	}
	return r
}

func newPlayer(s *script) *player {
	p := &player{}
	p.conn = &scriptedConn{sent: &p.outcome.Sent}
	c := replica.NewClient(p.conn, parade, replica.ClientConfig{
		Room: s.Room, Loads: s.Loads, Delay: s.Delay.duration(),
		// A dial would end on real time, so this one waits until the script's connection takes its place.
		Redial: func(ctx context.Context) (transport.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	})
	p.client = c

	var samples int32
	pedals.Sample(c, func() pedal {
		samples++
		return pedal{samples/20%7 - 3}
	})
	replica.Predict(c, karts, pedals, drive)
	if s.TickSteps {
		predictTicks(c)
	}

	follow(p, movers...)
	follow(p, pointers...)
	follow(p, runners, crates, balls, arrows, stones)
	follow(p, markers)
	follow(p, gauges)
	follow(p, karts)
	follow(p, coasters)
	follow(p, flags)
	follow(p, chests)
	watch(p, movers[1])
	watch(p, pointers[0])
	watch(p, karts)
	watch(p, runners)
	watch(p, chests)

	listen(p, news, "news")
	listen(p, spark, "spark")
	listen(p, story, "story")
	double.Handle(c, func(from replica.From, n int32) (int32, error) {
		p.note(callback{Kind: "call", Name: "double", ID: notateID(from.Entity), Tick: from.Tick, Value: notate(n)})
		return twice(from, n)
	})
	c.OnRoom(func(name string) { p.note(callback{Kind: "room", Name: name}) })
	c.OnSynced(func() { p.note(callback{Kind: "synced"}) })
	c.OnEventsLost(func(error) { p.note(callback{Kind: "lost"}) })
	return p
}

func (p *player) note(c callback) { p.outcome.Callbacks = append(p.outcome.Callbacks, c) }

// follow has the player list the entities of some types, and note their enters and exits.
func follow[T any](p *player, types ...*entity.Type[T]) {
	c := p.client
	for _, t := range types {
		t.OnEnter(c, func(id netid.ID, value *T) {
			p.note(callback{Kind: "enter", ID: notateID(id), Name: t.Name(), Value: notate(value)})
		})
		t.OnExit(c, func(id netid.ID, last *T, why entity.Exit) {
			p.note(callback{Kind: "exit", ID: notateID(id), Name: t.Name(), Value: notate(last), Why: exitNames[why]})
		})
		p.listers = append(p.listers, func() {
			for id, value := range t.All(c) {
				e := shownEntity{ID: notateID(id), Type: t.Name(), Owned: c.Owns(id), Marker: c.IsMarker(id), Value: notate(value)}
				if pos, ok := c.WorldPosition(id); ok {
					e.World = []float64{pos.X, pos.Y, pos.Z}
				}
				p.outcome.Entities = append(p.outcome.Entities, e)
			}
		})
	}
}

func watch[T any](p *player, t *entity.Type[T]) {
	t.OnChange(p.client, func(id netid.ID, old, value *T) {
		p.note(callback{Kind: "change", ID: notateID(id), Name: t.Name(), Old: notate(old), Value: notate(value)})
	})
}

func listen[T any](p *player, event *replica.Event[T], name string) {
	event.Handle(p.client, func(from replica.From, value T) {
		p.note(callback{Kind: "event", Name: name, ID: notateID(from.Entity), Tick: from.Tick, Value: notate(value)})
	})
}

// noteReply returns the function that takes the outcome of a call.
func noteReply[T any](p *player, name string) func(T, error) {
	return func(value T, err error) {
		switch {
		case errors.Is(err, replica.ErrRefused):
			p.note(callback{Kind: "reply", Name: name, Why: "refused"})
		case err != nil:
			p.note(callback{Kind: "reply", Name: name, Why: "noReply"})
		default:
			p.note(callback{Kind: "reply", Name: name, Value: notate(value)})
		}
	}
}

// update takes a frame's arrivals, updates the client, and notes what it shows.
func (p *player) update(f *frame) {
	for _, a := range f.Arrivals {
		p.arrive(a)
	}
	c, o := p.client, &p.outcome
	p.conn.rtt, p.seconds, p.lastAt = f.RTT.duration(), (f.At - p.lastAt).duration().Seconds(), f.At
	if err := c.Update(scriptStart.Add(f.At.duration())); err != nil && !p.closed {
		code, _ := reason.Code(err)
		p.note(callback{Kind: "closed", Why: closeNames[code]})
		p.closed = true
	}
	o.Connected, o.Synced, o.Tick, o.PredictedTick = c.Connected(), c.Synced(), c.Tick(), c.PredictedTick()
	o.Corrections, o.Unconfirmed = c.Stats().Corrections, c.Unconfirmed()
	for _, list := range p.listers {
		list()
	}
}

func (p *player) arrive(a arrival) {
	e := transport.Event{Seq: a.Seq, Data: bytes.Clone(a.Data), Time: scriptStart.Add(a.At.duration())}
	for kind, name := range arrivalKinds {
		if name == a.Kind {
			e.Kind = kind
		}
	}
	if e.Kind == transport.Closed {
		e.Err, p.timedOut = reason.Parse(a.Data), true
	} else if e.Kind == transport.Connected && p.timedOut {
		p.conn, p.timedOut = &scriptedConn{sent: &p.outcome.Sent}, false
		p.client.Resume(p.conn)
	}
	p.conn.events = append(p.conn.events, e)
}

// act does the game's part of a frame, and returns all that came of the frame.
func (p *player) act(actions []action) outcome {
	c := p.client
	if c.Connected() {
		if _, m := markers.Mine(c); m != nil {
			m.Pos.X += 2 * p.seconds
		}
		for _, t := range pointers {
			if _, value := t.Mine(c); value != nil {
				sweep(value, p.seconds)
			}
		}
	}
	for _, a := range actions {
		must(p.take(a))
	}
	o := p.outcome
	p.outcome = outcome{}
	return o
}

func (p *player) take(a action) error {
	c := p.client
	switch a.Do {
	case "say":
		if a.About != 0 {
			return say.Send(replica.About(c, netid.ID(a.About)), line{a.N, a.Text})
		}
		return say.Send(c, line{a.N, a.Text})
	case "wave":
		return wave.Send(c, a.N)
	case "double":
		return double.Send(c, a.N, noteReply[int32](p, "double"))
	case "plant":
		standIn := &flag{Height: 1, Pos: entity.Vec2{X: float64(a.N)}}
		_, err := replica.RequestSpawn(c, flags, standIn, plant, a.N, noteReply[netid.ID](p, "plant"))
		return err
	case "finishLoading":
		c.FinishLoading()
		return nil
	}
	return fmt.Errorf("there is no action %q", a.Do)
}

package client

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// messageIndexes matches the client's events and calls to the server's, by name.
type messageIndexes struct {
	remote map[int]uint64 // the server's index, by the client's
	local  map[uint64]int // the client's index, by the server's
}

func matchMessages(local, remote []string) messageIndexes {
	m := messageIndexes{map[int]uint64{}, map[uint64]int{}}
	for i, name := range local {
		if j := slices.Index(remote, name); j >= 0 {
			m.remote[i], m.local[uint64(j)] = uint64(j), i
		}
	}
	return m
}

// From says what a server's event or call is about, and at which tick it was sent.
type From struct {
	Entity netid.ID
	Tick   int64
}

// Handle sets the handler of an event or a call.
func (c *Client) Handle(t *rpc.Type, h rpc.Handler[From]) {
	c.store.Check(t.Schema, t.Name)
	c.handlers.Set(t, h)
}

// HandleAllEvents gives f every event of the present epoch, with its value still in msgpack. It is for
// a client whose schema declares none.
func (c *Client) HandleAllEvents(f func(name string, from From, body []byte)) {
	c.handlers = rpc.Handlers[From]{}
	for i, name := range c.epoch.Welcome.Schema.Messages {
		c.messages.local[uint64(i)] = i
		t := &rpc.Type{Name: name, Index: i, Kind: wire.KindEvent, MaxSize: rpc.MaxSize}
		c.handlers.Set(t, func(from From, body []byte, _ func(wire.Message)) error {
			f(name, from, body)
			return nil
		})
	}
}

// Post sends the server an event or, if done is not nil, a call.
func (c *Client) Post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	c.store.Check(t.Schema, t.Name)
	if !c.Connected() && (!t.Reliable() || !c.resuming()) {
		return errors.Join(session.ErrNotJoined, c.err)
	}
	index, ok := c.messages.remote[t.Index]
	if !ok {
		return fmt.Errorf("%w: the server defines no event or call named %q", session.ErrSchema, t.Name)
	}
	if shape, ok := c.narrower[t.Index]; ok {
		if err := t.CheckRanges(&message, c.epoch.Welcome.Schema.Shapes, shape); err != nil {
			return fmt.Errorf("%w: event %q: %w", session.ErrSchema, t.Name, err)
		}
	}
	message.Index = index
	if done != nil || !t.Reliable() {
		return c.link.Post(t, message, done)
	}
	limiter := c.limiter(t, index)
	if limiter.TokensAt(c.link.Now) < 1 {
		return fmt.Errorf("%w: %q is over its MaxRate of %v a second", transport.ErrQueueFull, t.Name, float64(limiter.Limit()))
	}
	err := c.link.Post(t, message, nil)
	if err == nil {
		limiter.AllowN(c.link.Now, 1)
	}
	return err
}

// limiter returns what holds the client to the MaxRate that its server has for an event. index is the
// server's.
func (c *Client) limiter(t *rpc.Type, index uint64) *rate.Limiter {
	maxRate := t.MaxRate
	if rates := c.epoch.Welcome.Schema.MaxRates; index < uint64(len(rates)) && rates[index] > 0 {
		maxRate = min(rates[index], rpc.HighestRate)
	}
	if c.limiters == nil {
		c.limiters = map[int]*rate.Limiter{}
	}
	if known := c.limiters[t.Index]; known == nil || known.Limit() != rate.Limit(maxRate) {
		c.limiters[t.Index] = rpc.NewLimiter(maxRate)
	}
	return c.limiters[t.Index]
}

// PostAbout is Post for a message about an entity that the client owns.
func (c *Client) PostAbout(id netid.ID, t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	if id == netid.None || id >= mirror.FirstStandIn {
		return fmt.Errorf("%w: %v", rpc.ErrNoEntity, id)
	}
	message.Entity = id
	return c.Post(t, message, done)
}

func (c *Client) dispatch(message *wire.Message) error {
	index, ok := c.messages.local[message.Index]
	if !ok {
		index = -1
	}
	return c.dispatchAs(index, message)
}

// dispatchAs gives a message to the handler at an index of the client's own.
func (c *Client) dispatchAs(index int, message *wire.Message) error {
	return c.handlers.Dispatch(index, From{Entity: message.Entity, Tick: int64(message.Tick)}, &c.link, message)
}

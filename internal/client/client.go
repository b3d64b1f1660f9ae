// Package client is the one client of the replication protocol. It needs none of the game's Go
// types: with an empty schema it follows any server, as the recorder and the reckon command do.
//
// replica.Client is defined over [Client], and documents what games may rely on. An exported field of
// Client would be public too, so it has none.
package client

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// Config has the fields of replica.ClientConfig, which documents them.
type Config struct {
	Room   string
	Loads  bool
	Delay  time.Duration
	Redial func(ctx context.Context) (transport.Conn, error)

	Credential []byte // only replica.Dial uses it
}

// clientHandle is an alias so that the field which embeds it is not exported.
type clientHandle = store.ClientHandle

// Client is a player's copy of what it may see of a server's world. It belongs to one goroutine at
// a time.
type Client struct {
	clientHandle
	store    *store.Store
	config   Config
	link     rpc.Link
	stream   session.Stream
	serial   uint64 // numbers calls
	clock    steadyClock
	err      error // why the connection ended
	redial   redialer
	follower follower
	locator  Locator // nil unless players host the game
	keys     knownKeys
	guard    store.Guard

	helloAt     time.Time    // the time of the first Update after the hello was sent
	refusal     wire.Refusal // the code with which the server answered the hello, if it did
	loadedEarly bool         // FinishLoading was called before the first welcome

	epoch    Epoch // the zero value until the first welcome
	joined   bool  // the present connection has been welcomed
	loaded   bool  // the server has been told to send this epoch's state
	entering bool  // OnRoom has yet to be called for this epoch
	synced   bool  // OnSynced has been called for this epoch
	messages messageIndexes
	// narrower holds, by the client's index, the shape of each event of which the server's type holds less.
	narrower map[int]int

	sampler  sampler
	events   eventQueue
	writer   writer
	standIns standIns
	handlers rpc.Handlers[From]
	relay    relaying
	onRoom   []func(name string)
	onSynced []func()

	limiters     map[int]*rate.Limiter // by the index of the client's own event
	onEventsLost []func(reason error)
}

// New takes over a connection and starts to join. It does not wait.
func New(conn transport.Conn, s *schema.Schema, config Config) *Client {
	c := &Client{store: store.New(s), config: config}
	c.clientHandle = store.ForClient(c, c.store)
	c.link.Stream, c.link.Serial = &c.stream, &c.serial
	c.sampler.byInput = make([]Input, len(s.Inputs()))
	c.sendHello(conn)
	return c
}

// sendHello makes conn the client's connection, and asks to join or to resume on it.
func (c *Client) sendHello(conn transport.Conn) {
	conn = c.inherit(conn)
	c.guardSecret(conn)
	c.link.Conn, c.joined, c.loaded = conn, false, false
	c.helloAt, c.refusal = time.Time{}, 0
	c.stream.Detach()
	body, err := msgpack.Marshal(wire.Hello{
		Version: wire.Version, Schema: c.store.Schema.Name(), Room: c.config.Room,
		Resume: c.epoch.Welcome.Secret, Epoch: c.epoch.Welcome.Epoch, Received: c.stream.Received(),
	})
	c.err = err
	if len(c.config.Room) > session.MaxRoomName {
		c.fail(session.ErrLongRoomName) // The server might not read so long a hello.
	} else if err == nil {
		c.sendReliable(wire.Message{Kind: wire.KindHello, Body: body})
	}
}

// Resume carries on with the same session over a new connection.
func (c *Client) Resume(conn transport.Conn) {
	c.abandonDials()
	c.fail(transport.ErrTimeout)
	c.sendHello(conn)
}

// Update takes what has arrived, sends the input, moves the entities to where they are drawn at
// now, and calls the callbacks. Once the connection has ended for good, it returns why.
func (c *Client) Update(now time.Time) error {
	c.guard.Enter("Update")
	defer c.guard.Leave()
	now = c.clock.steady(now)
	c.link.Now = now
	c.receive(false)
	c.link.ExpireCalls()
	if c.relay.Relay != nil {
		c.relay.Update(now)
	}
	if c.err != nil {
		return c.updateDisconnected(now)
	}
	if c.joined {
		c.advance(now)
	}
	if err := c.stream.Flush(now); err != nil {
		c.fail(err)
	}
	c.link.Conn.Flush(now)
	return c.err
}

// updateDisconnected is Update once the connection has ended. It returns nil while the client is making
// another.
func (c *Client) updateDisconnected(now time.Time) error {
	err, until := c.tryRedial(now), untilEntity
	if err != nil {
		c.link.FailCalls(err)
		until = untilNothing
	}
	if c.epoch.Mirror != nil {
		c.retireStandIns(false)
		c.deliverEvents(until)
	}
	return err
}

// advance is one frame of a client that has joined.
func (c *Client) advance(now time.Time) {
	c.announceRoom()
	// These go before the clock moves, so that an input is stamped with the frame that the player saw.
	if c.loaded {
		c.sendWrites()
		c.sendInputs(now)
	}
	if c.synced {
		c.reportPrediction()
	}
	m := c.epoch.Mirror
	m.Tick(now, c.link.Conn.Stats().RTT)
	m.Advance()
	c.takeOverrides()
	c.retireStandIns(false)
	c.deliverEvents(untilTick)
	m.Retire()
	if c.epoch.SyncedAt != 0 && m.Reached(netid.None, c.epoch.SyncedAt) {
		c.epoch.SyncedAt, c.synced = 0, true
		for _, f := range c.onSynced {
			f()
		}
	}
}

// announceRoom calls the OnRoom functions, once in each epoch.
func (c *Client) announceRoom() {
	if c.entering {
		c.entering = false
		for _, f := range c.onRoom {
			f(c.epoch.Welcome.Room)
		}
	}
}

// Close leaves the game. It does not wait.
func (c *Client) Close() {
	c.stopDialing()
	c.fail(transport.ErrClosed)
}

// fail ends the connection, unless it has ended.
func (c *Client) fail(reason error) {
	if c.err == nil {
		c.err = reason
		c.stream.FlushAll()
		c.link.Conn.Close(reason)
	}
}

// sendReliable sends a message that the server cannot do without, so a full queue ends the connection.
func (c *Client) sendReliable(message wire.Message) {
	// Any other failure is the connection's end, which Receive reports after what came before it.
	if err := c.link.Send(message, transport.Delivery{}); errors.Is(err, transport.ErrQueueFull) {
		c.fail(err)
	}
}

// FinishLoading tells the server that the game is ready for this room's state.
func (c *Client) FinishLoading() {
	if c.epoch.Mirror == nil {
		c.loadedEarly = true
	} else if c.joined && !c.loaded {
		c.loaded = true
		c.sendReliable(wire.Message{Kind: wire.KindLoaded, Number: c.epoch.Welcome.Epoch})
	}
}

// OnRoom adds a function that Update calls at the start of each epoch.
func (c *Client) OnRoom(f func(name string)) { c.onRoom = append(c.onRoom, f) }

// OnSynced adds a function that Update calls when an epoch's first whole view has entered.
func (c *Client) OnSynced(f func()) { c.onSynced = append(c.onSynced, f) }

// Synced reports whether the present epoch's first whole view has entered.
func (c *Client) Synced() bool { return c.synced }

// Connected reports whether the client is in a room.
func (c *Client) Connected() bool { return c.joined && c.err == nil }

// Conn returns the present connection.
func (c *Client) Conn() transport.Conn { return c.link.Conn }

// Welcome returns the welcome of the present epoch, which is empty before the first.
func (c *Client) Welcome() *wire.Welcome { return &c.epoch.Welcome }

// Mirror returns the entities of the present epoch, or nil before the first.
func (c *Client) Mirror() *mirror.Mirror { return c.epoch.Mirror }

// Owns reports whether the client owns an entity that it sees.
func (c *Client) Owns(id netid.ID) bool {
	item := c.store.Get(id)
	return item != nil && item.Mine
}

// IsMarker reports whether the client has an entity only as a marker.
func (c *Client) IsMarker(id netid.ID) bool {
	item := c.store.Get(id)
	return item != nil && item.Marker
}

// WorldPosition returns where an entity is drawn in the world, in the game's own axes.
func (c *Client) WorldPosition(id netid.ID) (pos [3]float64, ok bool) {
	if m := c.epoch.Mirror; m != nil {
		if g := m.Find(id); g != nil && g.Kind.Layout.Position != nil {
			pos, ok = m.WorldPosition(g)
			return g.Kind.Layout.Position.SwapUp(pos), ok
		}
	}
	// The stand-in of RequestSpawn has only its struct.
	if item := c.store.Get(id); item != nil && id >= mirror.FirstStandIn && item.Type.Binding.Layout.Position != nil {
		binding := item.Type.Binding
		return binding.Layout.Position.SwapUp(binding.Position(codec.PtrOf(item.Value))), true
	}
	return pos, false
}

// Tick returns the server's tick on the common timeline.
func (c *Client) Tick() float64 {
	if c.epoch.Mirror == nil {
		return 0
	}
	return c.epoch.Mirror.Clock.Drawn
}

// Stats has the fields of replica.ClientStats, which documents them.
type Stats struct {
	transport.Stats
	Delay       time.Duration
	Corrections uint64
}

// Stats returns the present figures.
func (c *Client) Stats() Stats {
	stats := Stats{Stats: c.link.Conn.Stats()}
	if m := c.epoch.Mirror; m != nil {
		stats.Delay = time.Duration(m.Clock.Delay() * float64(m.Clock.Interval()))
		stats.Corrections = m.Corrections
	}
	return stats
}

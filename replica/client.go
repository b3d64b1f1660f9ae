package replica

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// ClientConfig sets up a Client. The zero value works.
type ClientConfig struct {
	// Room is the room to join, on a server that has Rooms.
	Room string
	// Loads holds back the state of each room until the game calls FinishLoading.
	Loads bool
	// Delay is the least time by which Client.Tick runs behind the newest state. Without it the delay
	// is as short as the jitter allows. What it adds counts towards the further delay of slow entities.
	Delay time.Duration
	// Redial, if set, is called on another goroutine when the connection times out, until it
	// succeeds or the server's Config.Grace is over. Update returns no error meanwhile, and then
	// resumes. ctx bounds the dial, not the connection.
	Redial func(ctx context.Context) (transport.Conn, error)
	// Credential is the password or token that Dial presents. NewClient's connection has presented its own.
	Credential []byte
}

// Client is a player's copy of what it may see of a server's world.
type Client client.Client

func (c *Client) core() *client.Client { return (*client.Client)(c) }

// Dial joins the server at addr over encrypted UDP. If the connection times out and the server
// grants a grace, Update dials again and resumes.
//
// addr is "udp://host:port#key", with the server's public key, or else "host:port". Without the key it
// keeps out eavesdroppers but not an impostor, so beyond loopback it refuses to send a credential, with
// transport.ErrInsecure. For other settings or transports, dial with the transport's package and use
// NewClient.
//
// In a browser (GOOS=js) it joins over WebSocket instead, and addr is a ws:// or wss:// URL, or a path on
// the page's own server such as "/play". See docs/wasm.md.
func Dial(ctx context.Context, addr string, s *entity.Schema, config ClientConfig) (*Client, error) {
	credential := bytes.Clone(config.Credential)
	redial := func(ctx context.Context) (transport.Conn, error) { return dial(ctx, addr, credential) }
	conn, err := redial(ctx)
	if err != nil {
		return nil, err
	}
	if config.Redial == nil {
		config.Redial = redial
	}
	c := NewClient(conn, s, config)
	if err := c.Wait(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// NewClient takes over a connection and starts to join. It does not wait: Update carries on, or
// Wait does.
func NewClient(conn transport.Conn, s *entity.Schema, config ClientConfig) *Client {
	return (*Client)(client.New(conn, (*schema.Schema)(s), client.Config(config)))
}

// Wait blocks until a new client has joined. It calls no callback, so they can be added afterwards.
// If it fails, the client is closed.
func (c *Client) Wait(ctx context.Context) error { return c.core().Wait(ctx) }

// Resume carries on over a new connection, after Update reported that the last one timed out.
// Within the server's Config.Grace the player keeps its ID and its entities, and no reliable event is
// lost. Every entity exits and enters again. A UDP connection that pins no key must lead to the server
// that the session was on, or it ends with transport.ErrWrongKey.
func (c *Client) Resume(conn transport.Conn) { c.core().Resume(conn) }

// Update takes what has arrived, sends the input, moves the entities to where they are drawn at
// now, and calls the callbacks. Call it once a frame. If now steps back, that counts as no time at all.
// Once the connection has ended it returns why, and the entities stay as they were.
func (c *Client) Update(now time.Time) error { return c.core().Update(now) }

// Close leaves the game. Reliable events already sent are still delivered, if the process lives for
// another round trip or so: Close does not wait. One more Update fails the calls that await a reply.
func (c *Client) Close() error {
	c.core().Close()
	return nil
}

// OnRoom adds a function that Update calls on joining a room, moving to another or resuming, after
// the entities that were held have exited. With ClientConfig.Loads, load the level, then call FinishLoading.
func (c *Client) OnRoom(f func(name string)) { c.core().OnRoom(f) }

// FinishLoading tells the server that the game is ready for this room's state: see ClientConfig.Loads.
func (c *Client) FinishLoading() { c.core().FinishLoading() }

// OnSynced adds a function that Update calls when all that was in scope on joining a room has
// entered: the time to lift a loading screen.
func (c *Client) OnSynced(f func()) { c.core().OnSynced(f) }

// OnEventsLost adds a function that Update calls when reliable events may have been lost, though the
// client plays on: in either direction, because a server or a host crashed; or one of its own, because
// it no longer owned the entity that the event was About, or because the next server has no such event.
func (c *Client) OnEventsLost(f func(reason error)) { c.core().OnEventsLost(f) }

// Unconfirmed returns how many of the reliable events sent the server has yet to confirm, which takes a
// round trip and up to a second. They are the latest ones. Once Update has returned an error, they are
// those that may never have been handled.
func (c *Client) Unconfirmed() int { return c.core().Unconfirmed() }

// Synced reports whether the present room's first whole view has arrived.
func (c *Client) Synced() bool { return c.core().Synced() }

// Connected reports whether the client is in a room: not before it has joined, while it redials,
// or after its connection has ended.
func (c *Client) Connected() bool { return c.core().Connected() }

// ID returns the player's ID, as Peer.ID has it, once the client has joined.
func (c *Client) ID() uuid.UUID { return c.core().Welcome().Player }

// Room returns the name of the present room.
func (c *Client) Room() string { return c.core().Welcome().Room }

// Seed returns the room's Seed.
func (c *Client) Seed() uint64 { return c.core().Welcome().Seed }

// Owns reports whether the client owns an entity that it sees.
func (c *Client) Owns(id netid.ID) bool { return c.core().Owns(id) }

// IsMarker reports whether the client has an entity only as a marker: see scope.Markers. That stays the
// same from the entity's enter to its exit.
func (c *Client) IsMarker(id netid.ID) bool { return c.core().IsMarker(id) }

// WorldPosition returns where to draw an entity, attached or not: see Manager.Attach. An entity that is
// attached or detached slides to its new place in 0.3 s, which its position field does not show. Z is 0 for
// a position with two axes. It reports false if the client has no such entity, or that has no position.
func (c *Client) WorldPosition(id netid.ID) (entity.Vec3, bool) {
	pos, ok := c.core().WorldPosition(id)
	return entity.Vec3{X: pos[0], Y: pos[1], Z: pos[2]}, ok
}

// Tick returns the server's tick on the client's common timeline. The fields, events, enters and exits
// of interpolated entities come on it. Their positions and smooth fields are drawn at it if they are sent
// on every tick, and otherwise behind it by their period less one tick.
func (c *Client) Tick() float64 { return c.core().Tick() }

// TickDuration returns the length of the server's ticks. It is 0 until the client has joined.
func (c *Client) TickDuration() time.Duration {
	rate := c.core().Welcome().TickRate
	if rate == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / rate)
}

// ServerTime returns the server's clock at the local time now.
func (c *Client) ServerTime(now time.Time) time.Time { return c.core().Conn().ServerTime(now) }

// RequestSpawn asks the server for an entity, and shows standIn meanwhile. The call's handler
// decides, spawns, and returns the new ID or an error.
//
// The stand-in enters at once, under the ID returned, which is this client's alone. The game moves
// it, if it moves. It exits as Matched once the answer has come and the real entity has entered,
// as Destroyed if the call fails, and as OutOfScope if the real entity stays unseen for two seconds.
// The real entity is drawn from the stand-in's place onwards, unless its type snaps.
// done, if not nil, is told the server's answer.
func RequestSpawn[T, Request any](c *Client, t *entity.Type[T], standIn *T, call *Call[Request, netid.ID], request Request, done func(netid.ID, error)) (netid.ID, error) {
	if standIn == nil {
		panic(fmt.Sprintf("reckon: RequestSpawn of a nil %q", t.Name()))
	}
	return c.core().RequestSpawn(typeOf(c, t), standIn, func(answered func(netid.ID, error)) error {
		return call.Send(c, request, func(id netid.ID, err error) {
			answered(id, err)
			if done != nil {
				done(id, err)
			}
		})
	})
}

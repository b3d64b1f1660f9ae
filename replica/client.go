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

// ClientConfig holds the settings of a [Client]. The zero value works.
type ClientConfig struct {
	// Room is the name of the room to join, if the server has [Rooms].
	Room string
	// Loads gives the game time to load a level. In each room, the server then sends no entities until the
	// game calls [Client.FinishLoading].
	Loads bool
	// Delay is the least time by which [Client.Tick] runs behind the newest state that has arrived. By
	// default the delay is as short as the link's jitter allows. Entities with a low rate are drawn further
	// behind still, and any time that Delay adds counts towards that.
	Delay time.Duration
	// Redial, if set, makes a new connection after the old one has timed out. It is called on another
	// goroutine, again and again, until it succeeds or the server's Config.Grace is over. Update returns no
	// error meanwhile, and then resumes the session. ctx limits only the dialling, and not the life of the
	// connection.
	Redial func(ctx context.Context) (transport.Conn, error)
	// Credential is the password or token that [Dial] presents to the server. [NewClient] ignores it,
	// because its connection has already presented one.
	Credential []byte
}

// Client is a player's connection to a server. It holds copies of the entities that the player may see. Read
// them with the methods of entity.Type.
type Client client.Client

func (c *Client) core() *client.Client { return (*client.Client)(c) }

// Dial joins the server at addr over encrypted UDP. If the connection later times out, and the server has a
// Config.Grace, Update dials again and resumes the session.
//
// addr is "host:port", or "udp://host:port#key" with the server's public key. Without the key, the connection
// keeps out eavesdroppers but not an impostor. Dial then refuses to send a credential, and fails with
// transport.ErrInsecure, unless the server is on loopback.
//
// In a browser, Dial joins over WebSocket instead, and addr is a path such as "/play", or a ws:// or wss://
// URL. See docs/wasm.md.
//
// For other settings or another transport, dial with the transport's package and use [NewClient].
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

// NewClient returns a client that joins a game over conn, and that owns conn from then on. It does not wait
// for the server. Joining goes on during Update, or you can call [Client.Wait].
func NewClient(conn transport.Conn, s *entity.Schema, config ClientConfig) *Client {
	return (*Client)(client.New(conn, (*schema.Schema)(s), client.Config(config)))
}

// Wait blocks until a new client has joined. It calls no callbacks, so you can add them afterwards without
// missing anything. If it fails, the client is closed.
func (c *Client) Wait(ctx context.Context) error { return c.core().Wait(ctx) }

// Resume continues the session on a new connection, after Update has reported that the old one timed out. If
// that is within the server's Config.Grace, the player keeps its ID and its entities, and no reliable event
// is lost. Every entity exits and enters again.
//
// If conn is a UDP connection with no pinned key, it must lead to the server that the session was on.
// Otherwise it ends with transport.ErrWrongKey.
func (c *Client) Resume(conn transport.Conn) { c.core().Resume(conn) }

// Update applies what has arrived from the server, sends the inputs, moves the entities to where they should
// be drawn at the time now, and calls the callbacks. Call it once in each frame, before you draw. If now is
// earlier than it was in the last call, no time passes.
//
// Once the connection has ended, Update returns the reason, and the entities stay as they were.
func (c *Client) Update(now time.Time) error { return c.core().Update(now) }

// Close leaves the game, and does not wait. Reliable events that were already sent are still delivered, if
// the program keeps running for about one more round trip. Calls that are waiting for a reply fail in the
// next Update.
func (c *Client) Close() error {
	c.core().Close()
	return nil
}

// OnRoom adds a function that Update calls when the client joins a room, moves to another, or resumes its
// session. By then, all the earlier entities have exited. If ClientConfig.Loads is set, load the level here,
// and then call [Client.FinishLoading].
func (c *Client) OnRoom(f func(name string)) { c.core().OnRoom(f) }

// FinishLoading tells the server that the game is ready for this room's entities. It is needed only if
// ClientConfig.Loads is set.
func (c *Client) FinishLoading() { c.core().FinishLoading() }

// OnSynced adds a function that Update calls once all the entities that were in scope on joining a room have
// entered. That is the time to take down a loading screen.
func (c *Client) OnSynced(f func()) { c.core().OnSynced(f) }

// OnEventsLost adds a function that Update calls when reliable events may have been lost, although the client
// plays on. There are three causes:
//
//   - A server or a host crashed. Events in either direction may be lost.
//   - The client sent an event [About] an entity that it no longer owned.
//   - The client moved to a server that does not define an event which was still on its way.
func (c *Client) OnEventsLost(f func(reason error)) { c.core().OnEventsLost(f) }

// Unconfirmed returns the number of reliable events that the client has sent, and that the server has not
// confirmed yet. They are always the most recent ones. A confirmation takes a round trip plus up to a second.
//
// After Update has returned an error, these are the events that may never have been handled.
func (c *Client) Unconfirmed() int { return c.core().Unconfirmed() }

// Synced reports whether all the entities that were in scope on joining the current room have entered.
func (c *Client) Synced() bool { return c.core().Synced() }

// Connected reports whether the client is in a room. It is false before the client has joined, while it is
// reconnecting, and after its connection has ended.
func (c *Client) Connected() bool { return c.core().Connected() }

// ID returns the ID of the player's session, once the client has joined. It equals [Peer.ID] on the server.
func (c *Client) ID() uuid.UUID { return c.core().Welcome().Player }

// Room returns the name of the current room.
func (c *Client) Room() string { return c.core().Welcome().Room }

// Seed returns the same number as [Manager.Seed] does in the current room.
func (c *Client) Seed() uint64 { return c.core().Welcome().Seed }

// Owns reports whether the client has an entity, and is its owner.
func (c *Client) Owns(id netid.ID) bool { return c.core().Owns(id) }

// IsMarker reports whether the client has an entity only as a marker, with a coarse position and few fields.
// See scope.Markers. The answer stays the same from the entity's enter to its exit.
func (c *Client) IsMarker(id netid.ID) bool { return c.core().IsMarker(id) }

// WorldPosition returns the position in the world at which to draw an entity, whether or not it is attached
// to another. See [Manager.Attach]. When an entity is attached or detached, this position slides to the new
// place in 0.3 s, although the position field jumps.
//
// For a position with two axes, Z is 0. It returns false if the client has no such entity, or if the entity
// has no position.
func (c *Client) WorldPosition(id netid.ID) (entity.Vec3, bool) {
	pos, ok := c.core().WorldPosition(id)
	return entity.Vec3{X: pos[0], Y: pos[1], Z: pos[2]}, ok
}

// Tick returns the server's tick that the client is drawing, with a fraction. It is slightly in the past.
// Interpolated entities enter, exit, change their fields and get their events when Tick reaches the tick at
// which that happened on the server.
//
// Their positions and smooth fields are also drawn at Tick, if they are sent in every tick. Otherwise they
// are drawn further back, by the time between two of their updates less one tick.
func (c *Client) Tick() float64 { return c.core().Tick() }

// TickDuration returns the length of the server's ticks. It is 0 until the client has joined.
func (c *Client) TickDuration() time.Duration {
	rate := c.core().Welcome().TickRate
	if rate == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / rate)
}

// ServerTime returns what the server's clock reads at the local time now.
func (c *Client) ServerTime(now time.Time) time.Time { return c.core().Conn().ServerTime(now) }

// RequestSpawn asks the server to spawn an entity, and shows a temporary one, the stand-in, while it waits.
// It sends request with call. On the server, the call's handler either spawns the entity and returns its ID,
// or returns an error. If done is not nil, it is called with that answer.
//
// The stand-in enters at once. RequestSpawn returns its ID, which has a meaning only on this client. If the
// stand-in should move, the game must move it. It exits for one of these reasons:
//
//   - entity.Matched, once the answer has come and the real entity has entered
//   - entity.Destroyed, if the call fails
//   - entity.OutOfScope, if the real entity stays unseen for two seconds
//
// The real entity is first drawn where the stand-in was, unless its type is set to entity.Snap.
func RequestSpawn[T, Request any](c *Client, t *entity.Type[T], standIn *T, call *Call[Request, netid.ID], request Request, done func(netid.ID, error)) (netid.ID, error) {
	if standIn == nil {
		panic(fmt.Sprintf("reckon: RequestSpawn was given a nil stand-in for type %q", t.Name()))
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

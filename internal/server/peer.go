package server

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/input"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// Peer is a session as one room knows it. In each room that the player moves to, it is a new Peer.
type Peer struct {
	// What is read on every tick comes first, so that it can be prefetched.
	room      *Room
	session   *session.Session
	pending   *session.PendingConn // the link's connection, while the client is still on its way here
	view      *interest.View
	feed      *feed.Feed // nil until the client has loaded
	synced    bool       // the client has been told that its first view is whole
	left      bool
	usesRelay bool // it has sent the room's Relay an event
	unflushed bool // the Relay may have sent it one that has yet to leave

	ending    error     // why it leaves at the next Receive
	closedBy  error     // why its client has closed, while its last events wait for their MaxRate
	awayUntil time.Time // the end of its grace, if its connection dropped
	stalledAt time.Time // when the room last went on after standing still

	// awaited is the entities whose enter may not have arrived, and for which reliable events wait.
	awaited []netid.ID
	// postponedEvents are unreliable ones about entities, which wait for the next state packet.
	postponedEvents []wire.Message
	eventRounds     int // the rounds of entityEvents that it is done with
	grants          map[netid.ID]*grant

	link      rpc.Link
	player    world.Player
	inputs    input.Queue
	lastInput input.Frame

	// Data is the game's own.
	Data any

	capacity   feed.Link // what its connection can carry in this tick
	closedAt   time.Time
	buffer     input.Buffer // drains inputs, in a room that has tick steps
	bufferedAt int64
	traffic    []feed.Traffic // by type, once the game has asked for it
}

// Session returns the player's session.
func (p *Peer) Session() *session.Session { return p.session }

// Conn returns the peer's present connection.
func (p *Peer) Conn() transport.Conn { return p.link.Conn }

// Player returns the peer as the world knows it.
func (p *Peer) Player() *world.Player { return &p.player }

// View returns the peer's scope rule, with its state.
func (p *Peer) View() *interest.View { return p.view }

// Feed returns what sends the peer state. It is nil until the client has loaded, and while it is away.
func (p *Peer) Feed() *feed.Feed { return p.feed }

// Connected reports false once the peer has left or is about to, and while it is away.
func (p *Peer) Connected() bool { return p.present() && p.awayUntil.IsZero() && p.closedBy == nil }

// Own gives the peer an entity, taking it from any other owner.
func (p *Peer) Own(id netid.ID) {
	if e := p.room.world.Get(id); e != nil && !p.left {
		p.room.world.SetOwner(e, &p.player)
	}
}

// Owned yields the IDs of the peer's entities. The loop may despawn or disown them.
func (p *Peer) Owned() iter.Seq[netid.ID] {
	return func(yield func(netid.ID) bool) {
		for _, e := range slices.Clone(p.player.Owned) {
			if e.Owner == &p.player && !yield(e.ID) {
				return
			}
		}
	}
}

// See sets the rule for what the peer is sent.
func (p *Peer) See(rule interest.Rule) {
	rule.EachType(func(t *schema.Type) { p.room.world.Store.Check(t.Schema, t.Name) })
	p.view = interest.NewView(rule, p.room.world.YUp)
	if p.feed != nil {
		p.feed.See(p.view)
	}
}

// Sees reports whether an entity was in the peer's scope at the last Send.
func (p *Peer) Sees(id netid.ID) bool { return p.feed != nil && p.feed.Sees(id) }

// SeesWhole is Sees without the markers.
func (p *Peer) SeesWhole(id netid.ID) bool { return p.feed != nil && p.feed.SeesWhole(id) }

// Access returns the classes of an entity's fields that the peer may see, as its scope was at the last Send.
func (p *Peer) Access(e *world.Entity) codec.Access {
	if p.Sees(e.ID) && !p.SeesWhole(e.ID) {
		return codec.Marker
	}
	return p.player.Access(e)
}

// Tune changes an entity's tuning for this peer alone.
func (p *Peer) Tune(id netid.ID, change func(*schema.Tuning)) {
	var asked schema.Tuning
	change(&asked)
	if asked.Always != nil || asked.Dormant != nil {
		panic("reckon: Peer.Tune takes neither AlwaysVisible nor Dormant: give them to Manager.Tune, or add scope.Entities to the peer's rule")
	}
	if e := p.room.world.Get(id); e != nil && !p.left {
		p.room.world.TuneFor(e, &p.player, change)
	}
}

// Show replaces the groups of an entity's fields that the peer is shown.
func (p *Peer) Show(id netid.ID, groups []string) {
	// Whether this panics must not depend on the ID, which may come from a client.
	for _, name := range groups {
		hasGroup := func(t *schema.Type) bool { return t.Binding.Layout.Group(name) != 0 }
		if !slices.ContainsFunc(p.room.server.schema.Types(), hasGroup) {
			panic(fmt.Sprintf("reckon: Peer.Show was given the group %q, but no type has a field tagged group=%[1]s", name))
		}
	}
	e := p.room.world.Get(id)
	if e == nil || p.left {
		return
	}
	var shown codec.Access
	for _, name := range groups {
		shown |= e.Kind.Layout.Group(name)
	}
	p.room.world.ShowGroups(e, &p.player, shown)
}

// SetTeams replaces the audiences to which the peer belongs.
func (p *Peer) SetTeams(teams []string) {
	p.player.Teams, p.player.Regrant = slices.Clone(teams), true
}

// SetBudget caps the bytes per second that the peer is sent. Zero lifts the cap.
func (p *Peer) SetBudget(bytesPerSecond int) {
	if p.left {
		return
	}
	if bytesPerSecond != 0 {
		bytesPerSecond = max(bytesPerSecond, MinBudget)
	}
	p.session.Budget = bytesPerSecond
	p.link.Conn.SetBudget(bytesPerSecond)
}

// Pressure returns how far the peer's picture is coarsened to fit its budget and its link.
func (p *Peer) Pressure() float64 {
	if p.feed == nil {
		return 0
	}
	return p.feed.Pressure()
}

// Unconfirmed returns how many of the reliable events sent to the player it has yet to confirm.
func (p *Peer) Unconfirmed() int { return p.session.Stream.Unconfirmed() }

// end closes the connection. The peer leaves during the next Receive, with no grace.
func (p *Peer) end(reason error) {
	if p.ending == nil && !p.left {
		p.ending = reason
		p.closeConn()
	}
}

func (p *Peer) closeConn() {
	p.session.Stream.FlushAll()
	p.link.Conn.Close(p.ending)
}

// present reports whether the peer is in the room, and not about to leave. It may be away.
func (p *Peer) present() bool { return !p.left && p.ending == nil }

// wantsState reports whether the peer is to be sent state.
func (p *Peer) wantsState() bool { return p.feed != nil && p.Connected() }

// sendReliable sends a message that the client cannot do without, so a failure ends the connection.
func (p *Peer) sendReliable(message wire.Message) {
	p.endOnError(p.link.Send(message, transport.Delivery{}))
}

// endOnError ends the connection if a send failed, unless it failed because the connection has
// already ended. The next Receive learns of that after the client's last messages, and may then
// grant the peer its grace.
func (p *Peer) endOnError(err error) {
	if err != nil && !errors.Is(err, transport.ErrTimeout) && !errors.Is(err, transport.ErrKicked) && !errors.Is(err, transport.ErrClosed) {
		p.end(err)
	}
}

// explainTooLarge says what was too large for the transport. It is for messages that the server
// sends by itself, where no call of the game's could return the error.
func explainTooLarge(what string, err error) error {
	if errors.Is(err, transport.ErrTooLarge) {
		return fmt.Errorf("%s is larger than the transport's MaxMessage: %w", what, err)
	}
	return err
}

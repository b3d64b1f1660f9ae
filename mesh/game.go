package mesh

import (
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/mesh/internal/traverse"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

// Game is one member's connection to a game. It keeps that connection alive on goroutines of its own, and
// runs the room there if this member is the host. It is safe for concurrent use. None of its methods waits,
// except Close.
type Game struct {
	code      string
	schema    *entity.Schema
	directory *directory
	paths     *traverse.Node
	signals   signalQueue
	node      *node.Node
	left      chan struct{} // closed once all has been released
}

// Code returns the code that others pass to [Join], such as "7KQ2M-X94TD". It stays the same when the host
// changes.
func (g *Game) Code() string { return g.code }

// Self returns this member.
func (g *Game) Self() Member { return memberOf(g.node.Self()) }

// NewClient returns a client of the game's room. The host needs one to play, like any other member. Call it
// again for each further player at the same machine.
//
// It does not wait. The client joins during its Update, or you can call its Wait. It resumes by itself when
// the host changes. Once the game is over for this member, its Update returns the reason.
//
// Only Loads and Delay are used from config. NewClient panics if the game has no Schema.
func (g *Game) NewClient(config replica.ClientConfig) *replica.Client {
	if g.schema == nil {
		panic("reckon: NewClient needs a game with a room: set mesh.Config.Schema")
	}
	return (*replica.Client)(g.node.NewClient(client.Config{Loads: config.Loads, Delay: config.Delay}))
}

// Status is what a member currently knows about its game.
type Status struct {
	// Members lists this member and those that it is connected to, in the order in which they joined.
	Members []Member
	// Host is the latest host that this member knows of.
	Host MemberID
	// Successors lists the members that are sent copies of the world, and can take over as host. If there
	// are none, the game ends when its host leaves.
	Successors []MemberID
	// Relayed lists the members that are currently reached through a relay. That includes any new member for
	// its first half second.
	Relayed []MemberID
	// Paused is true if the room has stopped ticking, or if the host has been silent for a second.
	Paused bool
	// Err is why the game is over for this member, or nil.
	Err error
}

// Status returns the member's present view of the game.
func (g *Game) Status() Status {
	s := g.node.Status()
	status := Status{Host: MemberID(s.Lineup.Host), Paused: !s.Playing, Err: s.Err}
	for _, m := range s.Members {
		status.Members = append(status.Members, memberOf(m))
		if path, _ := g.paths.Path(m.ID); path == traverse.Relayed {
			status.Relayed = append(status.Relayed, MemberID(m.ID))
		}
	}
	for _, id := range s.Lineup.Successors {
		if slices.ContainsFunc(s.Members, func(m rendezvous.Member) bool { return m.ID == id }) {
			status.Successors = append(status.Successors, MemberID(id))
		}
	}
	return status
}

// EventKind says what an Event reports.
type EventKind uint8

// The kinds of Event.
const (
	Joined      = EventKind(node.Joined)      // Member is now connected to this member; it may have been in the game before
	Left        = EventKind(node.Left)        // Member has disconnected, because of Err; after a timeout it may join again
	Message     = EventKind(node.Message)     // Member sent Data, in the way that Delivery says
	HostChanged = EventKind(node.HostChanged) // Member is the host now
	Closed      = EventKind(node.Closed)      // the game is over for this member, because of Err; it is the last event
)

// Event is a message from another member, or news of the game. Its Kind says which of its fields are set.
type Event struct {
	Kind     EventKind
	Member   Member
	Data     []byte // the caller's to keep
	Delivery transport.Delivery
	Err      error
}

// Receive returns the next event, or false if none is waiting. A member's messages always come between its
// [Joined] and its [Left]. If the members send each other no messages, you need not call it.
func (g *Game) Receive() (Event, bool) {
	e, ok := g.node.Receive()
	return Event{Kind: EventKind(e.Kind), Member: memberOf(e.Member), Data: e.Data, Delivery: e.Delivery, Err: e.Err}, ok
}

// Send sends a message straight to another member. It takes any delivery mode, and the channels 0 to 30.
//
// A reliable message arrives, with two exceptions: if a [Left] event for that member comes first, or if this
// member leaves and cannot deliver it within two seconds.
//
// Send fails with [ErrNotMember], transport.ErrQueueFull or transport.ErrTooLarge, or with the reason why the
// game is over.
func (g *Game) Send(to MemberID, data []byte, how transport.Delivery) error {
	return g.node.Send(uint32(to), data, how)
}

// Broadcast sends a message to every other member that is connected, as [Game.Send] does. If it fails for one
// member, it still sends to the rest.
func (g *Game) Broadcast(data []byte, how transport.Delivery) error {
	return g.node.Broadcast(data, how)
}

// Kick removes a member and its players from the game. For that member, the game ends with
// transport.ErrKicked and the reason. If the directory has an Identify function, the same player cannot join
// this game again. Unless this member is the host, Kick fails with [ErrNotHost].
func (g *Game) Kick(id MemberID, reason string) error { return g.node.Kick(uint32(id), reason) }

// SetLocked locks or unlocks the game. Nobody can join a locked game. The change takes effect after a round
// trip to the directory, and lasts when the host changes. Unless this member is the host, SetLocked fails
// with [ErrNotHost].
func (g *Game) SetLocked(locked bool) error { return g.node.SetLocked(locked) }

// Close leaves the game, and closes this member's clients. A host first hands the game over to a successor,
// or ends it if there is none. Close returns an error if the handover failed.
//
// It waits for the handover, and for the last messages to arrive. So do not call it from the room's
// goroutine, or from Config.MaySucceed.
func (g *Game) Close() error {
	g.node.Leave()
	<-g.left
	return g.node.LeaveError()
}

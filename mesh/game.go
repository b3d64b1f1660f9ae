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

// Game is one member's part in a game. It stays connected, and hosts if it is to, on goroutines of its
// own. It is safe for concurrent use, and only Close waits.
type Game struct {
	code      string
	schema    *entity.Schema
	directory *directory
	paths     *traverse.Node
	signals   signalQueue
	node      *node.Node
	left      chan struct{} // closed once all has been released
}

// Code returns what others give to Join, as in "7KQ2M-X94TD". It stays the same whoever hosts.
func (g *Game) Code() string { return g.code }

// Self returns this member.
func (g *Game) Self() Member { return memberOf(g.node.Self()) }

// NewClient returns a player in the game's room, on the host as on any other member. It does not wait:
// its Update joins, or its Wait does. When the host changes it resumes by itself, and once the game is
// over for this member, Update returns why. Call it again for each further player at the same machine.
//
// Of config, only Loads and Delay apply. It panics if the game has no Schema.
func (g *Game) NewClient(config replica.ClientConfig) *replica.Client {
	if g.schema == nil {
		panic("reckon: NewClient of a game whose mesh.Config has no Schema")
	}
	return (*replica.Client)(g.node.NewClient(client.Config{Loads: config.Loads, Delay: config.Delay}))
}

// Status is a member's present view of its game.
type Status struct {
	// Members are this one and those that it is connected to, in the order that they joined.
	Members []Member
	// Host is the latest that this member knows of.
	Host MemberID
	// Successors are sent checkpoints, and can take over. Without any, the game ends with its host.
	Successors []MemberID
	// Relayed are the members that are reached through a relay at present. A new one is, for its first half second.
	Relayed []MemberID
	// Paused says that the room stands still, or that the host has been silent for a second.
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
	Joined      = EventKind(node.Joined)      // Member is connected to this one; it may have been in the game for longer
	Left        = EventKind(node.Left)        // Member is connected no more, because of Err; if that is a timeout, it may join again
	Message     = EventKind(node.Message)     // Member sent Data, by Delivery
	HostChanged = EventKind(node.HostChanged) // Member is the host now
	Closed      = EventKind(node.Closed)      // the game is over for this member, because of Err; it is the last event
)

// Event is something that happened among the members.
type Event struct {
	Kind     EventKind
	Member   Member
	Data     []byte // the caller's to keep
	Delivery transport.Delivery
	Err      error
}

// Receive returns the next event, or false if none is waiting. A member's messages come between its Joined
// and its Left. A game whose members send none need not call it.
func (g *Game) Receive() (Event, bool) {
	e, ok := g.node.Receive()
	return Event{Kind: EventKind(e.Kind), Member: memberOf(e.Member), Data: e.Data, Delivery: e.Delivery, Err: e.Err}, ok
}

// Send sends a message straight to another member, in any mode and on the channels 0 to 30. A reliable one
// arrives unless that member's Left comes first, or this member leaves and cannot deliver it in two seconds.
// It fails with ErrNotMember, transport.ErrQueueFull or ErrTooLarge, or the reason for which the game is over.
func (g *Game) Send(to MemberID, data []byte, how transport.Delivery) error {
	return g.node.Send(uint32(to), data, how)
}

// Broadcast is Send to every other member that is connected. A failure for one does not stop the rest.
func (g *Game) Broadcast(data []byte, how transport.Delivery) error {
	return g.node.Broadcast(data, how)
}

// Kick removes a member and its players from the game. It ends there with transport.ErrKicked and the
// reason. If the directory's Identify names players, that one cannot join this game again. On any member
// but the host, Kick fails with ErrNotHost.
func (g *Game) Kick(id MemberID, reason string) error { return g.node.Kick(uint32(id), reason) }

// SetLocked keeps everyone else from joining, or lets them join again. It takes effect a round trip to the
// directory later, and holds for later hosts too. On any member but the host, it fails with ErrNotHost.
func (g *Game) SetLocked(locked bool) error { return g.node.SetLocked(locked) }

// Close leaves the game, together with this member's clients. A host hands the game over first, or ends it
// if there is no successor. Close waits for that and for the last messages to arrive, so do not call it
// from the room's own goroutine, nor from MaySucceed. It returns an error if the handover failed.
func (g *Game) Close() error {
	g.node.Leave()
	<-g.left
	return g.node.LeaveError()
}

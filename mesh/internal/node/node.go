package node

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const (
	// A member whose steps were over stallTime apart has been frozen. The others' silence then says nothing
	// about them, so it draws no conclusion for settleTime.
	stallTime  = 500 * time.Millisecond
	settleTime = time.Second
)

// Network carries datagrams between members. Its methods do not wait, and do not call the Node.
type Network interface {
	Add(member uint32) error
	Remove(member uint32)
	Listen() (transport.Socket, error)
	Dial(member uint32) (transport.Socket, netip.AddrPort, error)
	// Direct reports whether a member is reached without a relay at present.
	Direct(member uint32) bool
	HandleSignal(from uint32, message []byte) error
}

// Config is what a Node needs of the game and of the world outside.
type Config struct {
	Schema  *schema.Schema // nil if the game has no room
	Replica server.Config
	// Open is nil if this member cannot host the game's room.
	Open    func(ctx context.Context, room *Room) (step func(time.Duration), err error)
	NewData func() any
	// MaySucceed is called by Step, with no lock held. Nil allows nobody.
	MaySucceed func(rendezvous.Member) bool
	MaxUndo    time.Duration
	Logger     *slog.Logger

	Network Network
	// Call starts a request to the directory, and calls done once, later and on any goroutine. A request
	// that gets no answer is refused as unavailable.
	Call func(request rendezvous.Request, done func(rendezvous.Reply))
	// Run starts to drive a room, on a goroutine of its own: Open, a Turn before each tick, then Stopped.
	Run func(*Room)
	// Clock stamps the messages between a host and its own clients.
	Clock func() time.Time
}

// Keys are a member's secrets.
type Keys struct {
	Listen udp.Key
	Dial   ed25519.PrivateKey
	Token  rendezvous.Key
	Secret rendezvous.Key // of the game that the member creates, if it does
}

// NewKeys returns the secrets of a new member.
func NewKeys() Keys {
	k := Keys{Listen: udp.GenerateKey()}
	_, k.Dial, _ = ed25519.GenerateKey(nil) // it cannot fail
	rand.Read(k.Token[:])
	rand.Read(k.Secret[:])
	return k
}

// Introduction returns the parts of a request to create or join a game that describe the member.
func (c *Config) Introduction(k Keys, name string) rendezvous.Request {
	r := rendezvous.Request{
		Token: k.Token, Settings: rendezvous.Settings{Protocol: protocol},
		Member: rendezvous.Member{Name: name, ListenKey: rendezvous.Key(k.Listen.Public()), DialKey: rendezvous.Key(k.Dial.Public().(ed25519.PublicKey))},
	}
	if c.Schema == nil {
		r.Member.Shape = 1
		return r
	}
	r.Settings.Schema = c.Schema.Name()
	if c.Open != nil {
		r.Member.Shape = (&session.Codec{Schema: c.Schema, NewData: c.NewData}).Shape() | 1
	}
	return r
}

// Node is one member. It is safe for concurrent use, but only one goroutine may call Step.
type Node struct {
	config   Config
	keys     Keys
	self     rendezvous.Member
	listener *udp.Listener
	replies  replyQueue

	mu        sync.Mutex
	now       time.Time
	settledAt time.Time // before it, nobody is judged to be lost
	game      *rendezvous.Game
	lineup    rendezvous.Lineup // the latest known, which may be ahead of game's
	members   []*member         // the others, by rising ID
	closing   []transport.Conn  // closed, and still delivering what was sent
	events    []queuedEvent
	unread    int // their cost
	seats     []*Seat
	directory directoryState
	follower  follower
	host      *host // nil unless this member is the host
	rooms     int   // that have yet to stop
	departure departure
}

// New returns a member of a game, given the directory's reply to its request to create or join that.
func New(now time.Time, config Config, keys Keys, reply rendezvous.Reply) (*Node, error) {
	n := &Node{config: config, keys: keys, self: *reply.Game.Member(reply.Self), now: now, game: reply.Game, lineup: reply.Game.Lineup}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.listen(); err != nil {
		return nil, err
	}
	n.directory.reachable, n.follower.heardAt = true, now
	n.updateRoster()
	if n.lineup.Host == n.self.ID {
		n.beginHosting(n.lineup, nil, nil)
	}
	return n, nil
}

// Step does all that is due. Call it every few milliseconds. It returns false once the member has left.
func (n *Node) Step(now time.Time) bool {
	n.askWhoMaySucceed(now)
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.now) > stallTime {
		n.settledAt = now.Add(settleTime)
	}
	n.now = now
	for _, handle := range n.replies.take() {
		handle()
	}
	n.drainClosing()
	n.accept()
	for _, m := range n.members {
		n.tend(m)
	}
	n.forgetDeparted()
	n.tendSeats()
	switch {
	case n.departure.err != nil:
		return !n.finishLeaving()
	case n.host != nil:
		n.lead()
	default:
		n.follow()
	}
	n.poll()
	for _, m := range n.members {
		if m.linked {
			m.link.Flush(now)
		}
	}
	return true
}

// Status is a member's view of its game.
type Status struct {
	Lineup    rendezvous.Lineup   // on the host, with only those successors that the directory is known to list
	Members   []rendezvous.Member // this one, and those that it is connected to
	Missing   int                 // members that it has yet to connect to
	HostHeard bool                // a heartbeat has come from the host in Lineup
	Playing   bool                // the host is being heard, or this is the host and its room is ticking
	Err       error               // why it has left
}

// Status returns the member's present view.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := Status{Lineup: n.lineup, Members: []rendezvous.Member{n.self}, Err: n.departure.err}
	for _, m := range n.members {
		if m.linked {
			s.Members = append(s.Members, m.Member)
		} else if !m.gone() {
			s.Missing++
		}
	}
	slices.SortFunc(s.Members, func(a, b rendezvous.Member) int { return int(a.ID) - int(b.ID) })
	s.HostHeard = n.follower.heard
	s.Playing = s.HostHeard && n.now.Sub(n.follower.heardAt) < compareAfter && !n.follower.paused && s.Err == nil
	if h := n.host; h != nil {
		s.Lineup.Successors, s.Playing = h.listed, h.room.playing()
	}
	s.Lineup.Successors = slices.Clone(s.Lineup.Successors)
	return s
}

// Self returns this member's entry in the directory.
func (n *Node) Self() rendezvous.Member { return n.self }

// without returns a copy of a list of members, less one.
func without(ids []uint32, id uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(ids), func(other uint32) bool { return other == id })
}

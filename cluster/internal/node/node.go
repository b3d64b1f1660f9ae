package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
)

// The defaults of the public Config.
const (
	DefaultMaxRooms = 100
	DefaultLease    = 4 * time.Second
	DefaultOutage   = time.Minute
)

// drainTimeout is how long a server that is leaving waits for NATS to take its rooms.
const drainTimeout = 30 * time.Second

// ErrUnavailable is wrapped by the error of what needs NATS, or another server, and cannot reach it.
var ErrUnavailable = errors.New("the cluster is unavailable")

// ErrNotReopened is wrapped by the error of a drain that saved every room, but found no server for some.
var ErrNotReopened = errors.New("rooms were saved in NATS, but no other server reopened them")

// Config is cluster.Config with its defaults filled in, and the means to run a room.
type Config struct {
	Plan     func(room string) (checkpointEvery time.Duration, err error) // may be nil
	NewData  func() any                                                   // may be nil
	Discard  []string
	MaxRooms int
	Lease    time.Duration
	Outage   time.Duration

	// Open is the game's set-up of a room. It is called outside the loop.
	Open func(ctx context.Context, room *Room) (step func(time.Duration), err error)
	// Run starts to tick a room, and must not wait. Whatever ticks it asks the room's Turn or
	// NextTick before each tick, and calls its Stopped at the end.
	Run func(room *Room, step func(time.Duration))
	// Pause waits a little. Only NextTick calls it, while its room is on hold.
	Pause func()
}

// state is where a server is in its life.
//
//	state      what it does                          next, and when
//	joined     has a number and a block of IDs       serving: Start has stored its lease
//	serving    renews its lease, and takes rooms     draining: Drain is called
//	draining   renews, and hands its rooms over      leaving: its rooms have gone, and all its clients have been sent on
//	leaving    deletes its lease                     stopped: NATS has answered, or a second has passed
//	stopped    fails every operation
//
// If Start fails, the server goes straight to stopped. After drainTimeout, whatever a draining server
// is waiting for fails, and its rooms stop unsaved.
type state uint8

const (
	joined state = iota
	serving
	draining
	leaving
	stopped
)

// Node is one server of a cluster, and its session.Placement. It is safe for concurrent use.
type Node struct {
	config   Config
	platform loop.Platform
	loop     *loop.Loop
	journal  *journal.Journal
	server   *server.Server
	logger   *slog.Logger
	trace    func(step string)
	shape    uint64 // of its types

	// ctx is the parent of the contexts that the game is given. It ends when the server has stopped,
	// or its drain has timed out.
	ctx    context.Context
	cancel context.CancelFunc

	state   state
	lease   lease
	ids     idBlock
	members map[uint64]*member // the other servers, by number
	rooms   map[string]*Room
	hints   map[string]uint64      // where rooms were last found
	passes  map[session.Hash]*pass // those that are unused

	unrouted []func() // stops the wait for each admitted client whose hello has not come, oldest first
	errands  int      // operations that a drain waits for
	drainErr error    // what the drain has lost
	stranded error    // the rooms that it has saved, and that no server has taken
	drained  func(error)
}

// New makes a server's rooms those of a cluster. Call Join, then Start, and at the end Drain.
func New(platform loop.Platform, s *server.Server, config Config) (*Node, error) {
	l := loop.New(platform)
	n := &Node{
		config: config, platform: platform, loop: l, journal: journal.New(l), server: s, logger: s.Logger(), trace: func(string) {},
		members: map[uint64]*member{}, rooms: map[string]*Room{}, hints: map[string]uint64{}, passes: map[session.Hash]*pass{},
	}
	if err := s.SetPlacement(n, config.NewData); err != nil {
		return nil, err
	}
	s.Codec().Discard = slices.Clone(config.Discard)
	n.shape = s.Codec().Shape()
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n, nil
}

// Trace has f called at each step of a handoff, checkpoint or renewal, so that a test can kill the server
// there. It must be called before Start.
func (n *Node) Trace(f func(step string)) { n.trace = f }

// Logger returns the server's logger, which names the server once Join is done.
func (n *Node) Logger() *slog.Logger { return n.logger }

func (n *Node) log(level slog.Level, message string, args ...any) {
	n.loop.Log(n.logger, level, "reckon: "+message, args...)
}

// Join gives the server its first block of IDs. The number of that block is the server's number.
func (n *Node) Join(done func(error)) {
	n.loop.Do(func() {
		n.takeBlock(0, func(number uint64, err error) {
			if err == nil {
				n.server.IDs().Origin = n.server.IDs().Last()
				n.logger = n.logger.With("server", number)
				n.lease.Server = journal.Server{
					Number: number, Phase: journal.Alive, Term: 1, Since: 1, Lease: n.config.Lease, Outage: n.config.Outage, Shape: n.shape,
				}
			}
			done(err)
		})
	})
}

// AddAddress adds a way for clients to reach this server.
func (n *Node) AddAddress(address string) {
	n.loop.Do(func() { n.lease.Addresses = append(n.lease.Addresses, address) })
}

// Start has the server learn of the others, store its lease, and take rooms.
func (n *Node) Start(done func(error)) {
	err := errors.Join(
		n.platform.Subscribe(beatSubject, n.receiveBeat),
		n.platform.Subscribe(broadcastSubject, n.receiveBroadcast),
		n.platform.Subscribe(requestSubject(n.lease.Number), n.receiveRequest),
	)
	n.loop.Do(func() {
		if err != nil {
			n.stop()
			done(err)
			return
		}
		by := n.loop.Within(loop.Never, session.Wait)
		loop.Retry(n.loop, by, func(done func(struct{}, error)) {
			n.register(by, func(err error) { done(struct{}{}, err) })
		}, func(_ struct{}, err error) {
			if err != nil {
				n.stop()
				done(fmt.Errorf("%w: %w", ErrUnavailable, err))
				return
			}
			n.state, n.lease.linked = serving, true
			n.loop.After(n.beatInterval(), n.beat)
			// The first survey waits, so that servers which start together all share the rooms.
			n.loop.After(n.config.Lease, n.surveyRegularly)
			done(nil)
		})
	})
}

func (n *Node) register(by loop.Deadline, done func(error)) {
	n.journal.Servers(by, func(servers []journal.Server, err error) {
		if err != nil {
			done(err)
			return
		}
		for _, s := range servers {
			n.learn(s)
		}
		n.renew(done)
	})
}

// Drain saves the rooms of a server that has started, has them reopened elsewhere, sends their
// players after them, and deletes the lease. The error names the rooms that could not be saved, or
// not reopened.
func (n *Node) Drain(done func(error)) {
	n.loop.Do(func() {
		n.state, n.drained = draining, done // each room stops at its next Turn
		n.loop.CutOff(drainTimeout)
		n.loop.After(drainTimeout, n.cancel)
		n.leaveIfDrained()
	})
}

// errand makes a drain wait until the function that it returns has been called.
func (n *Node) errand() (done func()) {
	n.errands++
	return func() {
		n.errands--
		n.leaveIfDrained()
	}
}

func (n *Node) leaveIfDrained() {
	if n.state != draining || len(n.rooms) > 0 || n.errands > 0 {
		return
	}
	n.state = leaving
	n.loop.CutOff(askTimeout)
	n.resign(func() {
		n.stop()
		n.drained(n.drainOutcome())
	})
}

// drainOutcome matches ErrNotReopened only if nothing worse has happened, so that a game may ignore that.
func (n *Node) drainOutcome() error {
	switch {
	case n.stranded == nil:
		return n.drainErr
	case n.drainErr == nil:
		return fmt.Errorf("cluster: %w: %w", ErrNotReopened, n.stranded)
	}
	return errors.Join(n.drainErr, fmt.Errorf("cluster: not reopened: %w", n.stranded))
}

func (n *Node) stop() {
	n.state = stopped
	n.loop.CutOff(0)
	n.cancel()
}

// sortedRooms returns the server's rooms by name. What the logic does never depends on a map's order.
func (n *Node) sortedRooms() (rooms []*Room) {
	for _, name := range slices.Sorted(maps.Keys(n.rooms)) {
		rooms = append(rooms, n.rooms[name])
	}
	return rooms
}

// Status is cluster.Status.
type Status struct {
	Server  uint64
	Servers int
	Linked  bool
	Rooms   []string
	OnHold  []string
}

// Status returns the server's present state.
func (n *Node) Status() (s Status) {
	n.loop.Do(func() {
		s = Status{Server: n.lease.Number, Servers: len(n.candidates()), Linked: n.lease.linked}
		for _, r := range n.sortedRooms() {
			s.Rooms = append(s.Rooms, r.name)
			if r.state == onHold {
				s.OnHold = append(s.OnHold, r.name)
			}
		}
	})
	return s
}

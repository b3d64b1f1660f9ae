package node

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// idGap is skipped after a host is lost, so that no ID which it gave out after its last checkpoint comes
// to name another entity.
const idGap = 1 << 22

// extraGrace, after the 15 s in which a connection times out, keeps a player for as long as its member.
const extraGrace = dropAfter - 15*time.Second + lingerTime

// Room is the game's room during one term of this member's. A game that has no schema has a Room with no
// world. Its exported methods belong to the goroutine that Config.Run starts.
type Room struct {
	node *Node
	term rendezvous.Term
	from *snapshot // nil in a new game

	// These are set by Open, and then do not change.
	world     *server.Room
	secret    rendezvous.Key
	firstTick int64

	// The rest is guarded by the Node's mutex.
	opened       bool
	ticked       bool
	heldSince    time.Time // zero unless it is on hold
	checkpointAt time.Time
	failed       bool // the latest checkpoint could not be sent
	abandoned    bool // this member is no longer the host
	reclaimed    bool // but it is to be the next, and needs the room's contents

	stop     stopKind // what the Node has asked for
	lastTick bool     // one has begun since
	stopped  bool
	closed   bool               // by the game
	err      error              // why it could not go on
	final    *snapshot          // if it stopped for a handover
	transits []*session.Transit // its players, from then until the handover has been sent
}

type stopKind uint8

const (
	keepRunning stopKind = iota
	stopForHandover
	stopForGood
)

func newRoom(n *Node, from *snapshot) *Room {
	return &Room{node: n, term: n.lineup.Term, from: from, secret: n.keys.Secret}
}

// World returns the room's entities and peers, or nil if the game has no schema.
func (r *Room) World() *server.Room { return r.world }

// Restored reports whether the room began with the contents of a checkpoint.
func (r *Room) Restored() bool { return r.from != nil }

// Fence returns a number that is higher for each host of the game.
func (r *Room) Fence() uint64 { return r.term.Grant<<32 | r.term.Handovers }

func (r *Room) tick() int64 {
	if r.world == nil {
		return 0
	}
	return r.world.Tick()
}

func (r *Room) playing() bool { return r.ticked && r.heldSince.IsZero() && !r.stopped }

func (r *Room) heldFor(now time.Time) time.Duration {
	if r.heldSince.IsZero() {
		return 0
	}
	return now.Sub(r.heldSince)
}

// placement is the session.Placement of a host's server, which has one room.
type placement struct {
	*session.Local
	sessions *session.Registry
}

// Route implements session.Placement. A client whose session is not in the checkpoint joins as a new
// player, and tells its game so.
func (p placement) Route(_ time.Time, conn transport.Conn, hello wire.Hello) error {
	if hello.Resume != "" && p.sessions.Resume(conn, hello) == nil || p.sessions.Join(conn, "") == nil {
		return nil
	}
	return transport.ErrShutdown
}

// Open fills the room from its checkpoint, and has the game set it up. It returns the game's step.
func (r *Room) Open(ctx context.Context, lease session.Lease) (step func(time.Duration), err error) {
	defer r.recoverInto(&err)
	config := &r.node.config
	var from checkpoint
	if r.from != nil {
		if err := msgpack.Unmarshal(r.from.data, &from); err != nil {
			return nil, fmt.Errorf("the checkpoint: %w", err)
		}
		r.secret = from.Secret
	}
	if config.Schema != nil {
		if err := r.makeWorld(&from, lease); err != nil {
			return nil, err
		}
		step, err = config.Open(ctx, r)
		if err != nil {
			return nil, err
		}
		r.world.List()
	}
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.opened, r.firstTick = true, r.tick()
	return step, nil
}

func (r *Room) makeWorld(from *checkpoint, lease session.Lease) error {
	config := &r.node.config
	settings := config.Replica
	settings.Grace += extraGrace
	s, err := server.New(config.Schema, settings)
	if err == nil {
		err = s.SetPlacement(placement{session.NewLocal(s.Sessions(), s.IDs()), s.Sessions()}, config.NewData)
	}
	if err == nil {
		r.world, err = s.NewRoom("", lease)
	}
	if err != nil || r.from == nil {
		return err
	}
	if !r.losesNothing() {
		// Hosts that begin from the same checkpoint have different grants, and so different IDs.
		from.LastID += netid.ID(r.term.Grant * idGap)
		from.Transfer.MarkInterrupted()
	}
	s.IDs().Skip(from.LastID)
	if err := r.world.Restore(from.Transfer); err != nil {
		return fmt.Errorf("the checkpoint: %w", err)
	}
	return nil
}

// losesNothing reports whether the room begins exactly where the last host's stopped. After a claim, another
// host may have gone on from the same checkpoint.
func (r *Room) losesNothing() bool { return r.from.Final && r.from.Term.Grant == r.term.Grant }

func (r *Room) recoverInto(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("the room panicked: %v\n%s", problem, debug.Stack())
	}
}

// Verdict is what a room is to do about its next tick.
type Verdict uint8

// The verdicts.
const (
	Tick Verdict = iota
	Hold         // run none of the game's code, and ask again soon
	Stop         // run no more of it
)

// Turn is called between two ticks. It sends a checkpoint if one is due, and says whether the room may
// tick. It reads the time from clock, since a checkpoint may take long.
func (r *Room) Turn(clock func() time.Time) Verdict {
	n, now := r.node, clock()
	n.mu.Lock()
	var due []recipient
	if r.ticked && !r.abandoned && (r.world == nil || !r.world.Closed()) {
		due = r.dueRecipients(now)
	}
	n.mu.Unlock()
	if due != nil {
		r.sendCheckpoint(now, due)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return r.judge(clock())
}

func (r *Room) judge(now time.Time) Verdict {
	if r.abandoned || r.lastTick || r.world != nil && r.world.Closed() {
		return Stop
	}
	switch {
	case r.node.holdsLease(now) && (r.isCopied() || r.stop != keepRunning):
		// In the last tick the host's own players leave.
		r.ticked, r.heldSince, r.lastTick = true, time.Time{}, r.stop != keepRunning
		return Tick
	case r.stop != keepRunning:
		return Stop
	case r.heldSince.IsZero():
		r.heldSince = now
	}
	return Hold
}

// Stopped says that the room ticks no more: because Turn said so, because the game closed it, or because
// of err.
func (r *Room) Stopped(now time.Time, err error) {
	n := r.node
	closed := err == nil && r.world != nil && r.world.Closed()
	n.mu.Lock()
	stop, abandoned, reclaimed := r.stop, r.abandoned, r.reclaimed
	r.opened = false
	n.mu.Unlock()

	var transits []*session.Transit
	var final *snapshot
	if r.world != nil && (closed || stop == stopForGood && err == nil && !abandoned) {
		err = r.letPeersLeave(now)
	} else if r.world != nil {
		transits = r.world.Evacuate()
	}
	if (stop == stopForHandover && !abandoned || reclaimed) && err == nil && !closed {
		final = r.finalSnapshot()
	}
	if r.world != nil {
		_ = r.world.Server().Close() // It has no listener, and so nothing that can fail.
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	r.stopped, r.closed, r.err, r.final, r.transits = true, closed, err, final, transits
	n.rooms--
	if r.reclaimed && n.host == nil && n.follower.checkpoint == nil {
		n.follower.checkpoint = cmp.Or(final, r.from)
	}
	if r.abandoned {
		r.releasePlayers()
	}
}

func (r *Room) letPeersLeave(now time.Time) (err error) {
	defer r.recoverInto(&err)
	err = r.world.CloseNow()
	r.world.Receive(now)
	return err
}

// finalSnapshot returns nil if the successor has to make do with the checkpoint that it has.
func (r *Room) finalSnapshot() *snapshot {
	if !r.ticked && r.from != nil { // It has yet to take in the players of its checkpoint.
		return &snapshot{position{Term: r.term, Tick: r.firstTick, Final: r.losesNothing()}, r.from.data}
	}
	final, err := r.capture(true)
	if err != nil {
		r.node.config.Logger.Error("reckon: the room cannot be handed over as it is, and goes back to its last checkpoint", "error", err)
		return nil
	}
	return final
}

// abandon has the room stop at once, and lets its clients look for another host.
func (r *Room) abandon() {
	r.abandoned = true
	r.releasePlayers()
}

func (r *Room) releasePlayers() {
	for _, t := range r.transits {
		t.Close(errHostMoved)
	}
	r.transits = nil
}

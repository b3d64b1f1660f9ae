package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
)

const (
	// fallbacks is how many other servers a client is told of.
	fallbacks = 3
	// minSilence is longer than a working transport stays quiet.
	minSilence = 2500 * time.Millisecond
)

var errLeaving = errors.New("the room is leaving its server")

// roomState is where a room is in its time on this server.
//
//	state      event                                              next
//	opening    it is claimed, restored, and set up by the game    running
//	opening    one of those fails; the claim is released          released
//	running    the server's lease, or its IDs, may soon run out,  onHold
//	           or NATS does not answer a checkpoint's write
//	onHold     they have been renewed, and it has answered        running
//	running,   the server has lost the room, or is draining and   closing
//	onHold     no move is under way, or the game closes the
//	           room or panics
//	closing    it is saved and released, or NATS has refused      released
//
// Once released, a room that the game did not close is reopened elsewhere, and its players follow.
type roomState uint8

const (
	opening roomState = iota
	running
	onHold
	closing
	released
)

// Room is one server's ownership of one room, from its claim to its release. It is that room's
// session.Lease. Its exported methods belong to the room's goroutine.
type Room struct {
	n     *Node
	name  string
	every time.Duration // between checkpoints; zero if it has none
	claim journal.Room

	// These are set before the game's Open is called, and then do not change.
	world    *server.Room
	restored bool
	fence    uint64
	cancel   context.CancelFunc // ends the context that the game was given

	// These belong to the room's goroutine.
	notice      []byte
	handlers    map[string]func(from string, body []byte)
	undelivered map[string]func(to string, body []byte)
	moves       map[session.Subject]*pendingMove
	ownEvents   []journal.Event // that it has sent itself, and has yet to handle

	// The rest belongs to the loop.
	state        roomState
	awaiting     []func(error) // called when it has opened, or failed to
	deposed      bool          // a write has failed, so another server may own it
	evicted      bool          // the cluster stopped it, and not the game
	closedByGame bool
	telling      queue // the calls of tellIfClosed
	ticked       bool
	lapsing      bool      // it is on hold for its lease or its IDs, so its clients look for it elsewhere
	noticed      time.Time // when its clients' notice was last brought up to date
	busy         int       // the moves under way that a drain has to wait for
	writer       writer
	inbound      inbound
	left         map[session.Hash]departure  // where its players went
	live         map[uint64]*session.Arrival // the structs of moves out, by their Prior, for a room of this server
}

// World returns the room's entities and peers.
func (r *Room) World() *server.Room { return r.world }

// Restored reports whether the room began with the contents of a checkpoint.
func (r *Room) Restored() bool { return r.restored }

// Fence returns a number that is higher for each owner of the room.
func (r *Room) Fence() uint64 { return r.fence }

// host yields a room that is running on this server, after claiming it if it is free.
func (n *Node) host(name string, done func(*Room, error)) {
	every, err := n.plan(name)
	if err != nil {
		done(nil, err)
		return
	}
	r := n.rooms[name]
	if r == nil {
		if n.state > serving || len(n.rooms) >= n.config.MaxRooms || !n.mayRun(true) {
			done(nil, fmt.Errorf("server %d is not accepting rooms at present", n.lease.Number))
			return
		}
		r = &Room{
			n: n, name: name, every: every,
			claim:    journal.Room{Name: name, Server: n.lease.Number, Term: n.lease.Term, Durable: every > 0},
			handlers: map[string]func(string, []byte){}, undelivered: map[string]func(string, []byte){},
			moves: map[session.Subject]*pendingMove{},
			left:  map[session.Hash]departure{}, live: map[uint64]*session.Arrival{},
		}
		n.rooms[name] = r
		r.open()
	}
	finish := func(err error) {
		if err == nil && (r.state >= closing || !r.owned() || !n.mayRun(r.claim.Durable)) {
			err = errLeaving
		}
		done(r, err)
	}
	if r.state == opening {
		r.awaiting = append(r.awaiting, finish)
	} else {
		finish(nil)
	}
}

func (r *Room) owned() bool { return !r.deposed && r.n.lease.Holds(r.claim) }

// isOpen reports whether the room has opened, and has not begun to close.
func (r *Room) isOpen() bool { return r.state == running || r.state == onHold }

// Verdict is what a room is to do about its next tick.
type Verdict uint8

// The verdicts.
const (
	Tick Verdict = iota
	Hold         // run none of the game's code, and ask again soon
	Stop         // run no more of it
)

// NextTick implements session.Lease.
func (r *Room) NextTick() bool {
	verdict := r.Turn()
	for ; verdict == Hold; verdict = r.Turn() {
		r.n.config.Pause()
	}
	return verdict == Tick
}

// Turn is called between two ticks. It brings the clients' notice up to date, takes a checkpoint if
// one is due, and says whether the room may tick.
func (r *Room) Turn() (verdict Verdict) {
	var now time.Time
	var notice []byte
	var due *snapshot
	r.n.loop.Do(func() {
		was := r.lapsing
		now, verdict = r.n.loop.Now(), r.judge()
		if verdict != Stop && (r.lapsing != was || now.Sub(r.noticed) > r.n.beatInterval()) {
			r.noticed, notice = now, r.n.notice(r.lapsing)
		}
		if verdict == Tick {
			due = r.dueSnapshot()
			r.ticked = true
		}
	})
	if notice != nil && !bytes.Equal(notice, r.notice) {
		r.notice = notice
		r.world.Notify(now, notice)
	}
	if due != nil {
		due.capture(r)
		r.n.loop.Do(func() { r.checkpoint(due) })
	}
	return verdict
}

// judge moves an open room to the state that it should be in now.
func (r *Room) judge() Verdict {
	n := r.n
	r.lapsing = !n.mayRun(r.claim.Durable)
	switch {
	case !r.owned() || n.ctx.Err() != nil || n.state == draining && r.busy == 0:
		r.state, r.evicted = closing, true
		return Stop
	case !r.lapsing && !r.stalled():
		r.state = running
		return Tick
	case r.state != onHold:
		r.state = onHold
		n.log(slog.LevelWarn, "a room is paused until this server reaches NATS", "room", r.name)
	}
	return Hold
}

// Notice implements session.Lease.
func (r *Room) Notice() []byte { return r.notice }

// notice tells clients where to turn if this server fails, and whether to do so now.
func (n *Node) notice(hold bool) []byte {
	servers := wire.Servers{Silence: max(n.config.Lease*3/4, minSilence).Seconds(), Wait: session.Wait.Seconds(), Hold: hold}
	candidates := n.candidates()
	// Each server names those after it, so that no one server gets the clients of every other.
	next := max(slices.IndexFunc(candidates, func(s journal.Server) bool { return s.Number > n.lease.Number }), 0)
	for i := range min(len(candidates), fallbacks) {
		if s := candidates[(next+i)%len(candidates)]; s.Number != n.lease.Number {
			servers.Addresses = append(servers.Addresses, s.Addresses...)
		}
	}
	servers.Addresses = append(servers.Addresses, n.lease.Addresses...)
	notice, _ := msgpack.Marshal(servers) // strings and numbers cannot fail
	return notice
}

// Stopped says that the room ticks no more: because Turn said so, or the game closed it or panicked.
// The room is then saved and released. If another server has it by now, NATS refuses the write.
func (r *Room) Stopped(panicked bool) {
	r.cancel()
	r.n.loop.Do(func() {
		r.state = closing
		r.inbound.cancelPoll()
		players := r.world.Evacuate()
		if !r.owned() {
			for _, player := range players {
				player.MarkOutdated()
			}
		}
		r.finishMoves(panicked, func() {
			r.finalRecord(panicked, func(record journal.Room, saveErr error) {
				record.Server, record.Closed = 0, !r.evicted
				r.commit(record, func(err error) { r.release(players, errors.Join(saveErr, err)) })
			})
		})
	})
}

// finishMoves waits for the room's writes, and tells the game the outcomes of the moves that have ended.
// Those that have not begun fail. A room that has panicked, or may have another owner, is told nothing.
func (r *Room) finishMoves(panicked bool, done func()) {
	r.whenWritten(func() {
		tell, now := r.world.FailMoves, r.n.loop.Now()
		switch {
		case panicked || r.evicted && !r.owned():
			done()
			return
		case !r.evicted:
			r.closedByGame, tell = true, func() { r.world.Receive(now) }
		}
		r.runGame(tell, func() { r.whenWritten(done) })
	})
}

// tellIfClosed runs what has been posted to a room that the game closed and that has been released, since
// no tick will. That is the outcomes of its last moves.
func (r *Room) tellIfClosed() {
	if !r.closedByGame || r.state != released {
		return
	}
	finished := r.n.errand()
	r.telling.add(func(next func()) {
		now := r.n.loop.Now()
		r.runGame(func() { r.world.Receive(now) }, func() {
			next()
			finished()
		})
	})
}

// runGame is Work for the game's callbacks in a room that has stopped. As in a tick, a panic harms no other
// room.
func (r *Room) runGame(job, done func()) {
	r.n.loop.Work(func() {
		defer func() {
			if problem := recover(); problem != nil {
				r.n.logger.Error("reckon: room panicked", "room", r.name, "panic", problem)
			}
		}()
		job()
	}, done)
}

// finalRecord yields the record that a room leaves behind. With an error, that is its last one.
func (r *Room) finalRecord(panicked bool, done func(journal.Room, error)) {
	last := r.writer.record
	last.Interrupted = last.Interrupted || r.ticked
	// Before its first tick a room has not taken in what was restored, so the old record stands.
	if panicked || r.evicted && !r.ticked {
		done(last, nil)
		return
	}
	s := r.snapshot(r.evicted || r.claim.Durable)
	s.out = r.writer.chain.Last()
	r.captureAndUpload(s, func(record journal.Room, err error) {
		if err != nil {
			record = last
		} else if s.dataErr != nil && r.n.state == draining {
			r.n.drainErr = errors.Join(r.n.drainErr, fmt.Errorf("cluster: room %q is saved without some players' data: %w", r.name, s.dataErr))
		}
		done(record, err)
	})
}

// release forgets a room that has closed, has it reopened if the game did not close it, and sends
// its players after it.
func (r *Room) release(players []*session.Transit, err error) {
	n := r.n
	if errors.Is(err, journal.ErrConflict) {
		n.log(slog.LevelWarn, "another server has taken over a room", "room", r.name)
	} else if err != nil {
		n.log(slog.LevelError, "a room could not be saved", "room", r.name, "error", err)
		if n.state == draining {
			n.drainErr = errors.Join(n.drainErr, fmt.Errorf("cluster: room %q could not be saved, and will reopen from its last checkpoint: %w", r.name, err))
		}
	}
	finished := n.errand()
	r.state = released
	delete(n.rooms, r.name)
	r.tellIfClosed()
	for _, player := range players {
		n.redirect(player, r.name)
	}
	if r.evicted {
		// If this fails, a survey or the next request for the room reopens it.
		n.reach(loop.Never, request{Room: r.name}, func(_ reply, err error) {
			if err != nil && n.state == draining {
				n.stranded = errors.Join(n.stranded, fmt.Errorf("room %q: %w", r.name, err))
			}
			finished()
		})
	} else {
		finished()
	}
}

package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// opener holds what one step of opening a room leaves for the next.
type opener struct {
	*Room
	checkpoint journal.Checkpoint
	moves      []journal.Move // in and out, since the checkpoint
	step       func(time.Duration)
}

// open claims the room, brings back what was in it, and has the game set it up.
func (r *Room) open() {
	o := &opener{Room: r}
	steps := []func(done func(error)){o.claimRoom, o.readCheckpoint, o.readMoves, o.restore, o.setUp, o.firstCheckpoint}
	loop.Each(steps, func(step func(func(error)), done func(error)) { step(done) }, func(err error) {
		if err != nil {
			r.abandon(err)
			return
		}
		r.state = running
		r.world.List()
		r.n.config.Run(r, o.step)
		r.startCollecting()
		r.wakeAwaiting(nil)
	})
}

func (r *Room) wakeAwaiting(err error) {
	awaiting := r.awaiting
	r.awaiting = nil
	for _, done := range awaiting {
		done(err)
	}
}

func (o *opener) claimRoom(done func(error)) {
	n := o.n
	n.journal.Chain(o.name, func(chain *journal.Chain, record journal.Room, err error) {
		if err != nil {
			done(err)
			return
		}
		n.isOwned(loop.Never, record, func(owned bool, err error) {
			if owned && record.Server != n.lease.Number {
				err = fmt.Errorf("server %d has the room", record.Server)
			}
			if err != nil {
				done(err)
				return
			}
			record.Interrupted = record.Interrupted || record.Server != 0 // its last owner did not release it
			record.Server, record.Term, record.Durable, record.Closed = o.claim.Server, o.claim.Term, o.claim.Durable, false
			chain.Put(record, func(err error) {
				if err == nil {
					o.writer.chain, o.writer.record = chain, record
					o.restored, o.fence = record.Checkpoint != nil, chain.Last()
				}
				done(err)
			})
		})
	})
}

func (o *opener) readCheckpoint(done func(error)) {
	if !o.restored {
		done(nil)
		return
	}
	o.n.journal.Download(o.writer.record.Checkpoint, func(checkpoint journal.Checkpoint, err error) {
		o.checkpoint = checkpoint
		done(err)
	})
}

func (o *opener) readMoves(done func(error)) {
	j, record := o.n.journal, o.writer.record
	j.MovesOut(o.name, record.Out, func(out []journal.Move, err error) {
		if err != nil {
			done(err)
			return
		}
		j.MovesIn(o.name, record.In, func(in []journal.Move, err error) {
			o.moves = slices.Concat(out, in)
			slices.SortFunc(o.moves, func(a, b journal.Move) int { return cmp.Compare(a.Seq, b.Seq) })
			done(err)
		})
	})
}

// restore fills the room with its checkpoint, less what has left since, and queues what has come since.
func (o *opener) restore(done func(error)) {
	n := o.n
	var err error
	o.world, err = n.server.NewRoom(o.name, o.Room)
	if err != nil {
		done(err)
		return
	}
	arrivals, left := replay(o.name, &o.checkpoint, o.moves)
	for _, d := range slices.Concat(o.writer.record.Left, left) {
		o.left[d.Secret] = departure{d.To, n.loop.Now()}
	}
	if o.writer.record.Interrupted {
		// Its players may have been sent events there, even those whose client never came.
		o.checkpoint.Transfer.MarkInterrupted()
		for i := range arrivals {
			arrivals[i].Transfer.MarkInterrupted()
		}
	}
	o.writer.changes++
	o.inbound.taken, o.inbound.queued = o.writer.record.In, o.writer.record.In
	if !o.restored {
		loop.Each(arrivals, o.deliver, done)
		return
	}
	n.loop.Work(func() {
		err = o.world.Restore(o.checkpoint.Transfer)
		for _, e := range o.checkpoint.Events {
			o.sendToItself(e)
		}
	}, func() {
		if err != nil {
			done(fmt.Errorf("its checkpoint: %w", err))
			return
		}
		loop.Each(arrivals, o.deliver, done)
	})
}

// replay removes what left a room from the checkpoint, or from the arrival, that brought it there.
// moves must be in the order written. It returns those that are arrivals, and where players went.
func replay(room string, checkpoint *journal.Checkpoint, moves []journal.Move) (arrivals []journal.Move, left []journal.Departure) {
	entityFrom, playerFrom := map[netid.ID]*session.Transfer{}, map[session.Hash]*session.Transfer{}
	left = checkpoint.Left
	checkpoint.Transfer.Skip = map[netid.ID]bool{}
	for i := range moves {
		transfer := &moves[i].Transfer
		if moves[i].To == room {
			transfer.Skip = map[netid.ID]bool{}
			for _, id := range transfer.IDs {
				entityFrom[id] = transfer
			}
			for _, player := range transfer.Players {
				playerFrom[player.Secret] = transfer
			}
			continue
		}
		for _, id := range transfer.IDs {
			cmp.Or(entityFrom[id], &checkpoint.Transfer).Skip[id] = true
		}
		for _, player := range transfer.Players {
			source := cmp.Or(playerFrom[player.Secret], &checkpoint.Transfer)
			source.Players = slices.DeleteFunc(source.Players, func(p session.Player) bool { return p.Secret == player.Secret })
			left = append(left, journal.Departure{Secret: player.Secret, To: moves[i].To})
		}
	}
	return slices.DeleteFunc(moves, func(m journal.Move) bool { return m.To != room }), left
}

func (o *opener) setUp(done func(error)) {
	n := o.n
	ctx, cancel := context.WithCancel(n.ctx)
	o.cancel = cancel
	var err error
	n.loop.Work(func() {
		defer func() {
			if problem := recover(); problem != nil {
				n.logger.Error("reckon: room panicked", "room", o.name, "panic", problem)
				err = errors.New("it could not be set up")
			}
		}()
		o.step, err = n.config.Open(ctx, o.Room)
	}, func() {
		if err != nil {
			err = fmt.Errorf("%w: %s", session.ErrNoRoom, err.Error())
		}
		o.writer.due = n.loop.Now().Add(o.every)
		done(err)
	})
}

// firstCheckpoint saves a new room before anything can leave it. Otherwise a crash would have the
// game set it up afresh, and spawn again what has moved out.
func (o *opener) firstCheckpoint(done func(error)) {
	if !o.claim.Durable || o.restored {
		done(nil)
		return
	}
	finish := func(err error) {
		if err != nil {
			err = fmt.Errorf("%w: its first checkpoint failed: %s", session.ErrNoRoom, err.Error())
		}
		done(err)
	}
	o.whenWritten(func() { // the game's Open may have sent events
		s := o.snapshot(true)
		s.out = o.writer.record.Out
		o.captureAndUpload(s, func(record journal.Room, err error) {
			if err != nil {
				finish(err)
				return
			}
			o.commit(record, finish)
		})
	})
}

// abandon undoes an open that failed.
func (r *Room) abandon(cause error) {
	n := r.n
	if r.cancel != nil {
		r.cancel()
	}
	if r.world != nil {
		for _, player := range r.world.Evacuate() {
			player.Close(transport.ErrTimeout)
		}
	}
	// If the release is not stored, requests still come here, and this server claims the room again.
	forget := func(error) {
		r.state = released
		delete(n.rooms, r.name)
		r.wakeAwaiting(cause)
		n.leaveIfDrained()
	}
	if r.writer.chain == nil {
		forget(nil)
		return
	}
	n.log(slog.LevelWarn, "a room could not be opened", "room", r.name, "error", cause)
	r.whenWritten(func() {
		record := r.writer.record
		record.Server, record.Closed = 0, errors.Is(cause, session.ErrNoRoom)
		r.commit(record, forget)
	})
}

package node

import (
	"log/slog"
	"slices"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
)

// inbound is how far a room has got with the moves that are stored for it. Each move passes two
// cursors, which are sequence numbers: it is queued for the next tick, and then taken in by it. A
// checkpoint records the second.
type inbound struct {
	queued, taken uint64

	waiting    []func(error) // the calls of collect that have not ended; while there are any, a read is under way
	missed     bool          // lookForArrivals was called while the room was opening
	cancelPoll func()
}

// startCollecting has an open room look regularly for moves that nobody has told it of.
func (r *Room) startCollecting() {
	if r.inbound.missed {
		r.lookForArrivals()
	}
	r.inbound.missed = true // as far as it knows, by the next time
	r.inbound.cancelPoll = r.n.loop.After(SurveyInterval, r.startCollecting)
}

func (r *Room) lookForArrivals() {
	if r.state == opening {
		r.inbound.missed = true
		return
	}
	r.collect(func(err error) {
		if loop.IsFinal(err) && r.isOpen() {
			r.n.log(slog.LevelError, "this server cannot read something that was sent to a room, so later moves and events to that room are on hold", "room", r.name, "error", err)
		}
	})
}

// collect queues all the moves that were stored for the room before the call.
func (r *Room) collect(done func(error)) {
	r.inbound.waiting = append(r.inbound.waiting, done)
	if len(r.inbound.waiting) == 1 {
		r.fetch()
	}
}

// fetch reads the next move. Finding none satisfies only the calls that were made before this read.
func (r *Room) fetch() {
	in := &r.inbound
	served := len(in.waiting)
	finish := func(err error) {
		finished := in.waiting[:served]
		in.waiting = slices.Clone(in.waiting[served:])
		if len(in.waiting) > 0 {
			r.fetch()
		}
		for _, done := range finished {
			done(err)
		}
	}
	r.n.journal.NextMoveIn(r.name, in.queued, func(move journal.Move, err error) {
		if err == nil && !r.isOpen() {
			err = errLeaving
		}
		if err != nil || move.Seq == 0 {
			finish(err)
			return
		}
		r.n.trace("fetched")
		r.deliver(move, func(err error) {
			if err != nil {
				finish(err)
			} else {
				r.fetch()
			}
		})
	})
}

// deliver queues a move for the room's next tick.
func (r *Room) deliver(move journal.Move, done func(error)) {
	n := r.n
	// A move that is being replayed has Skip set, and its structs may have moved on since.
	if from := n.rooms[move.From]; from != nil && move.Transfer.Skip == nil {
		move.Transfer.Live = from.live[move.Prior]
		delete(from.live, move.Prior)
	}
	taken := n.loop.Then(nil, func() {
		r.inbound.taken = move.Seq
		r.writer.changes++
		n.trace("arrived")
	})
	var err error
	n.loop.Work(func() {
		if move.Event == "" {
			err = r.world.Deliver(move.Transfer, taken)
			return
		}
		r.world.Post(func() {
			taken()
			r.dispatch(move.Event, move.From, move.Body)
		})
	}, func() {
		if err != nil {
			done(loop.Final(err))
			return
		}
		r.inbound.queued = move.Seq
		done(nil)
	})
}

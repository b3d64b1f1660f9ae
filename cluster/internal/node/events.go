package node

import (
	"fmt"
	"log/slog"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/transport"
)

const broadcastSubject = "all"

var errBacklog = fmt.Errorf("%w: %d events are waiting for NATS", transport.ErrQueueFull, loop.MaxQueued)

type broadcast struct {
	Event string `msgpack:"event"`
	From  string `msgpack:"from"`
	Body  []byte `msgpack:"body"`
}

// Logger returns the server's logger.
func (r *Room) Logger() *slog.Logger { return r.n.logger }

// HandleEvent sets the function that takes an event in this room.
func (r *Room) HandleEvent(event string, f func(from string, body []byte)) { r.handlers[event] = f }

// HandleUndelivered sets the function that takes back an event for a room that is not there.
func (r *Room) HandleUndelivered(event string, f func(to string, body []byte)) {
	r.undelivered[event] = f
}

// dispatch runs on the room's goroutine.
func (r *Room) dispatch(event, from string, body []byte) {
	if handle := r.handlers[event]; handle != nil {
		handle(from, body)
	}
}

// giveBack runs on the room's goroutine. With no function to take the events of a name, the first is logged.
func (r *Room) giveBack(move journal.Move) {
	if r.undelivered[move.Event] == nil {
		r.Logger().Warn("reckon: an event was sent to a room that is closed or was never opened: to get such events back, use OnUndelivered", "event", move.Event, "room", r.name, "to", move.To)
		r.undelivered[move.Event] = func(string, []byte) {}
	}
	r.undelivered[move.Event](move.To, move.Body)
}

// SendEvent queues an event for another room. It is stored as a move, so it arrives once and in order.
func (r *Room) SendEvent(event, to string, body []byte) (err error) {
	if _, err := r.n.plan(to); err != nil {
		return err
	}
	if to == r.name {
		r.sendToItself(journal.Event{Name: event, Body: body})
		return nil
	}
	r.n.loop.Do(func() {
		if r.writer.length() >= loop.MaxQueued {
			err = errBacklog
			return
		}
		r.writer.changes++
		r.writer.add(func(next func()) { r.storeEvent(journal.Move{To: to, Event: event, Body: body}, next) })
	})
	return err
}

// sendToItself has the room's next tick handle an event. Until then it is part of the room's checkpoints.
func (r *Room) sendToItself(e journal.Event) {
	r.ownEvents = append(r.ownEvents, e)
	r.world.Post(func() {
		r.ownEvents = r.ownEvents[1:]
		r.dispatch(e.Name, r.name, e.Body)
	})
}

// storeEvent gives an event back if its room is closed or was never opened.
func (r *Room) storeEvent(move journal.Move, done func()) {
	n := r.n
	read := func(done func(journal.Room, error)) { n.journal.Room(loop.Never, move.To, done) }
	answered := n.journal.Timed(r.name, func(error) {}) // a checkpoint may wait behind this read
	loop.Retry(n.loop, loop.Never, read, func(target journal.Room, err error) {
		answered(err)
		if err != nil || target.Seq == 0 || target.Closed {
			r.world.Post(func() { r.giveBack(move) })
			done()
			return
		}
		r.writer.chain.Move(move, r.fenced(func(err error) {
			if err == nil {
				n.announceMove(move.To, func() {})
			}
			done()
		}))
	})
}

// BroadcastEvent queues an event for every room that is running. It arrives at most once.
func (r *Room) BroadcastEvent(event string, body []byte) error {
	n := r.n
	data, err := journal.Encode(broadcast{event, r.name, body})
	if err != nil {
		return err
	}
	n.loop.Do(func() {
		if !n.lease.linked || !r.owned() || !n.mayRun(true) {
			err = errNATSAway
		} else if !n.loop.Publish(broadcastSubject, data) {
			err = errBacklog
		}
	})
	return err
}

// receiveBroadcast is called outside the loop.
func (n *Node) receiveBroadcast(data []byte, _ func([]byte)) {
	var b broadcast
	if journal.Decode(data, &b) != nil {
		return
	}
	n.loop.Do(func() {
		for _, r := range n.sortedRooms() {
			if r.isOpen() {
				_ = r.world.Do(func() { r.dispatch(b.Event, b.From, b.Body) }) // a room that is full misses it
			}
		}
	})
}

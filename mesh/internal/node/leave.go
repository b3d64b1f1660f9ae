package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
)

const (
	// successorWait is how long a host that quits plays on for a member that is about to be a successor.
	successorWait = 3 * time.Second
	// handoverWait is how long it then waits for that successor to say that it is the host.
	handoverWait = 5 * time.Second
)

// quit is the state of a host that is leaving.
//
//	stage         ends when
//	choosing      there is a successor, or no hope of one
//	stopping      the room has made its last tick
//	handing over  the successor's first heartbeat comes, which ends the term; or, with no successor, the
//	              clients have had their last events
type quit struct {
	since time.Time // when the stage began
	heir  *member   // to which the game has been handed over, or nil
	done  bool      // the room has stopped
}

// departure is the state of a member that has left, and is letting its last messages arrive.
type departure struct {
	err      error // nil until it leaves
	at       time.Time
	endsGame bool
	told     bool // the request to the directory has been sent
	request  requestSlot
	failure  error // why the game did not go on as it should have
}

// Leave begins to leave the game. A host first hands it over, or ends it. Step says when that is done.
func (n *Node) Leave() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.host == nil {
		n.leave(transport.ErrClosed)
	} else if n.host.quit == nil {
		n.host.quit = &quit{since: n.now}
		n.closeSeats(transport.ErrClosed)
	}
}

// LeaveError returns why a host that has left could not hand the game over, or nil.
func (n *Node) LeaveError() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.departure.failure
}

// heir returns the successor to hand over to, or nil.
func (n *Node) heir() (best *member) {
	for _, id := range n.host.listed {
		m := n.member(id)
		if m == nil || !n.eligible(m) || !m.standby.follows || m.standby.base == nil {
			continue
		}
		// One that has missed several heartbeats may have just died.
		if best == nil || m.standby.heartbeat > best.standby.heartbeat+2 {
			best = m
		}
	}
	return best
}

// mayYetSucceed reports whether a member that is not a successor may be one within moments.
func (n *Node) mayYetSucceed() bool {
	h := n.host
	if n.config.MaySucceed == nil || !n.directory.reachable && len(h.listed) == 0 {
		return false
	}
	return !h.askedAt.After(h.quit.since) || slices.ContainsFunc(n.members, func(m *member) bool { return n.eligible(m) && !n.silent(m) })
}

func (n *Node) continueQuitting() {
	h := n.host
	if h.quit == nil { // The room has stopped by itself.
		h.quit = &quit{since: n.now}
	}
	q, room := h.quit, h.room
	if room.stopped && !q.done {
		q.done, q.since = true, n.now
	}
	waited := n.now.Sub(q.since)
	switch {
	case !q.done && room.stop != keepRunning:
		if waited > successorWait+handoverWait {
			n.fail(fmt.Errorf("%w: the room did not finish its tick", transport.ErrTimeout))
		}
	case !q.done && n.heir() != nil:
		room.stop = stopForHandover
	case !q.done && waited < successorWait && n.mayYetSucceed():
	case !q.done:
		room.stop = stopForGood
		if rivals, _ := n.rivals(); len(rivals) > 0 {
			room.stop = stopForHandover // They can still claim the game.
		}
	case room.err != nil:
		n.departure.endsGame = len(h.required) == 0
		n.leave(fmt.Errorf("mesh: the room: %w", room.err))
	case room.closed || room.stop == stopForGood:
		if n.playersDrained() || waited > lingerTime {
			n.departure.endsGame = true
			n.leave(endedBy(room))
		}
	case q.heir != nil && q.heir.farewell != nil && q.heir.farewell.Term == n.lineup.Term:
		q.heir = nil // It left before the handover reached it.
	case q.heir == nil && !n.handOver():
		rivals, _ := n.rivals()
		n.departure.endsGame = len(rivals) == 0
		n.fail(fmt.Errorf("%w: no successor is connected", ErrNotMember))
	case waited > handoverWait:
		n.fail(fmt.Errorf("%w: the successor did not answer", transport.ErrTimeout))
	}
}

func endedBy(room *Room) error {
	if room.closed && room.stop == keepRunning {
		return ErrEnded
	}
	return transport.ErrClosed
}

// fail leaves a game that could not be handed over.
func (n *Node) fail(why error) {
	n.departure.failure = fmt.Errorf("mesh: the game was not handed over: %w", why)
	n.leave(transport.ErrClosed)
}

// handOver sends a successor the stopped room and the next term. It reports false if there is none.
func (n *Node) handOver() bool {
	h, heir := n.host, n.heir()
	if heir == nil {
		return false
	}
	if final := h.room.final; final != nil {
		if d, err := compress(final, heir.standby.base); err != nil || !heir.send(message{Checkpoint: d}, inOrder) {
			n.departure.failure = fmt.Errorf("mesh: the game goes back to its last checkpoint: %w", transport.ErrQueueFull)
		}
	}
	next := rendezvous.Lineup{Term: n.lineup.Term, Host: heir.ID, Successors: without(h.required, heir.ID), Locked: n.lineup.Locked}
	next.Term.Handovers++
	h.quit.heir = heir
	return heir.send(message{Handover: &handover{Lineup: next, Listed: without(h.listed, heir.ID), Kicked: n.kicked(), Bans: h.bans}}, inOrder)
}

// leave ends this member's part in the game, for a reason that the game is told.
func (n *Node) leave(reason error) {
	d := &n.departure
	if d.err != nil {
		return
	}
	n.emit(Event{Kind: Closed, Err: reason})
	d.err, d.at = reason, n.now
	n.stopHosting()
	n.closeSeats(reason)
	n.turnPlayersAway()
	for _, m := range n.members {
		m.send(message{Farewell: &farewell{Term: n.lineup.Term, End: d.endsGame}}, surely)
		n.unlink(m, transport.ErrClosed)
	}
}

// finishLeaving reports true once the others and then the directory have been told, or have had their time.
// The directory comes last, since the others stop listening to a member that it no longer lists.
func (n *Node) finishLeaving() bool {
	d, waited := &n.departure, n.now.Sub(n.departure.at)
	delivered := len(n.closing) == 0 && !slices.ContainsFunc(n.seats, func(s *Seat) bool { return s.conn.Stats().Queued > 0 })
	if !d.told && (delivered && n.rooms == 0 || waited > lingerTime) {
		request := rendezvous.Request{Op: rendezvous.Leave}
		if d.endsGame {
			n.lineup.Version++
			request = rendezvous.Request{Op: rendezvous.Update, Lineup: n.lineup, End: true}
		}
		d.told, d.at = true, n.now
		n.call(&d.request, request, nil)
		return false
	}
	if !d.told || d.request.busy && waited < lingerTime/2 {
		return false
	}
	_ = n.listener.Close() // Nothing could be done about a failure.
	return true
}

package node

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/session"
)

// maxForwards is through how many rooms a player who has moved on is followed.
const maxForwards = 8

// track is reach, but follows the request's session to the room that it is now in.
func (n *Node) track(r request, forwards int, done func(answer reply, room string, err error)) {
	if forwards == 0 {
		done(reply{}, r.Room, errSessionEnded)
		return
	}
	ask := func() {
		n.reach(loop.Never, r, func(answer reply, err error) {
			if err != nil || answer.Forward == nil {
				done(answer, r.Room, err)
				return
			}
			r.Room = *answer.Forward
			n.track(r, forwards-1, done)
		})
	}
	if r.Secret == (session.Hash{}) || n.hints[r.Room] != 0 && !n.anyMemberIsDead() {
		ask()
		return
	}
	n.journal.Room(loop.Never, r.Room, func(record journal.Room, err error) {
		owner := n.members[record.Server]
		// Nobody reopens a room without checkpoints on a dead server until Outage has passed, which is
		// longer than the player's new room waits. A closed room is not opened again just to be asked.
		dead := !record.Durable && owner != nil && owner.Phase == journal.Dead
		if err != nil || !dead && !record.Closed {
			ask()
			return
		}
		n.findDeparture(record, r.Secret, func(to string, found bool) {
			if !found {
				ask()
				return
			}
			n.trackPast(r, to, forwards, func(answer reply, room string, err error) {
				if err != nil && record.Closed {
					ask() // The player may have been on its way back when the room closed.
				} else {
					done(answer, room, err)
				}
			})
		})
	})
}

// trackPast looks for a session beyond a room that cannot be asked. Not finding it proves nothing,
// since the player may have gone back to that room, and the room may still be running.
func (n *Node) trackPast(r request, to string, forwards int, done func(reply, string, error)) {
	silent := r.Room
	r.Room = to
	n.track(r, forwards-1, func(answer reply, room string, err error) {
		if err != nil || !answer.Known {
			answer, room, err = reply{}, silent, fmt.Errorf("%w: the server of room %q does not answer", ErrUnavailable, silent)
		}
		done(answer, room, err)
	})
}

// findDeparture reads from the journal where a player went, for a room that cannot be asked. The room's
// record lists the departures that it reflects, since Tidy may delete their moves.
func (n *Node) findDeparture(record journal.Room, secret session.Hash, done func(to string, found bool)) {
	n.journal.MovesOut(record.Name, record.Out, func(moves []journal.Move, _ error) { // those that could be read are enough to try
		for _, move := range slices.Backward(moves) {
			if slices.ContainsFunc(move.Transfer.Players, func(p session.Player) bool { return p.Secret == secret }) {
				done(move.To, true)
				return
			}
		}
		done(record.Destination(secret))
	})
}

func (n *Node) anyMemberIsDead() bool {
	for _, m := range n.members {
		if m.Phase == journal.Dead {
			return true
		}
	}
	return false
}

package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/transport"
)

// plan returns how often a room is checkpointed, or an error if there can be no such room. It is
// safe outside the loop too.
func (n *Node) plan(room string) (every time.Duration, err error) {
	if len(room) > session.MaxRoomName {
		err = fmt.Errorf("a room's name can have at most %d bytes", session.MaxRoomName)
	} else if n.config.Plan != nil {
		every, err = n.config.Plan(room)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %s", session.ErrNoRoom, err.Error())
	}
	return every, nil
}

// OpenRoom has a room opened on some server, unless it is open already.
func (n *Node) OpenRoom(room string, timeout time.Duration, done func(error)) {
	n.loop.Do(func() {
		n.reach(n.loop.Within(loop.Never, timeout), request{Room: room}, func(_ reply, err error) { done(err) })
	})
}

// reach puts a request to a room's owner, after placing the room if it has none. It tries for at
// most session.Wait.
func (n *Node) reach(by loop.Deadline, r request, done func(reply, error)) {
	if _, err := n.plan(r.Room); err != nil {
		done(reply{}, err)
		return
	}
	by = n.loop.Within(by, session.Wait)
	unfit := map[uint64]error{} // the servers whose types cannot hold what is in the room
	loop.Retry(n.loop, by, func(done func(reply, error)) {
		n.locate(by, r.Room, unfit, func(server uint64, err error) {
			if err != nil {
				done(reply{}, err)
				return
			}
			n.ask(by, server, r, func(answer reply, err error) {
				if err == nil {
					n.hints[r.Room] = server
				} else {
					delete(n.hints, r.Room)
				}
				if errors.Is(err, session.ErrUnreadable) {
					err = fmt.Errorf("server %d: %s", server, err.Error()) // no longer final: another server may do
					unfit[server] = err
				}
				done(answer, err)
			})
		})
	}, func(answer reply, err error) {
		if err != nil && !loop.IsFinal(err) {
			err = fmt.Errorf("%w: room %q: %w", ErrUnavailable, r.Room, err)
		}
		done(answer, err)
	})
}

// locate yields the server that has a room, or else the one that should.
func (n *Node) locate(by loop.Deadline, room string, unfit map[uint64]error, done func(server uint64, err error)) {
	if hint := n.hints[room]; hint != 0 {
		done(hint, nil)
		return
	}
	n.journal.Room(by, room, func(record journal.Room, err error) {
		if err != nil {
			done(0, err)
			return
		}
		n.isOwned(by, record, func(owned bool, err error) {
			if owned || err != nil {
				done(record.Server, err)
			} else {
				done(n.choose(room, unfit))
			}
		})
	})
}

// dropHints forgets which rooms were found on a server, so that no request waits for it in vain.
func (n *Node) dropHints(server uint64) {
	maps.DeleteFunc(n.hints, func(_ string, hint uint64) bool { return hint == server })
}

// choose returns the server that uses the least of its capacity, of those that are not unfit.
func (n *Node) choose(room string, unfit map[uint64]error) (server uint64, err error) {
	spare := slices.DeleteFunc(n.candidates(), func(s journal.Server) bool { return s.Rooms >= s.MaxRooms || unfit[s.Number] != nil })
	if len(spare) == 0 && len(unfit) > 0 {
		cause := unfit[slices.Min(slices.Collect(maps.Keys(unfit)))]
		return 0, loop.Final(fmt.Errorf("%w: no server can restore room %q: %w", ErrUnavailable, room, cause))
	}
	if len(spare) == 0 {
		return 0, loop.Final(fmt.Errorf("%w: no server has capacity for room %q", transport.ErrFull, room))
	}
	best := slices.MinFunc(spare, func(a, b journal.Server) int { return cmp.Compare(a.Rooms*b.MaxRooms, b.Rooms*a.MaxRooms) })
	if m := n.members[best.Number]; m != nil && m.Rooms+1 < m.MaxRooms {
		m.Rooms++ // an estimate, until its next beat
	}
	return best.Number, nil
}

// isOwned yields whether a room's recorded owner may still be running it.
func (n *Node) isOwned(by loop.Deadline, record journal.Room, done func(bool, error)) {
	if record.Server == 0 {
		done(false, nil)
		return
	}
	n.journal.Server(by, record.Server, func(owner journal.Server, err error) {
		if err != nil {
			done(false, err)
			return
		}
		n.learn(owner)
		done(owner.Holds(record), nil)
	})
}

package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
)

const (
	heartbeatInterval     = 100 * time.Millisecond // to successors
	slowHeartbeatInterval = 400 * time.Millisecond // to the other members
	// leaseTime is how long the host relies on a promise, from when it sent the heartbeat. It allows for
	// clocks whose rates differ by a tenth.
	leaseTime = promiseTime * 9 / 10
)

// host is the state of a member during one term as the host. The Node's lineup is then the latest that it
// has proposed to the directory.
type host struct {
	room  *Room
	since time.Time

	// A request that has had no answer may yet take effect. So the successors in the record are somewhere
	// between listed and required. These slices are replaced, never changed.
	required, listed []uint32
	recorded         bool // the record has the proposed lineup

	heartbeats uint64        // the number of the latest
	sentAt     [64]time.Time // by their number, as a ring
	told       []uint32      // the successors in the latest

	absence   *rendezvous.Absence // set if the directory has forgotten the game
	absenceAt uint64              // heartbeats, when that was learned

	bans []string // identities that have been kicked, and that the record may not have yet

	askedAt time.Time // when the game last said who may succeed
	quit    *quit     // nil until the game asks to leave
}

// beginHosting starts a term, from a checkpoint unless the game is new.
func (n *Node) beginHosting(lineup rendezvous.Lineup, listed []uint32, from *snapshot) {
	n.adopt(lineup)
	n.follower.checkpoint, n.follower.claiming = nil, false
	n.host = &host{room: newRoom(n, from), since: n.now, required: lineup.Successors, listed: listed, recorded: true}
	for _, m := range n.members {
		inherited := slices.Contains(lineup.Successors, m.ID)
		m.standby, m.heardAt = standby{streaming: inherited, ready: inherited, since: n.now}, n.now
	}
	n.announceHost(n.self)
	n.rooms++
	n.config.Run(n.host.room)
}

// stopHosting ends this member's term, if it has one.
func (n *Node) stopHosting() {
	if n.host == nil {
		return
	}
	quitting := n.host.quit != nil
	n.host.room.abandon()
	n.host = nil
	if quitting {
		n.leave(transport.ErrClosed)
	}
}

// lead is one step of the host.
func (n *Node) lead() {
	h := n.host
	h.room.admitPlayers()
	if !h.room.stopped {
		n.chooseSuccessors()
		n.record()
	}
	n.sendHeartbeats()
	switch {
	case h.quit != nil || h.room.stopped:
		n.continueQuitting()
	case h.room.heldFor(n.now) > giveUpAfter && n.now.After(n.settledAt):
		n.leave(fmt.Errorf("%w, or has forgotten the game, so this host cannot tell whether a silent successor has taken over", ErrDirectory))
	}
}

// overdue reports whether a member has been out of reach for too long to keep its place.
func (n *Node) overdue(m *member) bool {
	return n.now.Sub(m.heardAt) > dropAfter+n.config.Replica.Grace && n.directory.reachable && n.now.After(n.settledAt)
}

func (n *Node) sendHeartbeats() {
	h := n.host
	changed := h.heartbeats == 0 || !slices.Equal(h.told, h.required)
	if !changed && n.now.Sub(h.sentAt[h.heartbeats%uint64(len(h.sentAt))]) < heartbeatInterval {
		return
	}
	h.heartbeats++
	h.sentAt[h.heartbeats%uint64(len(h.sentAt))], h.told = n.now, h.required
	beat := heartbeat{Number: h.heartbeats, Lineup: n.lineup, Paused: !h.room.playing()}
	beat.Lineup.Successors = h.required
	for _, m := range n.members {
		s := &m.standby
		switch {
		case changed:
			m.send(message{Heartbeat: &beat}, surely)
		case s.streaming || !s.follows || slices.Contains(h.required, m.ID) || h.heartbeats%uint64(slowHeartbeatInterval/heartbeatInterval) == 0:
			m.send(message{Heartbeat: &beat}, atOnce)
		}
	}
}

func (n *Node) handleAck(from *member, a *ack) {
	h, s := n.host, &from.standby
	if h == nil || a.Term != n.lineup.Term || a.Heartbeat == 0 || a.Heartbeat > h.heartbeats {
		return
	}
	if a.Heartbeat > s.heartbeat && h.heartbeats-a.Heartbeat < uint64(len(h.sentAt)) {
		s.heartbeat, s.promisedAt = a.Heartbeat, h.sentAt[a.Heartbeat%uint64(len(h.sentAt))]
	}
	s.follows, s.answeredAt = true, n.now
	s.confirm(n.now, a.Holds, n.lineup.Term, n.config.MaxUndo)
}

// rivals returns the successors that could still take the game over. It reports false if one of them is
// not known to this member.
func (n *Node) rivals() (rivals []*member, known bool) {
	for _, id := range n.host.required {
		switch m := n.member(id); {
		case m == nil:
			return nil, false
		case m.farewell == nil || m.farewell.Term.Compare(n.lineup.Term) > 0:
			rivals = append(rivals, m)
		}
	}
	return rivals, true
}

// holdsLease reports whether no other member can be the host at present.
func (n *Node) holdsLease(now time.Time) bool {
	rivals, known := n.rivals()
	return known && !slices.ContainsFunc(rivals, func(m *member) bool { return age(now, m.standby.promisedAt) >= leaseTime })
}

// age is the longer of what the monotonic clock and the wall clock say, since on most systems the
// monotonic one stops while the machine sleeps.
func age(now, then time.Time) time.Duration {
	return max(now.Sub(then), now.Round(0).Sub(then.Round(0)))
}

// record has the directory take the proposed lineup, and remove the members that have gone.
func (n *Node) record() {
	h, slot := n.host, &n.directory.write
	if !slot.free(n.now) {
		return
	}
	if h.absence != nil {
		n.restoreRecord()
		return
	}
	var remove []uint32
	for _, m := range n.members {
		if (m.removed || n.overdue(m)) && n.game.Member(m.ID) != nil {
			remove = append(remove, m.ID)
		}
	}
	if h.recorded && remove != nil {
		n.propose(n.lineup.Successors)
	}
	if !h.recorded {
		n.call(slot, rendezvous.Request{Op: rendezvous.Update, Lineup: n.lineup, Remove: remove, Ban: h.bans}, nil)
	}
}

// propose makes a new version of the lineup, for record to send.
func (n *Node) propose(successors []uint32) {
	h := n.host
	n.lineup.Version++
	n.lineup.Successors, h.recorded = successors, false
	h.required = slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.required, successors))))
	h.listed = slices.DeleteFunc(slices.Clone(h.listed), func(id uint32) bool { return !slices.Contains(successors, id) })
}

// restoreRecord gives the game back to a directory that has forgotten it. A promise made since the record
// was found missing shows that its maker has not taken over, and will not on an answer that is still on
// its way.
func (n *Node) restoreRecord() {
	h := n.host
	rivals, known := n.rivals()
	if !known || !h.room.opened || slices.ContainsFunc(rivals, func(m *member) bool { return m.standby.heartbeat <= h.absenceAt }) {
		return
	}
	record := n.game.Clone()
	record.Lineup = n.lineup
	n.call(&n.directory.write, rendezvous.Request{Op: rendezvous.Restore, Secret: h.room.secret, Record: record, Absence: *h.absence}, nil)
	h.absence = nil
}

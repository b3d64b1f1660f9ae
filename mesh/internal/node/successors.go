package node

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
)

const (
	// MaxSuccessors is how many successors a host keeps.
	MaxSuccessors = 2
	// silentAfter is short enough that a host which is in good health has a successor removed before
	// its own lease runs out, and before that successor can claim the game.
	silentAfter = 1200 * time.Millisecond
	// A host that has lost most members is likely the one at fault. It gives its successors this long to
	// take over before it has them removed.
	minorityWait = 6 * time.Second
	// relayedAfter is how long a direct path must have been down for its member to count as relayed.
	relayedAfter = 3 * time.Second
	// A member that has not caught up within catchUpTime is passed over for as long.
	catchUpTime = 30 * time.Second
)

// standby is what the host knows of one member as a successor.
//
//	state      entered when                                            sent checkpoints  proposed
//	idle       it is silent, not allowed, or never catches up          no                no
//	streaming  there is a free place, or it falls behind while ready   yes               no
//	ready      it acknowledges a checkpoint in good time               yes               yes
type standby struct {
	allowed    bool      // by the game
	warned     bool      // that its build differs
	follows    bool      // it has answered a heartbeat of this term on the present link
	directAt   time.Time // when it was last reached without a relay
	answeredAt time.Time
	heartbeat  uint64    // the latest that it has answered
	promisedAt time.Time // when that was sent

	streaming, ready bool
	since            time.Time // when it began to stream, or fell behind
	passedOverUntil  time.Time

	base    *snapshot        // the last that was sent on the present link
	unacked []sentCheckpoint // oldest first
	holds   position
}

type sentCheckpoint struct {
	position
	at time.Time
}

func (s *standby) linkEnded() { s.follows, s.base, s.unacked = false, nil, nil }

// confirm notes which checkpoint the member has.
func (s *standby) confirm(now time.Time, holds position, term rendezvous.Term, maxUndo time.Duration) {
	if holds.Term.Compare(term) > 0 || holds.compare(s.holds) < 0 {
		return
	}
	s.holds = holds
	for len(s.unacked) > 0 && s.unacked[0].compare(holds) <= 0 {
		// With the wait for the next checkpoint, that leaves a margin before the room would be put on hold.
		s.ready = s.ready || s.streaming && now.Sub(s.unacked[0].at) <= maxUndo*3/5
		s.unacked = s.unacked[1:]
	}
}

// askWhoMaySucceed calls the game, which may itself call the Node.
func (n *Node) askWhoMaySucceed(now time.Time) {
	n.mu.Lock()
	h := n.host
	due := h != nil && now.Sub(h.askedAt) >= heartbeatInterval
	var members []*member
	if due {
		members = slices.DeleteFunc(slices.Clone(n.members), func(m *member) bool { return !m.linked || m.gone() })
	}
	n.mu.Unlock()
	if !due {
		return
	}
	allowed := slices.DeleteFunc(members, func(m *member) bool { return n.config.MaySucceed == nil || !n.config.MaySucceed(m.Member) })
	n.mu.Lock()
	defer n.mu.Unlock()
	h.askedAt = now
	for _, m := range n.members {
		m.standby.allowed = slices.Contains(allowed, m) && m.Shape == n.self.Shape
		if slices.Contains(allowed, m) && m.Shape != 0 && m.Shape != n.self.Shape && !m.standby.warned {
			m.standby.warned = true
			n.config.Logger.Warn("reckon: a member cannot be a successor, because its version of the game has different types", "member", m.ID)
		}
	}
}

// silent reports whether a member has stopped answering the host.
func (n *Node) silent(m *member) bool {
	return n.now.Sub(later(m.standby.answeredAt, n.host.since)) > silentAfter
}

// inMinority reports whether most members have just fallen silent.
func (n *Node) inMinority() bool {
	answering, lost := 1, 0
	for _, m := range n.members {
		switch {
		case m.gone() || m.standby.answeredAt.IsZero():
		case n.now.Sub(m.standby.answeredAt) < silentAfter-slowHeartbeatInterval:
			answering++
		case n.now.Sub(m.standby.answeredAt) < minorityWait:
			lost++
		}
	}
	return lost > answering
}

// chooseSuccessors decides who is sent checkpoints, and proposes those who keep up with them.
func (n *Node) chooseSuccessors() {
	h := n.host
	if n.inMinority() {
		n.settledAt = n.now.Add(settleTime)
	}
	if h.askedAt.IsZero() {
		return
	}
	// The relay may stop with the directory, and a successor that fell silent then would hold up the game.
	// So members that are reached directly take the places of those that are not.
	direct, relayed, hasDirect := 0, 0, false
	for _, m := range n.members {
		if n.config.Network.Direct(m.ID) {
			m.standby.directAt = n.now
		}
		hasDirect = hasDirect || slices.Contains(h.listed, m.ID) && n.isDirect(m)
	}
	takePlace := func(m *member) bool {
		switch {
		case n.isDirect(m) && direct < MaxSuccessors:
			direct++
		case !n.isDirect(m) && !hasDirect && relayed < MaxSuccessors:
			relayed++
		default:
			return false
		}
		return true
	}
	for _, m := range n.members {
		if m.standby.streaming {
			n.review(m)
		}
		if m.standby.streaming && !takePlace(m) {
			m.standby.streaming, m.standby.ready = false, false
		}
	}
	var ready []uint32
	for _, m := range n.members {
		s := &m.standby
		if !s.streaming && n.eligible(m) && s.follows && !n.silent(m) && takePlace(m) {
			s.streaming, s.since = true, n.now
		}
		// While the directory is away a new successor could not take over, and would be one more to wait for.
		if s.ready && (n.directory.reachable || slices.Contains(h.required, m.ID)) {
			ready = append(ready, m.ID)
		}
	}
	if !slices.Equal(ready, n.lineup.Successors) {
		n.propose(ready)
	}
}

func (n *Node) isDirect(m *member) bool { return n.now.Sub(m.standby.directAt) < relayedAfter }

func (n *Node) eligible(m *member) bool {
	return m.standby.allowed && m.linked && !m.gone() && !n.now.Before(m.standby.passedOverUntil)
}

// review moves a member that is sent checkpoints back to an earlier state, if it has to be.
func (n *Node) review(m *member) {
	s, settled := &m.standby, n.now.After(n.settledAt)
	switch {
	case !n.eligible(m) || settled && n.silent(m):
		s.streaming, s.ready = false, false
	case !settled:
	case s.ready && len(s.unacked) > 0 && n.now.Sub(s.unacked[0].at) > n.config.MaxUndo*6/5:
		s.ready, s.since = false, n.now
	case !s.ready && n.now.Sub(s.since) > catchUpTime:
		s.streaming, s.passedOverUntil = false, n.now.Add(catchUpTime)
		n.config.Logger.Warn("reckon: a member cannot be a successor, because copies of the world reach it too slowly: raise MaxUndo, or shrink the world", "member", m.ID)
	}
}

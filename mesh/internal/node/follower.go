package node

import (
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
)

const (
	// promiseTime is how long after answering a heartbeat a member will not claim the game.
	promiseTime = 2 * time.Second
	// compareAfter is the host's silence after which successors tell each other which checkpoint they have.
	compareAfter = time.Second
	// yieldTime is how much longer a successor waits for one that is better placed.
	yieldTime = 1500 * time.Millisecond
	// dropAfter is how long, beyond the game's grace, a member and its host wait for each other.
	dropAfter = 20 * time.Second
	// giveUpAfter is how long a game may stand still while only the directory can let it go on.
	giveUpAfter = time.Minute
)

// follower is the state of a member that is not the host.
type follower struct {
	heard     bool      // a heartbeat of the present term has come
	heardAt   time.Time // the latest, or when the term became known
	heartbeat uint64    // its number
	paused    bool      // it said that the room stands still
	relayed   bool      // it came through a relay
	announced uint32    // the host that the game was last told of

	promisedUntil time.Time
	claiming      bool // a claim is under way, and no promise has been made since it was sent
	comparedAt    time.Time
	checkpoint    *snapshot // the latest from a host, or nil
}

// adopt makes a later lineup the present one.
func (n *Node) adopt(lineup rendezvous.Lineup) {
	if lineup.Term != n.lineup.Term {
		if n.host != nil && lineup.Host == n.self.ID {
			// This member was handed the game, and then a claim that it had given up on was granted after all.
			// It claims once more, with its own room as the checkpoint.
			n.host.room.reclaimed = true
		}
		n.stopHosting()
		n.follower.heard, n.follower.heardAt, n.follower.heartbeat = false, n.now, 0
	}
	n.lineup = lineup
}

// announceHost tells the game of a host other than the first that it knew.
func (n *Node) announceHost(host rendezvous.Member) {
	if was := n.follower.announced; was != 0 && was != host.ID {
		n.emit(Event{Kind: HostChanged, Member: host})
	}
	n.follower.announced = host.ID
}

func (n *Node) handleHeartbeat(from *member, beat *heartbeat, arrived time.Time) error {
	if err := beat.Lineup.Check(); err != nil || beat.Lineup.Host != from.ID {
		return errors.New("a heartbeat is malformed")
	}
	// Any other member's claim to be the host is believed only once the directory has said so.
	switch order := beat.Lineup.Term.Compare(n.lineup.Term); {
	case order == 0 && from.ID == n.lineup.Host:
	case order > 0 && slices.Contains(n.successors(), from.ID):
	default:
		return nil
	}
	f := &n.follower
	if beat.Lineup.Term == n.lineup.Term && beat.Number <= f.heartbeat {
		return nil
	}
	if beat.Lineup.Compare(n.lineup) >= 0 {
		n.adopt(beat.Lineup)
	}
	f.heard, f.heardAt, f.heartbeat, f.paused = true, n.now, beat.Number, beat.Paused
	f.relayed = !n.config.Network.Direct(from.ID)
	// If this process was frozen after it read the clock, the heartbeat is later than n.now.
	f.promisedUntil, f.claiming = later(f.promisedUntil, later(n.now, arrived).Add(promiseTime)), false
	n.announceHost(from.Member)
	n.acknowledge(from)
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// successors returns those who may be the next host.
func (n *Node) successors() []uint32 {
	if n.host != nil {
		return n.host.required
	}
	return n.lineup.Successors
}

func (n *Node) acknowledge(host *member) {
	a := ack{Term: n.lineup.Term, Heartbeat: n.follower.heartbeat}
	if c := n.follower.checkpoint; c != nil {
		a.Holds = c.position
	}
	host.send(message{Ack: &a}, atOnce)
}

func (n *Node) handleHandover(from *member, h *handover) error {
	if from.ID != n.lineup.Host || h.Lineup.Term.Grant != n.lineup.Term.Grant {
		return nil // The directory has replaced the sender meanwhile.
	}
	if h.Lineup.Check() != nil || h.Lineup.Host != n.self.ID || h.Lineup.Term.Compare(n.lineup.Term) <= 0 ||
		max(len(h.Listed), len(h.Kicked)) > rendezvous.MaxMembers || len(h.Bans) > rendezvous.MaxBanned || n.follower.checkpoint == nil {
		return errors.New("a handover is malformed")
	}
	n.beginHosting(h.Lineup, h.Listed, n.follower.checkpoint)
	n.host.recorded = false
	n.inheritKicks(h)
	return nil
}

// follow is one step of a member that is not the host.
func (n *Node) follow() {
	f, host := &n.follower, n.member(n.lineup.Host)
	n.turnPlayersAway()
	silence, patience := n.now.Sub(f.heardAt), dropAfter+n.config.Replica.Grace
	if len(n.lineup.Successors) > 0 || n.lineup.Host == n.self.ID {
		patience = max(patience, giveUpAfter)
	}
	switch {
	case host != nil && host.farewell != nil && host.farewell.End && !host.linked:
		n.leave(ErrEnded)
	case n.now.Before(n.settledAt):
	case silence > patience:
		n.leave(ErrHostLost)
	case f.checkpoint == nil:
	case !n.directory.reachable && n.hostIsRelayed(): // The host is likely well, and the relay has stopped with the directory.
	case n.lineup.Host == n.self.ID:
		n.claim() // An earlier claim was granted, and the answer was lost or came too late.
	case silence > compareAfter && slices.Contains(n.lineup.Successors, n.self.ID):
		n.compareCheckpoints()
		if silence > promiseTime+yieldTime || silence > promiseTime && !slices.ContainsFunc(n.members, n.betterPlaced) {
			n.claim()
		}
	}
}

func (n *Node) hostIsRelayed() bool { return n.host == nil && n.follower.heard && n.follower.relayed }

func (n *Node) compareCheckpoints() {
	if n.now.Sub(n.follower.comparedAt) < heartbeatInterval {
		return
	}
	n.follower.comparedAt = n.now
	for _, id := range n.lineup.Successors {
		if m := n.member(id); m != nil {
			m.send(message{Holds: &n.follower.checkpoint.position}, atOnce)
		}
	}
}

// contends reports whether a member is a successor that is alive, and has lost the host too.
func (n *Node) contends(m *member) bool {
	return slices.Contains(n.lineup.Successors, m.ID) && n.now.Sub(m.holdsAt) < compareAfter && !m.gone()
}

// betterPlaced reports whether another successor would undo less play than this one, or as much and
// joined earlier.
func (n *Node) betterPlaced(m *member) bool {
	order := m.holds.compare(n.follower.checkpoint.position)
	return n.contends(m) && (order > 0 || order == 0 && m.ID < n.self.ID)
}

func (n *Node) claim() {
	f := &n.follower
	if !n.now.After(f.promisedUntil) || !n.directory.write.free(n.now) {
		return
	}
	seen := rendezvous.Lineup{Term: n.lineup.Term}
	for _, m := range n.members {
		if n.contends(m) {
			seen.Successors = append(seen.Successors, m.ID)
		}
	}
	f.claiming = true
	n.call(&n.directory.write, rendezvous.Request{Op: rendezvous.Claim, Lineup: seen}, func(reply rendezvous.Reply) {
		if f.claiming && reply.Granted && reply.Game.Lineup.Term == n.lineup.Term && n.host == nil {
			n.beginHosting(reply.Game.Lineup, reply.Game.Lineup.Successors, f.checkpoint)
		}
		f.claiming = false
	})
}

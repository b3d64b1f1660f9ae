package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
)

// SetLocked has the directory refuse new members, or take them again. Only the host can.
func (n *Node) SetLocked(locked bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.host == nil {
		return ErrNotHost
	}
	if n.lineup.Locked != locked {
		n.propose(n.lineup.Successors)
		n.lineup.Locked = locked
	}
	return nil
}

// Kick removes a member from the game, and bans its identity. Only the host can.
func (n *Node) Kick(id uint32, why string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := n.member(id)
	switch {
	case n.host == nil:
		return ErrNotHost
	case m == nil || m.gone():
		return fmt.Errorf("%w: %d", ErrNotMember, id)
	}
	err := kickError(why)
	m.send(message{Kick: &kickNotice{why[:min(len(why), reason.MaxText)]}}, surely)
	n.markGone(m, err)
	if h := n.host; len(h.bans) < rendezvous.MaxBanned {
		h.bans = append(slices.Clip(h.bans), m.Identity)
		n.propose(n.lineup.Successors)
	}
	for _, p := range m.players {
		p.Close(err)
	}
	return nil
}

// kicked returns the members that have been kicked, and that the record still lists.
func (n *Node) kicked() (ids []uint32) {
	for _, m := range n.members {
		if errors.Is(m.reason, transport.ErrKicked) && n.game.Member(m.ID) != nil {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// inheritKicks has a new host finish the last one's.
func (n *Node) inheritKicks(h *handover) {
	n.host.bans = h.Bans
	for _, m := range n.members {
		if slices.Contains(h.Kicked, m.ID) {
			n.markGone(m, transport.ErrKicked)
		}
	}
}

// kickError makes the host's words safe to print, as a transport does.
func kickError(why string) error {
	return reason.Parse(reason.Append(nil, fmt.Errorf("%w: %s", transport.ErrKicked, why)))
}

package server

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// move is the game's request to take a peer or an entity to another room. It implements
// session.Move. It waits for the end of the tick, so that the game is done with its structs before
// another goroutine gets them.
type move struct {
	from   *Room
	peer   *Peer    // nil if an entity moves
	entity netid.ID // None if a peer moves
	to     string
	done   func(error)
	listed []world.Record  // by the last call of Contents
	roots  []*world.Entity // all of those descend from these
}

// Move asks for the peer, and what it owns, to go to another room at the end of this tick.
func (p *Peer) Move(room string, done func(error)) {
	p.room.moves = append(p.room.moves, &move{from: p.room, peer: p, to: room, done: done})
}

// Move asks for an entity and its children to go to another room at the end of this tick.
func (r *Room) Move(id netid.ID, room string, done func(error)) {
	r.moves = append(r.moves, &move{from: r, entity: id, to: room, done: done})
}

// runMoves offers each move to the Lease, and keeps those that have to wait.
func (r *Room) runMoves() {
	moves := r.moves
	r.moves = nil
	for _, m := range moves {
		waiting := r.lease.Move(m)
		if waiting {
			r.moves = append(r.moves, m)
		}
	}
}

// FailMoves tells the game that the moves which wait will not be made. The room must have been evacuated.
func (r *Room) FailMoves() { r.runMoves() }

func (m *move) Destination() string { return m.to }

func (m *move) Subject() session.Subject {
	if m.peer != nil {
		return session.Subject{Session: m.peer.session}
	}
	return session.Subject{Entity: m.entity}
}

func (m *move) Contents() (a session.Arrival, err error) {
	if p := m.peer; p != nil {
		if !p.Connected() {
			return a, session.ErrNotJoined
		}
		a.Session, a.Data, m.roots = p.session, p.Data, p.ownedRoots()
	} else if e := m.from.world.Get(m.entity); e != nil {
		m.roots = []*world.Entity{e}
	} else {
		return a, fmt.Errorf("%w: %v", rpc.ErrNoEntity, m.entity)
	}
	if m.to == m.from.name {
		return a, fmt.Errorf("it is in room %q already", m.to)
	}
	for _, root := range m.roots {
		staying := map[*world.Entity]bool{}
		for _, passenger := range m.passengers(root) {
			for _, e := range passenger.Family(nil) {
				staying[e] = true
			}
		}
		for _, e := range root.Family(nil) {
			if staying[e] {
				continue
			}
			a.Entities = append(a.Entities, e.Record())
			a.Owned = append(a.Owned, m.peer != nil && e.Owner == &m.peer.player)
		}
	}
	m.listed = a.Entities
	return a, nil
}

// passengers returns the entities of other peers that ride on roots, and stay behind.
func (m *move) passengers(roots ...*world.Entity) []*world.Entity {
	if m.peer == nil {
		return nil
	}
	return m.peer.passengers(roots)
}

func (m *move) MoveLocally() error {
	a, err := m.Contents()
	if err != nil {
		return err
	}
	to, err := m.from.server.sessions.Reassign(a.Session, m.from.inbox, m.to)
	if err != nil {
		return err
	}
	// The other room gets the arrival only after OnLeave is done with it, and even if that panics.
	defer func() {
		if m.peer != nil {
			a.Data = m.peer.Data
		}
		to.Post(session.Job{Arrival: &a})
	}()
	m.Remove()
	return nil
}

func (m *move) Remove() (data any) {
	if m.peer != nil {
		m.from.entityEvents.sendByRule(m.peer)
	}
	for _, passenger := range m.passengers(m.roots...) {
		m.from.world.Detach(passenger)
	}
	for _, root := range m.roots {
		if root.Attached() {
			// Its parent stays behind. OnLeave finds it detached, and can still set its position.
			m.from.world.Detach(root)
			m.listed[slices.IndexFunc(m.listed, func(r world.Record) bool { return r.ID == root.ID })].Attached = nil
		}
		m.from.remove(root, false)
	}
	if m.peer == nil {
		return nil
	}
	m.peer.leave(session.ErrMoved)
	return m.peer.Data
}

func (m *move) Finish(err error) {
	if m.done != nil {
		m.done(err)
	} else if err != nil {
		m.from.server.config.Logger.Warn("reckon: a move failed", "room", m.from.name, "error", err)
	}
}

// isPassenger reports whether e is attached to its parent, and belongs to a peer other than p.
func (p *Peer) isPassenger(e *world.Entity) bool {
	return e.Attached() && e.Owner != nil && e.Owner != &p.player
}

// passengers returns the topmost descendants of roots that are passengers. A player who leaves must not take
// another player's character along.
func (p *Peer) passengers(roots []*world.Entity) (found []*world.Entity) {
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		for _, child := range queue[0].Children {
			if p.isPassenger(child) {
				found = append(found, child)
			} else {
				queue = append(queue, child)
			}
		}
	}
	return found
}

// ownedRoots returns the peer's entities that do not leave as a descendant of another that the peer owns.
func (p *Peer) ownedRoots() []*world.Entity {
	return slices.DeleteFunc(slices.Clone(p.player.Owned), func(e *world.Entity) bool {
		for ancestor := e.Parent; ancestor != nil && !p.isPassenger(ancestor); ancestor = ancestor.Parent {
			if ancestor.Owner == &p.player {
				return true
			}
		}
		return false
	})
}

package replica

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// move waits for the end of the tick, so that the game is done with its structs before another
// goroutine gets them.
type move struct {
	peer   *Peer // or else
	entity netid.ID
	room   string
	done   func(error)
}

// Move sends the peer to another room at the end of this tick, on the same connection, with the
// entities that it owns and their children. They keep their IDs and all of their state, and this
// room must not touch their structs, nor the peer's Data, after OnLeave. It leaves here with
// ErrMoved, and then joins there.
//
// done, if not nil, is told the outcome on this room's goroutine. After an error, all is still here.
// Otherwise a function that done gives to the other room's Do finds all of it there.
func (p *Peer) Move(room string, done func(error)) {
	p.m.moves = append(p.m.moves, move{peer: p, room: room, done: done})
}

// Move sends an entity and its children to another room, as Peer.Move does. They arrive with no
// owner.
func (m *Manager) Move(id netid.ID, room string, done func(error)) {
	m.moves = append(m.moves, move{entity: id, room: room, done: done})
}

func (m *Manager) runMoves() {
	moves := m.moves
	m.moves = nil
	for _, mv := range moves {
		err := m.runMove(mv)
		if mv.done != nil {
			mv.done(err)
		} else if err != nil {
			m.rooms.config.Logger.Warn("reckon: a move failed", "room", m.name, "error", err)
		}
	}
}

func (m *Manager) runMove(mv move) error {
	var a arrival
	var heads []*world.Entity
	if p := mv.peer; p != nil {
		if !p.Connected() {
			return ErrNotJoined
		}
		a.session, heads = p.session, p.heads()
	} else if e := m.world.Get(mv.entity); e != nil {
		heads = append(heads, e)
	} else {
		return fmt.Errorf("%w: %v", ErrNoEntity, mv.entity)
	}
	for _, head := range heads {
		for _, e := range head.Family(nil) {
			a.entities = append(a.entities, e.Record())
			a.owned = append(a.owned, mv.peer != nil && e.Owner == &mv.peer.player)
		}
	}
	to, err := m.rooms.transfer(m, mv.room, a.session)
	if err != nil {
		return err
	}
	// The other room gets it only after OnLeave is done with it, and even if that panics.
	defer func() {
		if mv.peer != nil {
			a.data = mv.peer.Data
		}
		to.inbox.pass(a)
	}()
	for _, head := range heads {
		m.world.Remove(head, false)
	}
	if mv.peer != nil {
		m.leave(mv.peer, ErrMoved)
	}
	return nil
}

// heads returns the peer's entities that have no ancestor of the peer's.
func (p *Peer) heads() []*world.Entity {
	return slices.DeleteFunc(slices.Clone(p.player.Owned), func(e *world.Entity) bool {
		for e = e.Parent; e != nil && e.Owner != &p.player; {
			e = e.Parent
		}
		return e != nil
	})
}

// transfer finds the room to which something moves, and makes the session, if any, that room's.
func (r *Rooms) transfer(from *Manager, name string, s *session) (*Manager, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	to := r.rooms[name]
	switch {
	case from.closed.Load():
		return nil, transport.ErrShutdown
	case to == nil:
		return nil, fmt.Errorf("%w: %q", ErrNoRoom, name)
	case to == from:
		return nil, fmt.Errorf("it is in room %q already", name)
	}
	if s != nil {
		s.assignLocked(to)
	}
	return to, nil
}

// unpack adds entities that came from another room. Their IDs can be taken only if both rooms
// loaded the same save, and then new ones are better than losing the entities.
func (m *Manager) unpack(records []world.Record) {
	err := m.world.Insert(records)
	if err == nil {
		return
	}
	m.rooms.config.Logger.Warn("reckon: moved entities get new IDs", "room", m.name, "cause", err)
	renamed := map[netid.ID]netid.ID{}
	for i := range records {
		r := &records[i]
		renamed[r.ID] = m.world.IDs.Next()
		r.ID, r.Parent = renamed[r.ID], renamed[r.Parent]
	}
	m.unpack(records)
}

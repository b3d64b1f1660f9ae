package session

import (
	"bytes"
	"slices"
	"time"

	"github.com/reckon/reckon/transport"
)

// Wait is how long a room waits for a player who is on the way to it, and how long the client keeps
// trying to get there.
const Wait = 20 * time.Second

// Transit is a session's time between two rooms, during which it keeps its connection. It is over
// when a room of this server takes the player in, or when End is called.
type Transit struct {
	registry *Registry
	session  *Session
	outdated bool // guarded by the Registry's mutex
}

// Detach takes a session out of a room and puts it in transit. It returns nil if the session is no
// longer in that room.
func (r *Registry) Detach(s *Session, room *Inbox) *Transit {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.room != room {
		return nil
	}
	return r.detachLocked(s)
}

// Evacuate closes a room, and puts the sessions that it has in transit. Their order is the same in every run.
func (r *Registry) Evacuate(room *Inbox) (transits []*Transit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unlistLocked(room)
	for s := range room.sessions {
		transits = append(transits, r.detachLocked(s))
	}
	slices.SortFunc(transits, func(a, b *Transit) int { return bytes.Compare(a.session.Hash[:], b.session.Hash[:]) })
	return transits
}

func (r *Registry) detachLocked(s *Session) *Transit {
	delete(s.room.sessions, s)
	s.room, s.transit = nil, &Transit{registry: r, session: s}
	return s.transit
}

// Expect makes a player who comes from a Transfer belong to a room. If the player is in transit on
// this server it keeps its connection and its stream. Otherwise it has the stream that was stored,
// and a PendingConn until its client resumes.
func (r *Registry) Expect(player Player, room *Inbox) (*Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if room.Closed() {
		return nil, transport.ErrShutdown
	}
	s := r.sessions[player.Secret]
	if s != nil && s.transit != nil && (s.transit.outdated || player.Epoch > s.Epoch || !player.Stream.Final) {
		// The player may have been on another server since, and its client may have closed this connection.
		// If not, the timeout has the client look for its room again.
		s.transit = nil
		s.latest.Conn.Close(transport.ErrTimeout)
	}
	if s == nil || s.transit == nil {
		if s != nil {
			r.endLocked(s, transport.ErrTimeout)
		}
		s = &Session{ID: player.ID, Hash: player.Secret, Identity: player.Identity, latest: Connection{Conn: new(PendingConn)}}
		s.importStream(player.Stream, r.messages)
		r.sessions[s.Hash] = s
	}
	s.Epoch, s.Serial, s.Input = max(s.Epoch, player.Epoch), max(s.Serial, player.Serial), max(s.Input, player.Input)
	s.Budget = player.Budget
	s.assignLocked(room)
	return s, nil
}

// MarkOutdated says that the session may have gone on at another server meanwhile. A room of this
// server that takes the player in then waits for a new connection.
func (t *Transit) MarkOutdated() {
	t.registry.mu.Lock()
	defer t.registry.mu.Unlock()
	t.outdated = true
}

// Who returns the player's identity, and the hash of its session's secret.
func (t *Transit) Who() (identity string, secret Hash) { return t.session.Identity, t.session.Hash }

// End makes this server forget the session, and returns its connection for the caller to redirect or
// close. It returns nil if a room of this server has taken the player in.
func (t *Transit) End() transport.Conn {
	t.registry.mu.Lock()
	defer t.registry.mu.Unlock()
	if t.session.transit != t {
		return nil
	}
	t.session.transit = nil
	delete(t.registry.sessions, t.session.Hash)
	return t.session.latest.Conn
}

// Close is End, and then closes the connection if there is one.
func (t *Transit) Close(reason error) {
	if conn := t.End(); conn != nil {
		conn.Close(reason)
	}
}

package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/pack"
	"github.com/reckon/reckon/internal/seam"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// linger is how long a redirect is given to arrive, since the server may be about to exit.
const linger = 2 * time.Second

// route is the cluster's answer about the room to which something is to move.
type route struct {
	ready bool
	err   error
}

// handOff takes a move in a cluster one step further. One that has to wait goes back on the list.
func (m *Manager) handOff(mv move) {
	switch {
	case m.closed.Load():
		m.finish(mv, transport.ErrShutdown)
	case mv.route == nil:
		m.prepare(mv)
	case !mv.route.ready:
		m.moves = append(m.moves, mv)
	default:
		delete(m.preparing, mv.subject)
		err := mv.route.err
		if err == nil {
			err = m.depart(mv)
		}
		if err != nil {
			m.finish(mv, err)
		}
	}
}

func (m *Manager) prepare(mv move) {
	a, _, err := m.gather(mv)
	if err == nil && m.preparing[mv.subject] {
		err = errors.New("it is about to move already")
	}
	if err != nil {
		m.finish(mv, err)
		return
	}
	if release, ok := m.tenancy.Shortcut(mv.room); ok {
		defer release()
		m.finish(mv, m.runMove(mv))
		return
	}
	var types []string
	for _, record := range a.entities {
		if !slices.Contains(types, record.Type.Name) {
			types = append(types, record.Type.Name)
		}
	}
	mv.route = new(route)
	m.moves, m.preparing[mv.subject] = append(m.moves, mv), true
	m.tenancy.Prepare(mv.room, types, func(err error) { *mv.route = route{true, err} })
}

// depart gives the cluster what moves. After an error all of it is still here.
func (m *Manager) depart(mv move) error {
	a, heads, err := m.gather(mv)
	if err != nil {
		return err
	}
	parcel, err := m.wrap(a.entities)
	if err != nil {
		return err
	}
	var owns []netid.ID
	for i, record := range a.entities {
		if parcel.IDs = append(parcel.IDs, record.ID); a.owned[i] {
			owns = append(owns, record.ID)
		}
	}
	m.takeOut(mv, heads)

	var traveller seam.Traveller
	if p := mv.peer; p != nil {
		// OnLeave has had the last word on the structs and the Data.
		if again, err := m.wrap(a.entities); err == nil {
			parcel.World = again.World
		}
		a.data, parcel.Players = p.Data, []seam.Player{p.describe(owns)}
		m.rooms.mu.Lock()
		if p.session.room == m {
			traveller = m.rooms.setOutLocked(p.session)
		}
		m.rooms.mu.Unlock()
	}
	parcel.Live = a
	m.tenancy.Send(mv.room, parcel, traveller, func() { m.finish(mv, nil) })
	return nil
}

// trip is a session's time between two rooms, during which it keeps its connection.
type trip struct {
	rooms   *Rooms
	session *session
}

func (r *Rooms) setOutLocked(s *session) *trip {
	delete(s.room.inbox.sessions, s)
	s.room, s.trip = nil, &trip{r, s}
	return s.trip
}

func (t *trip) Who() (string, seam.Hash) { return t.session.identity, t.session.hash }

// end forgets the session and returns its connection, or nil if a room here has taken it in.
func (t *trip) end() transport.Conn {
	t.rooms.mu.Lock()
	defer t.rooms.mu.Unlock()
	if t.session.trip != t {
		return nil
	}
	t.session.trip = nil
	delete(t.rooms.sessions, t.session.hash)
	return t.session.conn
}

func (t *trip) Strand(reason error) {
	if conn := t.end(); conn != nil {
		conn.Close(reason)
	}
}

func (t *trip) Redirect(to wire.Redirect) {
	conn := t.end()
	if conn == nil {
		return
	}
	redirect(conn, to)
	for deadline := time.Now().Add(linger); time.Now().Before(deadline); {
		if event, ok := conn.Receive(); !ok {
			time.Sleep(doorInterval)
		} else if event.Kind == transport.Closed {
			return
		}
	}
}

func redirect(conn transport.Conn, to wire.Redirect) {
	body, err := pack.Marshal(to)
	if err == nil {
		err = conn.Send((&wire.Message{Kind: wire.KindRedirect, Body: body}).Append(nil), transport.Delivery{})
	}
	conn.Flush(time.Now())
	// A client that misses the redirect takes a timeout as its cue to ask other servers.
	conn.Close(errors.Join(fmt.Errorf("%w: %w", transport.ErrTimeout, ErrMoved), err))
}

// direct is the door of a server in a cluster.
func (r *Rooms) direct(conn transport.Conn, hello wire.Hello) error {
	var secret seam.Hash
	returning := conn.Identity() == seam.Returning
	switch {
	case hello.Resume != "":
		if secret = seam.HashOf(hello.Resume); r.resume(conn, hello.Resume) == nil {
			return nil
		}
	case returning:
		return errEnded
	case r.join(conn, hello.Room) == nil:
		return nil
	}
	r.cluster.Direct(hello.Room, conn.Identity(), secret, func(way seam.Way, err error) {
		switch {
		case errors.Is(err, ErrNoRoom):
			err = fmt.Errorf("%w: %w", transport.ErrDenied, err)
		case err != nil:
		case !way.Here:
			redirect(conn, way.Redirect)
		case hello.Resume == "" || r.resume(conn, hello.Resume) != nil:
			// There is no such session anywhere, so it is a newcomer.
			hello.Room, hello.Resume = way.Room, ""
			err = r.direct(conn, hello)
		}
		if err != nil {
			conn.Close(err)
		}
	})
	return nil
}

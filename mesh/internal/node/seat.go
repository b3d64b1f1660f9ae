package node

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
)

const spareRedialPause = 2 * time.Second

// Seat is one of this member's clients. It implements client.Locator.
type Seat struct {
	node     *Node
	term     rendezvous.Term // of the host that conn leads to
	conn     transport.Conn
	local    *playerConn // the other end, if that host is this member
	released bool
	dialAt   time.Time
	spares   []spare
}

// spare is an idle connection to a successor. It saves a client the handshake when that becomes the host.
type spare struct {
	to     uint32
	conn   transport.Conn // nil while it waits to be dialled again
	dialAt time.Time
}

// NewClient returns a client that follows the game from host to host.
func (n *Node) NewClient(config client.Config) *client.Client {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := &Seat{node: n, conn: new(session.PendingConn)}
	n.seats = append(n.seats, s)
	s.connect(true)
	config.Room = ""
	c := client.New(s.conn, n.config.Schema, config)
	c.Follow(s)
	return c
}

// Locate implements client.Locator.
func (s *Seat) Locate(lost bool) (transport.Conn, error) {
	n := s.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.departure.err != nil {
		return nil, n.departure.err
	}
	if !s.connect(lost) {
		return nil, nil
	}
	return s.conn, nil
}

// connect reports whether it has given the seat a new connection.
func (s *Seat) connect(lost bool) bool {
	n := s.node
	host := n.member(n.lineup.Host)
	switch {
	case n.departure.err != nil || s.term == n.lineup.Term && (!lost || n.now.Before(s.dialAt)):
		return false
	case n.host != nil && n.host.quit == nil:
		listener := pipe.NewListener()
		s.conn = listener.Dial(pipe.Link{Now: n.config.Clock})
		other, _ := listener.Accept()
		s.local = &playerConn{Conn: other, identity: n.self.Identity}
	case n.host == nil && n.follower.heard && host != nil && !host.gone():
		conn, err := s.takeSpare(host)
		if err != nil {
			return false
		}
		s.conn, s.local = conn, nil
	default:
		return false
	}
	s.term, s.dialAt = n.lineup.Term, n.now.Add(redialPause)
	return true
}

// takeSpare returns the spare connection to a member, or else dials it.
func (s *Seat) takeSpare(m *member) (transport.Conn, error) {
	i := slices.IndexFunc(s.spares, func(spare spare) bool { return spare.to == m.ID && spare.conn != nil })
	if i < 0 {
		return s.node.dial(m, forPlayer)
	}
	conn := s.spares[i].conn
	s.spares = slices.Delete(s.spares, i, i+1)
	return conn, nil
}

// tendSpares keeps one spare for each successor, and for a new host that the client has yet to turn to.
func (s *Seat) tendSpares() {
	n := s.node
	var wanted []uint32
	if !s.released && n.departure.err == nil && n.host == nil {
		wanted = n.lineup.Successors
		if s.term != n.lineup.Term {
			wanted = append(slices.Clip(wanted), n.lineup.Host)
		}
	}
	s.spares = slices.DeleteFunc(s.spares, func(spare spare) bool {
		if spare.conn != nil && !slices.Contains(wanted, spare.to) {
			spare.conn.Close(nil)
		}
		return !slices.Contains(wanted, spare.to)
	})
	for _, id := range wanted {
		if !slices.ContainsFunc(s.spares, func(spare spare) bool { return spare.to == id }) {
			s.spares = append(s.spares, spare{to: id})
		}
	}
	for i := range s.spares {
		spare := &s.spares[i]
		if m := n.member(spare.to); spare.conn == nil && m != nil && m.linked && !n.now.Before(spare.dialAt) {
			spare.conn, _ = n.dial(m, forPlayer) // After a failure it is nil, and is dialled again.
			spare.dialAt = n.now.Add(spareRedialPause)
		} else if spare.conn != nil && drain(spare.conn) {
			spare.conn = nil
		}
	}
}

// Release implements client.Locator.
func (s *Seat) Release() {
	n := s.node
	n.mu.Lock()
	defer n.mu.Unlock()
	s.released = true
}

// tendSeats also lets go of the clients that have ended, once their last events have arrived.
func (n *Node) tendSeats() {
	for _, s := range n.seats {
		s.tendSpares()
	}
	n.seats = slices.DeleteFunc(n.seats, func(s *Seat) bool { return s.released && s.conn.Stats().Queued == 0 })
}

// closeSeats has this member's players leave the room.
func (n *Node) closeSeats(reason error) {
	for _, s := range n.seats {
		s.conn.Close(reason)
	}
}

package node

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/transport"
)

// MaxClients is how many clients one member may have connected to the host.
const MaxClients = 64

// errHostMoved closes a client's connection in such a way that it waits for the next host.
var errHostMoved = fmt.Errorf("%w: the game is changing hosts", transport.ErrTimeout)

// playerConn is the host's end of a client's connection, or a successor's end of a spare one. It has the
// identity of the client's member.
type playerConn struct {
	transport.Conn
	identity string
	admitted bool             // the room has it; guarded by the Node's mutex
	hello    *transport.Event // taken from Conn, and not yet by the room
	closed   atomic.Bool
}

// waitsForRoom reports whether the client has said hello, and the room has yet to be given the connection.
func (c *playerConn) waitsForRoom() bool {
	for !c.admitted && c.hello == nil && !c.closed.Load() {
		event, ok := c.Receive()
		if !ok {
			break
		} else if event.Kind != transport.Connected {
			c.hello = &event
		}
	}
	return !c.admitted && !c.closed.Load() && c.hello != nil
}

func (c *playerConn) Identity() string { return c.identity }

func (c *playerConn) Close(reason error) {
	c.closed.Store(true)
	c.Conn.Close(reason)
}

func (c *playerConn) Receive() (transport.Event, bool) {
	if hello := c.hello; hello != nil {
		c.hello = nil
		return *hello, true
	}
	event, ok := c.Conn.Receive()
	if ok && event.Kind == transport.Closed {
		c.closed.Store(true)
	}
	return event, ok
}

// SendRate implements transport.RateEstimator.
func (c *playerConn) SendRate(now time.Time) int {
	if inner, ok := c.Conn.(transport.RateEstimator); ok {
		return inner.SendRate(now)
	}
	return 0
}

func (n *Node) acceptPlayer(m *member, conn transport.Conn) {
	m.players = slices.DeleteFunc(m.players, func(p *playerConn) bool { return p.closed.Load() })
	if len(m.players) >= MaxClients {
		conn.Close(fmt.Errorf("%w: a member has at most %d clients", transport.ErrFull, MaxClients))
		return
	}
	m.players = append(m.players, &playerConn{Conn: conn, identity: m.Identity})
}

// admitPlayers gives the room the connections that wait for it, once it is open.
func (r *Room) admitPlayers() {
	n := r.node
	if !r.opened || r.world == nil {
		return
	}
	admit := func(p *playerConn) {
		if p != nil && p.waitsForRoom() {
			p.admitted = true
			r.world.Server().Acceptor().Add(p)
		}
	}
	for _, s := range n.seats {
		admit(s.local)
	}
	for _, m := range n.members {
		for _, p := range m.players {
			admit(p)
		}
	}
	r.world.Server().Receive(n.now)
}

// turnPlayersAway closes the connections of clients that take this member for the host.
func (n *Node) turnPlayersAway() {
	for _, m := range n.members {
		for _, p := range m.players {
			if p.waitsForRoom() {
				p.Close(errHostMoved)
			}
		}
	}
}

// playersDrained reports whether the clients of other members have had all that was sent to them.
func (n *Node) playersDrained() bool {
	return !slices.ContainsFunc(n.members, func(m *member) bool {
		return slices.ContainsFunc(m.players, func(p *playerConn) bool { return p.Stats().Queued > 0 })
	})
}

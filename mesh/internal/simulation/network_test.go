package simulation

import (
	"bytes"
	"net/netip"
	"time"

	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/transport"
)

// network is one machine's node.Network. As with the real one, datagrams pass only between two members
// that have added each other.
type network struct {
	*machine
	added    map[uint32]bool
	listener *socket
}

func (n *network) Add(member uint32) error {
	n.added[member] = true
	return nil
}

func (n *network) Remove(member uint32)            { delete(n.added, member) }
func (*network) HandleSignal(uint32, []byte) error { return nil }

func (n *network) Direct(member uint32) bool { return !n.relayed && !n.sim.member(member).relayed }

func (n *network) Listen() (transport.Socket, error) {
	n.listener = n.newSocket()
	return n.listener, nil
}

func (n *network) Dial(member uint32) (transport.Socket, netip.AddrPort, error) {
	to := n.sim.member(member)
	if to == nil || to.network.listener == nil || !n.added[member] {
		return nil, netip.AddrPort{}, node.ErrNotMember
	}
	return n.newSocket(), to.network.listener.Addr(), nil
}

// socket is silent while its machine is dead or cut off, and holds everything back while that is frozen.
type socket struct {
	transport.Socket
	machine *machine
}

func (m *machine) newSocket() *socket {
	s := &socket{m.sim.net.Socket(m.conditions), m}
	m.sim.owners[s.Addr()] = m
	return s
}

func (s *socket) Send(to netip.AddrPort, data []byte) {
	from, other := s.machine, s.machine.sim.owners[to]
	if !from.dead && from.network.added[other.id] && other.network.added[from.id] && from.sim.reaches(from, other) {
		from.bytesSent += len(data)
		s.Socket.Send(to, data)
	}
}

func (s *socket) Start(handle func(time.Time, netip.AddrPort, []byte)) {
	s.Socket.Start(func(_ time.Time, from netip.AddrPort, data []byte) {
		data = bytes.Clone(data)
		s.machine.do(func() { handle(s.Now(), from, data) })
	})
}

func (s *socket) AfterFunc(d time.Duration, f func()) transport.Timer {
	return s.Socket.AfterFunc(d, func() { s.machine.do(f) })
}

func (s *socket) Go(f func()) { s.AfterFunc(0, f) }

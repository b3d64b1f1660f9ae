package traverse

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/transport"
)

// The first byte of a datagram says which socket it is for:
//
//	reply (1 bit) | slot (7 bits)
//
// A slot tells apart the sockets that one member has dialled to another. The reply bit is set on what
// goes from the listener to such a socket. Slot 0 is for pings.
const (
	maxSlot  = 0x7f
	replyBit = 0x80

	// listenPort is the port of a listener. That of a dialled socket is its slot more.
	listenPort = 1024

	maxDatagram = 1400
)

// members holds the addresses of members. It is private, and has the member's ID as its last 32 bits.
var members = netip.MustParsePrefix("fd72:6563:6b6f:6e00::/96")

func addressOf(member uint32, slot uint8) netip.AddrPort {
	ip := members.Addr().As16()
	binary.BigEndian.PutUint32(ip[12:], member)
	return netip.AddrPortFrom(netip.AddrFrom16(ip), listenPort+uint16(slot))
}

// MemberAt returns the member that an address of a node's socket stands for.
func MemberAt(addr netip.AddrPort) (uint32, bool) {
	if !members.Contains(addr.Addr()) {
		return 0, false
	}
	ip := addr.Addr().As16()
	return binary.BigEndian.Uint32(ip[12:]), true
}

// port names a socket. That of the listener is zero.
type port struct {
	member uint32
	slot   uint8
}

// Listen returns the socket that gets what members send from the sockets that they dial. There can be
// one at a time.
func (n *Node) Listen() (transport.Socket, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.ctx.Err() != nil:
		return nil, transport.ErrClosed
	case n.sockets[port{}] != nil:
		return nil, errors.New("traverse: the node is listening already")
	}
	return n.open(port{}), nil
}

// Dial returns a socket that talks to a member's listener, and the address of that.
// It does not wait: what is sent while there is no path is lost.
func (n *Node) Dial(member uint32) (transport.Socket, netip.AddrPort, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.ctx.Err() != nil:
		return nil, netip.AddrPort{}, transport.ErrClosed
	case n.peers[member] == nil:
		return nil, netip.AddrPort{}, ErrNotMember
	}
	for range maxSlot {
		n.lastSlot = n.lastSlot%maxSlot + 1
		if at := (port{member, n.lastSlot}); n.sockets[at] == nil {
			return n.open(at), addressOf(member, 0), nil
		}
	}
	return nil, netip.AddrPort{}, fmt.Errorf("%w: %d sockets to member %d are open already", transport.ErrFull, maxSlot, member)
}

func (n *Node) open(at port) *socket {
	s := &socket{node: n, port: at}
	n.sockets[at] = s
	return s
}

// deliver hands a member's datagram to the socket that its first byte names.
func (n *Node) deliver(member uint32, datagram []byte) {
	slot := datagram[0] & maxSlot
	at, from := port{}, addressOf(member, slot)
	if datagram[0]&replyBit != 0 {
		at, from = port{member, slot}, addressOf(member, 0)
	}
	n.mu.RLock()
	s := n.sockets[at]
	n.mu.RUnlock()
	if s == nil {
		return
	}
	s.handling.Lock()
	defer s.handling.Unlock()
	if handle := s.handle.Load(); handle != nil && !s.closed.Load() {
		(*handle)(time.Now(), from, datagram[1:])
	}
}

type socket struct {
	node     *Node
	port     port
	handle   atomic.Pointer[func(time.Time, netip.AddrPort, []byte)]
	handling sync.Mutex
	closed   atomic.Bool
}

var buffers = sync.Pool{New: func() any { return new([1 + maxDatagram]byte) }}

func (s *socket) listens() bool { return s.port.member == 0 }

func (s *socket) Addr() netip.AddrPort { return addressOf(s.node.config.Self, s.port.slot) }

func (s *socket) Start(handle func(time.Time, netip.AddrPort, []byte)) { s.handle.Store(&handle) }

func (s *socket) Send(to netip.AddrPort, data []byte) {
	member, _ := MemberAt(to)
	header := s.port.slot
	switch slot := to.Port() - listenPort; {
	case s.listens() && slot > 0 && slot <= maxSlot:
		header = replyBit | uint8(slot)
	case to != addressOf(s.port.member, 0):
		return
	}
	p := s.node.peer(member)
	if p == nil || len(data) > maxDatagram || s.closed.Load() {
		return
	}
	if r := p.current.Load(); r != nil {
		buf := buffers.Get().(*[1 + maxDatagram]byte)
		buf[0] = header
		r.send(buf[:1+copy(buf[1:], data)])
		buffers.Put(buf)
	}
}

func (s *socket) Now() time.Time { return time.Now() }

func (s *socket) AfterFunc(d time.Duration, f func()) transport.Timer { return time.AfterFunc(d, f) }

func (s *socket) Go(f func()) { go f() }

func (s *socket) Close() error {
	if !s.closed.Swap(true) {
		s.node.mu.Lock()
		defer s.node.mu.Unlock()
		delete(s.node.sockets, s.port)
	}
	return nil
}

package traverse

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/transport"
)

// The first byte of a datagram says which socket it is for:
//
//	reply (1 bit) | service (3 bits) | slot (4 bits)
//
// A slot tells apart the sockets that one member has dialled to one service of another. The reply bit
// is set on what goes to such a socket. Service 0 is for pings.
const (
	maxService   = 7
	slots        = 16
	serviceShift = 4
	replyBit     = 0x80

	// firstSlotPort is the port from which a listener sees slot 0. A service's port is its number.
	firstSlotPort = 1024

	maxDatagram = 1400
)

// members holds the addresses of members. It is private, and has the member's ID as its last 32 bits.
var members = netip.MustParsePrefix("fd72:6563:6b6f:6e00::/96")

func addressOf(member uint32, port uint16) netip.AddrPort {
	ip := members.Addr().As16()
	binary.BigEndian.PutUint32(ip[12:], member)
	return netip.AddrPortFrom(netip.AddrFrom16(ip), port)
}

// MemberAt returns the member that an address of a node's socket stands for.
func MemberAt(addr netip.AddrPort) (uint32, bool) {
	if !members.Contains(addr.Addr()) {
		return 0, false
	}
	ip := addr.Addr().As16()
	return binary.BigEndian.Uint32(ip[12:]), true
}

// port names a socket. That of a listener has only a service.
type port struct {
	member        uint32
	service, slot uint8
}

// Listen returns a socket that gets what any member sends to a service, which is from 1 to 7.
// Closing the socket frees the service.
func (n *Node) Listen(service int) (transport.Socket, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkService(service); err != nil {
		return nil, err
	}
	at := port{service: uint8(service)}
	if n.sockets[at] != nil {
		return nil, fmt.Errorf("traverse: service %d is in use", service)
	}
	return n.open(at), nil
}

// Dial returns a socket that talks to one service of a member, and the address of that service.
// It does not wait: what is sent while there is no path is lost.
func (n *Node) Dial(member uint32, service int) (transport.Socket, netip.AddrPort, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkService(service); err != nil {
		return nil, netip.AddrPort{}, err
	}
	if n.peers[member] == nil {
		return nil, netip.AddrPort{}, ErrNotMember
	}
	for range slots {
		n.lastSlot = (n.lastSlot + 1) % slots
		if at := (port{member, uint8(service), n.lastSlot}); n.sockets[at] == nil {
			return n.open(at), addressOf(member, uint16(service)), nil
		}
	}
	return nil, netip.AddrPort{}, fmt.Errorf("traverse: %d sockets to service %d of member %d are open already", slots, service, member)
}

func (n *Node) checkService(service int) error {
	if service < 1 || service > maxService {
		return fmt.Errorf("traverse: service %d is not from 1 to %d", service, maxService)
	}
	if n.ctx.Err() != nil {
		return transport.ErrClosed
	}
	return nil
}

func (n *Node) open(at port) *socket {
	s := &socket{node: n, port: at}
	n.sockets[at] = s
	return s
}

// deliver hands a member's datagram to the socket that its first byte names.
func (n *Node) deliver(member uint32, datagram []byte) {
	service, slot := datagram[0]>>serviceShift&maxService, datagram[0]%slots
	at, from := port{service: service}, addressOf(member, firstSlotPort+uint16(slot))
	if datagram[0]&replyBit != 0 {
		at, from = port{member, service, slot}, addressOf(member, uint16(service))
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

func (s *socket) Addr() netip.AddrPort {
	if s.listens() {
		return addressOf(s.node.config.Self, uint16(s.port.service))
	}
	return addressOf(s.node.config.Self, firstSlotPort+uint16(s.port.slot))
}

func (s *socket) Start(handle func(time.Time, netip.AddrPort, []byte)) { s.handle.Store(&handle) }

func (s *socket) Send(to netip.AddrPort, data []byte) {
	member, _ := MemberAt(to)
	header := s.port.service<<serviceShift | s.port.slot
	switch slot := to.Port() - firstSlotPort; {
	case s.listens() && slot < slots:
		header |= replyBit | uint8(slot)
	case to != addressOf(s.port.member, uint16(s.port.service)):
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

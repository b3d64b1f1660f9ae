package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// maxSockets bounds the cores that read at once.
const maxSockets = 8

// Group is the sockets of one port. It is safe for concurrent use.
type Group struct {
	sockets []*socket
	turn    atomic.Uint32 // spreads what is sent over the sockets' buffers
	reader  reader

	// mu is held for reading during each system call, so that no descriptor is used once it is closed.
	mu     sync.RWMutex
	closed bool
}

// socket is one member of a group.
type socket struct {
	group   *Group
	fd      int
	batches *ipv4.PacketConn // its batch calls serve for IPv6 too
}

// New makes a group of a bound socket and, up to one for each core, more on the same port. prepare is
// called with each new one. Unless New fails, it closes conn and keeps the socket behind it.
//
// The port is opened to sharing only here, after conn has been bound to it without SO_REUSEPORT. So
// a second server still finds the address in use.
func New(conn *net.UDPConn, prepare func(*net.UDPConn)) (*Group, error) {
	g := new(Group)
	if err := g.add(conn); err != nil {
		return nil, err
	}
	if err := g.reader.init(g); err != nil {
		return nil, errors.Join(err, unix.Close(g.sockets[0].fd))
	}
	// A system that will not share the port, as some sandboxes do, is served by the one socket.
	shared := sharePort(g.sockets[0].fd) == nil
	for shared && len(g.sockets) < min(runtime.GOMAXPROCS(0), maxSockets) {
		shared = g.addAnother(conn.LocalAddr(), prepare) == nil
	}
	conn.Close()
	return g, nil
}

func sharePort(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }

func (g *Group) addAnother(addr net.Addr, prepare func(*net.UDPConn)) error {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error { return control(raw, sharePort) }}
	c, err := config.ListenPacket(context.Background(), "udp", addr.String())
	if err != nil {
		return err
	}
	defer c.Close()
	conn := c.(*net.UDPConn)
	prepare(conn)
	return g.add(conn)
}

// add takes a copy of a socket's descriptor. Closing conn then takes the socket out of Go's poller.
func (g *Group) add(conn *net.UDPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	s := &socket{group: g}
	err = control(raw, func(fd int) (err error) {
		if err := askForControlMessages(fd, conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr()); err != nil {
			return os.NewSyscallError("setsockopt", err)
		}
		s.fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return os.NewSyscallError("fcntl", err)
	})
	if err != nil {
		return fmt.Errorf("listen udp %v: %w", conn.LocalAddr(), err)
	}
	s.batches = ipv4.NewPacketConn(packetConn{conn, s})
	g.sockets = append(g.sockets, s)
	return nil
}

func control(raw syscall.RawConn, f func(fd int) error) error {
	var inner error
	outer := raw.Control(func(fd uintptr) { inner = f(int(fd)) })
	return errors.Join(outer, inner)
}

// packetConn gives package ipv4 a socket's own descriptor in place of the closed UDPConn's.
type packetConn struct {
	*net.UDPConn
	socket *socket
}

func (c packetConn) SyscallConn() (syscall.RawConn, error) { return c.socket, nil }

// Control, Read and Write implement syscall.RawConn. They never wait, and do not exclude each other.
func (s *socket) Control(f func(fd uintptr)) error {
	return s.group.whileOpen(func() { f(uintptr(s.fd)) })
}

func (s *socket) Read(f func(fd uintptr) bool) error {
	return s.group.whileOpen(func() { f(uintptr(s.fd)) })
}

func (s *socket) Write(f func(fd uintptr) bool) error { return s.Read(f) }

// whileOpen calls f unless the group is closed, and keeps it open meanwhile.
func (g *Group) whileOpen(f func()) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.closed {
		return net.ErrClosed
	}
	f()
	return nil
}

// Close releases the port. It may be called from the handler.
func (g *Group) Close() error {
	g.mu.Lock()
	if g.closed {
		g.mu.Unlock()
		return net.ErrClosed
	}
	g.closed = true
	var err error
	for _, s := range g.sockets {
		err = errors.Join(err, unix.Close(s.fd))
	}
	g.mu.Unlock()
	return errors.Join(err, g.reader.stop())
}

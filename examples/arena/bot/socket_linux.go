package bot

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// Connect starts to connect one of a Fleet's bots to a server.
//
// A game would use udp.Dial, whose socket wakes a goroutine for each datagram. For a thousand bots in
// one process that is much of the cost, so this socket is read only as its bot's frame begins.
func Connect(server netip.AddrPort) (transport.Conn, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return nil, err
	}
	defer conn.Close() // Go's poller then forgets the socket, which lives on in the copy below.
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &frameSocket{local: conn.LocalAddr().(*net.UDPAddr).AddrPort(), server: server}
	closed := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1)
		if err == nil {
			s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	if err := errors.Join(closed, err); err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return readEachFrame{udp.Connect(s, server, udp.DialConfig{}), s.read}, nil
}

// frameSocket is a transport.Socket that talks to one server, and hands over datagrams only in read.
type frameSocket struct {
	local, server netip.AddrPort
	handle        func(time.Time, netip.AddrPort, []byte)

	mu sync.Mutex
	fd int // -1 once it is closed
}

type readBuffer struct {
	data    [1500]byte
	control [64]byte
}

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// read hands over each waiting datagram with the time at which it arrived, so that the server
// measures the same round trip as with any other client.
func (s *frameSocket) read() {
	b := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(b)
	for {
		s.mu.Lock()
		n, controlSize, _, _, err := syscall.Recvmsg(s.fd, b.data[:], b.control[:], unix.MSG_DONTWAIT)
		s.mu.Unlock()
		if err != nil {
			return
		}
		now := time.Now()
		var stamp unix.Timeval
		if _, err := binary.Decode(b.control[min(unix.CmsgLen(0), controlSize):controlSize], binary.NativeEndian, &stamp); err == nil {
			now = now.Add(min(time.Unix(stamp.Unix()).Sub(now), 0))
		}
		s.handle(now, s.server, b.data[:n])
	}
}

func (s *frameSocket) Send(_ netip.AddrPort, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = unix.Write(s.fd, data) // one that cannot be sent is lost
}

func (s *frameSocket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	fd := s.fd
	s.fd = -1
	return unix.Close(fd)
}

func (s *frameSocket) Start(handle func(time.Time, netip.AddrPort, []byte)) { s.handle = handle }
func (s *frameSocket) Addr() netip.AddrPort                                 { return s.local }
func (s *frameSocket) Now() time.Time                                       { return time.Now() }
func (s *frameSocket) Go(f func())                                          { go f() }

func (s *frameSocket) AfterFunc(d time.Duration, f func()) transport.Timer {
	return time.AfterFunc(d, f)
}

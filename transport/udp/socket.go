package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// Bind opens a real UDP socket. An address with no host, such as ":7777", takes IPv4 and IPv6 on
// every interface. Port 0 takes any free port.
func Bind(addr string) (transport.Socket, error) {
	if runtime.GOOS == "js" { // where package net only pretends to have sockets
		return nil, fmt.Errorf("udp: a browser has no UDP, so use package ws: %w", errors.ErrUnsupported)
	}
	c, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	s := &socket{conn: c.(*net.UDPConn)}
	s.send, err = newSender(s.conn)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	growBuffers(s.conn)
	return s, nil
}

func growBuffers(conn *net.UDPConn) {
	// Linux grants what it can. macOS refuses a size over its limit outright.
	for size := socketBuffer; size > session.MaxDatagram; size /= 2 {
		if conn.SetReadBuffer(size) == nil && conn.SetWriteBuffer(size) == nil {
			break
		}
	}
}

type socket struct {
	conn *net.UDPConn
	send func(netip.AddrPort, []byte)
	// replacement is set once a listener has closed conn, and serves on the same address by other means.
	replacement atomic.Pointer[port]
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func (s *socket) Addr() netip.AddrPort { return unmap(s.conn.LocalAddr().(*net.UDPAddr).AddrPort()) }

func (s *socket) Start(handle func(time.Time, netip.AddrPort, []byte)) {
	go readAll(s.conn.ReadFromUDPAddrPort, handle)
}

// readAll reads until the socket is closed. No other error is final: systems report here the fate
// of an earlier send (Windows, when a peer's port has closed), or a datagram that was too long.
func readAll(read func([]byte) (int, netip.AddrPort, error), handle func(time.Time, netip.AddrPort, []byte)) {
	const spinning = 1000
	buf := make([]byte, session.MaxDatagram+1) // so that one that is too long shows
	for failures := 0; ; {
		n, from, err := read(buf)
		switch {
		case err == nil:
			failures = 0
			handle(time.Now(), unmap(from), buf[:n])
		case errors.Is(err, net.ErrClosed):
			return
		case failures < spinning:
			failures++
		default:
			time.Sleep(time.Millisecond)
		}
	}
}

// Send reports no error: no route or no buffer is a loss, and may pass.
func (s *socket) Send(to netip.AddrPort, data []byte) {
	if p := s.replacement.Load(); p != nil {
		(*p).Send(batch.Datagram{To: to, Data: data})
		return
	}
	s.send(to, data)
}

func (s *socket) Now() time.Time { return time.Now() }

func (s *socket) AfterFunc(d time.Duration, f func()) transport.Timer { return time.AfterFunc(d, f) }

func (s *socket) Go(f func()) { go f() }

func (s *socket) Close() error {
	if p := s.replacement.Load(); p != nil {
		return (*p).Close()
	}
	return s.conn.Close()
}

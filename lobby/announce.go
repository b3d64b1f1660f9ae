package lobby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/lobby/internal/limit"
	"github.com/reckon/reckon/lobby/internal/wire"
)

// These limit the answers per second, with a burst of twice as many. One search sends three probes.
const (
	answersEach = 15
	answersAll  = 300
)

// Announce answers the queries of [LAN.List] until Close. Several servers on one machine can share the port,
// and each of them answers a broadcast. It listens on every interface, unless the LAN's address is loopback.
func (l *Listing) Announce(n LAN) error {
	if err := l.announce(n); err != nil {
		return fmt.Errorf("lobby: announce: %w", err)
	}
	return nil
}

func (l *Listing) announce(n LAN) error {
	addr, err := n.parse()
	if err != nil {
		return err
	}
	if !addr.Addr().IsLoopback() {
		addr = netip.AddrPortFrom(netip.IPv4Unspecified(), addr.Port())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.readyLocked(); err != nil {
		return err
	}
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) (err error) {
		failed := c.Control(func(fd uintptr) { err = sharePort(fd) })
		return cmp.Or(failed, err)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", addr.String())
	if err != nil {
		return err
	}
	socket := conn.(*net.UDPConn)
	l.sockets = append(l.sockets, socket)
	go l.answerAll(socket)
	return nil
}

func (l *Listing) answerAll(socket *net.UDPConn) {
	r := newResponder()
	buffer := make([]byte, wire.ProbeSize+1)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			pauseAfter(err)
		} else if answer := r.answer(time.Now(), l.current(), from.Addr(), buffer[:n]); answer != nil {
			_, _ = socket.WriteToUDPAddrPort(answer, from) // a loss, which the next probe makes up for
		}
	}
}

// responder decides which datagrams get an answer.
type responder struct {
	each *limit.Table
	all  *rate.Limiter
}

func newResponder() responder {
	return responder{each: limit.New(256, answersEach, 2*answersEach), all: rate.NewLimiter(answersAll, 2*answersAll)}
}

func (r responder) answer(now time.Time, s *wire.Server, from netip.Addr, datagram []byte) []byte {
	nonce, ok := wire.ParseProbe(datagram)
	if !ok || !s.Reachable(from) || !r.each.AllowAddr(now, from) || !r.all.AllowN(now, 1) {
		return nil
	}
	return wire.Answer(nonce, s)
}

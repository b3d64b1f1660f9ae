package traverse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"

	"github.com/reckon/reckon/internal/transport/relay"
)

// openLimit bounds each of two steps: to get an allocation, and to hear the first echo from it.
const openLimit = 3 * time.Second

// echo is what a session sends to itself. It is neither data nor a ping, and long enough for TCP framing.
var echo = make([]byte, 8)

// session is one TURN allocation, on a socket of its own.
type session struct {
	node     *Node
	conn     net.PacketConn // to the server
	client   *turn.Client
	relayed  net.PacketConn
	addr     netip.AddrPort
	username string
	overTCP  bool
	opened   time.Time
	heard    moment
	missed   atomic.Int32 // echoes sent since anything came
	closed   chan struct{}
	close    func()

	mu    sync.Mutex
	peers map[netip.AddrPort]*net.UDPAddr // pion keeps a channel for each, for as long as the session lasts
}

// openSession returns an error that matches ErrRelayUnreachable, unless the server has refused.
func openSession(ctx context.Context, n *Node, server server, url stun.URI, network string) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	s := &session{
		node: n, username: server.username, overTCP: network == "tcp", opened: time.Now(),
		closed: make(chan struct{}), peers: map[netip.AddrPort]*net.UDPAddr{},
	}
	s.close = sync.OnceFunc(s.release)
	err := s.allocate(ctx, server, url, network)
	if err == nil {
		return s, nil
	}
	s.close()
	var refusal *stun.TurnError
	if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w: no answer from %s", ErrRelayUnreachable, url)
	}
	if !errors.As(err, &refusal) {
		return nil, fmt.Errorf("%w: %s: %w", ErrRelayUnreachable, url, err)
	}
	code := refusal.ErrorCodeAttr.Code
	if code == stun.CodeAllocQuotaReached || code == stun.CodeInsufficientCapacity {
		return nil, fmt.Errorf("%w: %s answered with error %d", ErrRelayFull, url.Host, code)
	}
	return nil, fmt.Errorf("%w: %s answered with error %d", ErrRelayRefused, url.Host, code)
}

func (s *session) allocate(ctx context.Context, server server, url stun.URI, network string) error {
	system := s.node.network(ctx)
	dial := dialUDP
	if s.overTCP {
		dial = dialTCP
	}
	conn, err := dial(ctx, system, url, network)
	if err != nil {
		return err
	}
	s.conn = conn
	s.client, err = turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: conn.RemoteAddr().String(), Conn: conn, Net: system, LoggerFactory: relay.Silent,
		Username: server.username, Password: server.password, RequestedAddressFamily: turn.RequestedAddressFamilyIPv4,
	})
	if err != nil {
		return err
	}
	// The client's own loop would stop at the first malformed message.
	s.node.running.Go(func() {
		var buf [relay.MaxFrame]byte
		for {
			n, err := conn.readFrame(&buf)
			if err != nil {
				s.missed.Store(missedEchoes + 1)
				return
			}
			_, _ = s.client.HandleInbound(buf[:n], conn.RemoteAddr())
		}
	})
	s.relayed, err = s.client.AllocateWithContext(ctx)
	if err == nil {
		s.addr = addrPort(s.relayed.LocalAddr())
	}
	if err == nil && isMalformed(s.addr) {
		return errors.New("its relayed address is malformed")
	}
	return err
}

// start hands on what arrives, and waits until the session has heard its own echo.
func (s *session) start(ctx context.Context, receive func(from netip.AddrPort, datagram []byte)) error {
	echoed := make(chan struct{})
	markEchoed := sync.OnceFunc(func() { close(echoed) })
	s.heard.start()
	s.node.running.Go(func() {
		buf := make([]byte, 1+maxDatagram)
		for {
			n, from, err := s.relayed.ReadFrom(buf)
			if errors.Is(err, io.ErrShortBuffer) {
				continue
			}
			if err != nil {
				s.missed.Store(missedEchoes + 1)
				return
			}
			s.heard.set(time.Now())
			s.missed.Store(0)
			if addrPort(from) == s.addr {
				markEchoed()
			} else {
				receive(addrPort(from), buf[:n])
			}
		}
	})
	refused := make(chan struct{})
	s.node.running.Go(func() { s.sendEchoes(echoed, sync.OnceFunc(func() { close(refused) })) })
	ctx, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	select {
	case <-echoed:
		return nil
	case <-refused:
		return ErrRelayRefused
	case <-ctx.Done():
		return ErrRelayUnreachable
	}
}

// sendEchoes sends one now and then even while data comes, since a server ends an allocation that
// sends nothing.
func (s *session) sendEchoes(echoed <-chan struct{}, refused func()) {
	ticker := time.NewTicker(keeperInterval)
	defer ticker.Stop()
	var sent time.Time
	for {
		select {
		case <-echoed:
		default:
			sent = time.Time{}
		}
		if now := time.Now(); s.heard.age(now) >= echoAfter || now.Sub(sent) >= consentInterval {
			sent = now
			s.missed.Add(1)
			var refusal *stun.TurnError
			if _, err := s.relayed.WriteTo(echo, net.UDPAddrFromAddrPort(s.addr)); errors.As(err, &refusal) {
				refused()
			}
		}
		select {
		case <-ticker.C:
		case <-s.closed:
			return
		}
	}
}

// works goes by the echoes missed, so that a short pause of this process is not blamed on the server.
// Time decides only when echoes cannot even be written.
func (s *session) works() bool {
	return s.missed.Load() <= missedEchoes && s.heard.age(time.Now()) < consentInterval
}

// write may block. A datagram that cannot be sent is lost.
func (s *session) write(datagram []byte, to netip.AddrPort) {
	s.mu.Lock()
	addr := s.peers[to]
	if addr == nil {
		addr = net.UDPAddrFromAddrPort(to)
		s.peers[to] = addr
	}
	s.mu.Unlock()
	_, _ = s.relayed.WriteTo(datagram, addr)
}

func (s *session) addresses() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.peers)
}

func (s *session) closeAfter(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	s.close()
}

func (s *session) release() {
	close(s.closed)
	if s.conn == nil {
		return
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(flushLimit))
	if s.relayed != nil {
		s.relayed.Close() // tells the server
	}
	s.conn.Close()
	if s.client != nil {
		s.client.Close()
	}
}

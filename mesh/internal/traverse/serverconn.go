package traverse

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/pion/stun/v4"
	pion "github.com/pion/transport/v5"
	"github.com/pion/turn/v5"

	"github.com/reckon/reckon/internal/transport/relay"
)

const socketBuffer = 1 << 20

// tlsConfig is nil, except in tests.
var tlsConfig *tls.Config

// serverConn carries whole messages to and from one TURN server.
type serverConn interface {
	net.PacketConn
	RemoteAddr() net.Addr
	// readFrame fails only when the connection has ended.
	readFrame(buf *[relay.MaxFrame]byte) (int, error)
}

type udpConn struct {
	net.PacketConn
	server *net.UDPAddr
	closed atomic.Bool
}

func dialUDP(_ context.Context, system pion.Net, url stun.URI, network string) (serverConn, error) {
	server, err := system.ResolveUDPAddr(network, net.JoinHostPort(url.Host, strconv.Itoa(url.Port)))
	if err != nil {
		return nil, err
	}
	local := "0.0.0.0:0"
	if network == "udp6" {
		local = "[::]:0"
	}
	conn, err := system.ListenPacket(network, local)
	if err != nil {
		return nil, err
	}
	if udp, ok := conn.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(socketBuffer) // a smaller buffer only loses more in a burst
	}
	return &udpConn{PacketConn: conn, server: server}, nil
}

func (c *udpConn) RemoteAddr() net.Addr { return c.server }

func (c *udpConn) readFrame(buf *[relay.MaxFrame]byte) (int, error) {
	for {
		// Some systems report here that an earlier datagram was refused.
		n, from, err := c.ReadFrom(buf[:])
		if c.closed.Load() {
			return 0, net.ErrClosed
		}
		if err == nil && addrPort(from) == addrPort(c.server) {
			return n, nil
		}
	}
}

func (c *udpConn) Close() error {
	c.closed.Store(true)
	return c.PacketConn.Close()
}

type tcpConn struct {
	*turn.STUNConn
	reader *bufio.Reader
}

func dialTCP(ctx context.Context, system pion.Net, url stun.URI, network string) (serverConn, error) {
	if _, isReal := system.(realNet); !isReal {
		return nil, errors.ErrUnsupported
	}
	dial := new(net.Dialer).DialContext
	if url.Scheme == stun.SchemeTypeTURNS {
		dial = (&tls.Dialer{Config: tlsConfig}).DialContext
	}
	conn, err := dial(ctx, network, net.JoinHostPort(url.Host, strconv.Itoa(url.Port)))
	if err != nil {
		return nil, err
	}
	return &tcpConn{turn.NewSTUNConn(conn), bufio.NewReader(conn)}, nil
}

func (c *tcpConn) RemoteAddr() net.Addr { return c.Conn().RemoteAddr() }

func (c *tcpConn) readFrame(buf *[relay.MaxFrame]byte) (int, error) {
	return relay.ReadFrame(c.reader, buf)
}

package relay

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/pion/stun/v4"
)

// packetConn is the UDP socket, without the datagrams that are over a limit.
type packetConn struct {
	net.PacketConn
	board  *switchboard
	realms realms
	closed atomic.Bool
}

// ReadFrom fails only once the socket is closed. Pion stops at any error, and some systems report
// here that an earlier datagram was refused.
func (c *packetConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		n, from, err := c.PacketConn.ReadFrom(buf)
		if err == nil && c.board.admit(clientAt(from), buf[:n]) {
			return n, from, nil
		}
		if c.closed.Load() {
			return 0, nil, net.ErrClosed
		}
	}
}

// WriteTo puts the client's own realm into a challenge.
func (c *packetConn) WriteTo(message []byte, to net.Addr) (int, error) {
	if isChannelData(message) {
		return c.PacketConn.WriteTo(message, to)
	}
	m := &stun.Message{Raw: message}
	if m.Decode() != nil || !m.Contains(stun.AttrRealm) {
		return c.PacketConn.WriteTo(message, to)
	}
	challenge := stun.MustBuild(m.Type, stun.NewTransactionIDSetter(m.TransactionID))
	for _, attribute := range m.Attributes {
		if attribute.Type == stun.AttrRealm {
			attribute.Value = []byte(c.realms.of(clientAt(to)))
		}
		challenge.Add(attribute.Type, attribute.Value)
	}
	_, err := c.PacketConn.WriteTo(challenge.Raw, to)
	return len(message), err
}

func (c *packetConn) Close() error {
	c.closed.Store(true)
	return c.PacketConn.Close()
}

// realms is the key from which each UDP client's realm is made. A client can repeat its realm only if it
// receives at its address. Pion's nonces are good from any address, so a member could otherwise forge
// its source, and have what others send to it delivered to a stranger.
type realms [32]byte

func (key realms) of(c client) string {
	if c.tcp {
		return tcpRealm
	}
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(c.addr.String()))
	return fmt.Sprintf("%x", mac.Sum(nil)[:8])
}

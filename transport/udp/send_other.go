//go:build !unix

package udp

import (
	"net"
	"net/netip"
)

// newSender returns a function that sends a datagram. It waits if the system's buffer is full.
func newSender(conn *net.UDPConn) (func(netip.AddrPort, []byte), error) {
	return func(to netip.AddrPort, data []byte) { _, _ = conn.WriteToUDPAddrPort(data, to) }, nil
}

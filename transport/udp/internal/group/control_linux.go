package group

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// controlSize has room for a time, and for a local address of each family.
const controlSize = 128

// askForControlMessages has the kernel say when each datagram arrived and, if the socket is bound to
// every address, to which.
func askForControlMessages(fd int, bound netip.Addr) error {
	err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1)
	if !bound.IsUnspecified() {
		return err
	}
	if bound.Is6() {
		err = cmp.Or(err, unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1))
	}
	return cmp.Or(err, unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1))
}

// parseControl returns when a datagram arrived, by the wall clock, and the address to answer it
// from. Each is the zero value if the messages do not say.
func parseControl(messages []byte) (at time.Time, local netip.Addr) {
	for len(messages) >= unix.CmsgLen(0) {
		header, data, rest, err := unix.ParseOneSocketControlMessage(messages)
		if err != nil {
			break
		}
		switch level, kind := header.Level, header.Type; {
		case level == unix.SOL_SOCKET && kind == unix.SCM_TIMESTAMP:
			at = parseTimeval(data)
		case level == unix.IPPROTO_IP && kind == unix.IP_PKTINFO && len(data) == unix.SizeofInet4Pktinfo:
			local = netip.AddrFrom4([4]byte(data[4:])) // ipi_spec_dst, which is never a broadcast address
		case level == unix.IPPROTO_IPV6 && kind == unix.IPV6_PKTINFO && len(data) == unix.SizeofInet6Pktinfo:
			if addr := netip.AddrFrom16([16]byte(data)); !addr.Is4In6() && !addr.IsMulticast() {
				local = addr
			}
		}
		messages = rest
	}
	return at, local
}

// parseTimeval reads seconds and microseconds, each the size of a C long.
func parseTimeval(data []byte) time.Time {
	switch order := binary.NativeEndian; len(data) {
	case 16:
		return time.Unix(int64(order.Uint64(data)), 1000*int64(order.Uint64(data[8:])))
	case 8:
		return time.Unix(int64(order.Uint32(data)), 1000*int64(order.Uint32(data[4:])))
	}
	return time.Time{}
}

// These are control messages that name a source address, with the address left blank.
var sourceIPv4, sourceIPv6 = unix.PktInfo4(new(unix.Inet4Pktinfo)), unix.PktInfo6(new(unix.Inet6Pktinfo))

// sourceControl writes into buf the control message that sends a datagram from a local address. For
// the zero address there is none.
func sourceControl(buf []byte, local netip.Addr) []byte {
	buf = buf[:0]
	switch {
	case local.Is4():
		buf = append(buf, sourceIPv4...)
		*(*[4]byte)(buf[unix.CmsgLen(4):]) = local.As4()
	case local.Is6():
		buf = append(buf, sourceIPv6...)
		*(*[16]byte)(buf[unix.CmsgLen(0):]) = local.As16()
	}
	return buf
}

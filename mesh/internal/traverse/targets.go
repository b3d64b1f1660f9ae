package traverse

import (
	"net"
	"net/netip"
	"slices"

	"github.com/reckon/reckon/internal/transport/relay"
)

// Another member chooses the addresses to which this one sends checks. The rules here keep those to
// places where a player can be.

// firstUserPort is the lowest port that a system hands out. Services listen below it.
const firstUserPort = 1024

var (
	reserved = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("::/96")}
	carrier  = netip.MustParsePrefix("100.64.0.0/10")
)

// isUnicast is false for loopback, link-local, multicast and reserved addresses, and true for private ones.
func isUnicast(ip netip.Addr) bool {
	return ip.IsGlobalUnicast() && !slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(ip) })
}

func isPublic(ip netip.Addr) bool { return isUnicast(ip) && !ip.IsPrivate() && !carrier.Contains(ip) }

// mayCheck reports whether ICE may send to an IP address.
func mayCheck(ip netip.Addr, loopback bool) bool {
	if loopback {
		return ip.IsLoopback()
	}
	return isUnicast(ip)
}

func isCandidate(addr netip.AddrPort, loopback bool) bool {
	return addr.Port() >= firstUserPort && mayCheck(addr.Addr(), loopback)
}

// mayRelay reports whether an allocation at own may send to what another member calls its relayed address.
// That must be on the same server, or else both must be on the internet.
func mayRelay(own, other netip.AddrPort) bool {
	a, b := own.Addr(), other.Addr()
	if own == other || other.Port() < firstUserPort || a.Is4() != b.Is4() {
		return false
	}
	return a == b || relay.Range.Contains(a) && relay.Range.Contains(b) || isPublic(a) && isPublic(b)
}

func addrPort(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	a := udp.AddrPort()
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

package udp

import (
	"net/netip"
	"time"
)

// throttle bounds the handshakes of proven addresses: how many start each second, and how many are
// unfinished. The totals also bound its own maps.
type throttle struct {
	second  time.Time
	started tally
	joining tally
}

type tally struct {
	total int
	each  map[netip.Addr]int
}

func (t *tally) add(who netip.Addr, n int) {
	if t.each == nil {
		t.each = map[netip.Addr]int{}
	}
	t.total += n
	if t.each[who] += n; t.each[who] == 0 {
		delete(t.each, who)
	}
}

// allows keeps the last half of all for addresses that have little, so that a few cannot lock out the rest.
func (t *tally) allows(who netip.Addr, each, all int) bool {
	if t.total >= all/2 {
		each = fairShare
	}
	return t.total < all && t.each[who] < each
}

// subscriber maps an IPv6 address to its /64, all of which one subscriber usually holds.
func subscriber(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return addr
	}
	prefix, _ := addr.Prefix(64)
	return prefix.Addr()
}

func (t *throttle) enter(now time.Time, addr netip.Addr) bool {
	if now.Sub(t.second) >= time.Second {
		t.second, t.started = now, tally{}
	}
	who := subscriber(addr)
	if !t.started.allows(who, handshakesPerSecondEach, handshakesPerSecond) || !t.joining.allows(who, maxJoiningEach, maxJoining) {
		return false
	}
	t.started.add(who, 1)
	t.joining.add(who, 1)
	return true
}

func (t *throttle) leave(addr netip.Addr) { t.joining.add(subscriber(addr), -1) }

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
	if t.started.total >= handshakesPerSecond || t.started.each[who] >= handshakesPerSecondEach ||
		t.joining.total >= maxJoining || t.joining.each[who] >= maxJoiningEach {
		return false
	}
	t.started.add(who, 1)
	t.joining.add(who, 1)
	return true
}

func (t *throttle) leave(addr netip.Addr) { t.joining.add(subscriber(addr), -1) }

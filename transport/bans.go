package transport

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// Ban keeps a range of addresses out of a server.
type Ban struct {
	Prefix netip.Prefix
	Until  time.Time // zero for a permanent ban
	Reason string    // shown to the client
}

func (b Ban) holds(now time.Time) bool { return b.Until.IsZero() || now.Before(b.Until) }

// Bans is a list of bans. The zero value is empty and ready. It is safe for concurrent use.
//
// Its methods name a target as an operator would type it: an address ("203.0.113.7"), an address
// with a port, which is ignored (so Conn.RemoteAddr().String() will do), or a prefix
// ("2001:db8::/48"). One IPv6 subscriber usually holds a whole /64.
type Bans struct {
	mu      sync.RWMutex
	bans    map[netip.Prefix]Ban
	lengths []int // of the prefixes ever added: a lookup tries each length, not each ban
}

// Add bans target until the given time, or for good if that is zero. It replaces an earlier ban
// of the same target.
func (b *Bans) Add(target string, until time.Time, reason string) error {
	prefix, err := parseTarget(target)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.put(Ban{prefix, until, reason})
	return nil
}

func (b *Bans) put(ban Ban) {
	if b.bans == nil {
		b.bans = map[netip.Prefix]Ban{}
	}
	b.bans[ban.Prefix] = ban
	if i, found := slices.BinarySearch(b.lengths, ban.Prefix.Bits()); !found {
		b.lengths = slices.Insert(b.lengths, i, ban.Prefix.Bits())
	}
}

// Remove lifts the ban of exactly this target. It fails if there is none.
func (b *Bans) Remove(target string) error {
	prefix, err := parseTarget(target)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.bans[prefix]; !ok {
		return fmt.Errorf("no ban of %s is listed", prefix)
	}
	delete(b.bans, prefix)
	return nil
}

// Find returns the narrowest ban that covers addr at the time now.
func (b *Bans) Find(now time.Time, addr netip.Addr) (Ban, bool) {
	addr = addr.Unmap()
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, bits := range slices.Backward(b.lengths) {
		prefix, err := addr.Prefix(bits)
		if err != nil {
			continue // an IPv6 length, and an IPv4 address
		}
		if ban, ok := b.bans[prefix]; ok && ban.holds(now) {
			return ban, true
		}
	}
	return Ban{}, false
}

// List forgets the bans that have run out by now, and returns the rest, sorted by prefix.
func (b *Bans) List(now time.Time) []Ban {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.bans, func(_ netip.Prefix, ban Ban) bool { return !ban.holds(now) })
	return slices.SortedFunc(maps.Values(b.bans), func(x, y Ban) int { return x.Prefix.Compare(y.Prefix) })
}

// parseTarget gives each range one spelling: masked, without a zone, and IPv4 as IPv4.
func parseTarget(target string) (netip.Prefix, error) {
	target = strings.TrimSpace(target)
	var prefix netip.Prefix
	if p, err := netip.ParsePrefix(target); err == nil {
		prefix = p
	} else if a, err := netip.ParseAddr(target); err == nil {
		prefix = netip.PrefixFrom(a, a.BitLen())
	} else if a, err := netip.ParseAddrPort(target); err == nil {
		prefix = netip.PrefixFrom(a.Addr(), a.Addr().BitLen())
	} else {
		return prefix, fmt.Errorf("%q is neither an IP address nor a prefix such as 203.0.113.0/24", target)
	}
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), nil
}

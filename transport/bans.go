package transport

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/proto/ipaddr"
)

// Ban keeps a range of addresses out of a server.
type Ban struct {
	Prefix netip.Prefix
	Until  time.Time // zero for a permanent ban
	Reason string    // shown to the client
}

func (b Ban) holds(now time.Time) bool { return b.Until.IsZero() || now.Before(b.Until) }

func (b Ban) outlasts(other Ban) bool { return !other.Until.IsZero() && b.holds(other.Until) }

// Bans is a list of bans. The zero value is an empty list. It is safe for concurrent use.
//
// Its methods take a target in any of these forms:
//
//   - an address, such as "203.0.113.7"
//   - an address with a port, which is ignored, so that Conn.RemoteAddr().String() can be used
//   - a prefix, such as "2001:db8::/48"
//
// A public IPv6 address stands for its whole /64, because one subscriber holds all of those addresses. To ban
// only the one address, add "/128".
type Bans struct {
	mu      sync.RWMutex
	bans    map[netip.Prefix]Ban
	lengths []int // of the prefixes ever added: a lookup tries each length, not each ban

	files map[string]map[netip.Prefix]Ban // what each file held when last seen; guarded by banFiles
}

// Add bans target until the given time, or for good if that is zero. It replaces an earlier ban
// of the same target.
func (b *Bans) Add(target string, until time.Time, reason string) error {
	prefix, err := ipaddr.ParseTarget(target)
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

// Remove lifts the ban whose target is exactly this one, and fails if there is none. For an IPv6 address, it
// lifts both the ban of its /64 and any ban of that address alone.
func (b *Bans) Remove(target string) error {
	prefix, err := ipaddr.ParseTarget(target)
	if err != nil {
		return err
	}
	alone, _ := ipaddr.ParseRange(target) // it reads whatever ParseTarget does
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.bans)
	delete(b.bans, prefix)
	delete(b.bans, alone)
	if len(b.bans) == before {
		return fmt.Errorf("no ban of %s is listed", prefix)
	}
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

// List returns the bans that are in force at the time now, sorted by prefix. It also removes those that have
// expired.
func (b *Bans) List(now time.Time) []Ban {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.bans, func(_ netip.Prefix, ban Ban) bool { return !ban.holds(now) })
	return slices.SortedFunc(maps.Values(b.bans), func(x, y Ban) int { return x.Prefix.Compare(y.Prefix) })
}

package ws

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// door limits handshakes, in all and by address. Addresses share a fixed table by a secret hash,
// so that any number of them takes no more memory.
type door struct {
	seed    maphash.Seed
	mu      sync.Mutex
	pending int
	slots   [1024]struct {
		pending int
		rate    *rate.Limiter
	}
}

func newDoor() *door { return &door{seed: maphash.MakeSeed()} }

// enter reports whether a handshake may start. If so, leave must be called when it is over.
func (d *door) enter(now time.Time, ip netip.Addr) (leave func(), ok bool) {
	if ip.Is6() {
		ip = netip.PrefixFrom(ip, 64).Masked().Addr() // one subscriber
	}
	slot := &d.slots[maphash.Comparable(d.seed, ip)%uint64(len(d.slots))]
	d.mu.Lock()
	defer d.mu.Unlock()
	if slot.rate == nil {
		slot.rate = rate.NewLimiter(handshakeRate, handshakeBurst)
	}
	if d.pending >= maxHandshakes || slot.pending >= maxAddressHandshakes || !slot.rate.AllowN(now, 1) {
		return nil, false
	}
	d.pending++
	slot.pending++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.pending--
		slot.pending--
	}, true
}

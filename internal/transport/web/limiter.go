//go:build !js

package web

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/ipaddr"
)

// handshakeLimiter limits handshakes, in all and by address. Addresses share a fixed table by a secret hash,
// so that any number of them takes no more memory.
type handshakeLimiter struct {
	seed    maphash.Seed
	mu      sync.Mutex
	pending int
	slots   [1024]struct {
		pending int
		rate    *rate.Limiter
	}
}

func newHandshakeLimiter() *handshakeLimiter { return &handshakeLimiter{seed: maphash.MakeSeed()} }

// enter reports whether a handshake may start. If so, leave must be called when it is over.
func (l *handshakeLimiter) enter(now time.Time, ip netip.Addr) (leave func(), ok bool) {
	slot := &l.slots[maphash.Comparable(l.seed, ipaddr.Subscriber(ip))%uint64(len(l.slots))]
	l.mu.Lock()
	defer l.mu.Unlock()
	if slot.rate == nil {
		slot.rate = rate.NewLimiter(handshakeRate, handshakeBurst)
	}
	if l.pending >= maxHandshakes || slot.pending >= maxAddressHandshakes || !slot.rate.AllowN(now, 1) {
		return nil, false
	}
	l.pending++
	slot.pending++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending--
		slot.pending--
	}, true
}

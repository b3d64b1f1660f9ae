//go:build !js

package web

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOneSubscriberSharesOneHandshakeRate(t *testing.T) {
	l := newHandshakeLimiter()
	ip := netip.MustParseAddr("2001:db8::")
	passed := func(now time.Time) (n int) {
		for range 5000 {
			ip = ip.Next()
			if leave, ok := l.enter(now, ip); ok {
				leave()
				n++
			}
		}
		return n
	}
	require.Equal(t, handshakeBurst, passed(epoch))
	require.Equal(t, handshakeRate, passed(epoch.Add(time.Second)))
}

func TestHandshakesFromManyAddressesAreCapped(t *testing.T) {
	l, n := newHandshakeLimiter(), 0
	ip := netip.MustParseAddr("10.0.0.0")
	for range 2 * maxHandshakes {
		ip = ip.Next()
		if _, ok := l.enter(epoch, ip); ok {
			n++
		}
	}
	require.Equal(t, maxHandshakes, n)
}

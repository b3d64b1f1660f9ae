package traverse

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pion/transport/v5/vnet"
	"github.com/stretchr/testify/require"
)

// leaks plays a game between a member in the first home and one in the second, and returns the ways in
// which the second could learn an address of the first.
func leaks(t *testing.T, kind nat, relayOnly bool) []string {
	var mu sync.Mutex
	var found []string
	onInternet(t, []nat{kind, noNAT}, func(t *testing.T, w *internet) {
		public := netip.MustParseAddr(w.homes[0].ip).As4()
		masked := []byte{public[0] ^ 0x21, public[1] ^ 0x12, public[2] ^ 0xa4, public[3] ^ 0x42} // as in STUN
		w.filter(func(c vnet.Chunk) bool {
			mu.Lock()
			defer mu.Unlock()
			from, to := ends(c)
			holds := bytes.Contains(c.UserData(), public[:]) || bytes.Contains(c.UserData(), masked)
			if from == w.homes[0].ip && to != relayIP || to == w.homes[1].ip && holds {
				found = append(found, "datagram")
			}
			return true
		})
		a, b := w.join(0, Config{RelayOnly: relayOnly}), w.join(1, Config{})
		introduce(t, a, b)
		connect(t, a, b).carry(t, 1000)
		// A member that is after the address offers ICE all the same.
		bait := signal{Version: version, Seq: 1 << 60}
		bait.Relayed = []netip.AddrPort{netip.MustParseAddrPort(w.homes[1].ip + ":5000")}
		bait.ICE = offer{Attempt: 1, Ufrag: "bait", Password: strings.Repeat("p", 22), Hosts: bait.Relayed}
		time.Sleep(5 * time.Second)
		require.NoError(t, a.HandleSignal(2, bait.encode()))
		time.Sleep(time.Minute)
		mu.Lock()
		defer mu.Unlock()
		for _, s := range w.sentSignals() {
			if bytes.Contains(s.message, []byte("203.0.113.")) || bytes.Contains(s.message, []byte("192.168.")) {
				found = append(found, "signal")
			}
		}
	})
	return found
}

func TestRelayOnlyModeRevealsNoAddress(t *testing.T) {
	for _, kind := range []nat{noNAT, fullCone} {
		require.Empty(t, leaks(t, kind, true))
		require.Subset(t, leaks(t, kind, false), []string{"datagram", "signal"})
	}
}

func TestAMemberCanDirectOnlyAFewChecksAtAnAddress(t *testing.T) {
	skipIfShort(t)
	onInternet(t, []nat{noNAT, noNAT}, func(t *testing.T, w *internet) {
		var mu sync.Mutex
		sent := map[string]int{}
		w.filter(func(c vnet.Chunk) bool {
			mu.Lock()
			defer mu.Unlock()
			if !onlyRelay(c) {
				to := addrPort(c.DestinationAddr())
				sent[fmt.Sprint(to.Addr(), to.Port() >= firstUserPort)] += len(c.UserData())
			}
			return true
		})
		n := w.join(0, Config{Self: 2})
		require.NoError(t, n.Add(1))
		victim := netip.MustParseAddr(w.homes[1].ip)
		const seconds = 120
		for i := range uint64(seconds * 10) {
			s := signal{Version: version, Seq: i + 1}
			s.ICE = offer{Attempt: i/100 + 1, Ufrag: "ufrag", Password: strings.Repeat("p", 22)}
			if i > seconds*5 {
				s.ICE.Attempt = i
			}
			for j := range uint64(maxHosts - 1) {
				s.ICE.Hosts = append(s.ICE.Hosts, netip.AddrPortFrom(victim, uint16(2000+i*maxHosts+j)))
			}
			s.ICE.Hosts = append(s.ICE.Hosts, netip.AddrPortFrom(victim, 53))
			s.ICE.Mapped, s.Relayed = s.ICE.Hosts[:maxMapped], s.ICE.Hosts
			require.NoError(t, n.HandleSignal(1, s.encode()))
			time.Sleep(100 * time.Millisecond)
		}
		mu.Lock()
		defer mu.Unlock()
		require.Len(t, sent, 1)
		perSecond := sent[fmt.Sprint(victim, true)] / seconds
		t.Logf("%d bytes a second", perSecond)
		require.Positive(t, perSecond)
		require.Less(t, perSecond, 6000)
	})
}

func TestWhereAMemberMayPointChecks(t *testing.T) {
	for text, want := range map[string]bool{
		"203.0.113.9:5000": true, "192.168.1.9:5000": true, "[2001:db8::1]:5000": true, "[fd00::1]:5000": true, "100.64.0.1:5000": true,
		"203.0.113.9:123": false, "127.0.0.1:5000": false, "[::1]:5000": false, "0.0.0.0:5000": false, "0.1.2.3:5000": false,
		"169.254.1.1:5000": false, "[fe80::1]:5000": false, "239.255.255.250:1900": false, "[ff02::1]:5000": false,
		"255.255.255.255:5000": false, "240.0.0.1:32769": false, "[::127.0.0.1]:5000": false,
	} {
		addr := netip.MustParseAddrPort(text)
		require.Equal(t, want, isCandidate(addr, false), text)
		require.Equal(t, addr.Addr().IsLoopback(), isCandidate(addr, true), text)
	}
}

func TestWhereAMemberMayPointARelay(t *testing.T) {
	for pair, want := range map[string]bool{
		"240.0.0.1:32769 240.0.0.2:32770":     true,
		"198.51.100.1:5000 198.51.100.2:5000": true,
		"10.0.0.1:5000 10.0.0.1:5001":         true,
		"10.0.0.1:5000 10.0.0.2:5001":         false,
		"198.51.100.1:5000 198.51.100.1:5000": false,
		"198.51.100.1:5000 198.51.100.1:53":   false,
		"198.51.100.1:5000 10.0.0.2:5000":     false,
		"198.51.100.1:5000 100.64.0.2:5000":   false,
		"198.51.100.1:5000 127.0.0.1:5000":    false,
		"198.51.100.1:5000 240.0.0.1:32769":   false,
		"240.0.0.1:32769 198.51.100.1:5000":   false,
	} {
		own, other, _ := strings.Cut(pair, " ")
		require.Equal(t, want, mayRelay(netip.MustParseAddrPort(own), netip.MustParseAddrPort(other)), pair)
	}
}

func TestAMemberCannotClaimAnothersRelayedAddress(t *testing.T) {
	onInternet(t, relayedPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		awaitPath(t, 5*time.Second, a, b, Relayed)
		l := listen(t, a)
		for _, n := range []*Node{a, b} {
			claim := signal{Version: version, Seq: 1}
			for _, other := range []*Node{a, b} {
				claim.Relayed = append(claim.Relayed, must(other.allocations())[0].addr)
			}
			require.NoError(t, n.Add(3))
			require.NoError(t, n.HandleSignal(3, claim.encode()))
		}
		require.ErrorIs(t, a.Wait(t.Context(), 3), ErrNoPath)
		dial(t, b, a, l).carry(t, 100) // which checks who the client is taken to be
	})
}

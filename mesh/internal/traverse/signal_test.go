package traverse

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

func largestSignal() signal {
	addresses := func(n int) []netip.AddrPort {
		return slices.Repeat([]netip.AddrPort{netip.MustParseAddrPort("[2001:1db8:1111:2222:3333:4444:5555:6666]:65535")}, n)
	}
	return signal{version, math.MaxUint64, math.MaxUint64, true, description{true, true, addresses(maxRelayed), offer{
		math.MaxUint64, strings.Repeat("u", 64), strings.Repeat("p", 64), addresses(maxHosts), addresses(maxMapped),
	}}}
}

func TestTheLargestSignalFits(t *testing.T) {
	got, err := parseSignal(largestSignal().encode())
	require.NoError(t, err)
	require.Equal(t, largestSignal(), got)
}

func TestAMalformedSignalIsRefused(t *testing.T) {
	for _, change := range []func(*signal){
		func(s *signal) { s.Version = 0 },
		func(s *signal) { s.Seq = 0 },
		func(s *signal) { s.Relayed = append(s.Relayed, s.Relayed[0]) },
		func(s *signal) { s.ICE.Hosts = append(s.ICE.Hosts, s.Relayed[0]) },
		func(s *signal) { s.ICE.Mapped = append(s.ICE.Mapped, s.Relayed[0]) },
		func(s *signal) { s.ICE.Hosts[0] = netip.AddrPort{} },
		func(s *signal) { s.ICE.Hosts[0] = netip.MustParseAddrPort("[fe80::1%eth0]:5000") },
		func(s *signal) { s.ICE.Mapped[0] = netip.MustParseAddrPort("[::ffff:127.0.0.1]:5000") },
		func(s *signal) { s.Relayed[0] = netip.MustParseAddrPort("192.0.2.1:0") },
		func(s *signal) { s.ICE.Ufrag = "a:b" },
		func(s *signal) { s.ICE.Password = "short" },
	} {
		s := largestSignal()
		change(&s)
		_, err := parseSignal(s.encode())
		require.ErrorIs(t, err, ErrBadSignal, "%s", s.encode())
	}
	const least = `{"version":1,"seq":1}`
	for _, text := range []string{"", "null", "[]", `{"version":1,"seq":1,"relayed":["peer.local:5000"]}`, least + strings.Repeat(" ", MaxSignal+1-len(least))} {
		_, err := parseSignal([]byte(text))
		require.ErrorIs(t, err, ErrBadSignal, text)
	}
	_, err := parseSignal([]byte(least + strings.Repeat(" ", MaxSignal-len(least))))
	require.NoError(t, err)
	_, err = parseSignal([]byte(`{"version":2,"seq":"of another type"}`))
	require.ErrorIs(t, err, transport.ErrVersion)
}

func TestSignalsStopOnceBothEndsHaveThem(t *testing.T) {
	onInternet(t, directPair, func(t *testing.T, w *internet) {
		w.pair()
		time.Sleep(2 * time.Second)
		sent := len(w.sentSignals())
		require.LessOrEqual(t, sent, 16)
		time.Sleep(time.Minute)
		require.Len(t, w.sentSignals(), sent)
	})
}

func FuzzParseSignal(f *testing.F) {
	f.Add(largestSignal().encode())
	f.Add([]byte(`{"version":1,"seq":1,"relayed":["240.0.0.1:32769"]}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		s, err := parseSignal(message)
		if err != nil {
			require.Zero(t, s)
			return
		}
		require.LessOrEqual(t, len(s.Relayed)+len(s.ICE.Hosts)+len(s.ICE.Mapped), maxRelayed+maxHosts+maxMapped)
		again, err := parseSignal(s.encode())
		require.NoError(t, err)
		require.Equal(t, s.encode(), again.encode())
	})
}

func FuzzParsePing(f *testing.F) {
	f.Add(ping{kind: kindPing, from: 1, to: 2}.encode())
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if p, ok := parsePing(datagram); ok {
			require.Equal(t, datagram, p.encode())
			require.False(t, isData(datagram))
		}
	})
}

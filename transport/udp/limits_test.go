package udp

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport/netsim"
)

func TestAtMost2048KeyExchangesWait(t *testing.T) {
	network := netsim.New(1) // it never advances, so no exchange is made
	l, err := NewListener(network.Socket(netsim.Conditions{}), Config{})
	require.NoError(t, err)
	for i := range 2049 {
		e := exchange{from: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}), 1)}
		e.offer.Key[0], e.offer.Key[1] = byte(i), byte(i>>8)
		require.Equal(t, i < 2048, l.enqueue(network.Now(), e))
	}
	require.Len(t, l.byHello, 2048)
}

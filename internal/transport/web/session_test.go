package web

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

func TestPacketNumbersWrap(t *testing.T) {
	a, b := newSession(testLimits, false, epoch), newSession(testLimits, true, epoch)
	a.start(epoch)
	b.start(epoch)
	a.sent, b.received = math.MaxUint32-5, math.MaxUint32-5
	now := epoch
	for range 20 {
		_, err := a.sendState(now, nil)
		require.NoError(t, err)
		b.receive(now, a.nextPacket(now, nil))
		b.events = nil // read, or it would ask for no more
		now = now.Add(ackDelay)
		a.receive(now, b.nextPacket(now, nil))
		require.Equal(t, transport.Event{Kind: transport.Delivered, Seq: a.seq, Time: now}, a.events[len(a.events)-1])
	}
	require.Less(t, a.sent, uint32(20))
}

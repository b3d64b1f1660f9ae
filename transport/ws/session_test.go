package ws

import (
	"math"
	"testing"
	"time"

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

func TestClockFollowsAJumpAtOnceButNeverBackwards(t *testing.T) {
	const trip = 50 * time.Millisecond
	c, now := clock{epoch: epoch}, epoch
	sample := func(offset time.Duration) {
		now = now.Add(time.Second)
		c.sample(now, now.Add(offset-trip), 2*trip)
	}
	for range 50 {
		sample(-24 * time.Hour)
	}
	require.Equal(t, now.Add(-24*time.Hour), c.server(now))
	require.Len(t, c.samples, clockSamples)
	sample(time.Hour) // as after a laptop's sleep
	ahead := c.server(now)
	require.Equal(t, now.Add(time.Hour), ahead)
	sample(0)
	require.Equal(t, ahead, c.server(now))
}

package ws_test

import (
	"encoding/binary"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
)

const tick = time.Second / 30

// stream is a server that wants to send some full state packets each tick, and obeys its budget.
type stream struct {
	client, server transport.Conn
	perTick        int
	deaf           bool
}

type outcome struct {
	ages     []time.Duration // of the state that the client read
	messages int
}

func (s *stream) run(t *testing.T, d time.Duration) (o outcome) {
	packet := make([]byte, transport.MaxState)
	for range d / tick {
		now := time.Now()
		binary.BigEndian.PutUint64(packet, uint64(now.UnixNano()))
		for range min(s.perTick, s.server.Allowance(now)/transport.MaxState) {
			_, err := s.server.SendState(now, packet)
			require.NoError(t, err)
		}
		s.server.Flush(now)
		time.Sleep(tick)
		for _, e := range drain(s.server) {
			require.Equal(t, transport.Delivered, e.Kind, e.Err)
		}
		if s.deaf {
			continue
		}
		for _, e := range drain(s.client) {
			if e.Kind == transport.Message {
				o.messages++
				continue
			}
			require.Equal(t, transport.State, e.Kind, e.Err)
			o.ages = append(o.ages, time.Since(time.Unix(0, int64(binary.BigEndian.Uint64(e.Data)))))
		}
	}
	return o
}

func onLink(t *testing.T, latency time.Duration, test func(*testing.T, *link, *stream)) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, latency, ws.Config{})
		l.jitter = min(latency, 20*time.Millisecond)
		s := &stream{perTick: 1}
		s.client, s.server = l.connect(t)
		test(t, l, s)
	})
}

func TestLongRoundTripKeepsTheUpdateRate(t *testing.T) {
	for _, latency := range []time.Duration{0, 50 * time.Millisecond, 300 * time.Millisecond, time.Second} {
		onLink(t, latency, func(t *testing.T, _ *link, s *stream) {
			s.run(t, 6*latency)
			require.InDelta(t, 300, len(s.run(t, 10*time.Second).ages), 2, "at %v", latency)
			s.perTick = 10
			s.run(t, 2*time.Second+30*latency)
			require.InDelta(t, 1500, len(s.run(t, 5*time.Second).ages), 20, "at %v", latency)
		})
	}
}

func TestUpdateRateRecoversWhenTheRouteGrowsLonger(t *testing.T) {
	onLink(t, 10*time.Millisecond, func(t *testing.T, l *link, s *stream) {
		s.run(t, 5*time.Second)
		l.latency.Store(int64(250 * time.Millisecond))
		s.run(t, 20*time.Second)
		require.InDelta(t, 300, len(s.run(t, 10*time.Second).ages), 2)
	})
}

func TestSlowLinkGetsFreshStateAndIsKeptBusy(t *testing.T) {
	for rate, oldest := range map[int64]time.Duration{
		10_000:  time.Second,
		25_000:  600 * time.Millisecond,
		50_000:  600 * time.Millisecond,
		100_000: 600 * time.Millisecond,
	} {
		onLink(t, 50*time.Millisecond, func(t *testing.T, l *link, s *stream) {
			s.perTick = 5
			s.run(t, 5*time.Second) // the window grows before the link narrows
			l.bandwidth.Store(rate)
			s.run(t, 60*time.Second)
			o := s.run(t, 30*time.Second)
			t.Logf("%d B/s: carried %d B/s, oldest %v", rate, len(o.ages)*transport.MaxState/30, slices.Max(o.ages))
			require.Less(t, slices.Max(o.ages), oldest)
			require.Greater(t, int64(len(o.ages)*transport.MaxState/30), rate*8/10)
		})
	}
}

func TestReaderThatPausesFindsNoBacklog(t *testing.T) {
	onLink(t, 25*time.Millisecond, func(t *testing.T, _ *link, s *stream) {
		s.deaf = true
		s.run(t, time.Minute)
		require.Zero(t, s.server.Allowance(time.Now()))
		require.Less(t, len(drain(s.client)), 25)
		s.deaf = false
		o := s.run(t, time.Second)
		require.Greater(t, len(o.ages), 24)
		require.Less(t, slices.Max(o.ages), 100*time.Millisecond)
	})
}

func TestBudgetFallsToZeroWhenAcksStop(t *testing.T) {
	onLink(t, 25*time.Millisecond, func(t *testing.T, l *link, s *stream) {
		s.perTick = 50
		s.run(t, 3*time.Second)
		s.perTick = 1
		l.cut.Store(true)
		s.run(t, 600*time.Millisecond)
		require.Zero(t, s.server.Allowance(time.Now()))
	})
}

func TestLargeMessageFillsTheLinkWhileStateFlows(t *testing.T) {
	onLink(t, 50*time.Millisecond, func(t *testing.T, l *link, s *stream) {
		const rate, size = 250_000, 10 << 20
		l.bandwidth.Store(rate)
		require.NoError(t, s.server.Send(make([]byte, size), transport.Delivery{}))
		var ages []time.Duration
		ticks := 0
		for done := false; !done; ticks++ {
			o := s.run(t, tick)
			ages, done = append(ages, o.ages...), o.messages > 0
		}
		used := float64(size+len(ages)*transport.MaxState) / (rate * float64(ticks) / 30)
		t.Logf("%.0f%% of the link, %d states in %d ticks, oldest %v", 100*used, len(ages), ticks, slices.Max(ages))
		require.Greater(t, used, 0.9)
		require.Greater(t, len(ages), ticks*95/100)
		require.Less(t, slices.Max(ages), 350*time.Millisecond)
	})
}

func TestUnreadMessagesHoldTheSenderBackWithoutLossOrTimeout(t *testing.T) {
	onLink(t, time.Millisecond, func(t *testing.T, _ *link, s *stream) {
		s.perTick, s.deaf = 0, true
		for range 100 {
			require.NoError(t, s.server.Send(make([]byte, 100_000), transport.Delivery{}))
		}
		s.run(t, time.Minute)
		require.Less(t, s.client.Stats().BytesReceived, uint64(1_200_000))
		s.deaf = false
		require.Equal(t, 100, s.run(t, 20*time.Second).messages)
	})
}

func TestClockStaysWithinFiveMillisecondsUnderJitter(t *testing.T) {
	onLink(t, 50*time.Millisecond, func(t *testing.T, _ *link, s *stream) {
		s.perTick = 0
		s.run(t, 5*time.Second)
		var worst time.Duration
		for range 300 {
			s.run(t, time.Second)
			now := time.Now()
			worst = max(worst, s.client.ServerTime(now).Sub(s.server.ServerTime(now)).Abs())
		}
		t.Log("worst error", worst)
		require.Less(t, worst, 5*time.Millisecond)
		require.InDelta(t, 100*time.Millisecond, s.client.Stats().RTT, float64(20*time.Millisecond))
	})
}

func TestCloseGivesUpOnItsQueueButNotItsReason(t *testing.T) {
	onLink(t, 10*time.Millisecond, func(t *testing.T, _ *link, s *stream) {
		s.server.SetBudget(1000)
		require.NoError(t, s.server.Send(make([]byte, 1<<20), transport.Delivery{}))
		s.server.Close(transport.ErrKicked)
		require.ErrorIs(t, next(t, s.client).Err, transport.ErrKicked)
	})
}

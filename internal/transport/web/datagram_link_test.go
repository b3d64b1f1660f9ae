//go:build !js

package web

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/transporttest"
)

// link stands in for QUIC, on the virtual time of synctest. It loses and reorders datagrams. A packet that
// it loses comes a round trip late, and holds up those behind it.
type link struct {
	latency, jitter time.Duration
	loss            float64
	bandwidth       int // bytes per second, or zero

	extra        atomic.Int64 // latency
	cut, blocked atomic.Bool  // the second makes WriteDatagram wait, as a full queue does
	listener     *Listener
	limits       limits
	seed         atomic.Uint64
}

type timedPacket struct {
	data []byte
	due  time.Time
}

type linkSocket struct {
	*link
	peer      *linkSocket
	packets   chan timedPacket
	datagrams chan []byte
	ctx       context.Context
	cancel    func()

	mu     sync.Mutex
	random *rand.Rand
	free   time.Time // when the bottleneck has carried all that it was given
}

func (l *link) start(t *testing.T, config Config) *link {
	config.MaxMessage = 1 << 20
	var err error
	l.listener, err = NewListener(config)
	require.NoError(t, err)
	l.limits, l.listener.addr = l.listener.limits, hostAddr("link")
	t.Cleanup(func() {
		_ = l.listener.Close()
		time.Sleep(time.Hour)
	})
	return l
}

func (l *link) dial(credential []byte) transport.Conn {
	var ends [2]linkSocket
	for i := range ends {
		e := &ends[i]
		e.link, e.peer, e.random = l, &ends[1-i], rand.New(rand.NewPCG(l.seed.Add(1), 0))
		e.packets, e.datagrams = make(chan timedPacket, 1<<12), make(chan []byte, 128)
		e.ctx, e.cancel = context.WithCancel(context.Background())
	}
	go func() {
		if !l.listener.Admit(&ends[1]) {
			ends[1].Abort()
		}
	}()
	s := newSession(l.limits, true, time.Now())
	s.useDatagrams()
	c := newConn(s, hostAddr("link"))
	c.watch()
	go func() {
		ctx, cancel := context.WithTimeout(c.ctx, l.limits.timeout)
		defer cancel()
		if err := c.join(ctx, &ends[0], helloPacket(credential)); err != nil {
			c.update(func(now time.Time) { s.end(now, err) })
		}
	}()
	return c
}

// travel returns when some bytes that leave now arrive, and whether they are lost.
func (s *linkSocket) travel(size int) (due time.Time, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); s.free.Before(now) {
		s.free = now
	}
	if s.bandwidth > 0 {
		s.free = s.free.Add(time.Duration(size+quicOverhead+udpOverhead) * time.Second / time.Duration(s.bandwidth))
	}
	delay := s.latency + time.Duration(s.extra.Load()) + time.Duration((2*s.random.Float64()-1)*float64(s.jitter))
	return s.free.Add(delay), s.random.Float64() < s.loss
}

func (s *linkSocket) WritePacket(_ context.Context, packet []byte) error {
	due, lost := s.travel(len(packet))
	if lost {
		due = due.Add(2 * s.latency)
	}
	if !s.cut.Load() {
		s.peer.packets <- timedPacket{bytes.Clone(packet), due}
	}
	return nil
}

func (s *linkSocket) ReadPacket(ctx context.Context, use func([]byte)) error {
	select {
	case p := <-s.packets:
		time.Sleep(time.Until(p.due))
		if p.data != nil {
			use(p.data)
			return nil
		}
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	return transport.ErrTimeout
}

func (s *linkSocket) WriteDatagram(data []byte) {
	for s.blocked.Load() && s.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	if due, lost := s.travel(len(data)); !lost && !s.cut.Load() {
		data = bytes.Clone(data)
		time.AfterFunc(time.Until(due), func() {
			select {
			case s.peer.datagrams <- data:
			default:
			}
		})
	}
}

func (s *linkSocket) ReadDatagram(ctx context.Context) ([]byte, error) {
	select {
	case data := <-s.datagrams:
		return data, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *linkSocket) Abort() {
	s.cancel()
	_ = s.WritePacket(s.ctx, nil)
}

func (*linkSocket) RemoteAddr() net.Addr { return &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func TestConformanceWithDatagramsOnABadLink(t *testing.T) {
	transporttest.Run(t, transporttest.Transport{
		MaxMessage: 1 << 20,
		Synctest:   true,
		Start: func(t *testing.T, o transporttest.Config) transporttest.Network {
			l := &link{latency: 60 * time.Millisecond, jitter: 10 * time.Millisecond, loss: 0.1, bandwidth: 250_000}
			l.start(t, Config{Admission: o.Admission, Timeout: o.Timeout})
			return transporttest.Network{Listener: l.listener, Dial: l.dial, Cut: func() { l.cut.Store(true) }}
		},
	})
}

// match is a server that sends state thirty times a second, and what became of it.
type match struct {
	client, server transport.Conn
	sentAt         map[uint64]time.Time
	arrived        map[uint64]time.Duration // after how long
	notices        map[uint64]transport.Event
	messages       []transport.Event
}

func onLink(t *testing.T, l *link, test func(t *testing.T, m *match)) {
	synctest.Test(t, func(t *testing.T) {
		m := &match{client: l.start(t, Config{}).dial(nil)}
		time.Sleep(2 * time.Second)
		var ok bool
		m.server, ok = l.listener.Accept()
		require.True(t, ok)
		m.forget()
		test(t, m)
	})
}

func (m *match) forget() {
	m.sentAt, m.arrived, m.notices = map[uint64]time.Time{}, map[uint64]time.Duration{}, map[uint64]transport.Event{}
}

// play sends up to so many bytes in each tick, as far as the allowance goes.
func (m *match) play(t *testing.T, d time.Duration, bytesPerTick int) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second / 30) {
		now := time.Now()
		for left := min(bytesPerTick, m.server.Allowance(now)); left > 0; left -= transport.MaxState {
			seq, err := m.server.SendState(now, make([]byte, min(left, transport.MaxState)))
			require.NoError(t, err)
			m.sentAt[seq] = now
		}
		m.server.Flush(now)
		require.Equal(t, now, time.Now(), "a tick waited")
		for _, c := range []transport.Conn{m.client, m.server} {
			for e, ok := c.Receive(); ok; e, ok = c.Receive() {
				require.NoError(t, e.Err)
				_, ours := m.sentAt[e.Seq]
				switch {
				case e.Kind == transport.Message:
					m.messages = append(m.messages, e)
				case ours && e.Kind == transport.State:
					m.arrived[e.Seq] = e.Time.Sub(m.sentAt[e.Seq])
				case ours:
					m.notices[e.Seq] = e
				}
			}
		}
		m.client.Flush(now)
	}
}

func TestALossDelaysNoOtherStateAndIsReportedSoon(t *testing.T) {
	onLink(t, &link{latency: 40 * time.Millisecond, loss: 0.05}, func(t *testing.T, m *match) {
		m.play(t, 30*time.Second, 400)
		m.play(t, 2*time.Second, 0)
		require.GreaterOrEqual(t, len(m.sentAt), 900, "random loss must not hold state back")
		require.Len(t, m.notices, len(m.sentAt))
		var waits []time.Duration
		for seq, notice := range m.notices {
			took, arrived := m.arrived[seq]
			require.Equal(t, arrived, notice.Kind == transport.Delivered, "the notice of %d is untrue", seq)
			if arrived {
				require.Equal(t, 40*time.Millisecond, took)
			} else {
				waits = append(waits, notice.Time.Sub(m.sentAt[seq]))
			}
		}
		require.InDelta(t, 45, len(waits), 25)
		slices.Sort(waits)
		require.Less(t, waits[len(waits)/2], 160*time.Millisecond, "a round trip, a tick and an ack's delay")
		require.InDelta(t, 80*time.Millisecond, m.server.Stats().RTT, float64(time.Millisecond))
	})
}

func TestABlockedWriterHoldsUpNeitherTheTickNorNotices(t *testing.T) {
	l := &link{latency: 20 * time.Millisecond}
	onLink(t, l, func(t *testing.T, m *match) {
		m.play(t, time.Second, 3000)
		m.forget()
		l.blocked.Store(true)
		m.play(t, 3*time.Second, 3000)
		require.Zero(t, m.server.Allowance(time.Now()))
		require.NotEmpty(t, m.sentAt)
		require.Len(t, m.notices, len(m.sentAt))

		l.blocked.Store(false)
		m.play(t, time.Second, 0)
		require.LessOrEqual(t, len(m.arrived), 1, "stale state was sent")
		m.forget()
		m.play(t, time.Second, 3000)
		require.Greater(t, len(m.arrived), 60)
	})
}

func TestStateKeepsToANarrowLink(t *testing.T) {
	const bandwidth = 30_000
	onLink(t, &link{latency: 30 * time.Millisecond, bandwidth: bandwidth}, func(t *testing.T, m *match) {
		m.play(t, 10*time.Second, 10_000)
		m.forget()
		before := m.client.Stats().BytesReceived
		m.play(t, 10*time.Second, 10_000)
		require.InDelta(t, bandwidth, m.server.(transport.RateEstimator).SendRate(time.Now()), bandwidth/3)
		require.Greater(t, m.client.Stats().BytesReceived-before, uint64(10*bandwidth*2/3))
		var total time.Duration
		for _, took := range m.arrived {
			total += took
		}
		require.Less(t, total/time.Duration(len(m.arrived)), 200*time.Millisecond, "a queue has built up")
	})
}

func TestNoticesComeTrueAgainAfterTheRouteGrowsLonger(t *testing.T) {
	l := &link{latency: 10 * time.Millisecond}
	onLink(t, l, func(t *testing.T, m *match) {
		m.play(t, 2*time.Second, 400)
		l.extra.Store(int64(400 * time.Millisecond))
		m.play(t, 10*time.Second, 400)
		m.forget()
		m.play(t, 3*time.Second, 400)
		require.Greater(t, len(m.notices), 30)
		for _, notice := range m.notices {
			require.Equal(t, transport.Delivered, notice.Kind)
		}
	})
}

func TestAFloodOfUnreliableMessagesLeavesReliableOnesTheirTurn(t *testing.T) {
	onLink(t, &link{latency: 30 * time.Millisecond}, func(t *testing.T, m *match) {
		m.server.SetBudget(20_000)
		require.NoError(t, m.server.Send(make([]byte, 20_000), transport.Delivery{}))
		for range 120 {
			for range 4 {
				require.NoError(t, m.server.Send(make([]byte, 500), transport.Delivery{Mode: transport.Unreliable}))
			}
			m.play(t, time.Millisecond, 0)
		}
		reliable := slices.IndexFunc(m.messages, func(e transport.Event) bool { return e.Delivery.Mode == transport.ReliableOrdered })
		require.Greater(t, reliable, 10, "each kind has its share")
	})
}

func TestSpeechPassesATransfer(t *testing.T) {
	for name, budget := range map[string]int{"on a narrow link": 0, "under a budget": 40_000} {
		t.Run(name, func(t *testing.T) {
			onLink(t, &link{latency: 30 * time.Millisecond, bandwidth: 100_000}, func(t *testing.T, m *match) {
				m.server.SetBudget(budget)
				require.NoError(t, m.server.Send(make([]byte, 1<<20), transport.Delivery{Channel: 1, Priority: transport.Low}))
				m.play(t, 3*time.Second, 300)
				var spoken []time.Time
				for range 90 {
					require.NoError(t, m.server.Send(make([]byte, 400), transport.Delivery{Mode: transport.Unreliable, Priority: transport.High}))
					spoken = append(spoken, time.Now())
					m.play(t, time.Millisecond, 300)
				}
				m.play(t, time.Second/2, 300)
				require.Equal(t, len(spoken), len(m.messages))
				for i, e := range m.messages {
					require.Less(t, e.Time.Sub(spoken[i]), 250*time.Millisecond)
				}
			})
		})
	}
}

package udp_test

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/textfile/csvtable"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

type roundTrip struct{ at, rtt time.Duration }

// linkTraces reads links/*.csv (t,rtt_ms) under RECKON_TRACES, or else makes up a trace.
func linkTraces(t *testing.T) map[string][]roundTrip {
	root := os.Getenv("RECKON_TRACES")
	if root == "" {
		return map[string][]roundTrip{"synthetic": syntheticStalls(1)}
	}
	paths, err := filepath.Glob(filepath.Join(root, "links", "*.csv"))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "RECKON_TRACES has no links/*.csv")
	traces := map[string][]roundTrip{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		name := filepath.Base(path)
		require.NoError(t, csvtable.Read(data, []string{"t", "rtt_ms"}, func(row []float64) error {
			traces[name] = append(traces[name], roundTrip{time.Duration(row[0] * 1e9), time.Duration(row[1] * 1e6)})
			return nil
		}), path)
		require.NotEmpty(t, traces[name], "%s has no rows", path)
	}
	return traces
}

// syntheticStalls is a link that now and then holds everything, and then lets it all go.
func syntheticStalls(seed uint64) (trace []roundTrip) {
	r := rand.New(rand.NewPCG(seed, 0))
	var at time.Duration
	for _, stall := range []time.Duration{300 * ms, 10 * time.Second, time.Second, 3 * time.Second, 0} {
		begins := at + time.Duration(3000+r.IntN(5000))*ms
		for ; at < begins+stall; at += 55 * ms {
			rtt := time.Duration(15+r.IntN(30)) * ms
			if at > begins {
				rtt += begins + stall - at
			}
			trace = append(trace, roundTrip{at, rtt})
		}
	}
	return trace
}

// ride plays over a trace until that or the connection ends, and counts the messages sent and received.
func (p *pair) ride(trace []roundTrip) (g *play, sent, got *int) {
	sent, got = new(int), new(int)
	g = &play{want: 1000, inputs: true, message: func(e transport.Event) {
		require.Equal(p.t, strconv.Itoa(*got), string(e.Data))
		*got++
	}}
	var clock time.Time
	for start := p.Now(); len(trace) > 0 && g.serverErr == nil; {
		for ; len(trace) > 0 && trace[0].at <= p.Now().Sub(start); trace = trace[1:] {
			// A stall holds a packet until it ends, whichever way that is going.
			const usual = 20 * ms
			p.link.SetConditions(netsim.Conditions{Latency: max(trace[0].rtt/2, trace[0].rtt-usual), Loss: 0.01})
		}
		if p.server.Send([]byte(strconv.Itoa(*sent)), transport.Delivery{}) == nil {
			*sent++
		}
		p.run(g, tick)
		before := clock
		clock = p.client.ServerTime(p.Now())
		require.False(p.t, clock.Before(before))
	}
	return g, sent, got
}

func TestClientsRideOutMobileLinksOrLeaveWithATimeout(t *testing.T) {
	t.Parallel()
	calm := netsim.Conditions{Latency: 10 * ms}
	for name, trace := range linkTraces(t) {
		t.Run(name, func(t *testing.T) {
			p := connect(t, 1, calm)
			g, sent, got := p.ride(trace)
			t.Logf("%d of %d ticks had less than 1,000 bytes of budget", g.throttled, *sent)
			p.link.SetConditions(calm)
			p.run(g, 5*time.Second)
			require.NoError(t, g.serverErr)
			require.NoError(t, g.clientErr)
			require.Equal(t, *sent, *got)
			require.Zero(t, p.run(g.reset(), time.Second).throttled)
			require.Less(t, p.client.ServerTime(p.Now()).Sub(p.Now()).Abs(), 5*ms)

			const impatient = 5 * time.Second
			var longest time.Duration
			for _, sample := range trace {
				longest = max(longest, sample.rtt)
			}
			p = dial(t, 1, calm, udp.Config{Timeout: impatient}, udp.DialConfig{Timeout: impatient}).joined()
			g, _, _ = p.ride(trace)
			if longest < impatient {
				require.NoError(t, g.serverErr)
				return
			}
			require.ErrorIs(t, g.serverErr, transport.ErrTimeout)
			if g.clientErr == nil {
				g.clientErr = p.closed(p.client)
			}
			require.ErrorIs(t, g.clientErr, transport.ErrTimeout)
		})
	}
}

func TestASessionFollowsTheClientToANewAddress(t *testing.T) {
	for _, g := range []*play{{want: 600, inputs: true}, {}} {
		p := connect(t, 1, netsim.Conditions{Latency: 50 * ms, Loss: 0.1})
		for range 3 {
			p.run(g, 2*time.Second)
			p.link.Move()
			require.NoError(t, p.server.Send([]byte("still there?"), transport.Delivery{}))
			heard := false
			g.message = func(transport.Event) { heard = true }
			p.run(g, 5*time.Second)
			require.True(t, heard)
			require.Equal(t, p.link.Addr().String(), p.server.RemoteAddr().String())
		}
	}
}

func TestAnUnprovenAddressIsSentNoMoreThanItSent(t *testing.T) {
	p := connect(t, 1, goodLink)
	// Copies of the client's packets reach the server first, from the address of a bystander.
	bystander, sent, got := p.Socket(netsim.Conditions{}), 0, 0
	bystander.Start(func(_ time.Time, _ netip.AddrPort, data []byte) {
		got += len(data)
		require.LessOrEqual(t, got, sent)
	})
	p.up.onSend = func(to netip.AddrPort, data []byte) bool {
		bystander.Send(to, data)
		sent += len(data)
		return false
	}
	g := p.run(&play{want: 3000}, 5*time.Second)
	require.Positive(t, got)
	require.Greater(t, g.arrived, g.sent*9/10)
	require.Equal(t, p.link.Addr().String(), p.server.RemoteAddr().String())
}

// skewed is a socket whose clock is wrong by an amount that a test can change.
type skewed struct {
	transport.Socket
	by func() time.Duration
}

func (s *skewed) Now() time.Time { return s.Socket.Now().Add(s.by()) }

func (s *skewed) Start(handle func(time.Time, netip.AddrPort, []byte)) {
	s.Socket.Start(func(_ time.Time, from netip.AddrPort, data []byte) { handle(s.Now(), from, data) })
}

func TestTheClockFollowsAServerThatIsSetDifferentlyDriftsAndJumps(t *testing.T) {
	var server *skewed
	jump := -1000 * time.Hour
	p := dialThrough(t, netsim.Conditions{Latency: 50 * ms, Jitter: 5 * ms}, func(s, c transport.Socket) (transport.Socket, transport.Socket) {
		start := s.Now()
		server = &skewed{s, func() time.Duration { return jump + s.Now().Sub(start)/10_000 }}
		return server, c
	})
	wrong := func() time.Duration { return p.client.ServerTime(p.Now()).Sub(server.Now()).Abs() }
	require.Less(t, wrong(), 10*ms)
	p.Advance(10 * time.Minute)
	require.Less(t, wrong(), 5*ms)
	jump += 3 * time.Second
	p.Advance(5 * time.Second)
	require.Less(t, wrong(), 5*ms)
}

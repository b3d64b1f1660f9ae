package limits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport"
)

func TestWhatAServerCanMakeAClientHold(t *testing.T) {
	check(t, []limit{
		{"events", upTo(64<<20, hoards(wire.KindEvent)).slow(), transport.ErrProtocol, "events.*64 MiB"},
		{"grants", upTo(64<<20, hoards(wire.KindOverride)).slow(), transport.ErrProtocol, "tagged client.*64 MiB"},
	})
}

// hoards sends messages about entities that never enter. Each counts 256 bytes more than its body.
func hoards(kind wire.Kind) func(*testing.T, int) error {
	return func(t *testing.T, total int) error {
		const messages = 1024
		s := newSchema()
		talk := replica.DefineEvent[[]byte](s, "talk")
		g := newGame(t, s)
		p, body := g.joinByPipe(), filled(total/messages)
		heard(talk, p.Client)
		for i := range messages {
			size := total/messages - 256
			if i == 0 {
				size += total % messages
			}
			g.forge(p.far, wire.Message{Kind: kind, Entity: netid.ID(1 + i), Number: 1, Body: body[:size]})
			if i%64 == 63 {
				g.tick()
			}
		}
		return p.err
	}
}

func TestAnEventWaitsASecondForItsTick(t *testing.T) {
	s := newSchema()
	talk := replica.DefineEvent[int](s, "talk")
	g := newGame(t, s)
	p := g.joinByPipe()
	got := heard(talk, p.Client)
	g.forge(p.far, wire.Message{Kind: wire.KindEvent, Tick: 1 << 30, Body: []byte{7}})
	g.run(time.Second)
	require.Empty(t, *got)
	g.run(3 * tick)
	require.Equal(t, []int{7}, *got)
}

func TestAnEventThatWaitsIsNotOvertakenByOneAboutTheSameEntity(t *testing.T) {
	s := newSchema()
	talk := replica.DefineEvent[int](s, "talk")
	g := newGame(t, s)
	p := g.joinByPipe()
	got := heard(talk, p.Client)
	g.forge(p.far, wire.Message{Kind: wire.KindEvent, Entity: 7, Body: []byte{1}})
	g.forge(p.far, wire.Message{Kind: wire.KindEvent, Entity: 7, Unseen: true, Body: []byte{2}})
	g.forge(p.far, wire.Message{Kind: wire.KindEvent, Entity: 8, Unseen: true, Body: []byte{3}})
	g.run(3 * time.Second)
	require.Equal(t, []int{3}, *got)
	g.forge(p.far, wire.Message{Kind: wire.KindMissed, Entity: 7})
	g.run(3 * tick)
	require.Equal(t, []int{3, 1, 2}, *got)
}

func TestAnEventWaitsThirtySecondsForItsEntity(t *testing.T) {
	for _, c := range []struct {
		wait          time.Duration
		unreliable    bool
		before, after int // how many have been handled, before and after the entity enters
	}{{29 * time.Second, false, 0, 1}, {29 * time.Second, true, 0, 1}, {30*time.Second + 2*tick, false, 1, 1}, {30*time.Second + 2*tick, true, 0, 0}} {
		s := newSchema()
		dots, talk := entity.Define[dot](s, "dot"), replica.DefineEvent[int](s, "talk")
		g := newGame(t, s)
		p := g.joinByPipe()
		p.peer.See(scope.Rule{})
		got, id := heard(talk, p.Client), dots.Spawn(g.m, &dot{})
		body, err := msgpack.Marshal(7)
		require.NoError(t, err)
		g.forge(p.far, wire.Message{Kind: wire.KindEvent, Entity: id, Tick: uint64(g.m.Tick()), Unreliable: c.unreliable, Body: body})
		g.run(c.wait)
		require.Len(t, *got, c.before, "%+v", c)
		p.peer.See(scope.Everything())
		g.run(time.Second)
		require.NotNil(t, dots.Get(p.Client, id))
		require.Len(t, *got, c.after, "%+v", c)
	}
}

func TestTheServerKeepsTheNewest64InputsAndApplies700msOfALastingBacklog(t *testing.T) {
	for _, backlog := range []int{64, 65} {
		s := newSchema()
		counter := replica.DefineInput[int](s, "counter")
		g := newGame(t, s)
		p, sampled := g.joinByPipe(), 0
		var applied []int
		counter.Handle(g.m, func(_ *replica.Peer, n int) { applied = append(applied, n) })
		counter.Sample(p.Client, func() int { sampled++; return sampled })
		for sampled < backlog { // while the server stalls
			g.network.Advance(tick)
			require.NoError(t, p.Update(g.network.Now()))
		}
		g.run(2 * time.Second)
		require.Equal(t, backlog-63, applied[0])
		var skipped int
		for i := 1; i < len(applied); i++ {
			if applied[i] != applied[i-1]+1 {
				require.Zero(t, skipped, "it drops inputs once")
				skipped = applied[i] - applied[i-1] - 1
			}
		}
		require.InDelta(t, 63-int(700*time.Millisecond/tick), skipped, 1, "by when the next frame arrives")
	}
}

func TestPredictionReplays128InputsAndIsCorrectedFarBeyond(t *testing.T) {
	for roundTrip, exact := range map[time.Duration]bool{126 * tick: true, 260 * tick: false} {
		s := newSchema()
		dots, push := entity.Define[dot](s, "dot"), replica.DefineInput[int](s, "push")
		g := newGame(t, s)
		p, speed := g.joinFrom(roundTrip/2), 1
		for _, w := range []entity.World{g.m, p.Client} {
			replica.Predict(w, dots, push, func(d *dot, by int, _ time.Duration) { d.Pos.X += float64(by) })
		}
		id := dots.Spawn(g.m, &dot{})
		p.peer.Own(id)
		g.run(roundTrip)
		push.Sample(p.Client, func() int { return speed })
		g.run(20 * time.Second)
		speed = 0
		g.run(20 * time.Second)
		require.Equal(t, exact, p.Stats().Corrections == 0, "%v", roundTrip)
		require.Greater(t, dots.Get(g.m, id).Pos.X, 500.0)
		require.InDelta(t, dots.Get(g.m, id).Pos.X, dots.Get(p.Client, id).Pos.X, 0.01)
	}
}

package replica_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/netsim"
)

// Puck is moved by its owner, and Wheel by the server or a step function.
type (
	Puck struct {
		Pos    entity.Vec2 `net:"position,client"`
		Spin   float64     `net:"angle,bits=16,smooth,client"`
		Landed bool        `net:"client"`
	}
	Wheel struct {
		Pos  entity.Vec2 `net:"position"`
		Spin float64     `net:"angle,bits=16,smooth"`
	}
)

func TestAnOwnersWritesAreSeenToMoveEvenly(t *testing.T) {
	links := map[string]netsim.Conditions{
		"clean": cleanLink, "jitter": {Latency: 50 * ms, Jitter: 10 * ms},
		"much jitter": {Latency: 75 * ms, Jitter: 30 * ms}, "loss": {Latency: 50 * ms, Jitter: 10 * ms, Loss: .05},
	}
	for name, link := range links {
		for _, tickRate := range []float64{20, 30, 50} {
			for _, frames := range []int{20, 30, 60, 144} {
				t.Run(fmt.Sprintf("%s, %v ticks, %d frames", name, tickRate, frames), func(t *testing.T) {
					s := newStage[Puck](t, replica.Config{TickRate: tickRate})
					id := s.kind.Spawn(s.m, &Puck{})
					owner, other := s.watch(link, frames), s.watch(cleanLink, 60)
					s.peer(owner).Own(id)
					s.run(time.Second)
					mine := s.kind.Get(owner, id)
					owner.each = func() { mine.Pos.X += 5 * owner.frame.Seconds(); mine.Spin += owner.frame.Seconds() }
					s.run(time.Second / 2)
					var x, spin film
					other.each = func() { x = append(x, s.kind.Get(other, id).Pos.X); spin.addAngle(s.kind.Get(other, id).Spin) }
					s.run(8 * time.Second)
					require.Less(t, x.uneven(5.0/60), .01)
					require.Less(t, spin.uneven(1.0/60), .01)
					require.Less(t, (mine.Pos.X-s.kind.Get(s.m, id).Pos.X)/5, (link.Latency + 2*link.Jitter + 2*owner.frame + 4*s.dt).Seconds())
					owner.each = nil
					s.converge(owner, other)
				})
			}
		}
	}
}

func TestAWriteIsCheckedAgainstTheOneBeforeAndAppliedWhole(t *testing.T) {
	s, puck := newStage[Puck](t, replica.Config{}), &Puck{}
	id := s.kind.Spawn(s.m, puck)
	p := s.watch(farLink, 30)
	s.peer(p).Own(id)
	last := 0.0
	replica.CheckWrites(s.m, s.kind, func(_ replica.From, current, proposed *Puck) bool {
		require.Equal(t, last, current.Pos.X)
		require.Equal(t, float64(int(proposed.Pos.X)), proposed.Pos.X, "the client wrote it")
		last = proposed.Pos.X
		return true
	})
	s.run(time.Second)
	mine := s.kind.Get(p, id)
	p.each = func() { mine.Pos.X = min(mine.Pos.X+1, 20); mine.Landed = mine.Pos.X == 20 }
	s.until(func() bool { return puck.Landed })
	require.Equal(t, 20.0, puck.Pos.X)

	p.each, mine.Pos.X = nil, 100
	s.until(func() bool { return puck.Pos.X != 20 })
	require.Equal(t, 100.0, puck.Pos.X, "a single jump is not spread out")
}

// ball gives the parts of a rolling entity.
type ball[T any] func(*T) (x, spin *float64)

// passAround has two of three players own a rolling ball in turn, and requires that nobody sees it go back.
func passAround[T any](t *testing.T, predicted bool, link netsim.Conditions, parts ball[T], options ...entity.Option) {
	s := newStage[T](t, replica.Config{}, options...)
	id := s.kind.Spawn(s.m, new(T))
	roll := func(value *T, _ Stick, dt time.Duration) {
		x, spin := parts(value)
		*x, *spin = *x+6*dt.Seconds(), *spin+dt.Seconds()
	}
	players := []*player{s.watch(link, 60), s.watch(farLink, 144), s.watch(link, 60)}
	xs, spins := make([]film, len(players)), make([]film, len(players))
	for i, p := range players {
		if predicted {
			replica.Predict(s.m, s.kind, s.input, roll)
			replica.Predict(p.Client, s.kind, s.input, roll)
			s.input.Sample(p.Client, func() Stick { return Stick{} })
		}
		p.each = func() {
			if !predicted && p.Owns(id) {
				roll(s.kind.Get(p, id), Stick{}, p.frame)
			}
			x, spin := parts(s.kind.Get(p, id))
			xs[i] = append(xs[i], *x)
			spins[i].addAngle(*spin)
		}
	}
	s.run(time.Second)
	for turn := range 5 {
		s.peer(players[turn%2]).Own(id)
		s.run(2*time.Second + time.Duration(turn)*s.dt)
	}
	for i := range players {
		assert.Less(t, xs[i].setback(), .02, "player %d", i)
		assert.Less(t, spins[i].setback(), .02, "spin, player %d", i)
		assert.Greater(t, xs[i][len(xs[i])-1], 40.0)
	}
}

func TestNobodySeesABallGoBackWhenItChangesOwner(t *testing.T) {
	for mode, smoothing := range modes {
		for _, rate := range []float64{0, 5} {
			for _, link := range []netsim.Conditions{cleanLink, {Latency: 100 * ms, Jitter: 10 * ms}} {
				name, options := fmt.Sprintf("%s, rate %v, %v", mode, rate, link.Latency), []entity.Option{smoothing, entity.Rate(rate)}
				t.Run("written, "+name, func(t *testing.T) {
					if smoothing == entity.Snap {
						passAround(t, false, link, func(c *Cursor) (_, _ *float64) { return &c.Pos.X, new(0.0) }, options...)
					} else {
						passAround(t, false, link, func(p *Puck) (_, _ *float64) { return &p.Pos.X, &p.Spin }, options...)
					}
				})
				t.Run("predicted, "+name, func(t *testing.T) {
					if smoothing == entity.Snap {
						passAround(t, true, link, func(m *Mover) (_, _ *float64) { return &m.Pos.X, new(0.0) }, options...)
					} else {
						passAround(t, true, link, func(w *Wheel) (_, _ *float64) { return &w.Pos.X, &w.Spin }, options...)
					}
				})
			}
		}
	}
}

func TestAHeroThatIsTeleportedAndThenDisownedStaysWhereItWasPut(t *testing.T) {
	for wait := range 12 {
		t.Run(fmt.Sprint(wait, " ticks later"), func(t *testing.T) {
			r, stick := newRig(t), Stick{X: 1}
			id := Heroes.Spawn(r.m, &Hero{})
			replica.Predict(r.m, Heroes, Steer, steer)
			r.m.OnJoin(func(p *replica.Peer) { p.Own(id) })
			p := r.dial(farLink, game, replica.ClientConfig{Delay: 300 * ms})
			replica.Predict(p.Client, Heroes, Steer, steer)
			Steer.Sample(p.Client, func() Stick { return stick })
			r.synced(p)
			r.run(2 * time.Second)

			Heroes.Get(r.m, id).Pos = at(-80, 0)
			r.m.Teleport(id)
			r.ticks(wait)
			r.m.Disown(id)
			arrived := false
			for range 90 {
				r.tick()
				drawn := Heroes.Get(p, id).Pos.X
				arrived = arrived || drawn < -40
				if arrived {
					require.InDelta(t, Heroes.Get(r.m, id).Pos.X, drawn, 3)
				}
			}
			require.True(t, arrived)
		})
	}
}

func TestAHeroThatIsTeleportedAndDisownedWhileItsPacketsAreLostJumps(t *testing.T) {
	for wait := range 4 {
		t.Run(fmt.Sprint(wait, " ticks later"), func(t *testing.T) {
			r := newRig(t)
			id := Heroes.Spawn(r.m, &Hero{})
			replica.Predict(r.m, Heroes, Steer, steer)
			r.m.OnJoin(func(p *replica.Peer) { p.Own(id) })
			p := r.dial(farLink, game, replica.ClientConfig{})
			replica.Predict(p.Client, Heroes, Steer, steer)
			Steer.Sample(p.Client, func() Stick { return Stick{X: 1} })
			r.synced(p)
			r.run(time.Second)

			p.each = func() { require.InDelta(t, 0, math.Remainder(Heroes.Get(p, id).Pos.X, 1000), 50) }
			p.down.losing = true
			Heroes.Get(r.m, id).Pos = at(-1000, 0)
			r.m.Teleport(id)
			r.ticks(wait)
			r.m.Disown(id)
			r.ticks(2)
			p.down.losing = false
			r.converge(p)
		})
	}
}

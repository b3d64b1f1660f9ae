package replica_test

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport"
)

func trafficOf(m *replica.Manager, name string) replica.Traffic {
	all := m.Traffic()
	return all[slices.IndexFunc(all, func(t replica.Traffic) bool { return t.Type == name })]
}

func TestATuningCanBeReadBack(t *testing.T) {
	r := newRig(t)
	id := Units.Spawn(r.m, &Unit{})
	declared := Units.Tuning(r.m)
	require.Equal(t, 1.0, declared.Priority)

	Units.Tune(r.m, entity.Rate(10), entity.Tolerance(0.25))
	r.m.Tune(id, entity.Rate(5), entity.Priority(3))
	require.Equal(t, entity.Tuning{Rate: 10, Tolerance: 0.25, Priority: 1}, Units.Tuning(r.m))
	own, found := r.m.Tuning(id)
	require.True(t, found)
	require.Equal(t, entity.Tuning{Rate: 5, Tolerance: 0.25, Priority: 3}, own)

	Units.Tune(r.m, entity.Reset())
	r.m.Tune(id, entity.Reset())
	own, _ = r.m.Tuning(id)
	require.Equal(t, declared, own)

	r.m.Despawn(id)
	_, found = r.m.Tuning(id)
	require.False(t, found)
}

func TestRatesChangeWhileRunningAndIgnoreTheRoundTrip(t *testing.T) {
	r := newRig(t)
	ids := churn(r, 2)
	p := r.join(farLink)
	told := story(Units, p)
	p.frame = time.Second / 120
	for _, c := range []struct {
		change func()
		want   [2]int
	}{
		{func() {}, [2]int{30, 30}},
		{func() { Units.Tune(r.m, entity.Rate(20)) }, [2]int{20, 20}},
		{func() { r.m.Tune(ids[1], entity.Rate(5)) }, [2]int{20, 5}},
		{func() { Units.Tune(r.m, entity.Reset()) }, [2]int{30, 5}},
		{func() { r.m.Tune(ids[1], entity.Reset()) }, [2]int{30, 30}},
	} {
		c.change()
		r.run(time.Second)
		clear(told)
		r.ticks(90)
		for i, id := range ids {
			require.InDelta(t, 3*c.want[i], len(told[id]), 1)
		}
	}
}

func TestAFieldKeepsItsOwnRateOrIsSentOnce(t *testing.T) {
	r := newRig(t)
	gauge := &Gauge{Born: 1}
	id := Gauges.Spawn(r.m, gauge)
	p := r.join(cleanLink)
	slow := 0
	Gauges.OnChange(p, func(_ netid.ID, old, g *Gauge) {
		if old.Slow != g.Slow {
			slow++
		}
	})
	r.step = func() { gauge.Slow++; gauge.Born++; gauge.Level = float64(gauge.Slow % 100) }
	r.run(5 * time.Second)
	require.InDelta(t, 10, slow, 1)
	r.converge(p)
	require.Equal(t, 1, Gauges.Get(p, id).Born)
}

func TestFarViewersGetASlowerTier(t *testing.T) {
	r := newRig(t)
	var birds []*Mover
	for range 40 {
		birds = append(birds, &Mover{})
		Birds.Spawn(r.m, birds[len(birds)-1])
	}
	r.step = func() {
		for i, bird := range birds {
			bird.Pos = circle(float64(r.m.Tick()) * (1 + float64(i)/20))
		}
	}
	near, far := r.join(cleanLink), r.join(cleanLink)
	r.peer(near).See(scope.Near(entity.Vec3{}, 500))
	r.peer(far).See(scope.Near(entity.Vec3{X: 200}, 500))
	r.run(time.Second)
	require.Less(t, 3*r.cost(far, 5*time.Second), r.cost(near, 5*time.Second))
	r.converge(near, far)
}

// looks counts how often the server reads it.
type looks struct{ count *int }

func (l looks) MarshalBinary() ([]byte, error) {
	if l.count != nil {
		*l.count++
	}
	return nil, nil
}

func (*looks) UnmarshalBinary([]byte) error { return nil }

func TestADormantEntityIsNotLookedAtUntilWoken(t *testing.T) {
	type Rock struct {
		Ore   int   `net:"rate=1"`
		Looks looks `net:""`
	}
	s := entity.NewSchema("rocks")
	rocks := entity.Define[Rock](s, "rock", entity.Dormant(true), entity.Rate(5))
	r := newRigOf(t, s, replica.Config{}, linkTimeout)
	count := 0
	rock := &Rock{Ore: 1, Looks: looks{&count}}
	id := rocks.Spawn(r.m, rock)
	r.run(time.Second)
	count, rock.Ore = 0, 2
	p := r.synced(r.dial(cleanLink, s, replica.ClientConfig{}))
	r.run(time.Second)
	require.Zero(t, count)
	require.Equal(t, 1, rocks.Get(p, id).Ore)

	r.m.Wake(id)
	r.run(time.Second)
	require.Equal(t, 2, rocks.Get(p, id).Ore)
	require.Positive(t, count)
	count = 0
	r.run(time.Second)
	require.Zero(t, count)
}

func TestTrafficIsCountedByTypeAndField(t *testing.T) {
	r := newRig(t)
	bag, u := &Bag{}, &Unit{}
	Bags.Spawn(r.m, bag)
	Units.Spawn(r.m, u)
	r.join(cleanLink)
	r.join(cleanLink)
	require.Zero(t, trafficOf(r.m, "bag").Bytes)
	bag.Blob, u.Pos.X = noise(1, 500), 1234
	r.run(time.Second)
	bags, units := trafficOf(r.m, "bag"), trafficOf(r.m, "unit")
	require.GreaterOrEqual(t, bags.Fields["Blob"], int64(1000))
	require.InDelta(t, bags.Fields["Blob"], bags.Bytes, 20)
	require.Zero(t, bags.Fields["Items"])
	require.Positive(t, units.Fields["Pos"])
	require.Zero(t, trafficOf(r.m, "gauge").Bytes)
}

func TestTrafficShowsEachPeersUpdatesAndLevels(t *testing.T) {
	r := newRig(t)
	churn(r, 100)
	free, capped := r.peer(r.join(cleanLink)), r.peer(r.join(cleanLink))
	capped.SetBudget(1000)
	Units.Tune(r.m, entity.Rate(15), entity.Tolerance(0.25))
	r.run(10 * time.Second)
	units := func(all []replica.Traffic) replica.Traffic {
		return all[slices.IndexFunc(all, func(t replica.Traffic) bool { return t.Type == "unit" })]
	}
	for _, first := range [][]replica.Traffic{r.m.Traffic(), free.Traffic(), capped.Traffic()} {
		require.Zero(t, units(first).Updates)
	}
	r.run(2 * time.Second)

	all, fine, coarse := units(r.m.Traffic()), units(free.Traffic()), units(capped.Traffic())
	require.Equal(t, all.Updates, fine.Updates+coarse.Updates)
	require.InDelta(t, all.Bytes, fine.Bytes+coarse.Bytes, 1)
	require.Positive(t, coarse.Updates)
	require.Less(t, coarse.Updates, fine.Updates)
	require.LessOrEqual(t, fine.Updates, int64(100*15*2))
	require.Len(t, fine.Levels, 1)
	require.Equal(t, replica.Level{Entities: 100, Rate: 15, Tolerance: fine.Levels[0].Tolerance}, fine.Levels[0])
	require.InDelta(t, 0.25, fine.Levels[0].Tolerance, 1e-9)
	require.Zero(t, fine.Waiting)
	require.Equal(t, append(fine.Levels, coarse.Levels...), all.Levels)
	for _, level := range coarse.Levels {
		require.Positive(t, level.Step)
		require.Less(t, level.Rate, 15.0)
	}

	for range 500 {
		Units.Spawn(r.m, &Unit{})
	}
	r.run(time.Second)
	require.Zero(t, units(free.Traffic()).Waiting)
	require.Greater(t, units(capped.Traffic()).Waiting, 100, "the budget lets few enter in a second")
}

func TestTrafficCountsThePositionOfASimulatedType(t *testing.T) {
	type stone struct {
		Pos entity.Vec2 `net:"position"`
	}
	s := entity.NewSchema("stones")
	stones := entity.Define[stone](s, "stone", entity.Simulate(func(*stone, time.Duration) {}))
	m, err := replica.NewManager(s, replica.Config{})
	require.NoError(t, err)
	defer m.Close()
	kicked, c, now := &stone{}, m.Connect(replica.ClientConfig{}), time.Unix(1e9, 0)
	stones.Spawn(m, kicked)
	m.Traffic()
	for range 30 {
		now = now.Add(time.Second / 30)
		m.Receive(now)
		kicked.Pos.X += 1000
		m.Send(now)
		require.NoError(t, c.Update(now))
	}
	traffic := trafficOf(m, "stone")
	require.Greater(t, traffic.Fields["Pos"], traffic.Bytes/2)
}

func TestWorkersDoNotChangeTheBytes(t *testing.T) {
	t.Parallel()
	record := func(workers int) (sent [][]byte) {
		m, err := replica.NewManager(game, replica.Config{Workers: workers, Seed: 1})
		require.NoError(t, err)
		defer m.Close()
		now, listener := time.Unix(1e9, 0), pipe.NewListener()
		m.Serve(transport.Hook{Send: func(_ transport.Conn, e transport.Event) bool {
			if e.Kind == transport.State {
				sent = append(sent, slices.Clone(e.Data))
			}
			return false
		}}.Listener(listener))
		m.OnJoin(func(p *replica.Peer) {
			id := Units.Spawn(m, &Unit{})
			p.Own(id)
			p.SetBudget(int(id%2) * 1000)
			p.See(scope.Around(id, 2))
			if id%5 == 0 {
				p.See(scope.All(scope.Around(id, 3), scope.Where(func(id netid.ID) bool { return int64(id)%9 != m.Tick()/4 })))
			}
		})
		var clients []*replica.Client
		for i := range 130 {
			link := pipe.Link{Now: func() time.Time { return now }, Latency: 30 * ms, Loss: .1, Seed: uint64(i)}
			clients = append(clients, replica.NewClient(listener.Dial(link), game, replica.ClientConfig{}))
		}
		m.Traffic()
		for range 20 {
			m.Receive(now)
			for id, u := range Units.All(m) {
				u.Pos, u.Target = circle(float64(m.Tick())*math.Sqrt(float64(id))), id+1
				u.Secret++
			}
			m.Send(now)
			now = now.Add(33 * ms)
			for _, c := range clients {
				require.NoError(t, c.Update(now))
			}
		}
		return sent
	}
	alone := record(1)
	require.Greater(t, len(alone), 1000)
	require.True(t, slices.EqualFunc(alone, record(3), bytes.Equal))
}

func TestAnImpossibleConfigIsRefused(t *testing.T) {
	for text, config := range map[string]replica.Config{
		"tick rate of NaN": {TickRate: math.NaN()}, "tick rate of 0.5": {TickRate: .5},
		"budget of 10": {Budget: 10}, "Workers": {Workers: -1}, "Grace": {Grace: -1},
	} {
		_, err := replica.NewManager(game, config)
		require.ErrorContains(t, err, text)
	}
}

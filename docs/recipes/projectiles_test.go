package recipes_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

type Archer struct {
	Pos    entity.Vec2 `net:"position"`
	HP     int         `net:"max=100"`
	Reload int         `net:"owner"` // ticks until the next shot
}

type Arrow struct {
	Pos entity.Vec2 `net:"position"`
	Vel entity.Vec2 `net:"step=0.01"`
	age int         // in ticks; only the server needs it
}

type Bow struct {
	Aim  entity.Vec2 `net:"min=-1,max=1,step=0.01"`
	Fire bool
}

var (
	archery = entity.NewSchema("archery")
	Archers = entity.Define[Archer](archery, "archer")
	Arrows  = entity.Define[Arrow](archery, "arrow")
	Shoot   = replica.DefineInput[Bow](archery, "shoot")
)

func predictArchery(end entity.World) { // on the server, and on each client
	replica.PredictTicks(end, Archers, Shoot, func(a *Archer, in Bow, s replica.Step) {
		a.Reload = max(a.Reload-1, 0)
		if in.Fire && a.Reload == 0 && in.Aim.Len() > 0 {
			a.Reload = 15
			replica.Spawn(s, Arrows, &Arrow{Pos: a.Pos, Vel: in.Aim.Scale(20 / in.Aim.Len())})
		}
	})
	replica.PredictTicks(end, Arrows, Shoot, func(a *Arrow, _ Bow, s replica.Step) {
		a.Pos = a.Pos.Add(a.Vel.Scale(s.DT.Seconds()))
	})
}

func resolveHits(m *replica.Manager) { // in the server's step function
	for id, arrow := range Arrows.All(m) {
		arrow.age++
		if arrow.age > 60 {
			m.Despawn(id)
			continue
		}
		for target, archer := range Archers.Within(m, arrow.Pos.Vec3(), 0.5) {
			if m.Owner(target) != m.Owner(id) {
				archer.HP = max(archer.HP-25, 0)
				m.Despawn(id)
				break
			}
		}
	}
}

func TestAnArrowFliesAtOnceAndHitsOnTheServer(t *testing.T) {
	w := replicatest.New(t, archery, replica.Config{})
	m := w.Server
	predictArchery(m)
	w.Step = func(time.Duration) { resolveHits(m) }
	m.OnJoin(func(p *replica.Peer) { p.Own(Archers.Spawn(m, &Archer{HP: 100})) })
	target := Archers.Spawn(m, &Archer{HP: 100, Pos: entity.Vec2{X: 15}})
	var bow Bow
	c := w.Join(far, func(c *replica.Client) {
		predictArchery(c)
		Shoot.Sample(c, func() Bow { return bow })
	})
	w.Run(time.Second)

	shoot := func(aim entity.Vec2) (flown float64) {
		bow = Bow{Aim: aim, Fire: true}
		w.Run(time.Second / 15)
		bow = Bow{}
		require.Equal(t, 1, Arrows.Len(c), "the shooter sees the arrow")
		require.Zero(t, Arrows.Len(m), "before the server has it")
		flown = -1
		w.Until(func() bool {
			require.LessOrEqual(t, Arrows.Len(c), 1)
			_, arrow := Arrows.First(c)
			if arrow != nil {
				require.Greater(t, arrow.Pos.Len(), flown, "it never stops or goes back")
				flown = arrow.Pos.Len()
			}
			return arrow == nil
		})
		w.Run(time.Second)
		require.Zero(t, Arrows.Len(m))
		return flown
	}
	require.InDelta(t, 19, shoot(entity.Vec2{X: 0.5}), 1.5, "it flies on for a little over a round trip")
	require.Equal(t, 75, Archers.Get(c, target).HP)
	require.Greater(t, shoot(entity.Vec2{Y: 1}), 39.0)
	require.Equal(t, 75, Archers.Get(c, target).HP, "a miss does no damage")
	_, me := Archers.Mine(c)
	require.Equal(t, 100, me.HP)
	require.Zero(t, c.Stats().Corrections)
}

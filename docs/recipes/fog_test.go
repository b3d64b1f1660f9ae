package recipes_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/scope"
)

type Unit struct {
	Pos  entity.Vec2 `net:"position"`
	Side int         `net:"max=1"`
}

var (
	war   = entity.NewSchema("war")
	Units = entity.Define[Unit](war, "unit")
)

// square is one square of the map, 10 units wide.
type square struct{ x, y int }

func squareAt(pos entity.Vec2) square {
	return square{int(math.Floor(pos.X / 10)), int(math.Floor(pos.Y / 10))}
}

// fog holds, for each side, the squares that its units can see.
type fog [2]map[square]bool

func (f *fog) update(m *replica.Manager) { // at the end of the server's step function
	*f = fog{{}, {}}
	for _, unit := range Units.All(m) {
		at := squareAt(unit.Pos)
		for x := at.x - 1; x <= at.x+1; x++ {
			for y := at.y - 1; y <= at.y+1; y++ {
				f[unit.Side][square{x, y}] = true
			}
		}
	}
}

func (f *fog) join(m *replica.Manager, p *replica.Peer, side int) { // in OnJoin
	p.See(scope.Where(func(id netid.ID) bool {
		unit := Units.Get(m, id)
		return unit != nil && f[side][squareAt(unit.Pos)]
	}))
}

func TestAnEnemyIsSentOnlyWhileAUnitIsNearIt(t *testing.T) {
	w := replicatest.New(t, war, replica.Config{})
	m, f, joined := w.Server, new(fog), 0
	w.Step = func(time.Duration) { f.update(m) }
	m.OnJoin(func(p *replica.Peer) { f.join(m, p, joined); joined++ })
	scout := &Unit{}
	Units.Spawn(m, scout)
	Units.Spawn(m, &Unit{Pos: entity.Vec2{X: -500}})
	enemy := Units.Spawn(m, &Unit{Side: 1, Pos: entity.Vec2{X: 55}})
	var lastSeen []entity.Vec2
	red := w.Join(far, func(c *replica.Client) {
		Units.OnExit(c, func(_ netid.ID, last *Unit, why entity.Exit) {
			if why == entity.OutOfScope {
				lastSeen = append(lastSeen, last.Pos)
			}
		})
	})
	blue := w.Join(far)

	for _, stage := range []struct {
		scoutAt   float64
		red, blue int
	}{{39, 2, 1}, {41, 3, 2}, {39, 2, 1}} {
		scout.Pos.X = stage.scoutAt
		w.Run(time.Second)
		require.Equal(t, stage.red, Units.Len(red))
		require.Equal(t, stage.blue, Units.Len(blue))
	}
	require.Nil(t, Units.Get(red, enemy))
	require.Equal(t, []entity.Vec2{{X: 55}}, lastSeen)
}

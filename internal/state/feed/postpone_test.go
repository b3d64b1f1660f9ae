package feed_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/interest"
)

// crowd spawns ships, and returns a function that has them all swerve.
func (r *rig) crowd() (swerve func()) {
	ships := make([]ship, 40)
	for i := range ships {
		r.world.Spawn(game.Type("ship"), &ships[i])
	}
	return func() {
		for i := range ships {
			ships[i].Pos.X = float64((r.world.Tick*r.world.Tick + int64(i)) % 97)
		}
	}
}

func TestALeaveDoesNotWaitPastTheEntitysNextSampleWhenThePressureRises(t *testing.T) {
	for edge := 200.0; edge < 212; edge++ {
		r, s := newRig(t, interest.Near([3]float64{}, edge, edge)), new(ship)
		id, swerve := r.world.Spawn(game.Type("ship"), s), r.crowd()
		for ; s.Pos.X <= edge || r.feed.Sees(id); s.Pos.X++ {
			if s.Pos.X < edge-20 {
				swerve()
			}
			// The budget comes on the tick of the scope check that loses sight of the ship.
			if s.Pos.X > edge && (r.world.Tick+1)%3 == 0 {
				r.rate = 500
			}
			r.tick(plenty, false)
		}
		require.Greater(t, r.feed.Pressure(), 2.0)
		require.Nil(t, r.client.Get(id), "with the edge at %v", edge)
	}
}

func TestFieldsGoWhenTheyAreDueThoughTheLevelChangesOnThatTick(t *testing.T) {
	const period = 7 // which is not that of the packets under any pressure
	r, s := newRig(t, interest.All(nil)), new(ship)
	id, swerve := r.world.Spawn(game.Type("ship"), s), r.crowd()
	r.world.Tune(r.world.Get(id), func(t *schema.Tuning) { t.Rate = new(30.0 / period) })
	for r.world.Tick < 60 {
		swerve()
		r.tick(plenty, false)
	}
	r.settle()
	pace := motion.PaceOf(30.0/period, 30)
	for !pace.Due(r.world.Tick+1) || (r.world.Tick+1)%3 == 0 {
		r.tick(plenty, false)
	}
	s.HP, r.rate = 1, 1000
	r.tick(plenty, false)
	require.Greater(t, r.feed.Pressure(), 2.0)
	require.Equal(t, s, r.client.Get(id).Value)
}

package replica_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport/netsim"
)

// The viewer's eye leaps to and fro, so each body changes tier as it moves, as it stops, at rest and as it
// sets off. It does so several times within a round trip, or from a tier that is drawn seconds behind.
func TestRewindIsExactThroughAnyChangesOfTier(t *testing.T) {
	for name, c := range map[string]struct {
		delay   time.Duration
		slowest float64 // the rate of the last tier
		stay    int     // the mean ticks between leaps
	}{
		"often":                    {0, 4, 3},
		"often, with a long delay": {400 * ms, 4, 3},
		"from a very slow tier":    {0, .4, 60},
		"from a tier that is forgotten meanwhile": {0, .2, 200},
		"with a long delay too":                   {600 * ms, 1, 30},
	} {
		t.Run(name, func(t *testing.T) {
			const speed = .5
			s := newStage[Body](t, replica.Config{}, entity.Rate(20), entity.Tier(100, 10, .1), entity.Tier(200, c.slowest, .5))
			random, bodies, moves := rand.New(rand.NewPCG(1, 1)), make([]Body, 30), make([]entity.Vec2, 30)
			for i := range bodies {
				s.kind.Spawn(s.m, &bodies[i])
			}
			p := s.watch(netsim.Conditions{Latency: 80 * ms}, 60, replica.ClientConfig{Delay: c.delay})
			s.run(time.Second)
			s.step = func() {
				for i := range bodies {
					if random.IntN(6) == 0 {
						moves[i] = at(float64(random.IntN(3)-1)*speed, 0)
					}
					bodies[i].Pos = bodies[i].Pos.Add(moves[i])
				}
				if random.IntN(c.stay) == 0 {
					s.peer(p).See(scope.Near(entity.Vec3{Y: 150 * float64(random.IntN(3))}, 1000))
				}
			}
			var views []map[netid.ID]entity.Vec2
			s.input.Sample(p.Client, func() Stick {
				views = append(views, map[netid.ID]entity.Vec2{})
				for id, b := range s.kind.All(p) {
					views[len(views)-1][id] = b.Pos
				}
				return Stick{Serial: len(views) - 1}
			})
			var worst float64
			s.input.Handle(s.m, func(peer *replica.Peer, in Stick) {
				peer.Rewind(func() {
					for id, drawn := range views[in.Serial] {
						worst = max(worst, s.kind.Get(s.m, id).Pos.Dist(drawn))
					}
				})
			})
			s.run(20 * time.Second)
			requireBetween(t, 1e-9, worst, speed/8, "an input tells the time to a part of a tick")
		})
	}
}

package feed_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/interest"
)

type trader struct {
	Pos   entity.Vec2     `net:"position,step=1"`
	Gold  int64           `net:""`
	Crew  uint8           `net:""`
	Wares map[uint8]uint8 `net:""`
}

func (t *trader) fields() string { return fmt.Sprint(t.Gold, t.Crew, t.Wares) }

func (t *trader) change(random *rand.Rand) {
	switch random.IntN(3) {
	case 0:
		t.Gold = random.Int64N(1 << random.IntN(50))
	case 1:
		t.Crew++
	default:
		t.Wares[uint8(random.IntN(4))]++
		delete(t.Wares, uint8(random.IntN(4)))
	}
}

// Slots go in and out of being direct here, through losses, shortages and events.
func TestAClientOnlyHoldsFieldsThatTheServerHadTogether(t *testing.T) {
	for seed := range uint64(1500) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t, interest.All(nil))
		truth := &trader{Wares: map[uint8]uint8{}}
		e := r.world.Get(r.world.Spawn(game.Type("trader"), truth))
		r.world.Tune(e, func(t *schema.Tuning) { t.Rate = new([]float64{30, 10, 4}[seed%3]) })
		busy, loss := []float64{.15, .4, .8}[seed/3%3], []float64{.1, .25}[seed/9%2]
		had, speed := map[string]bool{}, 1.0
		for range 120 {
			if random.IntN(4) == 0 {
				speed = float64(1 + random.IntN(2))
			}
			if truth.Pos.X += speed; random.Float64() < busy {
				truth.change(random)
			}
			had[truth.fields()] = true
			r.afterCapture = nil
			if random.IntN(8) == 0 {
				r.afterCapture = func() { r.world.Mention(e, true) }
			}
			r.tick(plenty*min(random.IntN(25), 1), random.Float64() < loss)
			if held := r.client.Get(e.ID); held != nil {
				require.True(t, had[held.Value.(*trader).fields()], "seed %d, tick %d", seed, r.world.Tick)
			}
		}
		r.afterCapture = nil
		for range 20 {
			r.tick(plenty, false)
		}
		r.settle()
		held := r.client.Get(e.ID).Value.(*trader)
		require.True(t, held.Pos == truth.Pos && held.Gold == truth.Gold && held.Crew == truth.Crew && maps.Equal(held.Wares, truth.Wares), "seed %d", seed)
	}
}

func TestEveryPatternOfLossIsRepairedForADirectSlot(t *testing.T) {
	const ticks = 10
	for pattern := range 1 << ticks {
		r, s := newRig(t, interest.All(nil)), new(ship)
		id := r.world.Spawn(game.Type("ship"), s)
		for i := -12; i < ticks; i++ {
			if s.Pos.X += float64(i * i % 5 * (i & 3)); i == 1 || i == 3 || i == 7 {
				s.HP++
			}
			r.tick(plenty, i >= 0 && pattern>>i&1 != 0)
		}
		r.settle()
		require.Equal(t, s, r.client.Get(id).Value, "losing %b", pattern)
	}
}

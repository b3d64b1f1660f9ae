package feed_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	roundTrip = 3 // in ticks
	plenty    = 1 << 20
)

type ship struct {
	Pos  entity.Vec2 `net:"position,step=1"`
	HP   int64       `net:""`
	Ammo int         `net:"owner"`
}

type barge struct {
	Pos   entity.Vec2 `net:"position,step=1"`
	Cargo []byte      `net:""`
}

type ball struct {
	Pos  entity.Vec2 `net:"position,step=1"`
	Fuel int         `net:""`
}

func roll(b *ball, _ time.Duration) {
	if b.Fuel > 0 {
		b.Fuel--
		b.Pos.X++
	}
}

var game = func() *schema.Schema {
	s := entity.NewSchema("game")
	entity.Define[ship](s, "ship", entity.Snap)
	entity.Define[ball](s, "ball", entity.Snap, entity.Rate(6), entity.Simulate(roll))
	entity.Define[barge](s, "barge", entity.Snap)
	entity.Define[trader](s, "trader", entity.Snap)
	return (*schema.Schema)(s)
}()

// rig is one feed and its client, with a link whose every loss the test chooses.
type rig struct {
	mirror.Inputs
	t       *testing.T
	world   *world.World
	player  world.Player
	feed    *feed.Feed
	scratch *feed.Scratch
	client  *mirror.Mirror
	sent    []packet
	noticed int
	losing  bool

	afterCapture func()
	rate         int // the bytes a second that the game allows, or 0
}

type packet struct {
	tick    int64
	size    int
	arrived bool
}

func newRig(t *testing.T, rule interest.Rule) *rig {
	r := &rig{t: t, world: world.New(game, new(world.IDs), 30), scratch: feed.NewScratch()}
	r.feed = feed.New(r.world, &r.player, interest.NewView(rule, false), 0, 0)
	var err error
	r.client, err = mirror.New(store.New(game), &wire.Welcome{TickRate: 30, Schema: game.Describe()}, time.Time{}, 0)
	require.NoError(t, err)
	r.client.Inputs = r
	return r
}

func (*rig) Newest() (uint64, float64) { return 0, 0 }

func (r *rig) SendState(now time.Time, data []byte) (uint64, error) {
	r.sent = append(r.sent, packet{r.world.Tick, len(data), !r.losing})
	if r.losing {
		return uint64(len(r.sent)), nil
	}
	return uint64(len(r.sent)), r.client.Apply(uint64(len(r.sent)), data, now)
}

func (r *rig) tick(budget int, losing bool) {
	r.losing = losing
	r.world.Capture()
	if r.afterCapture != nil {
		r.afterCapture()
	}
	for ; r.noticed < len(r.sent) && r.sent[r.noticed].tick+roundTrip <= r.world.Tick; r.noticed++ {
		r.feed.Notice(uint64(r.noticed+1), r.sent[r.noticed].arrived)
	}
	r.feed.Scope(r.scratch)
	r.feed.Schedule(r.scratch, feed.Link{Allowance: budget, Budget: r.rate})
	_, err := r.feed.Send(time.Time{}, r, func([]byte) error { return nil })
	require.NoError(r.t, err)
	r.world.Expect(r.scratch.Lags)
	r.scratch.Lags = 0
	r.world.EndTick()
	r.client.Advance()
	r.client.Retire()
}

// settle runs a perfect link, and demands that it falls silent.
func (r *rig) settle() {
	for range 25 {
		r.tick(plenty, false)
	}
	require.Less(r.t, r.sent[len(r.sent)-1].tick, r.world.Tick-2*roundTrip)
}

func TestEveryPatternOfLossIsRepaired(t *testing.T) {
	const ticks = 11
	for pattern := range 1 << ticks {
		r, s := newRig(t, interest.All(nil)), new(ship)
		id, brief := r.world.Spawn(game.Type("ship"), s), r.world.Spawn(game.Type("ship"), new(ship))
		for i := range ticks {
			if s.Pos.X += float64(i * i % 5); i%4 == 2 {
				s.HP = 1 - s.HP
			}
			if i == 4 {
				r.world.Remove(r.world.Get(brief), true)
			}
			r.tick(plenty, pattern>>i&1 != 0)
		}
		r.settle()
		require.Equal(t, s, r.client.Get(id).Value, "losing %b", pattern)
		require.Nil(t, r.client.Get(brief), "losing %b", pattern)
	}
}

func TestASimulatedEntityComesToRestWhereverItStopsAndWhateverIsLost(t *testing.T) {
	for fuel := 20; fuel < 26; fuel++ {
		for _, losing := range []bool{false, true} {
			r, b := newRig(t, interest.All(nil)), &ball{Fuel: fuel}
			id := r.world.Spawn(game.Type("ball"), b)
			for i := range 40 {
				roll(b, 0)
				r.tick(plenty, losing && i > 5)
			}
			r.settle()
			require.Equal(t, b, r.client.Get(id).Value, "fuel %d, losing %v", fuel, losing)
		}
	}
}

func TestOthersCannotTellWhenAnOwnerFieldChanges(t *testing.T) {
	r, s := newRig(t, interest.All(nil)), new(ship)
	r.world.Spawn(game.Type("ship"), s)
	r.settle()
	before := len(r.sent)
	for range 10 {
		s.Ammo++
		r.tick(plenty, false)
	}
	require.Len(t, r.sent, before)
}

func TestALeaveThatIsSentAgainTellsNothingOfALaterDeath(t *testing.T) {
	r, s := newRig(t, interest.Near([3]float64{}, 10, 10)), new(ship)
	id := r.world.Spawn(game.Type("ship"), s)
	r.settle()
	ghost := r.client.Get(id)
	for s.Pos.X = 100; r.feed.Sees(id); {
		r.tick(plenty, true)
	}
	r.world.Remove(r.world.Get(id), true)
	r.settle()
	require.Nil(t, r.client.Get(id))
	require.Equal(t, store.OutOfScope, ghost.Why)
}

// An entity is overtaken only by one whose weight times its wait is greater. So in the second half of
// its wait, another that weighs R times as much goes at most 1+R times, and the wait is at most twice
// the time that the budget takes to carry all of those. Distance alone makes R up to 8.
func TestTheLongestWaitIsWithinItsBound(t *testing.T) {
	const (
		crowd, budget = 100, 200
		entrySize     = 8 // bytes, with its share of the header
		priority      = 4.0
	)
	r := newRig(t, interest.Near([3]float64{}, 1000, 1000))
	ships := make([]ship, crowd+1)
	ships[crowd].Pos.X = 999
	for i := range crowd {
		r.world.Tune(r.world.Get(r.world.Spawn(game.Type("ship"), &ships[i])), func(t *schema.Tuning) { t.Priority = new(priority) })
	}
	least := r.world.Spawn(game.Type("ship"), &ships[crowd])
	r.settle()

	var longest int64
	settled, from := len(r.sent), r.world.Tick
	for range 1000 {
		for i := range ships {
			ships[i].HP = r.world.Tick + 1
		}
		r.tick(budget, false)
		longest = max(longest, r.world.Tick-max(r.client.Get(least).Value.(*ship).HP, from))
	}
	for _, p := range r.sent[settled:] {
		require.LessOrEqual(t, p.size, budget)
	}
	bound := math.Ceil(2 * crowd * (1 + 8*priority) * entrySize / budget)
	t.Logf("the longest wait is %d ticks, and the bound %v", longest, bound)
	require.LessOrEqual(t, float64(longest), bound)
	require.Greater(t, longest, int64(8*priority), "the budget was short, and the weights counted")
}

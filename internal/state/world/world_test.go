package world_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

type ship struct {
	Pos   entity.Vec2 `net:"position"`
	HP    int         `net:""`
	Score int         `net:"rate=2"`
}

func newWorld(options ...entity.Option) (*world.World, *schema.Type) {
	s := entity.NewSchema("game")
	entity.Define[ship](s, "ship", options...)
	return world.New((*schema.Schema)(s), new(world.IDs), 30), (*schema.Schema)(s).Type("ship")
}

func tick(w *world.World, e *world.Entity) world.Flags {
	w.Capture()
	defer w.EndTick()
	return w.Flags[e.Number]
}

func TestEachTierSpeaksAtItsOwnRate(t *testing.T) {
	w, ships := newWorld(entity.Rate(20), entity.Tier(50, 5, 0))
	s := new(ship)
	e := w.Get(w.Spawn(ships, s))
	tick(w, e)
	const tier = world.Steps + 1
	w.JoinLevel(e.Number, tier)
	counts := map[world.Flags]int{}
	for i := range 300 {
		s.Pos.X, s.HP = float64((i+5)*(i+5)), i+1
		flags := tick(w, e)
		for _, flag := range []world.Flags{world.Keyed, world.Changed, world.Keyed.InLevel(tier), world.Changed.InLevel(tier)} {
			if flags&flag != 0 {
				counts[flag]++
			}
		}
	}
	require.Equal(t, map[world.Flags]int{world.Keyed: 200, world.Changed: 200, world.Keyed.InLevel(tier): 50, world.Changed.InLevel(tier): 50}, counts)
}

func TestAFieldKeepsARateOfItsOwn(t *testing.T) {
	w, ships := newWorld(entity.Rate(20))
	s := new(ship)
	e := w.Get(w.Spawn(ships, s))
	tick(w, e)
	changes := 0
	for range 305 {
		s.Score++
		if tick(w, e)&world.Changed != 0 {
			changes++
		}
	}
	require.Equal(t, 20, changes)
}

func TestADormantEntityIsNotReadUntilWoken(t *testing.T) {
	w, ships := newWorld(entity.Dormant(true))
	s := new(ship)
	e := w.Get(w.Spawn(ships, s))
	for range 3 {
		tick(w, e)
	}
	s.Score = 9
	for range 30 {
		tick(w, e)
		require.True(t, w.Quiet)
	}
	w.Wake(e.ID)
	tick(w, e)
	require.True(t, e.ChangedSince(w.Tick-1, codec.Public))
}

func TestWorkersChangeNothingThatIsCaptured(t *testing.T) {
	run := func(workers int) (flags []world.Flags, places [][3]float64) {
		w, ships := newWorld(entity.Tolerance(0.05))
		w.Workers = workers
		all := make([]ship, 4000)
		for i := range all {
			w.Spawn(ships, &all[i])
		}
		for step := range 8 {
			for i := range all {
				all[i].Pos.X += math.Sin(float64(i*step)) * float64(i%40)
				all[i].HP += i % (step + 1)
			}
			w.Capture()
			flags = append(flags, w.Flags...)
			for _, e := range w.Entities[1:] {
				place, _ := w.Index.Position(e.Number)
				places = append(places, place, e.Level(0).Track.Latest().At(w.Tick).Scale(1))
			}
			w.EndTick()
		}
		return flags, places
	}
	flags, places := run(1)
	sharedFlags, sharedPlaces := run(4)
	require.Equal(t, flags, sharedFlags)
	require.Equal(t, places, sharedPlaces)
}

func TestAPositionThatCannotTravelIsReportedOnce(t *testing.T) {
	w, ships := newWorld()
	var reports []string
	w.Report = func(typeName, field string, _ error) { reports = append(reports, typeName+"."+field) }
	e := w.Get(w.Spawn(ships, &ship{Pos: entity.Vec2{X: math.NaN(), Y: math.Inf(1)}}))
	tick(w, e)
	tick(w, e)
	require.Equal(t, []string{"ship.Pos"}, reports)
}

func TestInsertTakesAllOrNothing(t *testing.T) {
	w, ships := newWorld()
	taken := w.Spawn(ships, new(ship))
	record := func(id, parent netid.ID) world.Record {
		return world.Record{ID: id, Parent: parent, Type: ships, Value: new(ship)}
	}
	for _, bad := range [][]world.Record{
		{record(5, 0), record(taken, 0)}, {record(5, 0), record(5, 0)}, {record(0, 0)}, {record(5, 5)},
		{record(4, 5), record(5, 6), record(6, 5)},
	} {
		require.Error(t, w.Insert(bad))
		require.Equal(t, 1, w.Store.Len())
	}
	require.NoError(t, w.Insert([]world.Record{record(6, 5), record(5, taken)}))
	require.Same(t, w.Get(5), w.Get(6).Parent)
	require.Nil(t, w.Get(5).Parent)
}

type diary struct {
	Pos   entity.Vec2    `net:"position"`
	Pages map[uint8]bool `net:""`
}

// A viewer that came after the removal must not be told the key, so the viewers cannot all have the same bits.
func TestOnlyARemovalOfThisVeryTickIsEncodedForAllViewers(t *testing.T) {
	for rate, shared := range map[float64]bool{30: true, 3: false} {
		s := entity.NewSchema("game")
		entity.Define[diary](s, "diary", entity.Rate(rate))
		w, d := world.New((*schema.Schema)(s), new(world.IDs), 30), &diary{Pages: map[uint8]bool{1: true, 2: true}}
		e := w.Get(w.Spawn((*schema.Schema)(s).Type("diary"), d))
		w.JoinLevel(e.Number, 0)
		var updates []bool
		for i := range 40 {
			if i == 23 {
				delete(d.Pages, 1)
			}
			var lags world.Lags
			w.Capture()
			if column := w.News(w.Tick-2, &lags); i > 0 && w.Flags[e.Number]&world.Changed != 0 {
				updates = append(updates, world.IsUpdate(column[w.Rows[e.Number]]))
			}
			w.Expect(lags)
			w.EndTick()
		}
		require.Equal(t, []bool{shared}, updates, "at %v Hz", rate)
	}
}

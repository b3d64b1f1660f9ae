package replica_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/scope"
)

func TestEachRulePicksWhatItSays(t *testing.T) {
	r := newRig(t)
	var ids []netid.ID
	for i, x := range []float64{0, 8, 19, 25, -1, 1e6} {
		ids = append(ids, Units.Spawn(r.m, &Unit{Pos: at(x, 0), A: i}))
		r.m.SetZone(ids[i], []string{"cave", "town", ""}[i%3])
	}
	odd := scope.Where(func(id netid.ID) bool { return Units.Get(r.m, id).A%2 == 1 })
	p := r.join(cleanLink)
	for i, c := range []struct {
		rule scope.Rule
		want []int
	}{
		{scope.Everything(), upTo(6)},
		{scope.Around(ids[2], 11), []int{1, 2, 3}},
		{scope.Around(ids[0], math.Inf(1)), upTo(6)},
		{scope.Around(ids[0], 0), []int{0}},
		{scope.Around(999, 50), nil},
		{scope.Near(entity.Vec3{X: 22}, 4), []int{2, 3}},
		{scope.Near(entity.Vec3{Z: 100}, 9), nil},
		{scope.Near(entity.Vec3{Z: 100}, 9).Flat(), []int{0, 1, 4}},
		{scope.Near(entity.Vec3{X: math.NaN()}, 9), nil},
		{scope.Zones("cave"), []int{0, 3}},
		{scope.Zones("cave", "town", "moon"), []int{0, 1, 3, 4}},
		{scope.Cells(ids[1], 10, 0), []int{0, 1}},
		{scope.Cells(ids[1], 10, 1), []int{0, 1, 2, 4}},
		{scope.Cells(ids[1], 10, math.MaxInt), upTo(6)},
		{odd, []int{1, 3, 5}},
		{scope.All(scope.Around(ids[0], 30), odd), []int{1, 3}},
		{scope.Any(scope.Zones("town"), scope.Around(ids[5], 1)), []int{1, 4, 5}},
		{scope.Any(), nil},
	} {
		r.peer(p).See(scope.Rule{})
		r.converge(p)
		require.Zero(t, Units.Len(p))
		r.peer(p).See(c.rule)
		r.converge(p)
		var got []int
		for _, u := range Units.All(p) {
			got = append(got, u.A)
		}
		require.Equal(t, c.want, slices.Sorted(slices.Values(got)), "rule %d", i)
	}
}

func TestEntitiesLeaveFurtherOutThanTheyEnterWithinThreeTicks(t *testing.T) {
	r := newRig(t)
	u := &Unit{Pos: at(99, 0)}
	id, eye := Units.Spawn(r.m, u), Units.Spawn(r.m, &Unit{})
	peer := r.peer(r.join(cleanLink))
	walk := func(places ...float64) (seen []bool) {
		for _, u.Pos.X = range places {
			r.ticks(3)
			seen = append(seen, peer.Sees(id))
		}
		return seen
	}
	peer.See(scope.Around(eye, 10))
	require.Equal(t, []bool{false, false, true, true, false}, walk(99, 10.5, 10, 10.9, 11.1))
	peer.See(scope.Around(eye, 10).ExitAt(20))
	require.Equal(t, []bool{false, true, true, false}, walk(15, 9, 19, 21))
	r.m.Despawn(eye)
	require.Equal(t, []bool{true, false}, walk(9, 21), "the rule stays where its entity last was")
}

func TestOwnedAndAlwaysVisibleEntitiesIgnoreTheRule(t *testing.T) {
	r := newRig(t)
	owned, beacon := Units.Spawn(r.m, &Unit{}), Bags.Spawn(r.m, &Bag{})
	p := r.join(cleanLink)
	r.peer(p).See(scope.Rule{})
	r.peer(p).Own(owned)
	r.m.Tune(beacon, entity.AlwaysVisible(true))
	r.converge(p)
	require.Equal(t, 2, Units.Len(p)+Bags.Len(p))
	r.m.Disown(owned)
	r.m.Tune(beacon, entity.Reset())
	r.converge(p)
	require.Zero(t, Units.Len(p)+Bags.Len(p))
}

func TestAPredicateIsAskedOnlyAboutWhatTheDistancePicks(t *testing.T) {
	r := newRig(t)
	near := Units.Spawn(r.m, &Unit{})
	Units.Spawn(r.m, &Unit{Pos: at(12, 0)})
	asked := map[netid.ID]bool{}
	peer := r.peer(r.join(cleanLink))
	peer.See(scope.Rule{})
	r.tick()
	peer.See(scope.All(scope.Where(func(id netid.ID) bool { asked[id] = true; return true }), scope.Around(near, 10)))
	r.ticks(5)
	require.Equal(t, map[netid.ID]bool{near: true}, asked)
}

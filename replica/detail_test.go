package replica_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

type (
	Coffer struct {
		Pos   entity.Vec2 `net:"position"`
		Open  bool        `net:""`
		Items []int       `net:"group=contents"`
		Code  int         `net:"owner,group=lock"`
	}
	Ranger struct {
		Pos  entity.Vec2 `net:"position,tolerance=0.05"`
		Name string      `net:"marker"`
		HP   int         `net:""`
	}
)

var (
	detailed = entity.NewSchema("detailed")
	Coffers  = entity.Define[Coffer](detailed, "chest")
	Rangers  = entity.Define[Ranger](detailed, "ranger", entity.Rate(10), entity.Tier(50, 1, 2))
	Shout    = replica.DefineEvent[int](detailed, "shout")
)

func newDetailedRig(t *testing.T, players int) (r *rig, joined []*player) {
	r = newRigOf(t, detailed, replica.Config{}, linkTimeout)
	for range players {
		joined = append(joined, r.synced(r.dial(cleanLink, detailed, replica.ClientConfig{})))
	}
	return r, joined
}

func TestAGroupOfFieldsGoesOnlyToThePeersThatAreShownIt(t *testing.T) {
	r, players := newDetailedRig(t, 2)
	opener, other := players[0], players[1]
	chest := &Coffer{Items: []int{1, 2}, Code: 7}
	id := Coffers.Spawn(r.m, chest)
	r.m.Tune(id, entity.Dormant(true))
	r.converge(players...)
	require.Empty(t, Coffers.Get(opener, id).Items)

	r.peer(opener).Show(id, "contents")
	r.peer(other).Show(id, "lock")
	r.converge(players...)
	require.Equal(t, &Coffer{Items: []int{1, 2}}, Coffers.Get(opener, id))
	require.Equal(t, &Coffer{Code: 7}, Coffers.Get(other, id))

	r.run(time.Second)
	r.step = func() {
		chest.Items[0]++
		r.m.Wake(id)
	}
	r.requireQuiet(other) // it cannot even tell when they change
	r.step = nil
	r.converge(players...)
	require.Equal(t, chest.Items, Coffers.Get(opener, id).Items)

	r.peer(opener).Show(id)
	chest.Items[0] = -1
	r.m.Wake(id)
	Coffers.OnChange(opener, func(_ netid.ID, _, now *Coffer) { require.Empty(t, now.Items) })
	r.converge(players...)
	require.Empty(t, Coffers.Get(opener, id).Items)
}

func TestShowPanicsOnAMisspeltGroupAndNeverOnAnID(t *testing.T) {
	r, players := newDetailedRig(t, 1)
	peer, ranger := r.peer(players[0]), Rangers.Spawn(r.m, &Ranger{HP: 5})
	for _, id := range []netid.ID{Coffers.Spawn(r.m, new(Coffer)), ranger, netid.None} {
		require.PanicsWithValue(t, `reckon: Peer.Show was given the group "loot", but no type has a field tagged group=loot`, func() { peer.Show(id, "loot") })
		require.NotPanics(t, func() { peer.Show(id, "contents") })
	}
	r.converge(players...)
	require.Equal(t, 5, Rangers.Get(players[0], ranger).HP)
}

func TestAMistakeInAGroupOrAMarkerIsNamed(t *testing.T) {
	type secret struct {
		N int `net:"marker,team"`
	}
	type widened struct {
		Inner struct {
			N int `net:"group=all"`
		} `net:"group=few"`
	}
	s := entity.NewSchema("")
	require.Contains(t, panicOf(func() { entity.Define[secret](s, "a") }), "remove marker")
	require.Contains(t, panicOf(func() { entity.Define[widened](s, "b") }), "group would show it")
}

func panicOf(f func()) (text string) {
	defer func() { text, _ = recover().(string) }()
	f()
	return ""
}

// patrol keeps a ranger going round, far from the origin. It returns how far a client draws it off the circle.
func patrol(r *rig, id netid.ID) func(p *player) float64 {
	const radius = 5
	centre, ranger := at(100, 0), Rangers.Get(r.m, id)
	r.step = func() {
		sin, cos := math.Sincos(float64(r.m.Tick()) / 15)
		ranger.Pos = centre.Add(at(cos, sin).Scale(radius))
	}
	return func(p *player) (worst float64) {
		r.run(6 * time.Second)
		for range 100 {
			r.tick()
			worst = max(worst, math.Abs(Rangers.Get(p, id).Pos.Dist(centre)-radius))
		}
		return worst
	}
}

func TestAnEntityTunedForOnePeerIsSharpForThatPeerAlone(t *testing.T) {
	r, players := newDetailedRig(t, 2)
	sniper, other := players[0], players[1]
	id := Rangers.Spawn(r.m, &Ranger{})
	for _, p := range players {
		r.peer(p).See(scope.Near(entity.Vec3{}, 200))
	}
	offCircle := patrol(r, id)
	require.Greater(t, offCircle(sniper), 1.0)

	r.peer(sniper).Tune(id, entity.Rate(30), entity.Tolerance(0))
	require.Less(t, offCircle(sniper), 0.015, "which is finer than the type itself")
	require.Greater(t, offCircle(other), 1.0)

	r.peer(sniper).Tune(id, entity.Reset())
	require.Greater(t, offCircle(sniper), 1.0)
	require.Panics(t, func() { r.peer(sniper).Tune(id, entity.AlwaysVisible(true)) })
}

func TestManyPeersCanTuneOneEntityDifferently(t *testing.T) {
	r, players := newDetailedRig(t, 6)
	id := Rangers.Spawn(r.m, &Ranger{})
	offCircle := patrol(r, id)
	tolerances := []float64{1, 0.5, 0.25, 0.5, 0.1, 0.7}
	for i, p := range players {
		r.peer(p).Tune(id, entity.Rate(0), entity.Tolerance(tolerances[i]))
	}
	for i, p := range players {
		require.Less(t, offCircle(p), tolerances[i]+0.01, "peer %d", i)
	}
	require.Less(t, r.cost(players[1], 5*time.Second), r.cost(players[4], 5*time.Second))
}

func TestAPriorityForOnePeerHoldsUnderPressure(t *testing.T) {
	r := newRig(t, replica.Config{Budget: 3000})
	ids := churn(r, 100)
	p, other := r.join(cleanLink), r.join(cleanLink)
	r.peer(p).Tune(ids[0], entity.Priority(8))
	told, toldOther := story(Units, p), story(Units, other)
	r.run(20 * time.Second)
	require.Greater(t, len(told[ids[0]]), 3*len(told[ids[1]]))
	require.Less(t, len(toldOther[ids[0]]), 3*len(toldOther[ids[1]]))
}

func TestADistantFriendIsAMarkerAndANearOneIsWhole(t *testing.T) {
	r, players := newDetailedRig(t, 1)
	p, friend := players[0], &Ranger{Pos: at(100, 0), Name: "Ada", HP: 9}
	r.peer(p).See(scope.Rule{})
	id, stranger, pack := Rangers.Spawn(r.m, friend), Rangers.Spawn(r.m, &Ranger{Pos: at(100, 1)}), Coffers.Spawn(r.m, &Coffer{})
	require.NoError(t, r.m.SetParent(pack, id))
	told, shouts := story(Rangers, p), received(Shout, p)
	r.peer(p).See(scope.Any(scope.Near(entity.Vec3{}, 20), scope.Markers(scope.Entities(id))))

	for i, x := range []float64{100, 21, 10, 21, 30} {
		friend.Pos.X = x
		r.converge(p)
		require.NoError(t, Shout.Send(replica.About(r.m, id), i))
		r.run(time.Second)
		marker := i != 2 && i != 3 // at 21 it stays as it was
		require.Equal(t, marker, p.IsMarker(id), "at %v", x)
		require.Equal(t, marker, Rangers.Get(p, id).HP == 0)
		require.Equal(t, marker, Coffers.Get(p, pack) == nil)
		require.Equal(t, "Ada", Rangers.Get(p, id).Name)
	}
	require.Equal(t, []string{"enter", "out of scope", "enter", "out of scope", "enter"}, told[id])
	require.Equal(t, []int{2, 3}, *shouts)
	require.Empty(t, told[stranger])

	r.step = func() { friend.HP++ }
	r.requireQuiet(p)
	friend.Name = "Ada the Bold"
	r.converge(p)
	require.Equal(t, friend.Name, Rangers.Get(p, id).Name)
}

func TestRulesPickByTypeAndLeaveOut(t *testing.T) {
	r, players := newDetailedRig(t, 1)
	p := players[0]
	ranger, far := Rangers.Spawn(r.m, &Ranger{}), Rangers.Spawn(r.m, &Ranger{Pos: at(100, 0)})
	chest, pack := Coffers.Spawn(r.m, &Coffer{}), Coffers.Spawn(r.m, &Coffer{})
	require.NoError(t, r.m.SetParent(pack, ranger))
	near := scope.Near(entity.Vec3{}, 10)
	for name, c := range map[string]struct {
		rule scope.Rule
		want []netid.ID
	}{
		"a type, with its children": {scope.Types(Rangers), []netid.ID{ranger, far, pack}},
		"all but a type":            {scope.All(near, scope.Not(scope.Types(Coffers))), []netid.ID{ranger}},
		"all but one":               {scope.Not(scope.Entities(ranger)), []netid.ID{far, chest}},
		"what is far":               {scope.Not(near), []netid.ID{far}},
	} {
		r.peer(p).See(c.rule)
		r.converge(p)
		var got []netid.ID
		for _, id := range []netid.ID{ranger, far, chest, pack} {
			if Rangers.Get(p, id) != nil || Coffers.Get(p, id) != nil {
				got = append(got, id)
			}
		}
		require.Equal(t, c.want, got, name)
	}
	require.Panics(t, func() { r.peer(p).See(scope.Types(Units)) }, "a type of another schema")
}

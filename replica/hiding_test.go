package replica_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

// scene is a client and one unit, at some tick of the periods of scope and of a rate.
type scene struct {
	*rig
	p     *player
	id    netid.ID
	unit  *Unit
	phase int
}

func atEveryPhase(t *testing.T, name string, test func(s scene)) {
	for phase := range 3 {
		t.Run(fmt.Sprint(name, "/", phase), func(t *testing.T) {
			r, unit := newRig(t), &Unit{}
			test(scene{r, r.join(cleanLink), Units.Spawn(r.m, unit), unit, phase})
		})
	}
}

func (s scene) settle() { s.ticks(30 + s.phase) }

// watch plays on, and returns every state of the unit that the client draws.
func (s scene) watch() (drawn []Unit) {
	s.p.each = func() {
		if u := Units.Get(s.p, s.id); u != nil {
			drawn = append(drawn, *u)
		}
	}
	s.run(time.Second)
	return drawn
}

func TestWhatTheGameHidesAndChangesInOneTickIsNotSent(t *testing.T) {
	for name, c := range map[string]struct{ show, hide func(s scene) }{
		"zone": {
			func(s scene) { s.peer(s.p).See(scope.Zones("table")); s.m.SetZone(s.id, "table") },
			func(s scene) { s.m.SetZone(s.id, "hand") },
		},
		"parent": {
			func(s scene) { s.peer(s.p).See(scope.Near(entity.Vec3{}, 50)) },
			func(s scene) { require.NoError(s.t, s.m.SetParent(s.id, Bags.Spawn(s.m, &Bag{}))) },
		},
		"parent's zone": {
			func(s scene) {
				s.unit.Target = Bags.Spawn(s.m, &Bag{})
				s.m.SetZone(s.unit.Target, "table")
				require.NoError(s.t, s.m.SetParent(s.id, s.unit.Target))
				s.peer(s.p).See(scope.Zones("table"))
			},
			func(s scene) { s.m.SetZone(s.unit.Target, "hand") },
		},
		"always visible": {
			func(s scene) { s.peer(s.p).See(scope.Rule{}); s.m.Tune(s.id, entity.AlwaysVisible(true)) },
			func(s scene) { s.m.Tune(s.id, entity.Reset()) },
		},
		"teleport": {
			func(s scene) { s.peer(s.p).See(scope.Near(entity.Vec3{}, 50)) },
			func(s scene) { s.unit.Pos.X = 900; s.m.Teleport(s.id) },
		},
	} {
		atEveryPhase(t, name, func(s scene) {
			c.show(s)
			s.settle()
			require.NotNil(s.t, Units.Get(s.p, s.id))
			c.hide(s)
			s.unit.A = 51
			for _, u := range s.watch() {
				require.Zero(s.t, u.A)
				require.Zero(s.t, u.Pos)
			}
			require.Nil(s.t, Units.Get(s.p, s.id))
		})
	}
}

func TestWhatTheGameWipesBeforeGivingAccessIsNotSent(t *testing.T) {
	for name, grant := range map[string]func(s scene){
		"own":      func(s scene) { s.peer(s.p).Own(s.id) },
		"set team": func(s scene) { s.peer(s.p).SetTeams("blue"); s.m.SetTeam(s.id, "blue") },
		"join it":  func(s scene) { s.peer(s.p).SetTeams("red") },
	} {
		atEveryPhase(t, name, func(s scene) {
			s.m.Tune(s.id, entity.Rate(10))
			s.m.SetTeam(s.id, "red")
			s.unit.Secret, s.unit.Plan = 7, 7
			s.settle()
			s.unit.Secret, s.unit.Plan = 1, 1
			grant(s)
			drawn := s.watch()
			for _, u := range drawn {
				require.Less(s.t, u.Secret+u.Plan, 7)
			}
			require.Equal(s.t, 1, drawn[len(drawn)-1].Secret+drawn[len(drawn)-1].Plan)
		})
	}
	atEveryPhase(t, "enter", func(s scene) {
		s.m.Tune(s.id, entity.Rate(10))
		s.peer(s.p).See(scope.Rule{})
		s.unit.A = 7
		s.settle()
		s.unit.A = 1
		s.peer(s.p).See(scope.Everything())
		require.Equal(s.t, 1, s.watch()[0].A)
	})
}

func TestAFieldWithItsOwnRateIsReadAfreshForANewOwner(t *testing.T) {
	type Card struct {
		Face int `net:"owner,rate=1"`
	}
	schema := entity.NewSchema("cards")
	cards := entity.Define[Card](schema, "card")
	r, card := newRigOf(t, schema, replica.Config{}, linkTimeout), &Card{7}
	id := cards.Spawn(r.m, card)
	p := r.synced(r.dial(cleanLink, schema, replica.ClientConfig{}))
	card.Face = 1
	r.peer(p).Own(id)
	r.until(func() bool { return p.Owns(id) })
	require.Equal(t, 1, cards.Get(p, id).Face)
}

func TestAChildShownOnItsOwnAccountShowsNoParentOrSibling(t *testing.T) {
	r := newRig(t)
	p := r.join(cleanLink)
	r.peer(p).See(scope.Rule{})
	var ids [5]netid.ID // a deck; an owned card, a face-up one and a hidden one; a token on the first
	for i, parent := range []int{4, 0, 0, 0, 1} {
		ids[i] = Units.Spawn(r.m, &Unit{A: i})
		require.NoError(t, r.m.SetParent(ids[i], ids[parent]))
	}
	r.peer(p).Own(ids[1])
	r.m.Tune(ids[2], entity.AlwaysVisible(true))
	r.converge(p)
	require.Equal(t, []netid.ID{ids[1], ids[2], ids[4]}, slices.Sorted(maps.Keys(maps.Collect(Units.All(p)))))
}

func TestAnEventAboutAnEntityShowsWithItsEffectWhateverTheRate(t *testing.T) {
	atEveryPhase(t, "hit", func(s scene) {
		s.m.Tune(s.id, entity.Rate(10))
		var then []int
		Say.Handle(s.p, func(replica.From, int) { then = append(then, Units.Get(s.p, s.id).A) })
		s.settle()
		s.unit.A = 5
		require.NoError(s.t, Say.Send(replica.About(s.m, s.id), 0))
		s.run(time.Second)
		require.Equal(s.t, []int{5}, then)
	})
}

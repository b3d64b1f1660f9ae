package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

// featureNames is what -with can add to town. docs/performance.md says what each does.
var featureNames = []string{"children", "reference", "where", "owner", "levels"}

const (
	shotLifetime  = 10
	retargetTicks = 10 * tickRate
	// One entity in so many is hidden half of the time, for cloakTicks at a stretch.
	entitiesPerSpy, cloakTicks = 100, 2 * tickRate
	tierDistance, tierRate     = 25, 10
)

// features is a subset of featureNames.
type features []string

func (f *features) String() string { return strings.Join(*f, ",") }

func (f *features) Set(list string) error {
	*f = strings.Split(strings.ToLower(list), ",")
	if slices.Equal(*f, features{"all"}) {
		*f = featureNames
	}
	for _, name := range *f {
		if !slices.Contains(featureNames, name) {
			return fmt.Errorf("there is no feature %q: choose from %s, or all", name, strings.Join(featureNames, ", "))
		}
	}
	return nil
}

func (f features) has(name string) bool { return slices.Contains(f, name) }

// needsFighter reports whether the entities need more fields than a unit has.
func (f features) needsFighter() bool { return f.has("reference") || f.has("owner") }

// spy is a unit that a rule can hide.
type spy struct {
	unit
	cloaked bool
}

func (s spy) sameFields(other spy) bool { return s.unit.sameFields(other.unit) }
func (s spy) hidden() bool              { return s.cloaked }

// fighter is a spy with a reference, and a field for its owner.
type fighter struct {
	spy
	Target netid.ID `net:""`
	Ammo   uint8    `net:"owner"`
}

func (f fighter) sameFields(other fighter) bool { return f.spy.sameFields(other.spy) }

// item is a child, with no position of its own.
type item struct {
	Holder uint64 `net:""` // its parent's ID, as a plain number
}

func (t townMap) spyGame(o options) game[spy] {
	return featured(t, o, func(s *spy) *spy { return s })
}

func (t townMap) fighterGame(o options) game[fighter] {
	g := featured(t, o, func(f *fighter) *spy { return &f.spy })
	step, fighters, neighbours := g.step, make([]*fighter, o.entities), t.neighbours(o.entities)
	g.step = func(m *replica.Manager, tick int) {
		step(m, tick)
		for i := range fighters {
			if tick == 0 {
				fighters[i] = g.kind.Get(m, g.focus(i))
			}
			if o.with.has("reference") && (tick == 0 || (tick+i)%retargetTicks == 0) {
				fighters[i].Target = g.focus(neighbours[i][(tick+i)/retargetTicks%2])
			}
			if o.with.has("owner") && i < o.clients {
				fighters[i].Ammo--
			}
		}
	}
	g.seenRightly = func(client entity.World, owned bool, held, want *fighter) bool {
		target, ammo := want.Target, want.Ammo
		if g.kind.Get(client, target) == nil {
			target = netid.None
		}
		if !owned || !o.with.has("owner") {
			ammo = 0
		}
		return held.Target == target && held.Ammo == ammo
	}
	return g
}

// neighbours returns, for each entity, two that start near it.
func (t townMap) neighbours(entities int) [][2]int {
	const stripWidth = 10 // metres
	order, near := make([]int, entities), make([][2]int, entities)
	for i := range order {
		order[i] = i
	}
	along := func(i int) float64 { p := t.position(i, 0); return math.Floor(p.X/stripWidth)*t.side + p.Y }
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(along(a), along(b)) })
	for at, i := range order {
		near[i] = [2]int{order[(at+1)%entities], order[(at+entities-1)%entities]}
	}
	return near
}

// featured returns town with those of the features that need no more than a spy.
func featured[T replicated[T]](t townMap, o options, spyOf func(*T) *spy) game[T] {
	declared := []entity.Option{entity.Snap}
	if o.with.has("levels") {
		declared = append(declared, entity.Tier(tierDistance, tierRate, o.tolerance))
	}
	var first netid.ID
	cloaked := make([]bool, o.entities) // by ID, from the first on
	g := populate(define[T](o.tolerance, declared...), o,
		func(i int) *T {
			value := new(T)
			spyOf(value).unit = *t.spawn(i)
			return value
		},
		func(m *replica.Manager, id netid.ID, value *T, i, tick int) {
			s := spyOf(value)
			t.act(m, id, &s.unit, i, tick)
			if i == 0 {
				first = id
			}
			s.cloaked = o.with.has("where") && i >= o.clients && i%entitiesPerSpy == 0 && (tick+i/entitiesPerSpy)/cloakTicks%2 == 1
			cloaked[id-first] = s.cloaked
		})
	if o.with.has("levels") {
		g.rate = tierRate
	}
	if o.with.has("where") {
		g.filter = new(scope.Where(func(id netid.ID) bool { return id-first >= netid.ID(len(cloaked)) || !cloaked[id-first] }))
	}
	g.owns = o.with.has("owner")
	if o.with.has("children") {
		addChildren(&g, t, o, spyOf)
	}
	return g
}

// addChildren gives each client's entity a child, and spawns a shot on every tick.
func addChildren[T replicated[T]](g *game[T], t townMap, o options, spyOf func(*T) *spy) {
	items, step := entity.Define[item](g.schema, "item"), g.step
	var shots [shotLifetime]netid.ID
	g.step = func(m *replica.Manager, tick int) {
		step(m, tick)
		for client := 0; tick == 0 && client < min(o.clients, o.entities); client++ {
			if err := m.SetParent(items.Spawn(m, &item{uint64(g.focus(client))}), g.focus(client)); err != nil {
				panic(err)
			}
		}
		shot := new(T)
		spyOf(shot).Pos = t.position(tick%o.entities, 0)
		m.Despawn(shots[tick%shotLifetime])
		shots[tick%shotLifetime] = g.kind.Spawn(m, shot)
	}
	g.verify = func(client entity.World) error {
		carriers := 0
		for id := range g.kind.All(client) {
			if id < g.focus(0)+netid.ID(min(o.clients, o.entities)) {
				carriers++
			}
		}
		for id, held := range items.All(client) {
			if carriers--; g.kind.Get(client, netid.ID(held.Holder)) == nil {
				return fmt.Errorf("child %d is on the client without its parent", id)
			}
		}
		if carriers != 0 {
			return fmt.Errorf("%d children are missing from the client", carriers)
		}
		return nil
	}
}

// featuresTable measures town with each feature and with all, and then on real sockets. Each run has a plain town
// beside it, since a machine's speed drifts.
func (l *runner) featuresTable() table {
	const ticks, rounds = 100, 3
	t := table{{"Run", "Times the time of the plain town", "Times the bytes"}}
	row := func(workload, with, key string) {
		var times, bytes []float64
		for range rounds {
			plain := l.measureAgain("%s -ticks %d", workload, ticks)
			featured := l.measureAgain("%s -ticks %d -with %s", workload, ticks, with)
			times, bytes = append(times, featured.get(keyTime)/plain.get(keyTime)), append(bytes, featured.get(key)/plain.get(key))
		}
		t.add(fmt.Sprintf("`%s -with %s`", workload, with), number(quantile(times, .5)), number(quantile(bytes, .5)))
	}
	for _, with := range append(slices.Clone(featureNames), "all") {
		row("town", with, "payload_bytes_s")
	}
	row("town-udp", "all", "udp_payload_bytes_s")
	return t
}

package simulation

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	tickRate  = 30
	interval  = time.Second / tickRate
	step      = 0.01
	fieldRate = 3 // of Core.Slow
	side      = 100.0
)

// Core is the skills whose bits are the same for all viewers of one access. The game replaces its
// slices, maps and pointers and never writes through them, so a shallow copy is a snapshot.
type Core struct {
	Stamp  int64            `net:""`
	HP     uint8            `net:"max=100"`
	Items  []int16          `net:""`
	Stock  map[string]uint8 `net:""`
	Aim    *int32           `net:""`
	Blob   []byte           `net:""`
	Secret int64            `net:"owner"`
	Plan   int64            `net:"team"`
	Slow   int64            `net:"rate=3"` // the tick at which it was set
	Born   int64            `net:"once"`
	Note   int64            `net:"client"`
}

// Links is the skills whose bits depend on the viewer.
type Links struct {
	Label  string     `net:"intern"`
	Target netid.ID   `net:""`
	Crew   []netid.ID `net:""`
}

// parts points into a struct of any type. What the type lacks is nil.
type parts struct {
	pos   *entity.Vec3
	core  *Core
	links *Links
	ball  *ball
}

type body interface{ parts() parts }

type plain struct {
	Pos entity.Vec3 `net:"position,step=0.01"`
	Core
}

type linked struct {
	Pos entity.Vec3 `net:"position,step=0.01"`
	Core
	Links
}

// oldLinked is linked as another release of the game has it.
type oldLinked struct {
	Legacy string `net:""`
	Core
	Pos entity.Vec3 `net:"position,step=0.5"`
}

type placeless struct {
	Links
	Core
}

type ball struct {
	Pos  entity.Vec3 `net:"position,step=0.01"`
	Vel  entity.Vec2 `net:"step=0.01"`
	Fuel int         `net:""`
	Core
}

func (b *plain) parts() parts     { return parts{pos: &b.Pos, core: &b.Core} }
func (b *linked) parts() parts    { return parts{pos: &b.Pos, core: &b.Core, links: &b.Links} }
func (b *oldLinked) parts() parts { return parts{pos: &b.Pos, core: &b.Core} }
func (b *placeless) parts() parts { return parts{core: &b.Core, links: &b.Links} }
func (b *ball) parts() parts      { return parts{pos: &b.Pos, core: &b.Core, ball: b} }

// roll moves a ball until its fuel runs out.
func roll(b *ball, _ time.Duration) {
	if b.Fuel == 0 {
		return
	}
	b.Fuel--
	b.Pos.X, b.Pos.Y = b.Pos.X+b.Vel.X, b.Pos.Y+b.Vel.Y
	if b.Pos.X < 0 || b.Pos.X > side {
		b.Vel.X = -b.Vel.X
	}
}

type stick struct {
	X, Y   int8
	Serial int64 // counts a player's inputs, and is zero when it is idle
}

func walk(pos *entity.Vec3, in stick) {
	pos.X, pos.Y = pos.X+float64(in.X)/4, pos.Y+float64(in.Y)/4
}

// skills is all that one entity shows a viewer, but for its position.
type skills struct {
	Core
	Links
	mine bool
}

func skillsOf(p parts, mine bool) skills {
	s := skills{Core: *p.core, mine: mine}
	if p.links != nil {
		s.Links = *p.links
	}
	return s
}

// same compares the skills that change together, which leaves out Slow.
func (s *skills) same(o *skills) bool {
	return s.Stamp == o.Stamp && s.HP == o.HP && s.Secret == o.Secret && s.Plan == o.Plan &&
		s.Born == o.Born && s.Note == o.Note && s.mine == o.mine && s.Label == o.Label && s.Target == o.Target &&
		(s.Aim == nil) == (o.Aim == nil) && (s.Aim == nil || *s.Aim == *o.Aim) &&
		slices.Equal(s.Items, o.Items) && slices.Equal(s.Crew, o.Crew) && bytes.Equal(s.Blob, o.Blob) &&
		maps.Equal(s.Stock, o.Stock)
}

type tier struct{ beyond, rate, tolerance float64 }

// species is what the model knows of a type.
type species struct {
	name            string
	rate, tolerance float64
	tiers           []tier
	dormant         bool
	smoothing       entity.Smoothing
}

var (
	heroes  = &species{name: "hero", rate: 30, tolerance: 0.05}
	walkers = &species{name: "walker", rate: 20, tolerance: 0.05, tiers: []tier{{20, 15, 0.2}, {45, 5, 1}}}
	bullets = &species{name: "bullet", rate: 30, smoothing: entity.Extrapolate}
	drones  = &species{name: "drone", rate: 30, tolerance: 0.1}
	crates  = &species{name: "crate", rate: 10, dormant: true}
	balls   = &species{name: "ball", rate: 10, tolerance: 0.05}
	banners = &species{name: "banner", rate: 15}
)

// handle is an entity.Type with its Go type hidden.
type handle struct {
	spawn func(*replica.Manager) (netid.ID, parts)
	tune  func(entity.Server, ...entity.Setting)
	count func(entity.World) int
	watch func(*player)
}

// release is one build of the game.
type release struct {
	schema  *entity.Schema
	types   map[*species]handle
	steer   *replica.Input[stick]
	shout   *replica.Event[int]
	predict func(entity.World)
	check   func(*replica.Manager)
	snaps   bool
}

var (
	current  = newRelease(false, false)
	snapping = newRelease(true, false)
	older    = newRelease(false, true)
)

func newRelease(snaps, old bool) *release {
	r := &release{schema: entity.NewSchema("simulation"), types: map[*species]handle{}, snaps: snaps}
	if old {
		replica.DefineEvent[string](r.schema, "retired")
		replica.DefineInput[bool](r.schema, "retired")
		entity.Define[plain](r.schema, "retired")
		define[oldLinked](r, walkers)
	}
	r.steer, r.shout = replica.DefineInput[stick](r.schema, "steer"), replica.DefineEvent[int](r.schema, "shout")
	hero := define[linked](r, heroes)
	define[plain](r, bullets)
	drone := define[plain](r, drones)
	define[plain](r, crates)
	define[ball](r, balls, entity.Simulate(roll))
	if !old {
		define[linked](r, walkers)
		define[placeless](r, banners)
	}
	r.predict = func(end entity.World) {
		replica.Predict(end, hero, r.steer, func(h *linked, in stick, _ time.Duration) { walk(&h.Pos, in) })
	}
	r.check = func(m *replica.Manager) {
		replica.CheckWrites(m, drone, func(_ replica.From, _, proposed *plain) bool { return proposed.Note%3 != 0 })
	}
	return r
}

func define[T any, P interface {
	*T
	body
}](r *release, s *species, options ...entity.Option) *entity.Type[T] {
	options = append(options, entity.Rate(s.rate), entity.Dormant(s.dormant), s.smoothing)
	if s.tolerance > 0 {
		options = append(options, entity.Tolerance(s.tolerance))
	}
	for _, far := range s.tiers {
		options = append(options, entity.Tier(far.beyond, far.rate, far.tolerance))
	}
	if r.snaps {
		options = append(options, entity.Snap)
	}
	t := entity.Define[T](r.schema, s.name, options...)
	r.types[s] = handle{
		tune: t.Tune, count: t.Len,
		spawn: func(m *replica.Manager) (netid.ID, parts) {
			value := new(T)
			return t.Spawn(m, value), P(value).parts()
		},
		watch: func(p *player) {
			t.OnEnter(p.client, func(id netid.ID, value *T) { p.entered(id, s, P(value).parts()) })
			t.OnChange(p.client, func(id netid.ID, _, _ *T) { p.changed(id) })
			t.OnExit(p.client, func(id netid.ID, _ *T, why entity.Exit) { p.exited(id, why) })
		},
	}
	return t
}

func (s *skills) String() string {
	aim := "nil"
	if s.Aim != nil {
		aim = fmt.Sprint(*s.Aim)
	}
	short := s.Core
	short.Blob, short.Aim = short.Blob[:min(len(short.Blob), 4)], nil
	return fmt.Sprintf("%+v %+v aim:%s blob:%d mine:%v", short, s.Links, aim, len(s.Blob), s.mine)
}

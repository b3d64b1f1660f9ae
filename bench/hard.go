package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

func runHuddle(o options) (result, error) {
	t, err := loadTown(o, true)
	if err != nil {
		return result{}, err
	}
	t.side = 5
	if o.sight.budget == 0 {
		return play(t.game(o), o)
	}
	g := populate(define[unit](o.tolerance, entity.Interpolate), o, t.spawn, t.act)
	g.warmup = crowdWarmup
	if g.warmup+g.ticks > warmupTicks+maxTicks {
		return result{}, fmt.Errorf("with -budget, -ticks is at most %d", warmupTicks+maxTicks-g.warmup)
	}
	return play(g, o)
}

func runJoin(o options) (result, error) {
	t, err := loadTown(o, true)
	if err != nil {
		return result{}, err
	}
	g := t.game(o)
	g.joinTicks, g.ticks = tickRate, tickRate*3/2 // the last to dial has time to be sent its view
	return play(g, o)
}

func runChurn(o options) (result, error) {
	const lifetime, speed = 10, 30 // ticks, and metres a second
	t, err := loadTown(o, true)
	if err != nil {
		return result{}, err
	}
	type shot struct {
		id           netid.ID
		unit         *unit
		displacement entity.Vec3
	}
	g, shots, random := t.game(o), make([]shot, lifetime*o.spawns), rand.New(rand.NewPCG(1, 2))
	town := g.step
	g.bulk = func(m *replica.Manager, tick int) {
		oldest := shots[tick%lifetime*o.spawns:][:o.spawns]
		for i := range oldest {
			m.Despawn(oldest[i].id)
			sin, cos := math.Sincos(2 * math.Pi * random.Float64())
			u := &unit{Pos: entity.Vec3{X: t.side * random.Float64(), Y: t.side * random.Float64(), Z: 1}}
			oldest[i] = shot{g.kind.Spawn(m, u), u, entity.Vec3{X: cos, Y: sin}.Scale(float64(speed) / tickRate)}
		}
	}
	g.step = func(m *replica.Manager, tick int) {
		town(m, tick)
		for _, s := range shots {
			if s.unit != nil {
				s.unit.Pos = s.unit.Pos.Add(s.displacement)
			}
		}
	}
	return play(g, o)
}

// sheet is five fields of a character.
type sheet struct {
	Level  uint8
	Ammo   uint16
	Score  int
	Weight float32
	Ready  bool
}

func (s *sheet) change(field int) {
	switch field {
	case 0:
		s.Level++
	case 1:
		s.Ammo--
	case 2:
		s.Score += 25
	case 3:
		s.Weight += 0.5
	default:
		s.Ready = !s.Ready
	}
}

// character is an entity whose Sheets are an array of sheet.
type character[A comparable] struct {
	Pos    entity.Vec3 `net:"position,step=0.01"`
	Sheets A           `net:""`
}

func (c character[A]) position() entity.Vec3              { return c.Pos }
func (c character[A]) sameFields(other character[A]) bool { return c.Sheets == other.Sheets }

func runWide(o options) (result, error) {
	switch o.fields {
	case 50:
		return playWide(o, func(a *[10]sheet) []sheet { return a[:] })
	case 100:
		return playWide(o, func(a *[20]sheet) []sheet { return a[:] })
	}
	return result{}, errors.New("-fields is 50 or 100")
}

// playWide changes each field once in ten seconds.
func playWide[A comparable](o options, sheets func(*A) []sheet) (result, error) {
	t, err := loadTown(o, true)
	if err != nil {
		return result{}, err
	}
	every := 10 * tickRate / o.fields
	return play(populate(define[character[A]](o.tolerance, entity.Snap), o,
		func(i int) *character[A] { return &character[A]{Pos: t.position(i, 0)} },
		func(m *replica.Manager, id netid.ID, c *character[A], i, tick int) {
			move(m, id, &c.Pos, t.position(i, tick))
			if (tick+i)%every == 0 {
				field := (tick + i) / every % o.fields
				sheets(&c.Sheets)[field/5].change(field % 5)
			}
		}), o)
}

func runView(o options) (drawnFigures, error) {
	t, err := loadTown(o, true)
	if err != nil {
		return drawnFigures{}, err
	}
	return draw(populate(define[body](o.tolerance, entity.Interpolate), o,
		func(i int) *body { return &body{t.position(i, 0)} },
		func(m *replica.Manager, id netid.ID, b *body, i, tick int) {
			move(m, id, &b.Pos, t.position(i, tick))
		}), o)
}

package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	areaPerEntity = 40 // square metres
	warmupTicks   = 30
	latestStart   = 1500 // each entity starts at a tick of its track below this
	maxTicks      = trackLength - latestStart - warmupTicks
)

// unit is an entity of town.
type unit struct {
	Pos  entity.Vec3 `net:"position,step=0.01"`
	HP   uint8       `net:""`
	Name string      `net:""`
}

func (u unit) position() entity.Vec3      { return u.Pos }
func (u unit) sameFields(other unit) bool { return u.HP == other.HP && u.Name == other.Name }

// townMap moves entities as peers/colyseus/bench.mjs does: along tracks, shifted in time and place.
type townMap struct {
	tracks []track
	side   float64
}

// loadTown returns a map on which the entities follow the Quake players, if asked, and the footballers.
func loadTown(o options, quake bool) (townMap, error) {
	t := townMap{side: math.Sqrt(float64(o.entities) * areaPerEntity)}
	if quake {
		players, err := loadTrace(o.traces, "quake")
		if err != nil {
			return t, err
		}
		t.tracks = players.tracks(0, 999)
	}
	footballers, err := loadTrace(o.traces, "football")
	if err != nil {
		return t, err
	}
	t.tracks = append(t.tracks, footballers.tracks(1, 22)...)
	if len(t.tracks) == 0 {
		return t, errors.New("football.csv has no player with an id from 1 to 22")
	}
	return t, nil
}

func (t townMap) position(i, tick int) entity.Vec3 {
	path, start := t.tracks[i%len(t.tracks)], i*7919%latestStart
	from, at := path[start], path[start+tick]
	_, x := math.Modf(float64(i) * 0.7548776662)
	_, y := math.Modf(float64(i) * 0.569840291)
	return entity.Vec3{X: x*t.side + at.X - from.X, Y: y*t.side + at.Y - from.Y, Z: at.Z}
}

// populate gives a game entities that last throughout, of which the first are those around which
// the clients see. act is called for each at every tick.
func populate[T replicated[T]](g game[T], o options, spawn func(i int) *T, act func(m *replica.Manager, id netid.ID, value *T, i, tick int)) game[T] {
	ids, values := make([]netid.ID, o.entities), make([]*T, o.entities)
	g.warmup, g.ticks = warmupTicks, o.ticks
	g.focus = func(client int) netid.ID { return ids[client%len(ids)] }
	g.step = func(m *replica.Manager, tick int) {
		for i := range ids {
			if tick == 0 {
				values[i] = spawn(i)
				ids[i] = g.kind.Spawn(m, values[i])
			}
			act(m, ids[i], values[i], i, tick)
		}
	}
	return g
}

func (t townMap) spawn(i int) *unit {
	return &unit{Pos: t.position(i, 0), HP: 100, Name: fmt.Sprintf("unit-%d", i)}
}

func (t townMap) act(m *replica.Manager, id netid.ID, u *unit, i, tick int) {
	move(m, id, &u.Pos, t.position(i, tick))
	if (tick+i)%60 == 0 {
		u.HP -= 7
	}
}

func (t townMap) game(o options) game[unit] {
	return populate(define[unit](o.tolerance, entity.Snap), o, t.spawn, t.act)
}

// script returns the server's side of town, with the features that are asked for.
func (t townMap) script(o options) script {
	if o.with != nil {
		return t.fighterGame(o).script
	}
	return t.game(o).script
}

func runTown(o options) (result, error) {
	t, err := loadTown(o, true)
	if err != nil {
		return result{}, err
	}
	switch {
	case o.with.needsFighter():
		return play(t.fighterGame(o), o)
	case o.with != nil:
		return play(t.spyGame(o), o)
	}
	return play(t.game(o), o)
}

func runBroadcast(o options) (result, error) {
	const rate = 4
	t, err := loadTown(o, false)
	if err != nil {
		return result{}, err
	}
	g := populate(define[body](o.tolerance, entity.Snap, entity.Rate(rate)), o,
		func(i int) *body { return &body{t.position(i, 0)} },
		func(m *replica.Manager, id netid.ID, b *body, i, tick int) {
			if i%10 < 3 {
				move(m, id, &b.Pos, t.position(i, tick))
			}
		})
	g.focus, g.rate = nil, rate
	return play(g, o)
}

func runIdle(o options) (result, error) {
	t, err := loadTown(o, true)
	if err != nil {
		return result{}, err
	}
	g := define[unit](o.tolerance, entity.Snap, entity.Dormant(true))
	return play(populate(g, o, t.spawn, func(*replica.Manager, netid.ID, *unit, int, int) {}), o)
}

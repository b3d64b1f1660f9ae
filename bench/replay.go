package main

import (
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// body is an entity of a trace.
type body struct {
	Pos entity.Vec3 `net:"position,step=0.01"`
}

func (b body) position() entity.Vec3 { return b.Pos }
func (body) sameFields(body) bool    { return true }

// define returns a game of one type.
func define[T replicated[T]](tolerance float64, options ...entity.Option) game[T] {
	schema := entity.NewSchema("bench")
	kind := entity.Define[T](schema, "thing", append(options, entity.Tolerance(tolerance))...)
	return game[T]{script: script{schema: schema}, kind: kind}
}

// move puts an entity in a new place.
func move(m *replica.Manager, id netid.ID, pos *entity.Vec3, to entity.Vec3) {
	if pos.Dist(to) > jumpLength {
		m.Teleport(id)
	}
	*pos = to
}

// replay returns the game in which entities spawn, move and despawn as a trace says.
func replay(t trace, tolerance float64, smoothing entity.Smoothing) game[body] {
	type actor struct {
		id     netid.ID
		body   *body
		seenAt int
	}
	g, actors := define[body](tolerance, smoothing), map[int]*actor{}
	g.ticks = len(t)
	g.step = func(m *replica.Manager, tick int) {
		for _, s := range t[tick] {
			a := actors[s.id]
			if a == nil {
				a = &actor{body: &body{s.pos}}
				a.id, actors[s.id] = g.kind.Spawn(m, a.body), a
			}
			move(m, a.id, &a.body.Pos, s.pos)
			a.seenAt = tick
		}
		for _, s := range t[max(tick-1, 0)] {
			if a := actors[s.id]; a.seenAt != tick {
				m.Despawn(a.id)
				delete(actors, s.id)
			}
		}
	}
	return g
}

func runTrace(o options) (any, error) {
	t, err := loadTrace(o.traces, o.workload)
	if err != nil {
		return nil, err
	}
	if o.drawn {
		return draw(replay(t, o.tolerance, entity.Interpolate), o)
	}
	return play(replay(t, o.tolerance, entity.Snap), o)
}

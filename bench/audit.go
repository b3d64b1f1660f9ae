package main

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
)

const (
	step        = 0.01 // metres, as in every position tag here
	enterRadius = 50
	leaveRadius = 55
	scopeLag    = 3 // the ticks within which scope must follow the world
	forever     = math.MaxInt64
)

// errorBound returns how far a client's position may be from the server's.
func errorBound(tolerance float64) float64 { return max(tolerance, step*math.Sqrt(3)/2) + 1e-9 }

// replicated is an entity type that the auditor can compare.
type replicated[T any] interface {
	position() entity.Vec3
	sameFields(other T) bool // compares all but the position
}

// snapshot is a copy of the server's entities at one tick, in order of ID.
type snapshot[T any] []entityCopy[T]

type entityCopy[T any] struct {
	id    netid.ID
	value T
}

func (s snapshot[T]) refill(all iter.Seq2[netid.ID, *T]) snapshot[T] {
	s = s[:0]
	for id, value := range all {
		s = append(s, entityCopy[T]{id, *value})
	}
	return s
}

func (s snapshot[T]) find(id netid.ID) *T {
	if i, ok := slices.BinarySearchFunc(s, id, func(f entityCopy[T], id netid.ID) int { return cmp.Compare(f.id, id) }); ok {
		return &s[i].value
	}
	return nil
}

// grace is the number of ticks in a row for which a client may be wrong about one entity: about
// whether it is in scope, and about its state.
type grace struct{ scope, state int64 }

// auditor compares one client with the server, finding what it should see by brute force.
type auditor[T replicated[T]] struct {
	kind        *entity.Type[T]
	client      entity.World
	focus       netid.ID // the entity around which the client sees, or None if it sees everything
	bound       float64
	grace       grace
	seenRightly func(client entity.World, owned bool, held, want *T) bool // or nil

	maxError float64
	compared int
	wrong    map[fault]streak
}

func newAuditor[T replicated[T]](kind *entity.Type[T], client entity.World, tolerance float64) *auditor[T] {
	return &auditor[T]{kind: kind, client: client, bound: errorBound(tolerance), wrong: map[fault]streak{}}
}

// auditorOf returns the auditor of the client of a given number.
func (g *game[T]) auditorOf(client entity.World, number int, tolerance float64) *auditor[T] {
	a := newAuditor(g.kind, client, tolerance)
	a.seenRightly = g.seenRightly
	if g.focus != nil {
		a.focus = g.focus(number)
	}
	return a
}

// isHidden reports whether the game's rule hides an entity.
func isHidden[T any](value *T) bool {
	spy, ok := any(value).(interface{ hidden() bool })
	return ok && spy.hidden()
}

type fault struct {
	id   netid.ID
	what string
}

type streak struct{ first, last int64 }

// check compares what the client holds with the truth at a tick. Call it for every tick in turn.
func (a *auditor[T]) check(tick int64, truth snapshot[T]) (err error) {
	noteFault := func(id netid.ID, what string, grace int64) {
		s, ok := a.wrong[fault{id, what}]
		if !ok || s.last < tick-1 {
			s.first = tick
		}
		a.wrong[fault{id, what}] = streak{s.first, tick}
		if tick-s.first >= grace && err == nil {
			err = fmt.Errorf("entity %d %s from tick %d to %d (largest error so far %.4f m)", id, what, s.first, tick, a.maxError)
		}
	}
	distance := func(T) float64 { return 0 }
	if focus := truth.find(a.focus); focus != nil {
		from := (*focus).position()
		distance = func(value T) float64 {
			d := value.position().Sub(from)
			return math.Sqrt(d.X*d.X + d.Y*d.Y)
		}
	}
	for id, held := range a.kind.All(a.client) {
		want := truth.find(id)
		if want == nil {
			noteFault(id, "is on the client but not on the server", min(a.grace.state, a.grace.scope))
			continue
		}
		if distance(*want) > leaveRadius+2*step {
			noteFault(id, "is on the client but out of its scope", a.grace.scope)
		}
		if isHidden(want) {
			noteFault(id, "is on the client but hidden", min(a.grace.state, a.grace.scope))
		}
		off := (*held).position().Dist((*want).position())
		a.maxError, a.compared = max(a.maxError, off), a.compared+1
		if !(off <= a.bound) {
			noteFault(id, "is beyond the tolerance", a.grace.state)
		}
		if !(*held).sameFields(*want) || a.seenRightly != nil && !a.seenRightly(a.client, id == a.focus, held, want) {
			noteFault(id, "has the wrong fields", a.grace.state)
		}
	}
	for i := range truth {
		if f := &truth[i]; distance(f.value) < enterRadius-2*step && !isHidden(&f.value) && a.kind.Get(a.client, f.id) == nil {
			noteFault(f.id, "is missing from the client", a.grace.scope)
		}
	}
	return err
}

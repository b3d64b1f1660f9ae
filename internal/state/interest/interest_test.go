package interest_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/netid"
)

type member struct {
	pos                      [3]float64
	zone                     string
	always, unlisted, absent bool
}

var types = []*schema.Type{{Name: "a"}, {Name: "b"}, {Name: "c"}}

// world is an index beside a plain list. An entity's ID is its number plus one.
type world struct {
	*rand.Rand
	index   *interest.Index
	members []member
	unit    float64
}

func (w *world) place() (pos [3]float64) {
	for i := range pos {
		pos[i] = (w.Float64() - .5) * 200 * w.unit
	}
	pos[2] /= 10
	return pos
}

func (w *world) change(n int32) {
	m := &w.members[n]
	choice := w.IntN(5)
	switch {
	case m.absent:
		*m = member{pos: w.place()}
		w.index.Add(n, netid.ID(n+1), types[n%3])
	case choice == 0 && n > 0:
		m.absent = true
		w.index.Remove(n)
		return
	case choice == 1:
		m.zone, m.always, m.unlisted = []string{"", "a", "b"}[w.IntN(3)], w.IntN(20) == 0, w.IntN(5) == 0
	case choice == 2:
		m.pos = w.place()
	default:
		m.pos[0] += w.unit
	}
	if choice%2 == 1 || choice == 0 || m.zone == "" {
		w.index.Describe(n, m.zone, m.always, m.unlisted)
	}
	w.index.Move(n, m.pos)
}

func (w *world) rule(depth int) (interest.Rule, func(n int32, seen bool) bool) {
	switch choice := w.IntN(10); {
	case choice == 7:
		return interest.Types(types[1:]), func(n int32, _ bool) bool { return n%3 != 0 }
	case choice == 8:
		return interest.Entities([]netid.ID{5, 2, 9999, 5}), func(n int32, _ bool) bool { return n == 4 || n == 1 }
	case choice == 9 && depth > 0:
		part, picks := w.rule(depth - 1)
		return interest.Not(part), func(n int32, seen bool) bool { return !picks(n, !seen) }
	case choice == 0:
		size, reach := (1+w.Float64()*40)*w.unit, w.IntN(3)
		return interest.Cells(1, size, reach), func(n int32, _ bool) bool {
			apart := func(axis int) float64 {
				return math.Abs(math.Floor(w.members[n].pos[axis]/size) - math.Floor(w.members[0].pos[axis]/size))
			}
			return max(apart(0), apart(1)) <= float64(reach)
		}
	case choice == 1:
		return interest.Zones([]string{"a", ""}), func(n int32, _ bool) bool { return w.members[n].zone == "a" }
	case choice == 2:
		return interest.Where(func(id netid.ID) bool { return id%2 == 0 }), func(n int32, _ bool) bool { return n%2 == 1 }
	case choice < 5 && depth > 0:
		a, inA := w.rule(depth - 1)
		b, inB := w.rule(depth - 1)
		if choice == 3 {
			return interest.All([]interest.Rule{a, b}), func(n int32, seen bool) bool { return inA(n, seen) && inB(n, seen) }
		}
		return interest.Any([]interest.Rule{a, b}), func(n int32, seen bool) bool { return inA(n, seen) || inB(n, seen) }
	}
	enter, centre, height := w.Float64()*80*w.unit, w.place(), 1.0
	rule := interest.Near(centre, enter, enter*1.3)
	if w.IntN(2) == 0 {
		rule, centre = interest.Around(1, enter, enter*1.3), w.members[0].pos
	}
	if w.IntN(2) == 0 {
		rule, height = rule.Flattened(), 0
	}
	return rule, func(n int32, seen bool) bool {
		pos := w.members[n].pos
		distance := math.Hypot(math.Hypot(pos[0]-centre[0], pos[1]-centre[1]), (pos[2]-centre[2])*height)
		return distance <= enter || seen && distance <= enter*1.3
	}
}

func TestTheIndexAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(30) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), index: interest.NewIndex(), unit: []float64{1e-3, 1, 1e4}[seed%3]}
		for n := range []int32{5, 200, 1500}[seed/10] {
			w.members = append(w.members, member{absent: true})
			w.change(n)
		}
		marks := make(interest.Marks, len(w.members))
		for round := range 30 {
			for range len(w.members) / 3 {
				w.change(w.Int32N(int32(len(w.members))))
			}
			rule, picks := w.rule(2)
			view := interest.NewView(rule, false)
			if round%4 == 3 {
				w.index.Fit(view.Radius)
			}
			view.Aim(w.index)

			var want []int32
			for i, m := range w.members {
				n, listed := int32(i), !m.absent && !m.unlisted
				marks[n] = interest.Seen * interest.Mark(w.IntN(2))
				if !m.absent && m.always || listed && picks(n, marks[n] == interest.Seen) {
					want = append(want, n)
				}
				if !m.absent && view.Admits(w.index, n) != (m.always || listed && picks(n, false)) {
					t.Fatalf("seed %d, round %d: Admits is wrong about %d", seed, round, n)
				}
				if !m.absent && view.Keeps(w.index, n) != (m.always || listed && picks(n, true)) {
					t.Fatalf("seed %d, round %d: Keeps is wrong about %d", seed, round, n)
				}
			}
			got := view.Collect(w.index, marks, nil)
			slices.Sort(got)
			require.True(t, slices.Equal(want, slices.Compact(got)), "seed %d, round %d", seed, round)

			wantMarks := slices.Clone(marks)
			var wantEntering []int32
			for _, n := range want {
				wantEntering = wantMarks.Pick(wantEntering, n)
			}
			entering := view.Pick(w.index, marks, nil)
			slices.Sort(entering)
			require.Equal(t, wantMarks, marks, "seed %d, round %d", seed, round)
			require.True(t, slices.Equal(wantEntering, entering), "seed %d, round %d", seed, round)

			var all interest.Newcomers
			for n, m := range w.members {
				if !m.absent {
					all.Add(w.index, int32(n))
				}
			}
			all.Sort()
			near := all.Near(nil, view)
			slices.Sort(near)
			for n, m := range w.members {
				if _, found := slices.BinarySearch(near, int32(n)); !found && !m.absent && view.Admits(w.index, int32(n)) {
					t.Fatalf("seed %d, round %d: Newcomers.Near misses %d", seed, round, n)
				}
			}
		}
	}
}

func TestARuleStaysWhereItsEntityLastWas(t *testing.T) {
	index := interest.NewIndex()
	for n := range int32(2) {
		index.Add(n, netid.ID(n+1), types[0])
		index.Describe(n, "", false, false)
		index.Move(n, [3]float64{500, float64(n)})
	}
	view := interest.NewView(interest.Around(1, 5, 5), false)
	view.Aim(index)
	index.Remove(0)
	view.Aim(index)
	require.True(t, view.Admits(index, 1))
}

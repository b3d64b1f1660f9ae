package interest

import (
	"math"
	"slices"
)

// Marks has a Mark for each entity number, during the check of one viewer's scope.
type Marks []Mark

// Mark is a set of the flags below.
type Mark uint8

// The flags of a Mark.
const (
	Picked Mark = 1 << iota // the check has found that the entity is to be in scope
	Seen                    // it has been so far
)

// Pick marks an entity as picked. It appends it to entering if it had no mark.
func (m Marks) Pick(entering []int32, n int32) []int32 {
	if m[n] == 0 {
		entering = append(entering, n)
	}
	m[n] |= Picked
	return entering
}

func (m Marks) seen(n int32) bool { return m[n]&Seen != 0 }

// Pick marks the entities that the viewer should see. It appends those that had no mark to entering.
func (v *View) Pick(x *Index, marks Marks, entering []int32) []int32 {
	for _, n := range x.always.numbers {
		entering = marks.Pick(entering, n)
	}
	return v.rule.pick(x, marks, entering)
}

// Collect appends the entities that the viewer should see, some perhaps more than once. It changes no mark.
func (v *View) Collect(x *Index, marks Marks, into []int32) []int32 {
	return v.rule.collect(x, marks, append(into, x.always.numbers...))
}

// pick lists candidates after the end of entering, and keeps there those that are to enter.
func (r *Rule) pick(x *Index, marks Marks, entering []int32) []int32 {
	from := len(entering)
	switch {
	case r.kind == anyOf:
		for i := range r.parts {
			entering = r.parts[i].pick(x, marks, entering)
		}
		return entering
	case r.kind == sphere && r.placed:
		entering = x.grid.near(entering, r.centre, r.leave, r.leave)
		return entering[:from+r.pickInSphere(x.spots, marks, entering[from:])]
	}
	entering = r.collect(x, marks, entering)
	count := from
	for _, n := range entering[from:] {
		if marks[n] == 0 {
			entering[count] = n
			count++
		}
		marks[n] |= Picked
	}
	return entering[:count]
}

// pickInSphere marks the candidates that are within a sphere, moves those that had no mark to the front, and
// returns their number. It is the hottest loop in scoping. About half of the candidates pass, in an order that
// a processor cannot predict, so it branches only on the few that enter.
func (r *Rule) pickInSphere(spots []spot, marks Marks, candidates []int32) (entering int) {
	cx, cy, cz, flat := r.centre[0], r.centre[1], r.centre[2], r.flat
	enter, leave := r.enter*r.enter, r.leave*r.leave
	limits := [...]float64{0: enter, Picked: enter, Seen: leave, Seen | Picked: leave}
	marks = marks[:len(spots)]
	for _, number := range candidates {
		n := uint32(number)
		pos, mark := &spots[n].pos, marks[n]
		x, y := pos[0]-cx, pos[1]-cy
		squared := x*x + y*y
		if !flat {
			squared += (pos[2] - cz) * (pos[2] - cz)
		}
		within := Mark(toInt(squared <= limits[mark&(Seen|Picked)]))
		marks[n] = mark | within
		if within > mark {
			candidates[entering] = number
			entering++
		}
	}
	return entering
}

// keepInSphere moves the candidates that are within a sphere to the front, and returns their number.
func (r *Rule) keepInSphere(spots []spot, marks Marks, candidates []int32) (count int) {
	cx, cy, cz, height := r.centre[0], r.centre[1], r.centre[2], r.heightScale()
	limits := [Seen + 1]float64{0: r.enter * r.enter, Seen: r.leave * r.leave}
	marks = marks[:len(spots)]
	for _, n := range candidates {
		pos := &spots[n].pos
		x, y, z := pos[0]-cx, pos[1]-cy, (pos[2]-cz)*height
		candidates[count] = n
		count += toInt(x*x+y*y+z*z <= limits[marks[n]&Seen])
	}
	return count
}

// heightScale returns by how much a sphere multiplies a difference in height.
func (r *Rule) heightScale() float64 { return float64(toInt(!r.flat)) }

// toInt converts a bool to 0 or 1.
func toInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (r *Rule) collect(x *Index, marks Marks, into []int32) []int32 {
	from := len(into)
	switch {
	case r.kind == anyOf:
		for i := range r.parts {
			into = r.parts[i].collect(x, marks, into)
		}
	case r.kind == zones:
		for _, name := range r.zones {
			if zone := x.zones[name]; zone != nil {
				into = append(into, zone.numbers...)
			}
		}
	case r.kind == types:
		for _, t := range r.types {
			if ofType := x.byType[t]; ofType != nil {
				into = append(into, ofType.numbers...)
			}
		}
	case r.kind == entities:
		for _, id := range r.ids {
			if n, ok := x.numbers[id]; ok && (!x.members[n].unlisted || x.members[n].attached) {
				into = append(into, n)
			}
		}
	case r.kind == sphere && r.placed:
		into = x.grid.near(into, r.centre, r.leave, r.leave)
		return into[:from+r.keep(x, marks, into[from:])]
	case r.kind == cells && r.placed:
		into = x.grid.near(into, r.centre, r.size*(r.reach+1), math.Inf(1))
		return into[:from+r.keep(x, marks, into[from:])]
	case r.kind == where, r.kind == not:
		into = append(into, x.listed.numbers...)
		return into[:from+r.keep(x, marks, into[from:])]
	case r.kind == allOf && len(r.parts) == 0:
		into = append(into, x.listed.numbers...)
	case r.kind == allOf:
		into = r.parts[0].collect(x, marks, into)
		for i := 1; i < len(r.parts); i++ {
			into = into[:from+r.parts[i].keep(x, marks, into[from:])]
		}
	}
	return into
}

// keep moves the candidates that the rule picks to the front, and returns their number.
func (r *Rule) keep(x *Index, marks Marks, candidates []int32) int {
	switch {
	case r.kind == sphere && r.placed:
		return r.keepInSphere(x.spots, marks, candidates)
	case r.kind == where:
		return r.keepVisible(x.ids, candidates)
	}
	return len(slices.DeleteFunc(candidates, func(n int32) bool {
		m := x.subject(n)
		return !r.picks(&m, marks.seen(n))
	}))
}

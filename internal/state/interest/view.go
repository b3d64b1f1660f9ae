package interest

import (
	"math"
	"slices"

	"github.com/reckon/reckon/netid"
)

// View is one viewer's copy of a rule, which remembers where its centres are.
type View struct {
	rule Rule
	// Centres holds the points that the rule measures from, as of the last Aim.
	Centres [][3]float64
	// Radius is how far the rule's widest part reaches, or zero.
	Radius float64
	// Asks is set if the rule calls one of the game's predicates.
	Asks bool
	// Markers, if not nil, picks what the viewer has as a marker, unless it sees that whole.
	Markers *View

	excludes bool    // the rule has a Not
	reach    float64 // it picks nothing that is further than this from every centre, along either ground axis
	asker    *asker  // nil unless Asks is set
}

// NewView prepares a rule for one viewer. The index always has the height last, so for a y-up game the
// rule's centres have their axes swapped.
func NewView(r Rule, yUp bool) *View {
	var a *asker
	if r.has(where) {
		a = new(asker)
	}
	return newView(r, yUp, a)
}

func newView(r Rule, yUp bool, a *asker) *View {
	v := &View{excludes: r.has(not), asker: a}
	if r.has(markers) {
		v.Markers = newView(r.markersAlone(), yUp, a)
		v.Asks, r = v.Markers.Asks, r.withMarkers(false)
	}
	v.rule = r.edited(func(part *Rule) {
		if yUp {
			part.centre[1], part.centre[2] = part.centre[2], part.centre[1]
		}
		v.Radius = max(v.Radius, part.leave, part.size*(part.reach+.5))
		if part.kind == where {
			v.Asks = true
			a.adopt(part)
		}
	})
	v.reach = v.rule.extent()
	return v
}

// Bounded reports whether all that the view picks is near its centres.
func (v *View) Bounded() bool {
	return !math.IsInf(v.reach, 0) && (v.Markers == nil || v.Markers.Bounded())
}

// extent returns how far from one of its centres the rule can pick an entity that is not in scope.
func (r *Rule) extent() float64 {
	extent := math.Inf(1)
	switch r.kind {
	case sphere:
		return r.enter
	case cells:
		return r.size * (r.reach + 1)
	case allOf:
		for i := range r.parts {
			extent = min(extent, r.parts[i].extent())
		}
	case anyOf:
		extent = 0
		for i := range r.parts {
			extent = max(extent, r.parts[i].extent())
		}
	}
	return extent
}

// Aim moves the rule's centres to the entities that they follow.
func (v *View) Aim(x *Index) {
	v.Centres = v.Centres[:0]
	v.aim(x, &v.rule)
	if v.Markers != nil {
		v.Markers.Aim(x)
	}
}

func (v *View) aim(x *Index, r *Rule) {
	if r.follows != netid.None {
		if int(r.followed) >= len(x.ids) || x.ids[r.followed] != r.follows {
			r.followed = x.numbers[r.follows]
		}
		if s := &x.spots[r.followed]; x.ids[r.followed] == r.follows && s.placed() {
			r.centre, r.placed = s.pos, true
		}
	}
	if r.placed {
		v.Centres = append(v.Centres, r.centre)
	}
	for i := range r.parts {
		v.aim(x, &r.parts[i])
	}
}

// subject is an entity as rules judge it.
type subject struct {
	*member
	*spot
	id     netid.ID
	number int32
}

func (x *Index) subject(n int32) subject {
	return subject{&x.members[n], &x.spots[n], x.ids[n], n}
}

// Admits reports whether an entity that the viewer does not see should enter.
func (v *View) Admits(x *Index, n int32) bool {
	m := x.subject(n)
	return m.alwaysAt != 0 || v.rule.considers(&m) && v.rule.picks(&m, false)
}

// Keeps reports whether an entity that the viewer sees remains in scope by the rule alone, apart from
// any parent or owner.
func (v *View) Keeps(x *Index, n int32) bool {
	m := x.subject(n)
	return m.alwaysAt != 0 || v.rule.considers(&m) && v.rule.picks(&m, true)
}

// considers reports whether the rule is evaluated for an entity. For a child it is not, unless the child is
// attached and the rule names it.
func (r *Rule) considers(m *subject) bool {
	return !m.unlisted || m.attached && r.names(m.id)
}

func (r *Rule) names(id netid.ID) bool {
	if r.kind == allOf {
		return len(r.parts) > 0 && r.parts[0].names(id)
	}
	return slices.Contains(r.ids, id) || r.kind == anyOf && slices.ContainsFunc(r.parts, func(part Rule) bool { return part.names(id) })
}

// picks reports whether the rule puts an entity in scope. seen says whether it is in scope now, in
// which case the leave radius applies.
func (r *Rule) picks(m *subject, seen bool) bool {
	switch r.kind {
	case sphere:
		x, y, z, radius := m.pos[0]-r.centre[0], m.pos[1]-r.centre[1], m.pos[2]-r.centre[2], r.enter
		if r.flat {
			z = 0
		}
		if seen {
			radius = r.leave
		}
		return r.placed && m.placed() && x*x+y*y+z*z <= radius*radius
	case cells:
		return r.placed && m.placed() && r.inCells(&m.pos)
	case zones:
		return m.zone != "" && slices.Contains(r.zones, m.zone)
	case types:
		return slices.Contains(r.types, m.kind)
	case entities:
		_, found := slices.BinarySearch(r.ids, m.id)
		return found
	case not:
		return !r.parts[0].picks(m, !seen) // what is in scope stays until it is within the enter radius
	case where:
		return r.ask(m.number, m.id)
	case allOf:
		return allPick(r.parts, m, seen)
	}
	for i := range r.parts {
		if r.parts[i].picks(m, seen) {
			return true
		}
	}
	return false
}

func allPick(rules []Rule, m *subject, seen bool) bool {
	for i := range rules {
		if !rules[i].picks(m, seen) {
			return false
		}
	}
	return true
}

func (r *Rule) inCells(pos *[3]float64) bool {
	return math.Abs(math.Floor(pos[0]/r.size)-math.Floor(r.centre[0]/r.size)) <= r.reach &&
		math.Abs(math.Floor(pos[1]/r.size)-math.Floor(r.centre[1]/r.size)) <= r.reach
}

// Package interest finds the entities that a scope rule picks.
package interest

import (
	"cmp"
	"slices"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

type kind uint8

// The kinds are in the order in which All evaluates its parts: the cheap and selective first, and the
// game's predicates last.
const (
	anyOf kind = iota
	entities
	sphere
	cells
	zones
	types
	allOf
	not
	where
	markers // only until NewView, which takes it out
)

// Rule is a tree of conditions. It has no exported field, so that a public type can be defined as
// it. The zero Rule picks nothing.
type Rule struct {
	kind         kind
	follows      netid.ID // the entity at the centre, unless it is fixed
	followed     int32    // its number, when it was last looked up
	centre       [3]float64
	placed       bool // centre is known
	flat         bool
	enter, leave float64
	size, reach  float64
	zones        []string
	ids          []netid.ID // in order
	types        []*schema.Type
	visible      func(netid.ID) bool
	asker        *asker // of the view that a Where belongs to
	predicate    int32  // its index there
	parts        []Rule
}

// Around picks by distance from an entity.
func Around(id netid.ID, enter, leave float64) Rule {
	return Rule{kind: sphere, follows: id, enter: enter, leave: leave}
}

// Near picks by distance from a point in the game's own axes.
func Near(centre [3]float64, enter, leave float64) Rule {
	return Rule{kind: sphere, centre: centre, placed: true, enter: enter, leave: leave}
}

// Cells picks by the squares of a grid.
func Cells(id netid.ID, size float64, reach int) Rule {
	return Rule{kind: cells, follows: id, size: size, reach: float64(reach)}
}

// Zones picks by named zone.
func Zones(names []string) Rule { return Rule{kind: zones, zones: names} }

// Where picks by the game's predicate.
func Where(visible func(netid.ID) bool) Rule { return Rule{kind: where, visible: visible} }

// Types picks by type.
func Types(list []*schema.Type) Rule { return Rule{kind: types, types: list} }

// Entities picks by ID.
func Entities(ids []netid.ID) Rule {
	return Rule{kind: entities, ids: slices.Compact(slices.Sorted(slices.Values(ids)))}
}

// Not picks what a rule does not. To it, a marker is picked like any other entity.
func Not(part Rule) Rule { return Rule{kind: not, parts: []Rule{part.withMarkers(true)}} }

// Markers picks what a rule does, but only as markers.
func Markers(part Rule) Rule { return Rule{kind: markers, parts: []Rule{part}} }

// withMarkers returns a copy in which each Markers is its part or, if picked is false, picks nothing.
func (r Rule) withMarkers(picked bool) Rule {
	return r.edited(func(part *Rule) {
		for part.kind == markers && picked {
			*part = part.parts[0]
		}
		if part.kind == markers {
			*part = Rule{}
		}
	})
}

// markersAlone returns the rule for what r picks by way of a Markers.
func (r Rule) markersAlone() Rule {
	if r.kind == markers {
		return r.withMarkers(true)
	}
	var ways []Rule
	for i, part := range r.parts {
		switch {
		case !part.has(markers):
		case r.kind == allOf:
			parts := r.withMarkers(true).parts
			parts[i] = part.markersAlone()
			ways = append(ways, All(parts))
		default:
			ways = append(ways, part.markersAlone())
		}
	}
	return Any(ways)
}

// has reports whether the rule has a part of some kind.
func (r *Rule) has(k kind) bool {
	return r.kind == k || slices.ContainsFunc(r.parts, func(part Rule) bool { return part.has(k) })
}

// EachType visits the types that the rule names.
func (r Rule) EachType(visit func(*schema.Type)) {
	for _, t := range r.types {
		visit(t)
	}
	for _, part := range r.parts {
		part.EachType(visit)
	}
}

// Any is the union of parts.
func Any(parts []Rule) Rule { return Rule{kind: anyOf, parts: parts} }

// All is the intersection of parts.
func All(parts []Rule) Rule {
	slices.SortStableFunc(parts, func(a, b Rule) int { return cmp.Compare(a.breadth(), b.breadth()) })
	return Rule{kind: allOf, parts: parts}
}

// breadth ranks a rule by how much work it is to list what it picks.
func (r *Rule) breadth() kind {
	switch {
	case r.kind == allOf && len(r.parts) > 0, r.kind == markers:
		return r.parts[0].breadth()
	case r.kind == not && r.has(where):
		return where
	case r.kind == anyOf:
		widest := anyOf
		for i := range r.parts {
			widest = max(widest, r.parts[i].breadth())
		}
		return widest
	}
	return r.kind
}

// WithLeave returns a copy whose spheres have another leave radius.
func (r Rule) WithLeave(radius float64) Rule {
	return r.edited(func(part *Rule) { part.leave = max(radius, part.enter) })
}

// Flattened returns a copy whose spheres ignore height.
func (r Rule) Flattened() Rule { return r.edited(func(part *Rule) { part.flat = true }) }

// edited returns a deep copy, with edit applied to every node.
func (r Rule) edited(edit func(*Rule)) Rule {
	edit(&r)
	r.parts = slices.Clone(r.parts)
	for i := range r.parts {
		r.parts[i] = r.parts[i].edited(edit)
	}
	return r
}

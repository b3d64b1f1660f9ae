// Package scope says which entities a client sees. Give a Rule to a peer's See.
//
// Whatever the rule, a client also sees the entities that it owns and those that are always
// visible. A child entity is visible when its parent is, unless a Where rejects the child. Scope
// follows motion within three ticks. What the game hides by a call, such as SetZone or Teleport,
// exits at once.
package scope

import (
	"fmt"
	"math"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/netid"
)

// Rule picks entities. It never changes, and can be shared by any number of peers. The zero Rule
// picks nothing.
type Rule interest.Rule

// leaveMargin keeps an entity at the edge from entering and leaving over and over.
const leaveMargin = 1.1

// Everything picks every entity. It is the rule with which a peer starts.
func Everything() Rule { return All() }

// Around picks the entities within radius of the given one. They exit at 1.1 times that. If the
// entity goes, the rule stays where it last was. Entities with no position are not picked.
func Around(id netid.ID, radius float64) Rule {
	mustBeDistance("Around", radius)
	return Rule(interest.Around(id, radius, radius*leaveMargin))
}

// Near is Around for a fixed point. In a 2D game, leave Z zero.
func Near(point entity.Vec3, radius float64) Rule {
	mustBeDistance("Near", radius)
	return Rule(interest.Near([3]float64{point.X, point.Y, point.Z}, radius, radius*leaveMargin))
}

// ExitAt returns r with the distance at which entities exit set for each Around and Near in it. It
// is never less than the distance at which they enter.
func (r Rule) ExitAt(radius float64) Rule {
	mustBeDistance("ExitAt", radius)
	return Rule(interest.Rule(r).WithLeave(radius))
}

// Flat returns r with each Around and Near in it measuring along the ground, whatever the height.
func (r Rule) Flat() Rule { return Rule(interest.Rule(r).Flattened()) }

// Zones picks the entities in any of the named zones. The Manager's SetZone puts them there.
func Zones(names ...string) Rule { return Rule(interest.Zones(slices.Clone(names))) }

// Cells divides the ground into squares of the given size, with a corner at the origin. It picks
// the entities in the square that holds the given one, and in those up to reach squares away: a
// reach of 1 is a block of nine.
func Cells(id netid.ID, size float64, reach int) Rule {
	if !(size > 0) || math.IsInf(size, 0) || reach < 0 {
		panic(fmt.Sprintf("reckon: scope.Cells(%v, %v): give a size above 0 and a reach of at least 0", size, reach))
	}
	return Rule(interest.Cells(id, size, reach))
}

// Where picks the entities for which visible returns true: use it for walls and stealth. It is
// called during every Send, on that goroutine, perhaps twice for an entity, and must not change the world. Despawn and Kick call it
// too, about an entity that an event of that tick is About. Combine it by All with a rule of distance or
// zone, and it is asked only about what that rule picks, and about the
// children of what is in view. A child counts as being at its parent's place, and in its zone.
func Where(visible func(id netid.ID) bool) Rule { return Rule(interest.Where(visible)) }

// Types picks the entities of the given types.
func Types(types ...entity.AnyType) Rule {
	definitions := make([]*schema.Type, len(types))
	for i, t := range types {
		definitions[i] = schema.TypeOf(t)
	}
	return Rule(interest.Types(definitions))
}

// Entities picks the given entities, such as the members of a party. Unlike other rules, it picks one that
// is attached to another too, so a member who mounts a horse stays in sight.
func Entities(ids ...netid.ID) Rule { return Rule(interest.Entities(ids)) }

// Not picks what the rule does not. Combine it by All with a rule of distance or zone, or it goes through
// every entity in the world. It also leaves out a child that the rule picks by its type or its ID.
func Not(rule Rule) Rule { return Rule(interest.Not(interest.Rule(rule))) }

// Markers picks what the rule does, but only as markers, such as dots on a map. A marker has a coarse
// position and the fields that are tagged marker, and nothing else: no other fields, no children and no
// events. Combine it by Any with the rule for what is seen whole. An entity that changes between the two
// exits and enters again, and the client's IsMarker tells which it is. A simulated type is never a marker.
func Markers(rule Rule) Rule { return Rule(interest.Markers(interest.Rule(rule))) }

// Any picks what at least one of the rules picks.
func Any(rules ...Rule) Rule { return Rule(interest.Any(unwrap(rules))) }

// All picks what every one of the rules picks.
func All(rules ...Rule) Rule { return Rule(interest.All(unwrap(rules))) }

func unwrap(rules []Rule) []interest.Rule {
	parts := make([]interest.Rule, len(rules))
	for i, r := range rules {
		parts[i] = interest.Rule(r)
	}
	return parts
}

func mustBeDistance(name string, radius float64) {
	if !(radius >= 0) {
		panic(fmt.Sprintf("reckon: scope.%s(%v): give a radius of at least 0", name, radius))
	}
}

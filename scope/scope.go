// Package scope has the rules that decide which entities each client is sent. That set of entities is the
// client's scope, and a client is said to see them. Give a [Rule] to replica.Peer.See, usually when the
// player joins:
//
//	p.See(scope.Any(scope.Around(ship, 50), scope.Zones("beacons")))
//
// Whatever its rule, a client also sees the entities that it owns, and those that are set to
// entity.AlwaysVisible. A child entity is seen whenever its parent is, unless a [Where] or a [Not] rejects
// the child itself.
//
// When entities move, a scope catches up within three ticks. When the game hides an entity with a call such
// as SetZone or Teleport, the entity exits at once.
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

// Rule picks the entities that a client sees. A Rule is immutable, so any number of peers can share one. The
// zero Rule picks nothing.
type Rule interest.Rule

// leaveMargin keeps an entity at the edge from entering and leaving over and over.
const leaveMargin = 1.1

// Everything picks every entity. It is a peer's rule until See gives it another.
func Everything() Rule { return All() }

// Around picks the entities within radius of the entity id. They exit at 1.1 times the radius, so that one at
// the edge does not flicker in and out. If the entity id is despawned, the centre stays where that entity
// last was. Entities that have no position are never picked.
func Around(id netid.ID, radius float64) Rule {
	mustBeDistance("Around", radius)
	return Rule(interest.Around(id, radius, radius*leaveMargin))
}

// Near is like [Around], with a fixed point as the centre. In a 2D game, make the point with
// entity.Vec2.Vec3.
func Near(point entity.Vec3, radius float64) Rule {
	mustBeDistance("Near", radius)
	return Rule(interest.Near([3]float64{point.X, point.Y, point.Z}, radius, radius*leaveMargin))
}

// ExitAt returns a copy of r in which every [Around] and [Near] lets entities exit at the given radius,
// instead of at 1.1 times its own. They never exit nearer than they enter.
func (r Rule) ExitAt(radius float64) Rule {
	mustBeDistance("ExitAt", radius)
	return Rule(interest.Rule(r).WithLeave(radius))
}

// Flat returns a copy of r in which every [Around] and [Near] measures distance along the ground, and ignores
// height.
func (r Rule) Flat() Rule { return Rule(interest.Rule(r).Flattened()) }

// Zones picks the entities in any of the named zones. Manager.SetZone puts an entity in a zone.
func Zones(names ...string) Rule { return Rule(interest.Zones(slices.Clone(names))) }

// Cells divides the ground into squares of the given size, with a corner at the origin. It picks the entities
// in the same square as the entity id, and in the squares up to reach away from it. A reach of 1 gives a
// block of nine squares.
func Cells(id netid.ID, size float64, reach int) Rule {
	if !(size > 0) || math.IsInf(size, 0) || reach < 0 {
		panic(fmt.Sprintf("reckon: scope.Cells(%v, %v): give a size above 0 and a reach of at least 0", size, reach))
	}
	return Rule(interest.Cells(id, size, reach))
}

// Where picks the entities for which visible returns true. Use it for walls, stealth or fog of war.
//
// The function must not change the world. It is called on the Manager's goroutine during every Send,
// sometimes twice for one entity. Despawn and Kick may also call it, for an entity that is the subject of an
// event sent with replica.About in that tick.
//
// By itself, Where asks about every entity of every type. Put it in an [All] with a rule of distance or zone,
// and it asks only about what that rule picks, and about the children of the entities that are seen. For
// this, a child counts as being at its parent's position and in its parent's zone.
func Where(visible func(id netid.ID) bool) Rule { return Rule(interest.Where(visible)) }

// Types picks the entities of the given types.
func Types(types ...entity.AnyType) Rule {
	definitions := make([]*schema.Type, len(types))
	for i, t := range types {
		definitions[i] = schema.TypeOf(t)
	}
	return Rule(interest.Types(definitions))
}

// Entities picks the entities with the given IDs, such as the members of a party. Unlike other rules, it
// picks an attached entity even if the parent is not seen, so a member who mounts a horse stays in sight.
func Entities(ids ...netid.ID) Rule { return Rule(interest.Entities(ids)) }

// Not picks every entity that rule does not pick. If rule picks a child by its type or its ID, Not hides that
// child even when its parent is seen.
//
// By itself, Not has to go through every entity in the world. To avoid that, put it in an [All] with a rule
// of distance or zone.
func Not(rule Rule) Rule { return Rule(interest.Not(interest.Rule(rule))) }

// Markers picks the same entities as rule, but has them sent only as markers. A marker is enough for a dot on
// a map: it has a coarse position and the fields that are tagged marker. Its other fields, its children and
// its events are not sent.
//
// Put Markers in an [Any] with the rule for what is seen in full. When an entity changes from a marker to a
// full entity or back, it exits and enters again. Client.IsMarker tells which it is. An entity of a simulated
// type is never a marker.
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

package simulation

import (
	"cmp"
	"math"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// room is the model of one world.
type room struct {
	m        *replica.Manager
	things   []*thing
	byID     map[netid.ID]*thing
	arriving []*thing
	tuned    map[*species]tuning
	shouts   []shout // of this tick
}

type shout struct {
	about  *thing
	serial int
}

// tuning overrides the level above it where it is not nil.
type tuning struct{ rate, tolerance *float64 }

// thing is the model of one entity in one room.
type thing struct {
	parts
	id      netid.ID
	species *species
	room    *room

	owner      *player
	parent     *thing
	team, zone string
	tuning
	priority        float64
	always, dormant bool

	gait     gait
	velocity entity.Vec3
	jumpedAt int64
	nudgedAt int64 // when the game last did to it what no step function would
	hidden   bool  // from the game's own predicate

	history         []moment
	gone, destroyed bool
}

// moment is an entity's true skills at a tick on which its rate allowed a send.
type moment struct {
	tick int64
	skills
}

func (t *thing) root() *thing {
	for t.parent != nil {
		t = t.parent
	}
	return t
}

func (t *thing) descendsFrom(ancestor *thing) bool {
	for t != nil && t != ancestor {
		t = t.parent
	}
	return t != nil
}

// band returns the rate and the tolerance for viewers in a tier.
func (t *thing) band(tier int) (rate, tolerance float64) {
	ofType := t.room.tuned[t.species]
	rate = *cmp.Or(t.rate, ofType.rate, &t.species.rate)
	tolerance = *cmp.Or(t.tolerance, ofType.tolerance, &t.species.tolerance)
	if tier > 0 {
		far := t.species.tiers[tier-1]
		return min(rate, far.rate), max(tolerance, far.tolerance)
	}
	return rate, tolerance
}

// due spreads a rate evenly over the ticks, so that it is kept on average.
func due(rate float64, tick int64) bool {
	return tick*int64(rate)/tickRate > (tick-1)*int64(rate)/tickRate
}

// promise sums up a range of tiers: whether all of them are due, whether any is, and the loosest
// tolerance.
func (t *thing) promise(tiers span, tick int64) (all, some bool, tolerance float64) {
	all = true
	for tier := tiers.from; tier <= tiers.to; tier++ {
		rate, allowed := t.band(tier)
		sends := due(rate, tick) || t.jumpedAt == tick || len(t.history) == 0 || t.history[0].tick == tick
		all, some, tolerance = all && sends, some || sends, max(tolerance, allowed)
	}
	// The rate of a simulated entity only spaces its corrections out.
	if rate, _ := t.band(0); t.ball != nil {
		return all && float64(tick-t.nudgedAt)*rate >= tickRate, true, tolerance
	}
	return all, some, tolerance
}

// record notes the true skills, if a client could come to hold them.
func (t *thing) record(tick int64) {
	if _, some, _ := t.promise(span{0, len(t.species.tiers)}, tick); !some {
		return
	}
	now := moment{tick, skillsOf(t.parts, false)}
	if len(t.history) > 0 {
		now.Born = t.history[0].Born
	}
	if last := len(t.history) - 1; last < 0 || !now.same(&t.history[last].skills) || now.Slow != t.history[last].Slow || t.jumpedAt == tick {
		t.nudgedAt = tick
	}
	t.history = append(t.history, now)
}

// slowAt returns the value that the field with a rate of its own had when it was last due.
func (t *thing) slowAt(tick int64) int64 {
	for !due(fieldRate, tick) {
		tick--
	}
	for _, m := range slices.Backward(t.history) {
		if m.tick <= tick {
			return m.Slow
		}
	}
	return 0
}

// span is a range of tiers.
type span struct{ from, to int }

func (s span) with(o span) span { return span{min(s.from, o.from), max(s.to, o.to)} }

// tiersAt returns the tiers in which a viewer at a distance may have the entity. There is a margin
// at each edge.
func (t *thing) tiersAt(distance float64) (s span) {
	for _, far := range t.species.tiers {
		if distance > far.beyond*1.1+1e-9 {
			s.from++
		}
		if distance > far.beyond-1e-9 {
			s.to++
		}
	}
	return s
}

// near reports whether a place is within a tolerance of the truth, or else is the truth to a step.
func near(place, truth entity.Vec3, tolerance float64) bool {
	d := place.Sub(truth)
	return d.Len() <= tolerance+1e-9 || max(math.Abs(d.X), math.Abs(d.Y), math.Abs(d.Z)) <= step/2+1e-9
}

// remove takes out a family, and returns it.
func (s *sim) remove(head *thing, destroyed bool) (family []*thing) {
	r := head.room
	for _, t := range r.things {
		if t.descendsFrom(head) {
			t.gone, t.destroyed = true, destroyed
			delete(r.byID, t.id)
			family = append(family, t)
		}
	}
	r.things = slices.DeleteFunc(slices.Clone(r.things), func(t *thing) bool { return t.gone })
	for _, p := range s.players {
		if p.room == r && p.rule.adrift() {
			s.newRule(p)
		}
	}
	return family
}

// carry moves a family to another room, where only what the mover owned keeps its owner.
func (s *sim) carry(head *thing, to *room, mover *player) {
	copies := map[*thing]*thing{}
	family := s.remove(head, false)
	for _, t := range family {
		moved := *t
		moved.room, moved.gone, moved.history = to, false, nil
		if t.owner != mover {
			moved.owner = nil
		}
		copies[t] = &moved
		to.arriving = append(to.arriving, &moved)
	}
	for _, t := range family {
		copies[t].parent = copies[t.parent]
	}
}

func (r *room) add(t *thing) {
	r.things = append(r.things, t)
	r.byID[t.id] = t
}

package feed

import (
	"math"

	"github.com/reckon/reckon/internal/state/world"
)

// review chooses a level for every entity in scope.
func (f *Feed) review() {
	l := &f.levels
	f.aim()
	pressed := l.inUse || f.pressure.value > 0
	l.inUse, l.unrefined = false, 0
	if f.pressure.value == 0 {
		l.headroom = 0
	}
	l.reviewed, l.reviewedAt = f.pressure.value, f.world.Tick
	var farthest, cost float64
	flags, edges := f.world.Flags, f.bandEdges()
	for i, start := 0, l.next; i < len(f.hot); i++ {
		slot := start + i
		if slot >= len(f.hot) {
			slot -= len(f.hot)
		}
		h := &f.hot[slot]
		if h.entity == 0 || !pressed && flags[h.entity]&world.Tiered == 0 {
			continue
		}
		tier, squared := h.tier, f.squaredDistanceTo(h.entity)
		if squared > farthest {
			farthest = squared
		}
		f.choose(h, squared, &edges)
		level := h.level()
		if int(h.wanted) == level {
			h.state &^= coarsening
			l.inUse = l.inUse || onLadder(level)
			continue
		}
		f.approach(int32(slot), h.tier != tier)
		if level = h.level(); level <= world.Steps && int(h.wanted) <= world.Steps {
			cost += stepCosts[level]/stepCosts[h.wanted] - 1
		}
		l.inUse = l.inUse || onLadder(level) || int(h.wanted) != level
	}
	l.skew = 1 + cost/float64(max(f.visible, 1))
	use := f.useAt(l.skew)
	l.surplus, l.overloaded = 0, use > overloadUse
	if use > highUse {
		l.surplus = int(math.Ceil((1 - targetUse/use) / (1 - sharpCost) * float64(f.visible-f.unsent)))
	}
	// A rule with no radius has bands by the farthest entity, which must not move them at every step.
	farthest = math.Sqrt(farthest)
	if farthest > l.radius*bandMargin || farthest < l.radius/2 {
		l.radius = farthest
	}
}

// reviewTiers is review for a viewer under no pressure, for whom only distances have changed. It leaves alone
// the entities that are still within their tiers, which is nearly all.
func (f *Feed) reviewTiers() {
	f.aim() // The scope may have been checked on an earlier tick.
	edges := f.bandEdges()
	for slot := f.nextOutOfTier(0); slot < len(f.hot); slot = f.nextOutOfTier(slot + 1) {
		h := &f.hot[slot]
		tier := h.tier
		if f.choose(h, f.squaredDistanceTo(h.entity), &edges); int(h.wanted) != h.level() {
			f.approach(int32(slot), h.tier != tier)
		}
	}
}

// nextOutOfTier returns the first slot from a given one on that may have left its tier, or else the number of slots.
func (f *Feed) nextOutOfTier(from int) int {
	hot, index, places, reaches, centres := f.hot, f.world.Index, f.world.Places, f.world.TierReaches, f.view.Centres
	for slot := from; slot < len(hot); slot++ {
		h := &hot[slot]
		reach := &reaches[places[h.entity].Kind][h.tier]
		if squared := index.SquaredDistance(h.entity, centres); (squared > reach.Far || squared <= reach.Near) && h.entity != 0 {
			return slot
		}
	}
	return len(hot)
}

var stepCosts = func() (costs [world.Steps + 1]float64) {
	for step := range costs {
		costs[step] = world.StepCost(float64(step))
	}
	return costs
}()

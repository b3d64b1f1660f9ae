package interest

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// Newcomers is the entities that have just been added, sorted so that a viewer can find those near it.
type Newcomers struct {
	placed []newcomer // by x
	others []int32    // those that are always visible, or have no position
}

type newcomer struct {
	x, y   float64
	number int32
}

// Reset empties the list.
func (c *Newcomers) Reset() { c.placed, c.others = c.placed[:0], c.others[:0] }

// Add adds an entity, where the index has it. Sort must follow.
func (c *Newcomers) Add(x *Index, n int32) {
	if s := &x.spots[n]; s.placed() && x.members[n].alwaysAt == 0 {
		c.placed = append(c.placed, newcomer{s.pos[0], s.pos[1], n})
	} else {
		c.others = append(c.others, n)
	}
}

// Sort follows the last Add.
func (c *Newcomers) Sort() {
	slices.SortFunc(c.placed, func(a, b newcomer) int { return cmp.Compare(a.x, b.x) })
}

// Near appends the newcomers that a view, or its Markers, may admit. Some may come more than once.
func (c *Newcomers) Near(into []int32, v *View) []int32 {
	into = append(into, c.others...)
	for ; v != nil; v = v.Markers {
		if math.IsInf(v.reach, 0) {
			for i := range c.placed {
				into = append(into, c.placed[i].number)
			}
			return into
		}
		for _, centre := range v.Centres {
			into = c.appendWithin(into, centre[0], centre[1], v.reach*1.001) // with a margin for rounding
		}
	}
	return into
}

func (c *Newcomers) appendWithin(into []int32, x, y, reach float64) []int32 {
	find := func(x float64) int {
		return sort.Search(len(c.placed), func(i int) bool { return c.placed[i].x >= x })
	}
	strip, count := c.placed[find(x-reach):find(math.Nextafter(x+reach, math.Inf(1)))], len(into)
	into = slices.Grow(into, len(strip))[:count+len(strip)]
	for i := range strip {
		into[count] = strip[i].number
		count += toInt(math.Abs(strip[i].y-y) <= reach)
	}
	return into[:count]
}

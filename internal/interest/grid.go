package interest

import "math"

const (
	defaultCell = 32
	// cellShare is a cell's side as a share of the query radius. Smaller cells mean fewer
	// entities tested in vain, and more cells to look up.
	cellShare = 0.6
	// spareCells is how many empty cells are kept for the next entity that passes.
	spareCells = 1024
)

// grid is a spatial hash of the ground plane.
type grid struct {
	size, inverse float64
	byKey         map[cellKey]*cell
	cells         []*cell
	empty         int
}

type cellKey struct{ x, y int32 }

type cell struct {
	key   cellKey
	spots []spot
}

// spot repeats a member's position, so that a query reads memory in order.
type spot struct {
	pos    [3]float64
	number int32
}

// home is where a member is filed.
type home struct {
	cell *cell
	at   int32
}

func newGrid(size float64) grid {
	return grid{size: size, inverse: 1 / size, byKey: map[cellKey]*cell{}}
}

func (g *grid) line(v float64) int32 {
	return int32(max(min(math.Floor(v*g.inverse), math.MaxInt32-1), math.MinInt32))
}

func (g *grid) place(members []member, n int32) {
	m := &members[n]
	key := cellKey{g.line(m.pos[0]), g.line(m.pos[1])}
	if c := m.home.cell; c != nil && c.key == key {
		c.spots[m.home.at].pos = m.pos
		return
	}
	g.remove(members, n)
	c := g.byKey[key]
	if c == nil {
		c = &cell{key: key}
		g.byKey[key], g.cells = c, append(g.cells, c)
	} else if len(c.spots) == 0 {
		g.empty--
	}
	m.home = home{c, int32(len(c.spots))}
	c.spots = append(c.spots, spot{m.pos, n})
}

func (g *grid) remove(members []member, n int32) {
	c, at := members[n].home.cell, members[n].home.at
	if c == nil {
		return
	}
	last := len(c.spots) - 1
	c.spots[at] = c.spots[last]
	members[c.spots[at].number].home.at = at
	c.spots, members[n].home = c.spots[:last], home{}
	if last == 0 {
		if g.empty++; g.empty > spareCells+len(g.cells)/2 {
			g.sweep()
		}
	}
}

func (g *grid) sweep() {
	kept := g.cells[:0]
	for _, c := range g.cells {
		if len(c.spots) > 0 {
			kept = append(kept, c)
		} else {
			delete(g.byKey, c.key)
		}
	}
	clear(g.cells[len(kept):])
	g.cells, g.empty = kept, 0
}

// near visits at least the spots within reach of a point along both axes of the ground.
func (g *grid) near(centre [3]float64, reach float64, visit func([]spot)) {
	lo := cellKey{g.line(centre[0] - reach), g.line(centre[1] - reach)}
	hi := cellKey{g.line(centre[0] + reach), g.line(centre[1] + reach)}
	if (float64(hi.x)-float64(lo.x)+1)*(float64(hi.y)-float64(lo.y)+1) > float64(len(g.cells)) {
		for _, c := range g.cells {
			if c.key.x >= lo.x && c.key.x <= hi.x && c.key.y >= lo.y && c.key.y <= hi.y {
				visit(c.spots)
			}
		}
		return
	}
	for x := lo.x; x <= hi.x; x++ {
		for y := lo.y; y <= hi.y; y++ {
			if c := g.byKey[cellKey{x, y}]; c != nil {
				visit(c.spots)
			}
		}
	}
}

package interest

import (
	"math"
	"math/bits"
	"slices"
)

const (
	defaultCell = 32
	// cellShare is a cell's side as a share of the query radius. Smaller cells mean fewer
	// entities tested in vain, and more cells to look up.
	cellShare = 0.35
	// The table grows with the entities, so that few cells share a bucket.
	minBuckets        = 256
	entitiesPerBucket = 2
	// A bucket in use has room for smallBucket entities at least, and its first two sizes are cut from a slab of so many.
	smallBucket, bucketsPerSlab = 16, 64
	// largeBucket is the capacity above which a bucket releases memory as it empties.
	largeBucket = 128
)

// grid is a spatial hash of the ground plane. Cells that share a bucket are not told apart, since
// a query tests every entity anyway.
type grid struct {
	size, inverse float64
	buckets       [][]int32 // of entity numbers
	slab          []int32
	shift         uint
}

// cell is a square of the grid.
type cell struct{ x, y int32 }

// noCell is that of an entity that has no position.
var noCell = cell{math.MinInt32, math.MinInt32}

// location is a member's location in the grid: its bucket, and its index there plus one.
type location struct{ bucket, at int32 }

func newGrid(size float64, buckets int) grid {
	return grid{size: size, inverse: 1 / size, buckets: make([][]int32, buckets), shift: uint(32 - bits.TrailingZeros(uint(buckets)))}
}

// lastLine is the largest coordinate of a cell. The outermost cells reach to infinity.
const lastLine = math.MaxInt32 - 1

// line returns one coordinate of the cell that holds a point.
func (g *grid) line(v float64) int32 {
	switch v *= g.inverse; {
	case v >= lastLine:
		return lastLine
	case v > -lastLine:
		return int32(roundDown(v))
	}
	return -lastLine
}

// isOnLine is a quick test of line(v) == line. It may be false for the outermost cells.
func (g *grid) isOnLine(v float64, line int32) bool { return roundDown(v*g.inverse) == int64(line) }

func roundDown(v float64) int64 { return int64(v+lastLine) - lastLine }

// bucket returns the bucket of a cell. Columns are scattered over the table, but the cells of one
// column have consecutive buckets.
func (g *grid) bucket(c cell) int32 {
	return int32((uint32(c.x)*0x9E3779B1>>(g.shift&31) + uint32(c.y)) & uint32(len(g.buckets)-1))
}

// place puts a member in a cell.
func (g *grid) place(members []member, n int32, c cell) {
	m, bucket := &members[n], g.bucket(c)
	if m.location.at != 0 && m.location.bucket == bucket {
		return
	}
	g.remove(members, n)
	if numbers := g.buckets[bucket]; len(numbers) == cap(numbers) && cap(numbers) <= smallBucket {
		room := max(smallBucket, 4*cap(numbers))
		if len(g.slab) < room {
			g.slab = make([]int32, smallBucket*bucketsPerSlab)
		}
		g.buckets[bucket], g.slab = append(g.slab[:0:room], numbers...), g.slab[room:]
	}
	g.buckets[bucket] = append(g.buckets[bucket], n)
	m.location = location{bucket, int32(len(g.buckets[bucket]))}
}

func (g *grid) remove(members []member, n int32) {
	h := members[n].location
	if h.at == 0 {
		return
	}
	numbers := g.buckets[h.bucket]
	last := len(numbers) - 1
	numbers[h.at-1] = numbers[last]
	members[numbers[last]].location.at = h.at
	numbers = numbers[:last]
	if cap(numbers) > largeBucket && last < cap(numbers)/8 {
		numbers = append(make([]int32, 0, last+smallBucket), numbers...)
	}
	g.buckets[h.bucket], members[n].location = numbers, location{}
}

// near appends every entity that is within reach of a point along both ground axes, and within radius of
// it. It may append others too, and some twice.
func (g *grid) near(into []int32, centre [3]float64, reach, radius float64) []int32 {
	left, right := g.line(centre[0]-reach), g.line(centre[0]+reach)
	if side := 2*reach*g.inverse + 1; !(side*side < float64(len(g.buckets))) {
		for _, numbers := range g.buckets {
			into = append(into, numbers...)
		}
		return into
	}
	middle := g.line(centre[0])
	for x := left; x <= right; x++ {
		half := reach
		if x != middle {
			// The column's nearer edge, less a margin for rounding.
			edge := max(math.Abs((float64(x)+.5)*g.size-centre[0])-g.size*.501, 0)
			half = min(reach, math.Sqrt(max(radius*radius-edge*edge, 0)))
		}
		bottom := g.line(centre[1] - half)
		first, count := int(g.bucket(cell{x, bottom})), int(g.line(centre[1]+half)-bottom)+1
		end := min(first+count, len(g.buckets))
		into = appendBuckets(into, g.buckets[first:end])
		if wrapped := first + count - end; wrapped > 0 {
			into = appendBuckets(into, g.buckets[:wrapped])
		}
	}
	return into
}

// appendBuckets appends the entities in some buckets. It copies all the room of a small one, however full
// that is, which takes no branch that could be mispredicted.
func appendBuckets(into []int32, buckets [][]int32) []int32 {
	for _, numbers := range buckets {
		if numbers == nil {
			continue
		}
		if len(numbers) > smallBucket || cap(into)-len(into) < smallBucket {
			into = append(slices.Grow(into, len(numbers)+smallBucket), numbers...)
			continue
		}
		whole := [smallBucket]int32(numbers[:smallBucket])
		*(*[smallBucket]int32)(into[len(into) : len(into)+smallBucket]) = whole
		into = into[:len(into)+len(numbers)]
	}
	return into
}

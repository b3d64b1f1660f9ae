package interest

import (
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

// Index holds the position and zone of every entity. Entities are identified by small numbers that the
// caller assigns. Queries may run in parallel while nothing changes the index.
type Index struct {
	// Version rises whenever a query's answer could change.
	Version uint64

	// These go by number. The parts that are read for many entities on every tick have arrays of their own.
	members   []member
	spots     []spot
	ids       []netid.ID // None for a number that is not in use
	changedAt []uint64   // changes, when the entity was last described

	changes uint64 // counts the calls of Describe
	numbers map[netid.ID]int32
	listed  set // the entities that rules can pick
	always  set
	byType  map[*schema.Type]*set
	zones   map[string]*set
	grid    grid
}

// spot is where an entity is.
type spot struct {
	pos  [3]float64 // NaN if it has no position
	cell cell
}

// nowhere is the spot of an entity that has no position.
var nowhere = spot{[3]float64{math.NaN(), math.NaN(), math.NaN()}, noCell}

type member struct {
	location location
	unlisted bool
	attached bool // it is unlisted, but Entities can still pick it
	kind     *schema.Type
	zone     string
	// These are its indexes in the four kinds of set, plus one. Zero means that it is not in the set.
	listedAt, alwaysAt, zoneAt, typeAt int32
}

// set is a list of entity numbers, with removal in constant time.
type set struct{ numbers []int32 }

// put adds an entity to the set or, if in is false, removes it. at returns the field in which a member
// keeps its index in this set.
func (s *set) put(x *Index, n int32, in bool, at func(*member) *int32) {
	place := at(&x.members[n])
	switch last := len(s.numbers) - 1; {
	case in && *place == 0:
		s.numbers = append(s.numbers, n)
		*place = int32(len(s.numbers))
	case !in && *place != 0:
		s.numbers[*place-1] = s.numbers[last]
		*at(&x.members[s.numbers[last]]) = *place
		s.numbers, *place = s.numbers[:last], 0
	}
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{
		numbers: map[netid.ID]int32{}, zones: map[string]*set{}, byType: map[*schema.Type]*set{},
		grid: newGrid(defaultCell, minBuckets),
	}
}

// Add adds an entity under an unused number. No rule picks it until Describe is called.
func (x *Index) Add(n int32, id netid.ID, kind *schema.Type) {
	if int(n) == len(x.members) {
		x.members, x.spots = append(x.members, member{}), append(x.spots, spot{})
		x.ids, x.changedAt = append(x.ids, netid.None), append(x.changedAt, 0)
	}
	x.members[n], x.ids[n] = member{kind: kind, unlisted: true}, id
	x.spots[n] = nowhere
	if x.byType[kind] == nil {
		x.byType[kind] = new(set)
	}
	x.numbers[id] = n
}

// Remove forgets an entity.
func (x *Index) Remove(n int32) {
	x.Describe(n, "", false, true)
	delete(x.numbers, x.ids[n])
	x.ids[n] = netid.None
}

// Number returns the number of the entity of an ID.
func (x *Index) Number(id netid.ID) (int32, bool) {
	n, ok := x.numbers[id]
	return n, ok
}

// Describe sets an entity's zone, and whether it is always visible. Rules are not evaluated for an
// entity that is unlisted.
func (x *Index) Describe(n int32, zone string, always, unlisted bool) {
	x.Version++
	x.changes++
	x.changedAt[n] = x.changes
	m := &x.members[n]
	if unlisted {
		zone = ""
	}
	if zone != m.zone {
		x.putInZone(n, false)
		m.zone = zone
		x.putInZone(n, true)
	}
	x.listed.put(x, n, !unlisted, func(m *member) *int32 { return &m.listedAt })
	x.byType[m.kind].put(x, n, !unlisted, func(m *member) *int32 { return &m.typeAt })
	x.always.put(x, n, always, func(m *member) *int32 { return &m.alwaysAt })
	m.unlisted = unlisted
	if unlisted {
		x.grid.remove(x.members, n)
	} else if c := x.spots[n].cell; c != noCell {
		x.grid.place(x.members, n, c)
	}
}

// SetAttached says whether an entity is attached to its parent.
func (x *Index) SetAttached(n int32, attached bool) { x.members[n].attached = attached }

func (x *Index) putInZone(n int32, in bool) {
	name := x.members[n].zone
	if name == "" {
		return
	}
	zone := x.zones[name]
	if zone == nil {
		zone = new(set)
		x.zones[name] = zone
	}
	zone.put(x, n, in, func(m *member) *int32 { return &m.zoneAt })
	if len(zone.numbers) == 0 {
		delete(x.zones, name)
	}
}

// Move sets an entity's position, which must be finite.
func (x *Index) Move(n int32, pos [3]float64) {
	if moved, filed := x.Nudge(n, pos[0], pos[1], pos[2]); moved {
		x.Version++
		if !filed {
			x.Refile(n)
		}
	}
}

// Nudge is the part of Move that can run in parallel for different entities. It sets the position, and
// reports whether that changed and whether the entity is still in its cell of the grid.
// Afterwards, the caller must raise Version if any entity moved, and call Refile for each that is not
// filed.
func (x *Index) Nudge(n int32, px, py, pz float64) (moved, filed bool) {
	s := &x.spots[n]
	if s.pos[0] == px && s.pos[1] == py && s.pos[2] == pz {
		return false, true
	}
	s.pos[0], s.pos[1], s.pos[2] = px, py, pz
	return true, x.grid.isOnLine(px, s.cell.x) && x.grid.isOnLine(py, s.cell.y)
}

// Refile moves an entity to the right cell of the grid, after Nudge.
func (x *Index) Refile(n int32) {
	s := &x.spots[n]
	s.cell = cell{x.grid.line(s.pos[0]), x.grid.line(s.pos[1])}
	if !x.members[n].unlisted {
		x.grid.place(x.members, n, s.cell)
	}
}

// Position returns where an entity is, if it has a position.
func (x *Index) Position(n int32) (pos [3]float64, placed bool) {
	if s := &x.spots[n]; s.placed() {
		return s.pos, true
	}
	return pos, false
}

// SquaredDistance returns the square of an entity's distance from the nearest of some points. It is 0 if there
// are none, or the entity has no position.
func (x *Index) SquaredDistance(n int32, points [][3]float64) (nearest float64) {
	pos := &x.spots[n].pos
	for i := range points {
		x, y, z := pos[0]-points[i][0], pos[1]-points[i][1], pos[2]-points[i][2]
		if squared := x*x + y*y + z*z; squared < nearest || i == 0 && squared > 0 {
			nearest = squared
		}
	}
	return nearest
}

func (s *spot) placed() bool { return !math.IsNaN(s.pos[0]) }

// Near appends the entities that rules can pick within a radius of a point, some perhaps more than once.
func (x *Index) Near(into []int32, centre [3]float64, radius float64) []int32 {
	from := len(into)
	into = x.grid.near(into, centre, radius, radius)
	within := slices.DeleteFunc(into[from:], func(n int32) bool {
		pos := &x.spots[n].pos
		x, y, z := pos[0]-centre[0], pos[1]-centre[1], pos[2]-centre[2]
		return !(x*x+y*y+z*z <= radius*radius)
	})
	return into[:from+len(within)]
}

// Fit rebuilds the grid if it has too few buckets, or if its cell size is far from the best for queries
// of the given radius. The grid thus adapts to any unit of length.
func (x *Index) Fit(radius float64) {
	size, buckets := x.grid.size, len(x.grid.buckets)
	if best := radius * cellShare; best > 0 && !math.IsInf(best, 0) && (best > size*1.5 || best < size/1.5) {
		size = best
	}
	for buckets*entitiesPerBucket < len(x.listed.numbers) {
		buckets *= 2
	}
	if size == x.grid.size && buckets == len(x.grid.buckets) {
		return
	}
	x.grid = newGrid(size, buckets)
	for n := range x.members {
		x.members[n].location = location{}
		if x.spots[n].placed() {
			x.Refile(int32(n))
		}
	}
}

// Locality returns a number that is mostly close for points that are close.
func (x *Index) Locality(pos [3]float64) uint64 {
	return spread(x.grid.line(pos[0])) | spread(x.grid.line(pos[1]))<<1
}

// spread puts a zero bit between the bits of a cell coordinate, for a Z-order curve.
func spread(line int32) uint64 {
	z := uint64(uint32(line))
	z = (z | z<<16) & 0x0000ffff0000ffff
	z = (z | z<<8) & 0x00ff00ff00ff00ff
	z = (z | z<<4) & 0x0f0f0f0f0f0f0f0f
	z = (z | z<<2) & 0x3333333333333333
	return (z | z<<1) & 0x5555555555555555
}

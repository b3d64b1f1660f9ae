package feed

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// An entity is in a slot either whole or as a marker, from its enter to its leave. To change between
// the two it leaves and enters again, so nothing of the one carries over to the other.

// SeesWhole reports whether an entity is in scope, and not as a marker.
func (f *Feed) SeesWhole(id netid.ID) bool {
	v := f.find(id)
	return v != nil && v.phase < leaving && v.access != codec.Marker
}

// AppendMarkers appends the entities that are in scope as markers.
func (f *Feed) AppendMarkers(into []*world.Entity) []*world.Entity {
	for slot, found := 0, 0; found < f.markers; slot++ {
		if h := f.hot[slot]; h.isMarker() {
			into, found = append(into, f.entities[slot].entity), found+1
		}
	}
	return into
}

// unmarkMarkers has the markers count as not seen, so that they have to enter to be seen whole.
func (f *Feed) unmarkMarkers(marks interest.Marks) {
	if f.markers == 0 {
		return
	}
	for _, h := range f.hot {
		if h.isMarker() {
			marks[h.entity] = 0
		}
	}
}

// sortOutMarkers follows the picking of what is seen whole. Of the present markers, it picks those that stay,
// and has the others leave. In Scratch.markers it leaves those that are to enter.
func (f *Feed) sortOutMarkers(s *Scratch, marks interest.Marks) {
	if f.markers == 0 && len(s.markers) == 0 {
		return
	}
	const wanted = interest.Seen << 1
	s.markers = slices.DeleteFunc(s.markers, func(n int32) bool {
		if marks[n]&(interest.Picked|wanted) != 0 || !f.world.Entities[n].CanBeMarker() {
			return true
		}
		marks[n] = wanted
		return false
	})
	for slot, h := range f.hot {
		switch {
		case !h.isMarker():
		case marks[h.entity] == wanted:
			marks[h.entity] = interest.Picked
		default:
			f.leave(int32(slot))
		}
	}
	s.markers = slices.DeleteFunc(s.markers, func(n int32) bool { return marks[n] != wanted })
}

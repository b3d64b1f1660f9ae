package feed

import (
	"slices"

	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// A reference to an entity that the viewer does not see is sent as None. So when an entity enters or leaves, the
// references to it are sent again.

func (f *Feed) cross(e *world.Entity) {
	if f.world.HasRefs && f.scoped {
		f.crossed = append(f.crossed, e.ID)
	}
}

// refreshReferences resends the references to entities that have just entered or left. It reports whether
// there are any.
func (f *Feed) refreshReferences(s *Scratch) (refreshed bool) {
	for _, id := range f.crossed {
		s.crossed.Add(id)
	}
	slices.Sort(f.crossed)
	references := f.world.References
	for slot := range f.hot {
		if references[f.hot[slot].entity].MayInclude(&s.crossed) && f.refersToCrossed(&f.entities[slot]) {
			f.refresh(int32(slot))
			refreshed = true
		}
	}
	for _, id := range f.crossed {
		s.crossed.Remove(id)
	}
	f.crossed = f.crossed[:0]
	return refreshed
}

func (f *Feed) refersToCrossed(v *viewerEntity) (refers bool) {
	if v.phase == unsent {
		return false
	}
	v.entity.Kind.Layout.Refs(&v.entity.State, func(id netid.ID) {
		_, found := slices.BinarySearch(f.crossed, id)
		refers = refers || found
	})
	return refers
}

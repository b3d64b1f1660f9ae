package feed

import (
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
)

// Scope rules are not evaluated for a child. It is seen whenever its parent is, unless a predicate or a Not hides it.

// pickFamilies picks the descendants of what has been picked.
func (f *Feed) pickFamilies(s *Scratch) {
	places := f.world.Places
	s.roots = s.roots[:0]
	for i := range f.hot {
		if h := &f.hot[i]; places[h.entity].HasChildren && s.marks[h.entity] == interest.Seen|interest.Picked {
			s.roots = append(s.roots, h.entity)
		}
	}
	for _, n := range s.entering {
		if places[n].HasChildren {
			s.roots = append(s.roots, n)
		}
	}
	for _, root := range s.roots {
		zone := f.world.Entities[root].FamilyZone()
		s.parents = append(s.parents[:0], root)
		for i := 0; i < len(s.parents); i++ {
			f.pickChildren(s, f.world.Entities[s.parents[i]], root, zone)
		}
	}
}

// pickChildren picks those of a parent's children that no predicate rejects. root is the ancestor with
// which they are seen.
func (f *Feed) pickChildren(s *Scratch, parent *world.Entity, root int32, zone string) {
	w := f.world
	for _, child := range parent.Children {
		switch n := child.Number; {
		case f.view.Hides(w.Index, root, n, zone):
			if child.Owner != f.player && !child.Tuned.Always && f.asks && w.OnHiddenChild != nil {
				w.OnHiddenChild(child)
			}
		case s.marks[n]&interest.Picked == 0:
			s.entering = s.marks.Pick(s.entering, n)
			if w.Places[n].HasChildren {
				s.parents = append(s.parents, n)
			}
		}
	}
}

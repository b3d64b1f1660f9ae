package world

import "fmt"

// SetParent makes child be seen, and die, with parent. A nil parent frees it.
// A child that is attached to another is detached first.
func (w *World) SetParent(child, parent *Entity) error {
	if err := checkAncestry(child, parent); err != nil {
		return err
	}
	if child.Parent != parent {
		w.Detach(child)
	}
	w.unlink(child)
	if parent != nil {
		w.link(child, parent)
	}
	w.describe(child)
	w.displace(child)
	return nil
}

func checkAncestry(child, parent *Entity) error {
	// Without children it is no ancestor of another, so adding to a long chain does not walk it.
	for above := parent; above != nil && (above == child || len(child.Children) > 0); above = above.Parent {
		if above == child {
			return fmt.Errorf("entity %v cannot be its own ancestor", child.ID)
		}
	}
	return nil
}

func (w *World) link(child, parent *Entity) {
	w.HasFamilies, w.Places[parent.Number].HasChildren = true, true
	child.Parent, child.siblingAt = parent, len(parent.Children)
	parent.Children = append(parent.Children, child)
}

func (w *World) unlink(e *Entity) {
	if e.Parent != nil {
		e.Parent.Children = without(e.Parent.Children, e, func(e *Entity) *int { return &e.siblingAt })
		w.Places[e.Parent.Number].HasChildren = len(e.Parent.Children) > 0
		e.Parent = nil
	}
}

// SetOwner gives an entity to a player, or to nobody.
func (w *World) SetOwner(e *Entity, p *Player) {
	if e.Owner == p {
		return
	}
	if old := e.Owner; old != nil {
		old.Owned = without(old.Owned, e, func(e *Entity) *int { return &e.ownedAt })
		old.Rescope = true
	}
	e.Owner = p
	if s := e.Pose.stepped; s != nil {
		s.spawner = nil
	}
	if p != nil {
		e.ownedAt = len(p.Owned)
		p.Owned, p.Rescope = append(p.Owned, e), true
		e.Pose.Input = p.Input
	}
	e.Transfers++
	e.regranted = true
	w.wake(e)
}

// without removes e from a list in constant time. at returns where an entity keeps its place.
func without(list []*Entity, e *Entity, at func(*Entity) *int) []*Entity {
	last := len(list) - 1
	list[*at(e)], *at(list[last]) = list[last], *at(e)
	list[last] = nil
	return list[:last]
}

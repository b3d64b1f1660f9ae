package interest

import "slices"

// Hides reports whether one of the game's predicates, or a Not, keeps a child out of scope. root is the
// ancestor with which it would be seen. The child counts as being at root's place. Both count as being in
// the given zone, which is that of their topmost ancestor.
func (v *View) Hides(x *Index, root, child int32, zone string) bool {
	if !v.Asks && !v.excludes {
		return false
	}
	ancestor, described := x.subject(root), x.members[root]
	described.zone, ancestor.member = zone, &described
	standIn, disguised := x.subject(child), member{kind: x.members[child].kind}
	standIn.member = &disguised
	if !v.rule.picks(&ancestor, true) {
		// The root is owned or always visible.
		standIn.spot = &nowhere
		return v.rule.filtersOut(&standIn)
	}
	standIn.spot, disguised.zone = ancestor.spot, zone
	return !v.rule.keepsChild(&ancestor, &standIn)
}

// keepsChild is picks for a child. Only a Where and a Not look at the child itself.
func (r *Rule) keepsChild(root, child *subject) bool {
	switch r.kind {
	case where:
		return r.ask(child.number, child.id)
	case not:
		return r.picks(root, true) && r.picks(child, true)
	case anyOf:
		for i := range r.parts {
			if r.parts[i].keepsChild(root, child) {
				return true
			}
		}
		return false
	case allOf:
		for i := range r.parts {
			if !r.parts[i].keepsChild(root, child) {
				return false
			}
		}
		return true
	}
	return r.picks(root, true)
}

// filtersOut reports whether a predicate or a Not that narrows the rule rejects an entity. One that is a
// part of an Any, beside parts of other kinds, only adds to the rule.
func (r *Rule) filtersOut(m *subject) bool {
	switch {
	case r.isFilter():
		return !r.picks(m, true)
	case r.kind == anyOf && len(r.parts) > 0 && !slices.ContainsFunc(r.parts, func(part Rule) bool { return !part.isFilter() }):
		return !r.picks(m, true)
	}
	for i := range r.parts {
		if part := &r.parts[i]; (r.kind == allOf || !part.isFilter()) && part.filtersOut(m) {
			return true
		}
	}
	return false
}

func (r *Rule) isFilter() bool { return r.kind == where || r.kind == not }

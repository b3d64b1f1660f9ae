package codec

import "slices"

// Apply makes the changes of u, which l decoded, to s. It appends to changed, in order, the
// indexes of the fields whose value is now different. It does not record when they changed.
func (l *Layout) Apply(s *State, u *Update, changed []int) []int {
	s.prepare(l)
	s.seenBy = nil
	if u.mode == modeDelta {
		for i := range u.changes {
			if c := &u.changes[i]; l.apply(s, c) {
				changed = append(changed, c.field)
			}
		}
		return changed
	}
	rest := u.changes
	for i, slot := range l.slots {
		c := &change{field: i}
		if len(rest) > 0 && rest[0].field == i {
			c, rest = &rest[0], rest[1:]
		} else if !u.mode.clears(slot) {
			continue
		}
		if l.apply(s, c) {
			changed = append(changed, i)
		}
	}
	return changed
}

func (l *Layout) apply(s *State, c *change) (differs bool) {
	at := l.slots[c.field].part
	if at < 0 {
		differs, s.words[c.field] = s.words[c.field] != c.word, c.word
		return differs
	}
	p := &s.parts[at]
	switch t := &l.Fields[c.field].Type; {
	case c.patch == nil:
		differs = !p.equal(&c.value)
		if differs {
			clear(p.items)
			p.text, p.items = c.text, append(p.items[:0], c.items...)
		}
	case t.Kind == KindList:
		differs = p.patchList(c)
	default:
		differs = p.patchMap(c, t.MaxLen)
	}
	if differs {
		p.history = nil
	}
	return differs
}

// patchList applies a list patch. It grows the list only by elements that came with the patch, so a
// false length cannot make it allocate.
func (p *part) patchList(c *change) (differs bool) {
	if c.patch.length < len(p.items) {
		clear(p.items[c.patch.length:])
		p.items, differs = p.items[:c.patch.length], true
	}
	for i, at := range c.patch.indexes {
		if at == len(p.items) {
			p.items, differs = append(p.items, c.items[i]), true
		} else if at < len(p.items) && !p.items[at].equal(&c.items[i]) {
			p.items[at], differs = c.items[i], true
		}
	}
	return differs
}

func (p *part) patchMap(c *change, maxLen int) (differs bool) {
	if len(c.patch.gone) > 0 {
		before := len(p.items)
		p.items = slices.DeleteFunc(p.items, func(entry value) bool {
			_, gone := slices.BinarySearchFunc(c.patch.gone, *entry.key(), compareValues)
			return gone
		})
		differs = len(p.items) != before
	}
	sorted := len(p.items)
	for _, entry := range c.items {
		at, found := find(p.items[:sorted], entry.key())
		if !found && len(p.items) < maxLen {
			p.items, differs = append(p.items, entry), true
		} else if found && !p.items[at].equal(&entry) {
			p.items[at], differs = entry, true
		}
	}
	if len(p.items) > sorted {
		slices.SortFunc(p.items, byKey)
	}
	return differs
}

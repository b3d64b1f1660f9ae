package codec

import "slices"

// minTombstones is how many removed keys even a small map remembers. A larger one remembers as
// many as it has entries: past that, sending it whole costs no more.
const minTombstones = 32

// Capture quantizes the struct at p into s, and returns the classes of field that changed.
//
// Ticks start at 1. After the first capture it skips fields sent once, and fields with a rate for
// which due says no; a nil due skips nothing. Report, which may be nil, hears of a value that could
// not be taken as it was, once for each field of the binding.
func (b *Binding) Capture(s *State, p Ptr, tick int64, due func(hz float64) bool, report func(field string, problem error)) Access {
	l := b.Layout
	s.prepare(l)
	all := due == nil || !s.captured
	s.captured = true
	var (
		changed Access
		sc      *scratch
	)
	for i := range b.nodes {
		n, f := &b.nodes[i], &l.Fields[i]
		if !all && (f.Once || f.Rate > 0 && !due(f.Rate)) {
			continue
		}
		var (
			differs bool
			problem error
		)
		switch slot := l.slots[i]; {
		case n.goType == nil:
		case slot.part < 0:
			var word uint64
			word, problem = n.readWord(p)
			differs, s.words[i] = s.words[i] != word, word
		case n.wire.Kind == kindString:
			var text string
			text, problem = n.readString(p)
			part := &s.parts[slot.part]
			if differs = part.text != text; differs {
				part.text = text
			}
		default:
			if sc == nil {
				sc = scratches.Get().(*scratch)
			}
			now := n.read(p, sc)
			differs, problem = s.parts[slot.part].take(n.wire.Kind, &now, tick), sc.problem
			sc.reset()
		}
		if differs {
			s.words[len(b.nodes)+i] = uint64(tick)
			changed |= l.slots[i].class
		}
		if problem != nil && report != nil && !b.reported[i].Swap(true) {
			report(f.Name, problem)
		}
	}
	if sc != nil {
		scratches.Put(sc)
	}
	for class := range s.changed {
		if changed&(1<<class) != 0 {
			s.changed[class] = tick
		}
	}
	return changed
}

// take makes p a copy of the borrowed value now, and reports whether that changed it.
func (p *part) take(kind Kind, now *value, tick int64) bool {
	if p.equal(now) {
		return false
	}
	if !kind.isCollection() {
		p.value = now.clone()
		return true
	}
	if p.history == nil {
		p.history = &history{ticks: make([]int64, len(p.items))}
	}
	if kind == kindList {
		p.takeList(now.items, tick)
	} else {
		p.takeMap(now.items, tick)
	}
	return true
}

func (p *part) takeList(now []value, tick int64) {
	h := p.history
	kept := min(len(now), len(p.items))
	clear(p.items[kept:])
	p.items, h.ticks = p.items[:kept], h.ticks[:kept]
	for i := range now {
		if i >= kept {
			p.items, h.ticks = append(p.items, now[i].clone()), append(h.ticks, tick)
		} else if !p.items[i].equal(&now[i]) {
			p.items[i], h.ticks[i] = now[i].clone(), tick
		}
	}
}

func (p *part) takeMap(now []value, tick int64) {
	h := p.history
	old, oldTicks := p.items, h.ticks
	if !slices.EqualFunc(old, now, sameKey) {
		p.items, h.ticks = make([]value, len(now)), make([]int64, len(now))
		h.gone = slices.DeleteFunc(h.gone, func(t tombstone) bool {
			_, back := find(now, &t.key)
			return back
		})
	}
	j := 0
	for i := range now {
		for ; j < len(old) && byKey(old[j], now[i]) < 0; j++ {
			h.gone = append(h.gone, tombstone{*old[j].key(), tick})
		}
		existed := j < len(old) && sameKey(old[j], now[i])
		if existed && old[j].equal(&now[i]) {
			p.items[i], h.ticks[i] = old[j], oldTicks[j]
		} else {
			p.items[i], h.ticks[i] = now[i].clone(), tick
		}
		if existed {
			j++
		}
	}
	for ; j < len(old); j++ {
		h.gone = append(h.gone, tombstone{*old[j].key(), tick})
	}
	if extra := len(h.gone) - max(minTombstones, len(now)); extra > 0 {
		h.horizon = h.gone[extra-1].tick
		h.gone = slices.Delete(h.gone, 0, extra)
	}
}

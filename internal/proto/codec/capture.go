package codec

import (
	"bytes"
	"reflect"
	"slices"
	"sync/atomic"
)

// minTombstones is how many removed keys a map remembers at least. A larger map remembers as many as it
// has entries, because with more removals than that it is as cheap to send the whole map.
const minTombstones = 32

// maxRun is the most bytes in a run, and so bounds the work that one changed field causes.
const maxRun = 64

// run is a range of fields that Capture checks together. If size is not 0, the fields lie side by side
// in the struct and point to nothing that can change, so Capture can skip them all while those bytes are
// unchanged. A string counts as such: the State holds on to it, so no other can come to have its address.
type run struct {
	from, to int
	offset   uintptr // in the struct
	size     int
	seen     int // where State.seen keeps the bytes
	once     bool
	rate     float64
}

// prepare completes a binding whose layout and nodes are set, by grouping its fields into runs.
func (b *Binding) prepare() *Binding {
	b.reported = make([]atomic.Bool, len(b.nodes))
	for i := range b.nodes {
		n, f := &b.nodes[i], &b.Layout.Fields[i]
		if n.goType == nil {
			continue
		}
		r := run{from: i, to: i + 1, offset: n.offset, seen: b.seenSize, once: f.Once, rate: f.Rate}
		if n.wire.Kind.isWord() || n.array || n.wire.Kind == KindString {
			r.size = int(n.goType.Size())
		}
		if last := len(b.runs) - 1; last >= 0 && b.runs[last].adjoins(r, b.source.goType) {
			r.from, r.size = b.runs[last].from, int(r.offset-b.runs[last].offset)+r.size
			r.offset, r.seen, b.runs = b.runs[last].offset, b.runs[last].seen, b.runs[:last]
		}
		b.runs, b.seenSize = append(b.runs, r), r.seen+r.size
	}
	b.flat = !slices.ContainsFunc(b.runs, func(r run) bool { return r.size == 0 && !r.once })
	return b
}

// adjoins reports whether two runs in a value of the given type can be one.
func (r run) adjoins(next run, t reflect.Type) bool {
	end := r.offset + uintptr(r.size)
	return r.size > 0 && next.size > 0 && r.to == next.from && r.once == next.once && r.rate == next.rate &&
		end <= next.offset && int(next.offset-r.offset)+next.size <= maxRun && isPadding(t, 0, end, next.offset)
}

// isPadding reports whether a range of offsets holds no part of a value of some type, which lies at a given offset.
func isPadding(t reflect.Type, at, from, to uintptr) bool {
	if from == to || at >= to || at+t.Size() <= from {
		return true
	}
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !isPadding(f.Type, at+f.Offset, from, to) {
				return false
			}
		}
		return true
	case reflect.Array:
		size := t.Elem().Size()
		for i := (max(from, at) - at) / size; i < uintptr(t.Len()) && at+i*size < to; i++ {
			if !isPadding(t.Elem(), at+i*size, from, to) {
				return false
			}
		}
		return true
	}
	return t.Size() == 0
}

// Unchanged reports whether the bytes of the struct at p show that Capture would find nothing. It reports
// false if they cannot tell.
func (b *Binding) Unchanged(s *State, p Ptr) bool {
	if s.seenBy != b || !b.flat {
		return false
	}
	for i := range b.runs {
		if r := &b.runs[i]; !r.once && !bytes.Equal(p.add(r.offset).bytes(r.size), s.seen[r.seen:r.seen+r.size]) {
			return false
		}
	}
	return true
}

// Capture quantizes the struct at p into s, and returns the classes of field that changed.
//
// Ticks start at 1. After the first capture it skips the fields that are sent once, and those with a
// rate for which due returns false. A nil due skips nothing. If report is not nil, it is called when a
// value had to be clamped or cut, at most once for each field of the binding.
func (b *Binding) Capture(s *State, p Ptr, tick int64, due func(hz float64) bool, report func(field string, problem error)) (changed Access) {
	all, cached := due == nil || !s.captured, s.seenBy == b
	if !cached {
		s.prepare(b.Layout)
		s.seen, s.seenBy, s.captured = slices.Grow(s.seen[:0], b.seenSize)[:b.seenSize], b, true
	}
	for i := range b.runs {
		r := &b.runs[i]
		if !all && (r.once || r.rate > 0 && !due(r.rate)) {
			if !cached {
				s.seenBy = nil
			}
			continue
		}
		if r.size > 0 {
			now, seen := p.add(r.offset).bytes(r.size), s.seen[r.seen:r.seen+r.size]
			if cached && bytes.Equal(now, seen) {
				continue
			}
			copy(seen, now)
		}
		for field := r.from; field < r.to; field++ {
			differs, problem := b.captureField(s, p, field, tick)
			if differs {
				s.words[len(b.nodes)+field] = uint64(tick)
				changed |= b.Layout.slots[field].class
			}
			if problem != nil && report != nil && !b.reported[field].Swap(true) {
				report(b.Layout.Fields[field].Name, problem)
			}
		}
	}
	s.noteChange(changed, tick)
	return changed
}

// CaptureField quantizes one field of the struct at p into s, which Capture must not be given.
func (b *Binding) CaptureField(s *State, p Ptr, field int, tick int64) {
	s.prepare(b.Layout)
	_, _ = b.captureField(s, p, field, tick) // Capture reports any problem, at the field's turn.
}

func (b *Binding) captureField(s *State, p Ptr, field int, tick int64) (differs bool, problem error) {
	n, at := &b.nodes[field], b.Layout.slots[field].part
	if at < 0 {
		word, problem := n.readWord(p)
		differs, s.words[field] = s.words[field] != word, word
		return differs, problem
	}
	part := &s.parts[at]
	if n.wire.Kind == KindString {
		text, problem := n.readString(p)
		differs, part.text = part.text != text, text
		return differs, problem
	}
	return part.capture(n, p, tick)
}

func (p *part) capture(n *node, from Ptr, tick int64) (differs bool, problem error) {
	sc := scratches.Get().(*scratch)
	now := n.read(from, sc)
	differs, problem = p.take(n.wire.Kind, &now, tick), sc.problem
	sc.reset()
	scratches.Put(sc)
	return differs, problem
}

// take sets p to a copy of now, which is borrowed, and reports whether p changed.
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
	if kind == KindList {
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

package codec

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workers/prefetch"
	"github.com/reckon/reckon/netid"
)

// value is a quantized value of any kind. Its zero stands for the zero of every Go type.
//
// The items of a field's own list or map belong to one State and change in place. All other items
// never change, so States and Updates share them.
type value struct {
	word  uint64
	text  string
	items []value // a struct's members, a list's elements, an optional's one, or a map's entries by key
}

// An entry of a map has two items.
func (v *value) key() *value  { return &v.items[0] }
func (v *value) elem() *value { return &v.items[1] }

func (v *value) isZero() bool { return v.word == 0 && v.text == "" && len(v.items) == 0 }

// item returns member i of a struct, which has no items if it was never set.
func (v *value) item(i int) *value {
	if i < len(v.items) {
		return &v.items[i]
	}
	return &nothing
}

var nothing value

func (v *value) equal(o *value) bool {
	if v.word != o.word || v.text != o.text || len(v.items) != len(o.items) {
		return false
	}
	for i := range v.items {
		if !v.items[i].equal(&o.items[i]) {
			return false
		}
	}
	return true
}

func (v *value) compare(o *value) int {
	if v.word != o.word {
		return cmp.Compare(v.word, o.word)
	}
	if c := strings.Compare(v.text, o.text); c != 0 {
		return c
	}
	for i := range min(len(v.items), len(o.items)) {
		if c := v.items[i].compare(&o.items[i]); c != 0 {
			return c
		}
	}
	return len(v.items) - len(o.items)
}

// clone returns a copy that borrows nothing from a scratch or from the game.
func (v *value) clone() value {
	c := value{word: v.word, text: strings.Clone(v.text)}
	if len(v.items) > 0 {
		c.items = make([]value, len(v.items))
		for i := range v.items {
			c.items[i] = v.items[i].clone()
		}
	}
	return c
}

func byKey(a, b value) int    { return a.key().compare(b.key()) }
func sameKey(a, b value) bool { return a.key().equal(b.key()) }

// find returns the index of key among a map's entries.
func find(entries []value, key *value) (int, bool) {
	return slices.BinarySearchFunc(entries, *key, func(e, key value) int { return e.key().compare(&key) })
}

// State holds the quantized value of every field of one entity, and when each last changed.
// The zero State has all fields zero. Copy one with CopyFrom, not by assignment.
type State struct {
	words    []uint64 // for n fields: n values, then the n ticks at which they changed
	parts    []part
	changed  [3]int64 // the last tick at which a field of each class changed
	captured bool
	seen     []byte   // the struct's bytes at the last capture; see run
	seenBy   *Binding // nil if seen is out of date
}

// part is the value of a field that does not fit in a word.
type part struct {
	value
	history *history // of a list or map that has been captured
}

// history says when the elements of a collection changed.
type history struct {
	ticks   []int64     // one for each item
	gone    []tombstone // keys removed from a map, oldest first
	horizon int64       // removals up to this tick may have been forgotten
}

type tombstone struct {
	key  value
	tick int64
}

func (s *State) prepare(l *Layout) {
	if len(s.words) == 0 && len(l.slots) > 0 {
		s.words, s.parts = make([]uint64, 2*len(l.slots)), make([]part, l.parts)
	}
}

// Prefetch prefetches what Encode reads.
func (s *State) Prefetch() {
	prefetch.Slice(s.words)
	prefetch.Slice(s.parts)
}

func (s *State) get(l *Layout, field int) value {
	if len(s.words) == 0 {
		return value{}
	}
	if part := l.slots[field].part; part >= 0 {
		return s.parts[part].value
	}
	return value{word: s.words[field]}
}

// ChangedSince reports whether a field that a may see changed after the given tick.
func (l *Layout) ChangedSince(s *State, since int64, a Access) bool {
	if changed := s.ChangedSince(since, a); changed || a < Marker {
		return changed
	}
	for i, tick := range s.words[len(s.words)/2:] {
		if int64(tick) > since && l.slots[i].class&a != 0 {
			return true
		}
	}
	return false
}

// SmoothChangedSince reports whether a smooth field that every viewer sees changed after the given tick.
func (l *Layout) SmoothChangedSince(s *State, since int64) bool {
	if !l.smooth {
		return false
	}
	for i, tick := range s.words[len(s.words)/2:] {
		if int64(tick) > since && l.Fields[i].Smooth && !l.slots[i].restricted() {
			return true
		}
	}
	return false
}

// ChangedSince is Layout.ChangedSince for the classes Public, Owner and Team alone.
func (s *State) ChangedSince(since int64, a Access) bool {
	return a&Public != 0 && s.changed[0] > since ||
		a&Owner != 0 && s.changed[1] > since ||
		a&Team != 0 && s.changed[2] > since
}

// Equal reports whether two states of one layout hold the same values, whenever those were set.
func (s *State) Equal(o *State) bool {
	if len(s.words) == 0 {
		s, o = o, s
	}
	values := s.words[:len(s.words)/2]
	if len(o.words) == 0 {
		return !slices.ContainsFunc(values, func(w uint64) bool { return w != 0 }) &&
			!slices.ContainsFunc(s.parts, func(p part) bool { return !p.isZero() })
	}
	if !slices.Equal(values, o.words[:len(o.words)/2]) {
		return false
	}
	for i := range s.parts {
		if !s.parts[i].equal(&o.parts[i].value) {
			return false
		}
	}
	return true
}

// Same reports whether two states hold the same value in a field.
func (l *Layout) Same(a, b *State, field int) bool {
	x, y := a.get(l, field), b.get(l, field)
	return x.equal(&y)
}

// SamePublic reports whether two states hold the same values in the fields that every viewer sees.
func (l *Layout) SamePublic(a, b *State) bool {
	for i, slot := range l.slots {
		if !slot.restricted() && !l.Same(a, b, i) {
			return false
		}
	}
	return true
}

// Touch has a field of a captured state count as changed at a tick, in all of its elements. It returns the
// field's class.
func (l *Layout) Touch(s *State, field int, tick int64) Access {
	slot := l.slots[field]
	s.words[len(l.slots)+field] = uint64(tick)
	s.noteChange(slot.class, tick)
	if slot.part >= 0 && s.parts[slot.part].history != nil {
		s.parts[slot.part].history.horizon = tick
	}
	return slot.class
}

func (s *State) noteChange(classes Access, tick int64) {
	for rest := classes & (Public | Owner | Team); rest != 0; rest &= rest - 1 {
		s.changed[bits.TrailingZeros8(uint8(rest))] = tick
	}
}

// CopyFrom makes s an independent copy of o, reusing the memory that s has.
func (s *State) CopyFrom(o *State) {
	s.words = append(s.words[:0], o.words...)
	s.changed, s.captured, s.seenBy = o.changed, o.captured, nil
	if len(s.parts) != len(o.parts) {
		s.parts = make([]part, len(o.parts))
	}
	for i := range o.parts {
		to, from := &s.parts[i], &o.parts[i]
		to.text, to.items = from.text, append(to.items[:0], from.items...)
		if from.history == nil {
			to.history = nil
			continue
		}
		if to.history == nil {
			to.history = new(history)
		}
		h := to.history
		*h = history{append(h.ticks[:0], from.history.ticks...), append(h.gone[:0], from.history.gone...), from.history.horizon}
	}
}

// Refs visits every reference that s holds, None aside, in the order of fields, elements and keys.
func (l *Layout) Refs(s *State, visit func(netid.ID)) {
	for i := range l.slots {
		if l.slots[i].refs {
			v := s.get(l, i)
			l.Fields[i].Type.everyRef(&v, func(id netid.ID) bool { visit(id); return true })
		}
	}
}

// everyRef reports whether ok holds for all the references in v.
func (t *Type) everyRef(v *value, ok func(netid.ID) bool) bool {
	if !t.refs {
		return true
	}
	if t.Kind == KindRef {
		return v.word == 0 || ok(netid.ID(v.word))
	}
	for i := range v.items {
		item, all := &v.items[i], false
		switch t.Kind {
		case KindStruct:
			all = t.Members[i].Type.everyRef(item, ok)
		case KindMap:
			all = t.Key.everyRef(item.key(), ok) && t.Elem.everyRef(item.elem(), ok)
		default:
			all = t.Elem.everyRef(item, ok)
		}
		if !all {
			return false
		}
	}
	return true
}

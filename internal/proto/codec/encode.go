package codec

import (
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/netid"
)

// View is what Encode needs to know of a viewer.
type View struct {
	Access Access
	// Refresh is set if the viewer's access, or which referenced entities it sees, changed after since.
	Refresh bool
	// Sees reports whether the viewer sees an entity. If it is nil, the viewer sees them all.
	Sees func(netid.ID) bool
	// Strings holds the connection's string codes. If nil, strings go in full.
	Strings *Interner
	// Stale, if not nil, marks the fields for which the viewer is sent the whole of what Present holds.
	Stale   []bool
	Present *State
	// Bits, if not nil, has the bits written for each field added to it.
	Bits []int64
	// Personal is set by Encode if it has consulted Sees or Strings, so that the bits are for this viewer alone.
	Personal bool
}

// mode says what happens to the fields that an update does not include.
type mode uint8

const (
	modeDelta   mode = iota // they keep their values
	modeEnter               // they are cleared
	modeRefresh             // the restricted ones are cleared
)

func (m mode) clears(s slot) bool { return m == modeEnter || m == modeRefresh && s.restricted() }

// denseFields is the most fields for which a mask is always a bit for each.
const denseFields = 8

// mask is a set of field indexes.
type mask []uint64

func maskWords(fields int) int { return (fields + 63) / 64 }

func indexBits(fields int) uint { return uint(bits.Len(uint(fields - 1))) }

// Encode writes every field that v may see and that changed after the tick since. If since is 0, it
// writes the whole state. The update gives the right result when applied to the state of any tick from
// since on. Encode does not change s. A nil v sees all public fields.
func (l *Layout) Encode(w *bitio.Writer, s *State, since int64, v *View) {
	n := len(l.slots)
	if n == 0 {
		return
	}
	if v == nil {
		v = &View{Access: Public}
	}
	m := modeDelta
	if since == 0 {
		m = modeEnter
	} else if v.Refresh && l.restricted {
		m = modeRefresh
	}
	var room [4]uint64
	chosen := mask(room[:])
	if n > 64*len(room) {
		var more [maxFields / 64]uint64
		chosen = more[:]
	}
	chosen = chosen[:maskWords(n)]
	count := l.choose(chosen, s, since, m, v)

	// A delta rarely has an empty mask, so an empty mask signals that one of the other modes follows.
	if m != modeDelta || count == 0 {
		mask(nil).write(w, n, 0)
		w.Bool(m == modeEnter)
		if m != modeEnter {
			w.Bool(m == modeRefresh)
		}
		if m == modeDelta {
			return
		}
	}
	chosen.write(w, n, count)
	for at, word := range chosen {
		for ; word != 0; word &= word - 1 {
			i, before := at*64+bits.TrailingZeros64(word), w.Len()
			switch t, slot, from := &l.Fields[i].Type, l.slots[i], v.source(s, i); {
			case slot.part < 0:
				v.writeWord(w, t, from.get(l, i).word)
			case len(from.words) == 0:
				v.writePart(w, t, &part{}, 0)
			case v.resends(slot) || from != s:
				v.writePart(w, t, &from.parts[slot.part], 0)
			default:
				v.writePart(w, t, &s.parts[slot.part], since)
			}
			if v.Bits != nil {
				v.Bits[i] += int64(w.Len() - before)
			}
		}
	}
}

// source returns the state from which a field is sent.
func (v *View) source(s *State, field int) *State {
	if v.Stale != nil && v.Stale[field] {
		return v.Present
	}
	return s
}

func (v *View) resends(s slot) bool { return v.Refresh && (s.refs || s.restricted()) }

func (l *Layout) choose(chosen mask, s *State, since int64, m mode, v *View) (count int) {
	ticks := s.words[len(s.words)/2:]
	onlyChanges := m == modeDelta && !v.Refresh
	for i := 0; i < len(l.slots); i++ {
		if onlyChanges {
			for i < len(ticks) && int64(ticks[i]) <= since {
				i++
			}
			if i >= len(ticks) {
				break
			}
		}
		switch slot := l.slots[i]; {
		case slot.class&v.Access == 0:
			continue
		case m.clears(slot):
			if x := v.source(s, i).get(l, i); x.isZero() || slot.refs && v.hidesAll(&l.Fields[i].Type, &x) {
				continue
			}
		case v.resends(slot):
		case i >= len(ticks) || int64(ticks[i]) <= since:
			continue
		case slot.refs && slot.part >= 0 && v.missesChange(&l.Fields[i].Type, &s.parts[slot.part], since):
			continue
		}
		chosen[i>>6] |= 1 << (i & 63)
		count++
	}
	return count
}

func (m mask) write(w *bitio.Writer, fields, count int) {
	if fields > denseFields {
		width := indexBits(fields)
		sparse := 2*bits.Len(uint(count+1))-1+count*int(width) < fields
		w.Bool(sparse)
		if sparse {
			w.Gamma(uint64(count))
			for at, word := range m {
				for ; word != 0; word &= word - 1 {
					w.Bits(uint64(at*64+bits.TrailingZeros64(word)), width)
				}
			}
			return
		}
	}
	if count == 0 {
		w.Bits(0, uint(fields))
		return
	}
	for at, word := range m {
		w.Bits(word, uint(min(64, fields-at*64)))
	}
}

// seesRefs reports whether the viewer sees the target of every reference in x.
func (v *View) seesRefs(t *Type, x *value) bool { return v.Sees == nil || t.everyRef(x, v.sees) }

func (v *View) sees(id netid.ID) bool {
	v.Personal = true
	return v.Sees(id)
}

// hidesAll reports whether x must look like zero to the viewer: it is a reference to an entity that the
// viewer does not see, or a map with no entry that the viewer may see.
func (v *View) hidesAll(t *Type, x *value) bool {
	return t.Kind == KindRef && !v.seesRefs(t, x) || t.Kind == KindMap && v.countKnown(t, x.items) == 0
}

// missesChange reports whether p is a map that changed only under keys that the viewer does not know.
func (v *View) missesChange(t *Type, p *part, since int64) bool {
	h := p.history
	if t.Kind != KindMap || h == nil || since < h.horizon {
		return false
	}
	for i, tick := range h.ticks {
		if tick > since && v.seesRefs(t.Key, p.items[i].key()) {
			return false
		}
	}
	for i := range h.gone {
		if h.gone[i].tick > since && v.seesRefs(t.Key, &h.gone[i].key) {
			return false
		}
	}
	return true
}

func (v *View) countKnown(t *Type, entries []value) (count int) {
	for i := range entries {
		if v.seesRefs(t.Key, entries[i].key()) {
			count++
		}
	}
	return count
}

// writePart writes a field that does not fit in a word. For a list or a map, it writes only what
// changed after since.
func (v *View) writePart(w *bitio.Writer, t *Type, p *part, since int64) {
	if !t.Kind.isCollection() {
		v.write(w, t, &p.value)
		return
	}
	h, fresh := p.history, 0
	whole := since == 0 || h == nil || since < h.horizon
	if !whole {
		known := 0
		for i, tick := range h.ticks {
			if t.Kind == KindList || v.seesRefs(t.Key, p.items[i].key()) {
				known++
				if tick > since {
					fresh++
				}
			}
		}
		whole = fresh == known
	}
	w.Bool(whole)
	switch {
	case whole:
		v.write(w, t, &p.value)
	case t.Kind == KindList:
		w.Gamma(uint64(len(p.items)))
		w.Gamma(uint64(fresh))
		next := 0
		for i, tick := range h.ticks {
			if tick > since {
				w.Gamma(uint64(i - next))
				v.write(w, t.Elem, &p.items[i])
				next = i + 1
			}
		}
	default:
		for i := range h.gone {
			if gone := &h.gone[i]; gone.tick > since && v.seesRefs(t.Key, &gone.key) {
				w.Bool(true)
				v.write(w, t.Key, &gone.key)
			}
		}
		w.Bool(false)
		w.Gamma(uint64(fresh))
		for i, tick := range h.ticks {
			if tick > since {
				v.writeEntry(w, t, &p.items[i])
			}
		}
	}
}

func (v *View) writeEntry(w *bitio.Writer, t *Type, entry *value) {
	if v.seesRefs(t.Key, entry.key()) {
		v.write(w, t.Key, entry.key())
		v.write(w, t.Elem, entry.elem())
	}
}

func (v *View) write(w *bitio.Writer, t *Type, x *value) {
	switch t.Kind {
	case KindString, KindBytes, KindBinary, KindMsgpack:
		v.Personal = v.Personal || t.Intern
		if !t.Intern || !v.Strings.writeCode(w, x.text) {
			w.Gamma(uint64(len(x.text)))
			w.Text(x.text)
		}
	case KindOptional:
		w.Bool(!x.isZero())
		if !x.isZero() {
			v.write(w, t.Elem, &x.items[0])
		}
	case KindList:
		w.Gamma(uint64(len(x.items)))
		for i := range x.items {
			v.write(w, t.Elem, &x.items[i])
		}
	case KindMap:
		w.Gamma(uint64(v.countKnown(t, x.items)))
		for i := range x.items {
			v.writeEntry(w, t, &x.items[i])
		}
	case KindStruct:
		for i := range t.Members {
			v.write(w, &t.Members[i].Type, x.item(i))
		}
	default:
		v.writeWord(w, t, x.word)
	}
}

func (v *View) writeWord(w *bitio.Writer, t *Type, word uint64) {
	switch {
	case t.Kind == KindRef:
		if word != 0 && v.Sees != nil && !v.sees(netid.ID(word)) {
			word = 0
		}
		w.Uint(word)
	case t.zigzags():
		w.Int(int64(word))
	default:
		if t.Kind == KindInt || t.Kind == KindFixed {
			word = uint64(min(max(int64(word), t.Lo), t.Hi) - t.Lo)
		}
		if width := t.width(); width > 0 {
			w.Bits(word, width)
		} else {
			w.Uint(word)
		}
	}
}

// zigzags reports whether a word is sent as a signed number of variable length.
func (t *Type) zigzags() bool {
	return t.Bits == 0 && (t.Kind == KindInt64 || t.Lo < 0 && (t.Kind == KindInt || t.Kind == KindFixed))
}

// width returns the bits that a word takes, or 0 if that varies.
func (t *Type) width() uint {
	switch t.Kind {
	case KindBool:
		return 1
	case KindFloat32:
		return 32
	case KindFloat64:
		return 64
	case KindQuat:
		return 2 + 3*t.Bits
	case KindRef:
		return 0
	}
	return t.Bits
}

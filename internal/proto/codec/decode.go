package codec

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/msgpack"
)

var (
	errMask   = errors.New("the list of changed fields is malformed")
	errBounds = errors.New("a field's value is outside its declared range")
	errLength = errors.New("a field's length is past its maxlen or past the data")
	errOrder  = errors.New("the elements of a collection are out of order")
	errWeight = errors.New("the fields would take more memory than a peer may ask for")
)

// Update is one decoded field update. It is immutable and keeps no reference to its packet. The zero
// Update changes nothing.
type Update struct {
	mode    mode
	changes []change // by field
	weight  int64
}

type change struct {
	field int
	value        // with a patch, the items are only those that changed
	patch *patch // nil if the value is whole
}

type patch struct {
	length  int     // of a list
	indexes []int   // of a list's changed items
	gone    []value // keys removed from a map
}

// Decode reads an update. If it fails, it says so through r and returns the zero Update.
// The table may be nil if the sender used no Interner.
func (l *Layout) Decode(r *bitio.Reader, table *Strings) Update {
	n := len(l.slots)
	if n == 0 {
		return Update{}
	}
	u := Update{changes: readMask(r, n)}
	if len(u.changes) == 0 {
		u.mode = modeEnter
		if !r.Bool() {
			u.mode = modeRefresh
			if !r.Bool() {
				return Update{}
			}
		}
		u.changes = readMask(r, n)
	}
	d := decoder{r: r, table: table}
	d.weigh(2 * valueWeight * int64(len(u.changes)))
	for i := 0; i < len(u.changes) && r.Err() == nil; i++ {
		c := &u.changes[i]
		switch t := &l.Fields[c.field].Type; {
		case !t.Kind.isCollection() || r.Bool():
			c.value = d.read(t)
		case t.Kind == KindList:
			c.items, c.patch = d.readListPatch(t)
		default:
			c.items, c.patch = d.readMapPatch(t)
		}
	}
	if r.Err() != nil {
		return Update{}
	}
	u.weight = d.weight
	return u
}

func readMask(r *bitio.Reader, fields int) []change {
	if fields > denseFields && r.Bool() {
		changes := make([]change, readCount(r, fields))
		for i := range changes {
			field := int(r.Bits(indexBits(fields)))
			if field >= fields || i > 0 && field <= changes[i-1].field {
				r.Fail(errMask)
				return nil
			}
			changes[i].field = field
		}
		return changes
	}
	var room [4]uint64
	m, count := mask(room[:0]), 0
	for at := range maskWords(fields) {
		m = append(m, r.Bits(uint(min(64, fields-at*64))))
		count += bits.OnesCount64(m[at])
	}
	changes := make([]change, 0, count)
	for at, word := range m {
		for ; word != 0; word &= word - 1 {
			changes = append(changes, change{field: at*64 + bits.TrailingZeros64(word)})
		}
	}
	return changes
}

// readCount reads a count of items. Each item takes at least one bit, so it refuses a count above the
// bits that are left.
func readCount(r *bitio.Reader, limit int) int {
	n := r.Gamma()
	if n > uint64(min(limit, r.Left())) {
		r.Fail(errLength)
		return 0
	}
	return int(n)
}

func readText(r *bitio.Reader, limit int) string { return r.Text(uint64(readCount(r, limit))) }

type decoder struct {
	r      *bitio.Reader
	table  *Strings
	weight int64
}

func (d *decoder) weigh(weight int64) {
	d.weight += weight
	if d.weight > MaxWeight {
		d.r.Fail(errWeight)
	}
}

// values allocates n values, or none if the update has already failed.
func (d *decoder) values(n int) []value {
	d.weigh(valueWeight * int64(n))
	if d.r.Err() != nil {
		return nil
	}
	return make([]value, n)
}

func (d *decoder) read(t *Type) (v value) {
	r := d.r
	switch t.Kind {
	case KindString, KindBytes, KindBinary, KindMsgpack:
		v.text = d.readText(t)
		d.weigh(t.textWeight(v.text))
	case KindOptional:
		if r.Bool() {
			d.weigh(valueWeight)
			v.items = []value{d.read(t.Elem)}
		}
	case KindList:
		v.items = d.values(readCount(r, t.MaxLen))
		for i := 0; i < len(v.items) && r.Err() == nil; i++ {
			v.items[i] = d.read(t.Elem)
		}
	case KindMap:
		v.items = d.readEntries(t)
	case KindStruct:
		v.items = d.values(len(t.Members))
		for i := 0; i < len(v.items) && r.Err() == nil; i++ {
			v.items[i] = d.read(&t.Members[i].Type)
		}
	default:
		var ok bool
		v.word, ok = d.readWord(t)
		if !ok {
			r.Fail(errBounds)
		}
	}
	return v
}

func (d *decoder) readText(t *Type) (text string) {
	if !t.Intern || !d.r.Bool() {
		text = readText(d.r, t.MaxLen)
	} else {
		text = d.table.read(d.r)
		if len(text) > t.MaxLen {
			d.r.Fail(errLength)
		}
	}
	if t.Kind == KindMsgpack && text != "" {
		if err := msgpack.Check([]byte(text)); err != nil {
			d.r.Fail(fmt.Errorf("a field's value is malformed: %w", err))
		}
	}
	return text
}

func (d *decoder) readWord(t *Type) (word uint64, ok bool) {
	switch width := t.width(); {
	case t.zigzags():
		word = uint64(d.r.Int())
	case width > 0:
		word = d.r.Bits(width)
	default:
		word = d.r.Uint()
	}
	switch t.Kind {
	case KindInt, KindFixed:
		if !t.zigzags() {
			word += uint64(t.Lo)
		}
		return word, word-uint64(t.Lo) <= uint64(t.Hi-t.Lo)
	case KindFloat32, KindFloat64:
		x := t.real(word)
		return word, x-x == 0
	case KindQuat:
		q := t.quat(word)
		return word, word == 0 || q[word&3] > 0
	case KindRef:
		return word, word <= maxExact
	}
	return word, true
}

func (d *decoder) readEntries(t *Type) []value {
	entries := d.values(readCount(d.r, t.MaxLen))
	for i := 0; i < len(entries) && d.r.Err() == nil; i++ {
		d.weigh(2 * valueWeight)
		entries[i].items = []value{d.read(t.Key), d.read(t.Elem)}
		if i > 0 && byKey(entries[i-1], entries[i]) >= 0 {
			d.r.Fail(errOrder)
		}
	}
	return entries
}

func (d *decoder) readListPatch(t *Type) ([]value, *patch) {
	length := d.r.Gamma()
	if length > uint64(t.MaxLen) {
		d.r.Fail(errLength)
		return nil, nil
	}
	items := d.values(readCount(d.r, int(length)))
	p := &patch{length: int(length), indexes: make([]int, len(items))}
	next := uint64(0)
	for i := 0; i < len(items) && d.r.Err() == nil; i++ {
		gap := d.r.Gamma()
		if gap >= length-next {
			d.r.Fail(errOrder)
		}
		p.indexes[i], items[i] = int(next+gap), d.read(t.Elem)
		next += gap + 1
	}
	return items, p
}

func (d *decoder) readMapPatch(t *Type) ([]value, *patch) {
	p := new(patch)
	for d.r.Bool() {
		if len(p.gone) == max(minTombstones, t.MaxLen) {
			d.r.Fail(errLength)
		}
		d.weigh(valueWeight)
		p.gone = append(p.gone, d.read(t.Key))
	}
	slices.SortFunc(p.gone, compareValues)
	return d.readEntries(t), p
}

func compareValues(a, b value) int { return a.compare(&b) }

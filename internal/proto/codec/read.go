package codec

import (
	"bytes"
	"reflect"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/reckon/reckon/internal/proto/msgpack"
)

// scratch provides temporary memory for a value that is read only to be compared.
type scratch struct {
	values  []value
	bytes   []byte
	problem error // the first since reset
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (sc *scratch) reset() {
	clear(sc.values)
	sc.values, sc.bytes, sc.problem = sc.values[:0], sc.bytes[:0], nil
}

func (sc *scratch) take(n int) []value {
	if cap(sc.values)-len(sc.values) < n {
		sc.values = make([]value, 0, 2*cap(sc.values)+n) // values handed out earlier keep the old block alive
	}
	from := len(sc.values)
	sc.values = sc.values[:from+n]
	return sc.values[from : from+n : from+n]
}

func (sc *scratch) note(problem error) {
	if sc.problem == nil {
		sc.problem = problem
	}
}

// cursor holds a copy of one entry of a map, because a map's own entries are not addressable.
type cursor struct {
	key, elem     reflect.Value
	keyAt, elemAt Ptr
}

func newCursors(t reflect.Type) *sync.Pool {
	return &sync.Pool{New: func() any {
		key, elem := reflect.New(t.Key()), reflect.New(t.Elem())
		return &cursor{key.Elem(), elem.Elem(), pointee(key), pointee(elem)}
	}}
}

func (c *cursor) load(it *reflect.MapIter) {
	c.key.SetIterKey(it)
	c.elem.SetIterValue(it)
}

func (n *node) readWord(p Ptr) (uint64, error) {
	p = p.add(n.offset)
	if v := n.vector; v != nil {
		return n.wire.quantizeQuat([4]float64{v[0].get(p), v[1].get(p), v[2].get(p), v[3].get(p)})
	}
	return n.wire.quantize(n.number, p.load(n.number.size))
}

func (n *node) readString(p Ptr) (string, error) {
	text, end := *at[string](p.add(n.offset)), n.wire.MaxLen
	if len(text) <= end {
		return text, nil
	}
	for cut := end; cut >= 0 && cut > end-utf8.UTFMax; cut-- {
		if utf8.RuneStart(text[cut]) {
			return text[:cut], errLong
		}
	}
	return text[:end], errLong
}

// read quantizes the node's value in the struct or element at p. The result borrows from sc and
// from the game.
func (n *node) read(p Ptr, sc *scratch) (v value) {
	var problem error
	switch kind := n.wire.Kind; {
	case n.goType == nil:
		return n.wire.nearestZero(sc)
	case kind.isWord():
		v.word, problem = n.readWord(p)
	case kind == KindString:
		v.text, problem = n.readString(p)
	case kind == KindBytes:
		v.text, problem = n.readBytes(p.add(n.offset))
	case kind.isText():
		v.text, problem = n.marshal(p.add(n.offset), sc)
	case kind == KindMap:
		v.items = n.readMap(p.add(n.offset), sc)
	default:
		v.items = n.readItems(p.add(n.offset), sc)
	}
	sc.note(problem)
	return v
}

// nearestZero returns the value nearest to zero that is within the type's range.
func (t *Type) nearestZero(sc *scratch) (v value) {
	switch t.Kind {
	case KindInt, KindFixed:
		v.word = uint64(min(max(0, t.Lo), t.Hi))
	case KindStruct:
		v.items = sc.take(len(t.Members))
		for i := range v.items {
			v.items[i] = t.Members[i].Type.nearestZero(sc)
		}
	}
	return v
}

func (n *node) bytesAt(p Ptr) []byte {
	if n.array {
		return p.bytes(n.goType.Len())
	}
	return *at[[]byte](p)
}

func (n *node) readBytes(p Ptr) (text string, problem error) {
	data := n.bytesAt(p)
	if n.array {
		data = bytes.TrimRight(data, "\x00")
	}
	if len(data) > n.wire.MaxLen {
		data, problem = data[:n.wire.MaxLen], errLong
	}
	return borrow(data), problem
}

// marshal encodes a value through its own codec or msgpack. Go's zero value is no bytes at all.
func (n *node) marshal(p Ptr, sc *scratch) (string, error) {
	v := p.value(n.goType)
	if v.IsZero() {
		return "", nil
	}
	var (
		data []byte
		err  error
	)
	if n.wire.Kind == KindMsgpack {
		data, err = msgpack.Marshal(v.Addr().Interface())
	} else {
		data, err = AppendBinary(sc.bytes, v)
		if err == nil {
			data, sc.bytes = data[len(sc.bytes):], data
		}
	}
	if err != nil {
		return "", err
	}
	if len(data) > n.wire.MaxLen {
		return "", errTooBig
	}
	return borrow(data), nil
}

func (n *node) readItems(p Ptr, sc *scratch) (items []value) {
	switch n.wire.Kind {
	case KindStruct:
		items = sc.take(len(n.members))
		for i := range items {
			items[i] = n.members[i].read(p, sc)
		}
	case KindOptional:
		if target := *at[Ptr](p); target != (Ptr{}) {
			items = sc.take(1)
			items[0] = n.elem.read(target, sc)
		}
	default:
		first, length := p.elements()
		if length > n.wire.MaxLen {
			length = n.wire.MaxLen
			sc.note(errLong)
		}
		items = sc.take(length)
		size := n.elem.goType.Size()
		for i := range items {
			items[i] = n.elem.read(first.add(uintptr(i)*size), sc)
		}
	}
	return items
}

func (n *node) readMap(p Ptr, sc *scratch) []value {
	m := p.value(n.goType)
	if m.Len() == 0 {
		return nil
	}
	entries := sc.take(m.Len())[:0]
	c := n.cursors.Get().(*cursor)
	defer n.cursors.Put(c)
	var it reflect.MapIter
	for it.Reset(m); it.Next(); {
		c.load(&it)
		key, ok := n.readKey(c, sc)
		if !ok {
			sc.note(errKey)
			continue
		}
		pair := sc.take(2)
		pair[0], pair[1] = key, n.elem.read(c.elemAt, sc)
		sc.detach(n.elem.wire, &pair[1])
		entries = append(entries, value{items: pair})
	}
	// If two keys have the same encoding, sorting by element too makes sure that the same entry is kept
	// every time.
	slices.SortFunc(entries, compareValues)
	entries = slices.CompactFunc(entries, sameKey)
	if len(entries) > n.wire.MaxLen {
		entries = entries[:n.wire.MaxLen]
		sc.note(errCrowded)
	}
	return entries
}

// readKey reads a map's key. It refuses a key that had to be clamped or cut, which might then equal
// another key.
func (n *node) readKey(c *cursor, sc *scratch) (key value, ok bool) {
	earlier := sc.problem
	sc.problem = nil
	key = n.key.read(c.keyAt, sc)
	sc.detach(n.key.wire, &key)
	ok, sc.problem = sc.problem == nil, earlier
	return key, ok
}

// detach copies the byte arrays that v borrows from a cursor, before the cursor moves to the next
// entry.
func (sc *scratch) detach(t *Type, v *value) {
	switch t.Kind {
	case KindBytes:
		from := len(sc.bytes)
		sc.bytes = append(sc.bytes, v.text...)
		v.text = borrow(sc.bytes[from:])
	case KindStruct:
		for i := range v.items {
			sc.detach(&t.Members[i].Type, &v.items[i])
		}
	}
}

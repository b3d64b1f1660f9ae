package codec

import (
	"bytes"
	"reflect"
	"strings"
)

// Store writes every field of s to the struct at p.
//
// A slice, map or pointer that must change is replaced, never written through, so an earlier
// shallow copy of the struct keeps its values. Untagged fields of its elements carry over.
func (b *Binding) Store(p Ptr, s *State) {
	for i := range b.nodes {
		b.StoreField(p, s, i)
	}
}

func (b *Binding) stores(field int) bool {
	return b.nodes[field].goType != nil && (!b.readOnly || !b.Layout.Fields[field].Client)
}

// StoreField writes one field of a state to a struct.
func (b *Binding) StoreField(p Ptr, s *State, field int) {
	if !b.stores(field) {
		return
	}
	n, v := &b.nodes[field], s.get(b.Layout, field)
	if n.wire.Kind <= KindString {
		n.store(p, &v, nil)
		return
	}
	sc := scratches.Get().(*scratch)
	n.store(p, &v, sc)
	sc.reset()
	scratches.Put(sc)
}

// store writes v to the node's place in the struct or element at base.
func (n *node) store(base Ptr, v *value, sc *scratch) {
	if n.goType == nil {
		return
	}
	p := base.add(n.offset)
	switch kind := n.wire.Kind; {
	case kind == KindQuat:
		for i, x := range n.wire.quat(v.word) {
			n.vector[i].set(p, x)
		}
	case kind.isWord():
		p.put(n.number.size, n.wire.restore(n.number, v.word))
	case kind == KindString:
		*at[string](p) = v.text
	case kind == KindStruct:
		for i := range n.members {
			n.members[i].store(p, v.item(i), sc)
		}
	case n.array:
		data := n.bytesAt(p)
		clear(data[copy(data, v.text):])
	case n.holds(base, v, sc):
	case v.isZero():
		p.value(n.goType).SetZero()
	case kind == KindBytes:
		*at[[]byte](p) = []byte(v.text)
	default:
		old := p.value(n.goType)
		old.Set(n.build(old, v, sc))
	}
}

// build makes a new Go value equal to v, taking from old whatever does not travel.
func (n *node) build(old reflect.Value, v *value, sc *scratch) reflect.Value {
	switch n.wire.Kind {
	case KindOptional:
		made := reflect.New(n.goType.Elem())
		if !old.IsNil() {
			made.Elem().Set(old.Elem())
		}
		n.elem.store(pointee(made), &v.items[0], sc)
		return made
	case KindList:
		made := reflect.MakeSlice(n.goType, len(v.items), len(v.items))
		reflect.Copy(made, old)
		first, size := pointee(made), n.elem.goType.Size()
		for i := range v.items {
			n.elem.store(first.add(uintptr(i)*size), &v.items[i], sc)
		}
		return made
	case KindMap:
		return n.buildMap(old, v.items, sc)
	}
	made, err := n.unmarshal(v.text)
	if err != nil {
		// Binding.Decode has refused any such bytes from a peer, so the type cannot decode its own
		// output. The client that receives these bytes reports the error.
		return old
	}
	return made
}

func (n *node) buildMap(old reflect.Value, entries []value, sc *scratch) reflect.Value {
	made := reflect.MakeMapWithSize(n.goType, len(entries))
	c := n.cursors.Get().(*cursor)
	defer n.cursors.Put(c)
	for i := range entries {
		c.key.SetZero()
		n.key.store(c.keyAt, entries[i].key(), sc)
		if before := old.MapIndex(c.key); before.IsValid() {
			c.elem.Set(before)
		} else {
			c.elem.SetZero()
		}
		n.elem.store(c.elemAt, entries[i].elem(), sc)
		made.SetMapIndex(c.key, c.elem)
	}
	return made
}

// holds reports whether store would change nothing. That is stricter than the Go value quantizing to v:
// it must already be exactly the rounded value.
func (n *node) holds(base Ptr, v *value, sc *scratch) bool {
	if n.goType == nil {
		return true
	}
	p := base.add(n.offset)
	switch n.wire.Kind {
	case KindQuat:
		for i, x := range n.wire.quat(v.word) {
			if has := n.vector[i].get(p); has != x && (!n.vector[i].single || has != float64(float32(x))) {
				return false
			}
		}
		return true
	case KindString:
		return *at[string](p) == v.text
	case KindBytes:
		if n.array {
			return borrow(bytes.TrimRight(n.bytesAt(p), "\x00")) == strings.TrimRight(v.text, "\x00")
		}
		return borrow(n.bytesAt(p)) == v.text
	case KindBinary, KindMsgpack:
		text, err := n.marshal(p, sc)
		return err == nil && text == v.text
	case KindStruct:
		for i := range n.members {
			if !n.members[i].holds(p, v.item(i), sc) {
				return false
			}
		}
		return true
	case KindOptional:
		target := *at[Ptr](p)
		if target == (Ptr{}) {
			return v.isZero()
		}
		return !v.isZero() && n.elem.holds(target, &v.items[0], sc)
	case KindList:
		first, length := p.elements()
		same, size := length == len(v.items), n.elem.goType.Size()
		for i := 0; same && i < length; i++ {
			same = n.elem.holds(first.add(uintptr(i)*size), &v.items[i], sc)
		}
		return same
	case KindMap:
		return n.holdsMap(p.value(n.goType), v.items, sc)
	}
	return p.load(n.number.size) == n.wire.restore(n.number, v.word)
}

func (n *node) holdsMap(m reflect.Value, entries []value, sc *scratch) bool {
	if m.Len() != len(entries) {
		return false
	}
	c := n.cursors.Get().(*cursor)
	defer n.cursors.Put(c)
	var it reflect.MapIter
	for it.Reset(m); it.Next(); {
		c.load(&it)
		key, ok := n.readKey(c, sc)
		i, found := find(entries, &key)
		if !ok || !found || !n.elem.holds(c.elemAt, entries[i].elem(), sc) {
			return false
		}
	}
	return true
}

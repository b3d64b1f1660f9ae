package codec

import (
	"math"
	"reflect"
)

// This file is what step functions need. Both ends step unrounded values, so a client is told the exact
// numbers from time to time, and in between keeps its own for as long as they round to the server's.

// Number is the unrounded value of one axis of a position, or of one component of a field.
type Number struct {
	// Index is 0 to 2 for the axes, with the height last, and 3 + 4 × field + component for the rest.
	Index int
	Value float64
}

const (
	axisIndexes = 3
	// MaxNumberIndex is the highest Index in any layout.
	MaxNumberIndex = axisIndexes + 4*maxFields - 1
)

// components returns how many numbers a field has that are rounded or clamped on their way.
func (n *node) components() int {
	switch kind := n.wire.Kind; {
	case n.goType == nil:
	case kind == KindQuat:
		return 4
	case kind == KindInt || kind == KindFixed || kind == KindAngle:
		return 1
	}
	return 0
}

func (n *node) component(p Ptr, i int) float64 {
	if n.vector != nil {
		return n.vector[i].get(p.add(n.offset))
	}
	return n.number.toFloat(p.add(n.offset).load(n.number.size))
}

// Numbers appends the position of the struct at p, and every number that a viewer is sent rounded.
func (b *Binding) Numbers(into []float64, p Ptr, access Access) []float64 {
	position := b.Position(p)
	into = append(into, position[:]...)
	for i := range b.nodes {
		for c := 0; c < b.nodes[i].components() && b.Layout.Shows(i, access); c++ {
			into = append(into, b.nodes[i].component(p, c))
		}
	}
	return into
}

// Exact appends the numbers of the struct at p that a viewer would not get exactly from s and from a
// rounded position. It leaves out those that s or that position do not stand for, as after a change to
// a field that is sent once.
func (b *Binding) Exact(into []Number, p Ptr, s *State, rounded [3]float64, access Access) []Number {
	for i, a := range b.axes {
		if x := a.get(p); x != rounded[i] && math.Abs(x-rounded[i]) < b.Layout.Position.Step {
			into = append(into, Number{i, x})
		}
	}
	for i := range b.nodes {
		n := &b.nodes[i]
		if n.components() == 0 || b.Layout.slots[i].class&access == 0 {
			continue
		}
		sent := s.get(b.Layout, i)
		if word, _ := n.readWord(p); word != sent.word || n.holds(p, &sent, nil) {
			continue
		}
		for c := range n.components() {
			if x := n.component(p, c); x-x == 0 {
				into = append(into, Number{axisIndexes + 4*i + c, x})
			}
		}
	}
	return into
}

// SetExact writes numbers that Exact gave to the struct at p. It ignores those that the struct lacks.
func (b *Binding) SetExact(p Ptr, numbers []Number) {
	for _, x := range numbers {
		field, c := (x.Index-axisIndexes)/4, (x.Index-axisIndexes)%4
		switch {
		case x.Index < len(b.axes):
			b.axes[x.Index].set(p, x.Value)
		case x.Index < axisIndexes || field >= len(b.nodes) || c >= b.nodes[field].components():
		case b.nodes[field].vector != nil:
			b.nodes[field].vector[c].set(p.add(b.nodes[field].offset), x.Value)
		default:
			n := &b.nodes[field]
			p.add(n.offset).put(n.number.size, n.number.fromFloat(x.Value))
		}
	}
}

// Reconcile stores those fields of s to which the struct at p does not already round, and reports
// whether there were any.
func (b *Binding) Reconcile(p Ptr, s *State) (replaced bool) {
	sc := scratches.Get().(*scratch)
	defer scratches.Put(sc)
	for i := range b.nodes {
		held, sent := b.nodes[i].read(p, sc), s.get(b.Layout, i)
		if b.stores(i) && !held.equal(&sent) {
			b.StoreField(p, s, i)
			replaced = true
		}
		sc.reset()
	}
	return replaced
}

// StoreClasses is Store for some classes of field.
func (b *Binding) StoreClasses(p Ptr, s *State, classes Access) {
	for i, slot := range b.Layout.slots {
		if slot.class&classes != 0 {
			b.StoreField(p, s, i)
		}
	}
}

// StoreWords is Store for the fields that are a single number or quaternion.
func (b *Binding) StoreWords(p Ptr, s *State) {
	for i, slot := range b.Layout.slots {
		if slot.part < 0 {
			b.StoreField(p, s, i)
		}
	}
}

// StoreParts is Store for the other fields, of which Exact tells nothing.
func (b *Binding) StoreParts(p Ptr, s *State) {
	for i, slot := range b.Layout.slots {
		if slot.part >= 0 {
			b.StoreField(p, s, i)
		}
	}
}

// Unrounded returns the value that a smooth field has in the struct at p, given the state to which that
// rounds. It is within the field's range.
func (b *Binding) Unrounded(p Ptr, s *State, field int) Amount {
	n, rounded := &b.nodes[field], b.Layout.Amount(s, field)
	if n.components() == 0 {
		return rounded
	}
	var held Amount
	for c := range n.components() {
		held[c] = n.component(p, c)
		if held[c]-held[c] != 0 {
			return rounded
		}
	}
	return n.wire.Moved(rounded, n.wire.Between(rounded, held))
}

// Copy sets the position and the fields of one struct to those of another, unrounded. The two share
// nothing that a step could change.
func (b *Binding) Copy(to, from Ptr) {
	b.SetPosition(to, b.Position(from))
	sc := scratches.Get().(*scratch)
	for i := range b.nodes {
		b.nodes[i].copy(to, from, sc)
	}
	sc.reset()
	scratches.Put(sc)
}

func (n *node) copy(to, from Ptr, sc *scratch) {
	if n.goType == nil {
		return
	}
	target, source := to.add(n.offset).value(n.goType), from.add(n.offset).value(n.goType)
	switch kind := n.wire.Kind; {
	case kind <= KindString:
		target.Set(source)
	case kind.isText():
		v := n.read(from, sc)
		n.store(to, &v, sc)
	case kind == KindStruct:
		for i := range n.members {
			n.members[i].copy(to.add(n.offset), from.add(n.offset), sc)
		}
	case source.IsNil():
		target.SetZero()
	case kind == KindOptional:
		made := reflect.New(n.goType.Elem())
		n.elem.copy(pointee(made), pointee(source), sc)
		target.Set(made)
	case kind == KindList:
		made, size := reflect.MakeSlice(n.goType, source.Len(), source.Len()), n.elem.goType.Size()
		for i := range uintptr(source.Len()) {
			n.elem.copy(pointee(made).add(i*size), pointee(source).add(i*size), sc)
		}
		target.Set(made)
	default:
		target.Set(n.copyMap(source, sc))
	}
}

func (n *node) copyMap(source reflect.Value, sc *scratch) reflect.Value {
	made, elem := reflect.MakeMapWithSize(n.goType, source.Len()), reflect.New(n.goType.Elem())
	c := n.cursors.Get().(*cursor)
	defer n.cursors.Put(c)
	var it reflect.MapIter
	for it.Reset(source); it.Next(); {
		c.load(&it)
		elem.Elem().SetZero()
		n.elem.copy(pointee(elem), c.elemAt, sc)
		made.SetMapIndex(c.key, elem.Elem())
	}
	return made
}

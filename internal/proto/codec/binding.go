package codec

import (
	"reflect"
	"sync"
	"sync/atomic"
)

// Binding ties a Layout to a Go type.
type Binding struct {
	Layout *Layout

	nodes    []node // one for each field of Layout
	axes     vector // of the position, with the height last; empty if either side has none
	runs     []run
	seenSize int          // the bytes in all the runs
	flat     bool         // every field that can change is in a run with a size
	goType   reflect.Type // of a binding that is its own source
	source   *Binding     // as compiled, before any Bridge
	input    bool
	readOnly bool          // Store and Blend leave the client's fields alone
	reported []atomic.Bool // for each field
}

// node says where a value lies in Go's memory, and which Type it travels as.
type node struct {
	wire   *Type
	offset uintptr // from the start of the struct or element that holds it
	number number
	array  bool         // a byte array, not a slice
	goType reflect.Type // nil for a peer's field that the Go type lacks
	vector vector       // of a quaternion

	key, elem *node
	members   []node     // one for each of wire.Members
	cursors   *sync.Pool // of a map
}

// vector locates the floats of a position or a quaternion.
type vector []axis

type axis struct {
	offset uintptr
	single bool
}

func (a axis) get(p Ptr) float64 {
	if a.single {
		return float64(*at[float32](p.add(a.offset)))
	}
	return *at[float64](p.add(a.offset))
}

func (a axis) set(p Ptr, x float64) {
	if a.single {
		*at[float32](p.add(a.offset)) = float32(x)
	} else {
		*at[float64](p.add(a.offset)) = x
	}
}

// Position returns the position of the struct at p, with the height last. It is zero if the type
// has none.
func (b *Binding) Position(p Ptr) [3]float64 {
	x, y, z := b.Coordinates(p)
	return [3]float64{x, y, z}
}

// Coordinates is Position in registers, for the hot path.
func (b *Binding) Coordinates(p Ptr) (x, y, z float64) {
	switch a := b.axes; len(a) {
	case 2:
		return a[0].get(p), a[1].get(p), 0
	case 3:
		return a[0].get(p), a[1].get(p), a[2].get(p)
	}
	return 0, 0, 0
}

// SetPosition undoes Position.
func (b *Binding) SetPosition(p Ptr, v [3]float64) {
	for i, a := range b.axes {
		a.set(p, v[i])
	}
}

// Writable returns a binding of what the owning client writes, or nil if that is nothing. All its
// fields are public and have no rate.
func (b *Binding) Writable() *Binding {
	w := &Binding{Layout: &Layout{Name: b.Layout.Name}, goType: b.source.goType}
	if p := b.Layout.Position; p != nil && p.Client {
		w.Layout.Position, w.axes = p, b.axes
	}
	for i, f := range b.Layout.Fields {
		if f.Client {
			w.Layout.Fields = append(w.Layout.Fields, Field{Name: f.Name, Type: f.Type, Client: true, Smooth: f.Smooth})
			w.nodes = append(w.nodes, b.nodes[i])
		}
	}
	if w.nodes == nil && w.Layout.Position == nil {
		return nil
	}
	w.Layout.index()
	w.source = w
	return w.prepare()
}

// Unwritable returns a binding of the same layout whose Store and Blend leave alone the fields
// that the owning client writes. SetPosition still sets the position.
func (b *Binding) Unwritable() *Binding {
	u := *b
	u.readOnly = true
	return &u
}

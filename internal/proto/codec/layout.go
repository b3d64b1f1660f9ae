// Package codec turns a game's struct into bits and back.
//
// A Binding ties a Go type to a Layout, which describes the fields without any Go type. A field passes
// through Capture (struct to State), Encode, Decode, Apply (Update to State) and Store (State to
// struct). docs/tags.md lists the tags, and docs/protocol-fields.md the bits.
//
// Layouts and Bindings may be shared between goroutines. A State belongs to one Layout.
package codec

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// Limits on a layout.
const (
	maxFields    = 4096    // of a type or an element, with structs and arrays flattened
	maxTypes     = 1 << 15 // in a whole layout
	maxDepth     = 8       // of types within a field
	maxName      = 256
	maxGroups    = 10      // of a type's fields
	maxBytes     = 1 << 24 // the largest maxlen of a string or the like
	maxElements  = 1 << 20 // the largest maxlen of a list or map
	maxExact     = 1<<53 - 1
	maxSteps     = 1 << 48 // few enough that a float64 tells each from the next
	maxAngleBits = 24      // likewise for a float32
	maxQuatBits  = 20      // three components and an index fill a word
)

// Access is a set of classes of field. A viewer sees a field if their sets intersect.
type Access uint16

// The classes of field.
const (
	Public Access = 1 << iota
	Owner
	Team
	Marker // of a public field that markers have too
	firstGroup

	// Spare is no class of field, so a caller can give it a meaning of its own.
	Spare Access = 1 << 15

	All        = Spare - 1
	Restricted = All &^ (Public | Marker)
)

// Layout describes the replicated fields of a type.
type Layout struct {
	Name     string    `msgpack:"name"`
	Fields   []Field   `msgpack:"fields,omitempty"`
	Position *Position `msgpack:"position,omitempty"`

	slots                             []slot   // one for each field
	groups                            []string // by class, from firstGroup on
	parts                             int
	orientation                       int // the index of that field plus one, or 0
	valid                             bool
	refs, interns, restricted, smooth bool
}

// slot is what the hot paths need to know of a field.
type slot struct {
	class Access
	refs  bool
	part  int32 // index in State.parts, or -1 for a field that fits in a word
}

// Position describes the position, which is coded apart from the fields.
type Position struct {
	Name      string  `msgpack:"name"`
	Dims      int     `msgpack:"dims"`
	Step      float64 `msgpack:"step"`
	Tolerance float64 `msgpack:"tolerance,omitempty"`
	YUp       bool    `msgpack:"yup,omitempty"`
	Client    bool    `msgpack:"client,omitempty"`
}

// Field is a value that changes and travels as one.
type Field struct {
	Name   string  `msgpack:"name"` // a dotted path, such as "Gun.Ammo" or "Slots.2"
	Type   Type    `msgpack:"type"`
	Rate   float64 `msgpack:"rate,omitempty"`
	Once   bool    `msgpack:"once,omitempty"`
	Owner  bool    `msgpack:"owner,omitempty"`
	Team   bool    `msgpack:"team,omitempty"`
	Group  string  `msgpack:"group,omitempty"`
	Marker bool    `msgpack:"marker,omitempty"`
	Client bool    `msgpack:"client,omitempty"`
	Smooth bool    `msgpack:"smooth,omitempty"`
	// Orientation is set if it turns what is attached to the entity.
	Orientation bool `msgpack:"orientation,omitempty"`
}

// Member is a field of a struct that is an element, a key or optional.
type Member struct {
	Name string `msgpack:"name"`
	Type Type   `msgpack:"type"`
}

// Type says how a value is encoded. Its Kind decides which other fields matter.
type Type struct {
	Kind    Kind     `msgpack:"kind"`
	Bits    uint     `msgpack:"bits,omitempty"` // 0 on a number means a variable length
	Lo      int64    `msgpack:"lo,omitempty"`
	Hi      int64    `msgpack:"hi,omitempty"`
	Mul     float64  `msgpack:"mul,omitempty"` // a fixed-point k stands for k * Mul / Div
	Div     float64  `msgpack:"div,omitempty"`
	MaxLen  int      `msgpack:"maxlen,omitempty"`
	Padded  bool     `msgpack:"padded,omitempty"` // a byte array, sent without its trailing zeros
	Intern  bool     `msgpack:"intern,omitempty"`
	WFirst  bool     `msgpack:"wfirst,omitempty"` // a quaternion whose scalar part is first rather than last
	Key     *Type    `msgpack:"key,omitempty"`
	Elem    *Type    `msgpack:"elem,omitempty"`
	Members []Member `msgpack:"members,omitempty"`

	// These say whether the type, or any type within it, is a reference, is an interned string, or is
	// opaque. An opaque value is bytes that only the Go type can decode.
	refs, interns, opaque bool
}

// Kind is a way to encode a value. The numbers are part of the protocol.
type Kind uint8

// The kinds up to KindRef fit in a word.
const (
	KindBool Kind = iota + 1
	KindInt
	KindInt64
	KindUint64
	KindFloat32
	KindFloat64
	KindFixed
	KindAngle
	KindQuat
	KindRef
	KindString
	KindBytes
	KindBinary
	KindMsgpack
	KindOptional
	KindList
	KindMap
	KindStruct
)

var kindNames = [...]string{
	"", "bool", "integer", "int64", "uint64", "float32", "float64", "stepped number", "angle", "quaternion",
	"reference", "string", "byte string", "type with its own codec", "msgpack value", "pointer", "slice", "map", "struct",
}

func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindNames) {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return kindNames[k]
}

func (k Kind) isWord() bool       { return k <= KindRef }
func (k Kind) isNumber() bool     { return k >= KindInt && k <= KindAngle }
func (k Kind) isText() bool       { return k >= KindString && k <= KindMsgpack }
func (k Kind) isCollection() bool { return k == KindList || k == KindMap }
func (k Kind) blends() bool       { return k >= KindFloat32 && k <= KindQuat }

// Personal reports whether two viewers with the same Access can need different bits, because of
// references or interned strings.
func (l *Layout) Personal() bool { return l.refs || l.interns }

// CallsGame reports whether Capture can run the game's own code, such as a field's MarshalBinary.
func (l *Layout) CallsGame() bool {
	return slices.ContainsFunc(l.Fields, func(f Field) bool { return f.Type.opaque })
}

// HasRefs reports whether any field can hold a reference.
func (l *Layout) HasRefs() bool { return l.refs }

// HasCollections reports whether a field is a list or a map.
func (l *Layout) HasCollections() bool {
	return slices.ContainsFunc(l.Fields, func(f Field) bool { return f.Type.Kind.isCollection() })
}

// HasSmooth reports whether a field is tagged smooth.
func (l *Layout) HasSmooth() bool { return l.smooth }

// Validate checks a layout that came from a peer or a file and readies it. It must succeed before
// any other use, and the layout must not change afterwards.
func (l *Layout) Validate() error {
	if l.valid {
		return nil
	}
	if len(l.Name) > maxName || len(l.Fields) > maxFields {
		return fmt.Errorf("type %.64q: a type may have %d fields and a name of %d bytes at most", l.Name, maxFields, maxName)
	}
	if p := l.Position; p != nil {
		if len(p.Name) > maxName || p.Dims < 2 || p.Dims > 3 || !isScale(p.Step) || p.Tolerance != 0 && !isScale(p.Tolerance) {
			return fmt.Errorf("type %q, field %.64q: a position needs 2 or 3 axes, a positive step and no negative tolerance", l.Name, p.Name)
		}
	}
	var c checker
	names := map[string]bool{}
	for i := range l.Fields {
		f := &l.Fields[i]
		err := c.field(f, names)
		if err == nil && f.Orientation {
			err = l.checkOrientation(f, l.Fields[:i])
		}
		if err != nil {
			return fmt.Errorf("type %q, field %.64q: %w", l.Name, f.Name, err)
		}
	}
	l.index()
	return nil
}

// index derives the layout's tables from fields that have been checked.
func (l *Layout) index() {
	l.slots = make([]slot, len(l.Fields))
	for i := range l.Fields {
		f := &l.Fields[i]
		if f.Group != "" && l.Group(f.Group) == 0 {
			l.groups = append(l.groups, f.Group)
		}
		s := slot{class: l.classOf(f), refs: f.Type.refs, part: -1}
		if !f.Type.Kind.isWord() {
			s.part = int32(l.parts)
			l.parts++
		}
		l.slots[i] = s
		l.refs = l.refs || s.refs
		l.interns = l.interns || f.Type.interns
		l.restricted = l.restricted || s.restricted()
		l.smooth = l.smooth || f.Smooth
		if f.Orientation {
			l.orientation = i + 1
		}
	}
	l.valid = true
}

// Group returns the class of a named group of fields, or 0 if there is no such group.
func (l *Layout) Group(name string) Access {
	if i := slices.Index(l.groups, name); i >= 0 {
		return firstGroup << i
	}
	return 0
}

// Shows reports whether a viewer with the given access is sent a field.
func (l *Layout) Shows(field int, a Access) bool { return l.slots[field].class&a != 0 }

func (s slot) restricted() bool { return s.class&Public == 0 }

func (l *Layout) classOf(f *Field) Access {
	if f.Marker {
		return Public | Marker
	}
	a := l.Group(f.Group)
	if f.Owner {
		a |= Owner
	}
	if f.Team {
		a |= Team
	}
	return max(a, Public)
}

// isScale reports whether x is a valid step or scale factor: positive, and in a range where no product
// with it overflows.
func isScale(x float64) bool { return x >= 1e-30 && x <= 1e30 }

type checker struct {
	types  int
	groups []string
}

func (c *checker) field(f *Field, names map[string]bool) error {
	if f.Rate != 0 && !isScale(f.Rate) {
		return errors.New("the rate must be a positive number")
	}
	if f.Smooth && !f.Type.Kind.blends() {
		return fmt.Errorf("a %v cannot be smooth", f.Type.Kind)
	}
	if f.Type.Kind == KindStruct {
		return errors.New("a struct must be flattened into fields")
	}
	return errors.Join(c.audience(f), c.member(f.Name, &f.Type, names, 1))
}

func (c *checker) audience(f *Field) error {
	if f.Marker && (f.Owner || f.Team || f.Group != "") {
		return errors.New("a field tagged marker is sent to everyone who sees the entity, so it cannot be private; remove marker, or owner, team and group")
	}
	if f.Group != "" && !slices.Contains(c.groups, f.Group) {
		c.groups = append(c.groups, f.Group)
	}
	if len(c.groups) > maxGroups || len(f.Group) > maxName {
		return fmt.Errorf("a type may have %d groups, with names of %d bytes, at most; move some to a child entity", maxGroups, maxName)
	}
	return nil
}

func (c *checker) member(name string, t *Type, names map[string]bool, depth int) error {
	if name == "" || len(name) > maxName {
		return fmt.Errorf("a name must have 1 to %d bytes; choose another with name=", maxName)
	}
	if names[name] {
		return fmt.Errorf("two fields are called %q; rename one, or give it a name= option", name)
	}
	names[name] = true
	return c.check(t, depth)
}

// check validates a type. One of its rules is that every value takes at least one bit, which bounds
// what a decoder allocates. The element of a set is the exception, since its key takes a bit.
func (c *checker) check(t *Type, depth int) error {
	c.types++
	if c.types > maxTypes || depth > maxDepth {
		return fmt.Errorf("a type may have %d parts, nested %d deep, at most; make it simpler", maxTypes, maxDepth)
	}
	if t == nil {
		return errors.New("a key or element type is missing")
	}
	if !t.inBounds() {
		return fmt.Errorf("the description of a %v is unknown or out of bounds", t.Kind)
	}
	t.refs, t.interns, t.opaque = t.Kind == KindRef, t.Intern, t.Kind == KindBinary || t.Kind == KindMsgpack
	switch t.Kind {
	case KindOptional, KindList, KindMap:
		if t.Kind == KindMap {
			if err := c.check(t.Key, depth+1); err != nil {
				return err
			}
			t.include(t.Key)
			if t.Elem != nil && t.Elem.Kind == KindStruct && len(t.Elem.Members) == 0 {
				return nil
			}
		}
		if err := c.check(t.Elem, depth+1); err != nil {
			return err
		}
		t.include(t.Elem)
	case KindStruct:
		names := map[string]bool{}
		for i := range t.Members {
			m := &t.Members[i]
			if err := c.member(m.Name, &m.Type, names, depth+1); err != nil {
				return err
			}
			t.include(&m.Type)
		}
	}
	return nil
}

func (t *Type) include(inner *Type) {
	t.refs, t.interns, t.opaque = t.refs || inner.refs, t.interns || inner.interns, t.opaque || inner.opaque
}

func (t *Type) inBounds() bool {
	if t.Intern && t.Kind != KindString {
		return false
	}
	switch t.Kind {
	case KindBool, KindFloat32, KindFloat64, KindRef, KindOptional:
		return true
	case KindInt:
		return t.spans(maxExact)
	case KindFixed:
		return t.spans(maxSteps) && isScale(t.Mul) && isScale(t.Div)
	case KindInt64, KindUint64:
		return t.Bits == 0 || t.Bits == 64
	case KindAngle:
		return t.Bits >= 2 && t.Bits <= maxAngleBits
	case KindQuat:
		return t.Bits >= 4 && t.Bits <= maxQuatBits
	case KindString, KindBytes, KindBinary, KindMsgpack:
		return t.MaxLen >= 1 && t.MaxLen <= maxBytes && (!t.Padded || t.MaxLen <= math.MaxUint16)
	case KindList, KindMap:
		return t.MaxLen >= 1 && t.MaxLen <= maxElements
	case KindStruct:
		return len(t.Members) >= 1 && len(t.Members) <= maxFields
	}
	return false
}

func (t *Type) spans(limit int64) bool {
	return -limit <= t.Lo && t.Lo < t.Hi && t.Hi <= limit && (t.Bits == 0 || t.Bits == t.spanBits())
}

func (t *Type) spanBits() uint { return uint(bits.Len64(uint64(t.Hi - t.Lo))) }

package msgpack

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/reckon/reckon/netid"
)

// Shapes describes some types to another program, which may have other versions of them. A type is
// named by its index, so that it can contain itself.
type Shapes []Shape

// Shape describes how the values of one type travel.
type Shape struct {
	Kind   string   `msgpack:"kind"`
	Bits   int      `msgpack:"bits,omitempty"` // of an int or a uint
	Len    int      `msgpack:"len,omitempty"`  // of bytes or a list, if that is fixed
	Key    int      `msgpack:"key,omitempty"`
	Elem   int      `msgpack:"elem,omitempty"`
	Fields []Member `msgpack:"fields,omitempty"` // of a struct or a tuple

	// The rest is for generating types in other languages. Reading a value needs none of it.

	Name     string `msgpack:"name,omitempty"`     // of the Go type of a struct, a tuple, a list or a map, if that has one
	ID       bool   `msgpack:"id,omitempty"`       // the uint is an entity's ID, and so below 2^53
	Nullable bool   `msgpack:"nullable,omitempty"` // of the elements of a list or a map: see the function Nullable
}

// Member is a field of a Shape.
type Member struct {
	Name  string `msgpack:"name"`
	Alias string `msgpack:"alias,omitempty"`
	Shape int    `msgpack:"shape"`

	Nullable bool `msgpack:"nullable,omitempty"` // see the function Nullable
	Optional bool `msgpack:"optional,omitempty"` // a struct may be sent without it
}

// The kinds of Shape that forms alone do not give.
const (
	uintKind  = "uint"
	tupleKind = "tuple" // a struct that travels as an array
)

var kinds = [...]string{
	boolForm: "bool", intForm: "int", floatForm: "float", stringForm: "string", bytesForm: "bytes", timeForm: "time", listForm: "list",
	mapForm: "map", structForm: "struct", anyForm: "any", customForm: "any", binaryForm: "binary", textForm: "text",
}

// Describer builds Shapes, with one for each Go type. The zero value is ready.
type Describer struct {
	Shapes  Shapes
	indexes map[reflect.Type]int
}

// Add returns the index of a type's shape. CheckType must have accepted the type.
func (d *Describer) Add(t reflect.Type) int {
	p, _ := planOf(t)
	return d.add(p)
}

func (d *Describer) add(p *plan) int {
	for hops := 0; p.form == pointerForm && hops <= MaxDepth; hops++ {
		p = p.elem
	}
	t := p.goType
	if index, ok := d.indexes[t]; ok {
		return index
	}
	if d.indexes == nil {
		d.indexes = map[reflect.Type]int{}
	}
	index := len(d.Shapes)
	d.indexes[t], d.Shapes = index, append(d.Shapes, Shape{})
	s := Shape{Kind: kinds[p.form]}
	switch p.form {
	case intForm:
		s.Bits = t.Bits()
		if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
			s.Bits = 64 // the same on every processor
		}
		if t.Kind() >= reflect.Uint {
			s.Kind = uintKind
		}
		s.ID = t == reflect.TypeFor[netid.ID]()
	case listForm:
		s.Name, s.Elem, s.Nullable = nameOf(t), d.add(p.elem), Nullable(t.Elem())
	case mapForm:
		s.Name, s.Key, s.Elem, s.Nullable = nameOf(t), d.add(p.key), d.add(p.elem), Nullable(t.Elem())
	case structForm:
		s.Name = nameOf(t)
		for _, f := range p.fields {
			s.Fields = append(s.Fields, d.member(p, f))
		}
		if p.asArray {
			s.Kind = tupleKind
		}
	}
	if t.Kind() == reflect.Array && (p.form == listForm || p.form == bytesForm) {
		s.Len = t.Len()
	}
	d.Shapes[index] = s
	return index
}

func (d *Describer) member(of *plan, f *field) Member {
	m := Member{Name: f.name, Alias: f.alias, Shape: d.add(f.plan), Nullable: Nullable(f.goType)}
	// The zero struct has no such field if it is promoted through a pointer.
	_, err := reflect.Zero(of.goType).FieldByIndexErr(f.index)
	if of.asArray {
		m.Nullable = m.Nullable || err != nil
	} else {
		m.Optional = f.omitEmpty || err != nil
	}
	return m
}

// nameOf returns the name of a type, without any type arguments.
func nameOf(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return name
}

// Nullable reports whether a value of a type can travel as nil, where its shape does not say so as that
// of a slice or a map does. A pointer can, and so can a type whose own codec gives no bytes, which one
// of a fixed length, such as a UUID, is taken never to do. CheckType must have accepted the type.
func Nullable(t reflect.Type) bool {
	p, _ := planOf(t)
	return p.form == pointerForm || (p.form == binaryForm || p.form == textForm) && t.Kind() != reflect.Array
}

// Has reports whether an index names a shape.
func (all Shapes) Has(index int) bool { return index >= 0 && index < len(all) }

// Validate checks shapes that came from a peer or a file.
func (all Shapes) Validate() error {
	for _, s := range all {
		badField := slices.ContainsFunc(s.Fields, func(m Member) bool { return !all.Has(m.Shape) })
		if badField || !all.Has(s.Key) || !all.Has(s.Elem) || s.isInteger() && (s.Bits < 1 || s.Bits > 64) {
			return errors.New("the description of an event's type is malformed")
		}
	}
	return nil
}

func (s *Shape) isInteger() bool { return s.Kind == "int" || s.Kind == uintKind }
func (s *Shape) isString() bool  { return s.Kind == "string" || s.Kind == "bytes" }

func (s *Shape) String() string {
	switch {
	case s.isInteger():
		return fmt.Sprint(s.Kind, s.Bits)
	case s.Kind == "binary" || s.Kind == "text":
		return fmt.Sprintf("type with its own %s codec", s.Kind)
	case s.Len > 0:
		return fmt.Sprintf("%.16s of %d", s.Kind, s.Len)
	}
	return fmt.Sprintf("%.16s", s.Kind)
}

// field returns the member that a key of that name fills, or nil.
func (s *Shape) field(name string) *Member {
	if i := slices.IndexFunc(s.Fields, func(m Member) bool { return m.Name == name || m.Alias == name }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

// holds reports whether every number or length of o is one of s too.
func (s *Shape) holds(o *Shape) bool {
	if s.isInteger() {
		return s.Kind == o.Kind && s.Bits >= o.Bits || o.Kind == uintKind && s.Bits > o.Bits
	}
	return s.Len == 0 || o.Len > 0 && o.Len <= s.Len
}

// Comparison compares a client's types with the server's.
type Comparison struct {
	Own, Server Shapes
	// Wider is set once Compare has met a type of the client's with values that the server's lacks.
	Wider bool

	seen map[[2]int]bool
}

// Compare fails, naming the field, unless a type of the client's can hold every value of one of the
// server's. Fields that only one side has are no obstacle, unless they are all that a struct has.
func (c *Comparison) Compare(own, server int) error {
	c.seen = map[[2]int]bool{}
	return c.compare(own, server, 0)
}

func (c *Comparison) compare(ownIndex, serverIndex, depth int) error {
	pair := [2]int{ownIndex, serverIndex}
	if c.seen[pair] || depth > MaxDepth {
		return nil
	}
	c.seen[pair] = true
	own, server := &c.Own[ownIndex], &c.Server[serverIndex]
	alike := own.Kind == server.Kind || own.isInteger() && server.isInteger() || own.isString() && server.isString()
	switch {
	case own.Kind == "any" || server.Kind == "any":
		return nil
	case !alike || !own.holds(server) || own.Kind == tupleKind && len(own.Fields) != len(server.Fields):
		return fmt.Errorf("the server has %v where this client has %v", server, own)
	}
	c.Wider = c.Wider || !server.holds(own)
	switch own.Kind {
	case "map":
		if err := c.compare(own.Key, server.Key, depth+1); err != nil {
			return fmt.Errorf("its keys: %w", err)
		}
		return c.compare(own.Elem, server.Elem, depth+1)
	case "list":
		return c.compare(own.Elem, server.Elem, depth+1)
	}
	return c.compareFields(own, server, depth)
}

func (c *Comparison) compareFields(own, server *Shape, depth int) error {
	shared := len(own.Fields) == 0 || len(server.Fields) == 0
	for i, f := range own.Fields {
		other := server.field(f.Name)
		if own.Kind == tupleKind {
			other = &server.Fields[i]
		} else if other == nil && f.Alias != "" {
			other = server.field(f.Alias)
		}
		if other == nil {
			continue
		}
		shared = true
		if err := c.compare(f.Shape, other.Shape, depth+1); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	if !shared {
		return errors.New("the server's struct and this client's have no field in common")
	}
	return nil
}

// CheckRanges fails, naming the field, if a value that Marshal made has an integer or a length that a
// shape cannot hold.
func (all Shapes) CheckRanges(index int, data []byte) error {
	d := decoder{data: data}
	return all.checkRanges(&all[index], &d)
}

func (all Shapes) checkRanges(s *Shape, d *decoder) (err error) {
	h, _ := readHead(d.data)
	if length := max(h.text, h.count); s.Len > 0 && length > s.Len {
		return fmt.Errorf("a length of %d is too long for the server's %v", length, s)
	}
	if h.shape < arrayShape || s.Kind == "any" {
		if n, negative, whole := integer(d.next()); whole && s.isInteger() && !fitsInteger(n, negative, s.Bits, s.Kind != uintKind) {
			return fmt.Errorf("a number is out of range for the server's %v", s)
		}
		return nil
	}
	d.data = d.data[h.size:]
	for i := 0; i < h.count && err == nil; i++ {
		switch {
		case s.Kind == "struct" && h.shape == mapShape:
			key, _ := readHead(d.data)
			err = all.checkField(s.field(string(key.content(d.next()))), d)
			i++
		case s.Kind == tupleKind && i < len(s.Fields):
			err = all.checkField(&s.Fields[i], d)
		case s.Kind == "map" && i%2 == 0:
			err = all.checkRanges(&all[s.Key], d)
		case s.Kind == "map" || s.Kind == "list":
			err = all.checkRanges(&all[s.Elem], d)
		default:
			d.next()
		}
	}
	return err
}

func (all Shapes) checkField(f *Member, d *decoder) error {
	if f == nil {
		d.next()
		return nil
	}
	if err := all.checkRanges(&all[f.Shape], d); err != nil {
		return fmt.Errorf("field %.64s: %w", f.Name, err)
	}
	return nil
}

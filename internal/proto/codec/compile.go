package codec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Compile reads the tags of an entity's struct type.
func Compile(name string, t reflect.Type) (*Binding, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("type %q: %v is not a struct; define the entity as a struct with net tags", name, t)
	}
	c := newCompiler(name, t, false)
	return c.finish(c.fields(t, place{emit: c.addField}, options{}, false))
}

// CompileInput reads the type of an input, all of whose exported fields travel. A type that is
// not a struct or an array becomes one field, named "value".
func CompileInput(name string, t reflect.Type) (*Binding, error) {
	c := newCompiler(name, t, true)
	if t.Kind() == reflect.Struct && t.NumField() == 0 {
		return c.finish(nil)
	}
	return c.finish(c.flatten(t, place{emit: c.addField}, options{}))
}

type compiler struct {
	*Binding
	open    map[reflect.Type]bool // the containers being compiled
	written bool                  // the field being compiled is tagged client
}

// place is the compiler's position within the type that it is compiling.
type place struct {
	path    string // in Go, for errors
	name    string // on the wire, from the start of the entity or the element
	offset  uintptr
	element bool // within a slice, map or pointer
	emit    func(name string, n node, o options) error
}

func (p place) into(goName, wireName string, offset uintptr) place {
	p.path, p.name, p.offset = join(p.path, goName), join(p.name, wireName), p.offset+offset
	return p
}

func join(path, name string) string {
	if path == "" || name == "" {
		return path + name
	}
	return path + "." + name
}

// fieldError is an error that already names its field.
type fieldError struct {
	path string
	error
}

func (e fieldError) Unwrap() error { return e.error }

// wrapError adds the path of the field to an error, unless the error already names a field.
func (p place) wrapError(err error) error {
	if _, named := errors.AsType[fieldError](err); named || err == nil || p.path == "" {
		return err
	}
	return fieldError{p.path, err}
}

func newCompiler(name string, t reflect.Type, input bool) *compiler {
	return &compiler{Binding: &Binding{Layout: &Layout{Name: name}, input: input, goType: t}, open: map[reflect.Type]bool{}}
}

func (c *compiler) finish(err error) (*Binding, error) {
	b := c.Binding
	if e, ok := errors.AsType[fieldError](err); ok {
		return nil, fmt.Errorf("type %q (%v), field %s: %w", b.Layout.Name, c.goType, e.path, e.error)
	} else if err != nil {
		return nil, fmt.Errorf("type %q (%v): %w", b.Layout.Name, c.goType, err)
	}
	if err := b.Layout.Validate(); err != nil {
		return nil, err
	}
	b.source = b
	return b.prepare(), nil
}

var errTooMany = fmt.Errorf("there are more than %d fields, counting each element of an array; use a slice in place of a large array", maxFields)

func (c *compiler) addField(name string, n node, o options) error {
	if len(c.nodes) == maxFields {
		return errTooMany
	}
	f := Field{
		Name: name, Type: *n.wire,
		Once: o.flag("once"), Owner: o.flag("owner"), Team: o.flag("team"), Client: o.flag("client"),
		Smooth: n.wire.Kind.blends() && (n.number.float || n.vector != nil) && o.flag("smooth"),
	}
	f.Marker = o.flag("marker")
	if group := o.take("group"); group != nil {
		f.Group = group.text
	}
	f.Orientation = o.flag("orientation")
	if rate := o.take("rate"); rate != nil {
		f.Rate = rate.number
	}
	if f.Once && f.Client {
		return errors.New("a field tagged once is never sent again, so nobody would see what a client writes to it; remove once or client")
	}
	c.Layout.Fields, c.nodes = append(c.Layout.Fields, f), append(c.nodes, n)
	return nil
}

// flatten emits the values that make up a t: itself, unless it is a plain struct or array.
func (c *compiler) flatten(t reflect.Type, at place, o options) error {
	if o.flag("position") {
		return c.position(t, at, o)
	}
	n, err := c.leaf(t, at, o)
	switch {
	case err != nil:
		return err
	case n.wire != nil:
		n.goType, n.offset = t, at.offset
		return at.emit(cmp.Or(at.name, "value"), n, o)
	case t.Kind() == reflect.Array:
		if t.Len() == 0 || t.Elem().Size() == 0 {
			return fmt.Errorf("a %v holds nothing; remove the field's tag", t)
		}
		for i := range t.Len() {
			index := strconv.Itoa(i)
			if err := c.flatten(t.Elem(), at.into("", index, uintptr(i)*t.Elem().Size()), o); err != nil {
				return err
			}
		}
		return nil
	}
	emitted, emit := false, at.emit
	at.emit = func(name string, n node, o options) error {
		emitted = true
		return emit(name, n, o)
	}
	if err := c.fields(t, at, o, c.input || !hasTags(t)); err != nil {
		return err
	}
	if !emitted && !hasTags(t) {
		return fmt.Errorf("%v has no exported field to send; export one, give the type MarshalBinary and UnmarshalBinary methods, or tag the field `net:\"-\"`", t)
	}
	return nil
}

// fields emits the tagged fields of a struct, or all that are exported.
func (c *compiler) fields(t reflect.Type, at place, o options, all bool) error {
	for f := range t.Fields() {
		if err := c.field(f, at, o, all); err != nil {
			return at.into(f.Name, "", 0).wrapError(err)
		}
	}
	return nil
}

func (c *compiler) field(f reflect.StructField, outer place, inherited options, all bool) error {
	if omitted(f) {
		return nil
	}
	embedded := f.Anonymous && f.Type.Kind() == reflect.Struct
	switch {
	case tagged(f):
		if !f.IsExported() && !embedded {
			return errors.New("it has a net tag but is not exported; start its name with a capital, or remove the tag")
		}
	case embedded && (!all || !f.IsExported() && !isLeaf(f.Type)):
		return c.fields(f.Type, outer.into(f.Name, "", f.Offset), inherited, all)
	case f.Anonymous && f.Type.Kind() == reflect.Pointer && hasTags(f.Type.Elem()) && (!all || !f.IsExported()):
		return fmt.Errorf("the tagged fields of an embedded pointer would not be sent; embed %v itself, or tag the pointer `net:\"\"` or `net:\"-\"`", f.Type.Elem())
	case !all || !f.IsExported() && !embedded:
		return nil
	}
	own, err := parseTag(f)
	if err != nil {
		return err
	}
	if err := c.allow(own, outer); err != nil {
		return err
	}
	o, err := inherited.inherit(own)
	if err != nil {
		return err
	}
	name := f.Name
	if opt := own.take("name"); opt != nil {
		name = opt.text
	} else if embedded && !isLeaf(f.Type) && o.first("position", "quat") == "" {
		name = "" // its fields are promoted, as in Go
	}
	if err := c.flatten(f.Type, outer.into(f.Name, name, f.Offset), o); err != nil {
		return err
	}
	return own.checkUsed()
}

// allow refuses the options that are not valid at this place in the type.
func (c *compiler) allow(own options, at place) error {
	if name := own.first("position", "owner", "team", "group", "marker", "rate", "once", "intern", "client", "smooth", "orientation"); name != "" && c.input {
		return fmt.Errorf("%s has no meaning in an input; remove it", name)
	}
	if name := own.first("position", "owner", "team", "group", "marker", "rate", "once", "client", "smooth", "orientation"); name != "" && at.element {
		return fmt.Errorf("%s cannot be used inside a slice, map or pointer; move the option to the outer field, or this field out to the entity", name)
	}
	return nil
}

func (c *compiler) position(t reflect.Type, at place, o options) error {
	axes := vectorOf(t, at.offset)
	if len(axes) != 2 && len(axes) != 3 {
		return fmt.Errorf("a %v cannot be a position; use a struct or array of 2 or 3 floats, such as entity.Vec3", t)
	}
	if other := c.Layout.Position; other != nil {
		return fmt.Errorf("%s is already the position; remove position from one, and give it a step instead", other.Name)
	}
	if name := o.first("owner", "team", "group", "rate", "once"); name != "" {
		return fmt.Errorf("a position is always sent to everyone who sees the entity, at the entity's rate; remove %s from it or from the field around it", name)
	}
	if err := checkUntagged(t); err != nil {
		return err
	}
	p := &Position{Name: at.name, Dims: len(axes), Step: defaultPositionStep, Client: o.flag("client")}
	if step := o.take("step"); step != nil {
		p.Step = step.number
	}
	if tolerance := o.take("tolerance"); tolerance != nil {
		p.Tolerance = tolerance.number
	}
	if p.Dims == 3 && o.flag("up") {
		if !slices.Contains([]string{"y", "z"}, strings.ToLower(o["up"].text)) {
			return fmt.Errorf("up=%s is not an axis that can point up; write up=y or up=z", o["up"].text)
		}
		p.YUp = strings.EqualFold(o["up"].text, "y")
		if p.YUp {
			axes[1], axes[2] = axes[2], axes[1]
		}
	}
	c.Layout.Position, c.axes = p, axes
	return nil
}

// vectorOf locates the floats of a struct or short array that holds nothing else.
func vectorOf(t reflect.Type, offset uintptr) (v vector) {
	switch t.Kind() {
	case reflect.Float32, reflect.Float64:
		return vector{{offset, t.Kind() == reflect.Float32}}
	case reflect.Array:
		for i := 0; i < t.Len() && t.Len() <= 4; i++ {
			v = append(v, vectorOf(t.Elem(), offset+uintptr(i)*t.Elem().Size())...)
		}
	case reflect.Struct:
		for f := range t.Fields() {
			inner := vectorOf(f.Type, offset+f.Offset)
			if inner == nil {
				return nil
			}
			v = append(v, inner...)
		}
	}
	return v
}

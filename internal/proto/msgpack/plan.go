package msgpack

import (
	"encoding"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// form is how values of a type travel.
type form uint8

const (
	boolForm form = iota
	intForm
	floatForm
	stringForm
	bytesForm
	timeForm
	listForm
	mapForm
	structForm
	pointerForm
	anyForm
	// The rest go through the type's own methods.
	customForm
	binaryForm
	textForm
)

// plan says how to encode and decode one Go type.
type plan struct {
	goType    reflect.Type
	form      form
	key, elem *plan
	fields    []*field          // of a struct, in order
	named     map[string]*field // by name and by alias
	asArray   bool              // the struct travels as an array of its fields
}

var plans sync.Map // reflect.Type to *plan

// CheckType reports why values of a type would not arrive as they were sent, or would carry a
// field that its net tag keeps from some or all clients.
func CheckType(t reflect.Type) error {
	_, err := planOf(t)
	return err
}

// Opaque reports whether values of t encode and decode through methods of their own.
func Opaque(t reflect.Type) bool {
	_, ok := codecOf(t)
	return ok
}

func planOf(t reflect.Type) (*plan, error) {
	if p, ok := plans.Load(t); ok {
		return p.(*plan), nil
	}
	p, err := planner{}.plan(t)
	if err == nil {
		plans.Store(t, p)
	}
	return p, err
}

// planner holds the plans that have been begun, so that a type can contain itself.
type planner map[reflect.Type]*plan

func (begun planner) plan(t reflect.Type) (p *plan, err error) {
	if p := begun[t]; p != nil {
		return p, nil
	}
	p = &plan{goType: t}
	begun[t] = p
	if form, ok := codecOf(t); ok {
		p.form = form
		return p, nil
	}
	if err := checkUnusedCodec(t); err != nil {
		return nil, err
	}
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		p.form = boolForm
	case kind >= reflect.Int && kind <= reflect.Uint64:
		p.form = intForm
	case kind == reflect.Float32 || kind == reflect.Float64:
		p.form = floatForm
	case kind == reflect.String:
		p.form = stringForm
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		p.form = bytesForm
	case kind == reflect.Slice || kind == reflect.Array:
		p.form = listForm
		p.elem, err = begun.plan(t.Elem())
	case kind == reflect.Pointer:
		p.form = pointerForm
		p.elem, err = begun.plan(t.Elem())
	case kind == reflect.Map:
		p.form = mapForm
		p.key, err = begun.plan(t.Key())
		if err == nil {
			p.elem, err = begun.plan(t.Elem())
		}
	case kind == reflect.Struct:
		p.form = structForm
		err = begun.planFields(p)
	case kind == reflect.Interface && t.NumMethod() == 0:
		p.form = anyForm
	case kind == reflect.Interface:
		err = fmt.Errorf("the receiver could not tell what a %v holds: use a concrete type", t)
	default:
		err = fmt.Errorf("msgpack cannot carry a %v", t)
	}
	return p, err
}

// ownCodec is a pair of methods by which a type can encode and decode itself.
type ownCodec struct {
	form               form
	encoders, decoders []reflect.Type // any one of each will do
}

// ownCodecs is in order of preference.
var ownCodecs = []ownCodec{
	{
		customForm,
		[]reflect.Type{reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.Marshaler]()},
		[]reflect.Type{reflect.TypeFor[msgpack.CustomDecoder](), reflect.TypeFor[msgpack.Unmarshaler]()},
	},
	{
		binaryForm,
		[]reflect.Type{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryAppender]()},
		[]reflect.Type{reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	},
	{
		textForm,
		[]reflect.Type{reflect.TypeFor[encoding.TextMarshaler]()},
		[]reflect.Type{reflect.TypeFor[encoding.TextUnmarshaler]()},
	},
}

// codecOf returns the form of a type that can both encode and decode itself. Methods that a struct
// may have from an embedded field do not count, since they would lose its other fields.
func codecOf(t reflect.Type) (form, bool) {
	if t == reflect.TypeFor[time.Time]() {
		return timeForm, true
	}
	for _, c := range ownCodecs {
		if !isIndirect(t) && c.isOn(t) && c.embeddedIn(t) == nil {
			return c.form, true
		}
	}
	return 0, false
}

// isIndirect reports whether the methods of t are those of a value that it may or may not hold.
func isIndirect(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface
}

func (c ownCodec) isOn(t reflect.Type) bool {
	return implementsAny(t, c.encoders) && implementsAny(t, c.decoders)
}

// embeddedIn returns an embedded field that has a method of the codec, unless that field is all that
// the struct holds.
func (c ownCodec) embeddedIn(t reflect.Type) *reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		if !f.Anonymous || !implementsAny(f.Type, c.encoders) && !implementsAny(f.Type, c.decoders) {
			continue
		}
		if t.NumField() > 1 || isIndirect(f.Type) || c.embeddedIn(f.Type) != nil {
			return &f
		}
	}
	return nil
}

func implementsAny(t reflect.Type, interfaces []reflect.Type) bool {
	for _, i := range interfaces {
		if t.Implements(i) || reflect.PointerTo(t).Implements(i) {
			return true
		}
	}
	return false
}

// checkUnusedCodec refuses a type that is to travel without its methods, if the game may be counting
// on them.
func checkUnusedCodec(t reflect.Type) error {
	if isIndirect(t) {
		return nil
	}
	for _, c := range ownCodecs {
		embedded := c.embeddedIn(t)
		switch {
		case embedded != nil && c.isOn(t) && hasUnexported(t):
			// Reflection cannot tell whether the methods are the struct's own, and carry those fields.
			return fmt.Errorf("%v has unexported fields, and embeds %v, which has its own marshalling methods: give the embedded field a name", t, embedded.Type)
		case embedded == nil && c.form == customForm && implementsAny(t, c.encoders) != implementsAny(t, c.decoders):
			return fmt.Errorf("%v has a msgpack method for one direction only: give it both MarshalMsgpack and UnmarshalMsgpack, or neither", t)
		}
	}
	return nil
}

func hasUnexported(t reflect.Type) bool {
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous && f.Type.Size() > 0 && tagOf(f).Name != "-" {
			return true
		}
	}
	return false
}

package codec

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"reflect"
	"slices"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/netid"
)

var (
	refGoType  = reflect.TypeFor[netid.ID]()
	byteGoType = reflect.TypeFor[byte]()
)

// entityPackage is the import path of package entity, which sits beside netid.
var entityPackage = path.Join(path.Dir(refGoType.PkgPath()), "entity")

// isEntityQuat reports whether t is entity.Quat, which is a rotation without the quat option. The
// type is recognised by its name, because package entity imports this one.
func isEntityQuat(t reflect.Type) bool { return t.Name() == "Quat" && t.PkgPath() == entityPackage }

// leaf compiles a type that travels as one value. For a struct or array that is to be flattened,
// the node has no wire type.
func (c *compiler) leaf(t reflect.Type, at place, o options) (n node, err error) {
	if !at.element {
		c.written = o["client"] != nil
	}
	kind := t.Kind()
	raw := (kind == reflect.Slice || kind == reflect.Array) && t.Elem() == byteGoType && o.first("min", "max", "step", "bits") == ""
	switch {
	case t == refGoType:
		n.wire, n.number = &Type{Kind: KindRef}, numberOf(t)
	case isEntityQuat(t) || o["quat"] != nil && isQuat(t):
		o.take("quat")
		n.vector = vectorOf(t, 0)
		err = checkUntagged(t)
		if err == nil {
			n.wire, err = quatType(t, o)
		}
	case ownsCodec(t):
		if EmbedsBinary(t) {
			return n, fmt.Errorf("%v embeds a type that has its own marshalling methods, which would leave its other fields unsent; give the embedded field a name", t)
		}
		err = c.checkOpaque(t, false)
		if err == nil {
			n.wire, err = c.sizedType(KindBinary, o)
		}
	case needsMsgpack(t):
		return c.msgpack(t, o)
	case kind == reflect.Bool:
		n.wire, n.number = &Type{Kind: KindBool}, numberOf(t)
	case kind >= reflect.Int && kind <= reflect.Float64 && kind != reflect.Uintptr:
		n.number = numberOf(t)
		n.wire, err = numberType(t, o)
	case kind == reflect.String:
		n.wire, err = c.sizedType(KindString, o)
	case raw && kind == reflect.Slice:
		n.wire, err = c.sizedType(KindBytes, o)
	case raw && t.Len() > math.MaxUint16:
		err = fmt.Errorf("a byte array may have %d bytes at most; use a slice", math.MaxUint16)
	case raw && t.Len() > 0:
		n.wire, n.array = &Type{Kind: KindBytes, MaxLen: t.Len(), Padded: true}, true
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		return c.containerOrMsgpack(t, at, o)
	case kind != reflect.Struct && kind != reflect.Array:
		err = unsendable(t)
	}
	return n, err
}

func unsendable(t reflect.Type) error {
	return fmt.Errorf("a %v cannot be sent; use a type that holds plain data, or tag the field `net:\"-\"`", t)
}

func (c *compiler) msgpack(t reflect.Type, o options) (n node, err error) {
	err = cmp.Or(c.checkOpaque(t, true), msgpack.CheckType(t))
	if err == nil {
		n.wire, err = c.sizedType(KindMsgpack, o)
	}
	return n, err
}

// recursion is the error that returns the compiler to a slice, map or pointer that turned out to
// contain itself, so that it can be sent as msgpack instead.
type recursion struct{ to reflect.Type }

func (r recursion) Error() string { return r.to.String() + " contains itself" }

func (c *compiler) containerOrMsgpack(t reflect.Type, at place, o options) (node, error) {
	if c.open[t] {
		return node{}, recursion{t}
	}
	c.open[t] = true
	defer delete(c.open, t)
	n, err := c.container(t, at, o)
	if errors.Is(err, recursion{t}) {
		return c.msgpack(t, o)
	}
	return n, err
}

func (c *compiler) container(t reflect.Type, at place, o options) (n node, err error) {
	inner := o.without("owner", "team", "group", "marker", "rate", "once", "client", "smooth")
	switch t.Kind() {
	case reflect.Pointer:
		n.wire = &Type{Kind: KindOptional}
	case reflect.Slice:
		n.wire, err = c.sizedType(KindList, o)
		delete(inner, "maxlen")
	default:
		if err := checkKey(t.Key()); err != nil {
			return n, err
		}
		keyOptions := options{}
		if o["intern"] != nil {
			keyOptions["intern"] = o["intern"]
		}
		n.key, err = c.element(t.Key(), at, keyOptions)
		if err != nil {
			return n, err
		}
		n.wire, err = c.sizedType(KindMap, o)
		if err == nil {
			n.wire.Key, n.cursors = n.key.wire, newCursors(t)
		}
		delete(inner, "maxlen")
	}
	if err != nil {
		return n, err
	}
	if elem := t.Elem(); t.Kind() == reflect.Map && elem.Kind() == reflect.Struct && elem.NumField() == 0 {
		n.elem = &node{wire: &Type{Kind: KindStruct}, goType: elem}
	} else {
		n.elem, err = c.element(elem, at, inner)
	}
	if err != nil {
		return n, err
	}
	n.wire.Elem = n.elem.wire
	return n, nil
}

// element compiles what a slice, map or pointer holds.
func (c *compiler) element(t reflect.Type, outer place, o options) (*node, error) {
	at := place{path: outer.path, element: true}
	if n, err := c.leaf(t, at, o); err != nil || n.wire != nil {
		n.goType = t
		return &n, err
	}
	whole := &node{wire: &Type{Kind: KindStruct}, goType: t}
	at.emit = func(name string, n node, _ options) error {
		if len(whole.members) == maxFields {
			return errTooMany
		}
		whole.members = append(whole.members, n)
		whole.wire.Members = append(whole.wire.Members, Member{name, *n.wire})
		return nil
	}
	return whole, c.flatten(t, at, o)
}

func isQuat(t reflect.Type) bool {
	return len(vectorOf(t, 0)) == 4
}

// ownsCodec reports whether t is sent through its own binary methods. A struct with net tags is not,
// because the methods would also send its untagged fields.
func ownsCodec(t reflect.Type) bool { return HasBinary(t) && !hasTags(t) }

func isLeaf(t reflect.Type) bool { return isEntityQuat(t) || ownsCodec(t) || needsMsgpack(t) }

// hasTags reports whether t is a struct that chooses which of its fields travel.
func hasTags(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if tagged(f) || f.Anonymous && !omitted(f) && hasTags(f.Type) {
			return true
		}
	}
	return false
}

// needsMsgpack reports whether t has no packed form: it is an interface, or a
// struct that only its methods can read.
func needsMsgpack(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Map:
		return t.Key().Kind() == reflect.Interface
	case reflect.Struct:
		return msgpack.Opaque(t) && !hasTags(t) && !slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
			return f.IsExported() && !f.Anonymous
		})
	}
	return false
}

// checkOpaque refuses what cannot work within a value that is sent as opaque bytes, such as net tags
// and references.
func (c *compiler) checkOpaque(t reflect.Type, asMsgpack bool) error {
	how := "through its own marshalling methods"
	if asMsgpack {
		how = "as msgpack"
	}
	type visit struct {
		reflect.Type
		packed bool
	}
	seen := map[visit]bool{}
	var walk func(inner reflect.Type, packed bool) error
	walk = func(inner reflect.Type, packed bool) error {
		packed = packed && !msgpack.Opaque(inner)
		if seen[visit{inner, packed}] {
			return nil
		}
		seen[visit{inner, packed}] = true
		switch kind := inner.Kind(); {
		case inner == refGoType && !c.input:
			return fmt.Errorf("%v is sent %s, so the netid.ID in it could not be hidden from those who do not see its target; move the reference to a field of its own", t, how)
		case kind == reflect.Map:
			return cmp.Or(walk(inner.Key(), packed), walk(inner.Elem(), packed))
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array:
			return walk(inner.Elem(), packed)
		case kind == reflect.Struct:
			sent := inner.NumField() == 0
			for f := range inner.Fields() {
				if packed && (!f.IsExported() && !f.Anonymous || f.Tag.Get("msgpack") == "-") {
					continue
				}
				if tagged(f) || packed && omitted(f) {
					return fmt.Errorf("%v is sent %s, so the net tag on %v.%s would have no effect; remove that tag, or move the field out", t, how, inner, f.Name)
				}
				if omitted(f) {
					continue
				}
				if err := walk(f.Type, packed); err != nil {
					return err
				}
				sent = true
			}
			if packed && !sent {
				return fmt.Errorf("%v has no exported field to send; export one", inner)
			}
		case !packed:
		case kind == reflect.Interface && inner.NumMethod() > 0:
			return fmt.Errorf("a client cannot tell which type to make for a %v; use a concrete type, or any", inner)
		case kind == reflect.Chan || kind == reflect.Func || kind == reflect.UnsafePointer || kind >= reflect.Uintptr && kind <= reflect.Complex128 && !numberOf(inner).float:
			return unsendable(inner)
		}
		return nil
	}
	return walk(t, asMsgpack)
}

// checkUntagged refuses tags on the components of a position or a quaternion.
func checkUntagged(t reflect.Type) error {
	if hasTags(t) {
		return fmt.Errorf("%v is sent whole, so the net tags inside it would have no effect; remove them", t)
	}
	return nil
}

// checkKey refuses the types of map key for which two distinct keys could be equal on arrival.
func checkKey(t reflect.Type) error {
	switch kind := t.Kind(); {
	case ownsCodec(t):
	case kind == reflect.Pointer || kind == reflect.Interface || isEntityQuat(t):
		return fmt.Errorf("a %v cannot be part of a map's key; use numbers, strings or netid.IDs", t)
	case kind == reflect.Array:
		return checkKey(t.Elem())
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if !f.IsExported() || tagged(f) || omitted(f) {
				return errors.New("a map's key must be sent whole; export all the fields of " + t.String() + " and remove their net tags")
			}
			if err := checkKey(f.Type); err != nil {
				return err
			}
		}
	}
	return nil
}

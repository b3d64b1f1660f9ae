package codec

import (
	"encoding"
	"fmt"
	"reflect"
)

// HasBinary reports whether t has methods both to encode and to decode itself.
func HasBinary(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) &&
		(p.Implements(reflect.TypeFor[encoding.BinaryAppender]()) || p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()))
}

// EmbedsBinary reports whether t may have inherited its binary methods from an embedded field. Those
// methods would encode that field alone, and lose the others.
func EmbedsBinary(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if !f.Anonymous {
			continue
		}
		if f.Type.Kind() == reflect.Pointer && HasBinary(f.Type.Elem()) ||
			HasBinary(f.Type) && (t.NumField() > 1 || EmbedsBinary(f.Type)) {
			return true
		}
	}
	return false
}

// AppendBinary appends the encoding of the addressable v, for whose type HasBinary holds.
func AppendBinary(dst []byte, v reflect.Value) (data []byte, err error) {
	defer catch(&err)
	pointer := v.Addr().Interface()
	if a, ok := pointer.(encoding.BinaryAppender); ok {
		return a.AppendBinary(dst)
	}
	data, err = pointer.(encoding.BinaryMarshaler).MarshalBinary()
	return append(dst, data...), err
}

// UnmarshalBinary undoes AppendBinary.
func UnmarshalBinary(data []byte, v reflect.Value) (err error) {
	defer catch(&err)
	return v.Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(data)
}

func catch(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("the type's own marshalling method panicked: %v", r)
	}
}

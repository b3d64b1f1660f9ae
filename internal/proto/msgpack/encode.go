package msgpack

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// encoder is passed down by value, so its fields describe the place of the value being written.
type encoder struct {
	*msgpack.Encoder
	depth int  // counts pointers and interfaces too, so it only detects cycles: Check has the exact limit
	loose bool // the receiver decodes into an interface
}

// dynamic writes a value whose type is known only now.
func (e encoder) dynamic(v reflect.Value) error {
	if !v.IsValid() {
		return e.EncodeNil()
	}
	p, err := planOf(v.Type())
	if err != nil {
		return err
	}
	return e.encode(p, v)
}

func (e encoder) encode(p *plan, v reflect.Value) error {
	e.depth++
	if e.depth > 4*MaxDepth {
		return deeperThan(MaxDepth)
	}
	if kind := v.Kind(); (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil() {
		return e.EncodeNil()
	}
	switch p.form {
	case boolForm:
		return e.EncodeBool(v.Bool())
	case intForm:
		if v.CanInt() {
			return e.EncodeInt(v.Int())
		}
		return e.EncodeUint(v.Uint())
	case floatForm:
		if v.Kind() == reflect.Float32 {
			return e.EncodeFloat32(float32(v.Float()))
		}
		return e.EncodeFloat64(v.Float())
	case stringForm:
		return e.EncodeString(v.String())
	case bytesForm:
		return e.EncodeBytes(addressable(v).Bytes())
	case timeForm:
		return e.EncodeTime(v.Interface().(time.Time))
	case listForm:
		err := e.EncodeArrayLen(v.Len())
		for i := 0; i < v.Len() && err == nil; i++ {
			err = e.encode(p.elem, v.Index(i))
		}
		return err
	case mapForm:
		return e.encodeMap(p, v)
	case structForm:
		return e.encodeStruct(p, v)
	case pointerForm:
		return e.encode(p.elem, v.Elem())
	case anyForm:
		e.loose = true
		return e.dynamic(v.Elem())
	}
	return e.encodeOwn(p.form, addressable(v).Addr().Interface())
}

// addressable returns v, or else a copy on which methods with pointer receivers can be called.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func (e encoder) encodeMap(p *plan, v reflect.Value) error {
	if err := e.EncodeMapLen(v.Len()); err != nil {
		return err
	}
	for key, elem := range v.Seq2() {
		if (e.loose || p.key.form == anyForm) && !isLooseKey(key) {
			return fmt.Errorf("msgpack: in an interface, the keys of a %v could not be decoded by the receiver: use numbers or strings", v.Type())
		}
		if err := cmp.Or(e.encode(p.key, key), e.encode(p.elem, elem)); err != nil {
			return err
		}
	}
	return nil
}

// isLooseKey reports whether a key can still be one after it is decoded into an interface.
func isLooseKey(key reflect.Value) bool {
	if key.Kind() == reflect.Interface {
		key = key.Elem()
	}
	if !key.IsValid() {
		return true
	}
	p, err := planOf(key.Type())
	return err == nil && (p.form <= stringForm || p.form == timeForm || p.form == customForm)
}

func (e encoder) encodeStruct(p *plan, v reflect.Value) (err error) {
	if p.asArray {
		err = e.EncodeArrayLen(len(p.fields))
	} else {
		err = e.EncodeMapLen(p.countSent(v))
	}
	for _, f := range p.fields {
		value, sent := f.in(v)
		switch {
		case err != nil:
			return err
		case p.asArray && !value.IsValid():
			err = e.EncodeNil()
		case p.asArray:
			err = e.encode(f.plan, value)
		case sent:
			err = cmp.Or(e.EncodeString(f.name), e.encode(f.plan, value))
		}
	}
	return err
}

func (p *plan) countSent(v reflect.Value) (count int) {
	for _, f := range p.fields {
		if _, sent := f.in(v); sent {
			count++
		}
	}
	return count
}

// in returns the field's value in a struct, and whether it is sent. The value is invalid if an
// embedded pointer on the way is nil.
func (f *field) in(v reflect.Value) (value reflect.Value, sent bool) {
	value, err := v.FieldByIndexErr(f.index)
	return value, err == nil && (!f.omitEmpty || !f.isEmpty(value))
}

func (p *plan) isEmpty(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case kind == reflect.Slice || kind == reflect.Map || kind == reflect.Array:
		return v.Len() == 0
	case p.form == structForm:
		return p.countSent(v) == 0
	}
	return v.IsZero()
}

// encodeOwn writes a value through the methods of the pointer to it.
func (e encoder) encodeOwn(form form, pointer any) (err error) {
	var data []byte
	switch form {
	case customForm:
		if own, ok := pointer.(msgpack.CustomEncoder); ok {
			return own.EncodeMsgpack(e.Encoder)
		}
		data, err = pointer.(msgpack.Marshaler).MarshalMsgpack()
		return cmp.Or(err, msgpack.RawMessage(data).EncodeMsgpack(e.Encoder))
	case binaryForm:
		if own, ok := pointer.(encoding.BinaryMarshaler); ok {
			data, err = own.MarshalBinary()
		} else {
			data, err = pointer.(encoding.BinaryAppender).AppendBinary([]byte{})
		}
	default:
		data, err = pointer.(encoding.TextMarshaler).MarshalText()
	}
	return cmp.Or(err, e.EncodeBytes(data))
}

package conformance

import (
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"

	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/netid"
)

// notateID returns an ID as a result has it, where those of stand-ins count down from -1.
func notateID(id netid.ID) int64 {
	if id >= mirror.FirstStandIn {
		return -1 - int64(id-mirror.FirstStandIn)
	}
	return int64(id)
}

// notate returns a value, or what it points to, as the README writes it.
func notate(value any) any { return notateValue(reflect.ValueOf(value)) }

func notateValue(v reflect.Value) any {
	switch v.Kind() {
	case reflect.Bool:
		return v.Bool()
	case reflect.String:
		return v.String()
	case reflect.Float32, reflect.Float64:
		return v.Float()
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return nil
		}
		if v.Kind() == reflect.Interface && v.Elem().CanInt() { // msgpack's are small, whatever their type
			return float64(v.Elem().Int())
		}
		return notateValue(v.Elem())
	case reflect.Struct:
		return notateStruct(v)
	case reflect.Slice, reflect.Array:
		return notateList(v)
	case reflect.Map:
		return notateMap(v)
	}
	switch {
	case v.Type() == reflect.TypeFor[int64]() || v.Type() == reflect.TypeFor[uint64]():
		return fmt.Sprint(v)
	case v.CanInt():
		return float64(v.Int())
	}
	return float64(v.Uint())
}

func notateStruct(v reflect.Value) any {
	if v.NumField() == 0 { // an element of a set
		return true
	}
	if !v.Field(0).CanInterface() {
		data, err := v.Interface().(encoding.BinaryMarshaler).MarshalBinary()
		must(err)
		return hex.EncodeToString(data)
	}
	fields := make([]any, 0, v.NumField())
	for i := range v.NumField() {
		if field := v.Field(i); field.CanInterface() {
			fields = append(fields, notateValue(field))
		}
	}
	return fields
}

func notateList(v reflect.Value) any {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		return hex.EncodeToString(v.Bytes())
	}
	items := make([]any, v.Len())
	for i := range items {
		items[i] = notateValue(v.Index(i))
	}
	return items
}

func notateMap(v reflect.Value) any {
	entries := map[string]any{}
	for key, value := range v.Seq2() {
		name := fmt.Sprint(key)
		if c, ok := key.Interface().(cell); ok {
			name = fmt.Sprint(c.Col, ",", c.Row)
		}
		entries[name] = notateValue(value)
	}
	return entries
}

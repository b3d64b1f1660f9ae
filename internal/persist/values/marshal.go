package values

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/reckon/reckon/internal/proto/codec"
)

var (
	errCycle = errors.New("its pointers form a cycle; refer to entities by netid.ID, " + leaveOut)
	errDeep  = fmt.Errorf("it is nested more than %d deep; keep long chains in a slice, %s", maxDepth, leaveOut)
	errLarge = fmt.Errorf("the state is larger than %d MiB; make it smaller, %s", maxSize>>20, leaveOut)
)

// Marshal encodes what pointer points to. Equal states give equal bytes.
func Marshal(pointer any) ([]byte, error) {
	v, err := target(pointer)
	if err != nil {
		return nil, err
	}
	w := writer{open: map[visit]bool{}}
	w.buf.WriteByte(version)
	w.enc = msgpack.NewEncoder(&w.buf)
	if err := w.follow(v.Addr(), func() error { return w.write(v, 0) }); err != nil {
		return nil, explain(v.Type(), err)
	}
	if w.buf.Len() > maxSize { // write checks the size only before each value
		return nil, explain(v.Type(), errLarge)
	}
	if w.memory > memoryLimit(w.buf.Len()) { // Unmarshal would refuse it
		return nil, explain(v.Type(), fmt.Errorf("%w; keep what is large and not saved behind a pointer", errMemory))
	}
	return w.buf.Bytes(), nil
}

type writer struct {
	buf  bytes.Buffer
	enc  *msgpack.Encoder
	open map[visit]bool // the pointers, slices and maps being written

	memory int64 // that a reader will count for all that has been written
}

type visit struct {
	at     uintptr
	length int
	typ    reflect.Type
}

// write encodes the addressable v.
func (w *writer) write(v reflect.Value, depth int) error {
	if depth >= maxDepth {
		return errDeep
	}
	if w.buf.Len() > maxSize {
		return errLarge
	}
	switch kind := v.Kind(); {
	case (kind == reflect.UnsafePointer || nilable(v.Type())) && v.IsZero():
		return w.enc.EncodeNil()
	case ownsCodec(v.Type()):
		data, err := codec.AppendBinary([]byte{}, v)
		return cmp.Or(err, w.enc.EncodeBytes(data))
	case kind == reflect.Bool:
		return w.enc.EncodeBool(v.Bool())
	case v.CanInt():
		return w.enc.EncodeInt(v.Int())
	case v.CanUint():
		return w.enc.EncodeUint(v.Uint())
	case kind == reflect.Float32:
		return w.enc.EncodeFloat32(float32(v.Float()))
	case kind == reflect.Float64:
		return w.enc.EncodeFloat64(v.Float())
	case v.CanComplex():
		return w.enc.Encode([2]float64{real(v.Complex()), imag(v.Complex())})
	case kind == reflect.String:
		return w.enc.EncodeString(v.String())
	case kind == reflect.Struct:
		return w.writeStruct(v, depth+1)
	case kind == reflect.Array:
		return w.writeList(v, depth+1)
	case kind == reflect.Slice:
		return w.follow(v, func() error { return w.writeList(v, depth+1) })
	case kind == reflect.Map:
		return w.follow(v, func() error { return w.writeMap(v, depth+1) })
	case kind == reflect.Pointer:
		return w.follow(v, func() error { return w.writePointee(v.Elem(), depth) })
	case kind == reflect.Interface:
		t := v.Elem().Type()
		name, ok := heldNames[t]
		if !ok {
			return fmt.Errorf("the interface holds a %v, which could not be restored when loading; use a concrete type, %s", t, leaveOut)
		}
		return cmp.Or(w.enc.EncodeArrayLen(2), w.enc.EncodeString(name), w.write(addressable(v.Elem()), depth+1))
	}
	return fmt.Errorf("a %v cannot be saved; use plain data, %s", v.Type(), leaveOut)
}

func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// follow calls write, unless the pointer, slice or map v is already being written, which means a cycle.
func (w *writer) follow(v reflect.Value, write func() error) error {
	key := visit{at: v.Pointer(), typ: v.Type()}
	if v.Kind() == reflect.Slice {
		key.length = v.Len()
	}
	if w.open[key] {
		return errCycle
	}
	w.open[key] = true
	w.memory += memoryOf(v)
	defer delete(w.open, key)
	return write()
}

// memoryOf returns how much memory a reader will count for a pointer, slice or map, not including the
// values within it.
func memoryOf(v reflect.Value) int64 {
	each := int64(v.Type().Elem().Size())
	switch v.Kind() {
	case reflect.Pointer:
		return each
	case reflect.Map:
		each += int64(v.Type().Key().Size())
	}
	return each * int64(v.Len())
}

func (w *writer) writePointee(v reflect.Value, depth int) error {
	if nilable(v.Type()) {
		return cmp.Or(w.enc.EncodeArrayLen(1), w.write(v, depth+1))
	}
	return w.write(v, depth)
}

func (w *writer) writeStruct(v reflect.Value, depth int) error {
	s := structureOf(v.Type())
	if err := cmp.Or(s.err, w.enc.EncodeMapLen(len(s.fields))); err != nil {
		return err
	}
	for _, f := range s.fields {
		if err := cmp.Or(w.enc.EncodeString(f.name), w.write(f.of(v), depth)); err != nil {
			return within(f.name, err)
		}
	}
	return nil
}

func (w *writer) writeList(v reflect.Value, depth int) error {
	if v.Type().Elem() == reflect.TypeFor[byte]() {
		return w.enc.EncodeBytes(v.Bytes())
	}
	err := w.enc.EncodeArrayLen(v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		err = w.write(v.Index(i), depth)
	}
	return err
}

func (w *writer) writeMap(v reflect.Value, depth int) error {
	if err := w.enc.EncodeMapLen(v.Len()); err != nil {
		return err
	}
	start := w.buf.Len()
	spans := make([][2]int, 0, v.Len())
	for key, elem := range v.Seq2() {
		from := w.buf.Len()
		if err := cmp.Or(w.write(addressable(key), depth), w.write(addressable(elem), depth)); err != nil {
			return err
		}
		spans = append(spans, [2]int{from, w.buf.Len()})
	}
	data := w.buf.Bytes()
	entries := make([][]byte, len(spans))
	for i, span := range spans {
		entries[i] = data[span[0]:span[1]]
	}
	slices.SortFunc(entries, bytes.Compare)
	copy(data[start:], bytes.Join(entries, nil))
	return nil
}

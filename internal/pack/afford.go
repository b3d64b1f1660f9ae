package pack

import (
	"encoding"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	code "github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A decoded value may take freeBytes of memory, and bytesPerByte more for each byte of data.
// Without that, each one-byte nil in an array could become a struct of any size.
const (
	freeBytes    = 1 << 20
	bytesPerByte = 128
)

var (
	errCostly    = errors.New("msgpack: the value would take far more memory than its data justifies")
	errTimeAsMap = errors.New("msgpack: a timestamp stands where a map should")
)

// afford walks checked data beside the type that it is to fill, and adds up what would be allocated.
// It returns the data to decode.
func afford(data []byte, t reflect.Type) ([]byte, error) {
	b := budget{left: freeBytes + bytesPerByte*int64(len(data))}
	b.spend(data, t)
	return narrow(data, b.doubles), b.err
}

// narrow restates some doubles as float32s. JavaScript sends no other float, and the library
// refuses a double for a float32.
func narrow(data []byte, doubles [][]byte) []byte {
	if len(doubles) == 0 {
		return data
	}
	out := make([]byte, 0, len(data))
	for _, from := range doubles {
		x := float32(math.Float64frombits(binary.BigEndian.Uint64(from[1:])))
		out = append(append(out, data[:len(data)-len(from)]...), code.Float)
		out, data = binary.BigEndian.AppendUint32(out, math.Float32bits(x)), from[9:]
	}
	return append(out, data...)
}

type budget struct {
	left    int64
	err     error
	doubles [][]byte // the data from each double that is to fill a float32
}

// spend charges for decoding the first value of data into a t, and returns what follows it.
func (b *budget) spend(data []byte, t reflect.Type) []byte {
	h, _ := readHead(data)
	for hops := 0; t.Kind() == reflect.Pointer && data[0] != code.Nil && b.err == nil; hops++ {
		if t = t.Elem(); hops > MaxDepth {
			b.err = errDeep
		}
		b.charge(1, t.Size())
	}
	b.charge(1, 1)
	if h.shape == timeShape && t.Kind() == reflect.Map {
		// The library would read the extension's content, which nothing has checked, as the map.
		b.err = errTimeAsMap
	}
	rest := data[h.size:]
	switch kind := t.Kind(); {
	case b.err != nil:
	case kind == reflect.Float32 && data[0] == code.Double:
		b.doubles = append(b.doubles, data)
	case h.shape == arrayShape && (kind == reflect.Slice || kind == reflect.Array):
		if kind == reflect.Slice {
			b.charge(h.count, t.Elem().Size())
		}
		for i := 0; i < h.count && b.err == nil; i++ {
			rest = b.spend(rest, t.Elem())
		}
	case h.shape == mapShape && kind == reflect.Map:
		b.charge(h.count/2, t.Key().Size()+t.Elem().Size())
		for i := 0; i < h.count && b.err == nil; i += 2 {
			if rest = b.spend(rest, t.Key()); b.err == nil {
				rest = b.spend(rest, t.Elem())
			}
		}
	case h.count > 0 && kind == reflect.Struct:
		rest = b.spendFields(rest, h, fieldsOf(t))
	default:
		// In an interface, a value costs a small multiple of its bytes.
		rest, _ = skip(data, MaxDepth)
	}
	return rest
}

func (b *budget) spendFields(data []byte, h head, f *fields) []byte {
	for i := 0; i < h.count && b.err == nil; i++ {
		candidates := f.all
		if h.shape == mapShape {
			key, _ := readHead(data)
			candidates = f.named[string(data[key.size-key.text:key.size])]
			data, _ = skip(data, MaxDepth)
			i++
		}
		sure := len(b.doubles)
		for _, t := range candidates {
			b.spend(data, t)
		}
		if len(candidates) > 1 {
			b.doubles = b.doubles[:sure]
		}
		data, _ = skip(data, MaxDepth)
	}
	return data
}

func (b *budget) charge(count int, size uintptr) {
	if b.left -= int64(count) * int64(size); b.left < 0 && b.err == nil {
		b.err = errCostly
	}
}

// fields lists every type that the library might decode a member of a struct into. Erring on the
// side of too many spares us a copy of its rules for embedding.
type fields struct {
	named map[string][]reflect.Type
	all   []reflect.Type // for a struct sent as an array
}

var fieldCache sync.Map // reflect.Type to *fields

func fieldsOf(t reflect.Type) *fields {
	if f, ok := fieldCache.Load(t); ok {
		return f.(*fields)
	}
	f := &fields{named: map[string][]reflect.Type{}}
	f.add(t, map[reflect.Type]bool{})
	fieldCache.Store(t, f)
	return f
}

func (f *fields) add(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	if t.Kind() == reflect.Pointer {
		f.add(t.Elem(), seen)
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for field := range t.Fields() {
		if !travels(field) {
			continue
		}
		f.all = including(f.all, field.Type)
		for name := range strings.SplitSeq(field.Name+","+field.Tag.Get("msgpack"), ",") {
			name = strings.Trim(strings.TrimPrefix(strings.TrimSpace(name), "alias:"), "'")
			f.named[name] = including(f.named[name], field.Type)
		}
		if field.Anonymous {
			f.add(field.Type, seen)
		}
	}
}

func including(types []reflect.Type, t reflect.Type) []reflect.Type {
	if slices.Contains(types, t) {
		return types
	}
	return append(types, t)
}

func travels(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("msgpack") != "-"
}

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.NumMethod() > 0 && (p.Implements(reflect.TypeFor[msgpack.CustomEncoder]()) ||
		p.Implements(reflect.TypeFor[msgpack.Marshaler]()) ||
		p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) ||
		p.Implements(reflect.TypeFor[encoding.TextMarshaler]()))
}

// Opaque reports whether values of t encode and decode through methods of their own.
func Opaque(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return encodesItself(t) && (p.Implements(reflect.TypeFor[msgpack.CustomDecoder]()) ||
		p.Implements(reflect.TypeFor[msgpack.Unmarshaler]()) ||
		p.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) ||
		p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()))
}

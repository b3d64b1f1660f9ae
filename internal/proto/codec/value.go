package codec

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/reckon/reckon/internal/proto/msgpack"
)

// Value returns a field of s in a form that encoding/json accepts: nil, a bool, an int64, a uint64,
// a float64, a string, a []byte, a []any or a map[string]any. A key that is not a string is given
// as its JSON.
func (l *Layout) Value(s *State, field int) any {
	v := s.get(l, field)
	return l.Fields[field].Type.plain(&v)
}

func (t *Type) plain(v *value) any {
	switch t.Kind {
	case KindBool:
		return v.word != 0
	case KindInt, KindInt64:
		return int64(v.word)
	case KindUint64, KindRef:
		return v.word
	case KindQuat:
		q := t.quat(v.word)
		return []any{q[0], q[1], q[2], q[3]}
	case KindString:
		return v.text
	case KindBytes, KindBinary:
		if t.Padded {
			return append([]byte(v.text), make([]byte, t.MaxLen-len(v.text))...)
		}
		return []byte(v.text)
	case KindMsgpack:
		var x any
		if msgpack.Unmarshal([]byte(v.text), &x) != nil {
			return nil
		}
		return jsonable(x)
	case KindOptional:
		if v.isZero() {
			return nil
		}
		return t.Elem.plain(&v.items[0])
	case KindList:
		list := make([]any, len(v.items))
		for i := range list {
			list[i] = t.Elem.plain(&v.items[i])
		}
		return list
	case KindMap:
		m := make(map[string]any, len(v.items))
		for _, entry := range v.items {
			m[keyText(t.Key.plain(entry.key()))] = t.Elem.plain(entry.elem())
		}
		return m
	case KindStruct:
		m := make(map[string]any, len(t.Members))
		for i := range t.Members {
			m[t.Members[i].Name] = t.Members[i].Type.plain(v.item(i))
		}
		return m
	}
	return t.real(v.word)
}

func keyText(key any) string {
	if text, ok := key.(string); ok {
		return text
	}
	text, _ := json.Marshal(key) // plain and jsonable return nothing that it refuses
	return string(text)
}

// jsonable converts what msgpack decodes into an interface.
func jsonable(x any) any {
	switch x := x.(type) {
	case []any:
		for i := range x {
			x[i] = jsonable(x[i])
		}
	case map[string]any:
		for key := range x {
			x[key] = jsonable(x[key])
		}
	case map[any]any:
		m := make(map[string]any, len(x))
		for key, elem := range x {
			m[keyText(jsonable(key))] = jsonable(elem)
		}
		return m
	case float32:
		return jsonable(float64(x))
	case float64:
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Sprint(x)
		}
	case time.Time:
		return x.UTC().Format(time.RFC3339Nano)
	}
	return x
}

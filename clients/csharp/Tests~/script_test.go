package csharp_test

import (
	"encoding"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net"
	"reflect"
	"slices"
	"time"

	"github.com/reckon/reckon/transport"
)

// A scriptFrame is what reached a client before one update, in the form that the conformance cases have.
// Times are in microseconds.
type scriptFrame struct {
	At       int64     `json:"at"`
	RTT      int64     `json:"rtt"`
	Arrivals []arrival `json:"arrivals"`
	Shown    any       `json:"shown,omitempty"` // what the C# client showed after it
}

type arrival struct {
	Kind string `json:"kind"`
	At   int64  `json:"at"`
	Data string `json:"data"`
	Seq  uint64 `json:"seq"`
}

var (
	scriptStart  = time.Unix(1e9, 0)
	arrivalKinds = map[string]transport.Kind{"connected": transport.Connected, "message": transport.Message, "state": transport.State, "close": transport.Closed}
)

func scriptTime(microseconds int64) time.Time {
	return scriptStart.Add(time.Duration(microseconds) * time.Microsecond)
}

// A scriptedConn hands a client the arrivals of a script. Every close is a timeout.
type scriptedConn struct {
	arrivals []arrival
	rtt      time.Duration
}

func (c *scriptedConn) Receive() (transport.Event, bool) {
	if len(c.arrivals) == 0 {
		return transport.Event{}, false
	}
	next := c.arrivals[0]
	c.arrivals = c.arrivals[1:]
	data, err := hex.DecodeString(next.Data)
	if err != nil {
		panic(err)
	}
	event := transport.Event{Kind: arrivalKinds[next.Kind], Seq: next.Seq, Data: data, Time: scriptTime(next.At)}
	if event.Kind == transport.Closed {
		event.Err = transport.ErrTimeout
	}
	return event, true
}

func (c *scriptedConn) Stats() transport.Stats                    { return transport.Stats{RTT: c.rtt} }
func (*scriptedConn) Send([]byte, transport.Delivery) error       { return nil }
func (*scriptedConn) SendState(time.Time, []byte) (uint64, error) { return 0, nil }
func (*scriptedConn) Flush(time.Time)                             {}
func (*scriptedConn) Allowance(time.Time) int                     { return math.MaxInt32 }
func (*scriptedConn) SetBudget(int)                               {}
func (*scriptedConn) ServerTime(now time.Time) time.Time          { return now }
func (*scriptedConn) Identity() string                            { return "" }
func (*scriptedConn) RemoteAddr() net.Addr                        { return &net.UDPAddr{} }
func (*scriptedConn) Close(error)                                 {}

// dump returns a value as Zoo/Dump.cs writes its counterpart in JSON.
func dump(v reflect.Value) any {
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		if v.IsNil() {
			return nil
		}
		return dump(v.Elem())
	}
	switch value := v.Interface().(type) {
	case time.Time:
		return fmt.Sprint(value.UnixNano())
	case encoding.BinaryMarshaler:
		data, _ := value.MarshalBinary()
		return hex.EncodeToString(data)
	case string, bool:
		return value
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return v.Float()
	case reflect.Struct:
		fields := map[string]any{}
		for _, field := range reflect.VisibleFields(v.Type()) {
			if field.IsExported() {
				fields[field.Name] = dump(v.FieldByIndex(field.Index))
			}
		}
		return fields
	case reflect.Map:
		entries := map[string]any{}
		for key, value := range v.Seq2() {
			text, _ := json.Marshal(dump(key))
			entries[string(text)] = dump(value)
		}
		return entries
	case reflect.Slice, reflect.Array:
		items, digits := []any{}, ""
		for _, item := range v.Seq2() {
			items = append(items, dump(item))
			if item.Kind() == reflect.Uint8 {
				digits += fmt.Sprintf("%02x", item.Uint())
			}
		}
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return digits
		}
		return items
	}
	return fmt.Sprintf("%d", v.Interface())
}

// difference says where two dumps differ, or returns "". Numbers may differ as in the conformance cases.
func difference(want, got any, path string) string {
	switch want := want.(type) {
	case float64:
		if got, ok := got.(float64); ok && math.Abs(want-got) <= 1e-6 {
			return ""
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				if found := difference(want[i], got[i], fmt.Sprint(path, ".", i)); found != "" {
					return found
				}
			}
			return ""
		}
	case map[string]any:
		if got, ok := got.(map[string]any); ok && slices.Equal(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
			for key := range want {
				if found := difference(want[key], got[key], path+"."+key); found != "" {
					return found
				}
			}
			return ""
		}
	default:
		if want == got {
			return ""
		}
	}
	return fmt.Sprintf("%s: Go has %v, and C# has %v", path, want, got)
}

// Package vectors_test makes the JSON files beside it, and fails if they are stale.
package vectors_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/test/vectorfile"
)

type (
	object   = vectorfile.Object
	hexBytes = vectorfile.Hex
)

var check = vectorfile.Check

func packed(t *testing.T, v any) hexBytes {
	t.Helper()
	data, err := msgpack.Marshal(v)
	require.NoError(t, err)
	return data
}

// values returns some of a state's fields by name.
func values(layout *codec.Layout, state *codec.State, fields []int) object {
	named := object{}
	for _, i := range fields {
		field, value := &layout.Fields[i], layout.Value(state, i)
		if data, ok := value.([]byte); ok && field.Type.Padded {
			value = slices.Concat(data, make([]byte, field.Type.MaxLen-len(data)))
		}
		named[field.Name] = portable(value)
	}
	return named
}

// portable turns into strings what JSON parsers would spoil: bytes, and integers past 2^53.
func portable(v any) any {
	switch v := v.(type) {
	case []byte:
		return hexBytes(v)
	case int64:
		if v >= 1<<53 || v <= -1<<53 {
			return fmt.Sprint(v)
		}
	case uint64:
		if v >= 1<<53 {
			return fmt.Sprint(v)
		}
	case []any:
		for i := range v {
			v[i] = portable(v[i])
		}
	case object:
		for key := range v {
			v[key] = portable(v[key])
		}
	}
	return v
}

func TestMessagesAreFresh(t *testing.T) {
	var cases []object
	for _, m := range []wire.Message{
		{Kind: wire.KindLoaded, Number: 1},
		{Kind: wire.KindSynced, Tick: wire.MaxTick},
		{Kind: wire.KindOverride, Entity: 127},
		{Kind: wire.KindEvent, Body: []byte{0xc0}},
		{Kind: wire.KindEvent, Index: 128, Compressed: true, Body: []byte{0x3b, 0, 0}},
		{Kind: wire.KindCall, Index: 3, Entity: 1<<53 - 1, Tick: 16384, Number: 300, Body: []byte("\xa2hi")},
		{Kind: wire.KindReply, Number: 300, Failed: true, Body: []byte("no")},
		{Kind: wire.KindEvent, Index: 1, Entity: 7, Tick: 90, Unreliable: true, Body: []byte{1}},
		{Kind: wire.KindEvent, Index: 1, Entity: 7, Tick: 90, Unseen: true, Body: []byte{1}},
		wire.Filler,
		{Kind: wire.KindAck, Number: 200},
		{Kind: wire.KindMissed, Entity: 7, Tick: 93},
		{Kind: wire.KindShift, Index: 2},
		{Kind: wire.KindShift, Number: 3},
		{Kind: wire.KindRefusal, Number: uint64(wire.RefusedNoRoom)},
	} {
		data := m.Append(nil)
		parsed, err := wire.Parse(data)
		require.NoError(t, err)
		require.Equal(t, data, parsed.Append(nil))
		cases = append(cases, object{
			"data": hexBytes(data), "kind": m.Kind, "index": m.Index, "entity": uint64(m.Entity), "tick": m.Tick,
			"number": m.Number, "compressed": m.Compressed, "failed": m.Failed, "unreliable": m.Unreliable, "unseen": m.Unseen,
			"counted": m.InStream(), "body": hexBytes(m.Body),
		})
	}
	check(t, "messages.json", object{"messages": cases})
}

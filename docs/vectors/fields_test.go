package vectors_test

import (
	"math"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/input"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/netid"
)

type cell struct {
	Col int8
	Row string
}

type item struct {
	Name  string `net:"intern"`
	Marks []int8 `net:""`
	Size  [2]int `net:"max=9"`
}

// everything has a field of every kind, in each of its encodings.
type everything struct {
	Bool     bool                `net:""`
	Ranged   int                 `net:"min=-5,max=100"`
	Above    int                 `net:"min=10,max=20"`
	Widest   int64               `net:"min=-9007199254740991,max=9007199254740991"`
	Int32    int32               `net:""`
	Uint32   uint32              `net:""`
	Int64    int64               `net:""`
	Uint64   uint64              `net:""`
	Whole    int64               `net:"bits=64"`
	Hash     uint64              `net:"bits=64"`
	Float32  float32             `net:""`
	Float64  float64             `net:""`
	Stepped  float64             `net:"step=0.01"`
	Fitted   float64             `net:"min=-1,max=3,bits=9"`
	Angle    float64             `net:"angle"`
	Quat     entity.Quat         `net:""`
	Ref      netid.ID            `net:""`
	String   string              `net:"maxlen=12"`
	Interned string              `net:"intern"`
	Bytes    []byte              `net:""`
	Padded   [6]byte             `net:""`
	Binary   netip.Addr          `net:""`
	Any      any                 `net:""`
	Pointer  *cell               `net:""`
	List     []item              `net:""`
	ByName   map[string]float64  `net:"step=0.5"`
	ByNumber map[int]bool        `net:""`
	ByCell   map[cell]uint8      `net:""`
	Set      map[uint16]struct{} `net:""`
	Nested   struct {
		Slots [2]int16
	} `net:""`
	Secret int `net:"owner"`
}

var history = []struct {
	about  string
	change func(e *everything, view *codec.View)
}{
	{"an enter that is all zeros", func(*everything, *codec.View) {}},
	{"every field changes", func(e *everything, _ *codec.View) {
		*e = everything{
			Bool: true, Ranged: -5, Above: 20, Widest: 1<<53 - 1, Int32: math.MinInt32, Uint32: math.MaxUint32,
			Int64: math.MinInt64, Uint64: math.MaxUint64, Whole: -2, Hash: 1<<63 + 1, Float32: 0.1, Float64: -math.Pi,
			Stepped: -1234.567, Fitted: 2.2, Angle: 4, Quat: entity.Quat{X: 0.1, Y: -0.7, Z: 0.5, W: 0.5}, Ref: 1<<53 - 1,
			String: "\ufeffhé😀", Interned: "red", Bytes: []byte{0, 255, 0}, Padded: [6]byte{1, 0, 2},
			Binary: netip.MustParseAddr("192.0.2.1"), Any: object{"a": []any{1, "b", nil, 0.5}, "big": uint64(1 << 60)},
			Pointer: &cell{-1, "x"}, ByName: map[string]float64{"": 1, "a": -2.5, "ab": 3, "\uffff": 4, "😀": 5},
			ByNumber: map[int]bool{-1: true, 0: false, 7: true}, ByCell: map[cell]uint8{{1, "b"}: 1, {1, ""}: 2, {-1, "a"}: 3},
			Set: map[uint16]struct{}{3: {}, 900: {}}, Secret: 42,
		}
		e.List = slices.Repeat([]item{{"red", []int8{-1, 2}, [2]int{3, 9}}, {Name: "blue"}}, 3)
		e.Nested.Slots[1] = 200
	}},
	{"nothing changes", func(*everything, *codec.View) {}},
	{"a sparse mask, and a string by its code", func(e *everything, _ *codec.View) { e.Interned = "blue" }},
	{"patches that grow", func(e *everything, _ *codec.View) {
		e.List[1].Size[0], e.List = 5, append(e.List, item{Name: "green"})
		e.ByName["aa"], e.ByNumber[-9], e.Set[4] = 9, true, struct{}{}
	}},
	{"patches that shrink", func(e *everything, _ *codec.View) {
		e.List = e.List[:5]
		delete(e.ByName, "a")
		delete(e.ByCell, cell{1, ""})
	}},
	{"other extremes", func(e *everything, _ *codec.View) {
		e.Widest, e.Int64, e.Uint64, e.Float32, e.Float64 = 1-1<<53, math.MaxInt64, 5, math.MaxFloat32, 5e-324
		e.Angle, e.Quat, e.Pointer, e.Any = math.Pi, entity.Quat{X: 0.5, Y: 0.5, Z: -0.5, W: 0.5}, nil, nil
	}},
	{"a refresh, for a viewer that no longer owns it", func(_ *everything, view *codec.View) {
		view.Access, view.Refresh = codec.Public, true
	}},
}

func TestFieldsAreFresh(t *testing.T) {
	binding, err := codec.Compile("everything", reflect.TypeFor[everything]())
	require.NoError(t, err)
	var (
		layout         = binding.Layout
		value          everything
		server, client codec.State
		table          codec.Strings
		view           = codec.View{Access: codec.Public | codec.Owner, Strings: new(codec.Interner)}
		updates        []object
	)
	for i, step := range history {
		step.change(&value, &view)
		binding.Capture(&server, codec.PtrOf(&value), int64(i+1), nil, nil)
		var w, whole bitio.Writer
		layout.Encode(&w, &server, int64(i), &view)
		for _, code := range view.Strings.Defined(nil) {
			view.Strings.Confirm(code)
		}
		r := bitio.NewReader(w.Bytes())
		decoded := layout.Decode(r, &table)
		require.NoError(t, r.Err())
		changed := layout.Apply(&client, &decoded, nil)
		require.Equal(t, !view.Refresh, client.Equal(&server), "the Go client after: %s", step.about)
		if i == 0 {
			changed = changed[:0]
			for field := range layout.Fields {
				changed = append(changed, field)
			}
		}
		layout.Encode(&whole, &server, 0, &codec.View{Access: view.Access})
		updates = append(updates, object{
			"about": step.about, "data": hexBytes(w.Bytes()), "bits": w.Len(),
			"changed": values(layout, &client, changed), "whole": hexBytes(whole.Bytes()),
		})
	}
	check(t, "fields.json", object{"layout": packed(t, layout), "updates": updates})
}

type controls struct {
	Move  entity.Vec2 `net:"min=-1,max=1,step=0.25"`
	Aim   float64     `net:"angle,bits=10"`
	Head  [4]float64  `net:"quat,bits=6"`
	Gear  int         `net:"min=-1,max=5"`
	Force float32
	Say   string `net:"maxlen=4"`
	Keys  []int  `net:"maxlen=2"`
	Fire  bool
}

func TestInputsAreFresh(t *testing.T) {
	steer, err := codec.CompileInput("steer", reflect.TypeFor[controls]())
	require.NoError(t, err)
	zoom, err := codec.CompileInput("zoom", reflect.TypeFor[uint8]())
	require.NoError(t, err)
	samples := []controls{
		{},
		{Move: entity.Vec2{X: 0.125, Y: -0.375}, Aim: -0.001, Gear: 9, Force: 0.1},
		{Move: entity.Vec2{X: 7, Y: -0.01}, Aim: 100, Head: [4]float64{1, 1, 1, 1}, Say: "aé😀", Keys: []int{-1, 2, 3}, Fire: true},
		{Head: [4]float64{0.7, -0.71, 0, 0.01}, Gear: -4},
	}
	var frames []input.Frame
	var cases []object
	for i := range 12 {
		var w bitio.Writer
		given := object{}
		add := func(b *codec.Binding, value any, sampled bool) {
			w.Bool(sampled)
			if sampled {
				var state codec.State
				b.Capture(&state, codec.PtrOf(value), 1, nil, nil)
				b.Layout.Encode(&w, &state, 0, nil)
				given[b.Layout.Name] = value
			}
		}
		add(steer, &samples[i%len(samples)], i < len(samples))
		add(zoom, new(uint8(i/3)), i > 0)
		frame := input.Frame{
			Number: uint64(i + 1), Drawn: float64(i*i-10) / 7, Lead: 2.51, Spare: float64(i%3) * .7, Snapped: int64(i * i / 7),
			Received: int64(i*i/7 + i%5/3*2), Body: string(w.Bytes()),
		}
		frames = append(frames, frame)
		var message bitio.Writer
		input.Write(&message, frames, input.Limits{Least: 10, Most: 10})
		cases = append(cases, object{
			"values": given, "drawn": frame.Drawn, "lead": frame.Lead, "spare": frame.Spare, "snapped": frame.Snapped, "received": frame.Received,
			"body": hexBytes(frame.Body), "message": hexBytes(message.Bytes()),
		})
	}
	check(t, "inputs.json", object{"layouts": []hexBytes{packed(t, steer.Layout), packed(t, zoom.Layout)}, "frames": cases})
}

func TestVectorCodesAreFresh(t *testing.T) {
	var cases []object
	for _, v := range []motion.Vector{
		{}, {-8, 7, 0}, {8, 0, 0}, {0, 0, -1}, {-256, 255, -512}, {1, 1, 512}, {256, 0, 0},
		{2 * motion.Limit, -2 * motion.Limit, 2 * motion.Limit},
	} {
		var w bitio.Writer
		v.Write(&w)
		require.Equal(t, v, motion.ReadVector(bitio.NewReader(w.Bytes())))
		cases = append(cases, object{"vector": v, "data": hexBytes(w.Bytes()), "bits": w.Len()})
	}
	check(t, "coordinates.json", object{"vectors": cases})
}

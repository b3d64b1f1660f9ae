package codec

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/msgpack"
)

func TestHostileLayoutsAreRefused(t *testing.T) {
	loop := &Type{Kind: KindOptional}
	loop.Elem = loop
	for _, bad := range []Type{
		{}, {Kind: 99}, *loop,
		{Kind: KindInt}, {Kind: KindInt, Hi: 3, Bits: 64}, {Kind: KindInt, Lo: math.MinInt64, Hi: math.MaxInt64},
		{Kind: KindFixed, Hi: 1, Mul: math.NaN(), Div: 1}, {Kind: KindFixed, Hi: 1, Mul: 1},
		{Kind: KindQuat, Bits: 21}, {Kind: KindAngle}, {Kind: KindString, MaxLen: -1},
		{Kind: KindList, MaxLen: 1}, {Kind: KindMap, MaxLen: 1, Elem: &Type{Kind: KindBool}},
		{Kind: KindList, MaxLen: 9, Elem: &Type{Kind: KindStruct}},
	} {
		require.ErrorContains(t, (&Layout{Fields: []Field{{Name: "F", Type: bad}}}).Validate(), `field "F"`)
	}
	require.Error(t, (&Layout{Position: &Position{Dims: 4, Step: 1}}).Validate())
	require.Error(t, (&Layout{Position: &Position{Dims: 2}}).Validate())
	require.Error(t, (&Layout{Fields: []Field{{Name: "F", Type: Type{Kind: KindBool}, Smooth: true}}}).Validate())
}

func TestHostileValuesAreRefused(t *testing.T) {
	for _, c := range []struct {
		zero  any
		tag   string
		write func(*bitio.Writer)
		want  error
	}{
		{0, "max=100", func(w *bitio.Writer) { w.Bits(101, 7) }, errBounds},
		{int32(0), "", func(w *bitio.Writer) { w.Int(1 << 31) }, errBounds},
		{0.0, "", func(w *bitio.Writer) { w.Bits(math.Float64bits(math.NaN()), 64) }, errBounds},
		{[4]float64{}, "quat", func(w *bitio.Writer) { w.Bits(1<<32-1, 32) }, errBounds},
		{"", "maxlen=2", func(w *bitio.Writer) { w.Gamma(3); w.Text("abc") }, errLength},
		{"", "intern", func(w *bitio.Writer) { w.Bool(true); w.Gamma(3); w.Bool(false) }, errStringCode},
		{[]int{}, "", func(w *bitio.Writer) { w.Bool(true); w.Gamma(4000) }, errLength},
		{[]bool{}, "", func(w *bitio.Writer) { w.Bool(false); w.Gamma(2); w.Gamma(1); w.Gamma(2); w.Bool(true) }, errOrder},
		{map[bool]bool{}, "", func(w *bitio.Writer) { w.Bool(true); w.Gamma(2); w.Bits(0, 4) }, errOrder},
	} {
		b, err := Compile("thing", holder(c.zero, `net:"`+c.tag+`"`))
		require.NoError(t, err)
		var w bitio.Writer
		w.Bool(true)
		c.write(&w)
		r := bitio.NewReader(w.Bytes())
		require.Zero(t, b.Layout.Decode(r, new(Strings)))
		require.ErrorIs(t, r.Err(), c.want, "%T %s", c.zero, c.tag)
	}
}

func TestAPatchCannotGrowAListForFree(t *testing.T) {
	b, err := Compile("thing", holder([]bool{}, `net:""`))
	require.NoError(t, err)
	var w bitio.Writer
	w.Bits(1, 2)
	w.Gamma(4096)
	w.Gamma(0)
	var s State
	require.Empty(t, b.Layout.Apply(&s, decode(t, b.Layout, &w, nil), nil))
}

// even is a number whose codec sends any, and takes only even ones.
type even byte

func (e even) MarshalBinary() ([]byte, error) { return []byte{byte(e)}, nil }

func (e *even) UnmarshalBinary(data []byte) error {
	*e = even(data[0])
	if *e%2 != 0 {
		return errors.New("it is odd")
	}
	return nil
}

func TestBytesThatATypeRefusesAreAnErrorThatNamesTheField(t *testing.T) {
	type chain struct {
		N    even
		Next *chain
	}
	for _, holding := range []func(even) any{
		func(n even) any { return n },
		func(n even) any { return &n },
		func(n even) any { return []even{0, n, 2} },
		func(n even) any { return map[even]int{n: 1} },
		func(n even) any { return map[int][]struct{ A, B even }{1: {{B: n}}} },
		func(n even) any { return &chain{Next: &chain{N: n}} },
	} {
		for _, n := range []even{3, 4} {
			server := reflect.New(holder(holding(n), `net:"client"`))
			server.Elem().Field(0).Set(reflect.ValueOf(holding(n)))
			own, err := Compile("thing", server.Elem().Type())
			require.NoError(t, err)
			bridged, err := own.Bridge(described(t, own.Layout))
			require.NoError(t, err)
			var s State
			own.Capture(&s, PtrOf(server.Interface()), 1, nil, nil)
			for _, b := range []*Binding{own, bridged, own.Writable()} {
				r := bitio.NewReader(encode(own.Layout, &s, 0, View{Access: everyone}).Bytes())
				if u := b.Decode(r, nil); n == 4 {
					require.NoError(t, r.Err())
				} else {
					require.ErrorContains(t, r.Err(), `type "thing", field F: `, "%T", holding(n))
					require.ErrorContains(t, r.Err(), "it is odd")
					require.Zero(t, u)
				}
			}
		}
	}
}

func TestAFewBitsCannotStandForGigabytes(t *testing.T) {
	b, err := Compile("thing", holder([][math.MaxUint16]byte{}, `net:"maxlen=20000"`))
	require.NoError(t, err)
	for count, want := range map[int]error{16_000: nil, 17_000: errWeight} {
		var w bitio.Writer
		w.Bits(3, 2)
		w.Gamma(uint64(count))
		for range count {
			w.Gamma(0)
		}
		r := bitio.NewReader(w.Bytes())
		u := b.Layout.Decode(r, nil)
		require.Equal(t, want, r.Err())
		if want == nil {
			var s State
			b.Layout.Apply(&s, &u, nil)
			require.InEpsilon(t, count*math.MaxUint16, u.Weight(), .001)
			require.InEpsilon(t, u.Weight(), b.Layout.Weight(&s), .001)
		}
	}
}

// FuzzDecode plays a hostile server: first its layout, then its updates.
func FuzzDecode(f *testing.F) {
	k := connect[kitchen, kitchen](f, fullKitchen())
	k.view.Strings = new(Interner)
	k.sync()
	w := encode(k.from.Layout, &k.sent, 0, k.view)
	k.server.Bag[1].Count, k.server.Yaw = 4, 1
	delete(k.server.Scores, "")
	k.sync()
	k.from.Layout.Encode(w, &k.sent, 1, &k.view)
	f.Add([]byte{}, w.Bytes())
	for _, field := range k.from.Layout.Fields {
		described, err := msgpack.Marshal(Layout{Fields: []Field{field}})
		require.NoError(f, err)
		f.Add(described, []byte{0xff, 0x55, 0x13, 0x37, 0xaa})
	}
	f.Fuzz(func(t *testing.T, described, data []byte) {
		l := k.from.Layout
		if len(described) > 0 {
			l = new(Layout)
			if msgpack.Unmarshal(described, l) != nil || l.Validate() != nil {
				return
			}
		}
		b, _ := k.from.Bridge(l)
		var (
			s, captured State
			table       Strings
			client      kitchen
		)
		r := bitio.NewReader(data)
		for tick := int64(1); tick <= 4 && r.Err() == nil; tick++ {
			var u Update
			if b == nil {
				u = l.Decode(r, &table)
			} else {
				u = b.Decode(r, &table)
				blend(b, PtrOf(&client), &s, &u, 0.5)
			}
			l.Apply(&s, &u, nil)
			if b != nil {
				b.Store(PtrOf(&client), &s)
				b.Capture(&captured, PtrOf(&client), tick, nil, nil)
				decode(t, l, encode(l, &captured, tick-1, View{Access: everyone}), nil)
			}
		}
		var relayed State
		l.Apply(&relayed, decode(t, l, encode(l, &s, 0, View{Access: everyone}), nil), nil)
		require.True(t, relayed.Equal(&s))
		for i := range l.Fields {
			_, err := json.Marshal(l.Value(&s, i))
			require.NoError(t, err)
		}
	})
}

func TestTheExampleInTheProtocolHolds(t *testing.T) {
	type thing struct {
		HP   uint8  `net:"max=100"`
		Name string `net:""`
	}
	b := bind[thing](t)
	var s State
	b.Capture(&s, PtrOf(&thing{100, "A"}), 1, nil, nil)
	require.Equal(t, []byte{0x9c, 0xac, 0x20}, encode(b.Layout, &s, 0, View{Access: Public}).Bytes())
	b.Capture(&s, PtrOf(&thing{5, "A"}), 2, nil, nil)
	require.Equal(t, []byte{0x15, 0x00}, encode(b.Layout, &s, 1, View{Access: Public}).Bytes())
}

package msgpack

import (
	"bytes"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"
)

// suit and shout can print themselves and cannot be parsed. rank is the other way round.
type (
	suit  int
	shout string
	rank  int
)

func (s suit) MarshalText() ([]byte, error)  { return fmt.Appendf(nil, "suit %d", int(s)), nil }
func (s shout) MarshalText() ([]byte, error) { return []byte(s + "!"), nil }
func (r *rank) UnmarshalText([]byte) error   { return fmt.Errorf("rank %d is not text", int(*r)) }

type (
	Base  struct{ ID, Level int }
	Other struct{ ID int }
	Stamp struct {
		time.Time
		Note string
	}
	Chain struct {
		*Chain
		N int
	}
	hidden struct{ ID int }
)

func TestEmbeddedShadowedAndHalfEncodedValuesArriveEqual(t *testing.T) {
	id, at, address := uuid.UUID{1, 2, 15: 3}, time.Unix(1700000000, 5), netip.MustParseAddr("192.0.2.1")
	type withID struct {
		uuid.UUID
		Name string
	}
	type withAddress struct {
		Port int
		netip.Addr
	}
	type withTwo struct {
		uuid.UUID
		time.Time
	}
	type withPointer struct {
		*time.Time
		N int
	}
	type shadowsLater struct {
		Base
		ID int
	}
	type shadowsEarlier struct {
		ID string
		Base
	}
	type twins struct {
		Base
		Other
	}
	type shadowsHidden struct {
		hidden
		ID int
	}
	type optional struct {
		*Base
		N int
	}
	for _, want := range []any{
		withID{id, "a"}, withAddress{80, address}, withAddress{Port: 1}, Stamp{at, "b"}, withTwo{id, at},
		withPointer{&at, 1}, withPointer{nil, 1}, struct{ *time.Time }{}, struct{ uuid.UUID }{id}, struct{ Stamp }{Stamp{at, "c"}},
		[]withID{{id, "d"}}, map[withID]*Stamp{{id, "e"}: {at, "f"}},
		shadowsLater{Base{1, 2}, 3}, shadowsEarlier{"g", Base{1, 2}}, twins{Base{1, 2}, Other{3}}, shadowsHidden{hidden{1}, 2},
		optional{nil, 1}, optional{&Base{}, 1}, Chain{&Chain{nil, 1}, 2},
		suit(2), shout("go"), rank(3), map[suit][]shout{1: {"h"}}, struct{ S *suit }{new(suit(1))},
		map[string]big.Int{"i": *big.NewInt(7)}, map[uuid.UUID][2]byte{id: {1, 2}}, net.IP{10, 0, 0, 1}.To16(),
	} {
		got := reflect.New(reflect.TypeOf(want))
		require.NoError(t, CheckType(reflect.TypeOf(want)))
		require.NoError(t, convert(t, want, got.Interface()), "%T", want)
		require.Equal(t, want, got.Elem().Interface())
	}
}

type writeOnly struct{ N int }

func (writeOnly) MarshalMsgpack() ([]byte, error) { return []byte{0}, nil }

func TestATypeThatCouldNotArriveEqualIsRefusedWithTheCause(t *testing.T) {
	type cached struct {
		uuid.UUID
		Name  string
		cache int
	}
	type unsettable struct{ *hidden }
	type twice struct {
		A int `msgpack:"n"`
		B int `msgpack:"n"`
	}
	type secretive struct {
		Card int `net:"owner"`
	}
	for cause, value := range map[string]any{
		"give the embedded field a name": cached{cache: 1},
		"could not set":                  unsettable{},
		`are called "n"`:                 twice{},
		"one direction only":             []writeOnly{},
		"in spite of its net tag":        secretive{},
	} {
		require.ErrorContains(t, CheckType(reflect.TypeOf(value)), cause)
		_, err := Marshal([]any{value})
		require.ErrorContains(t, err, cause, "inside an interface")
	}
	_, err := Marshal([]any{map[Other]int{{1}: 2}})
	require.ErrorContains(t, err, "could not be decoded by the receiver")
}

func TestWhatJavaScriptHasOfAValueIsReadBack(t *testing.T) {
	id, at := uuid.UUID{1, 2, 15: 3}, time.Unix(1700000000, 5)
	type sentBack struct {
		Text, Bytes, Empty uuid.UUID
		At                 time.Time
		Numbers            map[int8]bool
		Flags              map[bool]float32
		List               []byte
	}
	stamp, err := at.MarshalBinary()
	require.NoError(t, err)
	var got sentBack
	require.NoError(t, convert(t, map[string]any{
		"Text": id.String(), "Bytes": id[:], "Empty": []byte{}, "At": stamp,
		"Numbers": map[string]bool{"-3": true}, "Flags": map[string]int{"true": 1}, "List": []int{1, 2},
	}, &got))
	require.True(t, at.Equal(got.At))
	require.Equal(t, sentBack{id, id, uuid.Nil, got.At, map[int8]bool{-3: true}, map[bool]float32{true: 1}, []byte{1, 2}}, got)
	require.ErrorContains(t, convert(t, map[string]int{"300": 1}, new(map[int8]int)), `the key "300" does not fit`)
}

// Saves, recordings and journals were written by the library's own encoder.
func TestPlainTypesAreEncodedAsTheLibraryDoes(t *testing.T) {
	type options struct {
		Rate *float64 `msgpack:"rate,omitempty"`
	}
	type pair struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // it holds the option
		A, B     int8
	}
	type stored struct {
		Base
		Order   order     `msgpack:"order"`
		Player  uuid.UUID `msgpack:"player,omitempty"`
		Hash    [4]byte
		Names   []string `msgpack:"names,omitempty"`
		Options options  `msgpack:"options,omitempty"`
		Pair    pair
		Skipped bool `msgpack:"-"`
	}
	rapid.Check(t, func(t *rapid.T) {
		value := stored{
			rapid.Make[Base]().Draw(t, "base"), rapid.Make[order]().Draw(t, "order"), rapid.Make[uuid.UUID]().Draw(t, "player"), [4]byte{1},
			rapid.Make[[]string]().Draw(t, "names"), rapid.Make[options]().Draw(t, "options"), pair{A: 1, B: -2}, true,
		}
		var library bytes.Buffer
		enc := msgpack.NewEncoder(&library)
		enc.UseCompactInts(true)
		require.NoError(t, enc.Encode(&value))
		sortMaps(library.Bytes())
		data, err := Marshal(value)
		require.NoError(t, err)
		require.Equal(t, library.Bytes(), data)
	})
}

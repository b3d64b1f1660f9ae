package codec_test

import (
	"reflect"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/codec"
)

type padded struct {
	A     uint8  `net:""`
	B     uint32 `net:""`
	C     uint8  `net:""`
	other uint8
	D     uint16 `net:""`
	Name  string `net:""`
	Rows  [2]struct {
		Small bool
		Large int64
	} `net:""`
}

func capturePadded(t *testing.T, v *padded) (*codec.Binding, *codec.State) {
	t.Helper()
	b, err := codec.Compile("padded", reflect.TypeFor[padded]())
	require.NoError(t, err)
	s := new(codec.State)
	require.False(t, b.Unchanged(s, codec.PtrOf(v)))
	b.Capture(s, codec.PtrOf(v), 1, nil, nil)
	return b, s
}

func TestUnchangedNoticesEveryTaggedField(t *testing.T) {
	v := new(padded)
	b, s := capturePadded(t, v)
	for i, change := range []func(){
		func() { v.A++ }, func() { v.B++ }, func() { v.C++ }, func() { v.D++ }, func() { v.Name = "x" },
		func() { v.Rows[0].Large++ }, func() { v.Rows[1].Small = true },
	} {
		require.True(t, b.Unchanged(s, codec.PtrOf(v)))
		change()
		require.False(t, b.Unchanged(s, codec.PtrOf(v)))
		require.Equal(t, codec.Public, b.Capture(s, codec.PtrOf(v), int64(i+2), nil, nil))
	}
}

// The race detector would report a read of the untagged field too.
func TestAnUntaggedFieldBetweenTaggedOnesIsNotRead(t *testing.T) {
	v := new(padded)
	b, s := capturePadded(t, v)
	var game sync.WaitGroup
	game.Go(func() { v.other++ })
	require.True(t, b.Unchanged(s, codec.PtrOf(v)))
	game.Wait()
	require.True(t, b.Unchanged(s, codec.PtrOf(v)))
}

func TestANewStringCannotPassForOneThatWasFreed(t *testing.T) {
	v := new(padded)
	b, s := capturePadded(t, v)
	for i := range 20 {
		for range 2 { // the second is equal to the first, at another address
			v.Name = "a name long enough to have a block of its own " + strconv.Itoa(1000+i)
			b.Capture(s, codec.PtrOf(v), int64(i+2), nil, nil)
		}
		v.Name = ""
		runtime.GC()
		for other := range 300 {
			v.Name = "a name long enough to have a block of its own " + strconv.Itoa(5000+other)
			require.False(t, b.Unchanged(s, codec.PtrOf(v)))
		}
	}
}

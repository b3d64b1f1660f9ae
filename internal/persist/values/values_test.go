package values

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
)

type base struct {
	level int
	name  string // shadowed
}

type stop struct {
	at   entity.Vec2
	wait *time.Duration
}

type ship struct {
	base
	Pos    entity.Vec3 `net:"position"`
	HP     uint8       `net:"max=100,name=health"`
	name   string
	path   []stop
	seen   map[netid.ID]float32
	loose  any
	born   time.Time
	id     uuid.UUID
	blob   []byte
	none   []int
	empty  []int
	grid   [2][2]int8
	maybe  *[]int
	big    uint64
	wave   complex128
	rng    *rand.Rand
	next   *ship
	byPair map[[2]int]bool
}

func sample() *ship {
	return &ship{
		base: base{3, "inner"}, Pos: entity.Vec3{X: math.Pi, Y: -1e-300}, HP: 200, name: "outer",
		path: []stop{{entity.Vec2{X: 1}, new(time.Second)}, {}}, seen: map[netid.ID]float32{7: 0.1, 9: 2},
		loose: map[string]any{"a": int8(1), "b": []any{"x", nil, 2.5}},
		born:  time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC), id: uuid.UUID{1, 2, 3},
		blob: []byte{0, 1}, none: nil, empty: []int{}, grid: [2][2]int8{{-1, 2}, {3, -128}}, maybe: new([]int),
		big: math.MaxUint64, wave: 1 + 2i, rng: rand.New(rand.NewPCG(1, 2)), next: &ship{name: "tail"},
		byPair: map[[2]int]bool{{1, 2}: true, {-1, 0}: false},
	}
}

func carry(t require.TestingT, from, to any) error {
	data, err := Marshal(from)
	require.NoError(t, err)
	return Unmarshal(data, to)
}

func TestWholeStateSurvives(t *testing.T) {
	var got ship
	require.NoError(t, carry(t, sample(), &got))
	require.Equal(t, sample(), &got)
}

func TestVersion1StillOpensAndIsStillWritten(t *testing.T) {
	data, err := os.ReadFile("testdata/ship.v1")
	require.NoError(t, err)
	var got ship
	require.NoError(t, Unmarshal(data, &got))
	require.Equal(t, sample(), &got)
	again, err := Marshal(&got)
	require.NoError(t, err)
	require.Equal(t, data, again)

	data[0]++
	require.ErrorContains(t, Unmarshal(data, &got), "later release")
}

func TestVectorsInInterfacesKeepTheirStoredNames(t *testing.T) {
	data, err := os.ReadFile("testdata/vectors.v1")
	require.NoError(t, err)
	var got struct{ Held []any }
	require.NoError(t, Unmarshal(data, &got))
	require.Equal(t, []any{entity.Vec2{X: 1, Y: 2}, entity.Vec3{X: 3, Y: 4, Z: 5}, entity.Quat{Z: 0.6, W: 0.8}}, got.Held)
	again, err := Marshal(&got)
	require.NoError(t, err)
	require.Equal(t, data, again)
}

func TestRandomStatesSurvive(t *testing.T) {
	type state struct {
		A map[string][]int16
		B []*float64
		C **uint64
		D [3]map[int8]string
		E []byte
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[state]().Draw(t, "state")
		var got state
		require.NoError(t, carry(t, &want, &got))
		require.Equal(t, want, got)
	})
}

func TestChangedStructsStillLoad(t *testing.T) {
	type later struct {
		added  string
		Health float32 `net:"name=health"`
		level  *int64
		grid   [][]int
	}
	got := later{added: "default"}
	require.NoError(t, carry(t, sample(), &got))
	require.Equal(t, later{"default", 200, new(int64(3)), [][]int{{-1, 2}, {3, -128}}}, got)
}

func TestWhatDoesNotFitIsNamedAndChangesNothing(t *testing.T) {
	var narrow struct {
		name   string
		health int8
	}
	require.ErrorContains(t, carry(t, &struct {
		name   string
		health int
	}{"x", 200}, &narrow), "field health: the saved value 200 does not fit a int8")
	require.Zero(t, narrow)

	require.ErrorContains(t, carry(t, sample(), &struct{ big int64 }{}), "field big")
	require.ErrorContains(t, carry(t, sample(), &struct{ name int }{}), "field name")
	require.ErrorContains(t, carry(t, sample(), &struct{ grid [1][2]int8 }{}), "field grid")
	require.ErrorContains(t, carry(t, sample(), &struct{ Pos struct{ X int } }{}), "field Pos.X")
	require.ErrorContains(t, carry(t, &struct{ n int }{-1}, &struct{ n uint64 }{}), "field n")
}

func TestWhatHasNoStateIsSkipped(t *testing.T) {
	type busy struct {
		sync.Mutex
		Cache []int `net:"-"`
		done  chan int
		hooks []func()
		count atomic.Int64
	}
	from := &busy{Cache: []int{1}, done: make(chan int), hooks: []func(){nil}}
	from.Lock()
	from.count.Store(5)
	var got busy
	require.NoError(t, carry(t, from, &got))
	require.True(t, got.TryLock())
	require.True(t, got.Cache == nil && got.done == nil && got.hooks == nil)
	require.EqualValues(t, 5, got.count.Load())
}

func TestAnEmbeddedCodecDoesNotHideItsNeighbours(t *testing.T) {
	type stamped struct {
		time.Time
		n int
	}
	want, got := stamped{time.Unix(5, 0).UTC(), 7}, stamped{}
	require.NoError(t, carry(t, &want, &got))
	require.Equal(t, want, got)
}

func TestWhatCannotBeRestoredIsRefused(t *testing.T) {
	ring := &ship{next: &ship{}}
	ring.next.next = ring
	loop := map[string]any{}
	loop["self"] = loop
	chain := &ship{}
	for range maxDepth {
		chain = &ship{next: chain}
	}
	for want, s := range map[string]*ship{
		"field next.next: its pointers form a cycle":     ring,
		"field loose: its pointers form a cycle":         {loose: loop},
		"field loose: the interface holds a values.stop": {loose: stop{}},
		"nested more than 1000":                          chain,
	} {
		_, err := Marshal(s)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, `net:"-"`)
	}
}

func TestWhatIsWrittenAtTheDepthLimitCanBeRead(t *testing.T) {
	type link struct {
		next *link
		wave complex64
	}
	chain, written := &link{wave: 1i}, 0
	for depth := 1; depth < maxDepth+2; depth++ {
		chain = (&link{next: chain})
		if depth < maxDepth-4 {
			continue
		}
		if data, err := Marshal(chain); err == nil {
			require.NoError(t, Unmarshal(data, new(link)))
			written++
		}
	}
	require.Positive(t, written)
}

func TestHostileDataIsRefused(t *testing.T) {
	var huge [][1 << 20]byte
	require.ErrorIs(t, Unmarshal(append([]byte{version, 0xdc, 1, 0}, bytes.Repeat([]byte{0xc0}, 256)...), &huge), errMemory)
	require.ErrorContains(t, Unmarshal([]byte{version, 0xdd, 0xff, 0xff, 0xff, 0xff}, &huge), "damaged")
	require.ErrorContains(t, Unmarshal(append([]byte{version}, bytes.Repeat([]byte{0x91}, 1<<20)...), &huge), "nested too deeply")
	require.Error(t, Unmarshal(nil, &huge))
	require.Error(t, Unmarshal([]byte{version, 0xc0}, huge))
}

func FuzzUnmarshal(f *testing.F) {
	data, err := Marshal(sample())
	require.NoError(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var s ship
		if Unmarshal(data, &s) != nil {
			require.Zero(t, s)
			return
		}
		// Go can read a time whose zone it cannot write, so only what is written must load.
		if again, err := Marshal(&s); err == nil {
			require.NoError(t, Unmarshal(again, new(ship)))
		}
	})
}

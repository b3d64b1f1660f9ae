package csharp_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/gen"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// The zoo is a game with every kind of field and of value. Zoo/ZooGame.cs is its client.

var update = flag.Bool("update", false, "write the generated C# afresh")

type flyer struct {
	Pos     entity.Vec3 `net:"position,tolerance=0.05"`
	Heading float64     `net:"angle,smooth,orientation"`
	Tilt    entity.Quat `net:"smooth"`
	Laps    int32       `net:""`
}

type body struct {
	Pos   entity.Vec2 `net:"position"`
	Speed float64     `net:"step=0.01"`
	Marks []int32     `net:""`
}

type cursor struct {
	Pos entity.Vec2 `net:"position,client"`
}

// wFirst is a quaternion whose components are not in the order of C#'s Quat.
type wFirst struct{ W, X, Y, Z float32 }

type arm struct {
	Turn wFirst `net:"quat"`
}

// gyro has such a quaternion in each place where one can be. It is an entity and an input.
type gyro struct {
	Plain wFirst   `net:"quat"`
	Arms  []arm    `net:""`
	Turns []wFirst `net:"quat"`
}

func (g gyro) String() (text string) {
	all := append([]wFirst{g.Plain}, g.Turns...)
	for _, a := range g.Arms {
		all = append(all, a.Turn)
	}
	for _, q := range all {
		text += fmt.Sprintf("(X %.1f Y %.1f Z %.1f W %.1f)", q.X, q.Y, q.Z, q.W)
	}
	return text
}

type spinner struct {
	Gyro   gyro   `net:""`
	Smooth wFirst `net:"quat,smooth"`
}

type cell struct {
	Col int16
	Row string
}

// kinds has a field of each kind. It goes to the client in a specimen, and comes back in a twin and as an input.
type kinds struct {
	Bool    bool               `net:""`
	Small   int8               `net:""`
	Wide    uint32             `net:""`
	Int64   int64              `net:""`
	Uint64  uint64             `net:""`
	Hash    uint64             `net:"bits=64"`
	Float32 float32            `net:""`
	Float64 float64            `net:""`
	Stepped float64            `net:"step=0.25"`
	Angle   float64            `net:"angle"`
	Quat    entity.Quat        `net:""`
	Ref     netid.ID           `net:""`
	Name    string             `net:""`
	Bytes   []byte             `net:""`
	Padded  [4]byte            `net:""`
	Binary  netip.Addr         `net:""`
	Any     any                `net:""`
	Pointer *cell              `net:""`
	Number  *int32             `net:""`
	List    []cell             `net:""`
	Nested  [][]int32          `net:""`
	ByName  map[string]float64 `net:""`
	ByCell  map[cell]int32     `net:""`
	ByPair  map[[2]int8]string `net:""`
	Set     map[int32]struct{} `net:""`
	Slots   [2]cell            `net:""`
	Grid    [2][2]int16        `net:""`
}

type specimen struct {
	Kinds kinds  `net:""`
	Tag   string `net:"intern"`
}

type twin struct {
	Kinds kinds `net:"client"`
}

// awkward has names that are keywords, clash, or would end a string or a comment.
type awkward struct {
	A bool        `net:"name=class"`
	B bool        `net:"name=Class"`
	C []bool      `net:"name=Codec"`
	D string      `net:"name=Bind"`
	E [2][]byte   `net:"name=Array"`
	F int32       `net:"name=Client2"`
	G string      `net:"name=*/\"); } \\u0022 {0} %d"`
	H **int32     `net:"name=fields"`
	I entity.Vec2 `net:"name=Vec2"`
	J struct {
		Equals, GetHashCode float32
	} `net:"name=船"`

	// These are nested as deep as a type may be.
	Lists   [][][][][][][]bool `net:""`
	Structs []struct {
		A []struct{ B []struct{ C []bool } }
	} `net:""`
}

type stick struct {
	X       float64              `net:"min=-1,max=1,step=0.125"`
	Weights map[string][]float64 `net:"step=0.5"`
}

type tree struct {
	Value    int32
	Left     *tree
	Children []tree
}

type forest struct {
	Name   string
	Groves []forest
	ByName map[string]*forest
}

type pair struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // it makes the struct a tuple
	Low      int8
	High     uint16
}

// sample has a value of each shape that an event or a call can have.
type sample struct {
	Bool     bool
	Int8     int8
	Int      int
	Uint64   uint64
	ID       netid.ID
	Float32  float32
	Float64  float64
	Text     string `msgpack:"text"`
	Omitted  string `msgpack:",omitempty"`
	Time     time.Time
	Bytes    []byte
	Fixed    [3]byte
	Address  netip.Addr
	Any      any
	At       entity.Vec3
	Pair     pair
	Pointer  *int32
	Nil      *cell
	Array    [2]int16
	List     []*cell
	ByNumber map[int32]string
	ByCell   map[cell]bool
	Set      map[string]struct{}
	Tree     tree
	Forest   forest
}

type tally struct {
	Count int32
	At    entity.Vec2
}

var (
	zoo = entity.NewSchema("zoo")

	birds     = entity.Define[flyer](zoo, "bird", entity.Rate(10))
	planes    = entity.Define[flyer](zoo, "plane", entity.Extrapolate)
	riders    = entity.Define[flyer](zoo, "rider")
	keepers   = entity.Define[body](zoo, "keeper")
	pushers   = entity.Define[body](zoo, "pusher")
	balls     = entity.Define[body](zoo, "ball")
	springs   = entity.Define[body](zoo, "spring", entity.Simulate(swing))
	cursors   = entity.Define[cursor](zoo, "cursor")
	specimens = entity.Define[specimen](zoo, "specimen")
	twins     = entity.Define[twin](zoo, "twin")
	spinners  = entity.Define[spinner](zoo, "spinner", entity.Rate(10))
	_         = entity.Define[awkward](zoo, "client")
	_         = entity.Define[cursor](zoo, "name")
	_         = entity.Define[cursor](zoo, `"*/ class {0}`)

	steer  = replica.DefineInput[stick](zoo, "steer")
	mirror = replica.DefineInput[kinds](zoo, "mirror")
	zoom   = replica.DefineInput[uint8](zoo, "zoom")
	pads   = replica.DefineInput[[2]bool](zoo, "pads")
	spin   = replica.DefineInput[gyro](zoo, "spin")
	_      = replica.DefineInput[entity.Quat](zoo, "head")
	_      = replica.DefineInput[struct{ X, Y, Z, W float64 }](zoo, "axes")

	sparks  = replica.DefineEvent[entity.Vec2](zoo, "spark", replica.Unreliable())
	tallies = replica.DefineEvent[tally](zoo, "tally")
	_       = replica.DefineEvent[struct{}](zoo, "bird")
	echo    = replica.DefineCall[sample, sample](zoo, "echo", replica.Compressed())
	order   = replica.DefineCall[string, string](zoo, "order")
)

func swing(b *body, dt time.Duration) {
	b.Speed -= float64(b.Pos.X * dt.Seconds())
	b.Pos.X += float64(b.Speed * dt.Seconds())
}

func walk(b *body, in stick, dt time.Duration) {
	b.Speed = in.X * 4
	b.Pos.X += float64(b.Speed * dt.Seconds())
}

func push(b *body, in stick, s replica.Step) {
	walk(b, in, s.DT)
	for _, ball := range replica.Touch(s, balls, 1.5) {
		ball.Speed = b.Speed / 2
	}
}

func predictZoo(end entity.World) {
	replica.Predict(end, keepers, steer, walk)
	replica.PredictTicks(end, pushers, steer, push)
	replica.PredictTicks(end, balls, steer, func(b *body, _ stick, s replica.Step) { swing(b, s.DT) })
}

// sampleSteering has a Go client steer as the C# one does.
func sampleSteering(c *replica.Client) {
	reads := 0
	steer.Sample(c, func() stick {
		reads++
		return stick{X: float64(1 - reads/25%2*2), Weights: map[string][]float64{"a": {0.7}}}
	})
}

// kindsAt returns values that the wire holds exactly, and that grow and shrink as n rises.
func kindsAt(n int, ref netid.ID) kinds {
	k := kinds{
		Bool: n%2 == 1, Small: int8(-n), Wide: math.MaxUint32, Int64: math.MinInt64 + int64(n), Uint64: math.MaxUint64, Hash: 1 << 63,
		Float32: 0.1, Float64: math.Pi * float64(n), Stepped: -2.75, Angle: math.Pi / 2, Quat: entity.Quat{W: 1}, Ref: ref,
		Name: fmt.Sprint("é😀", n), Bytes: []byte{0, byte(n), 0}, Padded: [4]byte{1, 0, 2}, Binary: netip.MustParseAddr("192.0.2.1"),
		Any: []any{"a", "b"}, Pointer: &cell{-1, "x"}, Number: new(int32), Nested: [][]int32{{1}, {2, 3}},
		ByName: map[string]float64{}, ByCell: map[cell]int32{}, ByPair: map[[2]int8]string{{1, -1}: "a", {-1, 1}: "b"}, Set: map[int32]struct{}{},
		Slots: [2]cell{{1, "one"}, {2, "two"}}, Grid: [2][2]int16{{1, 2}, {3, int16(n)}},
	}
	for i := range 3 + n%4 {
		k.List = append(k.List, cell{int16(i), "row"})
		k.ByName[fmt.Sprint("key", (i+n)%7)] = float64(i)
		k.ByCell[cell{int16(i - 2), "r"}] = int32(n)
		k.Set[int32(i-n%3)] = struct{}{}
	}
	return k
}

// spinAt returns a rotation about the axis (1, 2, 3), whose W stays above 0.8.
func spinAt(seconds float64) wFirst {
	sin, cos := math.Sincos(0.4 + 0.2*math.Sin(3*seconds))
	x := float32(sin / math.Sqrt(14))
	return wFirst{W: float32(cos), X: x, Y: 2 * x, Z: 3 * x}
}

func newSample() sample {
	return sample{
		Bool: true, Int8: -128, Int: math.MinInt, Uint64: math.MaxUint64, ID: 1<<53 - 1, Float32: 0.1, Float64: math.Pi,
		Text: string(bytes.Repeat([]byte("é😀"), 100)), Time: time.Unix(1700000000, 123456700), Bytes: []byte{1, 2}, Fixed: [3]byte{3, 4, 5},
		Address: netip.MustParseAddr("192.0.2.1"), Any: map[string]any{"a": []any{"b", nil, 0.5, true}}, At: entity.Vec3{X: 1, Y: 2, Z: 3},
		Pair: pair{Low: -1, High: 65535}, Pointer: new(int32), Array: [2]int16{-300, 300}, List: []*cell{nil, {1, "x"}},
		ByNumber: map[int32]string{-1: "minus"}, ByCell: map[cell]bool{{2, "y"}: true}, Set: map[string]struct{}{"in": {}},
		Tree:   tree{Value: 1, Left: &tree{Value: 2}, Children: []tree{{Value: 3}}},
		Forest: forest{Groves: []forest{{Name: "oak"}}, ByName: map[string]*forest{"none": nil, "elm": {Name: "elm"}}},
	}
}

// A zooRoom is one room of the zoo's server.
type zooRoom struct {
	m        *replica.Manager
	isFrozen bool // The specimen no longer changes.
	bird     netid.ID

	mirror  kinds
	zoom    uint8
	pads    [2]bool
	spin    gyro
	tallies []int32
}

// newZooRoom sets a room up. One that a cluster has restored already has its entities.
func newZooRoom(m *replica.Manager, restored bool) *zooRoom {
	r := &zooRoom{m: m}
	if !restored {
		planes.Spawn(m, &flyer{})
		balls.Spawn(m, &body{Pos: entity.Vec2{X: 1}})
		springs.Spawn(m, &body{Pos: entity.Vec2{X: 3}})
		bird := birds.Spawn(m, &flyer{})
		specimens.Spawn(m, &specimen{Kinds: kindsAt(0, bird), Tag: "tag"})
		if err := m.Attach(riders.Spawn(m, &flyer{Pos: entity.Vec3{X: 2}}), bird); err != nil {
			panic(err)
		}
		q := wFirst{W: 0.806, X: 0.1, Y: 0.3, Z: 0.5}
		spinners.Spawn(m, &spinner{Gyro: gyro{Plain: q, Arms: []arm{{q}}, Turns: []wFirst{q}}, Smooth: spinAt(0)})
	}
	r.bird, _ = birds.First(m)
	predictZoo(m)
	m.OnJoin(func(p *replica.Peer) {
		if len(slices.Collect(p.Owned())) == 0 {
			p.Own(keepers.Spawn(m, &body{Marks: []int32{1, 2}}))
			p.Own(pushers.Spawn(m, &body{Marks: []int32{3}}))
			p.Own(cursors.Spawn(m, &cursor{}))
			p.Own(twins.Spawn(m, &twin{}))
		}
	})
	mirror.Handle(m, func(_ *replica.Peer, k kinds) { r.mirror = k })
	zoom.Handle(m, func(_ *replica.Peer, z uint8) { r.zoom = z })
	pads.Handle(m, func(_ *replica.Peer, p [2]bool) { r.pads = p })
	spin.Handle(m, func(_ *replica.Peer, g gyro) { r.spin = g })
	tallies.Handle(m, func(_ replica.From, t tally) { r.tallies = append(r.tallies, t.Count) })
	order.HandleLater(m, r.obey)
	return r
}

func (r *zooRoom) step(dt time.Duration) {
	tick := r.m.Tick()
	turn := float64(tick) * dt.Seconds()
	for _, flyers := range []*entity.Type[flyer]{birds, planes} {
		_, f := flyers.First(r.m)
		f.Pos = entity.Vec3{X: 10 * math.Cos(turn), Y: 10 * math.Sin(turn), Z: math.Sin(2 * turn)}
		f.Heading, f.Tilt, f.Laps = turn, entity.Quat{Z: math.Sin(turn / 2), W: math.Cos(turn / 2)}, int32(turn)
	}
	_, spinning := spinners.First(r.m)
	spinning.Smooth = spinAt(turn)
	_, spring := springs.First(r.m)
	swing(spring, dt)
	if _, s := specimens.First(r.m); !r.isFrozen && tick%4 == 0 {
		s.Kinds = kindsAt(int(tick/4), r.bird)
	}
	if tick%5 == 0 {
		// These fail only for a player who has stopped reading, and its test then fails too.
		_ = sparks.Send(replica.About(r.m, r.bird), entity.Vec2{X: turn})
		_ = tallies.Send(r.m, tally{Count: int32(tick / 5)})
	}
}

// obey carries out an order of the C# test. Any other than those here names a room to move to.
func (r *zooRoom) obey(from replica.From, what string, reply func(string, error)) {
	switch what {
	case "freeze":
		r.isFrozen = true
		reply("", nil)
	case "tallies":
		reply(fmt.Sprint(r.tallies), nil)
	case "compare":
		_, s := specimens.First(r.m)
		_, t := twins.First(r.m)
		reply(fmt.Sprint(reflect.DeepEqual(s.Kinds, t.Kinds), reflect.DeepEqual(s.Kinds, r.mirror), r.zoom, r.pads), nil)
	case "spin":
		reply(r.spin.String(), nil)
	case "echo":
		err := echo.Send(from.Peer, newSample(), func(back sample, err error) {
			reply(difference(dump(reflect.ValueOf(newSample())), dump(reflect.ValueOf(back)), "sample"), err)
		})
		if err != nil {
			reply("", err)
		}
	case "fail":
		reply("", errors.New("as\nordered"))
	default:
		reply("", nil)
		from.Peer.Move(what, nil)
	}
}

// generate returns what "reckon gen csharp" writes for a schema.
func generate(t *testing.T, s *entity.Schema) []byte {
	language := gen.Languages[slices.IndexFunc(gen.Languages, func(l gen.Language) bool { return l.Name == "csharp" })]
	source, err := language.Setup(flag.NewFlagSet("", flag.PanicOnError)).Generate((*schema.Schema)(s).Describe())
	require.NoError(t, err)
	return source
}

// The test program is built with that file, so this also shows that the generator's output compiles.
func TestGeneratedClassesAreFresh(t *testing.T) {
	const file = "Zoo/Generated.cs"
	if *update {
		require.NoError(t, os.WriteFile(file, generate(t, zoo), 0o644))
	}
	require.Equal(t, string(generate(t, zoo)), string(readFile(t, file)), "run: go test ./clients/csharp/... -run Fresh -update")
}

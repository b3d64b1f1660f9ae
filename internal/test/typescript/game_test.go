package typescript

import (
	"math"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// The game has every kind of field and of event. testdata/play.ts has the same values as literals.

type item struct {
	Kind  string
	Stats [2]int8
}

type thing struct {
	Pos     entity.Vec3          `net:"position,step=0.5,up=y"`
	On      bool                 `net:""`
	HP      int                  `net:"max=100"`
	Count   int                  `net:""`
	Hash    uint64               `net:""`
	Small   float32              `net:""`
	Exact   float64              `net:""`
	Stepped float64              `net:"step=0.25"`
	Aim     float64              `net:"angle"`
	Turn    entity.Quat          `net:""`
	Target  netid.ID             `net:""`
	Name    string               `net:"name=class"`
	Blob    []byte               `net:""`
	Code    [2]byte              `net:""`
	Player  uuid.UUID            `net:""`
	Loose   any                  `net:""`
	Held    *item                `net:""`
	Gun     item                 `net:""`
	Long    [17]bool             `net:""`
	Bag     []*item              `net:""`
	Prices  map[string][]int16   `net:""`
	Seen    map[[2]int8]struct{} `net:""`
	Odd     bool                 `net:"name=*/ \"odd\" </script>"`
}

type pair[T any] struct {
	_msgpack    struct{} `msgpack:",as_array"` //nolint:unused // an option for msgpack
	First, Then T
}

// Extra is embedded by a pointer, so its fields may be absent.
type Extra struct{ Bonus int8 }

type forest []forest

type letter struct {
	*Extra
	Yes     bool
	Small   uint16
	Big     int64
	Ratio   float32
	Text    string `msgpack:"the\u2028text"`
	Note    string `msgpack:",omitempty"`
	About   netid.ID
	When    time.Time
	Bytes   []byte
	Fixed   [2]byte
	From    uuid.UUID
	Address netip.Addr
	Loose   any
	Next    *letter
	Items   []*item
	Pair    pair[string]
	Forest  forest
	ByName  map[string]int8
	ByID    map[netid.ID]string
	ByFlag  map[bool]string
	ByPlace map[[2]int8]string
	Set     map[string]struct{}
	Inline  struct{ X int8 }
}

type pad struct {
	Move   entity.Vec2 `net:"min=-1,max=1,step=0.5"`
	Fire   bool
	Friend uuid.UUID
}

var (
	player = uuid.UUID{15: 7}

	fullThing = thing{
		Pos: entity.Vec3{X: 1, Y: 2, Z: 3}, On: true, HP: 9, Count: -4, Hash: math.MaxUint64, Small: 0.5, Exact: 0.1, Stepped: 1.25, Aim: math.Pi,
		Turn: entity.Quat{W: 1}, Name: "ann", Blob: []byte{1}, Code: [2]byte{2}, Player: player, Loose: []any{"x"}, Held: &item{"axe", [2]int8{1, 2}},
		Gun: item{Kind: "bow"}, Long: [17]bool{16: true}, Bag: []*item{nil, {Kind: "key"}}, Prices: map[string][]int16{"axe": {3}},
		Seen: map[[2]int8]struct{}{{1, 2}: {}}, Odd: true,
	}
	fullLetter = letter{
		Extra: &Extra{1}, Yes: true, Small: 2, Big: math.MinInt64, Ratio: 0.5, Text: "hi", Note: "ps", About: 3, When: time.Unix(4, 0), Bytes: []byte{5},
		Fixed: [2]byte{6}, From: player, Address: netip.MustParseAddr("127.0.0.1"), Loose: "any", Next: &letter{}, Items: []*item{nil, {Kind: "key"}},
		Pair: pair[string]{First: "a", Then: "b"}, Forest: forest{{}, nil}, ByName: map[string]int8{"a": 1}, ByID: map[netid.ID]string{7: "b"},
		ByFlag: map[bool]string{true: "c"}, ByPlace: map[[2]int8]string{{1, 2}: "d"}, Set: map[string]struct{}{"e": {}},
	}
)

// awkwardNames would collide with each other or with TypeScript's own, or end a string or a comment.
var awkwardNames = []string{"class", "Map", "game", "fire-ball", "fire_ball", "3d", "船", "constructor", "__proto__", "\"; throw 1; /* */ `${x}` \\\n\u2028"}

var (
	schema = entity.NewSchema("kinds")
	things = entity.Define[thing](schema, "thing", entity.AlwaysVisible(true))

	steer   = replica.DefineInput[pad](schema, "steer")
	_       = replica.DefineInput[float32](schema, "throttle")
	_       = replica.DefineInput[[2]bool](schema, "pedals")
	letters = replica.DefineEvent[letter](schema, "letter")
	_       = replica.DefineEvent[struct{}](schema, "wave")
	find    = replica.DefineCall[string, *item](schema, "find")
	start   = replica.DefineCall[struct{}, netid.ID](schema, "start")
	confirm = replica.DefineCall[item, bool](schema, "confirm")
)

func init() {
	for _, name := range awkwardNames {
		entity.Define[struct {
			N int8 `net:""`
		}](schema, name)
		replica.DefineInput[item](schema, name)
		replica.DefineEvent[struct{ N int8 }](schema, name)
	}
}

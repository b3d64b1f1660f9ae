package limits

import (
	"errors"
	"reflect"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

type box[T any] struct {
	V T `net:""`
}

type dot struct {
	Pos entity.Vec2 `net:"position,step=1"`
}

func TestSchemas(t *testing.T) {
	number := strconv.Itoa
	check(t, []limit{
		{"types", upTo(4096, func(t *testing.T, n int) error { return manyTypes(t, n, number) }).slow(), nil, `type "4096".*at most 4096`},
		{"inputs", upTo(4096, func(t *testing.T, n int) error { return manyInputs(t, n, number) }).slow(), nil, `input "4096".*at most 4096`},
		{"events and calls", upTo(4096, func(t *testing.T, n int) error { return manyEvents(t, n-1, number) }).slow(), nil, `event or call.*at most 4096`},
		{"a type's name", named(manyTypes), nil, "name of 1 to 128 bytes"},
		{"an input's name", named(manyInputs), nil, "name of 1 to 128 bytes"},
		{"an event's name", named(manyEvents), nil, "name of 1 to 128 bytes"},
		{"a schema's name", upTo(128, func(t *testing.T, n int) error {
			return panicOf(func() { newGame(t, entity.NewSchema(text(n))) })
		}), nil, "name of .*128 bytes"},
		{"tiers", upTo(3, func(t *testing.T, n int) error {
			var tiers []entity.Option
			for i := range n {
				tiers = append(tiers, entity.Tier(float64(i+1), 10, 0))
			}
			return travels(dot{entity.Vec2{X: 9}}, tiers...)(t)
		}), nil, "at most 3 Tiers"},
		{"groups", upTo(10, func(_ *testing.T, n int) error {
			var fields []reflect.StructField
			for i := range n {
				fields = append(fields, reflect.StructField{Name: "F" + number(i), Type: reflect.TypeFor[int](), Tag: reflect.StructTag(`net:"group=` + number(i) + `"`)})
			}
			_, err := codec.Compile("box", reflect.StructOf(fields))
			return err
		}), nil, "10 groups"},
		{"priority", between(0.001, 0.00099, func(t *testing.T, weight float64) error {
			return panicOf(func() { require.NoError(t, travels(dot{}, entity.Priority(weight))(t)) })
		}), nil, `Priority.*at least 0\.001`},
		{"MaxSize", between(replica.MaxSize(16<<20-64), replica.MaxSize(16<<20-63), eventWith), nil, "MaxSize of 1 to 16777152"},
		{"MaxRate", between(replica.MaxRate(1e6), replica.MaxRate(1e6+1), eventWith), nil, "MaxRate.*a million"},
	})
}

func named(many func(*testing.T, int, func(int) string) error) edge {
	return upTo(128, func(t *testing.T, n int) error { return many(t, 1, func(int) string { return text(n) }) })
}

// manyTypes, manyInputs and manyEvents define n of their kind, and use the last.
func manyTypes(t *testing.T, n int, name func(int) string) error {
	return panicOf(func() {
		s := newSchema()
		var last *entity.Type[box[int]]
		for i := range n {
			last = entity.Define[box[int]](s, name(i))
		}
		g := newGame(t, s)
		id := last.Spawn(g.m, &box[int]{7})
		require.Equal(t, &box[int]{7}, last.Get(g.join().Client, id))
	})
}

func manyInputs(t *testing.T, n int, name func(int) string) error {
	return panicOf(func() {
		s := newSchema()
		var last *replica.Input[int]
		for i := range n {
			last = replica.DefineInput[int](s, name(i))
		}
		g, got := newGame(t, s), 0
		last.Handle(g.m, func(_ *replica.Peer, value int) { got = value })
		last.Sample(g.join().Client, func() int { return 7 })
		g.until(func() bool { return got == 7 })
	})
}

func manyEvents(t *testing.T, n int, name func(int) string) error {
	return panicOf(func() {
		s := newSchema()
		var last *replica.Event[int]
		for i := range n {
			last = replica.DefineEvent[int](s, name(i))
		}
		g := newGame(t, s)
		got := heard(last, g.m)
		require.NoError(t, last.Send(g.join().Client, 7))
		g.until(func() bool { return len(*got) == 1 })
	})
}

func eventWith(_ *testing.T, option replica.Option) error {
	return panicOf(func() { replica.DefineEvent[int](newSchema(), "event", option) })
}

// travels defines a type, and sees a client come to hold the value.
func travels[T any](value T, options ...entity.Option) trial {
	return func(t *testing.T) error {
		return panicOf(func() {
			s := newSchema()
			things := entity.Define[T](s, "thing", options...)
			g := newGame(t, s)
			things.Spawn(g.m, &value)
			require.NoError(t, errors.Join(replicatest.Diff(g.m, g.join().Client), g.warning()))
		})
	}
}

func TestTypes(t *testing.T) {
	type wide = []box[[4094]bool] // 4,096 parts, with the slice and the struct
	check(t, []limit{
		{"fields", edge{travels(box[[4096]bool]{[4096]bool{4095: true}}), travels(box[[4097]bool]{})}, nil, "more than 4096 fields"},
		{"fields of an element", edge{travels(box[[][4096]bool]{[][4096]bool{{4095: true}}}), travels(box[[][4097]bool]{})}, nil, "more than 4096 fields"},
		{"parts", edge{travels(box[[8]wide]{}), travels(box[struct {
			Many [8]wide
			More bool
		}]{})}.slow(), nil, "32768 parts"},
		{"nesting", edge{travels(box[[][][][][][][]int]{[][][][][][][]int{{{{{{{7}}}}}}}}), travels(box[[][][][][][][][]int]{})}, nil, "nested 8 deep"},
		{"nesting of structs", edge{travels(box[*box[*box[*box[*int]]]]{}), travels(box[*box[*box[*box[*box[int]]]]]{})}, nil, "nested 8 deep"},
		{"a byte array", edge{travels(box[[65535]byte]{[65535]byte{65534: 7}}), travels(box[[65536]byte]{})}, nil, "byte array.*65535 bytes"},
		{"a field's name", between("name="+text(256), "name="+text(257), tag[int]), nil, "name must have 1 to 256 bytes"},
		{"maxlen of a string", between("maxlen=16777216", "maxlen=16777217", tag[string]), nil, "maxlen.*limit of 16777216"},
		{"maxlen of bytes", between("maxlen=16777216", "maxlen=16777217", tag[[]byte]), nil, "maxlen.*limit of 16777216"},
		{"maxlen of a slice", between("maxlen=1048576", "maxlen=1048577", tag[[]int]), nil, "maxlen.*limit of 1048576"},
		{"maxlen of a map", between("maxlen=1048576", "maxlen=1048577", tag[map[int]int]), nil, "maxlen.*limit of 1048576"},
		{"most bits of a float", between("max=1,bits=32", "max=1,bits=33", tag[float64]), nil, "2 to 32 bits"},
		{"fewest bits of a float", between("max=1,bits=2", "max=1,bits=1", tag[float64]), nil, "2 to 32 bits"},
		{"most bits of an angle", between("angle,bits=24", "angle,bits=25", tag[float64]), nil, "2 to 24 bits"},
		{"fewest bits of an angle", between("angle,bits=2", "angle,bits=1", tag[float64]), nil, "2 to 24 bits"},
		{"most bits of a quaternion", between("bits=20", "bits=21", tag[entity.Quat]), nil, "4 to 20 bits"},
		{"fewest bits of a quaternion", between("bits=4", "bits=3", tag[entity.Quat]), nil, "4 to 20 bits"},
		{"an integer's max", between("max=9007199254740991", "max=9007199254740992", tag[int64]), nil, "cannot be the min or max.*9007199254740991"},
		{"an integer's min", between("min=-9007199254740991,max=0", "min=-9007199254740992,max=0", tag[int64]), nil, "cannot be the min or max.*-9007199254740991"},
		{"steps of a range", between("step=1,max=281474976710656", "step=1,max=281474976710657", tag[float64]), nil, `more than 2\^48 steps`},
	})
}

// tag compiles a field as Define does, which cannot be given a type that is made at run time.
func tag[T any](_ *testing.T, options string) error {
	field := reflect.StructField{Name: "V", Type: reflect.TypeFor[T](), Tag: reflect.StructTag(`net:"` + options + `"`)}
	_, err := codec.Compile("thing", reflect.StructOf([]reflect.StructField{field}))
	return err
}

func TestConfigs(t *testing.T) {
	check(t, []limit{
		{"highest tick rate", between(replica.Config{TickRate: 1000}, replica.Config{TickRate: 1000.01}, serves), nil, "tick rate.*1 to 1000"},
		{"lowest tick rate", between(replica.Config{TickRate: 1}, replica.Config{TickRate: 0.99}, serves), nil, "tick rate.*1 to 1000"},
		{"least budget", between(replica.Config{Budget: 1000}, replica.Config{Budget: 999}, serves), nil, "budget.*at least 1000"},
	})
}

func serves(t *testing.T, config replica.Config) error {
	s := newSchema()
	dots := entity.Define[dot](s, "dot")
	if _, err := replica.NewManager(s, config); err != nil {
		return err
	}
	w := replicatest.New(t, s, config)
	dots.Spawn(w.Server, &dot{})
	require.Equal(t, 1, dots.Len(w.Join(quickLink)))
	return nil
}

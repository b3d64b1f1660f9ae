package gen

import (
	"encoding/json"
	"flag"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
)

func generatorOf(language Language) Generator {
	return language.Setup(flag.NewFlagSet("", flag.PanicOnError))
}

func layoutOf(names ...string) *schema.Description {
	layout := &codec.Layout{Name: "ship"}
	for _, name := range names {
		layout.Fields = append(layout.Fields, codec.Field{Name: name, Type: codec.Type{Kind: codec.KindBool}})
	}
	return &schema.Description{Types: []schema.TypeInfo{{Layout: layout}}}
}

func eventOf(shapes ...msgpack.Shape) *schema.Description {
	return &schema.Description{Messages: []string{"event"}, Signatures: [][]int{{0}}, Shapes: shapes}
}

func TestAQuotedNameIsInertAndReadsBack(t *testing.T) {
	inert := regexp.MustCompile(`^"([^"\\*<>&\x00-\x1f\x7f-\x{10ffff}]|\\u[0-9a-f]{4})*"$`)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "name")
		require.Regexp(t, inert, quote(name))
		var back string
		require.NoError(t, json.Unmarshal([]byte(quote(name)), &back))
		require.Equal(t, name, back)
	})
}

func TestIdentifiersAreValidAndDistinct(t *testing.T) {
	names := newNamer("Game")
	for _, c := range [][2]string{
		{"fire-ball", "FireBall"}, {"fire_ball", "FireBall2"}, {"FireBall2", "FireBall22"}, {"fire ball", "FireBall3"}, {"game", "Game2"},
		{"class", "Class"}, {"3d", "X3d"}, {"*/", "X"}, {"\u202e", "X2"}, {"été", "Été"}, {"船", "船"}, {"𝒳", "X3"},
		{strings.Repeat("a", 200), "A" + strings.Repeat("a", maxIdentifier-1)},
	} {
		require.Equal(t, c[1], names.take(c[0]))
	}
}

func TestASchemaThatCannotBeTypedIsRefusedByName(t *testing.T) {
	for cause, d := range map[string]*schema.Description{
		`entity type "ship": the field "A.B" lies inside`: layoutOf("A", "A.B"),
		`another field lies inside "A"`:                   layoutOf("A.B", "A"),
		"a field called __proto__":                        layoutOf("A.__proto__"),
		`"\xff" is not UTF-8`:                             layoutOf("\xff"),
		`"a" is repeated`:                                 eventOf(msgpack.Shape{Kind: "struct", Fields: []msgpack.Member{{Name: "a"}, {Name: "a"}}}),
		`does not say what "old" carries`:                 {Messages: []string{"old"}},
		"malformed":                                       eventOf(msgpack.Shape{Kind: "list", Elem: 7}),
	} {
		_, err := generatorOf(Languages[0]).Generate(d)
		require.ErrorContains(t, err, cause)
	}
}

func TestOutputGrowsNoFasterThanTheSchema(t *testing.T) {
	const count = 2000
	var maps, arrays []msgpack.Shape
	for i := range count { // Each uses the next twice or more, and the last uses the first.
		next := (i + 1) % count
		maps = append(maps, msgpack.Shape{Kind: "map", Key: next, Elem: next})
		arrays = append(arrays, msgpack.Shape{Kind: "list", Len: 16, Elem: next})
	}
	for _, language := range Languages {
		for _, shapes := range [][]msgpack.Shape{maps, arrays} {
			source, _ := generatorOf(language).Generate(eventOf(shapes...)) // A language may refuse them.
			require.Less(t, len(source), 4000*count, language.Name)
		}
	}
}

func FuzzGenerate(f *testing.F) {
	type tree struct {
		Children []tree
		ByName   map[string]*tree `msgpack:",omitempty"`
	}
	s := schema.New("game")
	s.AddMessage("grow", 1, reflect.TypeFor[*tree](), reflect.TypeFor[[2]int]())
	for _, d := range []*schema.Description{s.Describe(), layoutOf("A.0", "A.1", "B.*/")} {
		seed, err := msgpack.Marshal(d)
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var d schema.Description
		if msgpack.Unmarshal(data, &d) != nil {
			return
		}
		for _, language := range Languages {
			first, _ := generatorOf(language).Generate(&d)
			again, _ := generatorOf(language).Generate(&d)
			require.Equal(t, first, again)
			require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{2028}-\x{202e}]`, string(first))
		}
	})
}

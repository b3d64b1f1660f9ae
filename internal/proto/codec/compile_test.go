package codec

import (
	"fmt"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/netid"
)

type (
	private struct {
		Gold int `net:"owner"`
	}
	linked struct {
		Who  netid.ID
		Next *linked
	}
	taggedChain struct {
		N    int          `net:""`
		Next *taggedChain `net:""`
	}
	sealedRef struct{ who netid.ID }
	stamped   struct {
		time.Time
		N int
	}
)

func (s sealedRef) MarshalBinary() ([]byte, error) { return []byte{byte(s.who)}, nil }
func (*sealedRef) UnmarshalBinary([]byte) error    { panic("bad data") }

func holder(zero any, tag string) reflect.Type {
	t, ok := zero.(reflect.Type)
	if !ok {
		t = reflect.TypeOf(zero)
	}
	return reflect.StructOf([]reflect.StructField{{Name: "F", Type: t, Tag: reflect.StructTag(tag)}})
}

func TestDefinitionErrorsNameTheTypeTheFieldAndTheMend(t *testing.T) {
	for _, c := range []struct {
		zero      any
		tag, want string
	}{
		{0, "onwer", `did you mean "owner"`},
		{0, "Max=3", `did you mean "max"`},
		{vec2{}, "pos", `did you mean "position"`},
		{0, "owner once", "separate options with commas"},
		{0, "max", "write max=VALUE"},
		{0, "owner=true", "write owner alone"},
		{0, "max=1,max=2", "given twice"},
		{0, "max=NaN", "not a usable number"},
		{0, "rate=0", "not positive"},
		{0, "rate=1,once", "remove one"},
		{0, "client,once", "nobody would see what a client writes"},
		{0, "max=-1", "is empty"},
		{uint8(0), "max=300", "from 0 to 255"},
		{uint8(0), "min=255", "one value"},
		{uint8(0), "bits=9", "lower it"},
		{0, "max=9,bits=9", "remove bits"},
		{0, "step=0.5", "use a whole number, or a float"},
		{0, "smooth", "smooth has no effect"},
		{0, "angle", "angle has no effect"},
		{0.0, "bits=8", "add max"},
		{0.0, "max=1,step=2", "smaller step"},
		{0.0, "max=1e20,step=1e-9", "larger step"},
		{0.0, "max=1,step=0.1,bits=4", "remove one"},
		{0.0, "angle,bits=40", "2 to 24 bits"},
		{0.0, "angle,max=3", "max has no effect"},
		{0.0, "tolerance=1", "for a position"},
		{"", "max=3", "max has no effect"},
		{"", "maxlen=1e9", "past the limit"},
		{[]float64{}, "smooth", "outside slices"},
		{vec3{}, "quat", "4 floats"},
		{[2]int{}, "position", "2 or 3 floats"},
		{vec3{}, "position,owner", "remove owner"},
		{vec3{}, "position,up=x", "up=y or up=z"},
		{vec3{}, "position,max=5", "max has no effect"},
		{struct {
			A, B vec2 `net:"position"`
		}{}, "", "already the position"},
		{struct {
			hp int `net:""`
		}{1}, "", "not exported"},
		{struct{ *private }{}, "", "embedded pointer"},
		{private{}, "team", "may not see the field around it"},
		{[]private{}, "", "move the option to the outer field"},
		{&private{}, "", "move the option to the outer field"},
		{linked{}, "", "move the reference"},
		{sealedRef{}, "", "move the reference"},
		{taggedChain{}, "", "would have no effect"},
		{stamped{}, "", "give the embedded field a name"},
		{struct{ n int }{1}, "", "no exported field"},
		{make(chan int), "", "cannot be sent"},
		{[]func(){}, "", "cannot be sent"},
		{1i, "", "cannot be sent"},
		{reflect.TypeFor[error](), "", "use a concrete type"},
		{map[*int]int{}, "", "map's key"},
		{map[struct{ a, B int }]int{}, "", "be sent whole"},
		{[maxFields + 1]bool{}, "", "use a slice"},
		{[][][][][][][][][]int{}, "", "make it simpler"},
		{struct {
			A int `net:""`
			B int `net:"name=A"`
		}{}, "", "name= option"},
	} {
		_, err := Compile("ship", holder(c.zero, fmt.Sprintf("net:%q", c.tag)))
		require.ErrorContains(t, err, c.want, "%T %s", c.zero, c.tag)
		require.Regexp(t, `^type "ship".*, field "?F`, err.Error())
	}
}

func TestATagThatGoCannotReadIsRefused(t *testing.T) {
	for _, tag := range []string{`net:owner`, `net: "owner"`, `json:"f",net:""`, `Net:""`, `net`} {
		_, err := Compile("ship", holder(0, tag))
		require.ErrorContains(t, err, "malformed", tag)
	}
	for _, tag := range []string{`json:"net"`, `subnet:"x"`, `net:"-"`} {
		b, err := Compile("ship", holder(0, tag))
		require.NoError(t, err)
		require.Empty(t, b.Layout.Fields)
	}
}

func TestInputsRefuseOptionsForEntities(t *testing.T) {
	_, err := CompileInput("steer", holder(0, `net:"owner"`))
	require.ErrorContains(t, err, "field F: owner has no meaning in an input")
}

func TestStructsPassOptionsInward(t *testing.T) {
	var got []string
	for _, f := range bind[struct {
		core
		Unsent private
		Vel    vec2 `net:"step=0.5,smooth,name=v"`
		Bank   struct {
			private
			Debt  int `net:"max=3"`
			Notes string
		} `net:"owner,team,rate=2"`
		Most struct {
			A int
			B int `net:"-"`
		} `net:""`
	}](t).Layout.Fields {
		got = append(got, fmt.Sprint(f.Name, " ", new(Layout).classOf(&f), f.Rate, f.Smooth))
	}
	require.Equal(t, []string{
		"Level 1 0 false", "v.X 1 0 true", "v.Y 1 0 true", "Bank.Gold 2 2 false", "Bank.Debt 6 2 false", "Most.A 1 0 false",
	}, got)
}

func TestATypeThatOnlyItsMethodsCanReadTravels(t *testing.T) {
	type thing struct {
		N *big.Int `net:""`
	}
	require.Equal(t, "-5", connect[thing, thing](t, thing{big.NewInt(-5)}).sync().N.String())
}

func TestAPanickingCodecIsAnErrorAndChangesNothing(t *testing.T) {
	b, err := CompileInput("in", reflect.TypeFor[sealedRef]())
	require.NoError(t, err)
	var s State
	b.Capture(&s, PtrOf(&sealedRef{1}), 1, nil, nil)
	got := sealedRef{2}
	b.Store(PtrOf(&got), &s)
	require.Equal(t, sealedRef{2}, got)
	r := bitio.NewReader(encode(b.Layout, &s, 0, View{Access: Public}).Bytes())
	b.Decode(r, nil)
	require.ErrorContains(t, r.Err(), "panicked")
}

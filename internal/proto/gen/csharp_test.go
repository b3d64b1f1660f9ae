package gen

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
)

// The tests of clients/csharp compile what this generator writes, and play with it against a server.

func generateCSharp(t *testing.T, d *schema.Description, args ...string) (string, error) {
	flags := flag.NewFlagSet("", flag.PanicOnError)
	generator := setUpCSharp(flags)
	require.NoError(t, flags.Parse(args))
	source, err := generator.Generate(d)
	return string(source), err
}

func TestACSharpNamespaceHidesNoType(t *testing.T) {
	for game, namespace := range map[string]string{"arena": "Arena", "ship": "ShipGame", "system": "SystemGame", "": "X"} {
		d := layoutOf("A")
		d.Name = game
		source, err := generateCSharp(t, d)
		require.NoError(t, err)
		require.Contains(t, source, "\nnamespace "+namespace+"\n")
	}
	source, err := generateCSharp(t, layoutOf("A"), "-namespace", "My.Net")
	require.NoError(t, err)
	require.Contains(t, source, "\nnamespace My.Net\n")
	for _, namespace := range []string{"class", "My.", "My.Codec", "A { }"} {
		_, err := generateCSharp(t, layoutOf("A"), "-namespace", namespace)
		require.ErrorContains(t, err, "cannot be part of a namespace")
	}
}

func TestCSharpRefusesAFieldInsideAnother(t *testing.T) {
	_, err := generateCSharp(t, layoutOf("A", "A.B"))
	require.ErrorContains(t, err, `entity type "ship": the field "A.B" lies inside`)
}

// No Go type is like this, but the client would follow such a field for ever if it could not be null.
func TestAStructThatAlwaysContainsItselfIsANullableClass(t *testing.T) {
	source, err := generateCSharp(t, eventOf(
		msgpack.Shape{Kind: "struct", Name: "loop", Fields: []msgpack.Member{{Name: "Next"}, {Name: "Pair", Shape: 1}}},
		msgpack.Shape{Kind: "list", Len: 2},
	))
	require.NoError(t, err)
	require.Contains(t, source, "public sealed partial class Loop : IFields")
	require.Contains(t, source, "public Loop? Next;")
	require.Contains(t, source, "public Loop?[] Pair")
}

// Package vectorfile keeps the files of docs/vectors in step with the tests that make them.
package vectorfile

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the vectors afresh")

// Object is a JSON object.
type Object = map[string]any

// Hex is bytes that JSON shows in hexadecimal.
type Hex []byte

// MarshalText implements encoding.TextMarshaler.
func (b Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

// Check compares a file with its content, or with -update writes it. Each element of an []Object has a
// line of its own.
func Check(t *testing.T, path string, content Object) {
	t.Helper()
	encode := func(v any) string {
		data, err := json.Marshal(v)
		require.NoError(t, err)
		return string(data)
	}
	var members []string
	for _, key := range slices.Sorted(maps.Keys(content)) {
		text := encode(content[key])
		if list, ok := content[key].([]Object); ok {
			var lines []string
			for _, item := range list {
				lines = append(lines, encode(item))
			}
			text = "[\n" + strings.Join(lines, ",\n") + "\n]"
		}
		members = append(members, fmt.Sprintf("%q: %s", key, text))
	}
	fresh := []byte("{\n" + strings.Join(members, ",\n") + "\n}\n")
	if *update {
		require.NoError(t, os.WriteFile(path, fresh, 0o644))
	}
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(fresh, bytes.ReplaceAll(kept, []byte("\r\n"), []byte("\n"))),
		"%s is stale: run this package's tests with -update, and then go test ./clients/...", path)
}

package manifest

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch/internal/chunk"
)

func TestNamesThatAreUnsafeOnSomeSystemAreRefused(t *testing.T) {
	for _, name := range []string{
		"", ".", "..", "../a", "a/../b", "a/./b", "a//b", "/a", "a/", `a\b`, `\\host\share`, "C:", "C:/a", "a:stream", "a?", "a*", `a"`, "a<", "a|",
		"a.", "a ", "a./b", ".. ", ".\u200c.", "\u200c", "a\x00", "a\n", "a\x1b[2J", "a\u009b", "a\xff",
		"con", "NUL", "Aux.txt", "a/prn.tar.gz", "nul .txt", "COM1", "lpt9.x", "com¹", "CONIN$", "conout$",
		".reckon", ".Reckon/state.json", ".rec\u200dkon", ".rec\u212aon", "RECKON~1", "a/PROGRA~2/b", "LONGNA~1.TXT",
		strings.Repeat("a", maxName+1), strings.Repeat("a/", maxPath/2) + "a",
	} {
		require.Error(t, checkPath(name), "%q", name)
	}
	for _, name := range []string{
		"a", ".a", "..a", " a", "a b/c.d.e", "console", "com10", "null.txt", "a.con", "a/.reckon", "a~", "libfoo-1.0~1.so", "日本語", "می\u200cخواهم",
		strings.Repeat("a", maxName), strings.Repeat("a/", maxPath/2-1) + "aa",
	} {
		require.NoError(t, checkPath(name), "%q", name)
	}
}

func TestNamesThatSomeSystemConfusesFoldAlike(t *testing.T) {
	for _, pair := range [][2]string{
		{"Data/A", "data/a"}, {"\u00c9", "e\u0301"}, {"Σ", "ς"}, {"straße", "STRASSE"}, {"\u212a", "k"}, {"ı", "I"}, {"a\u200cb", "ab"}, {"한", "\u1112\u1161\u11ab"},
	} {
		require.Equal(t, Fold(pair[0]), Fold(pair[1]))
	}
	require.NotEqual(t, Fold("é"), Fold("e"))
}

func TestALinkMustStayInside(t *testing.T) {
	for _, target := range []string{"b", "./b", "b/", ".", "..", "../c/d", "./../c"} {
		require.NoError(t, checkTarget("a/link", target), target)
	}
	for _, target := range []string{"", "/etc", "../..", "../../a", "b/..", "b/../c", "../.reckon", `..\..`, "C:/", "b\x1b"} {
		require.Error(t, checkTarget("a/link", target), target)
	}
}

func TestAReleaseHasLimits(t *testing.T) {
	var large []Entry
	for _, name := range []string{"a", "b", "c", "d"} {
		large = append(large, Entry{Path: name, Kind: File, Content: chunk.Content{Size: chunk.MaxContent, Depth: 3}})
	}
	require.NoError(t, Check(large))
	require.ErrorContains(t, Check(append(large, Entry{Path: "e", Kind: File, Content: chunk.Content{Size: 1}})), "4 TiB")

	if testing.Short() {
		return
	}
	var c checker
	for i := range MaxEntries {
		if err := c.add(Entry{Path: fmt.Sprint(MaxEntries + i), Kind: File}); err != nil {
			t.Fatal(err)
		}
	}
	require.ErrorContains(t, c.add(Entry{Path: "a", Kind: File}), "more than 1000000")
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	entries, err := Parse(data)
	require.NoError(t, err)
	require.Len(t, entries, 6)
	script := chunk.Content{Size: 10, SHA256: chunk.Sum([]byte("#!/bin/sh\n"))}
	require.Equal(t, []Entry{{Path: "run", Kind: File, Content: script, Executable: true}, {Path: "start", Kind: Link, Target: "run"}}, entries[4:])
}

func FuzzParse(f *testing.F) {
	data, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := Parse(data)
		if err != nil {
			return
		}
		for _, e := range entries {
			require.True(t, filepath.IsLocal(e.Path) && path.Clean(e.Path) == e.Path, "%q", e.Path)
			require.True(t, e.Kind != Link || filepath.IsLocal(path.Join(path.Dir(e.Path), e.Target)), "%q", e.Target)
		}
		encoded, err := Encode(entries)
		require.NoError(t, err)
		again, err := Parse(encoded)
		require.NoError(t, err)
		require.True(t, slices.Equal(entries, again))
	})
}

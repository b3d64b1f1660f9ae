package patch

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// testdata/v1 has keys that were rotated once, their repository at release 2, and an install of
// release 1, all made at sampleTime.
var (
	sampleTime = time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	sample1    = tree{"readme.txt": "one\n", "data/old.txt": "old\n"}
	sample2    = tree{"readme.txt": "two\n", "run*": "#!/bin/sh\n", "start@": "run", "empty/": "", "data/zeros": string(make([]byte, 40_000))}
)

func TestTheFirstFormatsStillOpen(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	restore(t, w.publisher.Keys, "testdata/v1/keys")
	restore(t, w.publisher.Repo, "testdata/v1/repo")
	restore(t, w.dir, "testdata/v1/install")
	w.config.Trust = read(t, w.publisher.Keys, "1.root.json")
	w.config.system.clock = func() time.Time { return sampleTime }
	w.publisher.system = w.config.system

	w.holds(sample1)
	release, err := Verify(t.Context(), w.dir)
	require.NoError(t, err)
	require.EqualValues(t, 1, release)
	require.Empty(t, w.apply(sample2).Kept)
	require.EqualValues(t, 2, w.publish(sample2).Number)
	w.rotate()
	require.EqualValues(t, 3, w.install(sample1).Release)
}

func TestAKeyOfANewerFormatIsRefused(t *testing.T) {
	_, err := parseKey([]byte(string(keyMarker) + "\nFormat: 2\n\nAAAA\n-----END " + keyType + "-----\n"))
	require.ErrorIs(t, err, manifest.ErrFormat)
}

func TestAKeyReadsAsEditorsSaveIt(t *testing.T) {
	clean := read(t, "testdata/v1/keys/1.root.key")
	want, err := parseKey(clean)
	require.NoError(t, err)
	for _, lineEnd := range []string{"\r\n", "\r", " \n", "\n\n", "\n    "} {
		got, err := parseKey(append([]byte("\ufeff"), bytes.ReplaceAll(clean, []byte("\n"), []byte(lineEnd))...))
		require.NoError(t, err, "%q", lineEnd)
		require.Equal(t, want, got)
	}
	_, err = parseKey([]byte("\xff\xfe-\x00"))
	require.ErrorContains(t, err, "UTF-16")
}

func TestAnEditedRootSaysSo(t *testing.T) {
	clean := read(t, "testdata/v1/keys/1.root.json")
	for _, edited := range [][]byte{append([]byte("// ours\n"), clean...), bytes.Replace(clean, []byte("2036-"), []byte("2046-"), 1)} {
		_, err := parseRoot(edited)
		require.ErrorContains(t, err, "edited or damaged")
	}
}

func FuzzKey(f *testing.F) {
	f.Add(read(f, "testdata/v1/keys/1.root.key"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := parseKey(data); err == nil {
			require.Len(t, key, 64)
		}
	})
}

// FuzzState requires that whatever is not taken for damage is just what was stored.
func FuzzState(f *testing.F) {
	want := state{Format: stateFormat, Release: 2, Manifest: chunk.Content{Size: 1}, Reported: 3, Trust: trust{"root", "timestamp", "snapshot"}}
	f.Add(want.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := parseState(data)
		if err != nil {
			require.ErrorIs(t, err, manifest.ErrFormat)
		} else if s != (state{}) {
			require.Equal(t, want, s)
		}
	})
}

// FuzzMetadata gives data to one step of TUF's workflow. Whatever is accepted must be what was signed.
func FuzzMetadata(f *testing.F) {
	file := func(name string) []byte { return read(f, "testdata/v1/repo/metadata", name) }
	steps := []struct {
		name   string
		accept func(*trustedmetadata.TrustedMetadata, []byte) error
	}{
		{"2.root.json", acceptRoot},
		{"timestamp.json", acceptTimestamp},
		{"1798675200002.snapshot.json", func(set *trustedmetadata.TrustedMetadata, data []byte) error { return acceptSnapshot(set, data, false) }},
		{"1798675200002.targets.json", func(set *trustedmetadata.TrustedMetadata, data []byte) error {
			_, err := set.UpdateTargets(data)
			return err
		}},
	}
	signed := func(set *trustedmetadata.TrustedMetadata) []any {
		all := []any{set.Root.Signed}
		if set.Timestamp != nil {
			all = append(all, set.Timestamp.Signed)
		}
		if set.Snapshot != nil {
			all = append(all, set.Snapshot.Signed)
		}
		if targets := set.Targets[metadata.TARGETS]; targets != nil {
			all = append(all, targets.Signed)
		}
		return all
	}

	set, err := trustedmetadata.New(file("1.root.json"))
	require.NoError(f, err)
	set.RefTime = sampleTime
	var before []trustedmetadata.TrustedMetadata
	var after [][]any
	for i, step := range steps {
		before = append(before, *set)
		require.NoError(f, step.accept(set, file(step.name)))
		after = append(after, signed(set))
		f.Add(uint8(i), file(step.name))
		f.Add(uint8(i), []byte(`{"signed":{"_type":"root","roles":{"root":null},"keys":{"a":null}}}`))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		i := int(which) % len(steps)
		set := before[i]
		set.Targets = map[string]*metadata.Metadata[metadata.TargetsType]{}
		if steps[i].accept(&set, data) == nil {
			want, _ := json.Marshal(after[i])
			got, _ := json.Marshal(signed(&set))
			require.JSONEq(t, string(want), string(got))
		}
	})
}

func FuzzRoot(f *testing.F) {
	f.Add(read(f, "testdata/v1/keys/1.root.json"))
	want, err := parseRoot(read(f, "testdata/v1/keys/1.root.json"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		if root, err := parseRoot(data); err == nil {
			require.True(t, root.equal(want))
		}
	})
}

func FuzzRelease(f *testing.F) {
	f.Add([]byte(`{"format":1,"release":1,"manifest":{"size":268435456,"depth":2}}`))
	f.Add([]byte(`{"format":1,"release":1,"manifest":{"size":268435457,"depth":2}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := parseRelease(&metadata.TargetFiles{Custom: (*json.RawMessage)(&data)}); err == nil {
			require.True(t, r.Number > 0 && r.Manifest.Size >= 0 && r.Manifest.Size <= manifest.MaxSize)
		}
	})
}

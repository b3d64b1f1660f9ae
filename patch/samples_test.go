package patch

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/theupdateframework/go-tuf/v2/metadata"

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

func FuzzKey(f *testing.F) {
	f.Add(read(f, "testdata/v1/keys/1.root.key"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := parseKey(data); err == nil {
			require.Len(t, key, 64)
		}
	})
}

func FuzzState(f *testing.F) {
	f.Add(read(f, "testdata/v1/install", statePath))
	root, err := parseRoot(read(f, "testdata/v1/keys/1.root.json"))
	require.NoError(f, err)
	files := readTree(f, "testdata/v1/repo")
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := parseState(data)
		if err != nil {
			require.ErrorIs(t, err, manifest.ErrFormat)
			return
		}
		s.Trust.anchor(root)
		if o, err := s.Trust.refresh(serveFrom(files), sampleTime); err == nil {
			require.EqualValues(t, 2, o.Number)
		}
	})
}

func serveFrom(files tree) getter {
	return func(name string) ([]byte, error) {
		if content, ok := files[name]; ok {
			return []byte(content), nil
		}
		return nil, fs.ErrNotExist
	}
}

// FuzzMetadata replaces one file of the repository. Whatever is accepted must be what was signed.
func FuzzMetadata(f *testing.F) {
	files := readTree(f, "testdata/v1/repo")
	paths, _ := filepath.Glob("testdata/v1/repo/metadata/*")
	for i, name := range paths {
		f.Add(uint8(i), read(f, name))
		f.Add(uint8(i), []byte(`{"signed":{"_type":"root","roles":{"root":null},"keys":{"a":null}}}`))
	}
	start := trust{Root: files[metadataPath(1, metadata.ROOT)]}
	fresh := start
	want, err := fresh.refresh(serveFrom(files), sampleTime)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		name := "metadata/" + filepath.Base(paths[int(which)%len(paths)])
		_, _ = parseRoot(data)
		fresh := start
		if got, err := fresh.refresh(serveFrom(files.with(tree{name: string(data)})), sampleTime); err == nil {
			require.Equal(t, want.release, got.release)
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

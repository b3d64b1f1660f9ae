package patch

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch/internal/chunk"
)

// metadataBytes is more than the metadata and a small manifest take.
const metadataBytes = 8000

func TestASmallInsertInALargeFileDownloadsLittle(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	old := noise(1, 24<<20)
	w.install(tree{"world.pak": old})
	w.served.Store(0)
	result := w.install(tree{"world.pak": old[:10<<20] + noise(2, 150) + old[10<<20:]})
	t.Logf("downloaded %d bytes", w.served.Load())
	require.Less(t, w.served.Load(), int64(500_000))
	require.InDelta(t, w.served.Load(), result.Downloaded, 100, "all but the body of a 404")
}

func TestMovedCopiedAndJoinedFilesAreReused(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	a, b, c := noise(1, 1<<20), noise(2, 1<<20), noise(3, 1<<20)
	w.install(tree{"a": a, "b": b, "maps/c": c})

	swapped := w.install(tree{"a": b, "b": a, "levels/one/c": c})
	require.Less(t, swapped.Downloaded, int64(metadataBytes))
	copied := w.install(tree{"a": b, "b": a, "levels/one/c": c, "levels/two/c": c})
	require.Less(t, copied.Downloaded, int64(metadataBytes))
	require.Equal(t, 1, copied.Written)
	joined := w.install(tree{"a": b, "all": a + b + c})
	require.Less(t, joined.Downloaded, int64(4*chunk.MaxSize))
	require.Empty(t, joined.Kept)
}

func TestAFileThatThePlayerMovedIsReusedAndLeft(t *testing.T) {
	w := newWorld(t)
	game := tree{"a.pak": noise(1, 1<<20)}
	w.install(game)
	require.NoError(t, os.Rename(filepath.Join(w.dir, "a.pak"), filepath.Join(w.dir, "oops")))
	require.Less(t, w.apply(game.with(tree{"oops": game["a.pak"]})).Downloaded, int64(metadataBytes))
}

func TestAnUnpackedCopyIsAdopted(t *testing.T) {
	w := newWorld(t)
	game := tree{"a.pak": noise(1, 1<<20), "old": "old"}
	w.publish(game)
	game.write(t, w.dir)
	result := w.apply(game)
	require.Zero(t, result.Written)
	require.Less(t, result.Downloaded, int64(2*metadataBytes))
	w.install(tree{"a.pak": game["a.pak"]})
}

func TestRepeatedContentIsDownloadedOnceAndCompressed(t *testing.T) {
	w := newWorld(t)
	game := tree{"zeros": strings.Repeat("\x00", 4<<20), "text": strings.Repeat("all work and no play ", 50_000)}
	for i := range 20 {
		game[fmt.Sprint("copy", i)] = noise(1, 200_000)
	}
	require.Less(t, w.install(game).Downloaded, int64(200_000+3*metadataBytes))
}

func TestALongListOfFilesIsNotDownloadedAgain(t *testing.T) {
	skipIfShort(t)
	w := newQuickWorld(t)
	game := tree{}
	names := noise(1, 200_000)
	for i := 0; i < len(names); i += 120 {
		game[fmt.Sprintf("%x/", names[i:min(i+120, len(names))])] = ""
	}
	first := w.install(game.with(tree{"z": "1"}))
	require.Less(t, w.install(game.with(tree{"z": "2"})).Downloaded, first.Downloaded/4)
}

func TestAnInstallThatIsUpToDateIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	game := tree{"a": noise(1, 300_000), "b/c": "c"}
	w.install(game)
	w.config.system.wrap = (&faults{before: func(op, name string) error {
		if op == "write" || op == "rename" {
			t.Errorf("%s %s", op, name)
		}
		return nil
	}}).wrap
	result := w.apply(game)
	require.Less(t, result.Downloaded, int64(metadataBytes))
	require.Equal(t, Result{Release: 1, Downloaded: result.Downloaded}, result)
}

func TestDamageIsRepairedEvenWithTheSameSizeAndTime(t *testing.T) {
	w := newWorld(t)
	game := tree{"big": noise(1, 3<<20), "cut": noise(2, 1<<20), "gone/file": "x", "empty/": ""}
	w.install(game)
	big := filepath.Join(w.dir, "big")
	info, err := os.Stat(big)
	require.NoError(t, err)
	damaged := []byte(game["big"])
	damaged[2<<20] ^= 1
	require.NoError(t, os.WriteFile(big, damaged, 0o666))
	require.NoError(t, os.Chtimes(big, info.ModTime(), info.ModTime()))
	_, err = Verify(t.Context(), w.dir)
	require.ErrorIs(t, err, ErrIncomplete)
	require.ErrorContains(t, err, `"big"`)
	require.NoError(t, os.Truncate(filepath.Join(w.dir, "cut"), 1<<20-10))
	require.NoError(t, os.RemoveAll(filepath.Join(w.dir, "gone")))
	require.NoError(t, os.Remove(filepath.Join(w.dir, "empty")))

	w.answer("chunks", http.NotFound)
	_, err = w.try()
	require.ErrorContains(t, err, "404")
	_, err = Installed(w.dir)
	require.ErrorIs(t, err, ErrIncomplete, "damage that was found is remembered")

	w.intercept.Store(nil)
	result := w.apply(game)
	require.Equal(t, 3, result.Written)
	require.Less(t, result.Downloaded, int64(2*chunk.MaxSize+metadataBytes))
}

func TestDamagedRecordsAreRepaired(t *testing.T) {
	for _, damage := range []string{"", "{", `{"format":1,"release":"x"}`, "\x00\x00\x00"} {
		w := newQuickWorld(t)
		w.install(tree{"a": "1", "dropped": "x"})
		tree{statePath: damage}.write(t, w.dir)
		_, err := Installed(w.dir)
		require.ErrorIs(t, err, ErrIncomplete)
		game := tree{"a": "2"}
		require.Empty(t, w.install(game).Kept)

		manifests, _ := filepath.Glob(filepath.Join(w.dir, manifestsPath, "*"))
		require.Len(t, manifests, 1)
		require.NoError(t, os.WriteFile(manifests[0], []byte(damage), 0o666))
		_, err = Verify(t.Context(), w.dir)
		require.ErrorIs(t, err, ErrIncomplete)
		w.apply(game)
	}
}

func TestALostManifestIsDownloadedAgain(t *testing.T) {
	w := newQuickWorld(t)
	w.install(tree{"a": "1", "dropped": "x"})
	require.NoError(t, os.RemoveAll(filepath.Join(w.dir, manifestsPath)))
	require.Empty(t, w.install(tree{"a": "2", "b": "b"}).Kept)

	// If the repository has lost it too, the old files count as the player's.
	require.NoError(t, os.RemoveAll(filepath.Join(w.dir, manifestsPath)))
	require.NoError(t, os.RemoveAll(filepath.Join(w.publisher.Repo, "chunks")))
	w.publish(tree{"a": "3"})
	require.Equal(t, tree{"a": "2"}, w.kept(w.apply(tree{"a": "3", "b": "b"})))
}

func TestAnInterruptedDownloadIsNotRepeated(t *testing.T) {
	for _, newer := range []bool{false, true} {
		w := newWorld(t)
		game := tree{"big": noise(1, 6<<20)}
		w.publish(game)
		ctx, cancel := context.WithCancel(t.Context())
		config := w.config
		config.Progress = func(p Progress) {
			if p.Stage == Downloading && p.Done > 4<<20 {
				cancel()
			}
		}
		_, err := Apply(ctx, w.url, w.dir, config)
		require.ErrorIs(t, err, context.Canceled)
		w.holds(tree{})
		if newer {
			game = tree{"big": game["big"] + "more"}
			w.publish(game)
		}
		require.Less(t, w.apply(game).Downloaded, int64(3<<20))
	}
}

func TestChunksAreFetchedInParallel(t *testing.T) {
	w := newWorld(t)
	game := tree{"big": noise(1, 2<<20)}
	w.publish(game)
	var waiting atomic.Int32
	enough, release := context.WithCancel(t.Context())
	defer release()
	late := sync.OnceFunc(func() { t.Error("too few requests came at once"); release() })
	w.answer("chunks", func(rw http.ResponseWriter, r *http.Request) {
		name := filepath.Join(w.publisher.Repo, r.URL.Path)
		if info, err := os.Stat(name); err == nil && info.Size() >= chunk.MinSize {
			if waiting.Add(1) == parallel/2 {
				release()
			}
			select {
			case <-enough.Done():
			case <-time.After(2 * time.Minute):
				late()
			}
		}
		http.ServeFile(rw, r, name)
	})
	w.apply(game)
}

func TestProgressRisesToItsTotalInEachStage(t *testing.T) {
	w := newWorld(t)
	w.install(tree{"same": noise(1, 500_000), "changed": noise(2, 500_000)})
	var stages []Progress
	record := func(p Progress) {
		if n := len(stages); n > 0 && stages[n-1].Stage == p.Stage {
			require.GreaterOrEqual(t, p.Done, stages[n-1].Done)
			stages = stages[:n-1]
		}
		stages = append(stages, p)
	}
	w.config.Progress, w.publisher.Progress = record, record
	w.install(tree{"same": noise(1, 500_000), "changed": noise(3, 700_000)})
	require.Equal(t, []Progress{
		{Publishing, 1_200_000, 1_200_000}, {Checking, 1_000_000, 1_000_000}, {Searching, 1_000_000, 1_000_000},
		{Downloading, 700_000, 700_000}, {Installing, 0, 0},
	}, stages)
}

package patch

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

func TestAPathCanChangeFromAnyKindToAnyOther(t *testing.T) {
	needUnix(t)
	kinds := []tree{{}, {"x": ""}, {"x": "text"}, {"x*": "text"}, {"x/": ""}, {"x/y/z": "text"}, {"x@": "d"}, {"x@": "d/y"}}
	// Each pair of kinds has a folder of its own.
	before, after := tree{}, tree{}
	put := func(release tree, folder string, kind tree) {
		for name, content := range kind.with(tree{"d/y/z": "text"}) {
			release[folder+name] = content
		}
	}
	for i, from := range kinds {
		for j, to := range kinds {
			folder := fmt.Sprintf("%d to %d/", i, j)
			put(before, folder, from)
			put(after, folder, to)
		}
	}
	w := newQuickWorld(t)
	w.install(before)
	require.Empty(t, w.install(after).Kept)
}

func TestUnusualNamesAreInstalled(t *testing.T) {
	newWorld(t).install(tree{
		"with space/100% #1 & more.txt": "a", "日本語/é.txt": "b", ".hidden": "c", "manifest": "d", "sub/.reckon/x": "e",
		"a": "f", "a.tmp": "g", "-rf": "h", strings.Repeat("n", 255): "i", "console.log": "j", "notes.txt~": "k",
	})
}

func TestALostExecutableBitIsRestored(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	game := tree{"run*": noise(1, 100_000)}
	w.install(game)
	require.NoError(t, os.Chmod(filepath.Join(w.dir, "run"), 0o644))
	result := w.apply(game)
	require.Empty(t, result.Kept)
	require.Less(t, result.Downloaded, int64(metadataBytes))
}

func TestADriveOnWhichAllFilesLookExecutableIsNotRewritten(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	w.install(tree{"data": "x"})
	for _, name := range []string{"data", lockPath} {
		require.NoError(t, os.Chmod(filepath.Join(w.dir, name), 0o777))
	}
	require.Zero(t, w.apply(tree{"data*": "x"}).Written)
}

func TestOnlyWhatAReleasePutThereIsRemoved(t *testing.T) {
	w := newWorld(t)
	w.install(tree{"game": "1", "old/a": "a", "old/deep/b": "b", "saves/readme": "r", "saves/slot": "new game"})
	players := tree{"saves/mine": "mine", "saves/slot": "level 99", "notes": "n", "screenshots/": ""}
	players.write(t, w.dir)
	for _, game := range []tree{{"game": "2"}, {"game": "3"}} {
		w.publish(game)
		require.Empty(t, w.apply(game.with(players)).Kept)
	}
	// The path was a release's once, and so was the content, but this file is the player's.
	tree{"old/a": "a"}.write(t, w.dir)
	w.publish(tree{"game": "4"})
	w.apply(players.with(tree{"game": "4", "old/a": "a"}))
}

func TestWhatIsInTheWayIsKept(t *testing.T) {
	w := newWorld(t)
	w.install(tree{"settings": "default", "tuning": "old", "maps/shipped": "s"})
	players := tree{"settings": "changed", "tuning": "mine", "save": "a save", "mods": "a file", "maps/own": "a map", "logs/deep/1": "a log"}
	players.write(t, w.dir)
	game := tree{"settings": "default", "tuning": "new", "save": "shipped", "mods/a": "a", "maps": "now a file", "logs": "too"}
	first := w.install(game)
	require.Equal(t, players, w.kept(first))

	tree{"settings": "changed again"}.write(t, w.dir)
	require.Equal(t, tree{"settings": "changed again"}, w.kept(w.apply(game)))
	require.Empty(t, w.apply(game).Kept)
	require.Equal(t, players, w.kept(first), "nothing that was kept is overwritten")
}

func TestAFileThatKeepsChangingDoesNotFillTheDisk(t *testing.T) {
	w := newQuickWorld(t)
	w.install(tree{"other": "1"})
	tree{"config/settings": "the player's own"}.write(t, w.dir)
	game := tree{"config/settings": "default"}
	w.install(game)

	const runs = recentCopies + 4
	want := tree{}
	for i := 1; i <= runs; i++ {
		changed := tree{"config/settings": fmt.Sprint("change ", i)}
		changed.write(t, w.dir)
		result := w.apply(game)
		require.Equal(t, changed, w.kept(result))
		if i == 1 || i > runs-recentCopies {
			want[strings.TrimPrefix(result.Kept[0], changedPath+"/")] = changed["config/settings"]
		}
	}
	require.Equal(t, want, readTree(t, filepath.Join(w.dir, changedPath)))
	require.Equal(t, tree{"1/config/settings": "the player's own"}, readTree(t, filepath.Join(w.dir, keptPath)))
}

func TestOnlyTheNewestCopyOfALargeFileStays(t *testing.T) {
	w := newQuickWorld(t)
	game := tree{"pak": "1"}
	w.install(game)
	working := w.config.system
	w.config.system.wrap = (&faults{before: func(op, name string) error {
		if op == "remove" && strings.HasPrefix(name, changedPath) {
			return fs.ErrPermission
		}
		return nil
	}}).wrap
	var copies []string
	for _, size := range []int64{maxOldCopy + 1, maxOldCopy, maxOldCopy + 1} {
		tree{"pak": "damaged"}.write(t, w.dir)
		name := filepath.Join(w.dir, w.apply(game).Kept[0])
		require.NoError(t, os.Truncate(name, size))
		copies = append(copies, name)
	}
	require.FileExists(t, copies[0], "a copy that cannot be deleted does not stop a repair")

	w.config.system = working
	w.install(tree{"pak": "2"})
	require.NoDirExists(t, filepath.Dir(copies[0]))
	require.FileExists(t, copies[1])
	require.FileExists(t, copies[2])
}

func TestWhatTheGameSavesDuringADownloadIsNotLost(t *testing.T) {
	w := newWorld(t)
	w.install(tree{"replaced": "1", "dropped": "1"})
	saved := tree{"replaced": "saved", "dropped": "saved", "added": "saved"}
	w.config.Progress = func(p Progress) {
		if p.Stage == Installing {
			saved.write(t, w.dir)
		}
	}
	game := tree{"replaced": "2", "added": "2"}
	w.publish(game)
	result := w.apply(game.with(tree{"dropped": "saved"}))
	require.Equal(t, tree{"replaced": "saved", "added": "saved"}, w.kept(result))
}

func TestLinksInTheFolderAreNotWrittenThrough(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	w.install(tree{"data/a": "1", "dropped/b": "1", "inner/a": "1", "file": "1", "hard": "1", "mode": "1", "dangling": "1"})
	outside := t.TempDir()
	theirs := tree{"data/a": "1", "dropped/b": "1", "file": "1"}
	theirs.write(t, outside)
	for _, name := range []string{"data", "dropped", "inner", "file", "dangling"} {
		require.NoError(t, os.RemoveAll(filepath.Join(w.dir, name)))
	}
	inTheWay := tree{"data@": outside + "/data", "file@": outside + "/file", "dangling@": outside + "/new", "inner@": "saves"}
	stays := tree{"dropped@": outside + "/dropped", "saves/a": "1"}
	inTheWay.with(stays).write(t, w.dir)
	for _, name := range []string{"hard", "mode"} {
		require.NoError(t, os.Link(filepath.Join(w.dir, name), filepath.Join(outside, name)))
	}

	game := tree{"data/a": "2", "inner/a": "2", "file": "2", "hard": "2", "mode*": "1", "dangling": "2"}
	w.publish(game)
	require.Equal(t, inTheWay, w.kept(w.apply(game.with(stays))))
	require.Equal(t, theirs.with(tree{"hard": "1", "mode": "1"}), readTree(t, outside))
}

func TestLinksAmongTheRecordsAreNotWrittenThrough(t *testing.T) {
	skipIfShort(t)
	needUnix(t)
	game := tree{"a": "2", "b": "2"}
	staged := stagedPath(manifest.Entry{Path: "a", Content: chunk.Content{SHA256: chunk.Sum([]byte("2"))}})
	w := newQuickWorld(t)
	w.install(tree{"a": "1"})
	tree{"a": "changed", "b": "own", "saves/index": "s"}.write(t, w.dir)
	w.publish(game)
	start := copyOf(t, w.dir)
	folders := []string{manifest.StateFolder, stagingPath, manifestsPath, keptPath, changedPath}
	for i, name := range append(folders, statePath, statePath+".tmp", backupPath, lockPath, indexPath, listsPath, staged) {
		for _, how := range []string{"folder", "file", "dangling", "hard", "inside"} {
			restore(t, w.dir, start)
			outside := w.dir + "-outside" // A hard link cannot cross file systems.
			require.NoError(t, os.RemoveAll(outside))
			theirs := tree{"file": "x", "folder/index": "y"}
			theirs.write(t, outside)

			at := filepath.Join(w.dir, name)
			require.NoError(t, os.RemoveAll(at))
			require.NoError(t, os.MkdirAll(filepath.Dir(at), 0o777))
			switch how {
			case "hard":
				require.NoError(t, os.Link(filepath.Join(outside, "file"), at))
			case "inside":
				require.NoError(t, os.Symlink(strings.Repeat("../", strings.Count(name, "/"))+"saves", at))
			default:
				require.NoError(t, os.Symlink(filepath.Join(outside, how), at))
			}
			_, err := w.try()
			if i >= len(folders) && name != lockPath {
				require.NoError(t, err, "%s %s", name, how)
			}
			require.Equal(t, theirs, readTree(t, outside), "%s %s", name, how)
			require.Equal(t, tree{"index": "s"}, readTree(t, filepath.Join(w.dir, "saves")), "%s %s", name, how)
		}
	}
}

// signManifest publishes any text as a manifest, as a thief of the keys could.
func (w *world) signManifest(text string) {
	w.editRepository(func(s *signing) {
		p := &packer{repo: s.repo.dir}
		content, err := chunk.Split(strings.NewReader(text), func(hash chunk.Hash, data []byte, _ int64) error { return p.store(hash, data) })
		require.NoError(w.t, err)
		require.NoError(w.t, s.repo.publish(release{releaseFormat, 9, content}, time.Now(), time.Now().Add(time.Hour)))
	})
}

func TestASignedManifestCannotReachOutside(t *testing.T) {
	w := newWorld(t)
	w.install(tree{"a": "1"})
	file := func(name string) string {
		return fmt.Sprintf(`{"path":%q,"kind":"file","size":1,"sha256":"%s"}`+"\n", name, chunk.Sum([]byte("1")))
	}
	for why, lines := range map[string]string{
		"straight down":    file("../escaped"),
		"must lead":        file(filepath.ToSlash(filepath.Join(w.dir, "../escaped"))),
		"Windows forbids":  file(`..\escaped`),
		"reserved":         file(".RECKON"),
		"letter case":      file("A") + file("a"),
		"outside":          `{"path":"up","kind":"link","target":".."}` + "\n" + file("up/escaped"),
		"not inside":       `{"path":"here","kind":"link","target":"."}` + "\n" + file("here/a"),
		`"\x1b[2J\n": a `:  `{"path":"\u001b[2J\n","kind":"folder"}`,
		"list of chunks":   strings.Replace(file("a"), `"size":1`, `"size":2`, 1),
		"limit of 1 TiB":   strings.Replace(file("a"), `"size":1`, `"size":1099511627777`, 1),
		"is not a regular": `{"path":"device","kind":"device"}`,
	} {
		w.signManifest(`{"format":1}` + "\n" + lines)
		_ = w.refuses(why)
		require.NoFileExists(t, filepath.Join(w.dir, "../escaped"))
	}
	w.signManifest(`{"format":2}`)
	_ = w.refuses("newer version")
}

func TestAFileMustMatchItsSignedHash(t *testing.T) {
	w := newWorld(t)
	big := noise(1, 300_000)
	w.install(tree{"a": big})
	content, err := chunk.Split(strings.NewReader(big), func(chunk.Hash, []byte, int64) error { return nil })
	require.NoError(t, err)
	content.SHA256[0]++
	data, err := manifest.Encode([]manifest.Entry{{Path: "a", Kind: manifest.File, Content: content}})
	require.NoError(t, err)
	w.signManifest(string(data))
	_ = w.refuses("do not add up")
}

// foldingFS acts like the file systems of Windows and macOS: it keeps a name's spelling, but finds
// it by any other.
type foldingFS struct{ disk.FS }

func (f foldingFS) resolve(name string) string {
	if name == "." {
		return name
	}
	parent := f.resolve(path.Dir(name))
	names, _ := disk.Dir{FS: f.FS}.List(parent)
	for _, existing := range names {
		if manifest.Fold(existing) == manifest.Fold(path.Base(name)) {
			return path.Join(parent, existing)
		}
	}
	return path.Join(parent, path.Base(name))
}

func (f foldingFS) OpenFile(name string, flag int, perm fs.FileMode) (disk.File, error) {
	return f.FS.OpenFile(f.resolve(name), flag, perm)
}
func (f foldingFS) Lstat(name string) (fs.FileInfo, error) { return f.FS.Lstat(f.resolve(name)) }
func (f foldingFS) Remove(name string) error               { return f.FS.Remove(f.resolve(name)) }
func (f foldingFS) Mkdir(name string, perm fs.FileMode) error {
	return f.FS.Mkdir(f.resolve(name), perm)
}

func (f foldingFS) Rename(from, to string) error {
	from, existing := f.resolve(from), f.resolve(to)
	if from != existing {
		return f.FS.Rename(from, existing)
	}
	return f.FS.Rename(from, path.Join(path.Dir(from), path.Base(to)))
}

func TestANameCanChangeOnlyItsCaseOrUnicodeForm(t *testing.T) {
	releases := []tree{
		{"Same": "1", "Changed": "1", "Data/File": "1", "Data/gone": "1", "Data/sub/": "", "caf\u00e9": "1", "Kind": "1"},
		{"same": "1", "changed": "2", "data/file": "1", "data/sub/": "", "cafe\u0301": "1", "kind/a": "1"},
		{"SAME": "1", "CHANGED": "3", "DATA/file": "2", "caf\u00e9": "2", "KIND": "1"},
	}
	for _, folding := range []bool{false, true} {
		w := newWorld(t)
		if folding {
			w.config.system.wrap = func(inner disk.FS) disk.FS { return foldingFS{inner} }
		}
		for _, game := range releases {
			require.Empty(t, w.install(game).Kept)
			require.Zero(t, w.apply(game).Written)
		}
		if folding {
			tree{"Save": "mine"}.write(t, w.dir)
			require.Equal(t, tree{"save": "mine"}, w.kept(w.install(tree{"save": "shipped"})))
		}
	}
}

func TestASecondRunWaitsForTheFirst(t *testing.T) {
	w := newWorld(t)
	game := tree{"a": noise(1, 500_000)}
	w.publish(game)

	var second Result
	done := make(chan error)
	first := w.config
	first.Progress = func(p Progress) {
		if p.Stage != Installing {
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		impatient := w.config
		impatient.Progress = func(Progress) { cancel() }
		_, err := Apply(ctx, w.url, w.dir, impatient)
		require.ErrorIs(t, err, context.Canceled)

		stages := make(chan Stage, 1)
		patient := w.config
		patient.Progress = func(p Progress) {
			select {
			case stages <- p.Stage:
			default:
			}
		}
		go func() {
			var err error
			second, err = Apply(t.Context(), w.url, w.dir, patient)
			done <- err
		}()
		require.Equal(t, Waiting, <-stages)
	}
	_, err := Apply(t.Context(), w.url, w.dir, first)
	require.NoError(t, err)
	require.NoError(t, <-done)
	require.Zero(t, second.Written)
	w.holds(game)
}

func TestManyRunsAtOnceAllSucceed(t *testing.T) {
	w := newWorld(t)
	game := tree{"a": noise(1, 500_000), "b/c": "c"}
	w.publish(game)
	errs := make(chan error)
	for range 6 {
		go func() {
			_, err := w.try()
			errs <- err
		}()
	}
	for range 6 {
		require.NoError(t, <-errs)
	}
	require.Empty(t, w.apply(game).Kept)
}

func TestRecordsOfANewerFormatAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.install(tree{"a": "1"})
	newer := bytes.Replace(read(t, w.dir, statePath), []byte(`"format": 1`), []byte(`"format": 2`), 1)
	tree{statePath: string(newer)}.write(t, w.dir)
	_ = w.refuses("newer version")
	require.Equal(t, newer, read(t, w.dir, statePath))
}

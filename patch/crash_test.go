package patch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// These three releases have every kind of change between them.
var (
	shared    = noise(9, 60_000)
	crashFrom = tree{"same": "s", "changed": shared + "1", "moved": "m", "gone/a": "g", "file": "f", "folder/a": "a", "edited": "e"}
	crashTo   = tree{"same": "s", "changed": shared + "2", "to/moved": "m", "file/a": "f", "folder": "a", "edited": "e", "wanted": "w", "brief/a": "b", "run*": "r", "link@": "run", "empty/": ""}
	crashNext = tree{"same": "s", "changed": shared + "3", "moved": "m", "file": "f3", "folder": "a", "edited": "e", "wanted": "w3"}

	playersOwn      = tree{"saves/1": "a save"}
	playersInTheWay = tree{"edited": "by the player", "wanted": "a save too", "folder/own": "a map"}
)

var errInjected = errors.New("injected fault")

// failures are the ways in which a disk can fail from some operation on. Each is given an operation,
// and how many came between the first failure and it.
var failures = map[string]struct {
	counts []string
	fail   func(op string, since int64) error
}{
	"kill": {
		[]string{"create", "write", "mkdir", "symlink", "rename", "remove"},
		func(string, int64) error { return errInjected },
	},
	"full disk": {
		[]string{"create", "write", "sync", "mkdir", "symlink", "rename"},
		func(op string, _ int64) error {
			if slices.Contains([]string{"open", "stat", "read", "remove"}, op) {
				return nil
			}
			return syscall.ENOSPC
		},
	},
	"one error": {
		[]string{"create", "write", "sync", "mkdir", "symlink", "rename", "remove", "open", "stat", "read"},
		func(_ string, since int64) error {
			if since > 0 {
				return nil
			}
			return errInjected
		},
	},
}

// atEachStep calls run with a disk that fails at its first operation, then at its second, and so on
// until a run does not get that far. It returns the number of runs.
func atEachStep(failure string, run func(step int64, broken system)) int {
	stride, runs := int64(1), 0
	if testing.Short() {
		stride = 37
	}
	for step := int64(1); ; step += stride {
		var count atomic.Int64
		var since atomic.Int64
		f := failures[failure]
		run(step, system{wrap: (&faults{before: func(op, _ string) error {
			if slices.Contains(f.counts, op) {
				count.Add(1)
			}
			if count.Load() < step {
				return nil
			}
			return f.fail(op, since.Add(1)-1)
		}}).wrap})
		runs++
		if count.Load() < step {
			return runs
		}
	}
}

// requireHonestStatus fails if the folder is taken for a whole release that it does not hold.
func (w *world) requireHonestStatus(releases map[int64]tree) {
	w.t.Helper()
	release, err := Installed(w.dir)
	if err != nil {
		require.ErrorIs(w.t, err, ErrIncomplete)
		return
	}
	w.holds(releases[release])
}

func TestAnUpdateThatFailsAtAnyStepIsCompletedByTheNext(t *testing.T) {
	needUnix(t)
	t.Parallel()
	w := newQuickWorld(t)
	w.install(crashFrom)
	playersOwn.with(playersInTheWay).write(t, w.dir)
	start := copyOf(t, w.dir)
	releases := map[int64]tree{1: readTree(t, start), 2: crashTo.with(playersOwn), 3: crashNext.with(playersOwn)}
	w.publish(crashTo)
	second := w.config
	second.Client = fileClient(copyOf(t, w.publisher.Repo))
	w.publish(crashNext)
	configs := map[int64]Config{2: second, 3: w.config}

	// Many failures leave the same files behind, and each such folder is examined once.
	seen := map[string]bool{}
	for _, failure := range slices.Sorted(maps.Keys(failures)) {
		incomplete := 0
		runs := atEachStep(failure, func(step int64, broken system) {
			restore(t, w.dir, start)
			w.config = second
			w.config.system = broken
			first, err := w.try()
			release, statusErr := Installed(w.dir)
			if statusErr != nil {
				incomplete++
			}
			if err == nil {
				require.EqualValues(t, 2, release)
			}
			outcome := fmt.Sprint(err == nil, first.Kept, readTree(t, w.dir).short(), readRecords(t, w.dir).short())
			if seen[outcome] {
				return
			}
			seen[outcome] = true
			w.requireHonestStatus(releases)
			// Only a failure to sync the last record can keep the caller from hearing what was kept.
			unreported := err != nil && release == 2

			failed := w.dir
			defer func() { w.dir = failed }()
			restore(t, failed+"-copy", failed)
			for next, dir := range map[int64]string{2: failed, 3: failed + "-copy"} {
				w.dir, w.config = dir, configs[next]
				result := w.apply(releases[next])
				result.Kept = append(result.Kept, first.Kept...)
				if !unreported {
					require.Equal(t, playersInTheWay, w.kept(result), "%s at step %d", failure, step)
				}
				kept := readTree(t, filepath.Join(w.dir, keptPath)).with(readTree(t, filepath.Join(w.dir, changedPath)))
				require.Subset(t, slices.Collect(maps.Values(kept)), slices.Collect(maps.Values(playersInTheWay)))
			}
		})
		t.Logf("%s: %d steps, of which %d left the install incomplete; %d outcomes so far", failure, runs, incomplete, len(seen))
		require.Positive(t, incomplete)
	}
}

// readRecords returns an install's records, apart from the scratch files that each run makes afresh.
func readRecords(t *testing.T, dir string) tree {
	records := readTree(t, filepath.Join(dir, ".reckon"))
	for _, name := range []string{indexPath, listsPath} {
		delete(records, strings.TrimPrefix(name, ".reckon/"))
	}
	return records
}

func TestAFirstInstallThatIsKilledAtAnyStepIsCompletedByTheNext(t *testing.T) {
	needUnix(t)
	t.Parallel()
	w := newQuickWorld(t)
	w.publish(crashTo)
	working := w.config.system
	seen := map[string]bool{}
	atEachStep("kill", func(_ int64, broken system) {
		require.NoError(t, os.RemoveAll(w.dir))
		w.config.system = broken
		_, _ = w.try()
		outcome := fmt.Sprint(readTree(t, w.dir).short(), readRecords(t, w.dir).short())
		if seen[outcome] {
			return
		}
		seen[outcome] = true
		w.requireHonestStatus(map[int64]tree{1: crashTo})
		w.config.system = working
		require.Empty(t, w.apply(crashTo).Kept)
	})
}

// A power cut undoes what has not been synced, so this checks the order of the syncs.
func TestEverythingIsSyncedBeforeItIsReliedOn(t *testing.T) {
	needUnix(t)
	w := newQuickWorld(t)
	w.install(tree{"a/b": "1"})
	w.publish(tree{"a/b": "2"})
	var mu sync.Mutex
	var log strings.Builder
	hashes := regexp.MustCompile("[0-9a-f]{64}")
	w.config.system.wrap = (&faults{before: func(op, name string) error {
		mu.Lock()
		defer mu.Unlock()
		if op == "sync" || op == "rename" {
			fmt.Fprintf(&log, "%s %s;", op, hashes.ReplaceAllString(strings.TrimPrefix(name, ".reckon/"), ""))
		}
		return nil
	}}).wrap
	w.apply(tree{"a/b": "2"})
	const save = "sync state.backup.json.tmp;rename state.backup.json;sync state.json.tmp;rename state.json;sync .reckon;"
	require.Equal(t, save+"sync staging/;sync staging/;"+save+"rename manifests/;sync manifests;"+
		"rename a/b;sync a;sync .;sync manifests;"+save, log.String())
}

// TestChildProcess is run by the next test. It is killed at a given operation.
func TestChildProcess(t *testing.T) {
	args := strings.Split(os.Getenv("RECKON_PATCH_CHILD"), "\n")
	if len(args) != 5 {
		t.Skip("only another test runs this")
	}
	var left atomic.Int64
	count, _ := strconv.ParseInt(args[4], 10, 64)
	left.Store(count)
	config := Config{Trust: read(t, args[2])}
	config.system.wrap = (&faults{before: func(op, _ string) error {
		if op == args[3] && left.Add(-1) == 0 {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			select {}
		}
		return nil
	}}).wrap
	_, err := Apply(t.Context(), args[0], args[1], config)
	require.NoError(t, err)
}

func TestARealProcessCanBeKilled(t *testing.T) {
	needUnix(t)
	t.Parallel()
	w := newWorld(t)
	w.install(crashFrom)
	playersOwn.write(t, w.dir)
	w.publish(crashTo)
	releases := map[int64]tree{1: crashFrom.with(playersOwn), 2: crashTo.with(playersOwn)}
	// Each run starts from what the last one left.
	for i, at := range []string{"write\n3", "write\n12", "rename\n3", "rename\n3", "rename\n3"} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChildProcess$")
		child.Env = append(os.Environ(), "RECKON_PATCH_CHILD="+strings.Join([]string{w.url, w.dir, filepath.Join(w.publisher.Keys, rootName), at}, "\n"))
		out, err := child.CombinedOutput()
		require.ErrorContains(t, err, "killed", "%s", out)
		w.requireHonestStatus(releases)
		_, err = Installed(w.dir)
		require.Equal(t, i >= 2, err != nil)
	}
	require.Empty(t, w.apply(releases[2]).Kept)
}

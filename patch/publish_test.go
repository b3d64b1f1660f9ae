package patch

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch/internal/chunk"
)

func (w *world) rotate() {
	w.t.Helper()
	_, err := w.publisher.RotateKeys(w.t.Context())
	require.NoError(w.t, err)
}

// requireNoKeyIsPublished looks for the keys in every file of the repository, compressed or not.
func (w *world) requireNoKeyIsPublished() {
	for name, content := range readTree(w.t, w.publisher.Repo) {
		var hash chunk.Hash
		if hash.UnmarshalText([]byte(strings.TrimSuffix(filepath.Base(name), ".zst"))) == nil {
			data, err := chunk.Decompress([]byte(content), hash)
			require.NoError(w.t, err)
			content = string(data)
		}
		require.False(w.t, strings.Contains(content, keyType), name)
	}
}

func TestReleasesAreNumberedAndSignedForThirtyDays(t *testing.T) {
	w := newWorld(t)
	first := w.publish(version1)
	require.EqualValues(t, 1, first.Number)
	require.WithinDuration(t, time.Now().Add(30*24*time.Hour), first.Expires, time.Hour)
	require.EqualValues(t, 1, w.publish(version1).Number, "nothing has changed")
	require.EqualValues(t, 2, w.install(version2).Release)
	require.EqualValues(t, 3, w.install(version1).Release, "this is how a release is taken back")
}

func TestOnlyTheirOwnerCanReadTheKeys(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	w.publish(version1)
	w.rotate()
	keys, _ := filepath.Glob(filepath.Join(w.publisher.Keys, "*.key"))
	require.Len(t, keys, 8)
	for _, name := range append(keys, w.publisher.Keys) {
		info, err := os.Stat(name)
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, name)
	}
	w.requireNoKeyIsPublished()
}

func TestKeysAndRepositoryInsideTheGameAreLeftOut(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	files := tree{"a": "1", "build/notes": "n"}
	game := w.game(files)
	alias := filepath.Join(t.TempDir(), "alias")
	require.NoError(t, os.Symlink(game, alias))
	w.publisher.Keys, w.publisher.Repo = filepath.Join(alias, "build/keys"), filepath.Join(game, "repo")
	tree{statePath: "the game was installed by the patcher"}.write(t, game)
	for range 2 {
		release, err := w.publisher.Publish(t.Context(), game)
		require.NoError(t, err)
		require.EqualValues(t, 1, release.Number)
	}
	w.config = Config{Trust: read(t, w.publisher.Keys, rootName), Client: fileClient(w.publisher.Repo)}
	w.apply(files)
	w.requireNoKeyIsPublished()
}

func TestPublishRefusesWhatWouldLeakOrBreak(t *testing.T) {
	needUnix(t)
	w := newWorld(t)
	w.publish(version1)
	keyPath := filepath.Join(w.publisher.Keys, "1.root.key")
	key := string(read(t, keyPath))
	for why, files := range map[string]tree{
		`"backup": it holds a private`:  {"backup": key},
		`"all.tar": it holds a private`: {"all.tar": noise(1, 512<<10-20) + key + noise(2, 100_000)},
		"must be a relative path":       {"a": "1", "key@": keyPath},
		"outside the game's folder":     {"a": "1", "up@": "../keys"},
		"letter case":                   {"Readme": "1", "README": "2"},
		"Unicode form":                  {"caf\u00e9": "1", "cafe\u0301": "2"},
		"device on Windows":             {"aux.png": "1"},
		"has no files":                  {"empty/": ""},
	} {
		_, err := w.publisher.Publish(t.Context(), w.game(files))
		require.ErrorContains(t, err, why)
	}
	w.requireNoKeyIsPublished()

	game, base := w.game(version2), t.TempDir()
	require.NoError(t, os.Symlink(w.publisher.Repo, filepath.Join(base, "alias")))
	other := newWorld(t)
	other.publish(version1)
	for _, c := range []struct{ why, keys, game, repo string }{
		{"inside the repository", base + "/r/keys", game, base + "/r"},
		{"inside the repository", base + "/same", game, base + "/same"},
		{"inside the repository", base + "/alias/keys", game, w.publisher.Repo},
		{"inside the repository", base + "/k", game, game},
		{"apart from the game", game, game, base + "/r2"},
		{"is a repository", w.publisher.Keys, w.publisher.Repo, game},
		{"already signed", base + "/typo", game, w.publisher.Repo},
		{"other keys", other.publisher.Keys, game, w.publisher.Repo},
		{"no such file", base + "/k", base + "/missing", base + "/r3"},
	} {
		_, err := Publisher{Keys: c.keys, Repo: c.repo}.Publish(t.Context(), c.game)
		require.ErrorContains(t, err, c.why)
	}
	for name := range readTree(t, base) {
		require.False(t, strings.HasSuffix(name, ".key"), "a refused run made %s", name)
	}
	w.apply(version1)
}

func TestArgumentsInTheWrongOrderLeaveTheGameAlone(t *testing.T) {
	w := newQuickWorld(t)
	files := tree{"a": "1"}
	w.publish(files)
	game, keys := w.game(files), w.publisher.Keys

	_, err := Publisher{Keys: keys, Repo: game}.Publish(t.Context(), t.TempDir())
	require.ErrorContains(t, err, "has no files")
	_, err = Publisher{Keys: keys, Repo: game}.Renew(t.Context())
	require.ErrorContains(t, err, "nothing has been published")
	_, err = Publisher{Keys: game, Repo: t.TempDir()}.Publish(t.Context(), keys)
	require.ErrorContains(t, err, "private signing key")
	require.Equal(t, files, readTree(t, game))
}

func TestAKeyIsFoundHoweverItIsRead(t *testing.T) {
	text := "before" + string(keyMarker) + "after"
	for _, r := range []io.Reader{iotest.OneByteReader(strings.NewReader(text)), io.MultiReader(strings.NewReader(text[:20]), strings.NewReader(text[20:]))} {
		_, err := io.ReadAll(&keyGuard{r: meteredReader{t.Context(), r, new(meter)}})
		require.ErrorContains(t, err, "private")
	}
}

func TestAProgramThatLinksThisPackageCanBePublished(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	require.False(t, bytes.Contains(read(t, self), keyMarker))
}

func TestAFileThatChangesWhileItIsPublishedIsRefused(t *testing.T) {
	w := newWorld(t)
	game := w.game(version1)
	w.publisher.Progress = func(Progress) { tree{"b": "longer"}.write(t, game) }
	_, err := w.publisher.Publish(t.Context(), game)
	require.ErrorContains(t, err, `"b": it changed`)
}

func TestLifetimesHaveLimits(t *testing.T) {
	w := newWorld(t)
	for _, w.publisher.Lifetime = range []time.Duration{time.Second, maxLifetime} {
		w.publish(version1)
	}
	for _, w.publisher.Lifetime = range []time.Duration{-time.Hour, time.Second - 1, maxLifetime + 1} {
		_, err := w.publisher.Renew(t.Context())
		require.ErrorContains(t, err, "lifetime")
	}
}

func TestRenewingNeedsOnlyTheTimestampKey(t *testing.T) {
	w := newWorld(t)
	w.publish(version1)
	online := t.TempDir()
	for _, name := range []string{rootName, "1.timestamp.key"} {
		tree{name: string(read(t, w.publisher.Keys, name))}.write(t, online)
	}
	before := readTree(t, online)
	later := func() time.Time { return time.Now().Add(5 * 365 * 24 * time.Hour) }
	p := Publisher{Keys: online, Repo: w.publisher.Repo, system: system{clock: later}}
	release, err := p.Renew(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, release.Number)
	require.Equal(t, before, readTree(t, online), "the folder may be read-only")
	w.config.system.clock = later
	w.apply(version1)

	_, err = p.Publish(t.Context(), w.game(version2))
	require.ErrorContains(t, err, "1.targets.key is needed")
	_, err = p.RotateKeys(t.Context())
	require.ErrorContains(t, err, "1.root.key is needed")
	require.NoError(t, os.Remove(filepath.Join(w.publisher.Keys, "1.root.key")))
	w.publisher.system.clock = later
	w.install(version2)
}

func TestWhatWasChangedInTheRepositoryIsNotSignedAgain(t *testing.T) {
	w := newWorld(t)
	w.publish(version1)
	names, _ := filepath.Glob(filepath.Join(w.publisher.Repo, "metadata/*.targets.json"))
	require.NoError(t, os.WriteFile(names[0], bytes.Replace(read(t, names[0]), []byte(`"release": 1`), []byte(`"release": 7`), 1), 0o666))
	_, err := w.publisher.Renew(t.Context())
	require.ErrorIs(t, err, ErrUntrusted)
	_, err = w.publisher.RotateKeys(t.Context())
	require.ErrorIs(t, err, ErrUntrusted)
	_, err = Publisher{Keys: w.publisher.Keys, Repo: t.TempDir()}.Renew(t.Context())
	require.ErrorContains(t, err, "nothing has been published")
}

func TestPublishingAgainRepairsChunks(t *testing.T) {
	w := newWorld(t)
	w.publish(version1)
	names, _ := filepath.Glob(filepath.Join(w.publisher.Repo, "chunks/*/*"))
	for _, name := range names {
		require.NoError(t, os.Truncate(name, 3))
	}
	w.install(version1)
}

func TestAClientWithTheFirstRootFollowsEveryRotation(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	first := w.config.Trust
	w.rotate()
	w.apply(version1)
	// Only the root key is needed, and afterwards none of the old ones is.
	for _, pattern := range []string{"1.*.key", "2.[st]*.key"} {
		names, _ := filepath.Glob(filepath.Join(w.publisher.Keys, pattern))
		require.NotEmpty(t, names)
		for _, name := range names {
			require.NoError(t, os.Remove(name))
		}
	}
	w.rotate()
	require.EqualValues(t, 2, w.install(version2).Release)

	newest := read(t, w.publisher.Keys, rootName)
	require.Contains(t, string(newest), `"version": 3`)
	for _, w.config.Trust = range [][]byte{first, newest} {
		w.apply(version2)
		require.NoError(t, os.RemoveAll(w.dir))
		w.apply(version2)
	}
}

func TestAfterARotationStolenKeysAreWorthless(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	thief := Publisher{Keys: copyOf(t, w.publisher.Keys), Repo: copyOf(t, w.publisher.Repo)}
	// The thief uses a far higher version than the publisher will reach, to lock players in.
	thief.system.clock = func() time.Time { return time.Now().Add(5 * 365 * 24 * time.Hour) }
	_, err := thief.Publish(t.Context(), w.game(tree{"a": "evil"}))
	require.NoError(t, err)
	w.config.Client = fileClient(thief.Repo)
	w.apply(tree{"a": "evil"})

	w.rotate()
	w.config.Client = nil
	w.apply(version1)

	// The thief's server hides the new root, and the launcher still has the first.
	w.config.Client = fileClient(thief.Repo)
	require.ErrorIs(t, w.refuses("no valid signature"), ErrUntrusted)
	_, err = Publisher{Keys: thief.Keys, Repo: w.publisher.Repo}.Renew(t.Context())
	require.ErrorContains(t, err, "only the old ones")
}

func TestKeysThatHaveRunOutCanBeRotated(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	later := func() time.Time { return time.Now().Add(rootLifetime + time.Hour) }
	w.config.system.clock, w.publisher.system.clock = later, later
	require.ErrorIs(t, w.refuses("ran out"), ErrExpired)
	_, err := w.publisher.Renew(t.Context())
	require.ErrorContains(t, err, "rotate them")
	w.rotate()
	w.apply(version1)
}

func TestALostRepositoryCanBePublishedAfresh(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	w.rotate()
	w.apply(version1)
	require.NoError(t, os.RemoveAll(w.publisher.Repo))
	w.publisher.system.clock = func() time.Time { return time.Now().Add(time.Second) }
	w.install(version2)
	require.NoError(t, os.RemoveAll(w.dir))
	w.apply(version2)
}

func TestAPublisherWhoLostAllKeysCanShipANewRoot(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	w.rotate()
	w.apply(version1)
	require.NoError(t, os.RemoveAll(w.publisher.Repo))
	require.NoError(t, os.RemoveAll(w.publisher.Keys))
	w.publish(version2)
	_ = w.refuses("no valid signature")
	w.config.Trust = read(t, w.publisher.Keys, rootName)
	require.Empty(t, w.apply(version2).Kept)
}

func TestAPublisherThatFailsAtAnyStepServesAWholeRelease(t *testing.T) {
	old, next := tree{"a": "1"}, tree{"a": "2", "b": "3"}
	for task, kinds := range map[string][]string{"first": {"kill"}, "publish": {"kill", "full disk"}, "renew": {"kill", "full disk"}, "rotate": {"kill"}} {
		t.Run(task, func(t *testing.T) {
			t.Parallel()
			w := newQuickWorld(t)
			now := time.Now()
			w.publisher.system.clock = func() time.Time { return now }
			w.install(old)
			keys, repo, install, game := copyOf(t, w.publisher.Keys), copyOf(t, w.publisher.Repo), copyOf(t, w.dir), w.game(next)
			if task == "first" {
				keys, repo, install = t.TempDir(), t.TempDir(), t.TempDir()
			}
			run := func(p Publisher) (err error) {
				switch task {
				case "renew":
					_, err = p.Renew(t.Context())
				case "rotate":
					_, err = p.RotateKeys(t.Context())
				default:
					_, err = p.Publish(t.Context(), game)
				}
				return err
			}
			// Many failures leave the same files behind, and each such outcome is examined once.
			seen := map[string]bool{}
			try := func(step int64, broken system) {
				restore(t, w.publisher.Keys, keys)
				restore(t, w.publisher.Repo, repo)
				p := w.publisher
				p.system.wrap = broken.wrap
				_ = run(p)
				outcome := fmt.Sprint(readTree(t, p.Keys).short(), readTree(t, p.Repo).short())
				if seen[outcome] {
					return
				}
				seen[outcome] = true

				restore(t, w.dir, install)
				if task != "first" {
					result, err := w.try()
					require.NoError(t, err, "step %d", step)
					w.holds(map[int64]tree{1: old, 2: next}[result.Release])
				}
				if step%2 == 0 {
					require.NoError(t, run(w.publisher), "step %d", step)
				}
				_, err := w.publisher.Publish(t.Context(), game)
				require.NoError(t, err, "step %d", step)
				if task == "first" {
					w.config.Trust = read(t, w.publisher.Keys, rootName)
				}
				w.apply(next)
			}
			for _, failure := range kinds {
				atEachStep(failure, try)
			}
		})
	}
}

func TestARotationThatIsKilledTwiceNeedsOnlyTheOldRootKey(t *testing.T) {
	t.Parallel()
	w := newQuickWorld(t)
	game := tree{"a": "1"}
	w.install(game)
	for _, role := range []string{"timestamp", "snapshot", "targets"} {
		require.NoError(t, os.Remove(filepath.Join(w.publisher.Keys, keyName(1, role))))
	}
	keys, repo, install := copyOf(t, w.publisher.Keys), copyOf(t, w.publisher.Repo), copyOf(t, w.dir)
	// killAt kills a rotation when it renames a file into place.
	killAt := func(name string) {
		p, dead := w.publisher, false
		p.system.wrap = (&faults{before: func(op, to string) error {
			dead = dead || op == "rename" && strings.HasSuffix(to, name)
			if dead {
				return errInjected
			}
			return nil
		}}).wrap
		_, err := p.RotateKeys(t.Context())
		require.ErrorIs(t, err, errInjected)
		// A player who comes now knows only the first root.
		restore(t, w.dir, install)
		w.apply(game)
	}
	for _, first := range []string{"2.targets.key", "2.next-root.json", "snapshot.json", timestampPath, "metadata/2.root.json"} {
		for _, second := range []string{timestampPath, "metadata/2.root.json"} {
			restore(t, w.publisher.Keys, keys)
			restore(t, w.publisher.Repo, repo)
			killAt(first)
			killAt(second)
			_, err := w.publisher.Renew(t.Context())
			require.NoError(t, err)
			w.apply(game)
		}
	}
}

func TestAnAnnouncedRootIsKeptOnlyIfItIsSignedAndInUse(t *testing.T) {
	w := newQuickWorld(t)
	game := tree{"a": "1"}
	w.install(game)
	timestamp, announced := string(read(t, w.publisher.Repo, timestampPath)), metadataPath(2, nextRoot)

	other := newQuickWorld(t)
	other.publish(tree{"a": "evil"})
	other.rotate()
	require.NoError(t, os.Remove(filepath.Join(other.publisher.Repo, metadataPath(2, "root"))))
	own := w.config.Client
	w.config.Client = other.config.Client
	require.ErrorIs(t, w.refuses("no valid signature"), ErrUntrusted)
	w.config.Client = own

	w.rotate()
	require.FileExists(t, filepath.Join(w.publisher.Repo, announced))
	require.NoError(t, os.Remove(filepath.Join(w.publisher.Repo, metadataPath(2, "root"))))
	tree{timestampPath: timestamp[:100]}.write(t, w.publisher.Repo)
	require.ErrorIs(t, w.refuses(timestampPath), ErrUntrusted)
	tree{timestampPath: timestamp}.write(t, w.publisher.Repo)
	w.apply(game)
}

func TestAReleaseThatAppearsBetweenTwoRequestsDoesNoHarm(t *testing.T) {
	for at, reached := 1, true; reached; at++ {
		w := newQuickWorld(t)
		w.install(tree{"a": "1"})
		w.publish(tree{"a": "2"})
		files, requests := w.config.Client.Transport, 0
		w.config.Client.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			requests++
			if requests == at {
				w.rotate()
				w.publish(tree{"a": "3"})
			}
			return files.RoundTrip(r)
		})
		result, err := w.try()
		reached = requests >= at
		require.NoError(t, err, "request %d", at)
		w.holds(tree{"a": fmt.Sprint(result.Release)})
	}
}

func TestPublishersAtOnceTakeTurns(t *testing.T) {
	w := newWorld(t)
	var group sync.WaitGroup
	var releases sync.Map
	for i := range 4 {
		files := tree{"a": noise(byte(i), 100_000)}
		game := w.game(files)
		group.Go(func() {
			release, err := w.publisher.Publish(t.Context(), game)
			if _, taken := releases.LoadOrStore(release.Number, files); err != nil || taken {
				t.Errorf("release %d: %v", release.Number, err)
			}
		})
	}
	group.Wait()
	last, _ := releases.Load(int64(4))
	w.config.Trust = read(t, w.publisher.Keys, rootName)
	w.apply(last.(tree))
}

func TestAClientFollowsALimitedNumberOfRotations(t *testing.T) {
	if os.Getenv("RECKON_HUGE") == "" {
		t.Skip("set RECKON_HUGE=1 to make a thousand sets of keys")
	}
	w := newQuickWorld(t)
	w.publish(version1)
	w.editRepository(func(s *signing) {
		for range maxRoots {
			require.NoError(t, s.keys.generate(time.Now()))
		}
		require.NoError(t, s.repo.serveRoots())
		require.NoError(t, s.repo.publish(s.repo.current.release, time.Now(), time.Now().Add(time.Hour)))
	})
	w.apply(version1)
	w.rotate()
	require.NoError(t, os.RemoveAll(w.dir))
	_ = w.refuses("more than 1024 times")
}

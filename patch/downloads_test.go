package patch

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch/internal/chunk"
)

var (
	version1 = tree{"a": noise(1, 100_000), "b": "1"}
	version2 = tree{"a": noise(2, 200_000), "c": "2"}
)

// outdated returns a world in which version1 is installed and version2 is published.
func outdated(t *testing.T) *world {
	w := newWorld(t)
	w.install(version1)
	w.publish(version2)
	return w
}

func TestAnyFileThatIsChangedCutMixedOrMissingIsRefused(t *testing.T) {
	skipIfShort(t)
	w := newQuickWorld(t)
	w.install(version1)
	before, install := readTree(t, w.publisher.Repo), copyOf(t, w.dir)
	w.publish(version2)
	_, err := w.publisher.RotateKeys(t.Context())
	require.NoError(t, err)
	w.publish(version2)
	// The announced root would make up for a missing one.
	require.NoError(t, os.Remove(filepath.Join(w.publisher.Repo, metadataPath(2, nextRoot))))
	repo := readTree(t, w.publisher.Repo)
	snapshots, _ := filepath.Glob(filepath.Join(w.publisher.Repo, "metadata/*.snapshot.json"))
	current := strings.TrimSuffix(filepath.Base(snapshots[len(snapshots)-1]), "snapshot.json")

	tried := 0
	for name, content := range repo {
		superseded := (strings.HasSuffix(name, "snapshot.json") || strings.HasSuffix(name, "targets.json")) && !strings.Contains(name, current)
		if before[name] == content || superseded {
			continue
		}
		// Another file of the same kind, which the publisher did sign.
		var other string
		for otherName, otherContent := range before {
			if strings.HasSuffix(otherName, name[len(name)-4:]) && (name[0] == 'c' || otherName[len(otherName)-9:] == name[len(name)-9:]) && otherName != timestampPath {
				other = otherContent
			}
		}
		changed := []byte(content)
		if i := strings.Index(content, `"expires": "`); i >= 0 {
			changed[i+len(`"expires": "`)]++
		} else {
			changed[len(changed)-1]++
		}
		for _, bad := range []string{string(changed), content[:len(content)/2], "", content + "x", other} {
			restore(t, w.dir, install)
			tree{name: bad}.write(t, w.publisher.Repo)
			err := w.refuses(name)
			if bad != other || !strings.HasSuffix(name, "root.json") {
				require.ErrorIs(t, err, ErrUntrusted)
			}
		}
		restore(t, w.dir, install)
		require.NoError(t, os.Remove(filepath.Join(w.publisher.Repo, name)))
		if strings.HasSuffix(name, "root.json") {
			_ = w.refuses("no valid signature")
		} else {
			_ = w.refuses(name + ": the server answered 404")
		}
		tree{name: content}.write(t, w.publisher.Repo)
		tried++
	}
	require.GreaterOrEqual(t, tried, 9)
	w.apply(version2)
}

func TestARollbackIsRefused(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	old := copyOf(t, w.publisher.Repo)
	w.install(version2)
	restore(t, w.publisher.Repo, old)
	require.ErrorIs(t, w.refuses("rolled back"), ErrRollback)

	// Neither another publisher's root nor the passing of time makes the install forget.
	own, other := w.config.Trust, newWorld(t)
	other.publish(version1)
	w.config.Trust = other.config.Trust
	require.ErrorIs(t, w.refuses("another publisher's"), ErrUntrusted)
	w.config.Trust = own
	w.config.system.clock = func() time.Time { return time.Now().Add(2 * defaultLifetime) }
	require.ErrorIs(t, w.refuses("rolled back"), ErrRollback)
}

func TestDamageToTheStateDoesNotAllowARollback(t *testing.T) {
	w := newQuickWorld(t)
	w.install(tree{"a": "1"})
	beforeRotation := fileClient(copyOf(t, w.publisher.Repo))
	w.rotate()
	afterRotation := fileClient(copyOf(t, w.publisher.Repo))
	game := tree{"a": "2"}
	w.install(game)
	current, intact := w.config.Client, string(read(t, w.dir, statePath))

	for _, damaged := range []string{"", intact[:len(intact)/2], strings.ReplaceAll(intact, "keyid", "keyiD"), strings.ReplaceAll(intact, `\"sig\": \"`, `\"sig\": \"00`)} {
		for _, name := range []string{statePath, backupPath} {
			tree{name: damaged}.write(t, w.dir)
			w.config.Client = afterRotation
			require.ErrorIs(t, w.refuses("rolled back"), ErrRollback)
			w.config.Client = beforeRotation
			require.ErrorIs(t, w.refuses("no valid signature"), ErrUntrusted)
			w.config.Client = current
			w.apply(game)
			require.Equal(t, intact, string(read(t, w.dir, name)))
		}
	}
	tree{statePath: "", backupPath: ""}.write(t, w.dir)
	w.apply(game)
}

func TestATimestampKeyAloneCannotRollBack(t *testing.T) {
	w := newWorld(t)
	w.install(version1)
	old := copyOf(t, w.publisher.Repo)
	w.install(version2)
	restore(t, w.publisher.Repo, old)
	w.publisher.system.clock = func() time.Time { return time.Now().Add(time.Hour) }
	_, err := w.publisher.Renew(t.Context())
	require.NoError(t, err)
	require.ErrorIs(t, w.refuses("snapshot version"), ErrRollback)
}

func TestExpiredSignaturesAreRefusedUntilRenewed(t *testing.T) {
	for _, published := range []tree{version1, version2} {
		w := newWorld(t)
		w.install(version1)
		if len(published["a"]) != len(version1["a"]) {
			w.publish(published)
		}
		later := func() time.Time { return time.Now().Add(defaultLifetime + time.Minute) }
		w.config.system.clock, w.publisher.system.clock = later, later
		require.ErrorIs(t, w.refuses("this computer's clock"), ErrExpired)
		_, err := w.publisher.Renew(t.Context())
		require.NoError(t, err)
		w.apply(published)
	}
}

func TestAFailedFirstRunLeavesNoFolder(t *testing.T) {
	w := newWorld(t)
	w.publish(version1)
	trust, url := w.config.Trust, w.url
	for why, spoil := range map[string]func(){
		"404 Not Found; the URL must be": func() { w.url += "/elsewhere" },
		"http:// or https://":            func() { w.url = "example/repo" },
		"not a valid root.json":          func() { w.config.Trust = nil },
		"it is empty":                    func() { w.config.Trust = []byte("\r\n") },
		"UTF-16":                         func() { w.config.Trust = []byte("\xff\xfe{\x00") },
		"it is a web page":               func() { w.config.Trust = []byte("<!doctype html>") },
		"it is a private key":            func() { w.config.Trust = read(t, w.publisher.Keys, "1.root.key") },
		"not a valid Ed25519 key":        func() { w.config.Trust = bytes.ReplaceAll(trust, []byte(`"public": "`), []byte(`"public": "00`)) },
		"root.json: ":                    func() { w.config.Trust = bytes.Replace(trust, []byte(`"version": 1`), []byte(`"version": 2`), 1) },
	} {
		w.config.Trust, w.url = trust, url
		spoil()
		_ = w.refuses(why)
		require.NoDirExists(t, w.dir)
	}
	_, err := Apply(t.Context(), url, "", Config{Trust: trust})
	require.ErrorContains(t, err, "folder is empty")
}

func TestARootSavedByAWindowsEditorIsAccepted(t *testing.T) {
	w := newWorld(t)
	w.publish(version1)
	w.config.Trust = []byte("\ufeff" + strings.ReplaceAll(string(w.config.Trust), "\n", "\r\n") + "\r\n")
	tree{rootName: string(w.config.Trust)}.write(t, w.publisher.Keys)
	w.install(version2)
}

func TestEndlessDownloadsAndBombsAreRefused(t *testing.T) {
	skipIfShort(t)
	endless := func(w io.Writer) {
		for range 1 << 14 {
			if _, err := w.Write(make([]byte, 64<<10)); err != nil {
				return
			}
		}
		t.Error("the client read a gigabyte")
	}
	w := outdated(t)
	for _, part := range []string{"root.json", "timestamp.json", "snapshot.json", "targets.json", "chunks"} {
		w.answer(part, func(rw http.ResponseWriter, _ *http.Request) { endless(rw) })
		require.ErrorIs(t, w.refuses("longer than the limit"), ErrUntrusted)
	}

	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(make([]byte, 8<<20))
	require.NoError(t, zipper.Close())
	w.answer("chunks", func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Encoding", "gzip")
		_, _ = rw.Write(zipped.Bytes())
	})
	require.ErrorIs(t, w.refuses("longer than the limit"), ErrUntrusted)

	// One frame states its size, one does not, and the third is many small frames.
	var stream bytes.Buffer
	encoder, err := zstd.NewWriter(&stream, zstd.WithWindowSize(64<<10))
	require.NoError(t, err)
	_, _ = encoder.Write(make([]byte, 16<<20))
	require.NoError(t, encoder.Close())
	for _, bomb := range [][]byte{encoder.EncodeAll(make([]byte, 16<<20), nil), stream.Bytes(), bytes.Repeat(chunk.Compress(make([]byte, chunk.MaxSize)), 1000)} {
		w.answer("chunks", func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(bomb) })
		require.ErrorIs(t, w.refuses("cannot be decompressed"), ErrUntrusted)
	}
	w.intercept.Store(nil)
	w.apply(version2)
}

// roundTripper is a web server on virtual time.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// slowBody gives step bytes each second.
type slowBody struct {
	io.ReadCloser
	request *http.Request
	step    int
}

func (b slowBody) Read(p []byte) (int, error) {
	select {
	case <-time.After(time.Second):
		return b.ReadCloser.Read(p[:min(len(p), b.step)])
	case <-b.request.Context().Done():
		return 0, b.request.Context().Err()
	}
}

func TestAStallIsGivenUpAndASlowLinkIsNot(t *testing.T) {
	w := newQuickWorld(t)
	w.install(version1)
	w.publish(version2)
	files := http.FileServer(http.Dir(w.publisher.Repo))
	// step is the bytes sent each second, or -1 for a server that never answers.
	serve := func(part string, step int) {
		w.config.Client = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			recorder := httptest.NewRecorder()
			files.ServeHTTP(recorder, r)
			response := recorder.Result()
			if strings.Contains(r.URL.Path, part) && step < 0 {
				<-r.Context().Done()
				return nil, r.Context().Err()
			} else if strings.Contains(r.URL.Path, part) {
				response.Body = slowBody{response.Body, r, step}
			}
			return response, nil
		})}
	}
	for _, part := range []string{"timestamp", "chunks"} {
		for _, step := range []int{-1, 0, 1} {
			serve(part, step)
			synctest.Test(t, func(t *testing.T) {
				w.t = t
				start := time.Now()
				_ = w.refuses("stalled")
				require.Equal(t, 2*defaultTimeout+firstPause, time.Since(start))
			})
		}
	}
	serve("", 500)
	synctest.Test(t, func(t *testing.T) {
		w.t = t
		w.apply(version2)
	})
}

func TestAStallOnARealSocketIsGivenUp(t *testing.T) {
	w := outdated(t)
	w.answer("chunks", func(rw http.ResponseWriter, r *http.Request) {
		_, _ = rw.Write([]byte("x"))
		_ = http.NewResponseController(rw).Flush()
		<-r.Context().Done()
	})
	w.config.Timeout = 200 * time.Millisecond
	_ = w.refuses("stalled")
}

func TestPassingFailuresAreRetriedAndLastingOnesExplained(t *testing.T) {
	cut := func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Length", "1000")
		_, _ = rw.Write([]byte("x"))
	}
	busy := func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusServiceUnavailable) }
	for why, fail := range map[string]http.HandlerFunc{"cut short": cut, "503 Service Unavailable": busy} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			w := outdated(t)
			w.answer("chunks", fail)
			_ = w.refuses(why)

			var seen sync.Map
			w.answer("chunks", func(rw http.ResponseWriter, r *http.Request) {
				if _, again := seen.LoadOrStore(r.URL.Path, true); !again {
					fail(rw, r)
					return
				}
				http.ServeFile(rw, r, filepath.Join(w.publisher.Repo, r.URL.Path))
			})
			w.apply(version2)
		})
	}
}

func TestHostsThatHaveNo404AreUnderstood(t *testing.T) {
	w := outdated(t)
	w.answer("2.root.json", func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusForbidden) })
	w.apply(version2)
	for _, size := range []int{10, 2 * maxMetadata} {
		page := func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprintf(rw, "\n<!doctype html>%*s", size, "") }
		w.answer("2.root.json", page)
		w.apply(version2)
	}
	w.answer("", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "<html>Log in") })
	_ = w.refuses("is a web page")
}

func TestAURLMayHaveAPathAQueryAndAPassword(t *testing.T) {
	w := newWorld(t)
	w.publish(version1)
	files := http.StripPrefix("/my game", http.FileServer(http.Dir(w.publisher.Repo)))
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" || r.URL.RawQuery != "token=secret" || strings.Contains(r.URL.Path, "//") {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(rw, r)
	}))
	defer server.Close()
	w.config.Client = server.Client()
	base := strings.Replace(server.URL, "//", "//ann:secret@", 1)
	for _, path := range []string{"/my%20game", "/my game/"} {
		w.url = base + path + "?token=secret"
		w.apply(version1)
	}
	w.url = base + "/other?token=secret"
	err := w.refuses("404")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NotContains(t, err.Error(), "secret")
}

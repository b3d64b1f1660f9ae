package patch

import (
	"crypto/sha256"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// tree is a folder's content. A name that ends in "/" is an empty folder, one that ends in "*" is an
// executable file, and one that ends in "@" is a link to its value.
type tree map[string]string

func (files tree) write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range files {
		to := filepath.Join(dir, strings.TrimRight(name, "/*@"))
		require.NoError(t, os.MkdirAll(filepath.Dir(to), 0o777))
		switch name[len(name)-1] {
		case '/':
			require.NoError(t, os.MkdirAll(to, 0o777))
		case '@':
			require.NoError(t, os.Symlink(content, to))
		case '*':
			require.NoError(t, os.WriteFile(to, []byte(content), 0o777))
		default:
			require.NoError(t, os.WriteFile(to, []byte(content), 0o666))
		}
	}
}

func (files tree) with(others ...tree) tree {
	all := tree{}
	for _, part := range append([]tree{files}, others...) {
		for name, content := range part {
			all[name] = content
		}
	}
	return all
}

// short replaces long contents by their hashes, to keep a failure readable.
func (files tree) short() tree {
	out := tree{}
	for name, content := range files {
		if len(content) > 100 {
			sum := sha256.Sum256([]byte(content))
			content = string(sum[:])
		}
		out[name] = content
	}
	return out
}

// readTree returns what is in a folder, apart from an install's records.
func readTree(t testing.TB, dir string) tree {
	t.Helper()
	files := tree{}
	if _, err := os.Lstat(dir); err != nil {
		return files
	}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if name == manifest.StateFolder && entry.IsDir() {
			return fs.SkipDir
		}
		delete(files, path.Dir(name)+"/")
		info, err := entry.Info()
		require.NoError(t, err)
		switch full := filepath.Join(dir, name); {
		case entry.IsDir():
			files[name+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			files[name+"@"], err = os.Readlink(full)
		case isExecutable(info):
			files[name+"*"] = string(read(t, full))
		default:
			files[name] = string(read(t, full))
		}
		return err
	}))
	return files
}

func read(t testing.TB, name ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(name...))
	require.NoError(t, err)
	return data
}

// noise returns bytes that cannot be compressed.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("this test needs links and Unix permissions")
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("this test takes long under the race detector")
	}
}

// lacking skips a test for want of something, or fails it in CI.
func lacking(t *testing.T, reason string) {
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// world is a publisher, a web server and a player's folder.
type world struct {
	t         testing.TB
	publisher Publisher
	config    Config
	url, dir  string
	// served counts the bytes of the server's responses.
	served atomic.Int64
	// intercept, if set, answers the requests for which it returns true.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newWorld(t testing.TB) *world { return newWorldIn(t, t.TempDir()) }

func newWorldIn(t testing.TB, base string) *world {
	w := &world{t: t, dir: filepath.Join(base, "install")}
	w.publisher = Publisher{Keys: filepath.Join(base, "keys"), Repo: filepath.Join(base, "repo")}
	w.publisher.system.wrap = new(faults).wrap // A sync for each chunk would be most of the tests' work.
	files := http.FileServer(http.Dir(w.publisher.Repo))
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw = countingWriter{rw, &w.served}
		if intercept := w.intercept.Load(); intercept == nil || !(*intercept)(rw, r) {
			files.ServeHTTP(rw, r)
		}
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// newQuickWorld is for tests that run hundreds of times. It uses no socket, syncs nothing, and
// keeps its files in memory if the system has a place for that.
func newQuickWorld(t testing.TB) *world {
	base, err := os.MkdirTemp("/dev/shm", "reckon-patch")
	if err != nil {
		base = t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(base)) })
	w := newWorldIn(t, base)
	w.config.Client = fileClient(w.publisher.Repo)
	w.config.system.wrap = new(faults).wrap
	return w
}

func fileClient(dir string) *http.Client {
	return &http.Client{Transport: http.NewFileTransport(http.Dir(dir))}
}

type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.count.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// answer makes the server call handler for each path that contains part.
func (w *world) answer(part string, handler http.HandlerFunc) {
	intercept := func(rw http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, part) {
			return false
		}
		handler(rw, r)
		return true
	}
	w.intercept.Store(&intercept)
}

func (w *world) game(files tree) string {
	dir := w.t.TempDir()
	files.write(w.t, dir)
	return dir
}

// publish also gives the player the first root.json.
func (w *world) publish(files tree) Release {
	w.t.Helper()
	release, err := w.publisher.Publish(w.t.Context(), w.game(files))
	require.NoError(w.t, err)
	if w.config.Trust == nil {
		w.config.Trust = read(w.t, w.publisher.Keys, rootName)
	}
	return release
}

func (w *world) try() (Result, error) { return Apply(w.t.Context(), w.url, w.dir, w.config) }

// apply requires that the folder ends as want, and as a whole release.
func (w *world) apply(want tree) Result {
	w.t.Helper()
	result, err := w.try()
	require.NoError(w.t, err)
	w.holds(want)
	release, err := Verify(w.t.Context(), w.dir)
	require.NoError(w.t, err)
	require.Equal(w.t, result.Release, release)
	require.NoDirExists(w.t, filepath.Join(w.dir, stagingPath))
	return result
}

func (w *world) install(files tree) Result {
	w.t.Helper()
	w.publish(files)
	return w.apply(files)
}

func (w *world) holds(want tree) {
	w.t.Helper()
	require.Equal(w.t, want.short(), readTree(w.t, w.dir).short())
}

// refuses requires that Apply fails, says why, and changes neither the files nor their release.
func (w *world) refuses(why string) error {
	w.t.Helper()
	before := readTree(w.t, w.dir)
	releaseBefore, _ := Installed(w.dir)
	_, err := w.try()
	require.ErrorContains(w.t, err, why)
	w.holds(before)
	release, _ := Installed(w.dir)
	require.Equal(w.t, releaseBefore, release)
	return err
}

// kept returns the content of the files that a result lists as kept, by their old paths.
func (w *world) kept(result Result) tree {
	files := tree{}
	for _, name := range result.Kept {
		old := strings.SplitN(name, "/", 4)[3]
		if target, err := os.Readlink(filepath.Join(w.dir, name)); err == nil {
			files[old+"@"] = target
		} else {
			files[old] = string(read(w.t, w.dir, name))
		}
	}
	return files
}

// copyOf returns a copy of a folder.
func copyOf(t testing.TB, dir string) string {
	to := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func restore(t testing.TB, dir, from string) {
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.CopyFS(dir, os.DirFS(from)))
}

// editRepository lets a test sign what Publish would not.
func (w *world) editRepository(edit func(s *signing)) {
	s, err := w.publisher.begin(w.t.Context(), "")
	require.NoError(w.t, err)
	defer s.close()
	edit(s)
}

// faults wraps a file system, and asks before each operation whether it should fail. It skips syncs.
type faults struct {
	before func(op, name string) error
}

func (f *faults) check(op, name string) error {
	if f.before == nil {
		return nil
	}
	return f.before(op, name)
}

func (f *faults) wrap(inner disk.FS) disk.FS { return faultyFS{inner, f} }

type faultyFS struct {
	disk.FS
	*faults
}

func (f faultyFS) do(op, name string, run func() error) error {
	if err := f.check(op, name); err != nil {
		return err
	}
	return run()
}

func (f faultyFS) OpenFile(name string, flag int, perm fs.FileMode) (disk.File, error) {
	op := "open"
	if flag&os.O_CREATE != 0 {
		op = "create"
	}
	if err := f.check(op, name); err != nil {
		return nil, err
	}
	file, err := f.FS.OpenFile(name, flag, perm)
	return faultyFile{file, f.faults, name}, err
}

func (f faultyFS) Lstat(name string) (fs.FileInfo, error) {
	if err := f.check("stat", name); err != nil {
		return nil, err
	}
	return f.FS.Lstat(name)
}

func (f faultyFS) Mkdir(name string, perm fs.FileMode) error {
	return f.do("mkdir", name, func() error { return f.FS.Mkdir(name, perm) })
}

func (f faultyFS) Symlink(target, name string) error {
	return f.do("symlink", name, func() error { return f.FS.Symlink(target, name) })
}

func (f faultyFS) Rename(from, to string) error {
	return f.do("rename", to, func() error { return f.FS.Rename(from, to) })
}

func (f faultyFS) Remove(name string) error {
	return f.do("remove", name, func() error { return f.FS.Remove(name) })
}

func (f faultyFS) RemoveAll(name string) error {
	return f.do("remove", name, func() error { return f.FS.RemoveAll(name) })
}

type faultyFile struct {
	disk.File
	*faults
	name string
}

func (f faultyFile) Read(p []byte) (int, error) {
	if err := f.check("read", f.name); err != nil {
		return 0, err
	}
	return f.File.Read(p)
}

// WriteAt writes half of its bytes when it fails.
func (f faultyFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.check("write", f.name); err != nil {
		n, _ := f.File.WriteAt(p[:len(p)/2], offset)
		return n, err
	}
	return f.File.WriteAt(p, offset)
}

func (f faultyFile) Sync() error { return f.check("sync", f.name) }

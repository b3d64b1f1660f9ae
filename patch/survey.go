package patch

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// readers is how many local files are read through at once.
const readers = 4

// survey compares a folder with the release that it should hold.
type survey struct {
	// items has what is at each path of that release, and of earlier ones.
	items map[string]*item
	// wrong lists the entries of the release that are missing or different, parents first.
	wrong []manifest.Entry
	// dropped lists the paths that exist and that only earlier releases have, parents first.
	dropped []string
}

// item is something in the folder.
type item struct {
	info   fs.FileInfo
	hash   chunk.Hash // of a file; zero if its size alone shows that no release has it
	target string     // of a link
	// shipped is true if it is just as a release had it, so that removing it loses nothing.
	shipped bool
}

func (it *item) matches(e manifest.Entry) bool {
	switch mode := it.info.Mode(); e.Kind {
	case manifest.Folder:
		return mode.IsDir()
	case manifest.Link:
		return mode&fs.ModeSymlink != 0 && it.target == e.Target
	default:
		return mode.IsRegular() && it.info.Size() == e.Size && it.hash == e.SHA256
	}
}

// disposable reports whether an item, of which now is a fresh Lstat, is still as a release had it.
// A running game may have written to it since the survey.
func (it *item) disposable(now fs.FileInfo) bool {
	return it != nil && it.shipped && os.SameFile(it.info, now) && it.info.Size() == now.Size() && it.info.ModTime().Equal(now.ModTime())
}

// takeSurvey hashes every file that a release may have put there. It trusts no size or time, and
// follows no link.
func takeSurvey(ctx context.Context, dir disk.Dir, wanted, earlier []manifest.Entry, m *meter) (*survey, error) {
	isWanted := map[string]bool{}
	versions := map[string][]*manifest.Entry{} // by folded path, since a release may have changed only its case
	for _, entries := range [][]manifest.Entry{earlier, wanted} {
		for i, e := range entries {
			folded := manifest.Fold(e.Path)
			versions[folded] = append(versions[folded], &entries[i])
			isWanted[e.Path] = false
		}
	}
	for _, e := range wanted {
		isWanted[e.Path] = true
	}

	s := &survey{items: map[string]*item{}}
	var toHash []string
	var total int64
	for _, name := range slices.Sorted(maps.Keys(isWanted)) {
		if err := s.look(dir, name); err != nil {
			return nil, err
		}
		it := s.items[name]
		if it == nil {
			continue
		}
		if !isWanted[name] {
			s.dropped = append(s.dropped, name)
		}
		sameSize := func(e *manifest.Entry) bool { return e.Size == it.info.Size() }
		if it.info.Mode().IsRegular() && slices.ContainsFunc(versions[manifest.Fold(name)], sameSize) {
			toHash = append(toHash, name)
			total += it.info.Size()
		}
	}
	if err := s.hash(ctx, dir, toHash, total, m); err != nil {
		return nil, err
	}

	for name, it := range s.items {
		it.shipped = slices.ContainsFunc(versions[manifest.Fold(name)], func(e *manifest.Entry) bool { return it.matches(*e) })
	}
	// On FAT and NTFS drives every file looks executable, even the lock, and nothing can change that.
	lock, err := dir.Lstat(lockPath)
	allExecutable := err == nil && isExecutable(lock)
	for _, e := range wanted {
		it := s.items[e.Path]
		right := it != nil && it.matches(e)
		if right && e.Kind == manifest.File && disk.HasExecutableBit {
			right = isExecutable(it.info) == e.Executable || isExecutable(it.info) && allExecutable
		}
		if !right {
			s.wrong = append(s.wrong, e)
		}
	}
	return s, nil
}

// look records what is at a path, whose parent has been looked at.
func (s *survey) look(dir disk.Dir, name string) error {
	if parent := path.Dir(name); parent != "." && (s.items[parent] == nil || !s.items[parent].info.IsDir()) {
		return nil
	}
	info, err := dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	it := &item{info: info}
	s.items[name] = it
	if info.Mode()&fs.ModeSymlink != 0 {
		it.target, err = dir.Readlink(name)
		it.target = filepath.ToSlash(it.target)
	}
	return err
}

func (s *survey) hash(ctx context.Context, dir disk.Dir, names []string, total int64, m *meter) error {
	if len(names) > 0 {
		m.begin(Checking, total)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, name := range names {
		group.Go(func() error {
			f, err := dir.Open(name)
			if errors.Is(err, fs.ErrPermission) {
				return nil // It is then replaced, like any damaged file.
			} else if err != nil {
				return err
			}
			defer f.Close()
			s.items[name].hash, err = hashAll(meteredReader{ctx, f, m})
			return err
		})
	}
	return group.Wait()
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }

func hashAll(r io.Reader) (chunk.Hash, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return chunk.Hash(h.Sum(nil)), err
}

// meteredReader reports progress, and stops when its context ends.
type meteredReader struct {
	ctx   context.Context
	r     io.Reader
	meter *meter
}

func (r meteredReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.r.Read(p)
	r.meter.add(int64(n))
	return n, err
}

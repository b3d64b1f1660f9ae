package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/reckon/reckon/patch/internal/disk"
)

const (
	defaultLifetime = 30 * 24 * time.Hour
	maxLifetime     = rootLifetime / 2
	publisherLock   = ".lock"
)

// Publisher publishes and signs the releases of one game. The web server may keep serving the repository
// while its methods run. A method that was interrupted can be run again. Calls on the same repository wait
// for each other, even from different processes.
type Publisher struct {
	// Keys is the folder that holds the private keys, and the public file root.json. It must not be inside
	// Repo.
	Keys string
	// Repo is the folder of the repository, which the web server serves.
	Repo string
	// Lifetime is how long the signatures stay valid, from a second to five years. The default is 30 days.
	// It is also the longest that someone who controls the web server can hide a newer release from players.
	Lifetime time.Duration
	// Progress is as in [Config].
	Progress func(Progress)

	system system
}

// Release is the release that a repository offers.
type Release struct {
	// Number counts a repository's releases, from 1.
	Number int64
	// Expires is when [Apply] begins to refuse the release, unless it is renewed or replaced first.
	Expires time.Time
}

// Publish makes the files in the folder game the current release. On first use it creates the repository, the
// keys and root.json. If no file has changed, the release keeps its number.
//
// If Keys or Repo is inside the game's folder, it is left out of the release.
func (p Publisher) Publish(ctx context.Context, game string) (Release, error) {
	source, err := p.system.open(game)
	if err != nil {
		return Release{}, err
	}
	defer source.Close()
	if _, err := readRoot(source, metadataPath(1, metadata.ROOT)); err == nil {
		return Release{}, fmt.Errorf("%q is a repository, not a game's folder", game)
	}
	// The game is listed first, so that arguments in the wrong order leave nothing behind.
	entries, err := listGame(ctx, source, p.Keys, p.Repo)
	if err != nil {
		return Release{}, err
	}
	s, err := p.begin(ctx, game)
	if err != nil {
		return Release{}, err
	}
	defer s.close()

	first := s.keys.root.data == nil
	if !first {
		// A missing key should be noticed before the long part.
		for _, role := range []string{metadata.TARGETS, metadata.SNAPSHOT, metadata.TIMESTAMP} {
			if _, err := s.keys.key(s.keys.root, role); err != nil {
				return Release{}, err
			}
		}
	}
	content, err := pack(ctx, source, s.repo.dir, entries, s.meter)
	if err != nil {
		return Release{}, err
	}
	if first {
		if err := s.generateKeys(ctx); err != nil {
			return Release{}, err
		}
	}
	next := release{Format: releaseFormat, Number: s.repo.current.Number, Manifest: content}
	if content != s.repo.current.Manifest {
		next.Number++
	}
	return s.finish(next.Number, func(now, expires time.Time) error { return s.repo.publish(next, now, expires) })
}

// Renew signs the current release again, which extends its lifetime even if it has expired. The only private
// key that it needs is the timestamp key, which cannot sign a new release.
func (p Publisher) Renew(ctx context.Context) (Release, error) {
	s, err := p.begin(ctx, "")
	if err != nil {
		return Release{}, err
	}
	defer s.close()
	return s.finish(s.repo.current.Number, s.repo.renew)
}

// RotateKeys replaces all four private keys, and signs the current release with the new ones. The only old
// key that it needs is the root key. Players switch to the new keys by themselves, whichever earlier
// root.json they have. After that they refuse anything that is signed only with the old keys.
func (p Publisher) RotateKeys(ctx context.Context) (Release, error) {
	s, err := p.begin(ctx, "")
	if err != nil {
		return Release{}, err
	}
	defer s.close()
	if err := s.generateKeys(ctx); err != nil {
		return Release{}, err
	}
	return s.finish(s.repo.current.Number, s.repo.renew)
}

// signing is one call of a Publisher's method, which holds the repository's lock.
type signing struct {
	Publisher
	meter *meter
	keys  keyring
	repo  repository
	open  []io.Closer
}

// begin opens the keys and the repository. If game is empty, there must be a release already.
// Otherwise game is the folder to be published, and the two are made if need be.
func (p Publisher) begin(ctx context.Context, game string) (*signing, error) {
	p.Lifetime = cmp.Or(p.Lifetime, defaultLifetime)
	if p.Lifetime < time.Second || p.Lifetime > maxLifetime {
		return nil, errors.New("the signatures' lifetime must be from a second to five years")
	}
	if p.Keys == "" || p.Repo == "" {
		return nil, errors.New("a publisher needs a folder of keys and a repository")
	}
	if game != "" {
		if err := cmp.Or(os.MkdirAll(p.Repo, 0o777), os.MkdirAll(p.Keys, 0o700)); err != nil {
			return nil, err
		}
	} else if _, err := os.Stat(filepath.Join(p.Repo, timestampPath)); err != nil {
		return nil, fmt.Errorf("nothing has been published in %q: %w", p.Repo, err)
	}
	s := &signing{Publisher: p, meter: &meter{report: p.Progress}}
	s.repo.keys = &s.keys
	if err := s.load(ctx, game); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *signing) load(ctx context.Context, game string) (err error) {
	var repoInfo, keysInfo fs.FileInfo
	if s.repo.dir, repoInfo, err = s.openFolder(s.Repo); err != nil {
		return err
	}
	if s.keys.dir, keysInfo, err = s.openFolder(s.Keys); err != nil {
		return err
	}
	if inside, err := isInside(s.Keys, repoInfo); err != nil || inside {
		return cmp.Or(err, errors.New("the keys must not be inside the repository, where anyone could download them"))
	}
	if game != "" {
		if inside, err := isInside(game, repoInfo); err != nil || inside {
			return cmp.Or(err, errors.New("the game's folder must not be inside the repository"))
		}
		if info, err := os.Stat(game); err != nil || os.SameFile(info, keysInfo) {
			return cmp.Or(err, errors.New("the keys need a folder apart from the game's files"))
		}
	}
	if err := s.lock(ctx, s.repo.dir); err != nil {
		return err
	}
	if err := s.keys.load(); err != nil {
		return err
	}
	if err := s.repo.load(); err != nil {
		return err
	}
	if game == "" && s.repo.current.timestamp == nil {
		return fmt.Errorf("nothing has been published in %q", s.Repo)
	}
	return nil
}

func (s *signing) openFolder(name string) (disk.Dir, fs.FileInfo, error) {
	dir, err := s.system.open(name)
	if err != nil {
		return dir, nil, err
	}
	s.open = append(s.open, dir)
	info, err := dir.Lstat(".")
	return dir, info, err
}

func (s *signing) lock(ctx context.Context, dir disk.Dir) error {
	lock, err := dir.Lock(ctx, publisherLock, s.meter.waiting)
	if err == nil {
		s.open = append(s.open, lock)
	}
	return err
}

func (s *signing) close() {
	for _, c := range slices.Backward(s.open) {
		c.Close()
	}
}

// generateKeys makes the next keys, unless a run for another repository has just done so. Only this
// locks the folder of keys, which may otherwise be read-only.
func (s *signing) generateKeys(ctx context.Context) error {
	if err := s.lock(ctx, s.keys.dir); err != nil {
		return err
	}
	before := s.keys.root.data
	if err := s.keys.load(); err != nil || !slices.Equal(before, s.keys.root.data) {
		return err
	}
	return s.keys.generate(s.system.now())
}

// finish works out when the signatures will expire, and calls sign.
func (s *signing) finish(number int64, sign func(now, expires time.Time) error) (Release, error) {
	now := s.system.now()
	expires := now.Add(s.Lifetime).UTC().Round(time.Second)
	if end := s.keys.root.Signed.Expires; expires.After(end) {
		return Release{}, fmt.Errorf("the keys last only until %s; rotate them first", end.Format(time.DateOnly))
	}
	if err := s.keys.exportRoot(); err != nil {
		return Release{}, err
	}
	if err := sign(now, expires); err != nil {
		return Release{}, err
	}
	return Release{Number: number, Expires: expires}, nil
}

// isInside reports whether a path is a given folder or lies below it, by whatever links.
func isInside(name string, folder fs.FileInfo) (bool, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return false, err
	}
	if name, err = filepath.Abs(name); err != nil {
		return false, err
	}
	// The working directory may have brought links of its own.
	if name, err = filepath.EvalSymlinks(name); err != nil {
		return false, err
	}
	for ; ; name = filepath.Dir(name) {
		if info, err := os.Stat(name); err == nil && os.SameFile(info, folder) {
			return true, nil
		}
		if name == filepath.Dir(name) {
			return false, nil
		}
	}
}

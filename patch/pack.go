package patch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// listGame returns the sorted entries of a game's folder, with sizes but no hashes. It leaves out an
// install's records, and the given folders, which need not exist.
func listGame(ctx context.Context, game disk.Dir, leaveOut ...string) ([]manifest.Entry, error) {
	var skip []fs.FileInfo
	for _, name := range leaveOut {
		if info, err := os.Stat(name); err == nil {
			skip = append(skip, info)
		}
	}
	var entries []manifest.Entry
	err := game.Walk(".", func(name string, info fs.FileInfo, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if name == manifest.StateFolder || slices.ContainsFunc(skip, func(s fs.FileInfo) bool { return os.SameFile(s, info) }) {
			return fs.SkipDir
		}
		if len(entries) == manifest.MaxEntries {
			return fmt.Errorf("there are more than %d files and folders", manifest.MaxEntries)
		}
		e := manifest.Entry{Path: name}
		switch mode := info.Mode(); {
		case mode.IsDir():
			e.Kind = manifest.Folder
		case mode.IsRegular():
			e.Kind, e.Size, e.Executable = manifest.File, info.Size(), isExecutable(info)
			e.Depth = 1 // until it has been read
		case mode&fs.ModeSymlink != 0:
			e.Kind = manifest.Link
			e.Target, err = game.Readlink(name)
			e.Target = filepath.ToSlash(e.Target)
		}
		entries = append(entries, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(entries, func(e manifest.Entry) bool { return e.Kind == manifest.File }) {
		return nil, errors.New("the game's folder has no files, so this release would remove the game")
	}
	slices.SortFunc(entries, func(a, b manifest.Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, manifest.Check(entries)
}

// packer writes a release's chunks into a repository.
type packer struct {
	repo    disk.Dir
	writers *errgroup.Group
	locks   chunk.Locks
}

// pack stores the files of entries and their manifest, and returns the description of that.
func pack(ctx context.Context, game, repo disk.Dir, entries []manifest.Entry, m *meter) (chunk.Content, error) {
	var total int64
	for _, e := range entries {
		total += e.Size
	}
	m.begin(Publishing, total)

	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(parallel)
	p := &packer{repo: repo, writers: writers}
	content, err := p.addAll(ctx, game, entries, m)
	if err := cmp.Or(writers.Wait(), err); err != nil {
		return content, err
	}
	return content, p.sync()
}

func (p *packer) addAll(ctx context.Context, game disk.Dir, entries []manifest.Entry, m *meter) (chunk.Content, error) {
	for i, e := range entries {
		if e.Kind != manifest.File {
			continue
		}
		content, err := p.addFile(ctx, game, e, m)
		if err != nil {
			return content, fmt.Errorf("%q: %w", e.Path, err)
		}
		entries[i].Content = content
	}
	data, err := manifest.Encode(entries)
	if err != nil {
		return chunk.Content{}, err
	}
	return chunk.Split(bytes.NewReader(data), p.emit)
}

func (p *packer) addFile(ctx context.Context, game disk.Dir, e manifest.Entry, m *meter) (content chunk.Content, err error) {
	f, err := game.Open(e.Path)
	if err != nil {
		return content, err
	}
	defer f.Close()
	before, err := f.Stat()
	if err != nil {
		return content, err
	}
	if content, err = chunk.Split(&keyGuard{r: meteredReader{ctx, f, m}}, p.emit); err != nil {
		return content, err
	}
	after, err := f.Stat()
	if err == nil && (content.Size != e.Size || !after.ModTime().Equal(before.ModTime())) {
		err = errors.New("it changed while it was being published")
	}
	return content, err
}

func (p *packer) emit(hash chunk.Hash, data []byte, _ int64) error {
	data = bytes.Clone(data)
	p.writers.Go(func() error { return p.store(hash, data) })
	return nil
}

// store writes a chunk unless the repository has a good copy. Publishing thus repairs a repository.
func (p *packer) store(hash chunk.Hash, data []byte) error {
	lock := p.locks.For(hash)
	lock.Lock()
	defer lock.Unlock()
	if stored, err := p.repo.ReadFile(hash.Path(), chunk.MaxCompressed); err == nil {
		if _, err := chunk.Decompress(stored, hash); err == nil {
			return nil
		}
	}
	if err := p.repo.MakeFolder(path.Dir(hash.Path())); err != nil {
		return err
	}
	return p.repo.Replace(hash.Path(), chunk.Compress(data), 0o666)
}

// sync makes the names of all chunks durable, including those that an interrupted run wrote.
func (p *packer) sync() error {
	folders, err := p.repo.List("chunks")
	if err != nil {
		return err
	}
	for _, name := range append(folders, ".", "..") {
		if err := p.repo.SyncFolder(path.Join("chunks", name)); err != nil {
			return err
		}
	}
	return nil
}

// keyGuard fails before it passes on a private key, such as a copy that was left in the game's folder.
type keyGuard struct {
	r meteredReader
	// tail is the end of what has been read, in which a marker may have begun.
	tail []byte
}

func (g *keyGuard) Read(p []byte) (int, error) {
	n, err := g.r.Read(p)
	seam := append(g.tail, p[:min(n, len(keyMarker))]...) //nolint:gocritic // tail is replaced below
	if bytes.Contains(seam, keyMarker) || bytes.Contains(p[:n], keyMarker) {
		return 0, errors.New("it holds a private signing key; move it out of the game's folder")
	}
	if n > len(keyMarker) {
		seam = p[:n]
	}
	g.tail = bytes.Clone(seam[max(0, len(seam)-len(keyMarker)):])
	return n, err
}

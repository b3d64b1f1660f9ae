package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// stagedPath returns where an entry waits to be installed. The name is the same on every run, so an
// interrupted download goes on where it stopped.
func stagedPath(e manifest.Entry) string {
	return stagingPath + "/" + chunk.Sum(fmt.Appendf(nil, "%q %s %t", e.Path, e.SHA256, e.Executable)).String()
}

// checkSpace fails if the disk lacks room for what remains to be staged of files.
func checkSpace(dir disk.Dir, files []manifest.Entry) error {
	var needed int64
	for _, e := range files {
		needed += e.Size
		if info, err := dir.Lstat(stagedPath(e)); err == nil {
			needed -= min(info.Size(), e.Size)
		}
	}
	if free, known := dir.FreeSpace(); known && free < needed {
		return fmt.Errorf("the disk is full; free %d MB more for the new files: %w", megabytes(needed-free), disk.ErrFull)
	}
	return nil
}

// megabytes rounds up.
func megabytes(bytes int64) int64 { return (bytes + 999_999) / 1_000_000 }

// stager puts files together in the staging folder, from local chunks and downloaded ones.
type stager struct {
	dir     disk.Dir
	fetcher *fetcher
	meter   *meter
	local   *localChunks
	slots   *semaphore.Weighted // bounds the data chunks in hand, over all files
	locks   chunk.Locks         // lets a chunk that is needed in many places be downloaded once
}

// stage builds files at their staged paths, reusing what it finds in sources.
func stage(ctx context.Context, dir disk.Dir, f *fetcher, files []manifest.Entry, sources []localFile, m *meter) error {
	all := sources[:len(sources):len(sources)]
	for _, e := range files {
		all = append(all, localFile{stagedPath(e), e.Size})
	}
	local, err := newLocalChunks(dir, all)
	if err != nil {
		return err
	}
	defer local.close()
	if err := local.search(ctx, len(sources), m); err != nil {
		return err
	}

	m.begin(Downloading, totalSize(all[len(sources):]))
	s := &stager{dir: dir, fetcher: f, meter: m, local: local, slots: semaphore.NewWeighted(parallel)}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, e := range files {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := s.build(groupCtx, e, len(sources)+i); err != nil {
				return fmt.Errorf("%q: %w", e.Path, err)
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// build stages one file, which has the given number in the index.
func (s *stager) build(ctx context.Context, e manifest.Entry, number int) (err error) {
	perm := fs.FileMode(0o666)
	if e.Executable {
		perm = 0o777
	}
	f, err := s.dir.Resume(stagedPath(e), e.Size, perm)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, f.Close()) }()
	before, err := f.Stat()
	if err != nil {
		return err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	getList := func(hash chunk.Hash) ([]byte, error) { return s.list(groupCtx, hash) }
	walkErr := e.Walk(getList, func(ref chunk.Ref) error {
		if err := s.slots.Acquire(groupCtx, 1); err != nil {
			return err
		}
		group.Go(func() error {
			defer s.slots.Release(1)
			return s.fill(groupCtx, f, number, ref, ref.Offset < before.Size())
		})
		return nil
	})
	if err := cmp.Or(group.Wait(), walkErr); err != nil {
		return err
	}

	if err := f.Sync(); err != nil {
		return err
	}
	hash, err := hashAll(meteredReader{ctx, io.NewSectionReader(f, 0, e.Size+1), new(meter)})
	if err == nil && hash != e.SHA256 {
		return errors.New("its chunks do not add up to the file that was signed")
	}
	return err
}

func (s *stager) list(ctx context.Context, hash chunk.Hash) ([]byte, error) {
	lock := s.locks.For(hash)
	lock.Lock()
	defer lock.Unlock()
	if data := s.local.get(hash); data != nil {
		return data, nil
	}
	data, err := s.fetcher.chunk(ctx, hash)
	if err != nil {
		return nil, err
	}
	return data, s.local.add(hash, data, 0, chunk.NoOffset)
}

// fill writes a chunk in its place. If resumed is true, an earlier run may have done so already.
func (s *stager) fill(ctx context.Context, f disk.File, number int, ref chunk.Ref, resumed bool) (err error) {
	lock := s.locks.For(ref.Hash)
	lock.Lock()
	defer lock.Unlock()

	var data []byte
	if resumed {
		data = readChunk(f, ref)
	}
	if data == nil {
		if data = s.local.get(ref.Hash); data == nil {
			if data, err = s.fetcher.chunk(ctx, ref.Hash); err != nil {
				return err
			}
		}
		if len(data) != ref.Length {
			return chunk.ErrTree
		}
		if _, err := f.WriteAt(data, ref.Offset); err != nil {
			return err
		}
	}
	s.meter.add(int64(len(data)))
	return s.local.add(ref.Hash, data, number, ref.Offset)
}

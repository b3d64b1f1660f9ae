package patch

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

const (
	indexPath = stagingPath + "/index"
	listsPath = stagingPath + "/lists"

	// searchFactor is about how many bytes can be searched in the time that one takes to download.
	searchFactor = 32
	minSearch    = 256 << 20
)

// localFile is a file in the install, by its path from there.
type localFile struct {
	name string
	size int64
}

func totalSize(files []localFile) (total int64) {
	for _, f := range files {
		total += f.size
	}
	return total
}

// localChunks finds the chunks that are already on the player's disk.
type localChunks struct {
	dir   disk.Dir
	files []localFile // numbered as in the index
	index *chunk.Index
	// The lists of a file are not part of it, so they are gathered in a file of their own, the last of files.
	lists     disk.File
	listsSize atomic.Int64
	indexFile disk.File
}

// newLocalChunks makes an empty index with room for the chunks of files, which need not exist yet.
func newLocalChunks(dir disk.Dir, files []localFile) (*localChunks, error) {
	indexFile, err := dir.Create(indexPath, 0o666)
	if err != nil {
		return nil, err
	}
	lists, err := dir.Create(listsPath, 0o666)
	if err != nil {
		indexFile.Close()
		return nil, err
	}
	return &localChunks{
		dir:       dir,
		files:     append(files, localFile{name: listsPath}),
		index:     chunk.NewIndex(indexFile, len(files), totalSize(files)),
		lists:     lists,
		indexFile: indexFile,
	}, nil
}

func (l *localChunks) close() {
	l.indexFile.Close()
	l.lists.Close()
}

// search indexes the first count files. It passes over those that cannot be read.
func (l *localChunks) search(ctx context.Context, count int, m *meter) error {
	if count > 0 {
		m.begin(Searching, totalSize(l.files[:count]))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for number, file := range l.files[:count] {
		group.Go(func() error {
			f, err := l.dir.Open(file.name)
			if err != nil {
				return ctx.Err()
			}
			defer f.Close()
			var indexErr error
			_, _ = chunk.Split(meteredReader{ctx, f, m}, func(hash chunk.Hash, data []byte, offset int64) error {
				indexErr = l.add(hash, data, number, offset)
				return indexErr
			})
			if indexErr != nil {
				return indexErr
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// add records that a chunk is in a file. If offset is chunk.NoOffset, it stores the chunk itself.
func (l *localChunks) add(hash chunk.Hash, data []byte, file int, offset int64) error {
	if offset == chunk.NoOffset {
		file, offset = len(l.files)-1, l.listsSize.Add(int64(len(data)))-int64(len(data))
		if _, err := l.lists.WriteAt(data, offset); err != nil {
			return err
		}
	}
	return l.index.Put(hash, chunk.Location{File: file, Offset: offset, Length: len(data)})
}

// get returns a chunk, or nil if it is not on the disk or has changed since it was seen.
func (l *localChunks) get(hash chunk.Hash) []byte {
	at, err := l.index.Get(hash)
	if err != nil || at.Length <= 0 || at.Length > chunk.MaxSize || at.File < 0 || at.File >= len(l.files) {
		return nil
	}
	f, err := l.dir.Open(l.files[at.File].name)
	if err != nil {
		return nil
	}
	defer f.Close()
	return readChunk(f, chunk.Ref{Hash: hash, Offset: at.Offset, Length: at.Length})
}

// readChunk returns a chunk if a file has it at the given place, and otherwise nil.
func readChunk(f disk.File, ref chunk.Ref) []byte {
	data := make([]byte, ref.Length)
	if n, _ := f.ReadAt(data, ref.Offset); n < len(data) || chunk.Sum(data) != ref.Hash {
		return nil
	}
	return data
}

// chooseSources returns the files in which to look for the chunks of new files that have size bytes.
// Files that are being replaced or dropped are always searched. Others seldom help, so they are
// searched only as far as that is much quicker than downloading.
func chooseSources(ctx context.Context, dir disk.Dir, found *survey, size int64) ([]localFile, error) {
	files, err := listFiles(ctx, dir, ".", func(name string) bool { return name == manifest.StateFolder })
	likely := map[string]bool{}
	for _, name := range found.dropped {
		likely[name] = true
	}
	for _, e := range found.wrong {
		likely[e.Path] = true
	}
	budget := max(minSearch, searchFactor*size)
	return slices.DeleteFunc(files, func(f localFile) bool {
		if likely[f.name] {
			return false
		}
		if f.size > budget {
			return true
		}
		budget -= f.size
		return false
	}), err
}

// listFiles returns the regular files below a folder that have content and that can be reached.
// It leaves out any file or folder for which skip is true.
func listFiles(ctx context.Context, dir disk.Dir, folder string, skip func(name string) bool) ([]localFile, error) {
	var files []localFile
	err := dir.Walk(folder, func(name string, info fs.FileInfo, err error) error {
		switch {
		case errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case skip(name):
			return fs.SkipDir
		case info.Mode().IsRegular() && info.Size() > 0:
			files = append(files, localFile{name, info.Size()})
		}
		return ctx.Err()
	})
	return files, err
}

package chunk

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/restic/chunker"
)

// These settle where chunks end. Installs would still work if they changed, but would reuse nothing.
const (
	polynomial  = chunker.Pol(0x3DA3358B4DC173)
	averageBits = 15 // a chunk ends 32 KiB past MinSize, on average
	minChildren = 16
	maxChildren = 1024
)

// NoOffset is the offset of a list, which is not part of the content.
const NoOffset = -1

// Emit is given each chunk of some content. It must not keep data.
type Emit func(hash Hash, data []byte, offset int64) error

type splitter struct {
	chunker *chunker.Chunker
	buffer  []byte
}

var splitters = sync.Pool{New: func() any {
	return &splitter{chunker.New(nil, polynomial), make([]byte, MaxSize)}
}}

// Split reads r to its end, and emits its data chunks and lists.
func Split(r io.Reader, emit Emit) (Content, error) {
	s := splitters.Get().(*splitter)
	defer splitters.Put(s)
	s.chunker.ResetWithBoundaries(r, polynomial, MinSize, MaxSize)
	s.chunker.SetAverageBits(averageBits)

	var size int64
	whole := sha256.New()
	tree := treeBuilder{emit: emit}
	for {
		next, err := s.chunker.Next(s.buffer)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Content{}, err
		}
		hash := Sum(next.Data)
		if err := emit(hash, next.Data, size); err != nil {
			return Content{}, err
		}
		if err := tree.add(0, hash, len(next.Data)); err != nil {
			return Content{}, err
		}
		whole.Write(next.Data)
		size += int64(len(next.Data))
	}
	list, depth, err := tree.finish()
	return Content{size, Hash(whole.Sum(nil)), list, depth}, err
}

// treeBuilder holds the unfinished list of each level. Level 0 lists data chunks.
type treeBuilder struct {
	emit   Emit
	levels [][]byte
}

func (t *treeBuilder) add(level int, hash Hash, length int) error {
	if level == len(t.levels) {
		t.levels = append(t.levels, nil)
	}
	t.levels[level] = binary.BigEndian.AppendUint32(append(t.levels[level], hash[:]...), uint32(length))
	children := len(t.levels[level]) / childSize
	if children == maxChildren || children >= minChildren && hash[0] == 0 {
		return t.endList(level)
	}
	return nil
}

func (t *treeBuilder) endList(level int) error {
	list := t.levels[level]
	t.levels[level] = list[:0]
	hash := Sum(list)
	if err := t.emit(hash, list, NoOffset); err != nil {
		return err
	}
	return t.add(level+1, hash, len(list))
}

// finish ends the lists from the bottom up, until one chunk stands for all of the content.
func (t *treeBuilder) finish() (top Hash, depth int, err error) {
	for level := 0; level < len(t.levels); level++ {
		list := t.levels[level]
		if level == len(t.levels)-1 && len(list) == childSize {
			if level > 0 {
				top = Hash(list)
			}
			return top, level, nil
		}
		if len(list) > 0 {
			if err := t.endList(level); err != nil {
				return Hash{}, 0, err
			}
		}
	}
	return Hash{}, 0, nil
}

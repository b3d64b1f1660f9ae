package chunk

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
)

const (
	slotSize   = 24 // 8 bytes of the hash, the offset, the file and the length
	probeSlots = 32
)

// Location says where a chunk was seen. The caller numbers the files.
type Location struct {
	File   int
	Offset int64
	Length int
}

// Storage is a file that is empty at first.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// Index is a hash table of locations. It lies in a file, so that memory does not grow with the
// number of chunks. It gives hints: it compares only part of a hash, and forgets chunks when it is
// overfull. It is safe for concurrent use.
type Index struct {
	mu      sync.Mutex
	storage Storage
	slots   uint64
	window  [probeSlots * slotSize]byte
}

// NewIndex returns an index for the chunks of so many files, with so many bytes in all.
func NewIndex(storage Storage, files int, size int64) *Index {
	return &Index{storage: storage, slots: uint64(size/MinSize)*5/4 + uint64(files)*4 + 1}
}

// Put records a chunk's location, in place of any earlier one.
func (x *Index) Put(hash Hash, at Location) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	slot, position, err := x.probe(hash)
	if slot == nil {
		return err
	}
	copy(slot, hash[:8])
	binary.BigEndian.PutUint64(slot[8:], uint64(at.Offset))
	binary.BigEndian.PutUint32(slot[16:], uint32(at.File))
	binary.BigEndian.PutUint32(slot[20:], uint32(at.Length))
	_, err = x.storage.WriteAt(slot, position)
	return err
}

// Get returns a chunk's location. Its Length is zero if none is known.
func (x *Index) Get(hash Hash) (Location, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	slot, _, err := x.probe(hash)
	if slot == nil {
		return Location{}, err
	}
	return Location{
		Offset: int64(binary.BigEndian.Uint64(slot[8:])),
		File:   int(binary.BigEndian.Uint32(slot[16:])),
		Length: int(binary.BigEndian.Uint32(slot[20:])),
	}, nil
}

// probe returns the slot that holds a hash, or else the first free one near it, or else nil.
func (x *Index) probe(hash Hash) (slot []byte, position int64, err error) {
	position = int64(binary.BigEndian.Uint64(hash[8:])%x.slots) * slotSize
	n, err := x.storage.ReadAt(x.window[:], position)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	clear(x.window[n:])
	for slot := range slices.Chunk(x.window[:], slotSize) {
		if [8]byte(slot) == [8]byte(hash[:]) || binary.BigEndian.Uint32(slot[20:]) == 0 {
			return slot, position, nil
		}
		position += slotSize
	}
	return nil, 0, nil
}

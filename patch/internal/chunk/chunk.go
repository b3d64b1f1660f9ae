// Package chunk cuts content into chunks that are named by their hashes, and puts it together again.
//
// Content of several chunks is described by a tree. Its leaves are the data chunks, and its other
// nodes are lists: chunks that hold a SHA-256 and a big-endian uint32 length for each child. Both
// kinds end where their content says, so an edit changes only the chunks near it and the lists
// above those, and nobody needs all of a file's list at once.
package chunk

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// MinSize is the least size of a data chunk, other than the last of its content.
	MinSize = 16 << 10
	// MaxSize is the greatest size of a chunk.
	MaxSize = 128 << 10
	// MaxCompressed is the greatest size of a compressed chunk.
	MaxCompressed = MaxSize + 1<<10
)

// Hash is a SHA-256. As text it is hexadecimal.
type Hash [sha256.Size]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("a hash must have 64 hexadecimal digits")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Path returns the name of a chunk in a repository.
func (h Hash) Path() string { return fmt.Sprintf("chunks/%x/%s.zst", h[:1], h) }

// Locks keeps goroutines from working on the same chunk at once. Different chunks seldom share a lock.
type Locks [4096]sync.Mutex

// For returns the lock of a chunk.
func (l *Locks) For(h Hash) *sync.Mutex { return &l[(int(h[1])<<8|int(h[2]))%len(l)] }

// The options are constants, so neither constructor can fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithWindowSize(MaxSize), zstd.WithEncoderCRC(false),
			zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(4))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxSize))
		return d
	})
)

// Compress returns a chunk as a repository stores it.
func Compress(data []byte) []byte { return encoder().EncodeAll(data, nil) }

// Decompress undoes Compress, and fails unless the result has the given hash. It stops at MaxSize.
func Decompress(compressed []byte, want Hash) ([]byte, error) {
	data, err := decoder().DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("it cannot be decompressed: %w", err)
	}
	if Sum(data) != want {
		return nil, errors.New("its content does not match its hash")
	}
	return data, nil
}

package chunk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	// MaxContent is the greatest size of one piece of content.
	MaxContent = 1 << 40

	maxDepth  = 8
	childSize = len(Hash{}) + 4
)

// ErrTree means that content's lists do not agree with its description.
var ErrTree = errors.New("the list of chunks is malformed")

// Content describes the bytes of a file or of a manifest.
type Content struct {
	Size int64 `json:"size,omitzero"`
	// SHA256 is the hash of all the bytes. If Depth is zero, it also names the only chunk.
	SHA256 Hash `json:"sha256,omitzero"`
	// List names the top of the tree, and Depth counts the levels of lists in it.
	List  Hash `json:"list,omitzero"`
	Depth int  `json:"depth,omitzero"`
}

// Check fails if no content can have this description.
func (c Content) Check() error {
	switch {
	case c.Size < 0 || c.Size > MaxContent:
		return fmt.Errorf("a size of %d bytes is outside the limit of 1 TiB", c.Size)
	case c.Depth < 0 || c.Depth > maxDepth || c.Depth == 0 && c.Size > MaxSize:
		return ErrTree
	}
	return nil
}

// Ref is a data chunk and its place in the content.
type Ref struct {
	Hash   Hash
	Offset int64
	Length int
}

// Walk visits the data chunks in order. It calls get for each list, and holds one per level.
func (c Content) Walk(get func(Hash) ([]byte, error), visit func(Ref) error) error {
	if c.Size == 0 {
		return nil
	}
	if c.Depth == 0 {
		return visit(Ref{Hash: c.SHA256, Length: int(c.Size)})
	}
	var offset int64
	var walk func(Hash, int) error
	walk = func(hash Hash, depth int) error {
		list, err := get(hash)
		if err != nil {
			return err
		}
		if len(list) == 0 || len(list)%childSize != 0 {
			return ErrTree
		}
		for child := range slices.Chunk(list, childSize) {
			length := int64(binary.BigEndian.Uint32(child[len(hash):]))
			switch {
			case depth > 1:
				err = walk(Hash(child), depth-1)
			case length == 0 || length > MaxSize || offset+length > c.Size:
				err = ErrTree
			default:
				err = visit(Ref{Hash(child), offset, int(length)})
				offset += length
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err := walk(c.List, c.Depth)
	if err == nil && offset != c.Size {
		return ErrTree
	}
	return err
}

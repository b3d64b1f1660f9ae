package chunk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

type store map[Hash][]byte

func (s store) put(hash Hash, data []byte, _ int64) error {
	s[hash] = bytes.Clone(data)
	return nil
}

func (s store) get(hash Hash) ([]byte, error) {
	if data, ok := s[hash]; ok {
		return data, nil
	}
	return nil, errors.New("no such chunk")
}

func TestSplitAndWalkAgree(t *testing.T) {
	for _, size := range []int{0, 1, MinSize - 1, MinSize, MinSize + 1, MaxSize, MaxSize + 1, 3 << 20} {
		for _, data := range [][]byte{noise(size), make([]byte, size), bytes.Repeat([]byte{7}, size)} {
			chunks := store{}
			content, err := Split(iotest.HalfReader(bytes.NewReader(data)), chunks.put)
			require.NoError(t, err)
			require.NoError(t, content.Check())
			require.Equal(t, Sum(data), content.SHA256)
			var joined []byte
			require.NoError(t, content.Walk(chunks.get, func(ref Ref) error {
				require.EqualValues(t, len(joined), ref.Offset)
				got, err := Decompress(Compress(chunks[ref.Hash]), ref.Hash)
				require.LessOrEqual(t, len(Compress(got)), MaxCompressed)
				joined = append(joined, got...)
				return err
			}))
			require.True(t, bytes.Equal(data, joined))
		}
	}
}

// If chunks ended elsewhere, players could reuse nothing of what earlier versions published.
func TestChunksEndWhereTheyAlwaysHave(t *testing.T) {
	content, err := Split(bytes.NewReader(noise(20<<20)), func(Hash, []byte, int64) error { return nil })
	require.NoError(t, err)
	require.Equal(t, "797d18280865ad77b5ad06fccd561f627eca1ab27bb7eb165e0173bb431a2ed2", content.List.String())
}

// buildTree makes the lists of made-up chunks, which have one byte each.
func buildTree(t *testing.T, hashes []Hash, lists store) Content {
	tree := treeBuilder{emit: lists.put}
	for _, hash := range hashes {
		if err := tree.add(0, hash, 1); err != nil {
			t.Fatal(err)
		}
	}
	top, depth, err := tree.finish()
	require.NoError(t, err)
	return Content{Size: int64(len(hashes)), List: top, Depth: depth}
}

func TestTreesOfEveryShapeKeepTheirOrder(t *testing.T) {
	hashes := make([]Hash, 300_000)
	for i := range hashes {
		hashes[i] = Sum(binary.BigEndian.AppendUint32(nil, uint32(i)))
	}
	shapes := [][]Hash{hashes, make([]Hash, 5000), slices.Repeat([]Hash{{1}}, maxChildren), slices.Repeat([]Hash{{1}}, maxChildren+1)}
	for count := 2; count < 700; count++ {
		shapes = append(shapes, hashes[:count])
	}
	for _, want := range shapes {
		lists := store{}
		var got []Hash
		require.NoError(t, buildTree(t, want, lists).Walk(lists.get, func(ref Ref) error {
			got = append(got, ref.Hash)
			return nil
		}))
		require.True(t, slices.Equal(want, got))
	}

	lists := store{}
	content := buildTree(t, hashes, lists)
	require.Equal(t, 3, content.Depth)
	before := len(lists)
	buildTree(t, slices.Insert(hashes, 1000, Hash{9}), lists)
	require.Equal(t, before+content.Depth, len(lists), "an insert changes one list on each level")
}

func TestContentHasLimits(t *testing.T) {
	require.NoError(t, Content{Size: MaxContent, Depth: maxDepth}.Check())
	for _, c := range []Content{{Size: MaxContent + 1, Depth: 1}, {Size: -1}, {Size: MaxSize + 1}, {Depth: maxDepth + 1}, {Depth: -1}} {
		require.Error(t, c.Check())
	}
	data := make([]byte, MaxSize+1)
	_, err := Decompress(Compress(data), Sum(data))
	require.ErrorContains(t, err, "cannot be decompressed")
}

func TestTheIndexHoldsAsManyChunksAsItsFilesCanHave(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "index"))
	require.NoError(t, err)
	defer f.Close()
	const count = 5000
	index := NewIndex(f, 1, count*MinSize)
	hash := func(i int) Hash { return Sum(binary.BigEndian.AppendUint32(nil, uint32(i))) }
	place := func(i int) Location { return Location{File: i, Offset: int64(i) << 28, Length: i + 1} }
	found := func(from, to int) (n int) {
		for i := from; i < to; i++ {
			at, err := index.Get(hash(i))
			require.NoError(t, err)
			if at.Length > 0 {
				require.Equal(t, place(i), at)
				n++
			}
		}
		return n
	}
	for i := range 2 * count {
		require.NoError(t, index.Put(hash(i), Location{Length: 1}))
		require.NoError(t, index.Put(hash(i), place(i)))
	}
	require.Equal(t, count/2, found(0, count/2), "chunks average three times MinSize")
	require.Greater(t, found(0, count), count*99/100)
	require.Less(t, found(count, 2*count), count, "it forgets when overfull")
	require.Zero(t, found(2*count, 3*count))
}

func FuzzDecompress(f *testing.F) {
	want := bytes.Repeat([]byte("reckon "), 100)
	f.Add(Compress(want))
	f.Add(Compress(make([]byte, 2*MaxSize)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := Decompress(data, Sum(want)); err == nil {
			require.Equal(t, want, got)
		}
	})
}

func FuzzWalk(f *testing.F) {
	child := func(first byte, length uint32) []byte {
		return binary.BigEndian.AppendUint32(append([]byte{first}, make([]byte, 31)...), length)
	}
	f.Add(slices.Concat(child(1, 72), child(1, 72)), slices.Concat(child(2, 5), child(3, 6)), uint16(22), uint8(2))
	f.Add(child(0, 36), []byte{}, uint16(9), uint8(8))
	f.Fuzz(func(t *testing.T, top, other []byte, size uint16, depth uint8) {
		content := Content{Size: int64(size), Depth: int(depth)}
		if content.Check() != nil {
			return
		}
		var end int64
		err := content.Walk(store{{}: top, {1}: other}.get, func(ref Ref) error {
			if ref.Offset != end || ref.Length < 1 || end+int64(ref.Length) > content.Size {
				t.Fatalf("%+v after %d bytes of %d", ref, end, content.Size)
			}
			end += int64(ref.Length)
			return nil
		})
		require.True(t, err != nil || end == content.Size)
	})
}

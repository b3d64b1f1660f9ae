package prefetch_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/workers/prefetch"
)

func TestNoRangeFaultsOrChangesMemoryOrAllocates(t *testing.T) {
	data := slices.Repeat([]byte{7}, 10_000)
	allocations := testing.AllocsPerRun(10, func() {
		prefetch.Line((*int)(nil))
		prefetch.Bytes(&data[len(data)-1], math.MaxInt)
		prefetch.Bytes(&data[0], -5)
		prefetch.Range(&data[9000], &data[0])
		prefetch.Slice(data)
		prefetch.Slice(data[:0])
		prefetch.Tail(data, 1<<20)
	})
	require.Zero(t, allocations)
	require.Equal(t, slices.Repeat([]byte{7}, len(data)), data)
}

func TestSizeBefore(t *testing.T) {
	type record struct {
		First  [3]uint32
		Second uint32
	}
	require.Equal(t, 12, prefetch.SizeBefore[record]("Second"))
	require.Panics(t, func() { prefetch.SizeBefore[record]("Third") })
}

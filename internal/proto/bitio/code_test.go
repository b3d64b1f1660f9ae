package bitio_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/bitio"
)

func TestAWriterReadsBackAnyOfItsBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var w bitio.Writer
	var written []uint64
	for range 300 {
		written = append(written, random.Uint64N(2))
		w.Bits(written[len(written)-1], 1)
		n := random.IntN(min(len(written), 63) + 1)
		from := random.IntN(len(written) - n + 1)
		var want uint64
		for i, bit := range written[from : from+n] {
			want |= bit << i
		}
		require.Equal(t, want, w.Read(from, n))
	}
}

func TestACodeHoldsItsLongestBits(t *testing.T) {
	v, n := bitio.NewCode(1<<(bitio.MaxCodeBits-1)-1, bitio.MaxCodeBits-1).With(true).Bits()
	require.Equal(t, uint64(1<<bitio.MaxCodeBits-1), v)
	require.Equal(t, uint(bitio.MaxCodeBits), n)
}

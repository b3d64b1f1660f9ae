package pack

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADoubleFillsAFloat32(t *testing.T) {
	data, err := Marshal(map[string]any{"A": 0.1, "B": 0.1, "C": []float64{1.5, -2.5}, "D": 0.25})
	require.NoError(t, err)
	type mixed struct {
		A float32
		B float64
		C []float32
		D *float32
	}
	var got mixed
	require.NoError(t, Unmarshal(data, &got))
	require.Equal(t, mixed{0.1, 0.1, []float32{1.5, -2.5}, new(float32(0.25))}, got)
}

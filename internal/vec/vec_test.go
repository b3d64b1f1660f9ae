package vec

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlaneArithmetic(t *testing.T) {
	a, b := Vec2{1, 2}, Vec2{4, 6}
	require.Equal(t, Vec2{10, 16}, a.Add(b).Scale(2))
	require.Equal(t, 16.0, a.Dot(b))
	require.Equal(t, 5.0, a.Dist(b))
}

func TestSpaceArithmetic(t *testing.T) {
	a, b := Vec3{1, 2, 3}, Vec3{3, 5, 9}
	require.Equal(t, Vec3{8, 14, 24}, a.Add(b).Scale(2))
	require.Equal(t, 40.0, a.Dot(b))
	require.Equal(t, 7.0, a.Dist(b))
}

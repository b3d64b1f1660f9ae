package entity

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

func TestAPointGoesBetweenThePlaneAndSpace(t *testing.T) {
	require.Equal(t, Vec3{1, 2, 0}, Vec2{1, 2}.Vec3())
	require.Equal(t, Vec2{1, 2}, Vec3{1, 2, 3}.Vec2())
}

// These are variables, so that the compiler cannot work the product out. It is 1 - 2^-60, which
// rounds to 1 unless it is fused with an addition.
var justOverOne, justUnderOne = 1 + 0x1p-30, 1 - 0x1p-30

// This can fail only where Go fuses: on arm64, or with GOAMD64=v3. Each product is computed in a function
// of its own, since the compiler fuses none that has a second use.
func TestAddAndSubAreNotFusedWithAProductOfTheCaller(t *testing.T) {
	for name, sum := range map[string]func(a, b, one float64) float64{
		"Vec2.Add": func(a, b, one float64) float64 { return Vec2{X: a * b}.Add(Vec2{X: -one}).X },
		"Vec2.Sub": func(a, b, one float64) float64 { return Vec2{Y: -one}.Sub(Vec2{Y: a * -b}).Y },
		"Vec3.Add": func(a, b, one float64) float64 { return Vec3{Z: -one}.Add(Vec3{Z: a * b}).Z },
		"Vec3.Sub": func(a, b, one float64) float64 { return Vec3{X: a * b}.Sub(Vec3{X: one}).X },
	} {
		require.Zero(t, sum(justOverOne, justUnderOne, 1), name)
	}
}

func TestQuatTravelsAsARotationWithoutAnOption(t *testing.T) {
	type builtIn struct {
		Turn Quat `net:""`
	}
	type withOption struct {
		Turn struct{ X, Y, Z, W float64 } `net:"quat"`
	}
	want := Define[withOption](NewSchema("a"), "ship").def.Binding.Layout
	require.Equal(t, want, Define[builtIn](NewSchema("b"), "ship").def.Binding.Layout)

	type keyed struct {
		Names map[Quat]string `net:""`
	}
	require.Panics(t, func() { Define[keyed](NewSchema("c"), "ship") }, "a rotation is rounded, so it cannot be a key")
}

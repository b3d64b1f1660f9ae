package entity

import "math"

// Vec2 is a point or a direction in the plane, for games that have no vector type of their own.
//
// Its methods are never compiled to fused multiply-adds, so a step function that a server and a
// client share gives the same result on every processor.
type Vec2 struct{ X, Y float64 }

// Vec3 is a point or a direction in space. Like those of Vec2, its methods give the same result on
// every processor.
type Vec3 struct{ X, Y, Z float64 }

// Quat is a rotation, as a unit quaternion. A field of this type is sent as a rotation even without the tag
// option quat.
type Quat struct{ X, Y, Z, W float64 }

// The float64 conversions below look redundant, but each forces a rounding, which stops the compiler
// from fusing a multiplication with an addition. Add and Sub need them too: once they are inlined,
// an operand may be a product that the caller computed.

// Add returns v + o.
func (v Vec2) Add(o Vec2) Vec2 {
	return Vec2{float64(v.X) + float64(o.X), float64(v.Y) + float64(o.Y)}
}

// Sub returns v - o.
func (v Vec2) Sub(o Vec2) Vec2 {
	return Vec2{float64(v.X) - float64(o.X), float64(v.Y) - float64(o.Y)}
}

// Scale returns v times k.
func (v Vec2) Scale(k float64) Vec2 { return Vec2{float64(v.X * k), float64(v.Y * k)} }

// Dot returns the dot product of v and o.
func (v Vec2) Dot(o Vec2) float64 { return float64(v.X*o.X) + float64(v.Y*o.Y) }

// Len returns the length of v.
func (v Vec2) Len() float64 { return math.Sqrt(v.Dot(v)) }

// Dist returns the distance from v to o.
func (v Vec2) Dist(o Vec2) float64 { return v.Sub(o).Len() }

// Vec3 returns v with a Z of zero, for functions that take a Vec3, such as [Type.Within].
func (v Vec2) Vec3() Vec3 { return Vec3{X: v.X, Y: v.Y} }

// Vec2 returns v without its Z. In a 2D game, use it on the result of WorldPosition.
func (v Vec3) Vec2() Vec2 { return Vec2{X: v.X, Y: v.Y} }

// Add returns v + o.
func (v Vec3) Add(o Vec3) Vec3 {
	return Vec3{float64(v.X) + float64(o.X), float64(v.Y) + float64(o.Y), float64(v.Z) + float64(o.Z)}
}

// Sub returns v - o.
func (v Vec3) Sub(o Vec3) Vec3 {
	return Vec3{float64(v.X) - float64(o.X), float64(v.Y) - float64(o.Y), float64(v.Z) - float64(o.Z)}
}

// Scale returns v times k.
func (v Vec3) Scale(k float64) Vec3 {
	return Vec3{float64(v.X * k), float64(v.Y * k), float64(v.Z * k)}
}

// Dot returns the dot product of v and o.
func (v Vec3) Dot(o Vec3) float64 { return float64(v.X*o.X) + float64(v.Y*o.Y) + float64(v.Z*o.Z) }

// Len returns the length of v.
func (v Vec3) Len() float64 { return math.Sqrt(v.Dot(v)) }

// Dist returns the distance from v to o.
func (v Vec3) Dist(o Vec3) float64 { return v.Sub(o).Len() }

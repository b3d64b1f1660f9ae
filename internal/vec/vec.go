// Package vec holds the vector types that games may use for positions and rotations.
package vec

import "math"

// Vec2 is a point or a direction in the plane.
type Vec2 struct{ X, Y float64 }

// Vec3 is a point or a direction in space.
type Vec3 struct{ X, Y, Z float64 }

// Quat is a rotation, as a unit quaternion.
type Quat struct{ X, Y, Z, W float64 }

// The conversions below forbid fused multiply-adds, so that a step function shared by a server
// and a client gives the same result on every processor.

// Add returns v + o.
func (v Vec2) Add(o Vec2) Vec2 { return Vec2{v.X + o.X, v.Y + o.Y} }

// Sub returns v - o.
func (v Vec2) Sub(o Vec2) Vec2 { return Vec2{v.X - o.X, v.Y - o.Y} }

// Scale returns v times k.
func (v Vec2) Scale(k float64) Vec2 { return Vec2{float64(v.X * k), float64(v.Y * k)} }

// Dot returns the dot product of v and o.
func (v Vec2) Dot(o Vec2) float64 { return float64(v.X*o.X) + float64(v.Y*o.Y) }

// Len returns the length of v.
func (v Vec2) Len() float64 { return math.Sqrt(v.Dot(v)) }

// Dist returns the distance from v to o.
func (v Vec2) Dist(o Vec2) float64 { return v.Sub(o).Len() }

// Add returns v + o.
func (v Vec3) Add(o Vec3) Vec3 { return Vec3{v.X + o.X, v.Y + o.Y, v.Z + o.Z} }

// Sub returns v - o.
func (v Vec3) Sub(o Vec3) Vec3 { return Vec3{v.X - o.X, v.Y - o.Y, v.Z - o.Z} }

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

package motion

import (
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
)

// Vector is a difference between two Points. It has three codes, told apart by their first bits:
//
//	1   level and small: 2 bits give a width of 1 to 4, then x and y in that width
//	01  medium: 3 bits give a width of 2 to 9, then x and y, then z
//	00  large: 5 bits give a width of 1 to 32, then x and y, then z as a Uint
//
// Values are zigzagged. Most motion is level, so z is a flag and then, if not zero, a length-coded
// number.
type Vector [3]int64

// Compact returns the bits of v in one of the first two codes, or n = 0 if it needs the third.
func (v Vector) Compact() (code uint64, n uint) { return compact(v[0], v[1], v[2]) }

func compact(vx, vy, vz int64) (code uint64, n uint) {
	x, y, z := bitio.Zigzag(vx), bitio.Zigzag(vy), bitio.Zigzag(vz)
	width := uint(bits.Len64(x | y | 1))
	if width <= 4 && z == 0 {
		return 1 | uint64(width-1)<<1 | (x|y<<width)<<3, 3 + 2*width
	}
	if width > 9 || z >= 1<<10 {
		return 0, 0
	}
	width = max(width, 2)
	code, n = 2|uint64(width-2)<<2|(x|y<<width)<<5, 5+2*width+1
	if z == 0 {
		return code, n
	}
	// The flag, Gamma of the high part, and the low part.
	low := width - 2
	high := (z-1)>>low + 1
	top := uint(bits.Len64(high)) - 1
	code |= 1<<(n-1) | (1<<top|high&^(1<<top)<<(top+1))<<n
	n += 2*top + 1
	return code | (z-1)&(1<<low-1)<<n, n + low
}

// Write writes v in the shortest code.
func (v Vector) Write(w *bitio.Writer) {
	if code, n := v.Compact(); n > 0 {
		w.Bits(code, n)
		return
	}
	x, y, z := bitio.Zigzag(v[0]), bitio.Zigzag(v[1]), bitio.Zigzag(v[2])
	width := uint(bits.Len64(x | y | 1))
	w.Bits(uint64(width-1)<<2, 7)
	w.Bits(x|y<<width, 2*width)
	w.Uint(z)
}

// ReadCompact reads one of the first two codes. If it finds the two zeros of the third, ok is false.
func ReadCompact(r *bitio.Reader) (v Vector, ok bool) {
	if r.Bool() {
		return readLevel(r, uint(r.Bits(2))+1), true
	}
	if !r.Bool() {
		return v, false
	}
	low := uint(r.Bits(3))
	v = readLevel(r, low+2)
	if r.Bool() {
		high := r.Gamma()
		if high >= 1<<10 {
			r.Fail(errDelta)
		}
		v[2] = bitio.Unzigzag(high<<low | r.Bits(low) + 1)
	}
	return v, true
}

// ReadVector reads what Vector.Write wrote.
func ReadVector(r *bitio.Reader) Vector {
	v, _ := readVector(r)
	return v
}

// readVector also reports whether the bits are the marker of a Frame.
func readVector(r *bitio.Reader) (v Vector, marker bool) {
	v, ok := ReadCompact(r)
	if ok {
		return v, false
	}
	width := uint(r.Bits(5)) + 1
	v = readLevel(r, width)
	v[2] = r.Int()
	if v[2] < -2*Limit || v[2] > 2*Limit {
		r.Fail(errDelta)
	}
	return v, width == 1 && v == Vector{}
}

func readLevel(r *bitio.Reader, width uint) Vector {
	return Vector{bitio.Unzigzag(r.Bits(width)), bitio.Unzigzag(r.Bits(width))}
}

// Vector returns the difference from the origin.
func (p Point) Vector() Vector { return Vector{int64(p[0]), int64(p[1]), int64(p[2])} }

// Point returns the place at this difference from the origin.
func (v Vector) Point() Point { return Point{clamp(v[0]), clamp(v[1]), clamp(v[2])} }

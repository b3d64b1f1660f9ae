package codec

import (
	"errors"
	"math"
	"reflect"
)

// These are the problems that Capture reports. Each says what is sent instead of the value.
var (
	errNaN      = errors.New("the value is NaN; it is sent as zero, or as the nearest to zero in range")
	errInfinite = errors.New("the value is infinite; it is sent as the nearest value in range")
	errRange    = errors.New("the value is out of range; it is sent as the nearest value in range")
	errTurn     = errors.New("the angle or quaternion is not finite; it is sent as zero")
	errRef      = errors.New("the value is too large to be an entity's ID; it is sent as None")
	errLong     = errors.New("the value is longer than maxlen; only its start is sent")
	errCrowded  = errors.New("the map has more entries than maxlen; only those with the lowest keys are sent")
	errKey      = errors.New("a key is too long or not finite; its entry is not sent")
	errTooBig   = errors.New("the encoded value is longer than maxlen; it is sent as the zero value")
)

// number describes the memory layout of a Go bool, integer or float.
type number struct {
	size          uint8
	signed, float bool
}

func numberOf(t reflect.Type) number {
	zero := reflect.Zero(t)
	return number{size: uint8(t.Size()), signed: zero.CanInt(), float: zero.CanFloat()}
}

// limits returns the range of an integer.
func (n number) limits() (lo int64, hi uint64) {
	hi = math.MaxUint64 >> (64 - 8*n.size)
	if n.signed {
		return -int64(hi>>1) - 1, hi >> 1
	}
	return 0, hi
}

// widen extends the sign of an integer's raw bits.
func (n number) widen(raw uint64) uint64 {
	if shift := (64 - 8*n.size) & 63; n.signed {
		return uint64(int64(raw<<shift) >> shift)
	}
	return raw
}

func (n number) toFloat(raw uint64) float64 {
	switch {
	case n.float && n.size == 8:
		return math.Float64frombits(raw)
	case n.float:
		return float64(math.Float32frombits(uint32(raw)))
	case n.signed:
		return float64(int64(n.widen(raw)))
	}
	return float64(raw)
}

// fromFloat returns the raw bits of the value nearest to the finite x.
func (n number) fromFloat(x float64) uint64 {
	switch {
	case !n.float:
		return n.fromInt(uint64(int64(min(max(math.Round(x), -1<<62), 1<<62))), true)
	case n.size == 4:
		return uint64(math.Float32bits(float32(min(max(x, -math.MaxFloat32), math.MaxFloat32))))
	}
	return math.Float64bits(x)
}

// fromInt returns the raw bits of the value nearest to k, which is an int64 if signed.
func (n number) fromInt(k uint64, signed bool) uint64 {
	if n.float {
		return n.fromFloat(number{size: 8, signed: signed}.toFloat(k))
	}
	lo, hi := n.limits()
	if signed && int64(k) < 0 {
		return uint64(max(int64(k), lo)) & (math.MaxUint64 >> (64 - 8*n.size))
	}
	return min(k, hi)
}

// quantize turns the raw bits of a Go value into a word of type t. Integers and counts of steps
// are kept with their sign, not counted from Lo, so that a zero word is zero whatever the range.
func (t *Type) quantize(n number, raw uint64) (word uint64, problem error) {
	switch t.Kind {
	case KindBool:
		return raw, nil
	case KindRef:
		if raw > maxExact {
			return 0, errRef
		}
		return raw, nil
	case KindInt, KindInt64, KindUint64:
		return t.quantizeInt(n, raw)
	}
	x := n.toFloat(raw)
	if x-x != 0 {
		switch {
		case t.Kind == KindAngle:
			return 0, errTurn
		case math.IsNaN(x):
			x, problem = 0, errNaN
		default:
			x, problem = math.Copysign(math.MaxFloat64, x), errInfinite
			if n.size == 4 {
				x = math.Copysign(math.MaxFloat32, x)
			}
		}
	}
	switch t.Kind {
	case KindFloat32:
		if problem == nil && math.Abs(x) > math.MaxFloat32 {
			problem = errRange
		}
		return number{size: 4, float: true}.fromFloat(x), problem
	case KindFloat64:
		return math.Float64bits(x), problem
	case KindAngle:
		turns := x / (2 * math.Pi)
		steps := math.RoundToEven((turns - math.Floor(turns)) * float64(uint64(1)<<t.Bits))
		return uint64(steps) & (1<<t.Bits - 1), nil
	}
	steps := x * t.Div / t.Mul
	k := math.RoundToEven(steps)
	if k < float64(t.Lo) || k > float64(t.Hi) {
		// A declared bound may lie up to a step outside the grid.
		k = min(max(k, float64(t.Lo)), float64(t.Hi))
		if problem == nil && math.Abs(steps-k) > 0.999 {
			problem = errRange
		}
	}
	return uint64(int64(k)), problem
}

func (t *Type) quantizeInt(n number, raw uint64) (word uint64, problem error) {
	k, signed := n.widen(raw), n.signed
	if n.float {
		x := n.toFloat(raw)
		if math.IsNaN(x) {
			x, problem = 0, errNaN
		}
		k, signed = number{size: 8, signed: true}.fromFloat(x), true
	}
	word = k
	if wantSigned := t.Kind != KindUint64; signed != wantSigned {
		word = number{size: 8, signed: wantSigned}.fromInt(k, signed)
	}
	if t.Kind == KindInt {
		word = uint64(min(max(int64(word), t.Lo), t.Hi))
	}
	if word != k && problem == nil {
		problem = errRange
	}
	return word, problem
}

// restore undoes quantize.
func (t *Type) restore(n number, word uint64) (raw uint64) {
	switch t.Kind {
	case KindBool, KindRef:
		return word
	case KindInt, KindInt64, KindUint64:
		return n.fromInt(word, t.Kind != KindUint64)
	}
	return n.fromFloat(t.real(word))
}

// real returns the value of a float, a fixed-point number or an angle. It never adds to a product, so
// processors with a fused multiply-add give the same result as others.
func (t *Type) real(word uint64) float64 {
	switch t.Kind {
	case KindFloat32:
		return float64(math.Float32frombits(uint32(word)))
	case KindFloat64:
		return math.Float64frombits(word)
	case KindAngle:
		k := int64(word)
		if k > 1<<(t.Bits-1) {
			k -= 1 << t.Bits
		}
		return float64(k) * (2 * math.Pi) / float64(uint64(1)<<t.Bits)
	}
	return float64(int64(word)) * t.Mul / t.Div
}

// A quaternion's word is the index of its largest component in 2 bits, then the other three, each
// offset by half its range. No component's code is 0, which leaves the zero word for a zero Quat.

const sqrtHalf = math.Sqrt2 / 2

func dot(a, b [4]float64) float64 {
	return float64(a[0]*b[0]) + float64(a[1]*b[1]) + float64(a[2]*b[2]) + float64(a[3]*b[3])
}

func (t *Type) quantizeQuat(q [4]float64) (word uint64, problem error) {
	norm := math.Sqrt(dot(q, q))
	if norm-norm != 0 {
		return 0, errTurn
	}
	if norm == 0 {
		return 0, nil
	}
	half := int64(1) << (t.Bits - 1)
	top := largest(q, -1)
	scale := math.Copysign(float64(half-1)/sqrtHalf/norm, q[top])
	var steps [4]int64
	for i := range q {
		steps[i] = min(max(int64(math.RoundToEven(q[i]*scale)), 1-half), half-1)
	}
	for {
		word = uint64(top)
		for i, shift := 0, uint(2); i < 4; i++ {
			if i != top {
				word |= uint64(steps[i]+half) << shift
				shift += t.Bits
			}
		}
		// Rounding may have made another component larger than the largest. Shrink that component, or
		// the decoded quaternion would quantize to a different word. The margin allows for storage in
		// float32s.
		q = t.quat(word)
		rival := largest(q, top)
		if q[top] > math.Abs(q[rival])+1e-6 {
			return word, nil
		}
		steps[rival] -= int64(math.Copysign(1, q[rival]))
	}
}

func largest(q [4]float64, except int) int {
	best, size := 0, -1.0
	for i, x := range q {
		if i != except && math.Abs(x) > size {
			best, size = i, math.Abs(x)
		}
	}
	return best
}

func (t *Type) quat(word uint64) (q [4]float64) {
	if word == 0 {
		return q
	}
	top, half := int(word&3), int64(1)<<(t.Bits-1)
	word >>= 2
	for i := range q {
		if i != top {
			q[i] = float64(int64(word&(1<<t.Bits-1))-half) * sqrtHalf / float64(half-1)
			word >>= t.Bits
		}
	}
	q[top] = math.Sqrt(max(0, 1-dot(q, q)))
	return q
}

package codec

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
)

// The defaults are more generous than games need, so a tag is needed only to save bits.
const (
	defaultPositionStep = 0.01
	defaultRangeBits    = 16
	defaultAngleBits    = 12 // under a tenth of a degree
	defaultQuatBits     = 10 // about a quarter of a degree
)

// With no maxlen, a value may be as long as the protocol allows. One that a client writes has these
// limits instead, since the server holds and relays whatever it is sent.
const (
	defaultWrittenBytes    = 1 << 16
	defaultWrittenElements = 1 << 14
)

// numberType chooses the encoding of a Go integer or float.
func numberType(t reflect.Type, o options) (*Type, error) {
	n := numberOf(t)
	if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
		n.size = 8 // the same layout on every processor
	}
	if o["step"] != nil && o["bits"] != nil {
		return nil, errors.New("step and bits both set the precision; remove one")
	}
	if n.float && o.flag("angle") {
		return angleType(o)
	}
	lo, hi := math.Inf(-1), math.Inf(1)
	if opt := o.take("max"); opt != nil {
		lo, hi = 0, opt.number
	}
	if opt := o.take("min"); opt != nil {
		lo = opt.number
	}
	if lo >= hi {
		return nil, fmt.Errorf("the range from %v to %v is empty; set min (0 unless given) below max", lo, hi)
	}
	if n.float {
		return floatType(n, lo, hi, o)
	}
	return intType(t, n, lo, hi, o)
}

func angleType(o options) (*Type, error) {
	bits := float64(defaultAngleBits)
	if step := o.take("step"); step != nil {
		bits = math.Ceil(math.Log2(2 * math.Pi / step.number))
	} else if opt := o.take("bits"); opt != nil {
		bits = opt.number
	}
	if bits < 2 || bits > maxAngleBits {
		return nil, fmt.Errorf("an angle takes 2 to %d bits, not %v; change bits, or step (which is in radians)", maxAngleBits, bits)
	}
	return &Type{Kind: KindAngle, Bits: uint(bits)}, nil
}

func quatType(t reflect.Type, o options) (*Type, error) {
	bits := float64(defaultQuatBits)
	if opt := o.take("bits"); opt != nil {
		bits = opt.number
	}
	if bits < 4 || bits > maxQuatBits {
		return nil, fmt.Errorf("a quaternion takes 4 to %d bits for each component, not %v; change bits", maxQuatBits, bits)
	}
	return &Type{Kind: KindQuat, Bits: uint(bits), WFirst: scalarFirst(t)}, nil
}

// scalarFirst reports whether a quaternion's Go type begins with its scalar part, going by the name.
func scalarFirst(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	name := strings.ToLower(t.Field(0).Name)
	return name == "w" || name == "real"
}

func intType(t reflect.Type, n number, lo, hi float64, o options) (*Type, error) {
	least, most := n.limits()
	floor, ceiling := max(float64(least), -maxExact), min(float64(most), maxExact)
	for _, bound := range []float64{lo, hi} {
		if !math.IsInf(bound, 0) && (bound != math.Trunc(bound) || bound < floor || bound > ceiling) {
			return nil, fmt.Errorf("%v cannot be the min or max of a %v; use a whole number from %.0f to %.0f, or a wider type", bound, t, floor, ceiling)
		}
	}
	open := math.IsInf(hi, 1)
	fixed := !open || n.size <= 2
	bits := o.take("bits")
	if n.size == 8 && o.first("min", "max", "step") == "" && (bits == nil || bits.number == 64) {
		wide := &Type{Kind: KindUint64}
		if n.signed {
			wide.Kind = KindInt64
		}
		if bits != nil {
			wide.Bits = 64
		}
		return wide, nil
	}
	if bits != nil {
		if !open {
			return nil, errors.New("max already sets the bits of an integer; remove bits")
		}
		span := math.Exp2(bits.number)
		if math.IsInf(lo, -1) && n.signed {
			lo = -span / 2
		} else {
			lo = max(lo, floor)
		}
		hi, fixed = lo+span-1, true
		if hi > ceiling || span > maxExact+1 {
			return nil, fmt.Errorf("bits=%s is more than a %v can use; lower it", bits.text, t)
		}
	}
	lo, hi = max(lo, floor), min(hi, ceiling)
	if step := o.take("step"); step != nil && step.number != 1 {
		if step.number != math.Trunc(step.number) {
			return nil, fmt.Errorf("step=%s is finer than a %v; use a whole number, or a float", step.text, t)
		}
		if open {
			lo, hi = max(lo, -maxSteps), min(hi, maxSteps)
		}
		return gridType(lo, hi, step.number, 1, fixed)
	}
	if lo >= hi {
		return nil, fmt.Errorf("min is so high that a %v could have only one value; lower it", t)
	}
	ranged := &Type{Kind: KindInt, Lo: int64(lo), Hi: int64(hi)}
	if fixed {
		ranged.Bits = ranged.spanBits()
	}
	return ranged, nil
}

func floatType(n number, lo, hi float64, o options) (*Type, error) {
	closed := !math.IsInf(hi, 1)
	if step := o.take("step"); step != nil {
		mul, div := decimal(step.number)
		return gridType(lo, hi, mul, div, closed)
	}
	if !closed {
		if name := o.first("bits", "min"); name != "" {
			return nil, fmt.Errorf("%s on a float needs a range; add max, or use step", name)
		}
		if n.size == 4 {
			return &Type{Kind: KindFloat32}, nil
		}
		return &Type{Kind: KindFloat64}, nil
	}
	bits := float64(defaultRangeBits)
	if opt := o.take("bits"); opt != nil {
		bits = opt.number
	}
	if bits < 2 || bits > 32 {
		return nil, fmt.Errorf("a float in a range takes 2 to 32 bits, not %v; change bits", bits)
	}
	steps := math.Exp2(bits) - 1
	if lo < 0 && hi > 0 {
		steps-- // an even count puts both ends of a symmetric range on the grid, as well as zero
	}
	return gridType(lo, hi, hi-lo, steps, true)
}

// decimal returns step as a fraction, so that 3 steps of 0.1 make 0.3 and not 0.30000000000000004.
func decimal(step float64) (mul, div float64) {
	for div = 1; div <= 1e9; div *= 10 {
		mul = math.Round(step * div)
		if mul/div == step {
			return mul, div
		}
	}
	return step, 1
}

// gridType describes the multiples of mul/div from lo to hi.
func gridType(lo, hi, mul, div float64, fixed bool) (*Type, error) {
	const slack = 1e-6 // of a step, for a bound that is on the grid but for rounding
	first, last := math.Ceil(lo*div/mul-slack), math.Floor(hi*div/mul+slack)
	if math.IsInf(lo, -1) {
		first = -maxSteps
	}
	if math.IsInf(hi, 1) {
		last = maxSteps
	}
	if first < -maxSteps || last > maxSteps || first > maxSteps {
		return nil, errors.New("the range has more than 2^48 steps; narrow it, or use a larger step")
	}
	if first >= last {
		return nil, errors.New("the range holds fewer than two multiples of the step; widen it, or use a smaller step")
	}
	t := &Type{Kind: KindFixed, Lo: int64(first), Hi: int64(last), Mul: mul, Div: div}
	if fixed {
		t.Bits = t.spanBits()
	}
	return t, nil
}

// sizedType describes a string, a collection or anything else that has a maxlen.
func (c *compiler) sizedType(kind Kind, o options) (*Type, error) {
	length, limit := defaultWrittenBytes, maxBytes
	if kind.isCollection() {
		length, limit = defaultWrittenElements, maxElements
	}
	if !c.written {
		length = limit
	}
	if opt := o.take("maxlen"); opt != nil {
		if opt.number > float64(limit) {
			return nil, fmt.Errorf("maxlen=%s is past the limit of %d; lower it", opt.text, limit)
		}
		length = int(opt.number)
	}
	return &Type{Kind: kind, MaxLen: length, Intern: kind == KindString && o.flag("intern")}, nil
}

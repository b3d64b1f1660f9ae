// Package motion is dead reckoning: the model of an entity's movement that server and client
// share, the server's choice of when to send a keyframe, and the encoding of keyframes.
//
// The server samples an entity on the ticks that its pace makes due. If the latest keyframe still
// predicts the position within the tolerance, nothing is sent. Otherwise there is a new keyframe.
//
// The model uses integers alone, so every machine and language predicts the same place.
package motion

import "math"

// Limit is the largest coordinate, in steps.
const Limit = 1<<30 - 1

// fractionBits is the precision of velocities: sixteenths of a step per tick.
const fractionBits = 4

// Point is a place or a displacement. Its last axis is the height.
type Point [3]int32

// Key is a keyframe: where an entity was at one tick, and how it is expected to go on.
type Key struct {
	Tick     int64
	JumpTick int64 // of the latest teleport or change of frame at or before Tick, or 0
	Pos      Point // in steps
	Vel      Point // in sixteenths of a step per tick
	Style    Style
	Fraction [3]uint8 // sixteenths to add to Pos; only an Anchor has any
	Implied  bool     // Vel follows from the keyframe before, and need not be sent
}

// Style is how coarsely and how often an entity's keyframes come.
type Style struct {
	Grid uint16 // implied keyframes lie on multiples of this many steps
	Pace Pace
}

// At predicts the position at a tick.
func (k *Key) At(tick int64) Point {
	return Point{k.axisAt(0, tick), k.axisAt(1, tick), k.axisAt(2, tick)}
}

// axisAt is one coordinate of At. The server's hot path uses it, because Go keeps numbers in
// registers and arrays in memory.
func (k *Key) axisAt(i int, tick int64) int32 {
	moved := int64(k.Fraction[i]) + int64(k.Vel[i])*(tick-k.Tick)
	return clamp(int64(k.Pos[i]) + (moved+1<<(fractionBits-1))>>fractionBits)
}

// Moving reports whether the prediction changes with time.
func (k *Key) Moving() bool { return k.Vel[0]|k.Vel[1]|k.Vel[2] != 0 }

// Anchor restates k as of a later tick. It predicts the same places, and tells nothing of where
// the entity was.
func (k *Key) Anchor(tick int64) Key {
	anchor := *k
	anchor.Tick, anchor.Implied = tick, false
	for i := range anchor.Pos {
		moved := int64(k.Fraction[i]) + int64(k.Vel[i])*(tick-k.Tick)
		anchor.Pos[i] = clamp(int64(k.Pos[i]) + moved>>fractionBits)
		anchor.Fraction[i] = uint8(moved & (1<<fractionBits - 1))
	}
	return anchor
}

// imply sets the velocity to that which led here from the keyframe before.
func (k *Key) imply(before *Key) {
	for i := range k.Vel {
		k.Vel[i] = clamp(divide((int64(k.Pos[i])-int64(before.Pos[i]))<<fractionBits, k.Tick-before.Tick))
	}
}

// Velocity returns that of a move in one tick between two positions, which are in steps.
func Velocity(from, to [3]float64) (v Point) {
	for i := range v {
		v[i] = clamp(int64(math.Round((to[i] - from[i]) * (1 << fractionBits))))
	}
	return v
}

// LastSample returns the latest tick, up to the given one, on which the server compared this
// keyframe's prediction with the true position.
func (k *Key) LastSample(tick int64) int64 { return max(k.Style.Pace.Last(max(tick, 0)), k.Tick) }

// Between returns the position at a fractional tick, in steps. key is the keyframe in force, which
// is known to have held up to the tick checked, and next is the keyframe after it, or nil.
//
// The position runs straight from one sample to the next. Past the last sample of key it heads for
// next, or waits there if next is a teleport. With no next it follows the prediction.
func Between(key, next *Key, checked int64, at float64) [3]float64 {
	if next != nil {
		last := key.LastSample(min(checked, next.Tick-1))
		if !key.Moving() {
			// Nobody is told of a change of pace while an entity rests.
			last = max(next.Style.Pace.Last(max(min(checked, next.Tick-1), 0)), key.Tick)
		}
		switch {
		case at < float64(last):
		case next.JumpTick > key.Tick:
			return key.At(last).Scale(1)
		default:
			return lerp(key.At(last), next.At(next.Tick), last, next.Tick, at)
		}
	}
	if !key.Moving() {
		return key.At(key.Tick).Scale(1)
	}
	whole := max(int64(at), key.Tick)
	from, to := key.LastSample(whole), key.Style.Pace.Next(whole)
	return lerp(key.At(from), key.At(to), from, to, at)
}

func lerp(start, end Point, from, to int64, at float64) (p [3]float64) {
	share := max(at-float64(from), 0) / float64(to-from)
	for i := range p {
		// Converting the product keeps a processor from fusing it with the sum, so all give the same result.
		p[i] = float64(start[i]) + float64((float64(end[i])-float64(start[i]))*share)
	}
	return p
}

// squaredDistance returns the square of the distance from p to q.
func (p Point) squaredDistance(q Point) float64 {
	x, y, z := float64(p[0])-float64(q[0]), float64(p[1])-float64(q[1]), float64(p[2])-float64(q[2])
	return x*x + y*y + z*z
}

// Round returns the point nearest to p, which is in steps and within Limit.
func Round(p [3]float64) Point {
	return Point{round(p[0]), round(p[1]), round(p[2])}
}

func round(v float64) int32 { return int32(floor(v + .5)) }

// floor is math.Floor for a number that fits an integer. That may call a function, and so makes the
// compiler keep its caller's variables in memory.
func floor(v float64) int64 {
	whole := int64(v)
	if float64(whole) > v {
		whole--
	}
	return whole
}

func (p *Point) is(x, y, z int32) bool { return p[0] == x && p[1] == y && p[2] == z }

// Scale returns p multiplied by step.
func (p Point) Scale(step float64) [3]float64 {
	return [3]float64{float64(p[0]) * step, float64(p[1]) * step, float64(p[2]) * step}
}

// Within reports whether p is no further than tolerance from exact, both in steps.
func (p Point) Within(exact [3]float64, tolerance float64) bool {
	return within(p[0], p[1], p[2], &exact, tolerance)
}

func within(px, py, pz int32, exact *[3]float64, tolerance float64) bool {
	x, y, z := float64(px)-exact[0], float64(py)-exact[1], float64(pz)-exact[2]
	return x*x+y*y+z*z < tolerance*tolerance
}

// InRange reports whether three coordinates, in steps, are numbers within Limit.
func InRange(x, y, z float64) bool {
	return x <= Limit && y <= Limit && z <= Limit && x >= -Limit && y >= -Limit && z >= -Limit
}

// Steps converts a game's position to steps. A coordinate past Limit is clamped, NaN becomes
// zero, and ok is then false.
func Steps(p [3]float64, step float64) (steps [3]float64, ok bool) {
	ok = true
	for i, v := range p {
		v /= step
		if !(v >= -Limit && v <= Limit) {
			ok = false
			if v = min(max(v, -Limit), Limit); math.IsNaN(v) {
				v = 0
			}
		}
		steps[i] = v
	}
	return steps, ok
}

func clamp(v int64) int32 {
	if uint64(v+Limit) > 2*Limit {
		return int32(v>>63|1) * Limit
	}
	return int32(v)
}

// divide rounds a/b to the nearest integer, halves upwards. b is positive.
func divide(a, b int64) int64 {
	if b == 1 {
		return a
	}
	a, b = 2*a+b, 2*b
	return a/b + a%b>>63
}

package motion

import (
	"errors"
	"math"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/netid"
)

var errDelta = errors.New("keyframe is out of range")

// Delta is a keyframe as it travels: the difference from what an earlier keyframe, its base,
// predicts. It can be parsed without the base, so one whose base was lost spoils no other.
type Delta struct {
	Tick     int64
	Base     int64 // the base is the keyframe in force at this tick; 0 means that there is none
	Implied  bool  // Pos counts cells of the base's grid, and no field below it is used
	Pos      Vector
	Stopped  bool // the velocity is zero, and Vel is not used
	Vel      Vector
	Fraction [3]uint8
	JumpTick int64 // 0 unless the viewer may have missed a teleport
	Style    Style // zero if it is the base's
	Frame    Frame
	// TeleportTick is JumpTick, unless that is of a change of frame. It is then 0, or an earlier teleport's.
	TeleportTick int64
}

// SetFrame gives a whole delta the parent of its entity, and the tick of the entity's latest teleport.
func (d *Delta) SetFrame(parent netid.ID, teleportTick, known int64) {
	d.Frame, d.TeleportTick = FrameOf(parent), 0
	if teleportTick > known {
		d.TeleportTick = min(teleportTick, d.JumpTick)
	}
	d.Frame.Stated = d.Frame.Stated || d.TeleportTick != d.JumpTick
}

// Residual returns the Pos of the implied delta of key.
func Residual(key, base *Key) Vector {
	return Vector{residual(key, base, 0), residual(key, base, 1), residual(key, base, 2)}
}

// Follows reports whether key can travel as an implied delta from base, to a viewer that was sent
// the keyframe before it.
func Follows(key, base *Key) bool {
	return key.Implied && base != nil && base.Style == key.Style && base.JumpTick == key.JumpTick
}

// Whole returns the delta that states all of key. base may be nil. The viewer is told of a
// teleport after the tick known.
func Whole(key, base *Key, baseTick, known int64) Delta {
	d := Delta{Tick: key.Tick, Base: baseTick, Stopped: !key.Moving(), Fraction: key.Fraction}
	if base == nil {
		base, d.Base = &Key{}, 0
	}
	predicted := base.At(key.Tick)
	for i := range predicted {
		d.Pos[i] = int64(key.Pos[i]) - int64(predicted[i])
		d.Vel[i] = int64(key.Vel[i]) - int64(base.Vel[i])
	}
	if key.JumpTick > known {
		d.JumpTick, d.TeleportTick = key.JumpTick, key.JumpTick
	}
	if key.Style != base.Style {
		d.Style = key.Style
	}
	return d
}

// resolve rebuilds the keyframe, all but an implied velocity. base is zero if the delta has none.
func (d *Delta) resolve(base *Key) Key {
	key := Key{Tick: d.Tick, JumpTick: max(d.JumpTick, base.JumpTick), Style: base.Style, Implied: d.Implied, Fraction: d.Fraction}
	if d.Style != (Style{}) {
		key.Style = d.Style
	}
	predicted, grid := base.At(key.Tick), int64(base.Style.Grid)
	for i := range predicted {
		if d.Implied {
			key.Pos[i] = clamp((divide(int64(predicted[i]), grid) + d.Pos[i]) * grid)
			continue
		}
		key.Pos[i] = clamp(int64(predicted[i]) + d.Pos[i])
		if !d.Stopped {
			key.Vel[i] = clamp(int64(base.Vel[i]) + d.Vel[i])
		}
	}
	return key
}

// Write writes the delta for a packet of the given tick and acknowledged tick.
func (d *Delta) Write(w *bitio.Writer, tick, acked int64) {
	w.Bool(d.Base != 0)
	if d.Base != 0 {
		w.Bool(d.Base == acked)
		if d.Base != acked {
			w.Gamma(uint64(tick - d.Base - 1))
		}
		w.Bool(d.Implied)
		if d.Implied {
			w.Gamma(uint64(tick - d.Tick))
			d.Pos.Write(w)
			return
		}
	}
	w.Gamma(uint64(tick - d.Tick))
	d.Frame.Write(w)
	d.Pos.Write(w)
	w.Bool(d.Stopped)
	if !d.Stopped {
		d.Vel.Write(w)
		w.Bool(d.Fraction != [3]uint8{})
		if d.Fraction != [3]uint8{} {
			for _, f := range d.Fraction {
				w.Bits(uint64(f), fractionBits)
			}
		}
	}
	w.Bool(d.JumpTick != 0)
	if d.JumpTick != 0 {
		w.Gamma(uint64(d.Tick - d.JumpTick))
		if d.Frame.Stated {
			w.Bool(d.TeleportTick != 0)
			if d.TeleportTick != 0 {
				w.Gamma(uint64(d.JumpTick - d.TeleportTick))
			}
		}
	}
	if d.Base != 0 {
		w.Bool(d.Style != Style{})
		if d.Style == (Style{}) {
			return
		}
	}
	w.Gamma(uint64(d.Style.Grid - 1))
	w.Bool(d.Style.Pace == EveryTick)
	if d.Style.Pace != EveryTick {
		w.Bits(uint64(d.Style.Pace), paceBits)
	}
}

const paceBits = 12

// ReadDelta reads what Delta.Write wrote. aged is false for the packets of protocol 1, which
// recordings hold. An implied keyframe is there always of the packet's tick.
func ReadDelta(r *bitio.Reader, tick, acked int64, aged bool) Delta {
	d := Delta{Tick: tick}
	if r.Bool() {
		d.Base = acked
		if !r.Bool() {
			d.Base = readTick(r, tick-1)
		}
		d.Implied = r.Bool()
	}
	if aged || !d.Implied {
		d.Tick = readTick(r, tick)
	}
	if d.Tick <= d.Base {
		r.Fail(errDelta)
	}
	if d.Implied {
		d.Pos = ReadVector(r)
		return d
	}
	d.Pos, d.Frame = ReadFramed(r)
	d.Stopped = r.Bool()
	if !d.Stopped {
		d.Vel = ReadVector(r)
		if r.Bool() {
			for i := range d.Fraction {
				d.Fraction[i] = uint8(r.Bits(fractionBits))
			}
		}
	}
	if r.Bool() {
		d.JumpTick = readTick(r, d.Tick)
		if !d.Frame.Stated {
			d.TeleportTick = d.JumpTick
		} else if r.Bool() {
			d.TeleportTick = readTick(r, d.JumpTick)
		}
	}
	if d.Base == 0 || r.Bool() {
		d.Style = readStyle(r)
	}
	return d
}

func readTick(r *bitio.Reader, latest int64) int64 {
	age := r.Gamma()
	if latest <= 0 || age >= uint64(latest) {
		r.Fail(errDelta)
		return 0
	}
	return latest - int64(age)
}

func readStyle(r *bitio.Reader) Style {
	grid, pace := r.Gamma()+1, EveryTick
	if !r.Bool() {
		pace = Pace(r.Bits(paceBits))
	}
	if grid > math.MaxUint16 || pace == 0 || pace > EveryTick {
		r.Fail(errDelta)
	}
	return Style{Grid: uint16(grid), Pace: pace}
}

// Package wire is the layout of what replica sends, as docs/protocol.md gives it. A state packet is
//
//	header  tick, acknowledged tick, gap code
//	entry…  the gap to its slot, then a compact keyframe, or a kind and that kind's body
//
// and all else is a message.
package wire

import (
	"errors"
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/motion"
)

const (
	// MaxPacket is the size in bytes of the largest state packet, which every transport carries.
	MaxPacket = 1120
	// MaxSlots is the most entities that one client can have in view, or yet to confirm gone.
	MaxSlots = 1 << 20
	// MaxTick keeps arithmetic on ticks exact in JavaScript. It is a century at 300 Hz.
	MaxTick = 1 << 40
	// ShortSpan is how many ticks the short form of a header tells apart.
	ShortSpan = 1 << shortTickBits
	// MaxHeaderBits bounds a header and the gap before the first entry.
	MaxHeaderBits = 200
	// MaxGapBits bounds a gap.
	MaxGapBits = longestRun + 1 + maxGapShift

	// MaxParts is the most packets that one tick can have.
	MaxParts = 1 << 16
	// MaxSkipped is the most ticks without a packet that a header counts.
	MaxSkipped = 255

	shortTickBits = 5
	longestRun    = 15 // of the zeros in a gap; the longest is an escape
	maxGapShift   = 20
)

// ErrState is the failure of a state packet that no server of this version would send.
var ErrState = errors.New("malformed state packet")

// Header opens a state packet. Its zero fields describe the usual packet: the only one of its
// tick, holding all that is due, and sent on the tick after the packet before it.
type Header struct {
	Tick int64
	// Acked is the tick up to which the server knows the fate of every packet.
	Acked int64
	// GapShift is how many low bits of each gap between slots are written plainly.
	GapShift uint

	// Part counts the packets of this tick that were sent before this one, and More is set if
	// another follows.
	Part int
	More bool
	// Holds is set if the tick may have Hold entries.
	Holds bool
	// Partial is set if the tick leaves out keyframes that are due, without a Hold in their place.
	// Silence about an entity then says nothing about it.
	Partial bool
	// Resent is set on a second copy of some keyframes of a lost packet, whose ticks it has. Nothing
	// follows from what it leaves out, and the fields above and below are zero.
	Resent bool
	// Skipped is how many ticks just before this one had no packet, up to MaxSkipped. Withheld is set
	// if the client may have lacked a keyframe on them. Only a tick's first packet carries these two.
	Skipped  int64
	Withheld bool
}

// Write writes the header. The short form of the tick will do if the client is known to have a
// packet from fewer than ShortSpan ticks before.
func (h Header) Write(w *bitio.Writer, short bool) {
	extended := h.Part != 0 || h.More || h.Holds || h.Partial || h.Resent || h.Skipped != 0
	if extended {
		w.Bits(0b10, 2) // as a long form this would be tick 0, which no packet has
	}
	w.Bool(short)
	if short {
		w.Bits(uint64(h.Tick%ShortSpan), shortTickBits)
	} else {
		w.Uint(uint64(h.Tick))
	}
	w.Gamma(uint64(h.Tick - h.Acked - 1))
	w.Gamma(uint64(h.GapShift))
	if !extended {
		return
	}
	w.Gamma(uint64(h.Part))
	if h.Part == 0 {
		w.Gamma(uint64(h.Skipped))
		w.Bool(h.Withheld)
	}
	w.Bool(h.More)
	w.Bool(h.Holds)
	w.Bool(h.Partial)
	w.Bool(h.Resent)
}

// ReadHeader reads a header, given the tick of the latest packet received that was sent before it.
func ReadHeader(r *bitio.Reader, before int64) Header {
	start := *r
	extended := r.Bits(2) == 0b10
	if !extended {
		*r = start
	}
	var tick uint64
	if r.Bool() {
		tick = uint64(before) + (r.Bits(shortTickBits)-uint64(before))%ShortSpan
	} else {
		tick = r.Uint()
	}
	lag, shift := r.Gamma(), r.Gamma()
	h := Header{Tick: int64(tick), Acked: int64(tick - lag - 1), GapShift: uint(shift)}
	var part, skipped uint64
	if extended {
		part = r.Gamma()
		if part == 0 {
			skipped, h.Withheld = r.Gamma(), r.Bool()
		}
		h.Part, h.Skipped, h.More = int(part), int64(skipped), r.Bool()
		h.Holds, h.Partial, h.Resent = r.Bool(), r.Bool(), r.Bool()
	}
	if tick > MaxTick || lag >= tick || shift > maxGapShift || part >= MaxParts || skipped > MaxSkipped {
		r.Fail(ErrState)
		return Header{}
	}
	return h
}

// GapShift returns the best Header.GapShift for entries spread over so many slots.
func GapShift(entries, slots int) uint {
	if entries == 0 {
		return 0
	}
	return uint(bits.Len(uint((slots - entries) * 5 / (entries * 8))))
}

// Gap returns the code for a number of skipped slots: its high part as a run of zeros, a one, and
// its low part. It is never all zeros, so it cannot be taken for padding.
func Gap(skipped int, shift uint) (code uint64, n uint) {
	run := uint(skipped >> shift)
	if run >= longestRun {
		return (uint64(skipped)<<1 | 1) << longestRun, MaxGapBits
	}
	return (uint64(skipped)&(1<<shift-1)<<1 | 1) << run, run + 1 + shift
}

// ReadGap reads what Gap made.
func ReadGap(r *bitio.Reader, shift uint) int {
	for run := range longestRun {
		if r.Bool() {
			return run<<shift | int(r.Bits(shift))
		}
	}
	if !r.Bool() {
		r.Fail(ErrState)
	}
	return int(r.Bits(maxGapShift))
}

// Entry is the kind of an entry that is more than a compact keyframe.
type Entry uint8

// The kinds of Entry.
const (
	Fields Entry = iota // a flag and perhaps a keyframe, then fields
	Motion              // a keyframe
	Enter               // type, ID, a keyframe if the type has them, then fields
	Leave               // a flag: destroyed
	Hold                // nothing: its keyframes have to wait, so silence says nothing of it until the next
)

// Code returns the two zeros that no compact keyframe starts with, and the kind. holds is as in the
// packet's header: if it is set, a flag tells Leave from Hold.
func (e Entry) Code(holds bool) bitio.Code {
	switch {
	case e < Leave:
		return bitio.NewCode(4<<e, 3+uint(e))
	case holds:
		return bitio.NewCode(0, 5).With(e == Hold)
	}
	return bitio.NewCode(0, 5)
}

// Write writes the kind's Code, for a packet whose header does not have Holds.
func (e Entry) Write(w *bitio.Writer) { w.Bits(e.Code(false).Bits()) }

// ReadEntry reads the kind that follows the two zeros. holds is as in the packet's header.
func ReadEntry(r *bitio.Reader, holds bool) Entry {
	kind := Fields
	for kind < Leave && !r.Bool() {
		kind++
	}
	if kind == Leave && holds && r.Bool() {
		return Hold
	}
	return kind
}

// TypeBits returns the width of a type's index in a schema of so many types.
func TypeBits(types int) uint { return uint(bits.Len(uint(max(types, 1) - 1))) }

// WriteKeyframe writes the keyframe of an entry, and returns its length. If it is alone, it is the whole entry:
// a compact keyframe if it can be, and otherwise one of the kind Motion.
func WriteKeyframe(w *bitio.Writer, delta *motion.Delta, tick, acked int64, alone bool) int {
	if alone {
		if code, n := delta.Pos.Compact(); delta.Implied && delta.Tick == tick && delta.Base == acked && n > 0 {
			w.Bits(code, n)
			return int(n)
		}
		Motion.Write(w)
	}
	before := w.Len()
	delta.Write(w, tick, acked)
	return w.Len() - before
}

package feed

import (
	"encoding/binary"
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// packetRoom is a power of two that holds any packet, or a second copy of one, whose gaps may be longer.
	packetRoom = 1 << 13
	// maxPutBits is the most that packetWriter.put takes: a word, less what the byte at hand may hold.
	maxPutBits = 64 - 7
	// Gaps of fewer than shortGaps slots are looked up, for the shifts below shortShifts.
	shortGaps, shortShifts = 64, 8
)

// gapCodes has the codes of the short gaps, by shift. One that would not fit beside any body is empty.
var gapCodes = func() (codes [shortShifts + 1]gapTable) {
	for shift := range uint(shortShifts) {
		for skipped := range shortGaps {
			if code, n := wire.Gap(skipped, shift); n+bitio.MaxCodeBits <= maxPutBits {
				table := &codes[shift]
				table.code[skipped], table.scale[skipped], table.bits[skipped] = code, 1<<n, n
			}
		}
	}
	return codes
}()

// gapTable has the codes of gaps, in the form that takes the fewest instructions to put a body after one.
type gapTable struct {
	code, scale [shortGaps]uint64 // scale is 2 to the power of bits
	bits        [shortGaps]uint
}

// packetWriter writes the bits of one packet. Unlike a bitio.Writer it has a fixed size, and so can write
// without a branch.
type packetWriter struct {
	header bitio.Writer
	length uint // in bits
	data   [packetRoom + 8]byte
}

// putBits writes at most maxPutBits at a bit of data, after which all must be unwritten.
func putBits(data *[packetRoom + 8]byte, at uint, v uint64) {
	to := (*[8]byte)(data[at/8%packetRoom:])
	binary.LittleEndian.PutUint64(to[:], uint64(to[0])|v<<(at%8))
}

func (w *packetWriter) put(v uint64, n uint) {
	putBits(&w.data, w.length, v)
	w.length += n
}

func (w *packetWriter) copy(from *bitio.Writer, start, length int) {
	for ; length > 0; start, length = start+maxPutBits-1, length-maxPutBits+1 {
		n := min(length, maxPutBits-1)
		w.put(from.Read(start, n), uint(n))
	}
}

// writePacket returns a packet of some slots, each with the body that Scratch.codes gives. It is valid until
// the next.
func (f *Feed) writePacket(s *Scratch, header *wire.Header, short bool, slots slotRange) []byte {
	w := &s.packet
	w.header.Reset()
	header.Write(&w.header, short)
	w.length, w.data[0] = 0, 0
	w.copy(&w.header, 0, w.header.Len())

	gaps, next := &gapCodes[min(header.GapShift, shortShifts)], 0
	for at, word := range slots.slots {
		first := int(slots.first) + at*slotsPerWord
		codes := (*[slotsPerWord]bitio.Code)(s.codes[first:])
		for word != 0 {
			word, next = w.putUsual(word, next-first, codes, gaps)
			if next += first; word != 0 {
				slot := first + bits.TrailingZeros64(word)
				f.putAny(s, slot, slot-next, header.GapShift)
				word, next = word&(word-1), slot+1
			}
		}
	}
	return w.data[:(w.length+7)/8]
}

// putUsual writes the slots of one word of a set, until it comes to a long gap or a long body. next is the
// slot after the last one written, counted from the word's first. It returns what is left of the word.
//
//go:noinline
func (w *packetWriter) putUsual(word uint64, next int, codes *[slotsPerWord]bitio.Code, gaps *gapTable) (uint64, int) {
	length, _, _ := w.length, codes[0], gaps.bits[0]
	for ; word != 0; word &= word - 1 {
		slot := bits.TrailingZeros64(word) % slotsPerWord
		skipped := uint(slot - next)
		if skipped >= shortGaps {
			break
		}
		code, n := codes[slot].Bits()
		if n == 0 || gaps.bits[skipped] == 0 {
			break
		}
		putBits(&w.data, length, code*gaps.scale[skipped]+gaps.code[skipped])
		length, next = length+gaps.bits[skipped]+n, slot+1
	}
	w.length = length
	return word, next
}

// putAny writes any slot, after so many have been skipped.
func (f *Feed) putAny(s *Scratch, slot, skipped int, gapShift uint) {
	s.packet.put(wire.Gap(skipped, gapShift&31))
	switch code, n := s.codes[slot].Bits(); {
	case n > 0:
		s.packet.put(code, n)
	case world.IsLong(s.codes[slot]):
		long := f.world.LongUpdate(s.codes[slot])
		s.packet.copy(long.Bits, int(long.Start), int(long.Length))
	default:
		b := &s.shared.bodies[code]
		s.packet.copy(&s.shared.bits, b.start, int(b.length))
	}
}

// Package bitio packs values into bits. Bits fill each byte from its lowest, and a value's lowest
// bit goes first.
package bitio

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Writer collects bits. The zero value is empty and ready.
type Writer struct {
	buf  []byte
	word uint64 // the bits not yet in buf
	used uint   // how many, below 64
}

// Reset empties the writer and keeps its memory.
func (w *Writer) Reset() { w.buf, w.word, w.used = w.buf[:0], 0, 0 }

// Len returns the number of bits written.
func (w *Writer) Len() int { return len(w.buf)*8 + int(w.used) }

// Bits writes v, which must fit in n bits, for n up to 64.
func (w *Writer) Bits(v uint64, n uint) {
	w.word |= v << (w.used & 63)
	w.used += n
	if w.used >= 64 {
		w.buf = binary.LittleEndian.AppendUint64(w.buf, w.word)
		w.used -= 64
		w.word = v >> (n - w.used)
	}
}

// Bool writes one bit.
func (w *Writer) Bool(b bool) {
	var v uint64
	if b {
		v = 1
	}
	w.Bits(v, 1)
}

// Gamma writes v, below 2^63, in few bits when it is small: 0 takes 1, up to 2 takes 3, up to 6
// takes 5. With n the index of the top bit of v+1: n zeros, a one, then the n bits below the top.
func (w *Writer) Gamma(v uint64) {
	n := uint(bits.Len64(v+1)) - 1
	w.Bits(1<<n, n+1)
	w.Bits((v+1)&^(1<<n), n)
}

// Uint writes any v: its length in bits as a Gamma, then the bits below its top one.
func (w *Writer) Uint(v uint64) {
	n := uint(bits.Len64(v))
	w.Gamma(uint64(n))
	if n > 1 {
		w.Bits(v&^(1<<(n-1)), n-1)
	}
}

// Int writes any v as the Uint of its Zigzag.
func (w *Writer) Int(v int64) { w.Uint(Zigzag(v)) }

// Text writes the bytes of s, without their count.
func (w *Writer) Text(s string) {
	for ; len(s) >= 8; s = s[8:] {
		w.Bits(binary.LittleEndian.Uint64([]byte(s[:8])), 64)
	}
	for i := range len(s) {
		w.Bits(uint64(s[i]), 8)
	}
}

// Copy writes n bits of src, starting at bit from. src may not be w.
func (w *Writer) Copy(src *Writer, from, n int) {
	for n > 0 {
		skip := uint(from & 63)
		take := min(uint(n), 64-skip)
		w.Bits(src.wordAt(from)>>skip&(math.MaxUint64>>((64-take)&63)), take)
		from, n = from+int(take), n-int(take)
	}
}

// wordAt returns the 64 bits among which a given one lies.
func (w *Writer) wordAt(bit int) uint64 {
	if at := bit >> 6 << 3; at < len(w.buf) {
		return binary.LittleEndian.Uint64(w.buf[at:])
	}
	return w.word
}

// Bytes returns what was written, padded with zero bits. It is valid until the next write.
func (w *Writer) Bytes() []byte {
	whole := len(w.buf)
	padded := binary.LittleEndian.AppendUint64(w.buf, w.word)
	w.buf = padded[:whole]
	return padded[:whole+int(w.used+7)/8]
}

// Zigzag maps 0, -1, 1, -2 to 0, 1, 2, 3.
func Zigzag(v int64) uint64 { return uint64(v<<1) ^ uint64(v>>63) }

// Unzigzag undoes Zigzag.
func Unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

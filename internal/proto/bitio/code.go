package bitio

// The layout of a Code.
const (
	MaxCodeBits     = 31 // the bits are at its top
	CodeLengthShift = 8  // and their number is in the six bits from here
)

// Code is a few bits and their number, in one word. Its methods ignore the rest of the word, which is free
// for flags. The zero Code has no bits.
type Code uint64

// NewCode returns the Code of v, which must fit in n bits, for n up to MaxCodeBits.
func NewCode(v uint64, n uint) Code { return Code(v<<(64-MaxCodeBits) | uint64(n)<<CodeLengthShift) }

// Bits returns the bits and their number.
func (c Code) Bits() (v uint64, n uint) { return uint64(c >> (64 - MaxCodeBits)), uint(c.Len()) }

// Len returns the number of bits.
func (c Code) Len() int { return int(c >> CodeLengthShift & 63) }

// With returns the code followed by one more bit.
func (c Code) With(bit bool) Code {
	v, n := c.Bits()
	if bit {
		v |= 1 << n
	}
	return NewCode(v, n+1)
}

// Read returns n bits of what has been written, starting at bit from, for n below 64.
func (w *Writer) Read(from, n int) uint64 {
	skip := uint(from & 63)
	v := w.wordAt(from) >> skip
	if int(skip)+n > 64 {
		v |= w.wordAt(from+64) << ((64 - skip) & 63)
	}
	return v & (1<<(n&63) - 1)
}

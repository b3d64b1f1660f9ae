package world

import "github.com/reckon/reckon/internal/proto/bitio"

// Column is the news for the viewers that have acknowledged one tick. A cell holds the body of an entry, or
// nothing, with some of the flags below.
type Column []bitio.Code

// BlockRows is how many rows a viewer reads at a time.
const BlockRows = 32

// These flags are placed so that a whole block of cells can be summed up in two words: see Read.
const (
	newsReady      bitio.Code = 1                     // the body in the cell is all that has to be sent
	newsOther      bitio.Code = 1 << BlockRows        // the cell is long, or else the entity's Flags say what has to be sent
	newsRepeatable            = newsReady | newsOther // the latest keyframe is worth sending again
	// newsMoving is set if clients expect a packet on this tick.
	newsMoving bitio.Code = 1 << (bitio.CodeLengthShift + sumBits)

	sumBits = 10 // hold the sum of a block's lengths
)

// These describe a body that is more than a compact keyframe.
const (
	newsUpdate      bitio.Code = newsMoving * 2 * BlockRows << iota
	newsLong                   // it does not fit, and the cell holds its place instead: see World.LongUpdate
	newsFields                 // it has fields
	newsMotionScale            // times the length of its keyframe, unless it is long
)

// IsUpdate reports whether a cell's body is more than a compact keyframe.
func IsUpdate(cell bitio.Code) bool { return cell&newsUpdate != 0 }

// IsLong reports whether a cell holds only the place of its body. It is then among the Others.
func IsLong(cell bitio.Code) bool { return cell&newsLong != 0 }

// Block is some rows of the table. Row 0 fills what is left over.
type Block [BlockRows]Row

// BlockNews is the news in a Block. Each set has a bit for each row.
type BlockNews struct {
	flags uint64
	sum   bitio.Code
}

// Ready returns the rows whose cells hold all that has to be sent.
func (n BlockNews) Ready() uint32 { return uint32(n.flags &^ (n.flags >> BlockRows)) }

// Others returns the rows that need a closer look.
func (n BlockNews) Others() uint32 { return uint32(n.flags >> BlockRows &^ n.flags) }

// Repeatable returns the rows whose latest keyframes are worth sending again, where packets get lost.
func (n BlockNews) Repeatable() uint32 { return uint32(n.flags >> BlockRows & n.flags) }

// Bits returns the length of all the bodies in the cells.
func (n BlockNews) Bits() int { return int(n.sum >> bitio.CodeLengthShift % (1 << sumBits)) }

// Moving reports whether clients expect a packet on this tick.
func (n BlockNews) Moving() bool { return n.sum/newsMoving%(2*BlockRows) != 0 }

// Read copies the cells of the first so many rows of a block, and returns what they hold. It is all the work
// that a viewer does on every tick for every entity in view, so it is unrolled and has no branch to mispredict.
func (c Column) Read(rows *Block, count int, cells *[BlockRows]bitio.Code) BlockNews {
	var flags, sum bitio.Code
	read := func(i int) {
		cell := c[rows[i]]
		cells[i], sum = cell, sum+cell
		flags = 2*flags + cell&newsRepeatable
	}
	for i := min(count-1, BlockRows-1) | 7; i >= 7 && i < BlockRows; i -= 8 {
		read(i)
		read(i - 1)
		read(i - 2)
		read(i - 3)
		read(i - 4)
		read(i - 5)
		read(i - 6)
		read(i - 7)
	}
	return BlockNews{uint64(flags), sum}
}

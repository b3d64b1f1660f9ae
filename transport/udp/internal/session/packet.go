package session

import (
	"encoding/binary"
	"time"

	"github.com/reckon/reckon/transport"
)

// A packet is a byte of flags, and then what they announce, in this order:
//
//	acknowledgement, clock stamp, and either a signal or (pieces of messages, state)
const (
	ackMask       = 3
	flagStamp     = 1 << 2
	flagPing      = 1 << 3
	flagWantStamp = 1 << 4
	flagPieces    = 1 << 5
	flagState     = 1 << 6
	flagSignal    = 1 << 7

	endOfPieces = 0xff // only if state follows
)

// The forms of an acknowledgement, by how it tells of the packets before the largest.
const (
	ackClean  = 1 // the last cleanRun all arrived
	ackByte   = 2 // a bitmap of eight
	ackBitmap = 3 // a run that all arrived, then a bitmap of any length

	cleanRun = 16
)

const (
	signalClose = iota
	signalChallenge
	signalResponse
)

const stampUnit = 100 * time.Microsecond

type packet struct {
	flags  byte
	ack    ack
	stamp  int64
	signal byte
	pieces []byte // checked, to be read by parsePiece
	body   []byte // of the state or the signal
}

type ack struct {
	largest uint16
	delay   byte
	run     int
	bitmap  []byte
}

// depth returns how many packets before the largest the acknowledgement tells of.
func (a *ack) depth() int { return a.run + 8*len(a.bitmap) }

// has reports whether the packet that is back places before the largest arrived.
func (a *ack) has(back int) bool {
	bit := back - a.run - 1
	return bit < 0 || a.bitmap[bit/8]>>(bit%8)&1 != 0
}

// An acknowledgement's delay counts quarters of a millisecond up to 32 ms, then steps of 2 ms.
const (
	fineDelays   = 128
	fineStep     = time.Millisecond / 4
	coarseStep   = 2 * time.Millisecond
	unknownDelay = 255 // too long to say
)

func encodeDelay(d time.Duration) byte {
	if d < fineDelays*fineStep {
		return byte(max(d, 0) / fineStep)
	}
	return byte(min(fineDelays+(d-fineDelays*fineStep)/coarseStep, unknownDelay))
}

func decodeDelay(b byte) time.Duration {
	if b < fineDelays {
		return time.Duration(b) * fineStep
	}
	return fineDelays*fineStep + time.Duration(b-fineDelays)*coarseStep
}

// reader yields zeros once it has run out, and remembers that it did.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.bad, r.rest = true, nil
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) uint(size int) (v uint32) {
	for _, b := range r.bytes(size) {
		v = v<<8 | uint32(b)
	}
	return v
}

func (r *reader) uvarint(most uint64) uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || v > most {
		r.bad, r.rest = true, nil
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func parsePacket(plain []byte) (p packet, ok bool) {
	r := reader{rest: plain}
	p.flags = byte(r.uint(1))
	if form := p.flags & ackMask; form != 0 {
		p.ack.largest, p.ack.delay = uint16(r.uint(2)), byte(r.uint(1))
		switch form {
		case ackClean:
			p.ack.run = cleanRun
		case ackByte:
			p.ack.bitmap = r.bytes(1)
		case ackBitmap:
			p.ack.run = int(r.uvarint(replayWindow))
			p.ack.bitmap = r.bytes(int(r.uvarint(replayWindow / 8)))
		}
	}
	if p.flags&flagStamp != 0 {
		zigzag := r.uvarint(1<<45 - 1) // half a century either way
		p.stamp = int64(zigzag>>1) ^ -int64(zigzag&1)
	}
	if p.flags&flagSignal != 0 {
		p.signal = byte(r.uint(1))
		p.body = r.rest
		fits := p.signal == signalClose || p.signal <= signalResponse && len(p.body) == tokenSize
		return p, !r.bad && fits && p.flags&(flagPieces|flagState) == 0
	}
	if p.flags&flagPieces != 0 {
		all := r.rest
		for len(r.rest) > 0 && r.rest[0] != endOfPieces {
			parsePiece(&r)
		}
		p.pieces = all[:len(all)-len(r.rest)]
		if p.flags&flagState != 0 {
			r.bytes(1)
		}
	}
	p.body = r.rest
	return p, !r.bad && len(p.body) <= transport.MaxState && (p.flags&flagState != 0 || len(p.body) == 0)
}

// laneID is a mode in three bits and a channel in five. Each lane numbers its own messages.
type laneID uint8

// controlLane carries the credential one way and the admission the other, reliably.
const controlLane laneID = 5 << 5

func laneOf(how transport.Delivery) laneID { return laneID(how.Mode)<<5 | laneID(how.Channel) }

func (l laneID) mode() transport.Mode { return transport.Mode(l >> 5) }

func (l laneID) reliable() bool {
	return l.mode() != transport.Unreliable && l.mode() != transport.UnreliableSequenced
}

func (l laneID) sequenced() bool {
	return l.mode() == transport.ReliableSequenced || l.mode() == transport.UnreliableSequenced
}

// piece is a whole message, or one part of a split one:
//
//	lane, uvarint(length<<3 | level<<1 | split), 24 bits of seq, uvarint(index), uvarint(count), data
//
// Index and count come only if it is split, and a whole unreliable message needs no seq.
type piece struct {
	lane         laneID
	level        int // the priority, from zero for Low
	seq          int64
	index, count int
	data         []byte
}

const (
	seqBits   = 24
	maxPieces = 1<<21 - 1
)

func (p *piece) numbered() bool { return p.count > 1 || p.lane.mode() != transport.Unreliable }

func (p *piece) appendHead(b []byte) []byte {
	head := uint64(len(p.data))<<3 | uint64(p.level)<<1
	if p.count > 1 {
		head |= 1
	}
	b = binary.AppendUvarint(append(b, byte(p.lane)), head)
	if p.numbered() {
		b = append(b, byte(p.seq>>16), byte(p.seq>>8), byte(p.seq))
	}
	if p.count > 1 {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(p.index)), uint64(p.count))
	}
	return b
}

func parsePiece(r *reader) piece {
	p := piece{lane: laneID(r.uint(1)), count: 1}
	head := r.uvarint(pieceSize<<3 | 7)
	size, split := int(head>>3), head&1 != 0
	p.level = int(head >> 1 & 3)
	if split || p.numbered() {
		p.seq = int64(r.uint(seqBits / 8))
	}
	if split {
		p.index, p.count = int(r.uvarint(maxPieces)), int(r.uvarint(maxPieces))
		last := p.index == p.count-1
		r.bad = r.bad || p.count < 2 || p.index >= p.count || size == 0 || !last && size != pieceSize
	}
	r.bad = r.bad || p.lane > controlLane || (p.level == controlLevel) != (p.lane == controlLane)
	p.data = r.bytes(size)
	return p
}

// nearSeq returns the number with the given low bits that is nearest to expected.
func nearSeq(low, expected int64) int64 {
	return expected + (low-expected)<<(64-seqBits)>>(64-seqBits)
}

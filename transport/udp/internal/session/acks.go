package session

import (
	"encoding/binary"
	"time"
)

// maxAck is the size of the longest acknowledgement with its clock stamp.
const maxAck = 3 + 2 + 2 + replayWindow/8 + binary.MaxVarintLen64

// acks is what this end has to tell the peer about its packets. Every acknowledgement repeats all
// that the peer is not yet known to have heard, so losing one costs nothing but time.
type acks struct {
	taken   window        // unlike the replay window, this leaves out packets that were refused
	topAt   time.Duration // when the largest arrived
	told    int64         // the peer has heard of every packet up to here
	awaited int64         // the largest whose fate the peer awaits

	fresh          bool // something has arrived since the last acknowledgement
	due            time.Duration
	sentAt         time.Duration
	bytes, packets int // since the last acknowledgement
	stampOwed      bool
}

// take notes a packet, which is to be acknowledged within wait, or never for its own sake.
func (a *acks) take(now time.Duration, number int64, size int, wait time.Duration) {
	if number > a.taken.top {
		a.topAt = now
	}
	a.taken.add(number)
	a.told, a.fresh = min(a.told, number-1), true
	if wait == never {
		return
	}
	a.awaited = max(a.awaited, number)
	a.bytes += size
	if a.packets++; a.bytes >= ackEveryBytes || a.packets >= ackEveryPackets {
		wait = 0
	}
	a.due = min(a.due, now+wait)
}

// worthRiding reports whether a packet that leaves anyway should carry an acknowledgement.
func (a *acks) worthRiding(now time.Duration) bool {
	const sameBurst = 10 * time.Millisecond
	return a.fresh || a.awaited > a.told && now-a.sentAt >= sameBurst
}

// append writes an acknowledgement in the shortest form that serves.
func (a *acks) append(b []byte, now time.Duration) (_ []byte, form byte) {
	top := a.taken.top
	b = append(binary.BigEndian.AppendUint16(b, uint16(top)), encodeDelay(now-a.topAt))
	depth := min(top-a.told-1, replayWindow-1)
	var run int64
	for run < max(depth, cleanRun) && a.taken.has(top-run-1) {
		run++
	}
	switch {
	case run == cleanRun && depth <= cleanRun:
		return b, ackClean
	case depth <= 8:
		return append(b, a.eightBelow(top)), ackByte
	}
	size := max(depth-run+7, 0) / 8
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(run)), uint64(size))
	for i := range size {
		b = append(b, a.eightBelow(top-run-8*i))
	}
	return b, ackBitmap
}

func (a *acks) eightBelow(number int64) (bits byte) {
	for i := range int64(8) {
		if a.taken.has(number - 1 - i) {
			bits |= 1 << i
		}
	}
	return bits
}

func (a *acks) sent(now time.Duration) {
	a.fresh, a.stampOwed, a.due, a.sentAt, a.bytes, a.packets = false, false, never, now, 0, 0
}

package pipe

import (
	"time"

	"github.com/reckon/reckon/internal/workers/prefetch"
	"github.com/reckon/reckon/transport"
)

// entry is an event on its way. Its data follows that of the entry before it.
type entry struct {
	due  time.Time
	seq  uint64
	size int32
	kind transport.Kind
	how  transport.Delivery
}

// usualEntries is the room with which a batch starts.
const usualEntries = 8

type batch struct {
	entries []entry
	data    []byte
}

// queue is first in, first out. One batch fills while the other is read, so that the bytes last
// popped stay put until the next peek, and neither is allocated again.
type queue struct {
	filling, reading batch
	next, offset     int // in reading
}

func (q *queue) len() int { return len(q.filling.entries) + len(q.reading.entries) - q.next }

func (q *queue) push(e entry, data []byte) {
	e.size = int32(len(data))
	if q.filling.entries == nil {
		q.filling.entries = make([]entry, 0, usualEntries)
	}
	if q.filling.data == nil && len(data) > 0 {
		q.filling.data = make([]byte, 0, 2*transport.MaxState)
	}
	q.filling.entries = append(q.filling.entries, e)
	q.filling.data = append(q.filling.data, data...)
}

// peek returns the oldest entry, or nil.
func (q *queue) peek() *entry {
	if q.next == len(q.reading.entries) {
		if len(q.filling.entries) == 0 {
			return nil
		}
		spare := batch{q.reading.entries[:0], q.reading.data[:0]}
		if cap(spare.data) > 2*maxStateBytes {
			spare.data = nil // one large message must not hold its memory for good
		}
		*q = queue{filling: spare, reading: q.filling}
	}
	return &q.reading.entries[q.next]
}

// pop removes the entry that peek returned.
func (q *queue) pop() transport.Event {
	e := &q.reading.entries[q.next]
	start := q.offset
	q.next++
	q.offset += int(e.size)
	return transport.Event{Kind: e.kind, Delivery: e.how, Seq: e.seq, Time: e.due, Data: q.reading.data[start:q.offset:q.offset]}
}

// prefetch prefetches the next entry to be read, and the next to be written.
func (q *queue) prefetch() {
	prefetch.Slice(q.reading.entries[q.next:min(q.next+2, len(q.reading.entries))])
	prefetch.Slice(q.filling.entries[:min(len(q.filling.entries)+1, cap(q.filling.entries), 4)])
}

// prefetchRoom prefetches what push writes, for a usual state packet.
func (q *queue) prefetchRoom() {
	const usualBytes = 160
	prefetch.Tail(q.filling.entries, 1)
	prefetch.Tail(q.filling.data, usualBytes)
}

package session

import (
	"time"

	"github.com/reckon/reckon/transport"
)

// events is the queue that Receive reads. It has two halves that swap, so that arrivals never move
// the data that the game is still looking at.
type events struct {
	filling, reading batch
	read             int
	unread           int // the cost of the payloads
}

type batch struct {
	entries []entry
	data    []byte
}

type entry struct {
	kind transport.Kind
	how  transport.Delivery
	seq  int64
	at   time.Duration
	data []byte
}

func (e *entry) cost() int {
	if e.kind != transport.Message && e.kind != transport.State {
		return 0
	}
	return len(e.data) + eventCost
}

// push queues an event whose data nothing else will touch.
func (q *events) push(e entry) {
	q.filling.entries = append(q.filling.entries, e)
	q.unread += e.cost()
}

// pushCopy queues an event with a copy of its data.
func (q *events) pushCopy(e entry) {
	const largestChunk = 64 << 10
	chunk := q.filling.data
	if len(e.data) > cap(chunk)-len(chunk) {
		chunk = make([]byte, 0, min(2*(cap(chunk)+len(e.data)), largestChunk))
	}
	start := len(chunk)
	chunk = append(chunk, e.data...)
	q.filling.data, e.data = chunk, chunk[start:len(chunk):len(chunk)]
	q.push(e)
}

func (q *events) pop() (entry, bool) {
	if q.read == len(q.reading.entries) {
		const manyEntries = 1024
		if cap(q.reading.entries) > manyEntries {
			q.reading.entries = nil
		}
		q.filling, q.reading, q.read = batch{q.reading.entries[:0], q.reading.data[:0]}, q.filling, 0
		if len(q.reading.entries) == 0 {
			return entry{}, false
		}
	}
	e := q.reading.entries[q.read]
	q.reading.entries[q.read].data = nil
	q.read++
	q.unread -= e.cost()
	return e, true
}

// trim lets go of buffers that hold nothing unread.
func (q *events) trim() {
	if len(q.filling.entries) == 0 && q.read == len(q.reading.entries) {
		*q = events{}
	}
}

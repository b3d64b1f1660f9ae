package outbox

import (
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/transport/fifo"
	"github.com/reckon/reckon/transport"
)

const (
	// Control is the priority of a transport's own messages, above all of the game's.
	Control = transport.High + 1
	// Priorities is the number of priorities, Control included.
	Priorities = int(Control-transport.Low) + 1

	pieceHeader = 12   // what a piece counts for in a lane's turn, beyond its data
	maxRecycled = 1200 // the largest buffer that Release keeps
)

// Queue holds the messages that are not yet wholly sent. Messages that must keep their order share
// a lane. The lanes of the highest priority go first, and take turns piece by piece, so that a
// large message holds up no other lane. The zero value is empty.
type Queue struct {
	// ReceiverReorders lets a message overtake those of lower priority in its channel, for a
	// receiver that restores the order. Otherwise it lends its priority to those ahead of it.
	ReceiverReorders bool
	// Turn is how many bytes a lane may send before the next has its turn. Zero means one piece.
	Turn int

	lanes        []*lane // those with messages, the longest waiting first
	spare        []*lane // empty ones, for reuse
	bytes, count int
}

type lane struct {
	key        transport.Delivery
	messages   fifo.Queue[*Message]
	turn       int             // bytes that it has sent in its present turn
	byPriority [Priorities]int // how many messages have each
}

// priority returns that of the lane's most urgent message.
func (l *lane) priority() transport.Priority {
	p := Control
	for l.byPriority[p-transport.Low] == 0 {
		p--
	}
	return p
}

// Message is a queued message.
type Message struct {
	Data  []byte
	How   transport.Delivery
	Taken int // bytes of Data that have left the queue

	// The queue does not read these. They are for a transport that numbers or expires its messages.
	Seq      int64
	QueuedAt time.Duration
}

var messages = sync.Pool{New: func() any { return new(Message) }}

// Release recycles a message that has left the queue, once nothing refers to it or to its data.
// Calling it is optional.
func (m *Message) Release() {
	data := m.Data
	if cap(data) > maxRecycled {
		data = nil
	}
	*m = Message{Data: data}
	messages.Put(m)
}

// Piece is a part of a message. Until its last piece, no other message has the same Delivery.
type Piece struct {
	How   transport.Delivery
	Data  []byte
	Whole []byte // the message, if this is its last piece
	Last  bool
}

// Bytes returns the size of the messages that are not yet wholly taken.
func (q *Queue) Bytes() int { return q.bytes }

// Cost returns Bytes, plus Overhead for each message.
func (q *Queue) Cost() int { return q.bytes + q.count*Overhead }

// Empty reports whether nothing is queued.
func (q *Queue) Empty() bool { return q.count == 0 }

// Push queues a copy of data.
func (q *Queue) Push(data []byte, how transport.Delivery) *Message {
	key := how
	if !q.ReceiverReorders && how.Mode != transport.Reliable && how.Mode != transport.Unreliable {
		key.Priority = 0 // order holds across priorities
	}
	m := messages.Get().(*Message)
	m.Data, m.How = append(m.Data[:0], data...), how
	l := q.lane(key)
	l.messages.Push(m)
	l.byPriority[how.Priority-transport.Low]++
	q.bytes += len(data)
	q.count++
	return m
}

func (q *Queue) lane(key transport.Delivery) *lane {
	if i := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.key == key }); i >= 0 {
		return q.lanes[i]
	}
	if len(q.spare) == 0 {
		q.spare = append(q.spare, new(lane))
	}
	last := len(q.spare) - 1
	l := q.spare[last]
	l.key, q.spare, q.lanes = key, q.spare[:last], append(q.lanes, l)
	return l
}

// index returns the place of the lane whose turn it is among those of priority p, or -1.
func (q *Queue) index(p transport.Priority) int {
	return slices.IndexFunc(q.lanes, func(l *lane) bool { return l.priority() == p })
}

// Peek returns the message from which Take(p) would take, or nil if no lane has priority p.
func (q *Queue) Peek(p transport.Priority) *Message {
	i := q.index(p)
	if i < 0 {
		return nil
	}
	return *q.lanes[i].messages.At(0)
}

// Next takes at most size bytes from the most urgent lane. The queue must not be empty.
func (q *Queue) Next(size int) Piece { return q.Take(q.Highest(), size) }

// Highest returns the priority of the most urgent message, or Low if there is none.
func (q *Queue) Highest() transport.Priority {
	highest := transport.Low
	for _, l := range q.lanes {
		highest = max(highest, l.priority())
	}
	return highest
}

// Take takes at most size bytes from the message that Peek(p) returns, which must not be nil.
func (q *Queue) Take(p transport.Priority, size int) Piece {
	i := q.index(p)
	l := q.lanes[i]
	m := *l.messages.At(0)
	size = min(size, len(m.Data)-m.Taken)
	piece := Piece{How: m.How, Data: m.Data[m.Taken:][:size]}
	m.Taken += size
	if m.Taken == len(m.Data) {
		piece.Whole, piece.Last = m.Data, true
		l.messages.Pop()
		l.byPriority[m.How.Priority-transport.Low]--
		q.bytes -= len(m.Data)
		q.count--
	}
	l.turn += size + pieceHeader
	switch {
	case l.messages.Len() == 0:
		l.turn = 0
		l.messages.Trim()
		q.lanes, q.spare = slices.Delete(q.lanes, i, i+1), append(q.spare, l)
	case l.turn >= q.Turn:
		l.turn = 0
		q.lanes = append(slices.Delete(q.lanes, i, i+1), l)
	}
	return piece
}

package session

import (
	"sync"
	"time"

	"github.com/reckon/reckon/transport/udp/internal/fifo"
)

// Levels are the three priorities, and above them the control lane.
const (
	controlLevel = 3
	levels       = 4
)

// outbox holds messages until they are sent or, if reliable, acknowledged.
type outbox struct {
	lanes  map[laneID]*outLane
	open   bool // until then, only the control lane sends
	opened time.Duration

	// A reliable message is paid for until all before it in its lane have arrived too, because the
	// peer may have to hold it that long. So a peer's memory is bounded by this end's queue.
	cost  int
	bytes int // not yet sent, or not yet acknowledged

	resends uint64
	levels  [levels]level
}

type level struct {
	turns   fifo.Queue[*outLane] // lanes with something unsent
	turn    int                  // bytes that the first of them has had
	again   fifo.Queue[pieceRef]
	backlog int // about the bytes on the wire that all this will take
	streak  int
}

type outLane struct {
	id      laneID
	next    int64
	unsent  [levels]fifo.Queue[*message]
	unacked fifo.Queue[*message] // consecutive, and ending just before next
}

type message struct {
	data         []byte
	size, level  int
	seq          int64
	queued       time.Duration
	pieces       int
	sent, landed int
	acked        []bool // by piece, if it is split
}

// pieceRef names a piece without pointing at its message, which may be gone.
type pieceRef struct {
	seq    int64
	index  int32
	weight uint16
	lane   laneID
}

var messages = sync.Pool{New: func() any { return new(message) }}

func (m *message) release() {
	data := m.data
	if cap(data) > pieceSize {
		data = nil
	}
	*m = message{data: data}
	messages.Put(m)
}

func (m *message) piece(lane laneID, index int) piece {
	data := m.data[index*pieceSize:]
	return piece{lane, m.level, m.seq, index, m.pieces, data[:min(len(data), pieceSize)]}
}

func (o *outbox) lane(id laneID) *outLane {
	l := o.lanes[id]
	if l == nil {
		if o.lanes == nil {
			o.lanes = map[laneID]*outLane{}
		}
		l = &outLane{id: id}
		o.lanes[id] = l
	}
	return l
}

func (o *outbox) push(now time.Duration, id laneID, level int, data []byte) {
	l, m := o.lane(id), messages.Get().(*message)
	m.data, m.size, m.level, m.seq, m.queued = append(m.data[:0], data...), len(data), level, l.next, now
	m.pieces = max((len(data)+pieceSize-1)/pieceSize, 1)
	l.next++
	if id.reliable() {
		l.unacked.Push(m)
		if m.pieces > 1 {
			m.acked = make([]bool, m.pieces)
		}
	}
	if l.unsent[level].Len() == 0 {
		o.levels[level].turns.Push(l)
	}
	l.unsent[level].Push(m)
	o.levels[level].backlog += m.size + m.pieces*maxPieceHead
	o.cost += m.size + messageCost
	o.bytes += m.size
}

// backlog returns the bytes that wait at the highest level that has any, and at all levels.
func (o *outbox) backlog() (first, all int) {
	if o.cost == 0 { // the usual case, in which the levels need not come into the cache
		return 0, 0
	}
	if !o.open {
		return o.levels[controlLevel].backlog, o.levels[controlLevel].backlog
	}
	for i := range o.levels {
		if n := o.levels[i].backlog; n > 0 {
			first, all = n, all+n
		}
	}
	return first, all
}

// load is a packet being filled with pieces.
type load struct {
	buf      []byte
	end      int
	now      time.Duration
	refs     *fifo.Queue[pieceRef]
	reliable int
}

func (ld *load) add(p piece) bool {
	var scratch [maxPieceHead]byte
	head := p.appendHead(scratch[:0])
	if len(ld.buf)+len(head)+len(p.data) > ld.end {
		return false
	}
	ld.buf = append(append(ld.buf, head...), p.data...)
	if p.lane.reliable() {
		ld.refs.Push(pieceRef{p.seq, int32(p.index), uint16(len(p.data) + maxPieceHead), p.lane})
		ld.reliable++
	}
	return true
}

// fill adds pieces from level i and below, until one does not fit.
func (o *outbox) fill(ld *load, i int) {
	if i < 0 || !o.open && i < controlLevel {
		return
	}
	lv := &o.levels[i]
	if lv.streak >= bulkStreak {
		before := len(ld.buf)
		if o.fill(ld, i-1); len(ld.buf) > before {
			lv.streak = 0
			return
		}
	}
	if o.fillAgain(ld, lv) && o.fillUnsent(ld, lv, i) {
		lv.streak = 0
		o.fill(ld, i-1)
	}
}

func (o *outbox) fillAgain(ld *load, lv *level) bool {
	for lv.again.Len() > 0 {
		ref := *lv.again.At(0)
		if m := o.awaiting(ref); m != nil {
			if !ld.add(m.piece(ref.lane, int(ref.index))) {
				return false
			}
			o.resends++
		}
		lv.again.Pop()
		lv.backlog -= int(ref.weight)
	}
	return true
}

// fillUnsent gives each lane about a datagram in turn, so that a transfer holds up no other lane.
func (o *outbox) fillUnsent(ld *load, lv *level, i int) bool {
	for lv.turns.Len() > 0 {
		l := *lv.turns.At(0)
		m := *l.unsent[i].At(0)
		if !l.id.reliable() && m.sent == 0 && ld.now-max(m.queued, o.opened) > unreliableLife {
			lv.backlog -= m.size + m.pieces*maxPieceHead
			m.sent = m.pieces
		} else {
			p := m.piece(l.id, m.sent)
			if !ld.add(p) {
				return false
			}
			m.sent++
			lv.backlog -= len(p.data) + maxPieceHead
			lv.turn += len(p.data) + maxPieceHead
			if m.pieces > 1 {
				lv.streak = min(lv.streak+1, bulkStreak)
			}
		}
		if m.sent == m.pieces {
			if l.unsent[i].Pop(); !l.id.reliable() {
				o.bytes -= m.size
				o.retire(m)
			}
		}
		if more := l.unsent[i].Len() > 0; !more || lv.turn >= pieceSize {
			lv.turn = 0
			if lv.turns.Pop(); more {
				lv.turns.Push(l)
			}
		}
	}
	return true
}

func (o *outbox) retire(m *message) {
	o.cost -= m.size + messageCost
	m.release()
}

// awaiting returns the message of a piece that is not yet acknowledged, or nil.
func (o *outbox) awaiting(ref pieceRef) *message {
	l := o.lanes[ref.lane]
	i := ref.seq - (l.next - int64(l.unacked.Len()))
	if i < 0 {
		return nil
	}
	m := *l.unacked.At(int(i))
	if m.landed == m.pieces || m.pieces > 1 && m.acked[ref.index] {
		return nil
	}
	return m
}

func (o *outbox) acked(ref pieceRef) {
	m := o.awaiting(ref)
	if m == nil {
		return
	}
	if m.landed++; m.pieces > 1 {
		m.acked[ref.index] = true
	}
	o.bytes -= int(ref.weight) - maxPieceHead
	for q := &o.lanes[ref.lane].unacked; q.Len() > 0 && (*q.At(0)).landed == (*q.At(0)).pieces; {
		o.retire(q.Pop())
	}
}

// lost queues a piece again, and reports whether it still had to be.
func (o *outbox) lost(ref pieceRef) bool {
	m := o.awaiting(ref)
	if m != nil {
		o.levels[m.level].again.Push(ref)
		o.levels[m.level].backlog += int(ref.weight)
	}
	return m != nil
}

func (o *outbox) trim() {
	for i := range o.levels {
		o.levels[i].again.Trim()
	}
	for _, l := range o.lanes {
		l.unacked.Trim()
		for i := range l.unsent {
			l.unsent[i].Trim()
		}
	}
}

package web

import (
	"time"

	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/transport"
)

// arrivals records which of the peer's datagrams have been taken, and when the peer must be told.
type arrivals struct {
	datagramAck
	largestAt      time.Time
	ackBy          time.Time // zero if no ack is owed
	bytes, packets int       // since the last ack
}

// take records a number. It reports false for one that is a repeat, or too old for an ack to tell of.
func (a *arrivals) take(now time.Time, number uint64) bool {
	if number > a.largest {
		step := min(number-a.largest, ackSpan+1)
		a.missing = a.missing<<step | uint32(uint64(1)<<(step-1)-1)
		a.largest, a.largestAt = number, now
		return true
	}
	back := a.largest - number
	if back > ackSpan || a.has(number) {
		return false
	}
	a.missing &^= 1 << (back - 1)
	return true
}

// owe notes a datagram that wants an ack. The peer of a bare ping has already waited too long for one.
func (a *arrivals) owe(now time.Time, size int, ping bool) {
	a.bytes += size
	a.packets++
	if ping || a.bytes >= ackBytes || a.packets >= ackPackets {
		a.ackBy = now
	} else if a.ackBy.IsZero() {
		a.ackBy = now.Add(ackDelay)
	}
}

// pay returns the ack that is owed, if one is.
func (a *arrivals) pay(now time.Time) datagramAck {
	if a.ackBy.IsZero() {
		return datagramAck{}
	}
	a.ackBy, a.bytes, a.packets, a.held = time.Time{}, 0, 0, now.Sub(a.largestAt)
	return a.datagramAck
}

// sequence keeps the unreliable sequenced messages of one channel in order, though the large ones come on the
// stream. Those are counted from 1. A datagram's message lies after the one that it names, in order of number.
type sequence struct {
	onStream      uint64 // how many have arrived there
	after, number uint64 // the place of the last message delivered
}

// advance reports whether a message is no older than the last delivered. If so, it becomes that.
func (q *sequence) advance(after, number uint64) bool {
	if after < q.after || after == q.after && number < q.number {
		return false
	}
	q.after, q.number = after, number
	return true
}

// inSequence reports whether a message that has come whole on the stream is to be delivered.
func (s *session) inSequence(how transport.Delivery) bool {
	if s.datagrams == nil || how.Mode != transport.UnreliableSequenced {
		return true
	}
	q := &s.datagrams.sequences[how.Channel]
	q.onStream++
	return q.advance(q.onStream, 0)
}

// receiveDatagram takes in a datagram, which it keeps, and returns how many frames it counts as.
func (s *session) receiveDatagram(now time.Time, data []byte) (frames int) {
	if s.ended {
		return 1
	}
	s.stats.PacketsReceived++
	s.stats.BytesReceived += uint64(len(data) + quicOverhead)
	s.receivedAt = now
	d, err := parseDatagram(data)
	if err == nil && d.ack.largest > 0 {
		err = s.receiveDatagramAck(now, d.ack)
	}
	if err != nil {
		s.reject(now, err)
		return 1
	}
	payload, a := d.isState || len(d.messages) > 0, &s.datagrams.arrivals
	switch {
	case s.reason != nil:
	case payload && s.full(), d.number > 0 && !a.take(now, d.number):
		s.stats.Rejected++ // it gets no ack, so its sender finds it lost
	default:
		if d.number > 0 {
			a.owe(now, len(data), !payload)
		}
		s.deliverDatagram(now, &d)
	}
	return max(len(d.messages), 1)
}

func (s *session) deliverDatagram(now time.Time, d *datagram) {
	if d.isState {
		wasBehind := s.behind
		s.deliverState(now, d.number, d.state)
		if s.behind && !wasBehind {
			s.ackBy = now // an ack on the stream carries the news
		}
	}
	for _, m := range d.messages {
		if err := outbox.Check(len(m.data), s.maxMessage, m.how); err != nil {
			s.reject(now, violation("%v", err))
			return
		}
		if m.how.Mode == transport.Unreliable || s.datagrams.sequences[m.how.Channel].advance(m.after, d.number) {
			s.deliver(transport.Event{Kind: transport.Message, Delivery: m.how, Data: m.data, Time: now})
		}
	}
}

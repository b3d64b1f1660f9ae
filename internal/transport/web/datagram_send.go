package web

import (
	"bytes"
	"time"

	"github.com/reckon/reckon/internal/transport/congestion"
	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/transport"
)

// datagrams is the part of a session that only WebTransport has. It shares the session's window and budget.
type datagrams struct {
	recovery
	messages  outbox.Queue              // the unreliable ones that fit in a datagram
	onStream  [transport.Channels]int64 // how many sequenced ones did not
	hadTurn   bool                      // the last messages sent went in a datagram
	arrivals  arrivals
	sequences [transport.Channels]sequence
}

// useDatagrams sends state and unreliable messages in datagrams. Call it before anything is sent.
func (s *session) useDatagrams() {
	s.datagrams = &datagrams{recovery: recovery{first: 1, unsettled: 1, unsent: 1}}
	s.window.congestion = congestion.New(udpOverhead)
}

// queueUnreliable queues a message for a datagram, or reports false if it must go on the stream.
func (s *session) queueUnreliable(now time.Time, data []byte, how transport.Delivery) bool {
	d := s.datagrams
	if d == nil || how.Mode < transport.Unreliable {
		return false
	}
	if len(data) > maxDatagramMessage {
		if how.Mode == transport.UnreliableSequenced {
			d.onStream[how.Channel]++
		}
		return false
	}
	m := d.messages.Push(data, how)
	m.Seq, m.QueuedAt = d.onStream[how.Channel], s.since(now)
	return true
}

// queueStateDatagram gives a state packet its number. Unless it goes, its only future is a Lost event.
func (s *session) queueStateDatagram(now time.Time, data []byte, goes bool) uint64 {
	d := s.datagrams
	p := sentDatagram{at: s.since(now), isState: true, status: givenUp}
	if goes {
		p.status, p.state, p.size = waiting, bytes.Clone(data), datagramOverhead+len(data)
		d.waitingBytes += p.size
		s.window.used[forState] += p.size
		s.budget.Spend(p.size, p.size)
	}
	d.history.Push(p)
	number := d.next() - 1
	if s.open { // Connected comes first
		s.settle(now)
	}
	return number
}

// unreliableFits reports whether unreliable messages are waiting, and the window has room for them. They can
// always have some of it, so that a transfer on the stream does not hold up speech.
func (s *session) unreliableFits(now time.Time) bool {
	d := s.datagrams
	if d == nil || d.messages.Empty() || s.stalled(now) {
		return false
	}
	size := min(d.messages.Bytes(), maxDatagramMessage)
	return size <= s.window.room(forMessages) || d.messageBytes+size <= max(2*maxDatagram, s.window.congestion.MessageWindow()/2)
}

// unreliableHasTurn reports whether the messages for datagrams go before those for the stream, while both have
// some that fit. The more urgent go first, and equals take turns.
func (s *session) unreliableHasTurn() bool {
	unreliable, reliable := s.datagrams.messages.Highest(), s.messages.Highest()
	return unreliable > reliable || unreliable == reliable && !s.datagrams.hadTurn
}

// unreliableAt returns when the next datagram of messages may leave, or false if that takes an ack.
func (s *session) unreliableAt(now time.Time) (time.Time, bool) {
	if !s.unreliableFits(now) {
		return time.Time{}, false
	}
	q := &s.datagrams.messages
	yields := !s.messages.Empty() && s.messageWindow() >= minPiece && !s.unreliableHasTurn()
	if yields || s.messageTokens(q.Cost()) == 0 {
		return now.Add(limitPoll), true
	}
	return s.pacedAt(q), true
}

// datagramDue returns when nextDatagram should next be called, or false if never.
func (s *session) datagramDue(now time.Time) (time.Time, bool) {
	d := s.datagrams
	switch {
	case !s.open || s.ended:
		return time.Time{}, false
	case d.waitingBytes > 0:
		return now, true
	case s.reason != nil:
		return time.Time{}, false
	}
	due, ok := s.unreliableAt(now)
	sooner := func(t time.Time) {
		if !ok || t.Before(due) {
			due, ok = t, true
		}
	}
	if !d.arrivals.ackBy.IsZero() {
		sooner(d.arrivals.ackBy)
	}
	if d.awaitsAck {
		sooner(s.pingAt())
	}
	return due, ok
}

// nextDatagram fills buf, which must be empty, with the next datagram. It stays empty if none is due.
// Waiting state goes first, so datagrams leave in the order of their numbers.
func (s *session) nextDatagram(now time.Time, buf []byte) []byte {
	s.budget.Advance(s.since(now))
	s.dropStaleMessages(now)
	if due, ok := s.datagramDue(now); !ok || due.After(now) {
		return buf
	}
	d := s.datagrams
	head, paid := datagram{ack: d.arrivals.pay(now)}, 0
	messagesAt, hasMessages := s.unreliableAt(now)
	switch {
	case d.waitingBytes > 0:
		head.number, head.isState = d.firstWaiting(), true
		p := d.record(head.number)
		buf, paid = append(head.appendHead(buf), p.state...), p.size
	case hasMessages && !messagesAt.After(now):
		head.number = d.next()
		buf = s.appendUnreliable(now, head.appendHead(buf))
		d.history.Push(sentDatagram{size: len(buf) + quicOverhead})
		s.granted -= len(buf) + quicOverhead
		d.hadTurn = true
	case d.awaitsAck && !s.pingAt().After(now):
		head.number = d.next()
		buf = head.appendHead(buf)
		d.history.Push(sentDatagram{})
		d.pings++
	default:
		buf = head.appendHead(buf)
	}
	size := len(buf) + quicOverhead
	s.datagramSent(now, head.number, size)
	s.budget.Spend(size-paid, 0)
	s.stats.PacketsSent++
	s.stats.BytesSent += uint64(size)
	return buf
}

// appendUnreliable appends the most urgent message, and as many more as fit in the datagram and the budget.
func (s *session) appendUnreliable(now time.Time, buf []byte) []byte {
	const longestHead = 11 // of a message
	q, head := &s.datagrams.messages, len(buf)
	end := min(maxDatagram, s.messageTokens(q.Cost())-quicOverhead)
	for !q.Empty() {
		priority := q.Highest()
		m := q.Peek(priority)
		if len(buf) > head && len(buf)+longestHead+len(m.Data) > end {
			break
		}
		buf = datagramMessage{m.How, uint64(m.Seq), m.Data}.append(buf)
		q.Take(priority, len(m.Data))
		m.Release()
		s.dropStaleMessages(now)
	}
	return buf
}

// dropStaleMessages drops the unreliable messages that are next in line and have waited too long to be of use.
func (s *session) dropStaleMessages(now time.Time) {
	q := &s.datagrams.messages
	for priority := transport.Low; priority <= transport.High && !q.Empty(); priority++ {
		for m := q.Peek(priority); m != nil && s.since(now)-m.QueuedAt > unreliableLife; m = q.Peek(priority) {
			q.Take(priority, len(m.Data))
			m.Release()
		}
	}
}

package web

import (
	"time"

	"github.com/reckon/reckon/internal/transport/congestion"
	"github.com/reckon/reckon/internal/transport/fifo"
	"github.com/reckon/reckon/internal/transport/outbox"
)

// status is what has become of a numbered datagram. QUIC knows, but does not say.
//
//	Status       Becomes      When
//	waiting      outstanding  the writer takes it
//	             givenUp      the writer stays blocked
//	outstanding  acked        an ack has it
//	             lost         an ack lacks it, though a later one had overtaken it by the reorder window
//	             givenUp      no ack makes progress
//
// State is Delivered if it is acked when its turn for a notice comes, and otherwise Lost.
type status uint8

const (
	waiting status = iota
	outstanding
	acked
	lost
	givenUp
)

// sentDatagram is the record of a datagram that has a number.
type sentDatagram struct {
	at      time.Duration // when it was sent or, until then, queued
	stamp   congestion.Stamp
	state   []byte // while it is waiting
	size    int    // what it takes of the window; zero for a ping
	status  status
	isState bool
}

// recovery finds out what became of each datagram.
type recovery struct {
	history   fifo.Queue[sentDatagram]
	first     uint64 // the number of the first in history
	unsettled uint64 // the first that is waiting or outstanding, or may yet need a notice
	unsent    uint64 // one more than the last that was sent

	waitingBytes int // of state
	messageBytes int // in flight
	outstanding  int

	roundTrip
	largestAcked uint64
	reordering   time.Duration // the most by which a datagram has lately been overtaken

	awaitsAck  bool
	progressAt time.Duration // when an ack last had something new, or the wait for one began
	sentAt     time.Duration // of the last datagram with a number
	pings      int           // since the last progress
}

func (r *recovery) next() uint64 { return r.first + uint64(r.history.Len()) }

func (r *recovery) record(number uint64) *sentDatagram { return r.history.At(int(number - r.first)) }

// firstWaiting returns the number of the next state packet to send, of which there must be one.
func (r *recovery) firstWaiting() uint64 {
	number := max(r.unsent, r.unsettled)
	for r.record(number).status != waiting {
		number++
	}
	return number
}

// roundTrip returns the best estimate. That of datagrams leaves out the time that the stream spends on resends.
func (s *session) roundTrip() roundTrip {
	if s.datagrams != nil && s.datagrams.measured {
		return s.datagrams.roundTrip
	}
	return s.window.roundTrip
}

// probeTimeout is how long a datagram's ack may take.
func (s *session) probeTimeout() time.Duration {
	rtt := s.roundTrip()
	if !rtt.measured {
		return firstTimeout / 4
	}
	return rtt.smoothedRTT + max(4*rtt.rttVar, 10*time.Millisecond) + ackDelay
}

// pingAt returns when to ask for an ack, so as to learn what became of the last datagrams.
func (s *session) pingAt() time.Time {
	d, wait := s.datagrams, s.probeTimeout()
	return s.epoch.Add(d.sentAt + min(wait<<min(d.pings/2, 8), max(wait, s.keepAlive()/4)))
}

// giveUpAt returns when the oldest datagram is taken for lost if no ack makes progress.
func (s *session) giveUpAt() (time.Time, bool) {
	d := s.datagrams
	if !s.open || d.unsettled == d.next() {
		return time.Time{}, false
	}
	return s.epoch.Add(max(d.record(d.unsettled).at, d.progressAt) + max(2*s.probeTimeout()+d.reordering, minGiveUp)), true
}

// expireDatagrams acts on the deadlines that have passed. It does not rely on the writer, which may be blocked.
func (s *session) expireDatagrams(now time.Time) {
	for at, ok := s.giveUpAt(); ok && !at.After(now); at, ok = s.giveUpAt() {
		s.resolve(s.datagrams.record(s.datagrams.unsettled), givenUp)
		s.settle(now)
	}
	s.dropStaleMessages(now)
}

// datagramSent records that a datagram has gone to the writer. Its number is zero if it has only an ack.
func (s *session) datagramSent(now time.Time, number uint64, size int) {
	d, at := s.datagrams, s.since(now)
	if number == 0 {
		s.window.congestion.OnSent(at, size, 0, s.window.inFlight())
		return
	}
	p, stateSize := d.record(number), 0
	if p.isState {
		d.waitingBytes, stateSize = d.waitingBytes-p.size, size
	} else {
		d.messageBytes += p.size
		s.window.used[forMessages] += p.size
	}
	p.status, p.state, p.at = outstanding, nil, at
	p.stamp = s.window.congestion.OnSent(at, size, stateSize, s.window.inFlight()-d.waitingBytes)
	d.unsent, d.sentAt = number+1, at
	d.outstanding++
	if !d.awaitsAck {
		d.awaitsAck, d.progressAt = true, at
	}
}

// resolve gives a datagram its new status, and frees its room in the window.
func (s *session) resolve(p *sentDatagram, to status) {
	d, from := s.datagrams, p.status
	p.status, p.state = to, nil
	switch from {
	case waiting:
		d.waitingBytes -= p.size
	case outstanding:
		d.outstanding--
	default:
		return
	}
	if p.isState {
		s.window.used[forState] -= p.size
	} else {
		s.window.used[forMessages] -= p.size
		d.messageBytes -= p.size
	}
}

func (s *session) receiveDatagramAck(now time.Time, a datagramAck) error {
	d, at := s.datagrams, s.since(now)
	if a.largest >= d.unsent {
		return violation("an ack of datagram %d, which was not sent", a.largest)
	}
	if a.largest < d.first || !d.record(a.largest).wasSent() {
		return nil
	}
	largest, sampled := *d.record(a.largest), a.largest > d.largestAcked
	held := min(a.held, at-largest.at)
	if sampled {
		d.largestAcked = a.largest
		d.updateRTT(at - largest.at - held)
		d.reordering -= d.reordering / 1024
	}
	// A datagram sent at horizon would have reached the peer just as it wrote this ack. Loss is judged by that,
	// and not by how long we have waited, so a slow way back cannot make a datagram look lost.
	horizon, newest := largest.at+held, a.largest == d.largestAcked
	progress := false
	for n := max(d.first, a.largest-min(a.largest, ackSpan)); n <= a.largest; n++ {
		p := d.record(n)
		if p.status == acked || !p.wasSent() || !a.has(n) {
			continue
		}
		if p.status == lost && newest {
			d.reordering = max(d.reordering, min((horizon-p.at)*9/8, lostMemory))
		}
		s.window.congestion.OnAcked(p.stamp)
		s.resolve(p, acked)
		progress = true
	}
	window := max(4*d.rttVar, d.reordering, 2*time.Millisecond)
	for n := d.unsettled; newest && n < a.largest; n++ {
		if p := d.record(n); p.status == outstanding && horizon-p.at >= window {
			s.resolve(p, lost)
		}
	}
	if progress {
		d.awaitsAck, d.progressAt, d.pings = d.outstanding > 0, at, 0
	}
	if sampled {
		s.window.congestion.OnSample(at, largest.at, held, largest.stamp)
	}
	s.settle(now)
	return nil
}

func (p *sentDatagram) wasSent() bool { return p.stamp != congestion.Stamp{} }

// settle queues the Delivered and Lost events that are due, in order, and drops old records.
func (s *session) settle(now time.Time) {
	d, at := s.datagrams, s.since(now)
	for ; d.unsettled < d.next() && d.record(d.unsettled).status >= acked; d.unsettled++ {
		p := d.record(d.unsettled)
		if p.size > 0 && p.status != givenUp {
			s.window.congestion.OnSettled(at, p.at, p.stamp, p.status == lost)
		}
		if p.size > 0 || p.isState {
			s.countFate(p.status == acked)
		}
		if p.isState {
			s.queueNotice(now, d.unsettled, p.status == acked)
		}
	}
	// A record outlasts its notice. A late ack still measures the round trip, and widens the reorder window.
	for d.first < d.unsettled {
		p := d.record(d.first)
		useful := d.first >= d.largestAcked || p.status == lost && at-p.at < d.smoothedRTT+lostMemory
		if useful && d.history.Len() <= maxHistory {
			break
		}
		d.history.Pop()
		d.first++
	}
	d.history.Trim()
}

// abandonDatagrams gives up on all that is not settled, for a session that ends.
func (s *session) abandonDatagrams(now time.Time) {
	d := s.datagrams
	for n := d.unsettled; n < d.next(); n++ {
		if p := d.record(n); p.status < acked {
			s.resolve(p, givenUp)
		}
	}
	s.settle(now)
	d.messages = outbox.Queue{}
}

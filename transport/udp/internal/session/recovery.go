package session

import (
	"time"

	"github.com/reckon/reckon/internal/transport/congestion"
	"github.com/reckon/reckon/internal/transport/fifo"
	"github.com/reckon/reckon/transport"
)

// status is what has become of a sent packet.
type status uint8

const (
	untracked status = iota // asks for no acknowledgement, and takes no room in the window
	outstanding
	acked
	lost    // the peer's acknowledgements passed it over
	givenUp // the peer fell silent, or the packet never left
)

// sentPacket is the record of one packet that this end sent.
type sentPacket struct {
	at        time.Duration
	confirmed int64 // if hasAck, the peer's packets up to this number are covered by that acknowledgement
	firstRef  int64
	stamp     congestion.Stamp
	refs      uint16
	size      uint16
	stateSize uint16 // zero unless it carries state
	status    status
	payload   bool
	urgent    bool
	hasAck    bool
	closes    bool
}

// recovery finds out what became of each packet.
type recovery struct {
	history  fifo.Queue[sentPacket]
	first    int64 // the number of the first packet in history
	refs     fifo.Queue[pieceRef]
	firstRef int64
	oldest   int64 // no earlier packet is outstanding
	noticed  int64 // no earlier packet awaits its notice

	bytesInFlight, stateInFlight, urgentInFlight int

	largestAcked       int64
	largestAckedSentAt time.Duration

	smoothedRTT, rttVar time.Duration
	measured            bool
	reordering          time.Duration // the most by which a packet has lately been overtaken
	loss                float64

	waiting        bool // for any acknowledgement
	waitingSince   time.Duration
	ackElicitingAt time.Duration // when the last packet that asks for one left
	lastWasUrgent  bool
	progressAt     time.Duration
	pingedAt       time.Duration
	pings          int // since the last progress
}

func (r *recovery) next() int64 { return r.first + int64(r.history.Len()) }

func (r *recovery) packet(number int64) *sentPacket { return r.history.At(int(number - r.first)) }

func (r *recovery) ref(p *sentPacket, i uint16) pieceRef {
	return *r.refs.At(int(p.firstRef-r.firstRef) + int(i))
}

// reorderWindow is how far a packet must have been overtaken to count as lost.
func (r *recovery) reorderWindow() time.Duration {
	return max(4*r.rttVar, r.reordering, 2*time.Millisecond)
}

// probeTimeout is how long an urgent packet's acknowledgement may take.
func (s *Session) probeTimeout() time.Duration {
	delay := tickAckDelay
	if s.client() {
		delay = serverAckDelay
	}
	return s.smoothedRTT + max(4*s.rttVar, 10*time.Millisecond) + delay
}

func (s *Session) onPacketSent(p sentPacket) {
	if s.history.Len() == maxHistory {
		if s.packet(s.first).status == outstanding {
			s.onPacketLost(s.packet(s.first), givenUp)
			s.settle()
		}
		if s.history.Len() == maxHistory {
			s.forgetFirst()
		}
	}
	if p.status == outstanding {
		s.count(&p, 1)
	}
	if p.size > 0 {
		p.stamp = s.congestion.OnSent(s.now, int(p.size), int(p.stateSize), s.bytesInFlight)
	}
	s.history.Push(p)
	if p.status != outstanding {
		s.settle()
		return
	}
	s.ackElicitingAt, s.lastWasUrgent = s.now, p.urgent
	if !s.waiting {
		s.waiting, s.waitingSince = true, s.now
	}
}

func (r *recovery) count(p *sentPacket, sign int) {
	r.bytesInFlight += sign * int(p.size)
	r.stateInFlight += sign * int(p.stateSize)
	if p.urgent {
		r.urgentInFlight += sign
	}
}

func (r *recovery) forgetFirst() {
	p := r.history.Pop()
	for range p.refs {
		r.refs.Pop()
	}
	r.first++
	r.firstRef += int64(p.refs)
}

// onLatePacket notes that the acknowledgements in flight do not cover a packet that arrived after
// they left, although its number is lower than theirs.
func (r *recovery) onLatePacket(number int64) {
	for i := r.history.Len() - 1; i >= 0 && r.history.At(i).confirmed >= number; i-- {
		r.history.At(i).confirmed = number - 1
	}
}

// onAck applies an acknowledgement, and reports whether it is of the newest packet yet.
func (s *Session) onAckReceived(a *ack) bool {
	last := s.next() - 1
	largest := last - int64(uint16(last)-a.largest)
	delay := decodeDelay(a.delay)
	sampled := false
	if largest > s.largestAcked && largest >= s.first {
		s.largestAcked, s.largestAckedSentAt = largest, s.packet(largest).at
		sampled = a.delay != unknownDelay
		if sampled {
			s.updateRTT(max(s.eventAt-s.largestAckedSentAt-delay, time.Microsecond))
		}
	}
	// A packet sent at horizon would have reached the peer just as it wrote this acknowledgement.
	horizon, newest := s.largestAckedSentAt+delay, largest == s.largestAcked

	progress := false
	for n := max(s.first, largest-int64(a.depth())); n <= largest; n++ {
		p := s.packet(n)
		if p.status == acked || !a.has(int(largest-n)) {
			continue
		}
		if p.status == lost && newest {
			s.reordering = max(s.reordering, min((horizon-p.at)*9/8, lostMemory))
		}
		s.onPacketAcked(p)
		progress = true
	}
	// Loss is judged by what the peer had seen, never by how long we have waited. So neither a pause
	// here nor a slow way back can make a packet look lost.
	for n, window := s.oldest, s.reorderWindow(); newest && n < largest && horizon-s.packet(n).at >= window; n++ {
		if p := s.packet(n); p.status == outstanding {
			s.onPacketLost(p, lost)
		}
	}
	if progress {
		s.progressAt, s.waitingSince, s.pings = s.now, s.now, 0
		s.waiting = s.bytesInFlight > 0
	}
	if sampled {
		unread := s.now - s.eventAt // to the link, this is as if the peer had held its acknowledgement
		s.congestion.OnSample(s.now, s.largestAckedSentAt, delay+unread, s.packet(largest).stamp)
	}
	s.settle()
	return newest && largest > 0
}

func (s *Session) updateRTT(rtt time.Duration) {
	if !s.measured {
		s.smoothedRTT, s.rttVar, s.measured = rtt, rtt/2, true
	}
	s.rttVar += ((rtt - s.smoothedRTT).Abs() - s.rttVar) / 8
	s.smoothedRTT += (rtt - s.smoothedRTT) / 8
	s.reordering -= s.reordering / 1024
}

const lossGain = 1.0 / 64

func (s *Session) onPacketAcked(p *sentPacket) {
	if p.status == outstanding {
		s.count(p, -1)
		s.loss -= s.loss * lossGain
	}
	s.congestion.OnAcked(p.stamp)
	p.status = acked
	if p.hasAck {
		s.acks.confirmed = max(s.acks.confirmed, p.confirmed)
	}
	if p.closes {
		s.phase = done
	}
	for i := uint16(0); i < p.refs && s.phase < lingering; i++ {
		s.outbox.acked(s.ref(p, i))
	}
}

func (s *Session) onPacketLost(p *sentPacket, how status) {
	s.count(p, -1)
	p.status = how
	s.loss += (1 - s.loss) * lossGain
	s.stats.PacketsLost++
	for i := uint16(0); i < p.refs && s.phase < lingering; i++ {
		if s.outbox.lost(s.ref(p, i)) {
			s.released = true
		}
	}
}

// settle queues the Delivered and Lost events that are due, in order, and drops old packet records.
func (s *Session) settle() {
	for ; s.oldest < s.next() && s.packet(s.oldest).status != outstanding; s.oldest++ {
		if p := s.packet(s.oldest); p.payload && p.status != givenUp {
			s.congestion.OnSettled(s.now, p.at, p.stamp, p.status == lost)
		}
	}
	for ; s.noticed < s.next(); s.noticed++ {
		p := s.packet(s.noticed)
		if p.stateSize == 0 {
			continue
		}
		if p.status == outstanding {
			break
		}
		kind := transport.Lost
		if p.status == acked {
			kind = transport.Delivered
		}
		s.events.push(entry{kind: kind, seq: s.noticed, at: s.eventAt})
	}
	// A packet taken for lost is kept a while: if it is acknowledged after all, the reorder window grows.
	for s.first < s.oldest && s.first <= s.largestAcked {
		if p := s.packet(s.first); p.status >= lost && s.now-p.at < s.smoothedRTT+lostMemory {
			break
		}
		s.forgetFirst()
	}
}

// giveUpAt returns when the oldest packet in flight is taken for lost if the peer stays silent.
func (s *Session) giveUpAt() time.Duration {
	if s.oldest == s.next() {
		return never
	}
	p := s.packet(s.oldest)
	at := max(p.at, s.progressAt) + max(2*s.probeTimeout()+s.reordering, minGiveUp)
	if !p.urgent {
		at += lazyAckDelay
	}
	return at
}

// pingAt returns when to ask the peer for an acknowledgement: to learn what became of the last packets
// of a burst, to keep the connection alive, or to ask the time.
func (s *Session) pingAt() time.Duration {
	at := max(s.receivedAt, s.ackElicitingAt) + s.keepAlive*3/2
	if s.waiting {
		wait := min(s.probeTimeout(), s.keepAlive)
		if !s.lastWasUrgent && s.urgentInFlight == 0 {
			wait += lazyAckDelay
		}
		// A peer with no room for payloads acknowledges only a bare ping, however much else we send.
		at = min(s.ackElicitingAt+min(wait<<min(s.pings/2, 8), max(wait, s.keepAlive/4)), max(s.waitingSince, s.pingedAt)+s.keepAlive)
	}
	if s.client() {
		_, force := s.clock.nextRequest(s.keepAlive)
		at = min(at, force)
	}
	return at
}

// window is the congestion window, which is shut while the link is dead and is as before once it
// answers: a stall says nothing of capacity, but whatever is sent into it piles up.
func (s *Session) window() int {
	if s.waiting && s.now-s.waitingSince > max(minStall, 3*s.probeTimeout()) {
		return 0
	}
	return s.congestion.Window()
}

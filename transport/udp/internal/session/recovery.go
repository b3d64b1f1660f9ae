package session

import (
	"time"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/fifo"
)

type fate uint8

const (
	unwatched fate = iota // asks for no acknowledgement, and takes no room in the window
	flying
	acked
	lost    // the peer's acknowledgements passed it over
	givenUp // the peer fell silent, or the packet never left
)

// sent is what is remembered of a packet.
type sent struct {
	at        time.Duration
	told      int64 // what the peer will have heard of its own packets, if hasAck and this arrives
	firstRef  int64
	refs      uint16
	size      uint16
	stateSize uint16 // zero unless it carries state
	fate      fate
	payload   bool
	urgent    bool
	hasAck    bool
	closes    bool
}

// recovery finds out what became of each packet.
type recovery struct {
	history  fifo.Queue[sent]
	first    int64 // the number of the first packet in history
	refs     fifo.Queue[pieceRef]
	firstRef int64
	oldest   int64 // no earlier packet is flying
	noticed  int64 // no earlier packet awaits its notice

	inFlight, stateInFlight, urgentInFlight int

	largest     int64 // acknowledged
	largestSent time.Duration

	rtt, deviation time.Duration
	measured       bool
	lateness       time.Duration // the most by which a packet has lately been overtaken
	loss           float64

	waiting      bool // for any acknowledgement
	waitingSince time.Duration
	askedAt      time.Duration // when the last packet that asks for one left
	askedUrgent  bool
	progressAt   time.Duration
	pingedAt     time.Duration
	pings        int // since the last progress
}

func (r *recovery) next() int64 { return r.first + int64(r.history.Len()) }

func (r *recovery) packet(number int64) *sent { return r.history.At(int(number - r.first)) }

func (r *recovery) ref(p *sent, i uint16) pieceRef {
	return *r.refs.At(int(p.firstRef-r.firstRef) + int(i))
}

// reorderWindow is how far a packet must have been overtaken to count as lost.
func (r *recovery) reorderWindow() time.Duration {
	return max(4*r.deviation, r.lateness, 2*time.Millisecond)
}

// patience is how long an urgent packet's acknowledgement may take.
func (s *Session) patience() time.Duration {
	delay := tickAckDelay
	if s.client() {
		delay = serverAckDelay
	}
	return s.rtt + max(4*s.deviation, 10*time.Millisecond) + delay
}

func (s *Session) remember(p sent) {
	if s.history.Len() == maxHistory {
		if s.packet(s.first).fate == flying {
			s.lose(s.packet(s.first), givenUp)
			s.settle()
		}
		if s.history.Len() == maxHistory {
			s.forgetFirst()
		}
	}
	s.history.Push(p)
	if p.fate != flying {
		s.settle()
		return
	}
	s.count(&p, 1)
	s.congestion.Sent(int(p.size), s.inFlight)
	s.askedAt, s.askedUrgent = s.now, p.urgent
	if !s.waiting {
		s.waiting, s.waitingSince = true, s.now
	}
}

func (r *recovery) count(p *sent, sign int) {
	r.inFlight += sign * int(p.size)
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

// heardAgain undoes the promise of acknowledgements in flight, which left before a late packet came.
func (r *recovery) heardAgain(number int64) {
	for i := r.history.Len() - 1; i >= 0 && r.history.At(i).told >= number; i-- {
		r.history.At(i).told = number - 1
	}
}

// onAck applies an acknowledgement, and reports whether it is of the newest packet yet.
func (s *Session) onAck(a *ack) bool {
	last := s.next() - 1
	largest := last - int64(uint16(last)-a.largest)
	delay := decodeDelay(a.delay)
	if largest > s.largest && largest >= s.first {
		s.largest, s.largestSent = largest, s.packet(largest).at
		if a.delay != unknownDelay {
			s.measure(max(s.now-s.largestSent-delay, time.Microsecond), delay)
		}
	}
	// This is about when the peer wrote the acknowledgement, on the clock of our departures.
	horizon, newest := s.largestSent+delay, largest == s.largest

	progress := false
	for n := max(s.first, largest-int64(a.depth())); n <= largest; n++ {
		p := s.packet(n)
		if p.fate == acked || !a.has(int(largest-n)) {
			continue
		}
		if p.fate == lost && newest {
			s.lateness = max(s.lateness, min((horizon-p.at)*9/8, lostMemory))
		}
		s.arrived(p)
		progress = true
	}
	// Loss is judged by what the peer had seen, never by how long we have waited. So neither a pause
	// here nor a slow way back can make a packet look lost.
	for n, window := s.oldest, s.reorderWindow(); newest && n < largest && horizon-s.packet(n).at >= window; n++ {
		if p := s.packet(n); p.fate == flying {
			s.lose(p, lost)
		}
	}
	if progress {
		s.progressAt, s.waitingSince, s.pings = s.now, s.now, 0
		s.waiting = s.inFlight > 0
		s.congestion.Update(s.now, s.largestSent, s.inFlight)
	}
	s.settle()
	return newest && largest > 0
}

func (s *Session) measure(rtt, delay time.Duration) {
	if !s.measured {
		s.rtt, s.deviation, s.measured = rtt, rtt/2, true
	}
	s.deviation += ((rtt - s.rtt).Abs() - s.deviation) / 8
	s.rtt += (rtt - s.rtt) / 8
	s.lateness -= s.lateness / 1024
	s.congestion.Sample(s.now, rtt, delay)
}

const lossGain = 1.0 / 64

func (s *Session) arrived(p *sent) {
	if p.fate == flying {
		s.count(p, -1)
		s.loss -= s.loss * lossGain
	}
	if p.fate != unwatched {
		s.congestion.Acked(int(p.size))
	}
	p.fate = acked
	if p.hasAck {
		s.acks.told = max(s.acks.told, p.told)
	}
	if p.closes {
		s.phase = done
	}
	for i := uint16(0); i < p.refs && s.phase < lingering; i++ {
		s.outbox.acked(s.ref(p, i))
	}
}

func (s *Session) lose(p *sent, how fate) {
	s.count(p, -1)
	p.fate = how
	s.loss += (1 - s.loss) * lossGain
	s.stats.PacketsLost++
	for i := uint16(0); i < p.refs && s.phase < lingering; i++ {
		if s.outbox.lost(s.ref(p, i)) {
			s.released = true
		}
	}
}

// settle gives the notices that are due, in order, and forgets what no longer matters.
func (s *Session) settle() {
	for ; s.oldest < s.next() && s.packet(s.oldest).fate != flying; s.oldest++ {
		if p := s.packet(s.oldest); p.payload && p.fate != givenUp {
			s.congestion.Settled(p.at, p.fate == lost)
		}
	}
	for ; s.noticed < s.next(); s.noticed++ {
		p := s.packet(s.noticed)
		if p.stateSize == 0 {
			continue
		}
		if p.fate == flying {
			break
		}
		kind := transport.Lost
		if p.fate == acked {
			kind = transport.Delivered
		}
		s.events.push(entry{kind: kind, seq: s.noticed, at: s.now})
	}
	// A packet taken for lost is kept a while: if it turns up, that teaches us how late one can be.
	for s.first < s.oldest && s.first <= s.largest {
		if p := s.packet(s.first); p.fate >= lost && s.now-p.at < s.rtt+lostMemory {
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
	at := max(p.at, s.progressAt) + max(2*s.patience()+s.lateness, minGiveUp)
	if !p.urgent {
		at += lazyAckDelay
	}
	return at
}

// pingAt returns when to ask the peer for an acknowledgement: to learn the fate of the last packets
// of a burst, to keep the connection alive, or to ask the time.
func (s *Session) pingAt() time.Duration {
	at := max(s.heardAt, s.askedAt) + s.keepAlive*3/2
	if s.waiting {
		wait := s.patience()
		longest := max(wait, s.keepAlive)
		if !s.askedUrgent && s.urgentInFlight == 0 {
			wait += lazyAckDelay
		}
		// A peer with no room for payloads acknowledges only a bare ping, however much else we send.
		at = min(s.askedAt+min(wait<<min(s.pings/2, 8), longest), max(s.waitingSince, s.pingedAt)+longest)
	}
	if s.client() {
		_, force := s.clock.nextSync(s.keepAlive)
		at = min(at, force)
	}
	return at
}

// window is the congestion window, which shrinks while the link is dead and is as before once it
// answers: a stall says nothing of capacity, but whatever is sent into it piles up.
func (s *Session) window() int {
	if s.waiting && s.now-s.waitingSince > max(time.Second, 3*s.patience()) {
		return 2 * MaxDatagram
	}
	return s.congestion.Window()
}

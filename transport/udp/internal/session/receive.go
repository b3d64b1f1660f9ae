package session

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/transport"
)

// Handle takes a datagram, which it overwrites, and sends whatever that makes due. The datagram may have
// arrived before now, and the wait does not count towards either end's round trip. Handle reports
// whether the datagram is genuine, and the peer's newest so far.
func (s *Session) Handle(now, arrived time.Time, from netip.AddrPort, datagram []byte) (newest bool) {
	if s.phase == handshaking || s.phase == done {
		s.Reject()
		return false
	}
	top := s.opener.seen.top
	plain, number, ok := s.opener.open(datagram, headerSize(!s.client()))
	if !ok {
		s.Reject()
		return false
	}
	s.advance(now)
	s.receivedAt, s.eventAt = s.now, min(arrived.Sub(s.epoch), s.now)
	s.Count(datagram)
	if err := s.apply(plain, number, len(datagram)); err != nil {
		s.Reject()
		s.end(fmt.Errorf("%w: %w", transport.ErrProtocol, err))
	}
	if !s.client() && from != s.remote && number > top && s.phase < lingering {
		s.challenge(from, len(datagram))
	}
	s.sendDue(false)
	return number > top
}

// Count notes a datagram that was put to use.
func (s *Session) Count(datagram []byte) {
	s.stats.PacketsReceived++
	s.stats.BytesReceived += uint64(len(datagram))
}

// Reject notes a datagram that was dropped.
func (s *Session) Reject() { s.stats.Rejected++ }

var (
	errMalformed = errors.New("malformed packet")
	errEarly     = errors.New("data came before admission")
	errControl   = errors.New("a second control message")
)

func (s *Session) apply(plain []byte, number int64, size int) error {
	p, ok := parsePacket(plain)
	if !ok {
		return errMalformed
	}
	if p.flags&ackMask != 0 && s.onAckReceived(&p.ack) && p.flags&flagStamp != 0 && s.client() && p.ack.delay != unknownDelay {
		stamp := time.Duration(p.stamp) * stampUnit
		s.clock.sample(s.largestAckedSentAt, s.eventAt, stamp, decodeDelay(p.ack.delay))
	}
	wait := never
	if p.flags&(flagPieces|flagState) != 0 {
		if !s.hasRoomFor(&p) {
			return nil // unacknowledged, so the peer finds it lost
		}
		reliable, err := s.takePayload(&p, number)
		if err != nil {
			return err
		}
		wait = lazyAckDelay
		if reliable {
			wait = s.ackDelay()
		}
	}
	if p.flags&(flagPing|flagWantStamp|flagState) != 0 {
		wait = s.ackDelay()
	}
	if p.flags&flagPing != 0 && p.flags&flagWantStamp == 0 { // a probe: the peer's timeout has already passed
		wait = min(wait, time.Millisecond)
	}
	s.ackIsUrgent = s.ackIsUrgent || wait < lazyAckDelay
	s.acks.stampOwed = s.acks.stampOwed || p.flags&flagWantStamp != 0 && !s.client()
	if number < s.acks.taken.top {
		s.onLatePacket(number)
	}
	s.acks.take(s.eventAt, number, size, wait)
	if p.flags&flagSignal != 0 {
		s.onSignal(&p)
	}
	return nil
}

// ackDelay returns how long an urgent acknowledgement may wait for a packet to carry it.
func (s *Session) ackDelay() time.Duration {
	switch {
	case !s.client():
		return serverAckDelay
	case s.payloadGap < tickAckDelay:
		return max(clientAckDelay, s.payloadAt+tickAckDelay-s.now)
	}
	return clientAckDelay
}

// hasRoomFor reports whether a packet's payload can be taken.
func (s *Session) hasRoomFor(p *packet) bool {
	if s.phase >= draining {
		// The game is shown nothing more. Messages are still acknowledged, as the peer may be closing too.
		return p.flags&flagState == 0
	}
	if rate := float64(s.config.MessageRate); rate > 0 {
		const burstSeconds = 2
		s.messagesOver = max(s.messagesOver-rate*(s.now-s.ratedAt).Seconds(), 0)
		s.ratedAt = s.now
		if s.messagesOver >= burstSeconds*rate {
			s.Reject()
			return false
		}
	}
	if s.events.unread >= maxUnread {
		s.Reject()
		return false
	}
	return true
}

func (s *Session) takePayload(p *packet, number int64) (reliable bool, err error) {
	if s.phase >= draining {
		return true, nil
	}
	s.busyAt = s.now
	if s.phase == joining && s.client() {
		s.connect() // a server sends no payload to a client that it has not admitted
	}
	for r := (reader{rest: p.pieces}); len(r.rest) > 0; {
		piece := parsePiece(&r)
		if piece.lane == controlLane && piece.seq != 0 {
			return false, errControl
		}
		if piece.lane != controlLane && s.phase == joining {
			return false, errEarly
		}
		if err := s.inbox.add(s.eventAt, piece); err != nil {
			return false, err
		}
		if piece.index == piece.count-1 {
			s.messagesOver++
		}
		reliable = reliable || piece.lane.reliable()
	}
	if p.flags&flagState != 0 {
		if s.phase == joining {
			return false, errEarly
		}
		s.messagesOver++
		s.events.pushCopy(entry{kind: transport.State, seq: number, at: s.eventAt, data: p.body})
	}
	return reliable, nil
}

func (s *Session) deliver(e entry, lane laneID, owned bool) {
	switch {
	case lane == controlLane:
		if s.phase == joining {
			s.credential, s.presented = bytes.Clone(e.data), true
		}
	case owned:
		s.events.push(e)
	default:
		s.events.pushCopy(e)
	}
}

func (s *Session) onSignal(p *packet) {
	switch {
	case p.signal == signalClose:
		s.end(reason.Parse(p.body))
		if s.budget.Tokens()+overdraft >= s.ackOnlySize() {
			s.sendAckOnly(false)
		}
		s.phase = done
	case p.signal == signalChallenge && s.client():
		if s.budget.Tokens()+overdraft >= s.overhead()+1+tokenSize {
			s.sendToken(s.remote, signalResponse, p.body)
		}
	case p.signal == signalResponse:
		s.onResponse(p.body)
	}
}

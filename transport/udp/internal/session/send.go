package session

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/transport"
)

// Send queues a message.
func (s *Session) Send(now time.Time, data []byte, how transport.Delivery) error {
	if s.phase >= draining {
		return s.err
	}
	if err := outbox.Check(len(data), s.config.MaxMessage, how); err != nil {
		return err
	}
	if err := outbox.CheckRoom(s.outbox.cost+len(data)+messageCost, s.config.MaxMessage+queueSlack); err != nil {
		return err
	}
	s.outbox.push(now.Sub(s.epoch), data, how)
	return nil
}

// SendState sends a state packet. One for which the limit has no room is reported Lost.
func (s *Session) SendState(now time.Time, data []byte) (uint64, error) {
	s.advance(now)
	switch {
	case s.phase >= draining:
		return 0, s.err
	case len(data) > transport.MaxState:
		return 0, fmt.Errorf("%w: %d bytes of state, and the limit is %d", transport.ErrTooLarge, len(data), transport.MaxState)
	case s.phase < open:
		return 0, fmt.Errorf("%w: state cannot be sent before the Connected event", transport.ErrQueueFull)
	case s.next()-s.largestAcked > maxUnanswered: // further on, the peer could not work out a packet's number
		return 0, fmt.Errorf("%w: %d packets are unanswered", transport.ErrQueueFull, maxUnanswered)
	}
	number, size := s.next(), s.overhead()+len(data)
	if size > s.budget.Tokens()+overdraft {
		s.onPacketSent(sentPacket{at: s.now, confirmed: s.acks.taken.top, stateSize: uint16(size), status: givenUp})
		return uint64(number), nil
	}
	s.reserved = max(s.reserved-size, 0)
	if len(data) < transport.MaxState/2 {
		s.reserved = 0 // a short packet is the last of its tick
	}
	const shortAck = 16
	spare := s.spare() - size
	o := s.begin()
	s.addAck(&o, min(MaxDatagram-size, max(spare, min(shortAck, s.budget.Tokens()+overdraft-size))))
	if first, _ := s.outbox.backlog(); first > 0 && s.windowOpen(first) && (first <= smallBacklog || s.congestion.NextMessageAt() <= s.now) {
		end := min(MaxDatagram, size+spare) - s.sealer.cipher.tagSize() - len(data) - 1
		if s.addPieces(&o, end) {
			o.buf = append(o.buf, endOfPieces)
		}
	}
	o.flags |= flagState
	o.buf, o.sent.stateSize = append(o.buf, data...), uint16(size)
	s.finish(&o, s.remote)
	return uint64(number), nil
}

// Allowance returns the bytes of state that can be sent now, and sets them aside until Flush.
func (s *Session) Allowance(now time.Time) int {
	s.advance(now)
	if s.phase != open {
		return 0
	}
	_, backlog := s.outbox.backlog()
	if backlog > 0 {
		backlog += (backlog/pieceSize + 1) * s.overhead()
	}
	// Messages go first, except that state can always have half.
	window := s.window()
	if window == 0 {
		return 0
	}
	gross := max(window-s.bytesInFlight-backlog, window/2-s.stateInFlight)
	gross = min(s.congestion.StateRoom(s.now, gross, s.stateInFlight), maxBudget)
	if s.budget.Active() {
		const usualAck = 12
		gross = min(gross, s.budget.StateRoom(backlog)-usualAck)
	}
	gross = max(gross, 0)
	s.reserved, s.reservedAt = gross, s.now
	full := transport.MaxState + s.overhead()
	return gross/full*transport.MaxState + max(gross%full-s.overhead(), 0)
}

// SendRate returns the bytes per second that this end can keep sending, or zero if no limit is known.
func (s *Session) SendRate() int { return s.budget.Cap(s.congestion.Rate()) }

// SetBudget caps the bytes per second.
func (s *Session) SetBudget(now time.Time, bytesPerSecond int) {
	s.advance(now)
	s.budget.Set(s.now, bytesPerSecond)
	s.reserved = 0
}

// Flush ends a tick: queued messages leave, and so does a client's acknowledgement.
func (s *Session) Flush(now time.Time) {
	s.advance(now)
	s.released, s.reserved = true, 0
	if s.client() && s.acks.due != never && s.ackIsUrgent {
		s.acks.due = s.now
	}
	s.sendDue(true)
}

// spare returns the tokens that Allowance has not just reserved for state.
func (s *Session) spare() int {
	if s.now-s.reservedAt >= reservationLife || !s.budget.Active() {
		return s.budget.Tokens()
	}
	return s.budget.Tokens() - s.reserved
}

// affordAt returns when there will be size tokens to spare.
func (s *Session) affordAt(size int) time.Duration {
	switch {
	case s.spare() >= size:
		return 0
	case s.budget.Tokens() >= size:
		return s.reservedAt + reservationLife
	}
	return s.budget.When(size)
}

// windowOpen reports whether congestion allows messages, given the backlog that is first in line.
func (s *Session) windowOpen(first int) bool {
	window, size := min(s.window(), s.congestion.MessageWindow()), min(first, pieceSize)
	if first <= smallBacklog {
		window = max(window, 2*MaxDatagram) * 5 / 4
	}
	messages := s.bytesInFlight - s.stateInFlight
	return s.next()-s.oldest < maxMessageSpan && window > 0 &&
		(s.bytesInFlight+size <= window || messages+size <= window/2 || messages <= smallBacklog)
}

// messagesAt returns when the next datagram of messages may leave, and the size that it waits for.
func (s *Session) messagesAt(flushing bool) (at time.Duration, size int) {
	first, _ := s.outbox.backlog()
	if !s.released || first == 0 || !s.windowOpen(first) {
		return never, 0
	}
	size = s.overhead() + min(first, pieceSize+maxPieceHead)
	at = s.affordAt(size)
	if first > smallBacklog {
		at = max(at, s.congestion.NextMessageAt())
	}
	if s.budget.MessageRoom(flushing) < size {
		at = max(at, s.budget.ClaimExpires())
	}
	return at, size
}

// sendDue sends all that is due and allowed.
func (s *Session) sendDue(flushing bool) {
	if s.phase == handshaking {
		return
	}
	for s.phase < lingering {
		at, size := s.messagesAt(flushing)
		if at > s.now {
			break
		}
		s.sendMessages(size)
	}
	if first, _ := s.outbox.backlog(); first == 0 {
		s.released = false
	}
	if s.phase == draining && s.outbox.cost == 0 {
		s.end(s.err)
	}
	if s.phase >= lingering {
		s.linger()
		return
	}
	if ping := s.pingAt() <= s.now; (ping || s.acks.due <= s.now) && s.affordAt(s.ackOnlySize()) <= s.now {
		s.sendAckOnly(ping)
	}
}

func (s *Session) sendMessages(size int) {
	room := min(MaxDatagram, s.spare())
	o := s.begin()
	s.addAck(&o, room-size)
	_, all := s.outbox.backlog()
	if s.congestion.NextMessageAt() > s.now || !s.windowOpen(all) { // only a small backlog may pass a full window
		room = min(room, size+len(o.buf)-o.header-1)
	}
	if !s.addPieces(&o, room-s.sealer.cipher.tagSize()) { // they had expired, or had arrived after all
		buffers.Put(o.array)
		return
	}
	s.finish(&o, s.remote)
}

// ackOnlySize returns the size of a packet with only an acknowledgement.
func (s *Session) ackOnlySize() int {
	if !s.budget.Active() {
		return 0 // any size is affordable
	}
	var scratch [maxAck]byte
	b, _ := s.appendAck(scratch[:0])
	return s.overhead() + len(b)
}

func (s *Session) sendAckOnly(ping bool) {
	o := s.begin()
	s.addAck(&o, maxAck)
	if ping {
		o.flags |= flagPing
		s.pingedAt = s.now
		s.pings++
	}
	s.finish(&o, s.remote)
}

// outgoing is a packet being written.
type outgoing struct {
	array  *[MaxDatagram]byte
	buf    []byte
	header int
	flags  byte
	sent   sentPacket
}

var buffers = sync.Pool{New: func() any { return new([MaxDatagram]byte) }}

func headerSize(fromClient bool) int {
	if fromClient {
		return numberSize + idSize
	}
	return numberSize
}

// overhead returns the size of an empty packet from this end.
func (s *Session) overhead() int { return headerSize(s.client()) + 1 + s.sealer.cipher.tagSize() }

func (s *Session) begin() outgoing {
	o := outgoing{array: buffers.Get().(*[MaxDatagram]byte), header: headerSize(s.client())}
	o.buf = o.array[:o.header+1]
	o.sent = sentPacket{at: s.now, confirmed: s.acks.taken.top, firstRef: s.firstRef + int64(s.refs.Len())}
	if s.client() {
		binary.BigEndian.PutUint32(o.buf[numberSize:], s.id)
	}
	return o
}

func (s *Session) appendAck(b []byte) (_ []byte, flags byte) {
	b, flags = s.acks.append(b, s.now)
	if s.acks.stampOwed {
		stamp := s.wall.Round(0).Sub(s.epoch.Round(0)) // the wall clock, which is what the game reads
		b, flags = binary.AppendVarint(b, int64(stamp/stampUnit)), flags|flagStamp
	}
	return b, flags
}

// addAck adds an acknowledgement, if one is worth sending and takes no more than room.
func (s *Session) addAck(o *outgoing, room int) {
	if !s.acks.shouldPiggyback(s.now) {
		return
	}
	if b, flags := s.appendAck(o.buf); len(b)-len(o.buf) <= room {
		o.buf, o.flags, o.sent.hasAck = b, o.flags|flags, true
	}
}

// addPieces adds messages until the packet is end bytes long, and reports whether any fitted.
func (s *Session) addPieces(o *outgoing, end int) bool {
	w := pieceWriter{buf: o.buf, end: end, now: s.now, refs: &s.refs}
	s.outbox.fill(&w, controlLevel)
	if len(w.buf) == len(o.buf) {
		return false
	}
	o.buf, o.sent.refs = w.buf, uint16(w.reliable)
	o.flags |= flagPieces
	return true
}

func (s *Session) finish(o *outgoing, to netip.AddrPort) {
	if s.client() && s.phase < lingering {
		if due, _ := s.clock.nextRequest(s.keepAlive); s.now >= due {
			o.flags |= flagWantStamp
			s.clock.requests++
			s.clock.requestedAt = s.now
		}
	}
	p := &o.sent
	p.urgent = p.refs > 0 || o.flags&(flagPing|flagWantStamp|flagState) != 0
	if p.urgent || o.flags&flagPieces != 0 {
		p.status = outstanding
	}
	if p.hasAck {
		s.acks.sent(s.now)
		s.ackIsUrgent = false
	}
	p.payload = o.flags&(flagPieces|flagState) != 0
	if p.payload {
		s.busyAt, s.payloadAt, s.payloadGap = s.now, s.now, s.now-s.payloadAt
	}
	o.buf[o.header] = o.flags
	datagram := s.sealer.seal(o.buf, o.header, s.next())
	p.size = uint16(len(datagram))
	s.onPacketSent(*p)
	s.budget.Spend(len(datagram), int(p.stateSize))
	s.Transmit(to, datagram)
	buffers.Put(o.array)
}

// Transmit sends a datagram as it is, and counts it.
func (s *Session) Transmit(to netip.AddrPort, datagram []byte) {
	s.stats.PacketsSent++
	s.stats.BytesSent += uint64(len(datagram))
	s.config.Send(to, datagram)
}

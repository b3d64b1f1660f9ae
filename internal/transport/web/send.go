package web

import (
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/transport"
)

func (s *session) send(now time.Time, data []byte, how transport.Delivery) error {
	if s.reason != nil {
		return s.reason
	}
	if err := outbox.Check(len(data), s.maxMessage, how); err != nil {
		return err
	}
	if err := outbox.CheckRoom(s.queuedCost()+len(data)+outbox.Overhead, s.maxMessage+queueSlack); err != nil {
		return err
	}
	if !s.queueUnreliable(now, data, how) {
		s.messages.Push(data, how)
	}
	return nil
}

// queuedCost returns what all the messages that wait to be sent count for.
func (s *session) queuedCost() int {
	if s.datagrams != nil {
		return s.messages.Cost() + s.datagrams.messages.Cost()
	}
	return s.messages.Cost()
}

// stateCosts returns the bytes that each state packet takes beyond its own, the bytes of those that wait to be
// sent, and how many may yet need a notice.
func (s *session) stateCosts() (header, waiting, unsettled int) {
	if d := s.datagrams; d != nil {
		return datagramOverhead, d.waitingBytes, int(d.next() - d.unsettled)
	}
	return stateHeader, len(s.states), len(s.awaitingNotice)
}

// stalled reports whether the acks of state have stopped. A stream that waits for a resend does not stall datagrams.
func (s *session) stalled(now time.Time) bool {
	if d := s.datagrams; d != nil {
		return d.awaitsAck && s.since(now)-d.progressAt > max(minStall, 3*s.probeTimeout())
	}
	return s.window.stalled(s.since(now))
}

// sendState queues a state packet. One for which there is no room is reported Lost at once, since it
// would be stale by the time that it left.
func (s *session) sendState(now time.Time, data []byte) (uint64, error) {
	header, _, unsettled := s.stateCosts()
	switch {
	case s.reason != nil:
		return 0, s.reason
	case len(data) > transport.MaxState:
		return 0, fmt.Errorf("%w: %d bytes of state, and the limit is %d", transport.ErrTooLarge, len(data), transport.MaxState)
	case unsettled+s.unreadNotices >= maxNotices:
		return 0, fmt.Errorf("%w: %d notices are owed or unread", transport.ErrQueueFull, maxNotices)
	}
	goes := s.stateRoom(now) > 0 || header+len(data) <= s.promised
	s.promised = max(s.promised-header-len(data), 0)
	if s.datagrams != nil {
		return s.queueStateDatagram(now, data, goes), nil
	}
	s.seq++
	s.awaitingNotice = append(s.awaitingNotice, goes)
	if !goes {
		if s.open { // Connected comes first
			s.notify(now, 0)
		}
		return s.seq, nil
	}
	s.states = appendHeader(s.states, frameState, 4+len(data))
	s.states = append(wire.AppendUint32(s.states, uint32(s.seq-s.queuedSeq)), data...)
	s.queuedSeq = s.seq
	s.window.used[forState] += stateHeader + len(data)
	s.budget.Spend(stateHeader+len(data), stateHeader+len(data))
	return s.seq, nil
}

func (s *session) stateRoom(now time.Time) int {
	if s.reason != nil || s.peerBehind || s.stalled(now) {
		return 0
	}
	s.budget.Advance(s.since(now))
	s.granted = 0
	// The controller has yet to be told of the state that waits for the next packet.
	_, waiting, _ := s.stateCosts()
	room := s.window.congestion.StateRoom(s.since(now), s.window.room(forState)+waiting, s.window.used[forState]) - waiting
	return min(room, s.budget.StateRoom(s.queuedCost()))
}

func (s *session) allowance(now time.Time) int {
	header, _, _ := s.stateCosts()
	packet := header + transport.MaxState
	room := max(s.stateRoom(now), 0)
	s.promised = room
	return room/packet*transport.MaxState + max(room%packet-header, 0)
}

// messageRoom returns what the window and the budget each leave for messages. A closing end has no
// more state to protect, and leaves the pace to TCP.
func (s *session) messageRoom(now time.Time) (window, limit int) {
	if s.unreliableFits(now) && s.unreliableHasTurn() {
		return s.messageWindow(), 0
	}
	return s.messageWindow(), s.messageTokens(s.messages.Cost())
}

// messageTokens returns what the budget leaves for messages that cost so much.
func (s *session) messageTokens(cost int) int {
	tokens := min(max(s.budget.MessageRoom(false), s.granted), s.budget.Tokens())
	if tokens < min(cost, transport.MaxState+stateHeader) {
		return 0 // the bucket fills first, or state's allowance would never reach a full packet
	}
	return tokens
}

func (s *session) messageWindow() int {
	if s.reason != nil {
		return maxPacket
	}
	window := s.window.room(forMessages)
	// However small the window, a large message keeps moving and an input does not wait.
	used := s.window.used[forMessages]
	if s.datagrams != nil {
		used -= s.datagrams.messageBytes
	}
	if used == 0 || s.messages.Bytes() <= minPiece && used < 2*transport.MaxState {
		window = max(window, minPiece)
	}
	return window
}

// pacedAt returns when pacing lets the next packet of a queue's messages leave. A small backlog, such as an
// input, does not wait.
func (s *session) pacedAt(q *outbox.Queue) time.Time {
	if s.reason != nil || q.Bytes() <= minPiece {
		return s.epoch
	}
	return s.epoch.Add(s.window.congestion.NextMessageAt())
}

// flush ends a tick. The writer runs later, so the tokens that messages may now spend are noted for it.
func (s *session) flush(now time.Time) {
	s.budget.Advance(s.since(now))
	s.granted, s.promised = s.budget.MessageRoom(true), 0
	if d := s.datagrams; d != nil && s.client && !d.arrivals.ackBy.IsZero() {
		d.arrivals.ackBy = now // so that the server's notices are not a tick late
	}
}

// due returns when nextPacket should next be called, or false if never. Pings and pongs, like acks,
// wait a little for a packet to carry them.
func (s *session) due(now time.Time) (time.Time, bool) {
	if !s.open || s.closeSent || s.ended {
		return time.Time{}, false
	}
	due := s.nextPing.Add(ackDelay)
	sooner := func(t time.Time) {
		if t.Before(due) {
			due = t
		}
	}
	if !s.ackBy.IsZero() {
		sooner(s.ackBy)
	}
	if !s.pinged.IsZero() {
		sooner(s.pinged.Add(replyDelay))
	}
	if window, limit := s.messageRoom(now); !s.messages.Empty() && window >= minPiece {
		if limit > 0 {
			sooner(s.pacedAt(&s.messages))
		} else {
			sooner(now.Add(limitPoll))
		}
	}
	if len(s.states) > 0 || s.unloadOwed || s.reason != nil && s.messages.Empty() {
		return now, true
	}
	if s.reason != nil {
		sooner(s.closeBy)
	}
	return due, true
}

// nextPacket fills buf, which must be empty, with the next packet. It stays empty if none is due.
func (s *session) nextPacket(now time.Time, buf []byte) []byte {
	s.budget.Advance(s.since(now))
	if due, ok := s.due(now); !ok || due.After(now) {
		return buf
	}
	s.sent++
	f := sentPacket{number: s.sent, at: s.since(now)}
	pinging := !s.pingSent.IsZero()
	buf = s.appendControl(now, buf)
	buf = s.appendStates(buf, &f)
	if s.reason != nil && !now.Before(s.closeBy) {
		s.messages = outbox.Queue{} // out of time
	}
	if !s.pacedAt(&s.messages).After(now) {
		buf = s.appendMessages(now, buf, &f)
	}
	if s.reason != nil && len(s.states) == 0 && s.messages.Empty() && len(buf)+maxCloseFrame <= maxPacket {
		buf, s.closeSent = appendClose(buf, s.reason), true
	}

	data := f.bytes[forState] + f.bytes[forMessages]
	f.seq = s.sentSeq
	f.stamp = s.window.congestion.OnSent(f.at, s.wireSize(len(buf), s.client), f.bytes[forState], s.window.inFlight())
	if data > 0 {
		s.window.packets.Push(f)
	}
	if !pinging && !s.pingSent.IsZero() {
		s.pingStamp, s.pingAlone = f.stamp, data == 0
	}
	s.budget.Spend(s.wireSize(len(buf), s.client)-data, 0)
	s.countSent(buf)
	return buf
}

func (s *session) appendControl(now time.Time, buf []byte) []byte {
	keepAlive := !now.Before(s.nextPing)
	if keepAlive {
		s.nextPing = now.Add(s.keepAlive())
		if s.client && s.pongCount < syncSamples {
			s.nextPing = now.Add(min(syncEvery, s.keepAlive()))
		}
	}
	// While a ping has no answer, an ack keeps the connection alive in its place.
	if !s.ackBy.IsZero() || keepAlive && !s.pingSent.IsZero() {
		buf = wire.AppendUint32(appendHeader(buf, frameAck, ackSize), s.received)
		buf = append(appendHeld(buf, now.Sub(s.arrived)), 0)
		if s.behind {
			buf[len(buf)-1] = 1
		}
		s.ackBy, s.unacked = time.Time{}, 0
	}
	if keepAlive && s.pingSent.IsZero() {
		buf = appendHeader(buf, framePing, 0)
		s.pingSent = now
	}
	if !s.pinged.IsZero() {
		buf = appendPong(buf, framePong, s.wallClock(now), now.Sub(s.pinged))
		s.pinged = time.Time{}
	}
	if s.unloadOwed {
		buf, s.unloadOwed = appendHeader(buf, frameUnload, 0), false
	}
	return buf
}

func (s *session) appendStates(buf []byte, f *sentPacket) []byte {
	n := 0
	for n < len(s.states) {
		size := frameHeader + int(wire.Uint16(s.states[n+1:]))
		if n > 0 && len(buf)+n+size > s.window.packetSize() {
			break
		}
		s.sentSeq += uint64(wire.Uint32(s.states[n+frameHeader:]))
		n += size
	}
	buf, f.bytes[forState] = append(buf, s.states[:n]...), n
	if n == len(s.states) {
		s.states = s.states[:0]
	} else {
		s.states = s.states[n:]
	}
	return buf
}

func (s *session) appendMessages(now time.Time, buf []byte, f *sentPacket) []byte {
	for !s.messages.Empty() {
		window, limit := s.messageRoom(now)
		room := min(window, s.window.packetSize()-len(buf))
		if room < minPiece || limit == 0 {
			break
		}
		piece, kind := s.messages.Next(min(min(room, limit)-messageHeader, maxPiece)), framePart
		if piece.Last {
			kind = frameMessage
		}
		buf = append(appendDelivery(appendHeader(buf, kind, 2+len(piece.Data)), piece.How), piece.Data...)
		size := messageHeader + len(piece.Data)
		f.bytes[forMessages] += size
		f.payload += len(piece.Data)
		s.inFlight += len(piece.Data)
		s.window.used[forMessages] += size
		s.budget.Spend(size, 0)
		s.granted -= size
	}
	if s.datagrams != nil && f.bytes[forMessages] > 0 {
		s.datagrams.hadTurn = false
	}
	return buf
}

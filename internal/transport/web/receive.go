package web

import (
	"bytes"
	"time"

	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/transport"
)

// welcome takes in the server's answer to a hello that went at the time asked.
func (s *session) welcome(now, asked time.Time, packet []byte) {
	if s.ended {
		return
	}
	s.countReceived(packet)
	kind, body, rest, err := cutFrame(packet)
	switch {
	case err != nil:
		s.end(now, err)
	case kind == frameClose:
		s.end(now, reason.Parse(body))
	case kind != frameWelcome || len(rest) > 0:
		s.end(now, violation("the server's first packet is not a welcome"))
	default:
		s.start(now)
		s.pingSent = asked
		if err := s.receivePong(now, body); err != nil {
			s.abort(now, err)
		}
	}
}

// receive takes in a packet, and returns how many frames it read.
func (s *session) receive(now time.Time, packet []byte) (frames int) {
	if s.ended {
		return 0
	}
	s.countReceived(packet)
	s.receivedAt = now
	size, data := len(packet), false
	for frames == 0 || len(packet) > 0 && !s.ended {
		frames++
		kind, body, rest, err := cutFrame(packet)
		if err == nil {
			err = s.receiveFrame(now, kind, body)
		}
		if err != nil {
			s.reject(now, err)
			return frames
		}
		packet, data = rest, data || kind >= frameState
	}
	if s.reason != nil {
		return frames // its data was dropped, so it must not be acknowledged
	}
	s.received++
	if data {
		s.arrived = now
		s.unacked += size
		if s.unacked >= ackBytes {
			s.ackBy = now
		} else if s.ackBy.IsZero() {
			s.ackBy = now.Add(replyDelay)
		}
	}
	return frames
}

func (s *session) reject(now time.Time, err error) {
	s.stats.Rejected++
	s.abort(now, err)
}

func (s *session) receiveFrame(now time.Time, kind byte, body []byte) error {
	switch {
	case kind == frameClose:
		s.end(now, reason.Parse(body))
	case kind == frameAck:
		return s.receiveAck(now, body)
	case s.reason != nil: // a closing end ignores all other frames
	case kind == frameUnload && s.client:
		return violation("only a client sends an unload")
	case kind == frameUnload:
		s.unloading = true
	case kind == framePing:
		s.pinged = now
	case kind == framePong:
		return s.receivePong(now, body)
	case kind == frameState && s.datagrams != nil:
		return violation("state on the stream of a connection that has datagrams")
	case kind == frameState:
		return s.receiveState(now, body)
	case kind == frameMessage || kind == framePart:
		return s.receivePiece(now, parseDelivery(body), body[2:], kind == frameMessage)
	default:
		return violation("a second handshake")
	}
	return nil
}

func (s *session) receivePong(now time.Time, body []byte) error {
	stamp := wire.Uint64(body)
	switch {
	case s.pingSent.IsZero():
		return violation("a pong answers no ping")
	case s.client && stamp >= 1<<53:
		return violation("the server's clock is out of range")
	}
	held := min(parseHeld(body[8:]), now.Sub(s.pingSent))
	rtt := now.Sub(s.pingSent) - held
	s.pingSent = time.Time{}
	s.window.updateRTT(rtt)
	if s.pingAlone { // no ack will measure this packet
		s.window.congestion.OnSample(s.since(now), s.since(now)-rtt-held, held, s.pingStamp)
	}
	if s.client {
		s.clock.Sample(s.since(now)-rtt, s.since(now), time.UnixMicro(int64(stamp)).Sub(s.clock.Base), 0)
		s.pongCount++
	}
	return nil
}

func (s *session) receiveAck(now time.Time, body []byte) error {
	number := wire.Uint32(body)
	if int32(number-s.sent) > 0 {
		return violation("an ack of packet %d, which was not sent", number)
	}
	s.peerBehind = body[8] != 0
	if acked, ok := s.window.acknowledge(s.since(now), number, parseHeld(body[4:])); ok {
		s.inFlight -= acked.payload
		s.notify(now, acked.seq)
	}
	return nil
}

func (s *session) receiveState(now time.Time, body []byte) error {
	step := uint64(wire.Uint32(body))
	if step == 0 || s.peerSeq+step >= 1<<53 {
		return violation("a state packet's number does not rise, or is out of range")
	}
	s.peerSeq += step
	s.deliverState(now, s.peerSeq, bytes.Clone(body[4:]))
	return nil
}

func (s *session) deliverState(now time.Time, seq uint64, data []byte) {
	s.deliver(transport.Event{Kind: transport.State, Seq: seq, Data: data, Time: now})
	s.behind = s.behind || now.Sub(s.events[0].Time) > behindAfter
}

func (s *session) receivePiece(now time.Time, how transport.Delivery, piece []byte, last bool) error {
	before := s.parts[how]
	if err := outbox.Check(len(before)+len(piece), s.maxMessage, how); err != nil {
		return violation("%v", err)
	}
	if s.partBytes+len(piece) > s.maxMessage+queueSlack {
		return violation("unfinished messages take more than %d bytes", s.maxMessage+queueSlack)
	}
	data := append(before, piece...) //nolint:gocritic // data replaces before, in the map or as an event
	if last {
		delete(s.parts, how)
		s.partBytes -= len(before)
		if s.inSequence(how) {
			s.deliver(transport.Event{Kind: transport.Message, Delivery: how, Data: data, Time: now})
		}
		return nil
	}
	if s.parts == nil {
		s.parts = map[transport.Delivery][]byte{}
	}
	s.parts[how] = data
	s.partBytes += len(piece)
	return nil
}

func (s *session) deliver(e transport.Event) {
	s.unread += len(e.Data) + outbox.Overhead
	s.events = append(s.events, e)
}

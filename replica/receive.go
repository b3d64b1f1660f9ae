package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/transport"
)

// These keep a peer that floods from stalling the tick. The rest of its messages wait their turn.
const (
	maxMessagesPerTick = 1024
	maxOpenedPerTick   = 256 << 10 // bytes of values, which may have been a thousandth of that deflated
)

// Receive begins a tick. It runs the functions given to Do, lets peers join and leave, and calls
// the handlers of their events, calls and inputs.
func (m *Manager) Receive(now time.Time) {
	if m.alone {
		m.rooms.Receive(now)
	}
	arrivals, jobs := m.inbox.take()
	for _, job := range jobs {
		if job.moved != nil {
			m.arrive(*job.moved, now)
		} else {
			job.do()
		}
	}
	for _, a := range arrivals {
		m.arrive(a, now)
	}
	closed := m.closed.Load()
	for _, p := range m.peers {
		if closed {
			p.end(transport.ErrShutdown)
		}
		if !p.left {
			m.listen(p, now)
		}
	}
	if closed {
		m.runMoves() // to fail them, since there may be no further Send
	}
	if slices.ContainsFunc(m.peers, func(p *Peer) bool { return p.left }) {
		// A copy, since a loop over Peers may be under way.
		m.peers = slices.DeleteFunc(slices.Clone(m.peers), func(p *Peer) bool { return p.left })
	}
}

func (m *Manager) listen(p *Peer, now time.Time) {
	p.link.now, p.link.opened = now, 0
	for messages := 0; p.Connected() && messages < maxMessagesPerTick && p.link.opened < maxOpenedPerTick; {
		event, ok := p.link.conn.Receive()
		if !ok {
			break
		}
		switch event.Kind {
		case transport.Delivered, transport.Lost:
			if p.feed != nil {
				p.feed.Notice(event.Seq, event.Kind == transport.Delivered)
			}
		case transport.Message:
			messages++
			if err := m.hear(p, event.Data); err != nil {
				p.end(offence(err))
			}
		case transport.State:
			p.end(fmt.Errorf("%w: a client sent state", transport.ErrProtocol))
		case transport.Closed:
			m.dropped(p, event.Err, now)
		}
	}
	if p.Connected() {
		p.link.expireCalls()
		m.applyInputs(p)
	}
	if !p.awayUntil.IsZero() && now.After(p.awayUntil) {
		p.end(transport.ErrTimeout)
	}
	if p.ending != nil {
		m.rooms.end(p.session, p.ending)
		m.leave(p, p.ending)
	}
}

// hear acts on one message. An error is the peer's fault.
func (m *Manager) hear(p *Peer, data []byte) error {
	message, err := wire.Parse(data)
	if err != nil {
		return err
	}
	thisStay := message.Number == p.session.stay
	switch message.Kind {
	case wire.KindLoaded:
		if thisStay && p.feed == nil {
			m.loaded(p)
		}
	case wire.KindGotBulk:
		if thisStay && (p.feed == nil || !p.feed.ConfirmBulk()) {
			return fmt.Errorf("it confirmed state that was not sent")
		}
	case wire.KindInput:
		if p.feed != nil {
			return p.inputs.Add(message.Number, message.Body)
		}
	case wire.KindWrite:
		return m.hearWrite(p, &message)
	case wire.KindEvent, wire.KindCall:
		return m.hearTalk(p, &message)
	case wire.KindReply:
		return p.link.hearReply(&message)
	default:
		return fmt.Errorf("message of unknown kind %d", message.Kind)
	}
	return nil
}

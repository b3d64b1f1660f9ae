package server

import (
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/transport"
)

// Relay takes the events of one type that must not wait for a slow tick, as voice must not. They are no
// part of the session's stream, and the Relay enforces their size and their rate.
type Relay interface {
	// Handle takes an event, whose body is valid until it returns. An error means that the peer broke the
	// protocol.
	Handle(p *Peer, body []byte, now time.Time) error
	// Forward is called once the events that had arrived have been handled: at the end of Receive, where inTick
	// is set, and in RelayNow.
	Forward(now time.Time, inTick bool)
}

// relaying is a room's Relay, if it has one.
type relaying struct {
	Relay
	index   uint64 // of its event
	maxWait time.Duration
}

// SetRelay gives the room its one Relay, which a loop should run at least every maxWait.
func (r *Room) SetRelay(t *rpc.Type, relay Relay, maxWait time.Duration) {
	r.world.Store.Check(t.Schema, t.Name)
	if r.relay.Relay != nil {
		panic(fmt.Sprintf("reckon: room %q already serves %q: call Serve only once", r.name, t.Name))
	}
	r.relay = relaying{relay, uint64(t.Index), maxWait}
}

// RelayTimes returns how long after the start of a tick a loop should call RelayNow. That is never, if
// the room has no Relay or ticks often enough.
func (r *Room) RelayTimes() (offsets []time.Duration) {
	if r.relay.Relay == nil {
		return nil
	}
	dt := r.world.Interval()
	parts := (dt + r.relay.maxWait - 1) / r.relay.maxWait
	for i := time.Duration(1); i < parts; i++ {
		offsets = append(offsets, dt*i/parts)
	}
	return offsets
}

// RelayNow runs the Relay between two ticks. All else that has arrived waits for the next Receive.
func (r *Room) RelayNow(now time.Time) {
	r.guard.Enter("Relay")
	defer r.guard.Leave()
	for _, p := range r.peers {
		if p.usesRelay {
			p.readAhead(now)
		}
	}
	r.relay.Forward(now, false)
	r.flushRelayed(now)
}

// flushRelayed sends what the Relay has queued, in batches and on the workers where Send would.
func (r *Room) flushRelayed(now time.Time) {
	var batched []*Peer
	for _, p := range r.peers {
		switch {
		case !p.unflushed || !p.Connected():
		case p.deliversInWorker():
			batched = append(batched, p)
		default:
			p.link.Conn.Flush(now)
		}
		p.unflushed = false
	}
	if len(batched) == 0 {
		return
	}
	v, workers := &r.viewers, max(min(r.server.config.Workers, len(batched)/peersPerWorker), 1)
	v.prepare(workers)
	v.pool.Run(workers, (len(batched)+batchSize-1)/batchSize, func(worker, task int) {
		datagrams := &v.senders[worker].batch
		for _, p := range batched[task*batchSize : min((task+1)*batchSize, len(batched))] {
			p.link.Conn.(batch.Conn).Hold(datagrams)
			p.link.Conn.Flush(now)
		}
		datagrams.Send()
	})
}

// readAhead gives the Relay the peer's events, and keeps whatever else has arrived among them.
func (p *Peer) readAhead(now time.Time) {
	conn, ahead := p.link.Conn, &p.session.ReadAhead
	p.link.BodyBytes = 0
	for range maxMessagesPerTick {
		if !p.Connected() || !ahead.HasRoom(conn) || p.link.BodyBytes >= maxBodyBytesPerTick {
			return
		}
		event, ok := conn.Receive()
		if !ok {
			return
		}
		message, err := wire.Parse(event.Data)
		if event.Kind != transport.Message || err != nil || !p.room.relay.takes(&message) {
			ahead.Keep(conn, event)
		} else if err := p.handleRelayed(&message, now); err != nil {
			p.end(rpc.ProtocolError(err))
		}
	}
}

func (r *relaying) takes(message *wire.Message) bool {
	return r.Relay != nil && message.Untimed() && message.Index == r.index
}

func (p *Peer) handleRelayed(message *wire.Message, now time.Time) error {
	p.usesRelay = true
	p.link.BodyBytes += len(message.Body)
	return p.room.relay.Handle(p, message.Body, now)
}

// SendRelayed sends the peer one of the Relay's events, which its client handles on arrival. It leaves at
// the end of Send or of RelayNow.
func (p *Peer) SendRelayed(body []byte, how transport.Delivery) error {
	p.unflushed = true
	return p.link.Send(wire.Message{Kind: wire.KindEvent, Index: p.room.relay.index, Unreliable: true, Body: body}, how)
}

package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/transport"
)

// These keep a peer that floods from stalling the tick. The rest of its messages wait their turn.
const (
	maxMessagesPerTick  = 1024
	maxBodyBytesPerTick = 256 << 10 // counted once inflated, since DEFLATE can shrink a value a thousandfold
)

// maxLastEventsWait is how long a peer stays after its client has closed, while its last events wait for
// their MaxRate.
const maxLastEventsWait = 10 * time.Second

// longStall is how late a tick must be for the room to count as having stood still.
const longStall = 150 * time.Millisecond

// Receive begins a tick. It empties the inbox, lets peers join and leave, and calls the handlers of
// their events, calls and inputs.
func (r *Room) Receive(now time.Time) {
	r.guard.Enter("Receive")
	defer r.guard.Leave()
	r.world.NextPhase()
	defer r.world.NextPhase()
	r.pace.received = true
	r.setNow(now)
	if r.standalone {
		r.server.Receive(now)
	}
	jobs, joins := r.inbox.Take()
	for _, job := range jobs {
		if job.Arrival != nil {
			r.arrive(*job.Arrival, now)
		}
		if job.Do != nil {
			job.Do()
		}
	}
	for _, a := range joins {
		r.arrive(a, now)
	}
	closed := r.Closed()
	peers := r.peers
	for i, p := range peers {
		upcoming(peers[i+1:]).prefetchToReceive()
		if closed {
			p.end(transport.ErrShutdown)
		}
		if !p.left {
			p.receive(now)
		}
	}
	if r.scene.types != nil {
		r.scene.stepRest()
	}
	r.answerKicked(now)
	if r.relay.Relay != nil {
		r.relay.Forward(now, true)
	}
	if closed {
		r.runMoves() // This fails them. There may be no further Send to do so.
	}
	if slices.ContainsFunc(r.peers, func(p *Peer) bool { return p.left }) {
		// The slice is copied, since a loop over Peers may be under way.
		r.peers = slices.DeleteFunc(slices.Clone(r.peers), func(p *Peer) bool { return p.left })
	}
}

// receive handles what has come from one peer since the last tick.
func (p *Peer) receive(now time.Time) {
	stalled := !p.link.Now.IsZero() && now.Sub(p.link.Now) > p.room.world.Interval()+longStall
	if stalled {
		p.stalledAt = now
	}
	p.link.Now, p.link.BodyBytes = now, 0
	if p.pending != nil {
		p.pending.Expire(now)
	}
	messages := 0
	hasTime := func() bool { return messages < maxMessagesPerTick && p.link.BodyBytes < maxBodyBytesPerTick }
	for p.present() && hasTime() && p.takeFromBacklog() {
		messages++
	}
	for p.Connected() && hasTime() {
		event, ok := p.session.ReadAhead.Receive(p.link.Conn)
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
			if err := p.handleMessage(event.Data); err != nil {
				p.end(rpc.ProtocolError(err))
			}
		case transport.State:
			p.end(fmt.Errorf("%w: a client sent state", transport.ErrProtocol))
		case transport.Closed:
			p.handleClosed(event.Err, now)
		}
	}
	p.playWrites(stalled || !p.Connected())
	if p.present() {
		p.link.ExpireCalls()
	}
	if p.Connected() {
		p.room.inputs.apply(p)
	}
	if !p.awayUntil.IsZero() && now.After(p.awayUntil) {
		p.end(transport.ErrTimeout)
	}
	if p.closedBy != nil && (p.session.Backlog.First() == nil || now.Sub(p.closedAt) > maxLastEventsWait) {
		p.end(p.closedBy)
	}
	if p.ending != nil {
		p.endSession(now)
		p.leave(p.ending)
	}
}

// handleMessage acts on one message. An error means that the peer broke the protocol.
func (p *Peer) handleMessage(data []byte) error {
	message, err := wire.Parse(data)
	if err != nil {
		return err
	}
	thisEpoch := message.Number == p.session.Epoch
	switch message.Kind {
	case wire.KindLoaded:
		if thisEpoch && p.feed == nil {
			p.handleLoaded()
		}
	case wire.KindGotBulk:
		if thisEpoch && (p.feed == nil || !p.feed.ConfirmBulk()) {
			return errors.New("it confirmed state that was not sent")
		}
	case wire.KindInput:
		if p.feed != nil {
			return p.inputs.Add(message.Number, message.Body)
		}
	case wire.KindPredicts:
		return p.handlePredicts(message.Body)
	case wire.KindWrite:
		return p.handleWrite(&message)
	case wire.KindEvent, wire.KindCall, wire.KindReply:
		return p.receiveRPC(&message)
	case wire.KindAck:
		p.session.Stream.HandleAck(message.Number)
	default:
		return fmt.Errorf("message of unknown kind %d", message.Kind)
	}
	return nil
}

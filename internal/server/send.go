package server

import (
	"errors"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/transport"
)

// bulkDelivery has a channel of its own, so that a large value holds up no event.
var bulkDelivery = transport.Delivery{Channel: 1, Priority: transport.Low}

// retimeFor is for how long after a stall clients are told every tick, to set their clocks by.
const retimeFor = time.Second

// Send ends a tick. It finds what changed in the game's structs, and sends each peer its part.
func (r *Room) Send(now time.Time) {
	r.guard.Enter("Send")
	defer r.guard.Leave()
	r.setNow(now)
	r.pace.tick(now, &r.server.config)
	r.runMoves()
	r.world.Capture()
	for _, event := range r.entityEvents.events {
		r.world.Mention(event.entity, !event.message.Unreliable)
	}
	r.viewers.collectViewers(r.peers, r.world)
	r.viewers.send(now, r.server.config.Workers)
	for _, p := range r.peers {
		if p.feed == nil && p.present() {
			r.entityEvents.sendByRule(p)
			p.endOnError(p.session.Stream.Flush(now))
			p.link.Conn.Flush(now)
		}
	}
	r.observers.tick(now, r.entityEvents.events)
	r.viewers.finishTick(r.world)
	r.entityEvents.reset()
	r.world.EndTick()
}

// measureLink returns what the peer's connection can carry. A transport that does not estimate its
// rate still has the budget for one, and the feed learns the rest from the allowance.
func (p *Peer) measureLink(now time.Time) feed.Link {
	conn := p.link.Conn
	link := feed.Link{Allowance: conn.Allowance(now), Budget: p.session.Budget}
	link.Retimed = now.Sub(p.stalledAt) < retimeFor
	if estimator, ok := conn.(transport.RateEstimator); ok {
		link.Rate, link.Estimates = estimator.SendRate(now), true
	}
	if link.Rate != 0 || link.Budget != 0 {
		link.Sent = conn.Stats().BytesSent
	}
	return link
}

// closeFeed stops the peer's state, until it has loaded again.
func (p *Peer) closeFeed() {
	if p.feed != nil {
		p.room.entityEvents.beforeFeedCloses(p)
		p.feed.Close()
		p.feed, p.awaited = nil, nil
	}
}

// sender is a worker's working memory for deliver.
type sender struct {
	batch  batch.Batch // what deliver leaves here waits until the worker sends it
	events []int
}

// deliversInWorker reports whether any worker may call measureLink and deliver. The other connections
// may run the game's code, as a Hook does, or a simulation that depends on the order of the calls.
func (p *Peer) deliversInWorker() bool {
	_, ok := p.link.Conn.(batch.Conn)
	return ok
}

// deliver hands the transport all that a peer gets this tick. It changes nothing that peers share.
func (p *Peer) deliver(now time.Time, s *sender) {
	if conn, ok := p.link.Conn.(batch.Conn); ok {
		conn.Hold(&s.batch)
	}
	p.room.entityEvents.send(p, &s.events)
	p.endOnError(p.session.Stream.Flush(now))
	p.sendOverrides()
	if !p.synced && p.feed.Synced() {
		p.synced = true
		p.sendReliable(wire.Message{Kind: wire.KindSynced, Tick: uint64(p.room.world.Tick)})
	}
	seq, err := p.feed.Send(now, p.link.Conn, func(packet []byte) error {
		return explainTooLarge("an entity's state", p.link.Send(wire.Message{Kind: wire.KindBulk, Number: p.session.Epoch, Body: packet}, bulkDelivery))
	})
	p.session.LastSeq = max(p.session.LastSeq, seq)
	if errors.Is(err, feed.ErrNoAcks) {
		err = rpc.ProtocolError(err)
	}
	p.endOnError(err)
	p.link.Conn.Flush(now)
}

package server

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// From says where an event, a call or a write came from.
type From struct {
	Peer   *Peer
	Entity netid.ID // which Peer owns, or None
	Tick   int64
}

// ErrManyCallees is the error of a call that is addressed to more than one peer.
var ErrManyCallees = errors.New("a call cannot go to many peers: send it to one Peer, or use an event")

var (
	errNilPeer  = fmt.Errorf("%w: the peer is nil", session.ErrNotJoined)
	errPeerAway = fmt.Errorf("%w: the peer is disconnected, and has not resumed yet", session.ErrNotJoined)
	errPeerLeft = fmt.Errorf("%w: the peer has left", session.ErrNotJoined)
)

// Handle sets the handler of an event or a call.
func (r *Room) Handle(t *rpc.Type, h rpc.Handler[From]) {
	r.world.Store.Check(t.Schema, t.Name)
	r.handlers.Set(t, h)
}

// receiveRPC takes a peer's event, call or reply. One that is in the stream waits behind any that do.
func (p *Peer) receiveRPC(message *wire.Message) error {
	if message.HasIndex() && message.Index >= uint64(len(p.room.server.schema.Messages())) {
		return fmt.Errorf("there is no event or call number %d", message.Index)
	}
	if p.room.relay.takes(message) {
		return p.handleRelayed(message, p.link.Now)
	}
	if backlog := &p.session.Backlog; message.InStream() && (backlog.First() != nil || p.isEarly(message)) {
		return backlog.Add(*message)
	}
	return p.handleRPC(message)
}

// takeFromBacklog handles the oldest message that waits, and reports false if none may be handled yet.
func (p *Peer) takeFromBacklog() bool {
	backlog := &p.session.Backlog
	if first := backlog.First(); first == nil || p.isEarly(first) {
		return false
	}
	message := backlog.Take()
	if err := p.handleRPC(&message); err != nil {
		p.end(rpc.ProtocolError(err))
	}
	return true
}

// isEarly reports whether a message of the stream is an event that has to wait for its MaxRate.
func (p *Peer) isEarly(message *wire.Message) bool {
	t := p.room.handlers.Type(int(message.Index))
	return message.Kind == wire.KindEvent && t != nil && p.limiter(t).TokensAt(p.link.Now) < 1
}

// handleRPC checks the rate and the ownership of a peer's event or call, and dispatches it.
func (p *Peer) handleRPC(message *wire.Message) error {
	r, index := p.room, int(message.Index)
	if message.InStream() {
		p.session.Stream.Count(message)
	}
	if message.Kind == wire.KindReply {
		return p.link.HandleReply(message)
	}
	var refusal error
	if t := r.handlers.Type(index); t != nil && !p.limiter(t).AllowN(p.link.Now, 1) {
		refusal = fmt.Errorf("%q is over its MaxRate of %v a second", t.Name, t.MaxRate)
	} else if message.Entity != netid.None && r.Owner(message.Entity) != p {
		// An honest client can be late to learn that it lost an entity, so this is no protocol error.
		refusal = fmt.Errorf("the sender of %q does not own entity %v", r.server.schema.Messages()[index], message.Entity)
	} else {
		return r.handlers.Dispatch(index, From{Peer: p, Entity: message.Entity, Tick: r.Tick()}, &p.link, message)
	}
	if message.InStream() {
		p.link.Refuse(message, refusal)
	}
	return nil
}

// limiter returns what holds the player to a type's MaxRate.
func (p *Peer) limiter(t *rpc.Type) *rate.Limiter {
	s := p.session
	if s.Limiters == nil {
		s.Limiters = map[int]*rate.Limiter{}
	}
	if s.Limiters[t.Index] == nil {
		s.Limiters[t.Index] = rpc.NewLimiter(t.MaxRate)
	}
	return s.Limiters[t.Index]
}

// Post sends the peer an event or, if done is not nil, a call. p may be nil, as Owner returns it for
// an entity that has no owner.
func (p *Peer) Post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	if p == nil {
		return errNilPeer
	}
	p.room.world.Store.Check(t.Schema, t.Name)
	switch {
	case !p.present() || p.closedBy != nil:
		return errPeerLeft
	case !p.Connected() && !t.Reliable():
		return errPeerAway
	}
	message.Tick = uint64(p.room.Tick())
	return p.link.Post(t, message, done)
}

// PostInGroup sends the peer an event that goes to others too. The game cannot try that again, so a
// peer with no room for a reliable one is disconnected. It fails only if the event is too large.
func (p *Peer) PostInGroup(t *rpc.Type, message wire.Message) error {
	err := p.Post(t, message, nil)
	switch {
	case errors.Is(err, transport.ErrTooLarge):
		return err
	case errors.Is(err, transport.ErrQueueFull) && t.Reliable():
		p.end(err)
	}
	return nil // Any other failure is a session that has ended, which OnLeave reports.
}

// Broadcast sends an event to every peer.
func (r *Room) Broadcast(t *rpc.Type, message wire.Message) (err error) {
	message.Tick = uint64(r.Tick())
	r.observers.event(message)
	for _, p := range r.peers {
		err = cmp.Or(p.PostInGroup(t, message), err)
	}
	return err
}

// PostAbout queues an event for the peers that see an entity or, if done is not nil, calls its owner.
func (r *Room) PostAbout(id netid.ID, t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	message.Entity = id
	e := r.world.Get(id)
	switch {
	case e == nil:
		return fmt.Errorf("%w: %v", rpc.ErrNoEntity, id)
	case done == nil:
		r.world.Store.Check(t.Schema, t.Name)
		message.Tick = uint64(r.Tick())
		r.entityEvents.add(e, message)
		return nil
	case e.Owner == nil:
		return fmt.Errorf("entity %v has no owner to call", id)
	}
	return r.Owner(id).Post(t, message, done)
}

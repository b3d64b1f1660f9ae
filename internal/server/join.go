package server

import (
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/transport"
)

// arrive takes in a client that has connected, or what has come from another room.
func (r *Room) arrive(a session.Arrival, now time.Time) {
	r.insertMoved(a.Entities)
	s := a.Session
	if s == nil {
		return
	}
	c := r.server.sessions.Connection(s, r.inbox)
	if c.Conn == nil {
		return // the session has ended, or has moved to a room that will pick the connection up
	}
	if a.Resumes {
		if p := r.peerOf(s); p != nil && p.ending == nil && p.link.Conn != c.Conn {
			p.resume(c, now)
		}
		return
	}
	p := &Peer{Data: a.Data, room: r, session: s, link: rpc.Link{Stream: &s.Stream, Serial: &s.Serial}}
	r.peerByPlayer[&p.player] = p
	p.See(interest.All(nil))
	for i, record := range a.Entities {
		if a.Owned[i] {
			p.Own(record.ID)
		}
	}
	for _, id := range a.Reclaims {
		p.Own(id)
	}
	r.peers = append(r.peers, p)
	restarted := p.welcome(c, now)
	for _, f := range r.onJoin {
		f(p)
	}
	if restarted {
		p.reportRestart()
	}
}

func (r *Room) peerOf(s *session.Session) *Peer {
	if i := slices.IndexFunc(r.peers, func(p *Peer) bool { return p.session == s && !p.left }); i >= 0 {
		return r.peers[i]
	}
	return nil
}

// Welcome returns the parts of a welcome that describe the room, and none that describe a player.
func (r *Room) Welcome() wire.Welcome {
	description := r.server.schema.Describe()
	for i, kind := range r.world.Kinds {
		description.Types[i].Rate, description.Types[i].Predicted = kind.Tuned().Rate, kind.Predicted
	}
	return wire.Welcome{
		Room: r.name, TickRate: r.world.TickRate, Tick: r.world.Tick, Origin: r.world.IDs.Origin, Seed: r.seed, Schema: description,
	}
}

// resume carries on with a peer over a new connection.
func (p *Peer) resume(c session.Connection, now time.Time) {
	if p.welcome(c, now) {
		p.reportRestart()
	}
}

// welcome starts an epoch on c. The client drops what it holds, and is sent state again once it has
// loaded. It reports whether the session's stream had to restart.
func (p *Peer) welcome(c session.Connection, now time.Time) (restarted bool) {
	r, s := p.room, p.session
	restarted = s.BeginEpoch(c)
	p.link.Conn, p.link.Now = c.Conn, now
	p.pending, _ = c.Conn.(*session.PendingConn)
	p.closeFeed()
	p.synced, p.awayUntil, p.closedBy, p.postponedEvents, p.grants = false, time.Time{}, nil, nil, nil
	c.Conn.SetBudget(s.Budget)
	if p.pending != nil {
		return false
	}

	welcome := r.Welcome()
	s.Describe(&welcome)
	welcome.Grace = r.server.config.Grace.Seconds()
	message, err := welcome.Message()
	if err != nil {
		p.end(err)
		return restarted
	}
	p.endOnError(explainTooLarge("the schema's description", p.link.Send(message, transport.Delivery{})))
	if notice := r.lease.Notice(); notice != nil {
		p.sendReliable(wire.Message{Kind: wire.KindServers, Body: notice})
	}
	s.Stream.Rewrite(func(m wire.Message) wire.Message { return m.CarriedOver(welcome.Tick) })
	s.Stream.Attach(c.Conn)
	p.endOnError(s.Stream.Flush(now))
	return restarted
}

func (p *Peer) reportRestart() {
	for _, f := range p.room.onEventsLost {
		f(p, session.ErrRestarted)
	}
}

// Notify sends every connected client the Lease's new notice at once.
func (r *Room) Notify(now time.Time, notice []byte) {
	for p := range r.Peers() {
		if p.Connected() && p.pending == nil {
			p.sendReliable(wire.Message{Kind: wire.KindServers, Body: notice})
			p.link.Conn.Flush(now)
		}
	}
}

// handleLoaded starts to send state to a client that is ready for it.
func (p *Peer) handleLoaded() {
	r := p.room
	r.feedsMade++
	p.feed = feed.New(r.world, &p.player, p.view, r.world.IDs.Origin, r.feedsMade)
	p.feed.Traffic = p.traffic
	for _, f := range r.onLoaded {
		f(p)
	}
}

// handleClosed deals with the end of the peer's connection. The client may have resumed on another
// already, or may still do so within its grace.
func (p *Peer) handleClosed(reason error, now time.Time) {
	r := p.room
	grace, newest := r.server.config.Grace, r.server.sessions.Connection(p.session, r.inbox)
	switch {
	case newest.Conn != nil && newest.Conn != p.link.Conn:
		p.resume(newest, now)
	case grace > 0 && errors.Is(reason, transport.ErrTimeout):
		p.awayUntil = now.Add(grace)
		p.closeFeed()
		p.session.Stream.Detach()
	case p.session.Backlog.First() != nil && errors.Is(reason, transport.ErrClosed):
		p.closedBy, p.closedAt = reason, now
		p.closeFeed()
	default:
		p.ending = reason
	}
}

// leave tells the game that a peer has gone, and despawns what it still owns. Passengers stay.
func (p *Peer) leave(reason error) {
	r := p.room
	p.left = true
	p.closeFeed()
	p.link.FailCalls(reason)
	for _, f := range r.onLeave {
		f(p, reason)
	}
	for _, e := range p.passengers(p.ownedRoots()) {
		r.world.Detach(e)
	}
	for id := range p.Owned() {
		r.Despawn(id)
	}
	r.world.ForgetDetails(&p.player)
	delete(r.peerByPlayer, &p.player)
}

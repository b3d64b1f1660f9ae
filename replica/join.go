package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/feed"
	"github.com/reckon/reckon/internal/pack"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport"
)

// arrive takes in what came from the door or from another room.
func (m *Manager) arrive(a arrival, now time.Time) {
	m.unpack(a.entities)
	s := a.session
	if s == nil {
		return
	}
	conn := m.rooms.connOf(s, m)
	if a.resumes {
		// If the session has since moved, its next room picks the connection up.
		if p := m.peerOf(s); conn != nil && p != nil && p.ending == nil && p.link.conn != conn {
			m.welcome(p, conn, now)
		}
		return
	}
	if conn == nil {
		return
	}
	p := &Peer{Data: a.data, m: m, session: s}
	p.player.Peer = p
	p.See(scope.Everything())
	for i, record := range a.entities {
		if a.owned[i] {
			p.Own(record.ID)
		}
	}
	for _, id := range a.reclaims {
		p.Own(id)
	}
	m.peers = append(m.peers, p)
	m.welcome(p, conn, now)
	for _, f := range m.onJoin {
		f(p)
	}
}

func (m *Manager) peerOf(s *session) *Peer {
	if i := slices.IndexFunc(m.peers, func(p *Peer) bool { return p.session == s && !p.left }); i >= 0 {
		return m.peers[i]
	}
	return nil
}

// welcome starts a stay: the client drops what it holds, and is sent state again once it has loaded.
func (m *Manager) welcome(p *Peer, conn transport.Conn, now time.Time) {
	s := p.session
	if s.stay++; s.welcomed != conn {
		s.welcomed, s.lastSeq = conn, 0
	}
	// What was sent to a player on its way here follows the welcome, and so its calls still stand.
	before, calls := p.link.conn, p.link.pending
	if _, awaited := before.(*absent); !awaited {
		p.link.failCalls(ErrNotJoined)
		calls = nil
	}
	p.link = link{conn: conn, serial: &s.serial, now: now, pending: calls}
	p.feed, p.synced, p.awayUntil, p.unheard, p.grants = nil, false, time.Time{}, nil, nil
	conn.SetBudget(s.budget)
	if _, awaited := conn.(*absent); awaited {
		return
	}

	description := m.rooms.schema.Describe()
	for i, kind := range m.world.Kinds {
		description.Types[i].Rate = kind.Tuned().Rate
	}
	body, err := pack.Marshal(&wire.Welcome{
		Stay: s.stay, Room: m.name, Player: s.id, Secret: s.secret, Grace: m.rooms.config.Grace.Seconds(),
		TickRate: m.world.TickRate, Tick: m.world.Tick, After: s.lastSeq, Origin: m.world.IDs.Origin, Seed: m.seed,
		Schema: description,
	})
	if err != nil {
		p.end(err)
		return
	}
	p.tell(wire.Message{Kind: wire.KindWelcome, Body: body})
	if m.tenancy != nil {
		p.tell(wire.Message{Kind: wire.KindServers, Body: m.tenancy.Notice()})
	}
	if awaited, ok := before.(*absent); ok {
		p.check(awaited.forward(conn))
	}
}

func (m *Manager) loaded(p *Peer) {
	m.joined++
	p.feed = feed.New(m.world, &p.player, p.view, m.world.IDs.Origin, m.joined)
	for _, f := range m.onLoaded {
		f(p)
	}
}

// dropped handles the end of a peer's connection.
func (m *Manager) dropped(p *Peer, reason error, now time.Time) {
	grace := m.rooms.config.Grace
	if conn := m.rooms.connOf(p.session, m); conn != nil && conn != p.link.conn {
		m.welcome(p, conn, now)
	} else if grace > 0 && errors.Is(reason, transport.ErrTimeout) {
		p.awayUntil, p.feed = now.Add(grace), nil
		p.link.failCalls(reason)
	} else {
		p.ending = reason
	}
}

// leave tells the game that a peer has gone, and despawns what it still owns.
func (m *Manager) leave(p *Peer, reason error) {
	p.left, p.feed = true, nil
	p.link.failCalls(reason)
	for _, f := range m.onLeave {
		f(p, reason)
	}
	for id := range p.Owned() {
		m.Despawn(id)
	}
}

// tell sends a message that the client cannot do without, so a failure ends the connection.
func (p *Peer) tell(message wire.Message) {
	p.check(p.link.send(message, transport.Delivery{}))
}

// check ends the connection for an error that is not the connection's own end. The next Receive
// learns of that, after the client's last messages, and it may leave the peer its grace.
func (p *Peer) check(err error) {
	if err != nil && !errors.Is(err, transport.ErrTimeout) && !errors.Is(err, transport.ErrKicked) && !errors.Is(err, transport.ErrClosed) {
		p.end(err)
	}
}

package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const tickRate = 30

// thing is the world's clock, a player's avatar, or a spark that lives for a few ticks.
type thing struct {
	Kind   string `net:""`
	Serial int    `net:""` // no two things in a run have the same
	Ticks  int    `net:""` // for which it has existed
}

// counts is a player's Data.
type counts struct {
	Sent, Next int
	MayHaveGap bool // the host has been told of a loss since the last event that it handled
}

var (
	gameSchema = entity.NewSchema("hosted")
	things     = entity.Define[thing](gameSchema, "thing")
	numbered   = replica.DefineEvent[int](gameSchema, "numbered", replica.MaxRate(1000))
)

func (s *sim) spawn(m *replica.Manager, kind string) netid.ID {
	t := &thing{Kind: kind, Serial: len(s.serials) + 1}
	id := things.Spawn(m, t)
	s.check(s.serials[id] == 0, "ID %v names a second entity", id)
	s.serials[id] = t.Serial
	return id
}

func clockOf(w entity.World) int {
	for _, t := range things.All(w) {
		if t.Kind == "clock" {
			return t.Ticks
		}
	}
	return -1
}

func (m *machine) open(_ context.Context, room *node.Room) (func(time.Duration), error) {
	s, world := m.sim, (*replica.Manager)(room.World())
	s.check(room.Restored() == (len(s.serials) > 0), "%v has opened a second new room", m)
	s.check(m.trusted, "%v hosts, though the game did not allow it", m)
	if !room.Restored() {
		s.spawn(world, "clock")
		for range s.scenery {
			s.spawn(world, "rock")
		}
	}
	world.OnJoin(func(p *replica.Peer) {
		if p.Data == nil {
			p.Data = &counts{Next: -1}
			p.Own(s.spawn(world, "avatar"))
		}
		owned := 0
		for id := range p.Owned() {
			owned++
			was, known := s.avatars[p.ID()]
			s.check(!known || was == avatar{id, p.Identity()}, "a player had %v, and has %v and %q", was, id, p.Identity())
			s.avatars[p.ID()] = avatar{id, p.Identity()}
		}
		s.check(owned == 1, "a player owns %d entities", owned)
	})
	world.OnEventsLost(func(p *replica.Peer, _ error) { p.Data.(*counts).MayHaveGap = true })
	numbered.Handle(world, func(from replica.From, n int) {
		c := from.Peer.Data.(*counts)
		s.check(n == c.Next || n > c.Next && (c.MayHaveGap || c.Next < 0), "%v got event %d in place of %d, and was not told", m, n, c.Next)
		c.Next, c.MayHaveGap = n+1, false
		s.count("events up")
	})
	return func(time.Duration) {
		s.noteTick(m, room.Fence(), clockOf(world))
		for id, t := range things.All(world) {
			s.check(s.serials[id] == t.Serial, "entity %v has changed its ID", id)
			if t.Kind != "rock" {
				t.Ticks++
			}
			if t.Kind == "spark" && t.Ticks > 3 {
				world.Despawn(id)
			}
		}
		s.spawn(world, "spark")
		for p := range world.Peers() {
			if c := p.Data.(*counts); numbered.Send(p, c.Sent) == nil {
				c.Sent++
			}
		}
	}, nil
}

type avatar struct {
	id       netid.ID
	identity string
}

// player is a client, which sends an event in each frame.
type player struct {
	*replica.Client
	machine    *machine
	id         uuid.UUID
	sent, next int
	mayHaveGap bool
	losses     int
	err        error
	epochs     int // that have synced
	syncedAt   time.Time
}

func (m *machine) addPlayer() {
	s, p := m.sim, &player{Client: (*replica.Client)(m.node.NewClient(clientDefaults)), machine: m}
	numbered.Handle(p.Client, func(_ replica.From, n int) {
		s.check(n == p.next || p.mayHaveGap, "a player of %v got event %d in place of %d, and was not told", m, n, p.next)
		// Those of the lost host that were waiting for their tick come first, so the gap may be yet to come.
		p.next, p.mayHaveGap = n+1, p.mayHaveGap && n == p.next
		s.count("events down")
	})
	p.OnEventsLost(func(reason error) {
		p.mayHaveGap = true
		p.losses++
		if errors.Is(reason, session.ErrNewSession) {
			p.id = uuid.Nil
			s.count("new sessions")
		}
	})
	p.OnSynced(func() { p.epochs, p.syncedAt = p.epochs+1, s.now() })
	m.players = append(m.players, p)
}

func (p *player) frame() {
	s := p.machine.sim
	p.err = p.Update(s.now())
	s.check(p.err == nil || p.machine.status().Err != nil || p.machine.leaving || s.chaos, "a player of %v has ended: %v", p.machine, p.err)
	s.check(p.id == uuid.Nil || p.id == p.ID(), "a player of %v has changed its ID, and was not told", p.machine)
	p.id = p.ID()
	if p.id != uuid.Nil && p.err == nil {
		err := numbered.Send(p.Client, p.sent)
		s.check(err == nil || p.machine.leaving || s.chaos, "a player of %v cannot send: %v", p.machine, err)
		if err == nil {
			p.sent++
		}
	}
}

package simulation

import (
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

const (
	timeout = 3 * time.Second
	// maxHeroes keeps a crowd cheap: later players only watch.
	maxHeroes = 10
	// longDelay is a ClientConfig.Delay that covers the slowest rate.
	longDelay = 600 * time.Millisecond
)

// player is one person at the game, from both ends.
type player struct {
	s      *sim
	number int

	// On the server. room is nil before it joins, between rooms and after it leaves.
	peer      *replica.Peer
	room      *room
	rule      rule
	teams     []string
	budget    int
	witness   *witness // of the latest stay
	witnesses map[uint64]*witness
	lastInput int64

	// On the client.
	release     *release
	client      *replica.Client
	socket      *netsim.Socket
	tap         *clientTap
	delay       time.Duration
	predicts    bool
	quit        bool
	pausedUntil int64
	cutUntil    int64
	stick       stick
	stay, next  *witness // differ from a welcome's arrival until OnRoom
	copies      []*replicated
	byID        map[netid.ID]*replicated
}

func (p *player) String() string { return fmt.Sprint("player ", p.number) }

func (s *sim) join() {
	p := &player{
		s: s, number: len(s.players), witnesses: map[uint64]*witness{}, byID: map[netid.ID]*replicated{},
		release: pick(s.rand, current, current, snapping), delay: pick(s.rand, 0, longDelay), predicts: s.chance(0.7),
	}
	if s.sometimes(skew, 0.3) {
		p.release = older
	}
	if s.sometimes(budgets, 0.6) {
		p.budget = pick(s.rand, 1000, 2500, 8000, 40000)
	}
	s.players = append(s.players, p)
	p.client = replica.NewClient(p.dial(), p.release.schema, replica.ClientConfig{Room: s.rooms[0].m.Name(), Delay: p.delay})
	p.client.OnRoom(p.enteredRoom)
	for _, t := range p.release.types {
		t.watch(p)
	}
	p.release.shout.Handle(p.client, p.heard)
	p.release.steer.Sample(p.client, p.steer)
	if p.predicts {
		p.release.predict(p.client)
	}
}

func (p *player) dial() transport.Conn {
	s := p.s
	p.socket = s.net.Socket(p.conditions())
	s.lines[p.socket.Addr().String()] = &line{player: p}
	p.tap = &clientTap{Conn: udp.Connect(p.socket, s.address, udp.DialConfig{Timeout: timeout}), p: p}
	return p.tap
}

func (p *player) conditions() netsim.Conditions {
	c := p.s.link
	if p.s.phase != storm {
		return netsim.Conditions{Latency: c.Latency}
	}
	if p.s.tick < p.cutUntil {
		c.Loss = 1
	}
	return c
}

func (p *player) steer() stick {
	s := p.s
	if s.phase == rest {
		return stick{}
	}
	if p.stick.Serial++; s.chance(0.1) {
		p.stick.X, p.stick.Y = int8(s.rand.IntN(5)-2), int8(s.rand.IntN(5)-2)
	}
	return p.stick
}

// misfortune is what befalls a player during the storm.
func (p *player) misfortune() {
	s := p.s
	if s.sometimes(partitions, 0.005) {
		p.cutUntil = s.tick + pick[int64](s.rand, 5, 20, 50, 120)
	}
	if s.sometimes(pauses, 0.005) {
		p.pausedUntil = s.tick + pick[int64](s.rand, 3, 20, 120)
	}
	if p.tap.witness == nil {
		return
	}
	if s.sometimes(resumes, 0.003) {
		p.client.Resume(p.dial())
	} else if s.sometimes(comings, 0.002) {
		p.leave()
	}
}

func (p *player) leave() {
	p.quit = true
	p.s.must(p.client.Close())
}

// frame is one Update of the real client, and its checks.
func (p *player) frame() {
	s := p.s
	if p.quit || s.tick < p.pausedUntil {
		return
	}
	err := p.client.Update(s.net.Now())
	switch {
	case errors.Is(err, transport.ErrTimeout) && p.next == nil:
		p.leave() // it has no secret to resume with
		s.join()
	case errors.Is(err, transport.ErrTimeout):
		s.tally["timeouts"]++
		p.client.Resume(p.dial())
	case err != nil:
		s.fail("%v lost its connection: %v", p, err)
	default:
		p.checkCopies()
		p.write()
	}
}

func (p *player) write() {
	s := p.s
	for _, c := range p.copies {
		if s.phase != rest && p.client.Owns(c.id) && s.sometimes(writes, 0.03) {
			c.core.Note = s.tick
		}
	}
}

// onJoin and the rest run on the server.
func (s *sim) onJoin(r *room, peer *replica.Peer) {
	p, moved := peer.Data.(*player)
	if !moved {
		p = s.lines[peer.Addr().String()].player
		peer.Data = p
		peer.SetBudget(p.budget)
		if p.number < maxHeroes {
			hero := s.spawn(r, heroes)
			hero.owner = p
			peer.Own(hero.id)
		}
	}
	p.peer, p.room, p.teams = peer, r, []string{pick(s.rand, teams...)}
	peer.SetTeams(p.teams...)
	s.newRule(p)
}

func (s *sim) onLeave(r *room, peer *replica.Peer, reason error) {
	p := peer.Data.(*player)
	if p.room = nil; errors.Is(reason, replica.ErrMoved) {
		return
	}
	if !p.quit && p.next != nil {
		s.fail("the server dropped %v: %v", p, reason)
	}
	for _, t := range r.things {
		if t.owner == p && s.chance(0.3) {
			t.owner = nil
			r.m.Disown(t.id)
		}
	}
	for _, t := range r.things {
		if t.owner == p && !t.gone {
			s.remove(t, true)
		}
	}
}

func (s *sim) onInput(peer *replica.Peer, in stick) {
	p := peer.Data.(*player)
	if in.Serial == 0 {
		return
	}
	if in.Serial <= p.lastInput {
		s.fail("input %d of %v was applied after its input %d", in.Serial, p, p.lastInput)
	}
	p.lastInput = in.Serial
	s.tally["inputs"]++
}

package simulation

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"time"

	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
)

var clientDefaults client.Config

// machine is one member's process.
type machine struct {
	sim        *sim
	id         uint32
	token      rendezvous.Key
	trusted    bool
	relayed    bool // through the directory, so that it reaches nobody while that is down
	conditions netsim.Conditions
	network    *network
	node       *node.Node
	rooms      []*runningRoom
	players    []*player
	bytesSent  int

	leaving, dead    bool
	frozenUntil      time.Time
	noDirectoryUntil time.Time
	heldBack         []func() // while it is frozen

	frameAt time.Time
	links   map[uint32]*linkCounts // of the members that have joined and not left
}

type runningRoom struct {
	*node.Room
	opened bool
	step   func(time.Duration)
	tickAt time.Time
}

type linkCounts struct{ sent, received uint32 }

func (m *machine) String() string      { return fmt.Sprint("member ", m.id) }
func (m *machine) frozen() bool        { return m.sim.now().Before(m.frozenUntil) }
func (m *machine) status() node.Status { return m.node.Status() }

// present reports whether the machine is in the game, and means to stay.
func (m *machine) present() bool { return !m.dead && !m.leaving && m.status().Err == nil }

// do calls f as soon as the machine runs.
func (m *machine) do(f func()) {
	if m.frozen() {
		m.heldBack = append(m.heldBack, f)
	} else if !m.dead {
		f()
	}
}

// addMachine creates the game, or joins it. It returns nil if the directory refuses.
func (s *sim) addMachine(trusted bool) *machine {
	m := &machine{sim: s, trusted: trusted, conditions: s.conditions(), links: map[uint32]*linkCounts{}}
	m.relayed = s.chaos && s.random.IntN(8) == 0
	m.network = &network{machine: m, added: map[uint32]bool{}}
	config := node.Config{
		Schema: (*schema.Schema)(gameSchema), Replica: server.Config{Workers: 1, Logger: slog.New(slog.DiscardHandler)},
		Open: m.open, NewData: func() any { return new(counts) }, MaxUndo: time.Second, Logger: slog.New(slog.NewTextHandler(&s.warnings, nil)),
		MaySucceed: func(other rendezvous.Member) bool { return other.Name == "trusted" },
		Network:    m.network, Clock: s.now,
		Call: func(r rendezvous.Request, done func(rendezvous.Reply)) { s.directory.call(m, r, done) },
		Run:  func(r *node.Room) { m.rooms = append(m.rooms, &runningRoom{Room: r}) },
	}
	keys := node.NewKeys()
	request := config.Introduction(keys, map[bool]string{true: "trusted"}[trusted])
	request.Op, request.Secret, request.Settings.MaxMembers = rendezvous.Join, keys.Secret, rendezvous.MaxMembers
	if len(s.machines) == 0 {
		request.Op = rendezvous.Create
	}
	if s.directory.down() {
		return nil
	}
	reply := s.directory.apply(request)
	if reply.Refusal != "" {
		return nil
	}
	var err error
	m.id, m.token = reply.Self, keys.Token
	m.node, err = node.New(s.now(), config, keys, reply)
	s.check(err == nil, "%v", err)
	s.machines = append(s.machines, m)
	for range 1 + s.random.IntN(2) {
		m.addPlayer()
	}
	s.logf("%v joins, trusted: %v, on %+v", m, trusted, m.conditions)
	return m
}

// run is one step of each of the machine's goroutines, in an order that the seed picks.
func (m *machine) run() {
	if m.dead || m.frozen() {
		return
	}
	parts := []func(){m.catchUp, m.stepNode, m.runRooms, m.frame}
	for _, i := range m.sim.random.Perm(len(parts)) {
		if !m.dead {
			parts[i]()
		}
	}
}

func (m *machine) catchUp() {
	held := m.heldBack
	m.heldBack = nil
	for _, f := range held {
		f()
	}
}

func (m *machine) stepNode() {
	if !m.node.Step(m.sim.now()) {
		m.sim.logf("%v has left: %v, %v", m, m.status().Err, m.node.LeaveError())
		m.dead = true
	}
}

// runRooms does for each room what package mesh and loop.RunRoom do on the real clock.
func (m *machine) runRooms() {
	const dt = time.Second / tickRate
	now := m.sim.now()
	var running []*runningRoom
	for _, r := range m.rooms {
		if !r.opened {
			step, err := r.Open(context.Background(), session.LocalLease{})
			m.sim.check(err == nil, "%v cannot open its room: %v", m, err)
			r.opened, r.step, r.tickAt = true, step, now
		}
		if now.Before(r.tickAt) {
			running = append(running, r)
			continue
		}
		switch r.Turn(m.sim.now) {
		case node.Stop:
			r.Stopped(now, nil)
			continue
		case node.Hold:
			m.sim.count("turns on hold")
		case node.Tick:
			r.World().Receive(now)
			r.step(dt)
			r.World().Send(now)
			r.tickAt = r.tickAt.Add(dt)
			if now.Sub(r.tickAt) > 250*time.Millisecond {
				r.tickAt = now
			}
		}
		running = append(running, r)
	}
	m.rooms = running
}

// frame updates the players, and sends each other member the next of a series of messages.
func (m *machine) frame() {
	s := m.sim
	if s.now().Before(m.frameAt) {
		return
	}
	m.frameAt = s.now().Add(30 * time.Millisecond)
	for _, p := range m.players {
		p.frame()
	}
	for e, ok := m.node.Receive(); ok; e, ok = m.node.Receive() {
		link := m.links[e.Member.ID]
		switch e.Kind {
		case node.Joined:
			s.check(link == nil, "%v is told twice that %d has joined", m, e.Member.ID)
			m.links[e.Member.ID] = new(linkCounts)
		case node.Left:
			s.check(link != nil, "%v is told that %d has left, which had not joined", m, e.Member.ID)
			delete(m.links, e.Member.ID)
		case node.Message:
			s.check(link != nil && binary.BigEndian.Uint32(e.Data) == link.received, "%v has a message from %d out of turn", m, e.Member.ID)
			link.received++
			s.count("messages")
		}
	}
	if to := s.machines[s.random.IntN(len(s.machines))].id; m.links[to] != nil {
		if m.node.Send(to, binary.BigEndian.AppendUint32(nil, m.links[to].sent), transport.Delivery{}) == nil {
			m.links[to].sent++
		}
	}
}

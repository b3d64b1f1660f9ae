package simulation

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"runtime/debug"
	"time"

	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

const (
	// patience is the ticks within which clients must converge, beside the time that the least
	// budget needs for the large values that were made.
	patience = 20 * tickRate
	// silence is the ticks for which clients must stay equal, and be sent no state.
	silence = 2 * tickRate
)

type phase int

const (
	storm phase = iota // play, over bad links
	calm               // play, over healed links
	rest               // nothing moves
)

// sim is one run.
type sim struct {
	plan
	rand    *rand.Rand
	net     *netsim.Network
	address netip.AddrPort
	server  *replica.Rooms
	rooms   [2]*room
	players []*player
	lines   map[string]*line // by the client's address

	tick   int64
	phase  phase
	lastID netid.ID
	shouts int
	tally  map[string]int // how often each check and each feature had its turn
}

func newSim(seed uint64) *sim {
	r := rand.New(rand.NewPCG(seed, 1))
	return &sim{plan: newPlan(seed, r), rand: r, net: netsim.New(seed), lines: map[string]*line{}, tally: map[string]int{}}
}

type violation string

func (s *sim) fail(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func (s *sim) must(err error) {
	if err != nil {
		s.fail("%v", err)
	}
}

// run plays the plan through, and returns the first violation.
func (s *sim) run() (err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("tick %d: %s", s.tick, problem)
		default:
			err = fmt.Errorf("tick %d: panic: %v\n%s", s.tick, problem, debug.Stack())
		}
	}()
	s.open()
	for range s.stormTicks {
		s.step()
	}
	s.phase = calm
	for range s.calmTicks {
		s.step()
	}
	s.phase = rest
	s.converge()
	return s.server.Close()
}

func (s *sim) open() {
	var err error
	s.server, err = replica.NewRooms(current.schema, replica.Config{
		TickRate: tickRate, Grace: time.Hour, Workers: s.workers, Seed: 1, Logger: slog.New(slog.DiscardHandler),
	})
	s.must(err)
	socket := s.net.Socket(netsim.Conditions{})
	s.address = socket.Addr()
	s.server.Serve(tappedListener{must(udp.NewListener(meteredSocket{socket, s}, udp.Config{Timeout: timeout})), s})
	for i, name := range []string{"hall", "yard"} {
		r := &room{byID: map[netid.ID]*thing{}, tuned: map[*species]tuning{}}
		r.m, err = s.server.Open(name)
		s.must(err)
		r.m.OnJoin(func(peer *replica.Peer) { s.onJoin(r, peer) })
		r.m.OnLoaded(func(peer *replica.Peer) { peer.Data.(*player).witness.loaded = true })
		r.m.OnLeave(func(peer *replica.Peer, reason error) { s.onLeave(r, peer, reason) })
		current.steer.Handle(r.m, s.onInput)
		current.predict(r.m)
		current.check(r.m)
		for s.rooms[i] = r; len(r.things) < s.things && (i == 0 || s.on[moves]); {
			s.spawn(r, pick(s.rand, s.species...))
		}
	}
	for range s.plan.players {
		s.join()
	}
}

// step is one tick of the server, and a frame of each client at some time before the next.
func (s *sim) step() {
	s.tick++
	if s.phase == storm && s.sometimes(comings, 0.008) {
		s.join()
	}
	for _, p := range s.players {
		if s.phase == storm && !p.quit {
			p.misfortune()
		}
		p.socket.SetConditions(p.conditions())
	}

	now := s.net.Now()
	s.server.Receive(now)
	for _, r := range s.rooms {
		for _, t := range r.arriving {
			r.add(t)
		}
		r.arriving, r.shouts = nil, nil
		r.m.Receive(now)
		for _, t := range r.things {
			if t.ball != nil && t.ball.Fuel > 0 {
				roll(t.ball, interval)
				r.m.Wake(t.id)
			}
		}
		if s.phase != rest {
			s.play(r)
		}
	}
	for _, r := range s.rooms {
		r.m.Send(now)
		s.check(r)
	}

	first := time.Duration(s.rand.Int64N(int64(interval)))
	s.net.Advance(first)
	for _, p := range s.players {
		p.frame()
	}
	s.net.Advance(interval - first)
}

func (s *sim) check(r *room) {
	if held := r.m.Stats().Entities; held != len(r.things) {
		s.fail("room %s holds %d entities, and the model %d", r.m.Name(), held, len(r.things))
	}
	for _, t := range r.things {
		t.record(s.tick)
	}
	fed := 0
	for _, p := range s.players {
		if p.room == r && p.peer.Connected() && p.witness.loaded {
			p.witness.check()
			fed++
		}
	}
	if fed >= 128 {
		s.tally["ticks with several workers"]++
	}
}

// converge waits until every client equals the server and is sent nothing more.
func (s *sim) converge() {
	deadline, unsettledAt := s.tick+patience+int64(s.tally[string(large)])*3*tickRate, s.tick
	for s.tick-unsettledAt < silence {
		s.step()
		for _, p := range s.players {
			if p.quit {
				continue
			}
			problem := p.difference()
			if problem == "" && p.witness.sentAt == s.tick {
				problem = "is still sent state"
			}
			if problem != "" && s.tick > deadline {
				s.fail("convergence: %v %s", p, problem)
			} else if problem != "" {
				unsettledAt = s.tick
				break
			}
		}
	}
	s.tally["ticks"] += int(s.tick)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

package simulation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/transport"
)

func (m *machine) quit() {
	m.sim.logf("%v quits", m)
	m.leaving = true
	m.do(m.node.Leave)
}

func (m *machine) kill() {
	m.sim.logf("%v is killed", m)
	m.dead = true
}

func (m *machine) freeze(d time.Duration) {
	m.sim.logf("%v is frozen for %v", m, d)
	m.frozenUntil = m.sim.now().Add(d)
}

func (m *machine) loseDirectory(d time.Duration) {
	m.sim.logf("%v is cut off from the directory for %v", m, d)
	m.noDirectoryUntil = m.sim.now().Add(d)
}

// cut parts some machines from the rest.
func (s *sim) cut(d time.Duration, bothWays bool, side ...*machine) {
	s.logf("%v are cut off for %v, both ways: %v", side, d, bothWays)
	for _, a := range side {
		for _, b := range s.machines {
			if !slices.Contains(side, b) {
				s.cutUntil[[2]*machine{a, b}] = s.now().Add(d)
				if bothWays {
					s.cutUntil[[2]*machine{b, a}] = s.now().Add(d)
				}
			}
		}
	}
}

func (s *sim) restartDirectory(d time.Duration, forget bool) {
	s.logf("the directory is down for %v, and forgets: %v", d, forget)
	s.directory.restart(d, forget)
}

// expectation is what is promised for one fault.
type expectation struct {
	replaced bool          // there is a new host, on which every player has a whole view again
	within   time.Duration // of the fault; or else the longest that play may stand still
	undone   int           // the most ticks
}

var (
	handedOver = expectation{replaced: true, within: time.Second}
	takenOver  = expectation{replaced: true, within: 5 * time.Second, undone: tickRate}
	unaffected = expectation{within: 100 * time.Millisecond}
)

type fault struct {
	name  string
	cause func(s *sim, host, successor *machine)
	expectation
}

var faults = []fault{
	{"the host quits", func(_ *sim, host, _ *machine) { host.quit() }, handedOver},
	{"the host is killed", func(_ *sim, host, _ *machine) { host.kill() }, takenOver},
	{"the host wakes late", func(s *sim, host, _ *machine) { host.freeze(s.between(3*time.Second, 12*time.Second)) }, takenOver},
	{"the host is cut off", func(s *sim, host, _ *machine) {
		d := s.between(3*time.Second, 12*time.Second)
		s.cut(d, true, host)
		host.loseDirectory(d)
	}, takenOver},
	{"the host reaches only the directory", func(s *sim, host, _ *machine) { s.cut(s.between(3*time.Second, 12*time.Second), true, host) }, takenOver},
	{"the host quits while the directory is away", func(s *sim, host, _ *machine) {
		s.restartDirectory(3*time.Second, s.random.IntN(2) == 0)
		host.quit()
	}, handedOver},
	{"the host is killed as the directory restarts", func(s *sim, host, _ *machine) {
		s.restartDirectory(2500*time.Millisecond, false)
		host.kill()
	}, takenOver},
	{"the host stalls", func(s *sim, host, _ *machine) { host.freeze(s.between(0, 1500*time.Millisecond)) }, expectation{within: 2 * time.Second}},
	{"a successor quits", func(_ *sim, _, successor *machine) { successor.quit() }, unaffected},
	{"a successor quits while the directory is away", func(s *sim, _, successor *machine) {
		s.restartDirectory(5*time.Second, s.random.IntN(2) == 0)
		successor.quit()
	}, unaffected},
	{"a successor is kicked while the directory is away", func(s *sim, host, successor *machine) {
		s.restartDirectory(5*time.Second, false)
		successor.leaving = true
		s.check(host.node.Kick(successor.id, "go") == nil, "the kick failed")
	}, unaffected},
	{"a successor is killed", func(_ *sim, _, successor *machine) { successor.kill() }, expectation{within: time.Second}},
	{"a successor is cut off", func(s *sim, _, successor *machine) { s.cut(s.between(0, 8*time.Second), true, successor) }, expectation{within: time.Second}},
	{"the directory restarts", func(s *sim, _, _ *machine) { s.restartDirectory(s.between(0, 5*time.Second), s.random.IntN(2) == 0) }, unaffected},
}

// fill has members join until two or more can succeed the host, or with few set, one or more.
func (s *sim) fill(few bool) {
	trusted := func() int { return len(slices.DeleteFunc(s.present(), func(m *machine) bool { return !m.trusted })) }
	for trusted() < 2 || !few && trusted() < 3 || len(s.present()) < 3 {
		s.check(s.addMachine(s.random.IntN(4) > 0) != nil, "the directory refuses a member")
	}
	s.await(20*time.Second, s.unready)
	s.play(s.between(time.Second, 2*time.Second))
}

// endure causes one fault in a game that is in good health, and checks what is promised for it.
func (s *sim) endure(f fault) {
	s.logf("next: %s", f.name)
	s.count(f.name)
	host, start := s.tick.host, s.now()
	successors := host.status().Lineup.Successors
	before := map[*player]player{}
	for _, m := range s.present() {
		for _, p := range m.players {
			before[p] = *p
		}
	}
	s.stall = 0
	f.cause(s, host, s.member(successors[s.random.IntN(len(successors))]))
	stayed := s.present()
	if f.replaced {
		took := s.await(f.within, func() string {
			for p, was := range before {
				if p.machine != host && (p.epochs == was.epochs || p.syncedAt.Before(start) || s.tick.host == host) {
					return fmt.Sprintf("a player of %v has not resumed", p.machine)
				}
			}
			return ""
		})
		s.slowest[f.name] = max(s.slowest[f.name], took)
		s.check(s.undone >= 0 && s.undone <= f.undone, "%d ticks were undone", s.undone)
	} else {
		s.play(6 * time.Second)
		s.slowest[f.name] = max(s.slowest[f.name], s.stall)
		s.check(s.tick.host == host && s.stall <= f.within, "play stood still for %v, and the host is %v", s.stall, s.tick.host)
	}
	s.await(30*time.Second, func() string {
		if f.replaced && host.present() && slices.ContainsFunc(host.players, func(p *player) bool { return p.epochs == before[p].epochs }) {
			return "a player of the old host has not resumed"
		}
		return s.unready()
	})
	s.check(slices.Equal(stayed, s.present()), "of %v, only %v are left", stayed, s.present())
	s.check(!host.leaving || host.node.LeaveError() == nil, "%v", host.node.LeaveError())
	for p, was := range before {
		told := p.losses > was.losses
		s.check(!p.machine.present() || p.id == was.id && told == (f.undone > 0), "a player of %v has ID %v for %v; told of a loss: %v", p.machine, p.id, was.id, told)
	}
}

func (s *sim) playOneFaultAtATime() {
	for range 3 {
		s.fill(s.random.IntN(2) == 0)
		s.endure(faults[s.random.IntN(len(faults))])
	}
}

// playChaos causes faults that overlap, of lengths near the protocol's own times.
func (s *sim) playChaos() {
	s.fill(s.random.IntN(3) == 0)
	forgetful := s.random.IntN(2) == 0
	for range 20 {
		present := s.present()
		if len(present) == 0 {
			break
		}
		m, other, d := present[s.random.IntN(len(present))], present[s.random.IntN(len(present))], s.between(time.Second, 7*time.Second)
		if s.random.IntN(2) == 0 && s.tick.host.present() {
			m = s.tick.host
		}
		switch s.random.IntN(16) {
		case 0:
			m.quit()
		case 1:
			m.kill()
		case 2, 3:
			m.freeze(d)
		case 4, 5:
			s.cut(d, s.random.IntN(3) > 0, m)
		case 6:
			s.cut(d, true, m, other)
		case 7, 8:
			s.cut(d, true, m)
			m.loseDirectory(s.between(time.Second, 5*time.Second))
		case 9:
			m.loseDirectory(d)
		case 10, 11:
			s.restartDirectory(s.between(0, 2*time.Second), forgetful)
		case 12:
			s.logf("the directory is flaky for %v", 2*d)
			s.directory.flakyUntil = s.now().Add(2 * d)
		default:
			if len(present) < 5 {
				s.addMachine(s.random.IntN(4) > 0)
			}
		}
		s.play(s.between(0, 2500*time.Millisecond))
	}
	s.play(7 * time.Second)
	mustSurvive := s.canGoOn()
	s.await(150*time.Second, s.outOfStep)
	s.check(!mustSurvive || len(s.present()) > 0, "the game was lost, though the directory listed a member that could host it")
	for _, m := range s.machines {
		err := m.status().Err
		named := slices.IndexFunc(endings, func(ending error) bool { return errors.Is(err, ending) })
		s.check(err == nil || named >= 0, "%v has ended with %v", m, err)
		if err != nil {
			s.count(endings[named].Error())
		}
	}
	s.count(map[bool]string{true: "games that outlived chaos", false: "games lost in chaos"}[len(s.present()) > 0])
}

// canGoOn reports whether the directory has a record of the game, with a host or a successor that is still there.
func (s *sim) canGoOn() bool {
	record := s.directory.record
	return record != nil && !record.Ended && slices.ContainsFunc(s.present(), func(m *machine) bool {
		return m.id == record.Lineup.Host || slices.Contains(record.Lineup.Successors, m.id)
	})
}

var endings = []error{node.ErrEnded, node.ErrHostLost, node.ErrDropped, node.ErrDirectory, transport.ErrClosed}

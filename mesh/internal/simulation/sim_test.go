package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
)

const (
	stepTime = 10 * time.Millisecond
	relayLag = 3 * time.Second // from the return of a directory until its relay carries datagrams again
)

type sim struct {
	random    *rand.Rand
	net       *netsim.Network
	timers    transport.Socket
	start     time.Time
	chaos     bool
	roundTrip time.Duration // between any two machines, unless zero
	scenery   int           // entities that never change
	directory directory
	machines  []*machine
	owners    map[netip.AddrPort]*machine
	cutUntil  map[[2]*machine]time.Time // from the first to the second

	serials map[netid.ID]int
	avatars map[uuid.UUID]avatar
	tick    tick          // the latest that any host began
	undone  int           // ticks, at the latest change of host
	stall   time.Duration // the longest time between two ticks, since it was last reset

	warnings strings.Builder
	log      []string
	tally    map[string]int
	slowest  map[string]time.Duration
}

type tick struct {
	host  *machine
	fence uint64
	clock int
	at    time.Time
}

// failure is what a check panics with.
type failure string

func newSim(seed uint64) *sim {
	s := &sim{
		random: rand.New(rand.NewPCG(seed, 0)), net: netsim.New(seed), chaos: seed%2 == 0, owners: map[netip.AddrPort]*machine{},
		cutUntil: map[[2]*machine]time.Time{}, serials: map[netid.ID]int{}, avatars: map[uuid.UUID]avatar{},
		tally: map[string]int{}, slowest: map[string]time.Duration{},
	}
	s.timers, s.start, s.directory.sim, s.scenery = s.net.Socket(netsim.Conditions{}), s.now(), s, s.random.IntN(20)
	return s
}

func (s *sim) now() time.Time                  { return s.net.Now() }
func (s *sim) after(d time.Duration, f func()) { s.timers.AfterFunc(d, f) }
func (s *sim) count(what string)               { s.tally[what]++ }

func (s *sim) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}

func (s *sim) logf(format string, args ...any) {
	s.log = append(s.log, fmt.Sprintf("%7.2f ", s.now().Sub(s.start).Seconds())+fmt.Sprintf(format, args...))
}

func (s *sim) check(ok bool, format string, args ...any) {
	if !ok {
		panic(failure(fmt.Sprintf(format, args...)))
	}
}

// conditions returns one machine's link. A datagram crosses two, so a round trip takes from 8 to 100 ms.
func (s *sim) conditions() netsim.Conditions {
	c := netsim.Conditions{Latency: s.between(2*time.Millisecond, 25*time.Millisecond)}
	if s.roundTrip != 0 {
		c.Latency = s.roundTrip / 4
	}
	c.Jitter = c.Latency / 5
	if s.chaos {
		c.Latency, c.Loss, c.Duplicate, c.Reorder = 3*c.Latency, s.random.Float64()/25, 0.01, 0.01
	}
	return c
}

func (s *sim) member(id uint32) *machine {
	if i := slices.IndexFunc(s.machines, func(m *machine) bool { return m.id == id }); i >= 0 {
		return s.machines[i]
	}
	return nil
}

func (s *sim) reaches(from, to *machine) bool {
	if (from.relayed || to.relayed) && s.now().Before(s.directory.downUntil.Add(relayLag)) {
		return false
	}
	return !s.now().Before(s.cutUntil[[2]*machine{from, to}])
}

func (s *sim) present() []*machine {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machine) bool { return !m.present() })
}

// noteTick checks that there is one host at a time. clock is the world's count of ticks before this one.
func (s *sim) noteTick(m *machine, fence uint64, clock int) {
	last := s.tick
	s.check(fence > last.fence || fence == last.fence && m == last.host, "two hosts: %v ticks in term %x after %v did in %x", m, fence, last.host, last.fence)
	if last.host != nil {
		s.stall = max(s.stall, s.now().Sub(last.at))
	}
	if fence != last.fence && last.host != nil {
		s.undone = last.clock + 1 - clock
		s.count("changes of host")
		s.logf("%v hosts in term %x, with %d ticks undone", m, fence, s.undone)
	}
	s.tick = tick{m, fence, clock, s.now()}
}

func (s *sim) step() {
	s.net.Advance(stepTime)
	s.directory.answerPolls()
	for _, m := range s.machines {
		m.run()
	}
}

func (s *sim) play(d time.Duration) {
	for range d / stepTime {
		s.step()
	}
}

// await plays until problem returns nothing, and returns how long that took.
func (s *sim) await(limit time.Duration, problem func() string) time.Duration {
	start := s.now()
	for text := problem(); text != ""; text = problem() {
		s.check(s.now().Sub(start) < limit, "after %v, %s", limit, text)
		s.step()
	}
	return s.now().Sub(start)
}

// outOfStep says who is not playing with the present host, or not connected to all the others.
func (s *sim) outOfStep() string {
	present := s.present()
	if len(present) > 0 && (!s.tick.host.present() || s.now().Sub(s.tick.at) > 100*time.Millisecond) {
		return "no host ticks"
	}
	for _, m := range present {
		status := m.status()
		if status.Lineup.Host != s.tick.host.id || !status.Playing || len(m.links) != len(present)-1 {
			return fmt.Sprintf("%v has the status %+v", m, status)
		}
		for _, p := range m.players {
			behind := s.tick.clock - clockOf(p.Client)
			if p.err != nil || !p.Synced() || behind < -1 || behind > tickRate || !p.Owns(s.avatars[p.ID()].id) {
				return fmt.Sprintf("a player of %v is %d ticks behind, with the error %v", m, behind, p.err)
			}
		}
	}
	return ""
}

// unready is outOfStep, and also wants the host to have all the successors that it can.
func (s *sim) unready() string {
	if s.tick.host == nil {
		return "no host has ticked"
	}
	trusted := slices.DeleteFunc(s.present(), func(m *machine) bool { return !m.trusted || m == s.tick.host })
	if direct := slices.DeleteFunc(slices.Clone(trusted), func(m *machine) bool { return !s.tick.host.network.Direct(m.id) }); len(direct) > 0 {
		trusted = direct
	}
	if got := s.tick.host.status().Lineup.Successors; len(got) != min(len(trusted), 2) || s.directory.record == nil || s.directory.down() {
		return fmt.Sprintf("the successors are %v, of %v", got, trusted)
	}
	return s.outOfStep()
}

func (s *sim) run(play func()) (err error) {
	defer func() {
		problem := recover()
		if text, ok := problem.(failure); ok {
			err = fmt.Errorf("at %v: %s", s.now().Sub(s.start), text)
		} else if problem != nil {
			panic(problem)
		}
	}()
	s.addMachine(true)
	play()
	return nil
}

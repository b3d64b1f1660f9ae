package mirror

import (
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// What a step spawns is shown by a stand-in, a member of the scene that the server knows nothing of.
// A rollback takes every stand-in out of the scene unless it is confirmed, and the step that spawned it
// claims it back as it is replayed.
//
//	A stand-in                                              Exits as
//	is paired with the server's entity, which has entered   Matched
//	is claimed by no replay, or the server spawned none     Destroyed
//	has waited too long for the server's entity             OutOfScope

const (
	// spawnSlack is by how many seconds two spawns can differ and be taken for the same, and leastSlack
	// the fewest frames. A late input has the server's cooldown end in another frame than the client's.
	spawnSlack, leastSlack = 0.15, 3
	// A stand-in waits for so many round trips, and so many seconds beyond them.
	spawnTrips, spawnWait = 5, 0.75
	// maxArrivals bounds the entities that wait for a stand-in to pair with.
	maxArrivals = 1024
)

// FirstStandIn is above every network ID.
const FirstStandIn netid.ID = 1 << 53

type standIn struct {
	origin  wire.Origin
	shownAt float64 // by Clock.Now
	real    *Ghost
}

// spawnedEntity is the enter of an entity that the server's steps spawned.
type spawnedEntity struct {
	g      *Ghost
	origin wire.Origin
}

// Spawn implements schema.Scene.
func (s *scene) Spawn(t *schema.Type, value any) netid.ID {
	if s.alone || !s.stepping.sim.member.own {
		return netid.None
	}
	origin := wire.Origin{Frame: s.now.frame, Ordinal: s.spawns}
	s.spawns++
	g := s.nearestStandIn(t, origin, func(g *Ghost) bool {
		_, tick := s.model(g)
		return *tick == 0
	})
	// A spawn that is only now found in a confirmed tick is shown by the server's entity.
	if g == nil && !s.confirming {
		g = s.newStandIn(t)
	}
	if g == nil {
		return netid.None
	}
	model, tick := s.model(g)
	g.sim.member.standIn.origin, *tick = origin, s.now.tick
	if position := g.Kind.Layout.Position; position != nil && s.stepping.Kind.Layout.Position != nil && s.stepping.Kind.Layout.Position.Dims == position.Dims {
		g.sim.member.frame = s.stepping.sim.member.frame
	}
	if e := g.sim.member; !g.positioned && g.frame != e.frame {
		// It has yet to be drawn, so a rollback has nothing to blend it from.
		g.frame, e.jump = e.frame, e.jump || s.replaying || s.confirming
	}
	g.Kind.Binding.Copy(model.Ptr(), codec.PtrOf(value))
	if !s.confirming {
		g.startLive(s.now.tick)
	}
	return g.ID
}

// nearestStandIn returns the one that is most likely to be for a spawn, among those that are free, or nil.
func (s *scene) nearestStandIn(t *schema.Type, origin wire.Origin, free func(*Ghost) bool) (nearest *Ghost) {
	slack := max(spawnSlack*s.m.Clock.TickRate, leastSlack)
	least := math.Inf(1)
	for _, g := range s.members {
		in := g.sim.member.standIn
		if in == nil || g.Type != t || !free(g) {
			continue
		}
		frames := math.Abs(float64(in.origin.Frame) - float64(origin.Frame))
		ordinals := math.Abs(float64(in.origin.Ordinal) - float64(origin.Ordinal))
		if off := frames + ordinals/(ordinals+1); frames <= slack && off < least {
			nearest, least = g, off
		}
	}
	return nearest
}

// newStandIn returns nil if the server has no such type, or if the frame is so old that a stand-in for it
// would already have been given up.
func (s *scene) newStandIn(t *schema.Type) *Ghost {
	m := s.m
	index := slices.IndexFunc(m.Kinds, func(k *Kind) bool { return k.Local == t })
	if index < 0 || float64(s.seen)-float64(s.now.frame) > s.patience()/2 {
		return nil
	}
	g := &Ghost{Item: store.Item{ID: m.StandInID(), Type: t, Value: t.New(), Mine: true}, Kind: m.Kinds[index], stage: shown}
	g.Ptr, g.resting = codec.PtrOf(g.Value), true
	g.startSmoothing(0)
	e := s.join(g)
	// Outside a rollback there is nothing to blend from, and inside one it is not to be blended.
	e.own, e.standIn, e.fresh, e.jump = true, &standIn{shownAt: m.Clock.now}, s.replaying, s.replaying
	m.store.Add(&g.Item)
	m.entered = append(m.entered, g)
	return g
}

// patience returns for how many ticks a stand-in waits for the server's entity.
func (s *scene) patience() float64 {
	return (spawnTrips*s.m.frame.roundTrip + spawnWait) * s.m.Clock.TickRate
}

// arrive notes the first enter of an entity that the server's steps spawned.
func (s *scene) arrive(g *Ghost, origin wire.Origin) {
	if !g.spawned && len(s.members) > 0 && len(s.arrivals) < maxArrivals {
		g.spawned, s.arrivals = true, append(s.arrivals, spawnedEntity{g, origin})
	}
}

// pairArrivals gives each entity that has arrived its stand-in, if it has one. Those that agree on their
// origin go first.
func (s *scene) pairArrivals() {
	for _, exactly := range [...]bool{true, false} {
		s.arrivals = slices.DeleteFunc(s.arrivals, func(a spawnedEntity) bool {
			g := s.nearestStandIn(a.g.Type, a.origin, func(g *Ghost) bool {
				in := g.sim.member.standIn
				return in.real == nil && (!exactly || in.origin == a.origin)
			})
			if g != nil {
				g.sim.member.standIn.real = a.g
			}
			return g != nil || !exactly
		})
	}
}

// takeBackSpawns removes from the confirmed models what was spawned after one frame and up to another, unless
// the server's entity has come.
func (s *scene) takeBackSpawns(after, upTo uint64) {
	for _, g := range s.members {
		e := g.sim.member
		if in := e.standIn; in != nil && in.real == nil && in.origin.Frame > after && in.origin.Frame <= upTo {
			e.confirmedAt = 0
		}
	}
}

// retireStandIn has a member exit if it is a stand-in whose time has come, and reports whether it did.
func (s *scene) retireStandIn(g *Ghost) bool {
	e := g.sim.member
	switch in := e.standIn; {
	case in == nil:
		return false
	case in.real != nil && in.real.stage == shown:
		g.Why = store.Matched
		s.m.takeOver(in.real, &g.Item, g.attachment)
	case in.real == nil && e.liveAt == 0:
		g.Why = store.Destroyed
		if i := slices.Index(s.m.entered, g); i >= 0 {
			// It was made in this frame and never drawn, so the game is not told of it.
			s.m.entered = slices.Delete(s.m.entered, i, i+1)
			s.m.store.Remove(&g.Item)
			return true
		}
	case s.m.Clock.now-in.shownAt <= s.patience():
		return false
	}
	s.m.exited = append(s.m.exited, g)
	return true
}

// isStandIn reports whether only this client has the entity.
func (g *Ghost) isStandIn() bool { return g.ID >= FirstStandIn }

// Package levels spreads the arena over a cluster, as a ring of levels that are joined by gates.
package levels

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	// gateShare is how much of the map's width is gate, on the west side and on the east.
	gateShare       = 0.1
	checkpointEvery = 5 * time.Second
)

// Names returns the rooms of a ring of levels. Players start in the one with the empty name.
func Names(count int) []string {
	names := []string{""}
	for i := 2; i <= count; i++ {
		names = append(names, fmt.Sprint("level ", i))
	}
	return names
}

// Plan returns the cluster's Plan for a ring of levels: it refuses every other room.
func Plan(count int) func(room string) (time.Duration, error) {
	return func(room string) (time.Duration, error) {
		if !slices.Contains(Names(count), room) {
			return 0, errors.New("there is no such level")
		}
		return checkpointEvery, nil
	}
}

// Level is a game whose sides are gates to two others.
type Level struct {
	*game.Game
	Handoffs int // ships that have left through a gate

	west, east string
	leaving    map[netid.ID]bool
}

// New sets up one of a ring of count levels, in a room that the cluster has opened.
func New(room *cluster.Room, count int, config game.Config) *Level {
	names := Names(count)
	i := slices.Index(names, room.Name())
	// A room that was reopened holds its last checkpoint. Only the ships are worth keeping.
	despawnAll(room.Manager, game.NPCs)
	despawnAll(room.Manager, game.Pickups)
	despawnAll(room.Manager, game.Scoreboards)

	l := &Level{west: names[(i+count-1)%count], east: names[(i+1)%count], leaving: map[netid.ID]bool{}}
	room.OnJoin(l.leaveGate) // this runs before the game's own handler, which gives a new player a ship
	config.Seed += uint64(i)
	l.Game = game.New(room.Manager, config)
	l.ServeVoice()
	return l
}

func despawnAll[T any](m *replica.Manager, t *entity.Type[T]) {
	for id := range t.All(m) {
		m.Despawn(id)
	}
}

// Leaving returns the number of ships that are on their way to another level.
func (l *Level) Leaving() int { return len(l.leaving) }

// Step runs one tick of the game, and then sends on each player whose ship is in a gate.
func (l *Level) Step(dt time.Duration) {
	l.Game.Step(dt)
	for id, s := range game.Ships.All(l.Manager) {
		to, across := l.east, s.Pos.X/s.Edge
		if across < gateShare {
			to = l.west
		} else if across <= 1-gateShare {
			continue
		}
		if l.Frozen || l.leaving[id] || to == l.Manager.Name() {
			continue
		}
		l.leaving[id] = true
		l.Manager.Owner(id).Move(to, func(err error) {
			delete(l.leaving, id)
			if err == nil {
				l.Handoffs++
			}
		})
	}
}

// leaveGate moves a ship that has come through a gate to the opposite side, just clear of the gate
// there.
func (l *Level) leaveGate(p *replica.Peer) {
	for id := range p.Owned() {
		s := game.Ships.Get(l.Manager, id)
		if across := s.Pos.X / s.Edge; across < 2*gateShare {
			s.Pos.X = s.Edge * (1 - 2*gateShare)
		} else if across > 1-2*gateShare {
			s.Pos.X = s.Edge * 2 * gateShare
		}
	}
}

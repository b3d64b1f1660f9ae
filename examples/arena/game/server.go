// Package game is the arena's entities, rules and server. Start with schema.go, which declares all
// that is replicated, and then read server.go and game.go.
//
// A whole server is:
//
//	listener, err := udp.Listen(":7777", udp.Config{})
//	...
//	g, err := game.Serve(listener, game.Config{Players: 16, NPCs: 200})
//	...
//	err = g.Manager.Run(ctx, g.Step)
package game

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

const entitiesPerPickup = 25

// Config describes a match.
type Config struct {
	Players, NPCs int                // these size the map; more players may join
	TickRate      float64            // zero is Reckon's default
	Budget        int                // bytes a second for each client; zero is no cap
	Rates         map[string]float64 // the most updates a second, by a key of Tuners
	Seed          uint64
}

// Replica returns the settings of the Manager.
func (c Config) Replica() replica.Config {
	return replica.Config{TickRate: c.TickRate, Budget: c.Budget, Seed: c.Seed}
}

func (c Config) pickups() int { return (c.Players+c.NPCs)/entitiesPerPickup + 4 }

// Serve sets up a game whose players come from a listener. The Manager closes the listener.
func Serve(l transport.Listener, c Config) (*Game, error) {
	m, err := replica.NewManager(Schema, c.Replica())
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	m.Serve(l)
	return New(m, c), nil
}

// New spawns the world in m, and registers the handlers for players and their inputs.
func New(m *replica.Manager, c Config) *Game {
	g := newGame(m, c)
	Scoreboards.Spawn(m, g.Board)
	for range c.NPCs {
		g.SpawnNPC()
	}
	for range c.pickups() {
		g.spawnPickup()
	}
	return g
}

func newGame(m *replica.Manager, c Config) *Game {
	g := &Game{Manager: m, Map: NewMap(c), Board: &Scoreboard{}, rng: rand.New(rand.NewPCG(c.Seed, 0))}
	for name, hz := range c.Rates {
		Tuners[name](m, entity.Rate(hz))
	}
	m.OnJoin(g.join)
	replica.Predict(m, Ships, Steer, Fly) // each input moves the ship of the player who sent it
	Steer.Handle(m, g.handleInput)
	return g
}

// Tuners holds each type's Tune method, by the type's name.
var Tuners = map[string]func(entity.Server, ...entity.Setting){
	Ships.Name():       Ships.Tune,
	NPCs.Name():        NPCs.Tune,
	Pickups.Name():     Pickups.Tune,
	Scoreboards.Name(): Scoreboards.Tune,
}

// TypeNames lists the keys of Tuners, for a message.
func TypeNames() string { return strings.Join(slices.Sorted(maps.Keys(Tuners)), ", ") }

package game

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

// Numbers of the rules that clients need too.
const (
	ViewRadius  = 50 // m: where entities enter a player's view
	LeaveRadius = 55 // m: where they leave it
	FullHP      = 100
	FullAmmo    = 20
)

// TeamNames holds the name of each Ship.Team.
var TeamNames = [2]string{"red", "blue"}

// Game is the rules, on the server. It changes plain structs, and the Manager replicates them.
type Game struct {
	Manager *replica.Manager
	Map     *Map
	Board   *Scoreboard
	Joins   int  // players that have been given a ship
	Frozen  bool // Freeze has been called

	rng   *rand.Rand
	taken []takenPickup // oldest first
	clock time.Duration
}

// join gives a player a ship, which is despawned when the player leaves.
func (g *Game) join(p *replica.Peer) {
	// A player who comes from another level, or from an earlier host, brings its ship along.
	for id := range p.Owned() {
		s := Ships.Get(g.Manager, id)
		s.Sector, s.Paused = "", g.Frozen
		p.SetTeams(TeamNames[s.Team])
		return
	}
	team := g.Joins % len(TeamNames)
	g.Joins++
	id := Ships.Spawn(g.Manager, &Ship{
		Hull:   Hull{Pos: g.Map.randomPosition(g.rng), HP: FullHP},
		Name:   fmt.Sprintf("%s %d", TeamNames[team], g.Joins),
		Team:   team,
		Ammo:   FullAmmo,
		Edge:   g.Map.Edge,
		Paused: g.Frozen,
	})
	p.Own(id)
	p.SetTeams(TeamNames[team])
	g.Manager.SetTeam(id, TeamNames[team])
}

// Step runs one tick. The players' inputs have already moved their ships and fired their guns.
func (g *Game) Step(dt time.Duration) {
	if !g.Frozen {
		g.clock += dt
		for _, n := range NPCs.All(g.Manager) {
			g.wander(n, dt)
		}
		for id, s := range Ships.All(g.Manager) {
			g.updateShip(id, s, dt)
			g.collect(s)
		}
		g.restock()
	}
	for id, s := range Ships.All(g.Manager) {
		g.updateScope(id, s)
	}
	g.Map.indexTargets(g.Manager)
}

// updateScope sets what a player sees: all that is near, and the pickups of the whole sector. The
// rule follows the ship by itself, so it is replaced only when the ship changes sector.
func (g *Game) updateScope(id netid.ID, s *Ship) {
	if name := g.Map.SectorAt(s.Pos).name; name != s.Sector {
		s.Sector = name
		g.Manager.Owner(id).See(scope.Any(scope.Around(id, ViewRadius).ExitAt(LeaveRadius), scope.Zones(name)))
	}
}

// Freeze ends play. Players stay connected.
func (g *Game) Freeze() {
	g.Frozen = true
	for _, s := range Ships.All(g.Manager) {
		s.Paused = true
	}
}

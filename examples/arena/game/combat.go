package game

import (
	"log/slog"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// GunRange is the length of a beam that hits nothing, in metres.
const GunRange = 25

const (
	hullRadius  = 1                         // m
	beamRadius  = GunRange/2.0 + hullRadius // all that a beam can hit is this near to its middle
	damage      = 25
	reloadTime  = time.Second
	respawnTime = 2 * time.Second

	npcPoints, shipPoints = 1, 5
)

// handleInput is called with each input, after Fly. Shooting is done here and not in Fly, because a
// predicting client calls Fly again for inputs that it replays.
func (g *Game) handleInput(p *replica.Peer, stick Stick) {
	if !stick.Fire || g.Frozen {
		return
	}
	for id := range p.Owned() {
		if s := Ships.Get(g.Manager, id); s != nil && s.HP > 0 && s.Ammo > 0 && s.reload <= 0 {
			g.shoot(p, id, s, stick.Aim)
		}
	}
}

func (g *Game) shoot(p *replica.Peer, id netid.ID, s *Ship, aim float64) {
	s.Ammo, s.reload = s.Ammo-1, reloadTime

	// The player aimed at where things were drawn, which is in the past. Judge the shot there. Only what
	// lies in a circle around the beam has to be put back.
	var victim Target
	var length float64
	direction := Direction(aim)
	middle := beamMiddle(s, direction)
	p.RewindNear(entity.Vec3{X: middle.X, Y: middle.Y}, beamRadius, func() { victim, length = g.raycast(p, s, direction) })

	if victim.Hull != nil {
		g.hit(victim, s)
	}
	if err := Shots.Send(replica.About(g.Manager, id), NewShot(aim, length)); err != nil {
		slog.Warn("a shot was not announced", "err", err)
	}
}

func beamMiddle(s *Ship, direction entity.Vec2) entity.Vec2 {
	return s.Pos.Add(direction.Scale(GunRange / 2.0))
}

// raycast returns the first enemy on a beam, if any, and the beam's length.
func (g *Game) raycast(p *replica.Peer, s *Ship, direction entity.Vec2) (first Target, length float64) {
	length = GunRange
	// Targets are indexed by where they are now. Rewind goes back a second at most, so the search
	// reaches further by a second of flight.
	for t := range g.Map.TargetsNear(beamMiddle(s, direction), beamRadius+TopSpeed) {
		offset := t.Pos.Sub(s.Pos)
		along := offset.Dot(direction)
		if along < 0 || along > length || offset.Dist(direction.Scale(along)) > hullRadius {
			continue
		}
		if t.HP > 0 && (t.ship == nil || t.ship.Team != s.Team) && p.Sees(t.ID) {
			first, length = t, along
		}
	}
	return first, length
}

func (g *Game) hit(victim Target, by *Ship) {
	victim.HP = max(victim.HP-damage, 0)
	if victim.HP > 0 {
		return
	}
	if victim.ship != nil {
		victim.ship.respawn = respawnTime
		g.score(by, shipPoints)
		return
	}
	g.Manager.Despawn(victim.ID)
	g.SpawnNPC()
	g.score(by, npcPoints)
}

func (g *Game) score(s *Ship, points int) {
	s.Score += points
	g.Board.Points[s.Team] += points
	if s.Score > g.Board.Record {
		g.Board.Leader, g.Board.Record = s.Name, s.Score
	}
}

// updateShip reloads a ship's gun, and respawns a wreck somewhere else once its time is up.
func (g *Game) updateShip(id netid.ID, s *Ship, dt time.Duration) {
	s.reload, s.respawn = max(s.reload-dt, 0), max(s.respawn-dt, 0)
	if s.HP == 0 && s.respawn == 0 {
		s.Pos, s.Vel, s.HP, s.Ammo = g.Map.randomPosition(g.rng), entity.Vec2{}, FullHP, FullAmmo
		g.Manager.Teleport(id) // or clients would draw it sliding across the map
	}
}

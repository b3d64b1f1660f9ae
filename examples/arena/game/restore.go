package game

import "github.com/reckon/reckon/replica"

// Restore is New for a room that already holds the world of an earlier host. Entities come with all of
// their fields. What the game keeps beside them has to be worked out again.
func Restore(m *replica.Manager, c Config) *Game {
	g := newGame(m, c)
	_, g.Board = Scoreboards.First(m)
	g.Joins = Ships.Len(m)
	for id, p := range Pickups.All(m) {
		home := g.Map.SectorAt(p.Pos)
		home.pickups = append(home.pickups, id)
		if !p.Ready {
			g.taken = append(g.taken, takenPickup{id, restockTime})
		}
	}
	return g
}

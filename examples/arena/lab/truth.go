package lab

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
)

// serveTruth streams the server's positions of all that one ship's owner sees, as a line of JSON
// each tick. It bypasses Reckon, so the page's sliders do not delay it and its plot does not count it.
func (l *Lab) serveTruth(w http.ResponseWriter, r *http.Request) {
	ship, ok := l.requestedShip(w, r)
	if !ok {
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Cache-Control", "no-store")
	// The tick never waits for the browser: the next line is asked for once this one is written.
	next := make(chan [][3]float64, 1)
	watch := func() { next <- l.positionsSeenBy(ship) }
	for l.Manager.Do(func() { l.watchers = append(l.watchers, watch) }) == nil {
		select {
		case positions := <-next:
			if positions == nil || json.NewEncoder(w).Encode(positions) != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
		case <-r.Context().Done():
			return
		}
	}
}

// requestedShip checks a request's token, and returns the ship that it names. If it fails, it has answered.
func (l *Lab) requestedShip(w http.ResponseWriter, r *http.Request) (netid.ID, bool) {
	if !l.acceptsToken(tokenOf(r)) {
		http.Error(w, errNoToken.Error(), http.StatusUnauthorized)
		return netid.None, false
	}
	ship, err := strconv.ParseUint(r.FormValue("ship"), 10, 64)
	if err != nil {
		http.Error(w, "give the ID of a ship, as in ?ship=12", http.StatusBadRequest)
	}
	return netid.ID(ship), err == nil
}

func tokenOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// AfterStep answers the requests for true positions. The Manager's Do cannot answer them itself,
// since it runs before the game's step, when the positions are a tick old.
func (l *Lab) AfterStep() {
	for _, watch := range l.watchers {
		watch()
	}
	l.watchers = nil
}

// positionsSeenBy returns the ID, X and Y of each ship and NPC in a ship's view, or nil if it has gone.
func (l *Lab) positionsSeenBy(id netid.ID) [][3]float64 {
	s, owner := game.Ships.Get(l.Manager, id), l.Manager.Owner(id)
	if s == nil || owner == nil {
		return nil
	}
	positions := [][3]float64{}
	for t := range l.Map.TargetsNear(s.Pos, game.LeaveRadius) {
		if owner.Sees(t.ID) {
			positions = append(positions, [3]float64{float64(t.ID), toMillimetre(t.Pos.X), toMillimetre(t.Pos.Y)})
		}
	}
	return positions
}

func toMillimetre(metres float64) float64 { return math.Round(metres*1000) / 1000 }

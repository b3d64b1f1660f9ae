package lab

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// Figures is what one player has been sent, the truth to compare its picture with, and the settings in force.
type Figures struct {
	Tick     int64
	Pressure float64
	Traffic  []replica.Traffic // since the first request
	Truth    [][3]float64      // the ID, X and Y of each ship and NPC that the player sees, at Tick

	Budget  int                      // the player's
	Tunings map[string]entity.Tuning // by the name of a type, or by the ID in the parameter "picked"
}

// serveFigures answers with the Figures of one ship's owner. Like serveTruth it bypasses Reckon, so
// that to measure the traffic does not add to it.
func (l *Lab) serveFigures(w http.ResponseWriter, r *http.Request) {
	ship, ok := l.requestedShip(w, r)
	if !ok {
		return
	}
	picked, _ := strconv.ParseUint(r.FormValue("picked"), 10, 64) // it is optional
	next := make(chan *Figures, 1)
	watch := func() { next <- l.figuresOf(ship, netid.ID(picked)) }
	if err := l.Manager.Do(func() { l.watchers = append(l.watchers, watch) }); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	select {
	case figures := <-next:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(figures) // fails if the browser has gone
	case <-r.Context().Done():
	}
}

// figuresOf returns nil if the ship has gone.
func (l *Lab) figuresOf(ship, picked netid.ID) *Figures {
	truth := l.positionsSeenBy(ship)
	if truth == nil {
		return nil
	}
	owner := l.Manager.Owner(ship)
	return &Figures{
		Tick: l.Manager.Tick(), Pressure: owner.Pressure(), Traffic: owner.Traffic(), Truth: truth,
		Budget: l.players.Budget(owner.Addr()), Tunings: l.tunings(picked),
	}
}

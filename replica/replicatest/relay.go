package replicatest

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/replica"
)

// relayTimes returns, in order, how long after the start of a tick Manager.Run would relay voice in any room.
func (w *World) relayTimes() []time.Duration {
	times := (*server.Room)(w.Server).RelayTimes()
	for _, m := range w.others {
		times = append(times, (*server.Room)(m).RelayTimes()...)
	}
	slices.Sort(times)
	return slices.Compact(times)
}

// relay relays voice in the rooms in which that is due, at an offset from the start of the tick.
func (w *World) relay(offset time.Duration) {
	for _, m := range append([]*replica.Manager{w.Server}, w.others...) {
		if room := (*server.Room)(m); slices.Contains(room.RelayTimes(), offset) {
			room.RelayNow(w.network.Now())
		}
	}
}

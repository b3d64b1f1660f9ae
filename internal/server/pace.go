package server

import (
	"math"
	"time"
)

const (
	// paceWindow is long enough that a stall and its catching up cancel out.
	paceWindow = 10 * time.Second
	// paceSlack is how far the ticks may be from TickRate, as a share of it.
	paceSlack = 0.08
)

// pace warns once if a game's own loop does not tick at TickRate. Clients time their inputs and their
// drawing by that rate, so the game would otherwise stutter with no hint of the cause.
type pace struct {
	since    time.Time
	ticks    int
	received bool // Receive has been called
	warned   bool
}

func (p *pace) tick(now time.Time, config *Config) {
	if p.since.IsZero() {
		p.since = now
		return
	}
	p.ticks++
	elapsed := now.Sub(p.since)
	if elapsed < paceWindow {
		return
	}
	switch rate := float64(p.ticks) / elapsed.Seconds(); {
	case p.warned:
	case !p.received:
		p.warned = true
		config.Logger.Warn("reckon: Send is called, but never Receive, so nobody can join")
	case math.Abs(rate/config.TickRate-1) > paceSlack:
		p.warned = true
		config.Logger.Warn("reckon: Send is not called at Config.TickRate, so clients will misjudge time: set TickRate to the rate of your loop", "measured", math.Round(rate*10)/10, "configured", config.TickRate)
	}
	p.since, p.ticks = now, 0
}

// RecordHold notes that the room's Lease has held it up, which says nothing about the game's own pace.
func (r *Room) RecordHold() { r.pace.since, r.pace.ticks = time.Time{}, 0 }

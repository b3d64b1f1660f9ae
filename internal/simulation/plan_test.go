package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reckon/reckon/transport/netsim"
)

// crowdSeed is the first with a crowd of players.
const crowdSeed = 20

type feature string

const (
	churn      feature = "churn" // spawns and despawns
	comings    feature = "joins and leaves"
	resumes    feature = "resumes"
	moves      feature = "room moves"
	rules      feature = "scope rules"
	families   feature = "families"
	rights     feature = "owners and teams"
	large      feature = "large values"
	teleports  feature = "teleports"
	retuning   feature = "retuning"
	writes     feature = "client fields"
	events     feature = "events"
	skew       feature = "schema skew"
	partitions feature = "partitions"
	pauses     feature = "pauses"
	budgets    feature = "budgets"
)

var features = []feature{
	churn, comings, resumes, moves, rules, families, rights, large, teleports, retuning, writes, events, skew,
	partitions, pauses, budgets,
}

// plan is what a seed decides before the first tick. Leaving features out matters as much as putting
// them in: a busy world hides a missed update behind the next one.
type plan struct {
	on              map[feature]bool
	link            netsim.Conditions
	players, things int
	species         []*species
	liveliness      float64 // the chance each tick that an entity's skills change
	stormTicks      int
	calmTicks       int // of play on healed links, before the world stops
	workers         int
}

func newPlan(seed uint64, r *rand.Rand) plan {
	p := plan{
		on: map[feature]bool{}, players: 2 + r.IntN(4), things: pick(r, 3, 12, 30, 60), liveliness: pick(r, 0.01, 0.05, 0.3),
		workers: 2, stormTicks: 300, calmTicks: pick(r, 0, 0, 120),
	}
	everything := seed%4 == 0
	for _, f := range features {
		p.on[f] = r.IntN(2) == 0 || everything
	}
	for _, s := range []*species{walkers, bullets, drones, crates, balls, banners} {
		if r.IntN(2) == 0 || everything {
			p.species = append(p.species, s)
		}
	}
	if len(p.species) == 0 {
		p.species = append(p.species, balls)
	}
	p.link.Latency = pick[time.Duration](r, 1, 15, 50, 100) * time.Millisecond
	if seed%3 != 0 {
		p.link.Loss = pick(r, 0.01, 0.1, 0.2, 0.3)
		p.link.Jitter = pick[time.Duration](r, 0, 10, 60) * time.Millisecond
		p.link.Duplicate, p.link.Reorder = pick(r, 0, 0.05), pick(r, 0, 0.1)
	}
	if seed%40 == crowdSeed {
		// Send shares its work out only among this many viewers.
		p.players, p.things, p.stormTicks, p.calmTicks = 140, 6, 60, 0
		p.on[moves], p.on[comings], p.on[budgets] = false, false, false
	}
	return p
}

func (p *plan) String() string {
	var on []feature
	for _, f := range features {
		if p.on[f] {
			on = append(on, f)
		}
	}
	return fmt.Sprintf("%d players, %d entities, %d+%d ticks, link %+v, with %q", p.players, p.things, p.stormTicks, p.calmTicks, p.link, on)
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

package inspect

import (
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

const (
	// slotsPerTick is how many of one viewer's entities a tick looks at.
	slotsPerTick = 256
	// viewersPerSample bounds the work and the memory of one sample at a high tick rate.
	viewersPerSample = 32
)

// picture is how one type reaches the clients. Entities are counted once for each client that has
// them in scope.
type picture struct {
	InScope float64    `json:"inScope"`
	Allowed float64    `json:"allowed"` // updates a second, by the rates of the levels
	Levels  []levelRow `json:"levels"`
	Waiting float64    `json:"waiting"` // a share of InScope
	Error   *drawError `json:"error"`   // nil if none of the type was drawn from a path
}

type levelRow struct {
	Step      int     `json:"step"`
	Tier      int     `json:"tier"`
	Share     float64 `json:"share"`
	Rate      float64 `json:"rate"`
	Tolerance float64 `json:"tolerance"`
}

// drawError is the distance from where entities are drawn to where they truly were.
type drawError struct {
	Mean float64 `json:"mean"`
	P99  float64 `json:"p99"`
}

// coarserShare returns the share of the entities that are not on the declared level.
func (p *picture) coarserShare() (share float64) {
	for _, level := range p.Levels {
		if level.Step != 0 || level.Tier != 0 {
			share += level.Share
		}
	}
	return share
}

// pictureSampler works out what clients draw, from the models that they are sent. It looks at one
// viewer in each tick, and takes them in turn.
type pictureSampler struct {
	turn    int
	viewers int // looked at for this sample
	census  []feed.Census
	errors  [][]float64 // by type

	// A client draws a tick once the next has arrived, so the truth is noted a tick ahead.
	feed   *feed.Feed
	subset feed.Subset
	truth  map[*world.Entity][3]float64
}

// tick finishes with the last tick's viewer, and starts on the next one.
func (s *pictureSampler) tick(w *world.World, peers []*replica.Peer) {
	if s.census == nil {
		s.census, s.errors = make([]feed.Census, len(w.Kinds)), make([][]float64, len(w.Kinds))
	}
	if s.feed != nil {
		s.measureErrors(w)
	}
	s.feed = nil
	if len(peers) == 0 || s.viewers == viewersPerSample {
		return
	}
	s.turn++
	s.viewers++
	s.feed = (*server.Peer)(peers[s.turn%len(peers)]).Feed()
	if s.feed == nil {
		return
	}
	s.subset, s.truth = s.feed.SubsetOf(slotsPerTick, s.turn/len(peers)), map[*world.Entity][3]float64{}
	s.feed.AddToCensus(s.census, s.subset)
	now := float64(w.Tick)
	s.feed.EachDrawnIn(s.subset, motion.Timeline{Drawn: now, Snapped: w.Tick, Received: w.Tick, TickRate: w.TickRate}, now, func(e *world.Entity, _, exact [3]float64) {
		s.truth[e] = exact
	})
}

// measureErrors compares the truth with what a client on a perfect link draws of the last tick.
func (s *pictureSampler) measureErrors(w *world.World) {
	now := float64(w.Tick)
	s.feed.EachDrawnIn(s.subset, motion.Timeline{Drawn: now - 1, Lead: 1, Snapped: w.Tick, Received: w.Tick, TickRate: w.TickRate}, now, func(e *world.Entity, drawn, exact [3]float64) {
		truth, noted := s.truth[e]
		// Across a change of frame the two cannot be compared.
		if !noted || e.FrameChanges() != 0 && e.JumpTick > w.Tick-int64(w.TickRate) {
			return
		}
		if e.Kind.Smoothing != schema.Interpolate {
			truth = exact // it is drawn at the newest tick
		}
		steps := math.Hypot(math.Hypot(drawn[0]-truth[0], drawn[1]-truth[1]), drawn[2]-truth[2])
		s.errors[e.Kind.Index] = append(s.errors[e.Kind.Index], steps*e.Kind.Layout.Position.Step)
	})
}

// finish returns the picture of each type, scaled up to so many peers, and starts the next sample.
func (s *pictureSampler) finish(peers int) []picture {
	pictures := make([]picture, len(s.census))
	for i := range pictures {
		pictures[i] = pictureOf(&s.census[i], float64(peers)/float64(max(s.viewers, 1)))
		pictures[i].Error = summarize(s.errors[i])
	}
	s.viewers, s.census, s.errors = 0, nil, nil
	return pictures
}

func pictureOf(census *feed.Census, scale float64) (p picture) {
	levels, counted := server.LevelsOf(census), 0.0
	for _, level := range levels {
		counted += float64(level.Entities)
	}
	for _, level := range levels {
		entities := float64(level.Entities)
		p.Levels = append(p.Levels, levelRow{level.Step, level.Tier, entities / counted, level.Rate, level.Tolerance})
		p.Allowed += entities * level.Rate * scale
	}
	p.InScope, p.Waiting = counted*scale, float64(census.Waiting)/max(counted, 1)
	return p
}

func summarize(distances []float64) *drawError {
	if len(distances) == 0 {
		return nil
	}
	slices.Sort(distances)
	e := &drawError{P99: distances[(len(distances)*99-1)/100]}
	for _, distance := range distances {
		e.Mean += distance / float64(len(distances))
	}
	return e
}

package feed

import (
	"cmp"

	"github.com/reckon/reckon/internal/state/world"
)

// This file chooses the level that a slot wants. levels.go takes it there.

// choose sets the level that a slot wants, given the square of its distance.
func (f *Feed) choose(h *hotPart, squared float64, edges *bandEdges) {
	w := f.world
	flags, place := w.Flags[h.entity], &w.Places[h.entity]
	if h.level() == world.Unattached {
		return // It stays there until chooseFrames says otherwise.
	}
	if f.player.SeesAll || w.Kinds[place.Kind].Step != nil {
		h.tier, h.wanted = 0, 0
		return
	}
	var detail *world.Detail
	if flags&world.Claimed != 0 {
		e := w.Entities[h.entity]
		if e.Owner == f.player {
			h.tier, h.wanted = 0, 0
			if e.Kind.Predicted {
				h.wanted = f.predictedStep()
			}
			return
		}
		detail = e.Detail(f.player)
	}
	if flags&world.Claimed != 0 && !h.isMarker() && w.Entities[h.entity].TouchedBy(f.player) {
		h.tier, h.wanted = 0, f.predictedStep()
		return
	}
	step := 0
	switch {
	case h.isMarker() && (detail == nil || detail.Level == 0):
		step = markerStep
	case h.isMarker(), f.pressure.value == 0:
	case detail != nil:
		step = f.tunedStepFor(h, squared, edges, detail)
	default:
		step = f.stepFor(h, place, squared, edges)
	}
	h.wanted = uint8(step)
	if flags&world.Tiered == 0 {
		return
	}
	h.tier = w.TierAt(place.Kind, squared, h.tier)
	switch {
	case detail != nil && detail.Level != 0:
		h.wanted = uint8(w.LevelFor(w.Entities[h.entity], detail.Level, step))
	case h.tier > 0:
		h.wanted = uint8(w.LevelFor(w.Entities[h.entity], world.Steps+int(h.tier), step))
	}
}

// tunedStepFor is stepFor for an entity that has a detail for the viewer.
func (f *Feed) tunedStepFor(h *hotPart, squared float64, edges *bandEdges, detail *world.Detail) int {
	e, place := f.world.Entities[h.entity], f.world.Places[h.entity]
	place.Importance = world.Importance(detail.Tuning.Over(e.Tuned).Priority)
	step := f.stepFor(h, &place, squared, edges)
	if most := detail.Tuning.MaxTolerance; most != nil {
		step = f.world.StepWithin(e, step, *most)
	}
	return step
}

// predictedStep returns the level of an entity that the viewer owns and predicts. Its state is exact
// on any level, and it is drawn from the viewer's own inputs, so a slower level only delays its
// corrections. On level 0 it takes a packet on every tick, whose headers can be a third of a small budget.
func (f *Feed) predictedStep() uint8 {
	const tenHertzStep, fiveHertzStep, margin = 2, 6, 2
	switch pressure := f.pressure.value; {
	case pressure >= fiveHertzStep+margin:
		return fiveHertzStep
	case pressure >= tenHertzStep+margin:
		return tenHertzStep
	}
	return 0
}

// bandEdges has the squares of the distances within which an entity is in each band inside the outermost:
// for one that comes from further out, and for one that is in it already.
type bandEdges [bands][2]float64

func (f *Feed) bandEdges() (edges bandEdges) {
	edge := cmp.Or(f.view.Radius, f.levels.radius) / 2
	for band := 0; band < bands && len(f.view.Centres) > 0; band, edge = band+1, edge/2 {
		edges[band] = [2]float64{edge * edge, edge * edge * bandMargin * bandMargin}
	}
	return edges
}

// stepFor returns the step of the ladder that the pressure, an entity's priority and its distance give.
func (f *Feed) stepFor(h *hotPart, place *world.Place, squared float64, edges *bandEdges) int {
	l, pressure := &f.levels, f.pressure.value
	band := 0
	for i := range edges {
		band += one(squared < edges[i][one(i < int(h.band))])
	}
	h.band = uint8(band)
	heldBack := float64(band)*bandSteps + float64(place.Importance)/4
	if heldBack > l.headroom {
		l.headroom = heldBack
	}
	// With next to no pressure, even the least important entity is on level 0.
	steps := pressure - heldBack
	if steps > 4*pressure {
		steps = 4 * pressure
	}
	// The last steps are so slow that they are drawn far behind. No entity that moves takes them while
	// another could still be loosened instead.
	if steps > world.LastFastStep && f.world.Kinds[place.Kind].Loosens() {
		steps = min(steps, max(world.LastFastStep, steps-l.headroom))
	}
	// Each entity rounds up at a fraction of its own, so that they do not all change level at once.
	const goldenRatio = 0x9E3779B1
	steps += float64(uint32(h.entity)*goldenRatio) / (1 << 32)
	return min(max(int(steps), 0), world.Steps)
}

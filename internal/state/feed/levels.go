package feed

import (
	"cmp"
	"math"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/world"
)

// A slot changes level in one of four ways. Each but the first costs an anchor.
//
//	The entity                         Changes
//	rests, or has yet to be sent       at once, and is anchored when it next moves
//	is owned, or changes tier          at once
//	is to coarsen under pressure       when it next has news, if there are bytes for the anchor or it waits anyway
//	is to be refined as pressure falls when there are bytes to spare

const (
	// tierMargin keeps an entity at a tier's edge from changing back and forth, and bandMargin does
	// the same for a band.
	tierMargin, bandMargin = 1.1, 1.25
	// bands is how many of them there are inside the outermost. Each reaches half as far as the
	// last, and holds its entities back by bandSteps, since a near error looks larger.
	bands, bandSteps = 2, 1.25
	// markerStep is the level of a marker.
	markerStep = 11
	// anchorBytes is about what a change of level costs.
	anchorBytes = 11
	// changeBytes is about what it costs in the end, with the larger keyframes that follow the anchor.
	changeBytes = 22
	// leastChangeShare is the share of the rate that changes of level may take however little is spare.
	leastChangeShare = 0.05
	// What each kind of change leaves of the largest allowance, beside the tick's updates: see canSpend.
	urgentReserve, coarseningReserve, refiningReserve, maxReserve = 0.05, 0.4, 0.55, 0.85
	// sharpCost is the most that coarsening sharply leaves of an entity's bytes.
	sharpCost = 0.7
	// reviewInterval is the seconds between reviews of a viewer's levels, while it is under pressure.
	reviewInterval = 0.2
)

// levelState is what a feed remembers from one review of its levels to the next.
type levelState struct {
	stale      bool // tiers or owners may have changed
	inUse      bool // some slot is on a step of the ladder, or is to be
	reviewedAt int64
	reviewed   float64 // the pressure then
	radius     float64 // within which the bands lie
	headroom   float64 // the most steps by which an entity has been held back, since the pressure was last 0
	skew       float64 // the bytes of the levels in use, as a multiple of those of the levels wanted
	unrefined  int     // slots that are coarser than wanted
	surplus    int     // slots that must coarsen sharply for the others to fit
	overloaded bool    // they must do so even if they then have to wait
	next       int     // the slot at which refining goes on
	credit     int     // bytes that this tick can spend on changes of level
	spare      float64 // bytes that they can take over time, as a token bucket
	pressing   bool    // the levels in use do not fit the budget or the link, so coarsening cannot wait for spare

	changes map[int32]*levelChange // of the slots that are switched
}

// adapt brings the pressure, and then the levels, up to date.
func (f *Feed) adapt(link Link, allowance int) {
	if f.player.SeesAll {
		return
	}
	l, c, tick := &f.levels, &f.pressure, f.world.Tick
	f.setPressure(link)
	l.credit = allowance
	f.refillSpare()
	due := c.value != l.reviewed ||
		(l.inUse || c.value > 0) && c.packetPace.Due(tick) && float64(tick-l.reviewedAt) >= reviewInterval*f.world.TickRate
	if due || l.stale && (f.world.HasTiers || l.inUse) {
		f.review()
	}
	l.stale = false
}

// refillSpare adds what the levels in use leave of a tick's bytes. Changes of level that went by the
// allowance alone would cause a shortage, since half of their cost comes later.
func (f *Feed) refillSpare() {
	l, s := &f.levels, &f.supply
	if s.rate == 0 {
		l.spare, l.pressing = math.Inf(1), false
		return
	}
	share := s.margin - f.useAt(cmp.Or(l.skew, 1))
	perSecond := max(share, leastChangeShare) * s.rate
	l.spare = min(l.spare+perSecond/f.world.TickRate, 1.5*reviewInterval*perSecond)
	l.pressing = share < 1-highUse
}

// review chooses a level for every entity in scope.
func (f *Feed) review() {
	l := &f.levels
	f.aim()
	pressed := l.inUse || f.pressure.value > 0
	l.inUse, l.unrefined = false, 0
	if f.pressure.value == 0 {
		l.headroom = 0
	}
	l.reviewed, l.reviewedAt = f.pressure.value, f.world.Tick
	var farthest, cost float64
	for i, start := 0, l.next; i < len(f.hot); i++ {
		slot := start + i
		if slot >= len(f.hot) {
			slot -= len(f.hot)
		}
		h := &f.hot[slot]
		if h.entity == 0 || !pressed && f.world.Flags[h.entity]&world.Tiered == 0 {
			continue
		}
		tier, squared := h.tier, f.squaredDistanceTo(h.entity)
		farthest = max(farthest, squared)
		f.choose(h, squared)
		if int(h.wanted) != h.level() {
			f.approach(int32(slot), h.tier != tier)
		} else {
			h.state &^= coarsening
		}
		if level := h.level(); level <= world.Steps && int(h.wanted) <= world.Steps {
			cost += stepCosts[level]/stepCosts[h.wanted] - 1
		}
		l.inUse = l.inUse || onLadder(h.level()) || int(h.wanted) != h.level()
	}
	l.skew = 1 + cost/float64(max(f.visible, 1))
	use := f.useAt(l.skew)
	l.surplus, l.overloaded = 0, use > overloadUse
	if use > highUse {
		l.surplus = int(math.Ceil((1 - targetUse/use) / (1 - sharpCost) * float64(f.visible-f.unsent)))
	}
	// A rule with no radius has bands by the farthest entity, which must not move them at every step.
	farthest = math.Sqrt(farthest)
	if farthest > l.radius*bandMargin || farthest < l.radius/2 {
		l.radius = farthest
	}
}

var stepCosts = func() (costs [world.Steps + 1]float64) {
	for step := range costs {
		costs[step] = world.StepCost(float64(step))
	}
	return costs
}()

func onLadder(level int) bool { return level > 0 && level <= world.Steps }

// choose sets the level that a slot wants, given the square of its distance.
func (f *Feed) choose(h *hotPart, squared float64) {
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
		step = f.tunedStepFor(h, squared, detail)
	default:
		step = f.stepFor(h, place, squared)
	}
	h.wanted = uint8(step)
	if flags&world.Tiered == 0 {
		return
	}
	h.tier = tierAt(w.Kinds[place.Kind].Tiers, squared, h.tier)
	switch {
	case detail != nil && detail.Level != 0:
		h.wanted = uint8(w.LevelFor(w.Entities[h.entity], detail.Level, step))
	case h.tier > 0:
		h.wanted = uint8(w.LevelFor(w.Entities[h.entity], world.Steps+int(h.tier), step))
	}
}

// tierAt returns the tier for the square of a distance, given the present one.
func tierAt(tiers []schema.Tier, squared float64, present uint8) (tier uint8) {
	for _, far := range tiers {
		edge := far.Beyond
		if tier >= present {
			edge *= tierMargin
		}
		if squared <= edge*edge {
			break
		}
		tier++
	}
	return tier
}

// tunedStepFor is stepFor for an entity that has a detail for the viewer.
func (f *Feed) tunedStepFor(h *hotPart, squared float64, detail *world.Detail) int {
	e, place := f.world.Entities[h.entity], f.world.Places[h.entity]
	place.Importance = world.Importance(detail.Tuning.Over(e.Tuned).Priority)
	step := f.stepFor(h, &place, squared)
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

// stepFor returns the step of the ladder that the pressure, an entity's priority and its distance give.
func (f *Feed) stepFor(h *hotPart, place *world.Place, squared float64) int {
	l, pressure := &f.levels, f.pressure.value
	band, edge := uint8(0), l.radius/2
	if f.view.Radius > 0 {
		edge = f.view.Radius / 2
	}
	for ; band < bands && len(f.view.Centres) > 0; band, edge = band+1, edge/2 {
		margin := 1.0
		if band < h.band {
			margin = bandMargin
		}
		if squared >= edge*edge*margin*margin {
			break
		}
	}
	h.band = band
	heldBack := float64(band)*bandSteps + float64(place.Importance)/4
	l.headroom = max(l.headroom, heldBack)
	// With next to no pressure, even the least important entity is on level 0.
	steps := min(pressure-heldBack, 4*pressure)
	// The last steps are so slow that they are drawn far behind. No entity that moves takes them while
	// another could still be loosened instead.
	if f.world.Kinds[place.Kind].Loosens() {
		steps = min(steps, max(world.LastFastStep, steps-l.headroom))
	}
	// Each entity rounds up at a fraction of its own, so that they do not all change level at once.
	const goldenRatio = 0x9E3779B1
	steps += float64(uint32(h.entity)*goldenRatio) / (1 << 32)
	return min(max(int(steps), 0), world.Steps)
}

// approach moves a slot to its wanted level, or arranges for that.
func (f *Feed) approach(slot int32, newTier bool) {
	l, h, v := &f.levels, &f.hot[slot], &f.entities[slot]
	h.state &^= coarsening
	switch level, wanted := h.level(), int(h.wanted); {
	case newTier, v.entity.Owner == f.player, v.access&world.Touching != 0, !onLadder(level) && !onLadder(wanted), f.changesFreely(slot):
		f.changeLevel(slot)
	case wanted > level && wanted <= world.Steps || level > world.Steps:
		f.endDirect(slot, f.acked)
		h.state |= coarsening
	case l.spare > 0 && f.canSpend(refiningReserve) && f.unsent == 0 && !f.short:
		l.credit, l.spare, l.next = l.credit-anchorBytes, l.spare-changeBytes, int(slot)
		f.changeLevel(slot)
	default:
		l.unrefined++
	}
}

// coarsen moves a slot that has news to its wanted level, if it can afford to.
func (f *Feed) coarsen(slot int32) {
	l := &f.levels
	switch v := &f.entities[slot]; {
	case l.surplus > 0 && l.pressing && f.canSpend(urgentReserve):
		f.coarsenSharply(slot)
	case v.held, !v.entity.Kind.Tracked:
		f.changeLevel(slot)
	case l.spare > 0 && !f.short && f.canSpend(coarseningReserve): // in a shortage its anchor would wait
		l.spare -= changeBytes
		f.changeLevel(slot)
	default:
		return
	}
	l.credit -= anchorBytes
}

// coarsenSharply moves a slot by several steps, beyond its wanted level if need be. A change of level
// costs the same whatever its size, so a few large ones end a shortage soonest.
func (f *Feed) coarsenSharply(slot int32) {
	h, last := &f.hot[slot], world.Steps
	if f.pressure.value <= f.pressure.lastFast {
		last = world.LastFastStep
	}
	for h.level() <= world.Steps && int(h.wanted) < last && stepCosts[h.wanted] > sharpCost*stepCosts[h.level()] {
		h.wanted++
	}
	f.levels.surplus--
	f.changeLevel(slot)
}

// canSpend reports whether a change of level leaves this tick's updates their bytes, and a share of
// the largest allowance besides.
func (f *Feed) canSpend(reserve float64) bool {
	s := &f.supply
	if s.rate == 0 {
		reserve = 0
	}
	return float64(f.levels.credit-anchorBytes) >= min(f.meter.peak+max(reserve*s.depth, float64(f.dueReserve())), maxReserve*s.depth)
}

// changesFreely reports whether a change of level costs no more bytes than the slot needs anyway.
func (f *Feed) changesFreely(slot int32) bool {
	v := &f.entities[slot]
	return v.phase == unsent || !v.entity.Kind.Tracked || v.held || v.base == 0 && !v.placed || f.rests(slot)
}

// rests reports whether the client is known to have the entity at rest, exactly where it is.
func (f *Feed) rests(slot int32) bool {
	v, level := &f.entities[slot], f.level(slot)
	if v.phase != live || v.needs&needsMotion != 0 || !v.entity.Kind.Tracked {
		return false
	}
	if v.switched {
		return v.entity.RestsAt(f.levels.changes[slot].from, &f.levels.changes[slot].before)
	}
	key := level.Track.Latest()
	return v.base != 0 && f.tick(v.sentAt) <= f.acked && key.Tick <= f.acked && v.entity.RestsAt(f.hot[slot].level(), key)
}

// changeLevel moves a slot to its wanted level.
func (f *Feed) changeLevel(slot int32) {
	h, v := &f.hot[slot], &f.entities[slot]
	f.endDirect(slot, f.acked)
	e, rested := v.entity, f.rests(slot)
	if v.phase != unsent && e.Kind.Tracked && !v.switched {
		f.rememberLevel(slot)
	}
	f.world.LeaveLevel(h.entity, h.level())
	f.world.JoinLevel(h.entity, int(h.wanted))
	h.state = slotState(h.wanted)
	f.findRow(slot)
	v.base, v.placed = 0, false
	if v.phase == unsent {
		return
	}
	if e.Kind.Tracked && (!rested || !e.RestsAt(h.level(), f.level(slot).Track.Latest())) {
		f.need(slot, needsMotion)
	}
	if f.owesFields(v) {
		f.need(slot, needsFields)
	}
}

// squaredDistanceTo returns the square of an entity's distance from the viewer, or 0 if either has
// no place.
func (f *Feed) squaredDistanceTo(number int32) float64 {
	pos, placed := f.world.Index.Position(number)
	if !placed {
		return 0
	}
	return f.squaredDistance(pos)
}

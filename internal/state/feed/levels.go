package feed

import (
	"cmp"
	"math"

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
	// bandMargin keeps an entity at a band's edge from changing back and forth.
	bandMargin = 1.25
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
	stale      bool // owners or details may have changed
	moved      bool // distances may have, and with them tiers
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
	switch {
	case due, l.stale && f.world.HasTiers, (l.stale || l.moved) && l.inUse:
		f.review()
	case l.moved:
		f.reviewTiers()
	}
	l.stale, l.moved = false, false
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

func onLadder(level int) bool { return level > 0 && level <= world.Steps }

// approach moves a slot to its wanted level, or arranges for that.
func (f *Feed) approach(slot int32, newTier bool) {
	l, h := &f.levels, &f.hot[slot]
	h.state &^= coarsening
	switch level, wanted := h.level(), int(h.wanted); {
	case newTier, !onLadder(level) && !onLadder(wanted), f.isOwnedOrTouched(slot), f.changesFreely(slot):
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

func (f *Feed) isOwnedOrTouched(slot int32) bool {
	v := &f.entities[slot]
	return f.world.Flags[f.hot[slot].entity]&world.Claimed != 0 && (v.access&world.Touching != 0 || v.entity.Owner == f.player)
}

// cannotCoarsen reports whether coarsen would leave a moving slot that is in sync as it is.
func (f *Feed) cannotCoarsen() bool { return !f.mustCoarsen() && !f.canCoarsen() }

func (f *Feed) mustCoarsen() bool {
	return f.levels.surplus > 0 && f.levels.pressing && f.canSpend(urgentReserve)
}

func (f *Feed) canCoarsen() bool {
	return f.levels.spare > 0 && !f.short && f.canSpend(coarseningReserve) // in a shortage the anchor would wait
}

// coarsen moves a slot that has news to its wanted level, if it can afford to.
func (f *Feed) coarsen(slot int32) {
	l := &f.levels
	switch v := &f.entities[slot]; {
	case f.mustCoarsen():
		f.coarsenSharply(slot)
	case v.held, !v.entity.Kind.Tracked:
		f.changeLevel(slot)
	case f.canCoarsen():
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
	if h := f.hot[slot]; h.state&inSync != 0 && f.world.Flags[h.entity]&world.Due != 0 {
		return false // It is moving, which is known without reading any further.
	}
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

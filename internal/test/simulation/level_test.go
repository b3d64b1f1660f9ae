package simulation

import (
	"cmp"
	"math"
	"reflect"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/world"
)

// The limits that the docs state.
const (
	// slowestPeriod is the longest to which pressure slows an entity, in tenths of a second.
	slowestPeriod = 16
	// roamingShare is the default MaxTolerance, as a share of how far the type has roamed.
	roamingShare = 1.0 / 8
	// tierLag is how far a tier may follow the distance under pressure. With none it is two ticks.
	tierLag = 500 * time.Millisecond
	// refining is the time with bytes to spare and no pressure after which no entity is on the ladder.
	refining = time.Second
	// refiningReserve is the share of the largest allowance beyond which bytes surely count as spare for that.
	refiningReserve = 0.9
	// relief is the time with nothing to send after which there is no pressure.
	relief = 15 * time.Second
	// levelLinger is the longest that a level is kept with no viewer.
	levelLinger = 5 * time.Second
)

// level is how a viewer had an entity at one tick.
type level struct {
	inScope   bool
	index     int
	pace      motion.Pace
	told      motion.Pace // that of the latest keyframe
	fields    motion.Pace // the most often that a sample includes the fields
	tolerance float64
	// vouches is the tolerance of a sample. It is that of the last one, which a retuning does not undo.
	vouches float64
	sampled bool // the entity was compared with its model
	truth   entity.Vec3
	model   entity.Vec3 // where the level's latest keyframe has it
}

func (l *level) onLadder() bool { return l.index > 0 && l.index <= world.Steps }

func (tr *trace) levelAt(tick int64) *level {
	if i := tick - tr.levelsFrom; i >= 0 && i < int64(len(tr.levels)) {
		return &tr.levels[i]
	}
	return new(level)
}

// checkLevels looks up the level of each entity in scope, and demands that it is one that the entity
// may be on. All other checks then hold the entity to that level.
func (w *witness) checkLevels(spare bool) {
	s, p := w.s, w.player
	if p.peer.Pressure() > 0 {
		s.tally["ticks under pressure"]++
		if w.pressedAt = s.tick; !p.estimates {
			s.tally["ticks under pressure with no RateEstimator"]++
		}
		if s.tick-max(w.sentAt, w.since) > s.ticks(relief) && p.peer.Stats().Queued == 0 && spare {
			s.fail("levels: %v has been sent nothing since tick %d, and is under a pressure of %v", p, w.sentAt, p.peer.Pressure())
		}
	}
	// Refining takes only what the allowance has beyond a reserve.
	if !spare || w.pressedAt == s.tick || float64(w.allowance) < w.deepest*refiningReserve {
		w.easyFrom = s.tick + 1
	}
	w.onLadder = 0
	(*server.Peer)(p.peer).Feed().Each(func(e *world.Entity, index int) {
		tr, actual := w.traces[e.ID], e.Level(index)
		t, before := tr.thing, *tr.levelAt(s.tick - 1)
		t.entity, t.viewedAt[index] = e, s.tick
		now := level{inScope: true, index: index, pace: actual.Style.Pace, told: actual.Track.Latest().Style.Pace, tolerance: actual.Tolerance * step}
		now.fields = actual.FieldsPace
		same := before.inScope && before.index == index && tr.crossedAt < s.tick
		now.sampled = now.pace.Due(s.tick) || t.jumpedAt == s.tick || t.firstAt == s.tick
		if t.species.smoothing == entity.Extrapolate && max(t.jumpedAt, t.firstAt) == s.tick-1 {
			now.sampled = true // for its velocity
		}
		if same && t.tracked() {
			// A level slows down only as it is sampled, and keeps its old samples until a keyframe tells of faster ones.
			now.sampled = now.sampled || now.pace < before.pace && before.pace.Due(s.tick) || before.told < now.pace && before.told.Due(s.tick)
		}
		if t.pos != nil {
			now.truth, now.model = *t.pos, s.placeOf(actual.Track.Latest().At(s.tick))
		}
		now.vouches = now.tolerance
		if same && !now.sampled {
			now.vouches = max(now.tolerance, before.vouches)
		}
		if !same {
			tr.leveledAt = s.tick
		}
		if !same && before.inScope && before.onLadder() && !now.onLadder() {
			s.tally["returns from the ladder"]++
		}
		if len(tr.levels) == 0 {
			tr.levelsFrom = s.tick
		}
		for tr.levelsFrom+int64(len(tr.levels)) < s.tick {
			tr.levels = append(tr.levels, level{})
		}
		tr.levels = append(tr.levels, now)
		if now.onLadder() {
			w.onLadder++
			w.checkLadderLevel(tr, &now)
		} else {
			w.checkDeclaredLevel(tr, &now)
		}
	})
}

// checkDeclaredLevel holds level 0 and the tiers to exactly what the game asked for.
func (w *witness) checkDeclaredLevel(tr *trace, l *level) {
	s, t, tier := w.s, tr.thing, max(l.index-world.Steps, 0)
	lag := int64(2)
	if s.tick-w.pressedAt <= s.ticks(tierLag) && w.pressedAt != 0 {
		lag = s.ticks(tierLag)
	}
	if s.tick-tr.inTierAt[tier] > lag || tier > 0 && t.owner == w.player && s.tick-t.regrantedAt > 2 {
		s.fail("levels: %v has %v in tier %d, in which it last could be at tick %d", w.player, t.id, tier, tr.inTierAt[tier])
	}
	rate, tolerance := t.band(tier)
	if t.pos != nil && math.Abs(l.tolerance-tolerance) > 1e-9 {
		s.fail("levels: %v has %v in tier %d with a tolerance of %v in place of %v", w.player, t.id, tier, l.tolerance, tolerance)
	}
	if l.fields != motion.EveryTick {
		s.fail("levels: %v has %v in tier %d, and its fields at a pace of %d", w.player, t.id, tier, l.fields)
	}
	// A slower rate takes effect in stages, which together take at most three of its periods.
	switch pace := motion.Pace(s.pace(rate)); {
	case l.pace > pace && s.tick-t.retunedAt <= 3*pace.Period()+2, t.ball != nil:
		s.tally["ticks of slowing in stages"] += one(t.ball == nil)
	case l.pace != pace:
		s.fail("levels: %v has %v in tier %d at a pace of %d in place of %d", w.player, t.id, tier, l.pace, pace)
	}
}

func (w *witness) checkLadderLevel(tr *trace, l *level) {
	s, p, t := w.s, w.player, tr.thing
	// Only what an owner predicts may slow down for it. That is still sent exactly, five times a second.
	if t.ball != nil || t.owner == p && (t.species != heroes || l.pace < w.slowestOwned(t)) {
		s.fail("levels: %v has %s %v, which it owns or simulates, on level %d", p, t.species.name, t.id, l.index)
	}
	if w.pressedAt == 0 || s.tick-w.easyFrom > s.ticks(refining) {
		s.fail("levels: %v has had bytes to spare since tick %d, and has %v on level %d", p, w.easyFrom, t.id, l.index)
	}
	rate, tolerance := t.band(0)
	if slowest := min(motion.Pace(s.pace(rate)), motion.PaceOfPeriod(slowestPeriod*((s.tickRate+5)/10))); min(l.pace, l.fields) < slowest {
		s.fail("levels: %v has %v at a pace of %d, and of %d for its fields, below %d", p, t.id, l.pace, l.fields, slowest)
	}
	if t.pos == nil {
		return
	}
	limit := cmp.Or(t.maxTolerance, t.species.maxTolerance)
	most := (t.room.roamed[t.species] + step) * roamingShare
	if t.species.smoothing == entity.Snap {
		most = 0
		s.tally["Snap types slowed"]++
	} else if limit != nil {
		most = *limit
		s.tally["tolerances at their MaxTolerance"] += one(most > tolerance && l.tolerance > most-1e-9)
	}
	if l.tolerance > max(tolerance, most)+1e-9 || l.tolerance < tolerance-1e-9 {
		s.fail("levels: %v has %s %v with a tolerance of %v, outside %v to %v", p, t.species.name, t.id, l.tolerance, tolerance, most)
	}
}

// slowestOwned returns the pace below which pressure does not take an entity for the owner that predicts it.
func (w *witness) slowestOwned(t *thing) motion.Pace {
	rate, _ := t.band(0)
	return min(motion.Pace(w.s.pace(rate)), motion.PaceOfPeriod(2*((w.s.tickRate+5)/10)))
}

// noteViewedLevels is for a peer that is about to leave, and is held to nothing.
func (p *player) noteViewedLevels() {
	if feed := (*server.Peer)(p.peer).Feed(); feed != nil {
		feed.Each(func(e *world.Entity, index int) { p.room.byID[e.ID].viewedAt[index] = p.s.tick })
	}
}

var idleSinceField, _ = reflect.TypeFor[world.Level]().FieldByName("idleSince")

// leftAt returns the tick at which a viewer last left a level. One that came and went within a tick shows
// nowhere else.
func leftAt(l *world.Level) int64 {
	return reflect.ValueOf(l).Elem().Field(idleSinceField.Index[0]).Int()
}

// checkIdleLevels demands that a level with no viewers is let go of.
func (t *thing) checkIdleLevels() {
	s := t.room.s
	for index := 1; t.entity != nil && index < world.Levels; index++ {
		switch {
		case t.entity.Kept(index) == nil:
			s.tally["levels dropped"] += one(t.viewedAt[index] != 0)
			t.viewedAt[index] = 0
		case t.viewedAt[index] == 0, leftAt(t.entity.Kept(index)) == s.tick:
			t.viewedAt[index] = s.tick
		case s.tick-t.viewedAt[index] > s.ticks(levelLinger):
			s.fail("levels: level %d of %v has had no viewer since tick %d, and is kept", index, t.id, t.viewedAt[index])
		}
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

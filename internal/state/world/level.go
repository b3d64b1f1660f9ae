package world

import (
	"math/bits"

	"github.com/reckon/reckon/internal/proto/motion"
)

const (
	// levelLinger is the seconds for which a level outlives its last viewer, who may come back to it,
	// or rewind to it.
	levelLinger = 3
	// swerveMemory is how many keyframes after a swerve the latest is still worth repeating.
	swerveMemory = 2
)

// Level is an entity at one rate and one tolerance: the dead-reckoning model that all viewers on
// that level share. Level 0 always exists, and each other only while it has viewers.
type Level struct {
	Style motion.Style
	// FieldsPace is the most often that a sample includes the fields.
	FieldsPace motion.Pace
	pace       motion.Pace // the one wanted, which Style.Pace approaches
	swerving   uint8       // for how many more keyframes a swerve is remembered
	row        Row
	Tolerance  float64 // in steps of position
	dueAt      int64   // when it was last sampled
	fieldsAt   int64   // when a sample last included the fields
	roamed     float64 // its kind's, when it was last tuned
	viewers    int
	Track      motion.Track

	// RepeatAt is the tick on which the latest keyframe is to be sent again, where packets get lost.
	// It is the first sample after a start, a stop or a sharp turn that needs no keyframe of its own.
	RepeatAt  int64
	changes   changeLog
	idleSince int64
}

// Level returns one of the entity's levels: 0, or one that the caller has joined.
func (e *Entity) Level(index int) *Level {
	if index == 0 {
		return &e.declared
	}
	return e.coarser[index]
}

// coarserLevels yields the levels beyond 0 that are kept.
func (e *Entity) coarserLevels(yield func(int, *Level) bool) {
	for rest := e.inUse; rest != 0; rest &= rest - 1 {
		if index := bits.TrailingZeros32(rest); !yield(index, e.coarser[index]) {
			return
		}
	}
}

// JoinLevel adds a viewer to a level, and makes the level if nobody is on it. Feeds may call it in
// parallel: a new level is the same whichever of them comes first.
func (w *World) JoinLevel(number int32, index int) {
	if index == 0 {
		w.viewers[number].Add(1)
		return
	}
	e := w.Entities[number]
	w.levelsMu.Lock()
	defer w.levelsMu.Unlock()
	if e.coarser == nil {
		e.coarser = new([Levels]*Level)
	}
	if e.coarser[index] == nil {
		level := &Level{row: NoRow, dueAt: w.Tick, fieldsAt: w.Tick, changes: newChangeLog(w.Tick)}
		e.coarser[index], e.inUse = level, e.inUse|1<<index
		w.coarserCount++
		w.news.joined = append(w.news.joined, e)
		w.retuneLevel(e, index)
		if index == Unattached {
			e.startUnattached(level)
		} else if e.Kind.Tracked {
			level.Track.Start(&e.declared.Track, e.Exact, level.Style)
		}
	}
	e.coarser[index].viewers++
}

// LeaveLevel undoes JoinLevel.
func (w *World) LeaveLevel(number int32, index int) {
	if index == 0 {
		w.viewers[number].Add(-1)
		return
	}
	e := w.Entities[number]
	w.levelsMu.Lock()
	defer w.levelsMu.Unlock()
	e.coarser[index].viewers--
	e.coarser[index].idleSince = w.Tick
}

func (w *World) viewersOf(e *Entity, index int) int {
	if index == 0 {
		return int(w.viewers[e.Number].Load())
	}
	return e.coarser[index].viewers
}

// dropIdleLevels lets go of the levels that have long had no viewer. It looks at each entity about
// once a second, dormant or not.
func (w *World) dropIdleLevels() {
	if w.coarserCount == 0 {
		return
	}
	stride := int64(max(w.TickRate, 1))
	for n := w.Tick % stride; n < int64(len(w.Entities)); n += stride {
		e := w.Entities[n]
		if e == nil {
			continue
		}
		for index, level := range e.coarserLevels {
			if level.viewers == 0 && float64(w.Tick-level.idleSince) > levelLinger*w.TickRate {
				e.coarser[index], e.inUse = nil, e.inUse&^(1<<index)
				w.news.release(level)
				w.coarserCount--
			}
		}
	}
}

// retuneLevel brings a level up to date with the tuning of its entity.
func (w *World) retuneLevel(e *Entity, index int) {
	level := e.Level(index)
	level.pace, level.Tolerance = w.settings(e, index)
	level.FieldsPace, level.roamed = w.fieldsPace(e.Kind, index), e.Kind.roamed
	style := motion.StyleOf(level.Tolerance, level.pace)
	if e.Kind.Tracked && level.Track.Latest().Tick != 0 {
		// Clients expect samples at the old pace until a keyframe tells them of a slower one.
		style.Pace = max(style.Pace, level.Style.Pace)
		// A new grid costs a whole keyframe, which a slightly coarser one does not repay.
		if index > 0 && style.Grid > level.Style.Grid && int(style.Grid) < 2*int(level.Style.Grid) {
			style.Grid = level.Style.Grid
		}
	}
	level.Style = style
}

// due reports whether the level is sampled at a tick. Until a keyframe has told clients of a faster
// pace, they expect samples at the old one too.
func (l *Level) due(tick int64) bool {
	told := l.Track.Latest().Style.Pace
	return l.Style.Pace == motion.EveryTick || l.Style.Pace.Due(tick) || told < l.Style.Pace && told.Due(tick)
}

// lacksVelocity reports whether the entity was spawned or teleported on the tick before the given one.
// A client that extrapolates would leave it standing for a whole period.
func (l *Level) lacksVelocity(tick int64) bool {
	latest := l.Track.Latest()
	return latest.Tick == tick-1 && (l.Track.Previous() == 0 || latest.JumpTick == latest.Tick)
}

// approachPace slows the level towards the pace wanted. While the entity moves, each period is at
// most half as long again as the last, so that clients can lengthen its delay without stopping it.
func (l *Level) approachPace(active bool) {
	period := l.Style.Pace.Period()
	l.Style.Pace = l.pace
	if active || l.Track.Latest().Moving() {
		l.Style.Pace = max(l.pace, motion.PaceOfPeriod(max(period*3/2, period+1)))
	}
}

// Holds reports whether the level's model is right, within its tolerance, about a position at a tick.
func (l *Level) Holds(exact [3]float64, tick int64) bool {
	predicted := l.Track.Latest().At(tick)
	return l.dueAt == tick || predicted == motion.Round(exact) || predicted.Within(exact, l.Tolerance)
}

// settledSince reports whether the level has been sampled since a tick, is at rest, and has its pace.
func (l *Level) settledSince(tick int64) bool {
	return l.fieldsAt >= tick && l.Track.Settled() && l.swerving == 0 && l.Style.Pace == l.pace
}

// Kept returns one of the entity's levels, or nil if it has been dropped. It is not for use while
// feeds run.
func (e *Entity) Kept(index int) *Level {
	if index > 0 && e.inUse&(1<<index) == 0 {
		return nil
	}
	return e.Level(index)
}

// RestsAt reports whether a keyframe of a level has the entity at rest exactly where it is, and since its
// latest teleport.
func (e *Entity) RestsAt(level int, key *motion.Key) bool {
	return !key.Moving() && key.Pos == motion.Round(e.ExactOn(level)) && key.JumpTick == e.JumpTick
}

// Activity estimates, from their ages, how many keyframes and how many changes of fields the entity
// has in a tick.
func (e *Entity) Activity(level int, tick int64) (keys, updates float64) {
	if e.Level(level).Track.Previous() == 0 {
		level = 0 // it has only just been made
	}
	if previous := e.Level(level).Track.Previous(); previous != 0 && e.Kind.Tracked {
		keys = 1 / float64(tick-previous)
	}
	if period := e.declared.pace.Period(); tick-e.changedAt < period && e.declared.dueAt > e.wokenAt {
		updates = 1 / float64(period)
	}
	return keys, updates
}

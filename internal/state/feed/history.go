package feed

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/state/world"
)

// This file remembers which keyframes a client was sent, for drawn.go. Most slots need nothing for that,
// since they have had every keyframe of one level for as far back as anything is drawn.

// historySeconds is how far back drawn.go looks on the common timeline: the longest rewind, and the
// corrections that were then being blended in.
const historySeconds = 2

// levelChange is a slot's change of level, until the first keyframe of the new one is sent.
type levelChange struct {
	from   int        // the level before
	before motion.Key // the last keyframe of that level
	// base is what the client is known to have had in force at baseTick, unless that is 0.
	base     motion.Key
	baseTick int64
}

// history is the keyframes that a slot has lately been sent.
type history struct {
	runs []run // oldest first
	// delay has the changes of pace in all runs that have ended, and up to the start of one that has not.
	delay motion.Delay
}

// run is a time for which a slot was sent every keyframe of one level. It starts with an enter, an anchor
// or a keyframe that has waited. A true position that stands in for an anchor is a run by itself.
type run struct {
	level      *world.Level
	unattached bool       // that is the level world.Unattached
	start      int64      // the tick of its first keyframe
	last       motion.Key // zero until it has ended
	// kept has copies of the level's keyframes, oldest first. A level remembers them only for its own delay,
	// and that of a slot can be longer while it eases to or from a slower level.
	kept []motion.Key
}

func (f *Feed) newRun(slot int32, start int64) run {
	return run{level: f.level(slot), unattached: f.hot[slot].level() == world.Unattached, start: start}
}

func (r *run) ended() bool { return r.last.Tick != 0 }

func (h *history) latest() *run { return &h.runs[len(h.runs)-1] }

// runs returns a slot's runs. only is room for that of a slot with no history.
func (f *Feed) runs(slot int32, only *[1]run) []run {
	if h := f.histories[slot]; h != nil {
		return h.runs
	}
	only[0] = f.newRun(slot, f.tick(f.entities[slot].since))
	return only[:]
}

// history returns a slot's history, which it makes if there is none.
func (f *Feed) history(slot int32) *history {
	h := f.histories[slot]
	if h != nil {
		return h
	}
	h = new(history)
	if f.entities[slot].phase != unsent {
		h.runs = f.runs(slot, new([1]run))
	}
	if f.histories == nil {
		f.histories = map[int32]*history{}
	}
	f.histories[slot] = h
	return h
}

// rememberLevel notes the level that a slot is about to leave.
func (f *Feed) rememberLevel(slot int32) {
	if f.levels.changes == nil {
		f.levels.changes = map[int32]*levelChange{}
	}
	change := &levelChange{from: f.hot[slot].level(), before: *f.keyBeforeNow(slot)}
	change.baseTick = f.tick(f.entities[slot].base)
	if f.hot[slot].state&inSync != 0 {
		change.baseTick = f.acked
	}
	if base, _ := f.level(slot).Track.Around(change.baseTick); base != nil && change.baseTick <= f.acked {
		change.base = *base
	} else {
		change.baseTick = 0
	}
	f.levels.changes[slot], f.entities[slot].switched = change, true
	f.endRun(slot)
}

// keyBeforeNow returns the keyframe that a slot's level had before this tick, or else its first.
func (f *Feed) keyBeforeNow(slot int32) *motion.Key {
	track := &f.level(slot).Track
	if key, _ := track.Around(f.world.Tick - 1); key != nil {
		return key
	}
	return track.Latest()
}

// noteAnchor follows an enter, an anchor or a stand-in that is being sent, before the slot is updated for it.
func (f *Feed) noteAnchor(e entry) {
	slot, v, tick := e.slot, &f.entities[e.slot], f.world.Tick
	if v.switched && e.contents&(hasAnchor|hasPlace) != 0 {
		v.switched = false
		delete(f.levels.changes, slot)
	}
	if !f.world.HasInputs || !v.entity.Kind.Tracked {
		return // Without inputs there is nothing to rewind to.
	}
	if v.phase == unsent && v.since == f.now() && e.contents&hasAnchor != 0 {
		return // The slot's one run starts as it comes into scope, which needs no history.
	}
	first := f.level(slot).Track.Latest().Anchor(tick)
	switch {
	case e.keyTick == 0:
		first.Pos, first.Fraction = motion.Round(f.exact(slot)), [3]uint8{}
	case !e.restated:
		first = *f.level(slot).Track.Latest()
	}
	// No keyframe follows a stand-in, or an enter in a bulk, until an anchor has.
	if r := f.startRun(slot, &first); e.contents&hasAnchor == 0 {
		r.last = first
	}
}

// resumeRun follows a keyframe that has waited, and is being sent. It does nothing if that is an anchor or
// a stand-in, which has started a run already.
func (f *Feed) resumeRun(slot int32) {
	h, v := f.history(slot), &f.entities[slot]
	if r := h.latest(); r.ended() && r.start < f.world.Tick && !v.switched {
		first := *f.level(slot).Track.Latest()
		if first.Tick < r.last.Tick {
			first = r.last
		}
		f.startRun(slot, &first)
	}
}

// startRun adds a run on a slot's present level.
func (f *Feed) startRun(slot int32, first *motion.Key) *run {
	h := f.history(slot)
	if len(h.runs) > 0 {
		f.endRun(slot)
		if last := &h.latest().last; last.Style.Pace != first.Style.Pace {
			h.delay = h.delay.With(last, first)
		}
	}
	oldest, stale := f.oldestDrawn(h.delay, first.Style.Pace), 0
	for stale+1 < len(h.runs) && h.runs[stale+1].start <= oldest {
		stale++
	}
	h.runs = append(slices.Delete(h.runs, 0, stale), f.newRun(slot, first.Tick))
	return h.latest()
}

// endRun notes that a slot is not sent the keyframes of its level from this tick on.
func (f *Feed) endRun(slot int32) {
	if !f.world.HasInputs {
		return
	}
	h := f.history(slot)
	r := h.latest()
	if r.ended() {
		return
	}
	r.last = restated(f.keyBeforeNow(slot), r.start)
	h.delay = h.delay.Following(f.level(slot).Track.Delay.UpTo(r.last.Tick), r.start)
}

// restated returns a keyframe as a client has it whose run starts at a tick.
func restated(key *motion.Key, start int64) motion.Key {
	if key.Tick < start {
		return key.Anchor(start)
	}
	return *key
}

// noteLateEnter follows the arrival of an enter that repeated a lost one, whose keyframes the client never had.
func (f *Feed) noteLateEnter(slot int32, tick int64) {
	if h := f.histories[slot]; h != nil {
		h.runs = slices.Delete(h.runs, 0, runAt(h.runs, tick))
		h.delay = motion.Delay(nil).Following(h.delay, h.runs[0].start)
	}
}

// oldestDrawn returns the earliest tick at which an entity with some delay can be asked for.
func (f *Feed) oldestDrawn(delay motion.Delay, pace motion.Pace) int64 {
	tick := float64(f.world.Tick) - historySeconds*f.world.TickRate
	return int64(tick - delay.At(tick, pace))
}

// tendHistories drops the histories that say no more than the slots' levels do, and has the others keep the
// keyframes that their levels would forget too soon.
func (f *Feed) tendHistories() {
	if len(f.histories) == 0 || (f.world.Tick+f.turn)%int64(motion.History(f.world.TickRate)/2) != 0 {
		return
	}
	// A rewind goes back a second at most. What the log holds beyond that serves a short delay on any level.
	covered := float64(motion.History(f.world.TickRate)) - f.world.TickRate
	earliest := f.oldestDrawn(nil, motion.EveryTick)
	for slot, h := range f.histories {
		if h.latest().start >= earliest && h.delay.Longest(math.Inf(-1), motion.EveryTick) <= covered {
			continue // It is too young to drop, and needs no copies. Its levels stay out of the cache.
		}
		track := &f.level(slot).Track
		oldest := f.oldestDrawn(nil, track.Latest().Style.Pace)
		if r := h.latest(); !r.ended() && r.start < oldest && h.delay.SettledAt(oldest) && track.Delay.SettledAt(oldest) {
			delete(f.histories, slot)
			continue
		}
		delay, pace := f.delay(slot)
		oldest = f.oldestDrawn(delay, pace)
		longest := delay.Longest(float64(oldest), pace)
		if longest <= covered {
			continue
		}
		for i := range h.runs {
			h.runs[i].keep(oldest, longest)
		}
	}
}

// keep copies the keyframes from a tick on, if a delay is longer than the level's own.
func (r *run) keep(oldest int64, delay float64) {
	track := &r.level.Track
	if delay <= float64(track.Latest().Style.Pace.Period()) || r.last.Tick == r.start {
		return
	}
	r.kept = slices.Delete(r.kept, 0, max(r.keptAt(oldest), 0))
	if len(r.kept) == 0 {
		first, _ := track.Recall(max(oldest, r.start))
		r.kept = append(r.kept, *first)
	}
	r.kept = track.AppendKeys(r.kept, r.kept[len(r.kept)-1].Tick, cmp.Or(r.last.Tick, math.MaxInt64))
}

// keptAt returns the index of the kept keyframe that is in force at a tick, or -1.
func (r *run) keptAt(tick int64) int {
	return sort.Search(len(r.kept), func(i int) bool { return r.kept[i].Tick > tick }) - 1
}

// delay returns the delay that the client works out from all that a slot has been sent, and the pace of its
// latest keyframe.
func (f *Feed) delay(slot int32) (motion.Delay, motion.Pace) {
	track, h := &f.level(slot).Track, f.histories[slot]
	switch {
	case h == nil:
		return motion.Delay(nil).Following(track.Delay, f.tick(f.entities[slot].since)), track.Latest().Style.Pace
	case h.latest().ended():
		return h.delay, h.latest().last.Style.Pace
	}
	return h.delay.Following(track.Delay, h.latest().start), track.Latest().Style.Pace
}

// runAt returns the index of the last run that had started at a tick, or else 0.
func runAt(runs []run, tick int64) int {
	i := len(runs) - 1
	for i > 0 && runs[i].start > tick {
		i--
	}
	return i
}

// keysAt returns the keyframe that the client has in force at a tick, or else its first, and the one after
// it or nil.
func (f *Feed) keysAt(slot int32, tick int64) (motion.Key, *motion.Key) {
	runs := f.runs(slot, new([1]run))
	i := runAt(runs, tick)
	key, next := runs[i].keysAt(tick)
	if next == nil && i+1 < len(runs) {
		first, _ := runs[i+1].keysAt(runs[i+1].start)
		next = new(first)
	}
	if f.world.HasAttachments {
		return f.markFrames(slot, key, next)
	}
	return key, next
}

// keysAt is Feed.keysAt within one run.
func (r *run) keysAt(tick int64) (motion.Key, *motion.Key) {
	tick = max(tick, r.start)
	if r.ended() && tick >= r.last.Tick {
		return r.last, nil
	}
	if i := r.keptAt(tick); i >= 0 && i+1 < len(r.kept) {
		return restated(&r.kept[i], r.start), &r.kept[i+1]
	}
	key, next := r.level.Track.Recall(tick)
	return restated(key, r.start), next
}

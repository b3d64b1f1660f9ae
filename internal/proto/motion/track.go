package motion

import (
	"math"
	"slices"
)

const (
	// SettleTicks is how long an entity must keep still before its exact place is sent, so that a
	// short pause costs nothing.
	SettleTicks = 10

	// gridShare is the grid's spacing as a share of the tolerance. A coarser grid makes keyframes
	// smaller but more frequent; the two balance about here.
	gridShare = 0.7

	// A turn is sharp only if missing it for repairTicks would put a client off by over three times
	// the tolerance, and by over noticeableSteps.
	repairTicks, noticeableSteps = 5, 10
)

// Track is the server's copy of the model that viewers hold of one entity. The zero value has no
// keyframe until its first Sample or Start.
type Track struct {
	latest        logged
	log           *Log
	sampled       Point
	keepsReplaced bool // replaced is not empty, which Sample can so tell without reading that far
	stillSince    int64
	previous      logged // also in the log, but most bases are this one

	// Delay follows the changes of pace in the keyframes.
	Delay Delay
	// replaced holds a slow track's earlier keyframes, oldest first. It is drawn further in the past
	// than the log remembers.
	replaced []Key
}

// StyleOf returns the style for a tolerance in steps.
func StyleOf(tolerance float64, pace Pace) Style {
	return Style{Grid: uint16(min(max(tolerance*gridShare, 1), math.MaxUint16)), Pace: pace}
}

// Start gives an empty track a first keyframe at the present tick: the exact position, with the
// velocity that another track of the same entity has.
func (t *Track) Start(other *Track, exact [3]float64, style Style) {
	t.log, t.sampled, t.stillSince = other.log, Round(exact), other.log.tick
	t.latest.Key = Key{Tick: t.log.tick, JumpTick: other.latest.JumpTick, Pos: t.sampled, Vel: other.latest.Vel, Style: style}
}

// Latest returns the newest keyframe.
func (t *Track) Latest() *Key { return &t.latest.Key }

// Previous returns the tick of the keyframe before the latest, or 0.
func (t *Track) Previous() int64 { return t.previous.Tick }

// Settled reports whether the model rests at the place last sampled.
func (t *Track) Settled() bool { return !t.latest.Moving() && t.latest.Pos == t.sampled }

// Swerved reports whether the latest keyframe is a start, a stop or a sharp turn: one that a client
// would visibly miss.
func (t *Track) Swerved(tolerance float64) bool {
	least := max(3*tolerance, noticeableSteps) * (1 << fractionBits) / repairTicks
	before, after := &t.previous.Vel, &t.latest.Vel
	x, y, z := float64(before[0]-after[0]), float64(before[1]-after[1]), float64(before[2]-after[2])
	return x*x+y*y+z*z > least*least && sharp(*before, *after)
}

// Around returns the keyframe in force at a tick, or nil if it is forgotten, and the one after it.
func (t *Track) Around(tick int64) (key, next *Key) {
	if t.latest.Tick <= tick {
		return &t.latest.Key, nil
	}
	if !t.log.remembers(&t.latest) {
		return nil, &t.latest.Key
	}
	at, next := &t.previous, &t.latest.Key
	for at.Tick > tick {
		next, at = &at.Key, t.log.before(at)
		if at == nil {
			return nil, next
		}
	}
	return &at.Key, next
}

// Recall is Around for a tick at which the entity was drawn. It reaches further back for a slow
// track, and gives the oldest keyframe that it has rather than none.
func (t *Track) Recall(tick int64) (key, next *Key) {
	key, next = t.Around(tick)
	for i := len(t.replaced) - 1; key == nil && i >= 0; i-- {
		if earlier := &t.replaced[i]; earlier.Tick <= tick {
			key = earlier
		} else if earlier.Tick < next.Tick {
			next = earlier
		}
	}
	if key == nil {
		return next, nil
	}
	return key, next
}

// AppendKeys appends the keyframes after one tick and up to another that the track remembers, oldest first.
func (t *Track) AppendKeys(into []Key, after, until int64) []Key {
	start, oldest := len(into), t.latest.Tick+1
	add := func(key *Key) {
		if key.Tick < oldest && after < key.Tick && key.Tick <= until {
			into = append(into, *key)
		}
		oldest = min(oldest, key.Tick)
	}
	for at := &t.latest; at != nil && oldest > after; at = t.log.before(at) {
		add(&at.Key)
	}
	for i := range slices.Backward(t.replaced) {
		add(&t.replaced[i])
	}
	slices.Reverse(into[start:])
	return into
}

// Sample is what a track is told on a tick that is due.
type Sample struct {
	Exact     *[3]float64 // the true position, in steps
	Tolerance float64     // in steps
	Style     Style
	JumpTick  int64 // of the entity's latest teleport
	// Active is set if clients need a new pace even though the entity may be at rest.
	Active bool
}

// Sample compares the model with the true position and reports whether it had to add a keyframe.
// It does so at the tick of the page, which takes the keyframe that is replaced.
func (t *Track) Sample(page *Page, s *Sample) bool {
	tick, latest := page.log.tick, &t.latest
	x, y, z := round(s.Exact[0]), round(s.Exact[1]), round(s.Exact[2])
	still := (t.sampled[0]^x)|(t.sampled[1]^y)|(t.sampled[2]^z) == 0 && latest.Tick != 0
	if !still {
		t.sampled[0], t.sampled[1], t.sampled[2], t.stillSince = x, y, z, tick
	}
	appeared := latest.Tick == 0 || s.JumpTick > latest.JumpTick
	if !appeared && t.holds(s, tick) {
		return false
	}
	t.addKeyframe(page, s, appeared, still)
	return true
}

// holds reports whether the latest keyframe will do for the place just sampled.
func (t *Track) holds(s *Sample, tick int64) bool {
	latest := &t.latest
	if tick-t.stillSince >= SettleTicks && !t.Settled() || s.Style.Pace != latest.Style.Pace && (latest.Moving() || s.Active) {
		return false
	}
	x, y, z := latest.axisAt(0, tick), latest.axisAt(1, tick), latest.axisAt(2, tick)
	return within(x, y, z, s.Exact, s.Tolerance) || t.sampled.is(x, y, z)
}

// addKeyframe replaces the latest keyframe with one at the place just sampled. It has no velocity if
// the entity has just appeared there, or has kept still.
func (t *Track) addKeyframe(page *Page, s *Sample, appeared, still bool) {
	tick, key, before := page.log.tick, &t.latest, &t.previous
	*before = *key
	restyled := s.Style != before.Style
	key.Tick, key.JumpTick, key.Style, key.Vel, key.Fraction, key.Implied = tick, s.JumpTick, s.Style, Point{}, [3]uint8{}, false
	key.Pos[0], key.Pos[1], key.Pos[2], key.link = t.sampled[0], t.sampled[1], t.sampled[2], 0
	switch grid := int64(s.Style.Grid); {
	case appeared:
	case still:
		key.Implied = !restyled && key.Pos == before.Pos && key.onGrid()
	default:
		onGrid := true
		for i := 0; i < len(key.Pos) && grid > 1; i++ {
			nearest := floor(s.Exact[i]/float64(grid)+.5) * grid
			key.Pos[i] = clamp(nearest)
			onGrid = onGrid && (int64(key.Pos[i]) == nearest || Limit%grid == 0)
		}
		key.imply(&before.Key)
		key.Implied = !restyled && onGrid
	}
	t.log = page.log
	if before.Tick == 0 {
		return
	}
	key.link = page.add(before)
	if key.Style.Pace != before.Style.Pace {
		t.Delay = t.Delay.With(&before.Key, &key.Key)
	}
	if min(key.Style.Pace, before.Style.Pace) < EveryTick/2 || t.keepsReplaced {
		t.keepReplaced(tick)
	}
}

// keepReplaced adds the keyframe that has just been replaced to those kept, and drops those that nobody can be drawing.
func (t *Track) keepReplaced(tick int64) {
	delay := t.Delay.At(float64(tick), t.previous.Style.Pace)
	oldest := tick - int64(len(t.log.ticks)) - int64(delay) - t.previous.Style.Pace.Period()
	stale := 0
	for stale+1 < len(t.replaced) && t.replaced[stale+1].Tick <= oldest {
		stale++
	}
	t.replaced = append(slices.Delete(t.replaced, 0, stale), t.previous.Key)
	if delay == 0 && t.previous.Style.Pace == EveryTick && len(t.replaced) > 1 {
		t.replaced = nil // the track is fast again
	}
	t.keepsReplaced = t.replaced != nil
}

func (k *Key) onGrid() bool {
	grid := int32(k.Style.Grid)
	return grid == 1 || k.Pos[0]%grid == 0 && k.Pos[1]%grid == 0 && k.Pos[2]%grid == 0
}

package motion

import (
	"math"
	"slices"
)

const (
	// delayShrinkRate is how many ticks of delay an entity sheds in each tick, once its pace is faster.
	delayShrinkRate = 0.25
	// maxDelayChanges is more changes of pace than fit between the newest keyframe and the drawn tick.
	maxDelayChanges = 8
	// teleportWait is the most seconds, less one tick, by which an entity's delay holds back a teleport.
	teleportWait = 0.1
)

// These say how a client draws, which the server must know to rewind.
const (
	// BlendTime is the seconds in which a correction shrinks to about a third.
	BlendTime = 0.08
	// CatchUpTime is the seconds in which an entity that had to wait makes up for most of it.
	CatchUpTime = 0.3
	// MaxTimeScale is how much faster than real time an entity's own tick runs at most, unless it is
	// catching up: the clock's slew and a shrinking delay together.
	MaxTimeScale = 1.45
	// MaxSilence is for how many seconds drawing goes on after a packet that was expected has not come.
	MaxSilence = 0.25
)

// Delay is how many ticks behind the client's common timeline one entity is drawn. It is the
// entity's period less one tick, so that the next sample has always arrived in time, and it eases
// from one value to the next when the pace changes. The server computes the same, to rewind.
//
// The value lists the latest changes, oldest first. It is nil if the pace has never changed.
type Delay []delayChange

// delayChange takes the delay from one value to another between two ticks of the common timeline.
type delayChange struct {
	start, end, from, to float64
	paceChange
}

// paceChange is what a delay needs to know of two keyframes in a row.
type paceChange struct {
	keyTick       int64 // of the second
	restTick      int64 // of the first if it is at rest, or else 0
	before, after Pace
}

// At returns the delay at a tick of the common timeline. pace is that of the latest keyframe.
func (d Delay) At(tick float64, pace Pace) float64 {
	if len(d) == 0 {
		return float64(pace.Period() - 1)
	}
	for _, c := range slices.Backward(d) {
		if tick >= c.end {
			return c.to
		}
		if tick >= c.start {
			return c.from + (c.to-c.from)*(tick-c.start)/(c.end-c.start)
		}
	}
	return d[0].from
}

// restedAt returns the tick of the rest during which the delay last changed, as of a tick of the common
// timeline, or 0. A longer delay does not take the entity back before it.
func (d Delay) restedAt(tick float64) int64 {
	for _, c := range slices.Backward(d) {
		if c.start < float64(c.keyTick-1) && tick >= c.start {
			return c.restTick
		}
	}
	return 0
}

// With returns the delay after a keyframe whose pace differs from that of the one before it.
func (d Delay) With(before, after *Key) Delay {
	change := paceChange{keyTick: after.Tick, before: before.Style.Pace, after: after.Style.Pace}
	if !before.Moving() {
		change.restTick = before.Tick
	}
	return d.with(change)
}

func (d Delay) with(change paceChange) Delay {
	c := delayChange{paceChange: change, start: float64(change.keyTick - 1), to: float64(change.after.Period() - 1)}
	c.from = d.At(c.start, c.before)
	switch rest := float64(c.restTick); {
	case c.restTick != 0 && rest+c.from < c.start:
		// The entity is already drawn at rest, where a change of delay cannot be seen.
		stopped := d.reaches(rest, c.before)
		c.start, c.end, c.from = stopped, stopped, stopped-rest
	case c.to > c.from:
		// The entity reaches the keyframe just as the sample after it is needed.
		c.end = float64(c.keyTick) + c.to
	default:
		c.end = c.start + (c.from-c.to)/delayShrinkRate
	}
	return append(slices.Clip(d[max(len(d)-maxDelayChanges+1, 0):]), c)
}

// reaches returns the tick of the common timeline at which an entity is drawn at a tick of its path.
func (d Delay) reaches(tick float64, pace Pace) float64 {
	for _, c := range slices.Backward(d) {
		first, last := c.start-c.from, c.end-c.to // of the path, during the change
		switch {
		case tick < first:
		case tick >= last:
			return tick + c.to
		default:
			return c.start + (c.end-c.start)*(tick-first)/(last-first)
		}
	}
	return tick + d.At(math.Inf(-1), pace)
}

// Following returns the delay of a client that had d at a tick, and has since been sent the keyframes
// of a track with a delay of its own. What that track did earlier the client never saw.
func (d Delay) Following(track Delay, since int64) Delay {
	for _, c := range track {
		if c.keyTick > since {
			if c.restTick != 0 {
				c.restTick = max(c.restTick, since)
			}
			d = d.with(c.paceChange)
		}
	}
	return d
}

// UpTo returns the changes that keyframes up to a tick have made.
func (d Delay) UpTo(tick int64) Delay {
	for len(d) > 0 && d[len(d)-1].keyTick > tick {
		d = d[:len(d)-1]
	}
	return d
}

// AsOf returns the delay of a client that has only the keyframes up to a tick, and the pace of the latest
// of those. pace is that of the latest of all.
func (d Delay) AsOf(tick int64, pace Pace) (Delay, Pace) {
	known := d.UpTo(tick)
	if len(known) < len(d) {
		pace = d[len(known)].before
	}
	return known, pace
}

// Longest returns the longest that the delay is from a tick of the common timeline on.
func (d Delay) Longest(tick float64, pace Pace) float64 {
	longest := d.At(tick, pace)
	for _, c := range d {
		if c.end > tick {
			longest = max(longest, c.to)
		}
	}
	return longest
}

// SettledAt reports whether every change was over at a tick of the common timeline.
func (d Delay) SettledAt(tick int64) bool {
	return len(d) == 0 || max(int64(d[len(d)-1].end), d[len(d)-1].keyTick) < tick
}

// Timeline is when a client draws.
type Timeline struct {
	// Drawn is the tick of the common timeline.
	Drawn float64
	// Spare is how many ticks further behind it is than the link requires, because the game asked
	// for a longer delay. An entity's own delay is taken from those first.
	Spare float64
	// Lead is how many ticks after Drawn the server is thought to be now.
	Lead float64
	// Snapped is the tick at which entities that snap are drawn: the latest with nothing missing.
	Snapped int64
	// Received is the latest tick of which a packet has arrived.
	Received int64
	TickRate float64
}

// OwnTick returns the tick at which an interpolated entity is drawn.
func (t *Timeline) OwnTick(d Delay, pace Pace) float64 {
	soonest := t.Drawn + t.Spare
	own := soonest - d.At(soonest, pace)
	if rest := d.restedAt(soonest); rest != 0 {
		own = max(own, float64(rest))
	}
	return min(own, t.Drawn)
}

// TeleportTick returns the tick up to which teleports are shown, whatever an entity's own tick is.
// A slow entity skips ahead to its new place, and waits there for its own tick to catch up.
func (t *Timeline) TeleportTick() int64 { return int64(t.Drawn - TeleportWait(t.TickRate)) }

// TeleportWait returns by how many ticks TeleportTick is behind the common timeline.
func TeleportWait(tickRate float64) float64 { return max(teleportWait*tickRate-1, 0) }

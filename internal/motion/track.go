package motion

import "math"

const (
	// history is how many keyframes a track keeps: a second of the twitchiest motion at 30 Hz.
	// A viewer whose acknowledgements are older than that is sent absolute keyframes.
	history = 32

	// SettleTicks is how long an entity must keep still before its exact place is sent, so that a
	// short pause costs nothing.
	SettleTicks = 10

	// gridShare is the grid's spacing as a share of the tolerance. A coarser grid makes keyframes
	// smaller but more frequent; the two balance about here.
	gridShare = 0.7
)

// Track is the server's copy of the model that viewers hold of one entity. The zero value has no
// keyframe until its first Sample.
type Track struct {
	latest     Key
	older      *[history]Key // a ring, made when the entity first moves
	count      uint          // of the keyframes ever put in the ring
	sampled    Point
	stillSince int64
}

// StyleOf returns the style for a tolerance in steps.
func StyleOf(tolerance float64, pace Pace) Style {
	return Style{Grid: uint16(min(max(tolerance*gridShare, 1), math.MaxUint16)), Pace: pace}
}

// Latest returns the newest keyframe.
func (t *Track) Latest() *Key { return &t.latest }

// Settled reports whether the model rests at the place last sampled.
func (t *Track) Settled() bool { return !t.latest.Moving() && t.latest.Pos == t.sampled }

// Around returns the keyframe in force at a tick, or nil if it is forgotten, and the one after it.
func (t *Track) Around(tick int64) (key, next *Key) {
	key = &t.latest
	for back := uint(1); key.Tick > tick; back++ {
		if back > min(t.count, history) {
			return nil, key
		}
		key, next = &t.older[(t.count-back)%history], key
	}
	return key, next
}

// Sample compares the model with the true position and reports whether it had to add a keyframe.
// exact and tolerance are in steps; jumpTick is that of the entity's latest teleport.
func (t *Track) Sample(tick int64, exact [3]float64, tolerance float64, style Style, jumpTick int64) bool {
	place, first := Round(exact), t.latest.Tick == 0
	still := place == t.sampled && !first
	if !still {
		t.sampled, t.stillSince = place, tick
	}
	restyled := style != t.latest.Style
	jumped := jumpTick > t.latest.JumpTick
	if !first && !jumped {
		predicted := t.latest.At(tick)
		holds := predicted == place || predicted.Within(exact, tolerance)
		settling := tick-t.stillSince >= SettleTicks && !t.Settled()
		if holds && !settling && (!restyled || !t.latest.Moving()) {
			return false
		}
	}

	key := Key{Tick: tick, JumpTick: jumpTick, Pos: place, Style: style}
	if !first && !jumped && !still {
		if style.Grid > 1 {
			grid := float64(style.Grid)
			for i, v := range exact {
				key.Pos[i] = clamp(int64(math.Floor(v/grid+.5)) * int64(style.Grid))
			}
		}
		key.imply(&t.latest)
		key.Implied = !restyled && key.onGrid()
	}
	if still && !jumped && !restyled && place == t.latest.Pos {
		key.Implied = key.onGrid()
	}
	t.push(key)
	return true
}

func (k *Key) onGrid() bool {
	grid := int32(k.Style.Grid)
	return grid == 1 || k.Pos[0]%grid == 0 && k.Pos[1]%grid == 0 && k.Pos[2]%grid == 0
}

func (t *Track) push(key Key) {
	if t.latest.Tick != 0 {
		if t.older == nil {
			t.older = new([history]Key)
		}
		t.older[t.count%history] = t.latest
		t.count++
	}
	t.latest = key
}

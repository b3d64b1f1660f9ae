package motion

import (
	"math"
	"slices"

	"github.com/reckon/reckon/netid"
)

// maxKeys bounds a path against a server that never lets it forget.
const maxKeys = 1024

// Path is the keyframes that a client holds of one entity. They may be added in any order.
//
// An implied velocity is worked out from whichever keyframe came before. After a loss that is
// only an estimate to draw with: the server names no such keyframe as a base, and repairs the path.
type Path struct {
	// Delay follows the changes of pace in the keyframes.
	Delay Delay

	keys []PathKey
	// A delta in the packet of tick basedAt had this base, so no later packet has an older one.
	base, basedAt int64
	heldAt        int64 // the tick of the latest hold
	needless      int64 // no delta still to come has a base before this tick
}

// PathKey is a keyframe that a client has received.
type PathKey struct {
	Key
	// SentAt is the tick of the latest packet that carried it. It was in force until then at least.
	SentAt int64
	// Until is the last tick for which silence speaks for it, if the server has put the entity on hold.
	// It is 0 otherwise.
	Until int64
	// Parent is the entity from which its position is an offset, or None.
	Parent netid.ID
	// TeleportTick is that of the latest jump that was a teleport, rather than a change of frame.
	TeleportTick int64
}

// Checked returns the tick up to which the keyframe is known to have held, if the server's silence
// means "on course" up to the given one.
func (k *PathKey) Checked(tick int64) int64 {
	if k.Until != 0 {
		tick = min(tick, k.Until)
	}
	return max(tick, k.SentAt)
}

// Empty reports whether there is no keyframe.
func (p *Path) Empty() bool { return len(p.keys) == 0 }

// Cap returns how many keyframes the path has memory for.
func (p *Path) Cap() int { return cap(p.keys) }

// Latest returns the newest keyframe.
func (p *Path) Latest() *PathKey { return &p.keys[len(p.keys)-1] }

// find returns the index of the keyframe in force at a tick, or -1.
func (p *Path) find(tick int64) int {
	i := len(p.keys) - 1
	for i >= 0 && p.keys[i].Tick > tick {
		i--
	}
	return i
}

// Around returns the keyframe in force at a tick, or else the oldest, and the one after it or nil.
func (p *Path) Around(tick int64) (key *PathKey, next *Key) {
	i := max(p.find(tick), 0)
	if i+1 < len(p.keys) {
		next = &p.keys[i+1].Key
	}
	return &p.keys[i], next
}

// Add takes a delta from a packet with the given ticks, and reports false if its base is missing.
// A base after acked is one that the server only hopes has arrived, so it must be known to
// have been in force then.
func (p *Path) Add(d *Delta, tick, acked int64) bool {
	base := &PathKey{}
	if d.Base != 0 {
		i := p.find(d.Base)
		if i < 0 || d.Base > acked && p.keys[i].SentAt < d.Base {
			return false
		}
		base = &p.keys[i]
	}
	key := PathKey{Key: d.resolve(&base.Key), Parent: d.Frame.Parent, TeleportTick: max(d.TeleportTick, base.TeleportTick)}
	if d.Implied {
		key.Parent = base.Parent
	}
	p.insert(&key, tick)
	if p.basedAt <= acked {
		p.needless = max(p.needless, p.base)
		p.base, p.basedAt = min(d.Base, acked), tick
	}
	if len(p.keys) > maxKeys {
		p.keys = slices.Delete(p.keys, 0, maxKeys/2)
	}
	return true
}

func (p *Path) insert(key *PathKey, packetTick int64) {
	at := p.find(key.Tick)
	switch {
	case at < 0 || p.keys[at].Tick < key.Tick:
		if at >= 0 && at == len(p.keys)-1 && p.keys[at].Style.Pace != key.Style.Pace {
			p.Delay = p.Delay.With(&p.keys[at].Key, &key.Key)
		}
		at++
		p.keys = slices.Insert(p.keys, at, *key)
	case !key.Implied:
		key.SentAt, key.Until = p.keys[at].SentAt, p.keys[at].Until
		p.keys[at] = *key
	}
	if k := &p.keys[at]; packetTick > k.SentAt {
		k.SentAt, k.Until = packetTick, 0
		if packetTick < p.heldAt {
			k.Until = packetTick // the hold that follows it has overtaken it
		}
	}
	for i := max(at, 1); i < min(at+2, len(p.keys)); i++ {
		if p.keys[i].Implied {
			p.keys[i].imply(&p.keys[i-1].Key)
		}
		// One viewer's frame can change with no jump of the entity: when it gains or loses sight of the parent.
		if k, before := &p.keys[i], &p.keys[i-1]; k.Parent != before.Parent && k.JumpTick <= before.Tick {
			k.JumpTick = k.Tick
		}
	}
}

// Hold takes the server's word, at a tick, that keyframes have been left out since the tick checked.
func (p *Path) Hold(tick, checked int64) {
	p.heldAt = max(p.heldAt, tick)
	if i := p.find(tick); i >= 0 && p.keys[i].Until == 0 && p.keys[i].SentAt < tick {
		p.keys[i].Until = max(checked, p.keys[i].SentAt)
	}
}

// Forget drops the keyframes needed neither to draw from the given tick on, nor as a base. It
// keeps one more, for Steady.
func (p *Path) Forget(drawn int64) {
	if len(p.keys) < cap(p.keys)-1 {
		return
	}
	if i := p.find(min(drawn, p.needless)); i > 1 {
		p.keys = slices.Delete(p.keys, 0, i-1)
	}
}

// Needed drops the keyframes that are needed neither to draw from the given tick on, nor as the
// base of a delta still to come, and returns the rest.
func (p *Path) Needed(drawn int64) []PathKey {
	p.keys = slices.Delete(p.keys, 0, max(p.find(min(drawn, p.needless)), 0))
	return p.keys
}

// Steady reports whether the latest keyframe's velocity is near that of the one before. One that
// is not may come of a single jump, and says little about what follows.
func (p *Path) Steady() bool {
	n := len(p.keys)
	return n > 1 && !sharp(p.keys[n-2].Vel, p.keys[n-1].Vel)
}

// sharp reports whether a change of velocity is over half of the greater speed.
func sharp(before, after Point) bool {
	return 4*before.squaredDistance(after) > max(before.squaredDistance(Point{}), after.squaredDistance(Point{}))
}

// Reach returns how many steps an entity can believably cover between two ticks: half as much again
// as the keyframes around them say, and a little for rounding.
func (p *Path) Reach(from, to float64) float64 {
	var fastest, grid float64
	for i := max(p.find(int64(from)), 0); i < len(p.keys); i++ {
		key := &p.keys[i]
		fastest, grid = max(fastest, key.Vel.squaredDistance(Point{})), float64(key.Style.Grid)
		if float64(key.Tick) >= to {
			break
		}
	}
	return (1.5*math.Sqrt(fastest)/(1<<fractionBits) + 2*grid + 1) * (to - from)
}

// Preload reads the latest keyframes and the delay, to bring them into the processor's cache. The result
// means nothing.
func (p *Path) Preload() (sum int64) {
	for i := max(len(p.keys)-3, 0); i < len(p.keys); i++ {
		sum += p.keys[i].Tick + p.keys[i].Until
	}
	if n := len(p.Delay); n > 0 {
		sum += int64(p.Delay[n-1].end)
	}
	return sum
}

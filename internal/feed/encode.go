package feed

import (
	"github.com/reckon/reckon/internal/codec"
	"github.com/reckon/reckon/internal/motion"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/world"
	"github.com/reckon/reckon/transport"
)

// maxEntryBits is the largest entry that a state packet holds. A larger one goes as a bulk.
const maxEntryBits = transport.MaxState*8 - wire.MaxHeaderBits

// carries says what an entry holds.
type carries uint8

const (
	impliedKey carries = 1 << iota
	wholeKey
	anchorKey // the first keyframe of a path, which later ones hope has arrived
	skills
	enter
	leave
	definition // of a string, whose code stands in place of the slot
	untracked  // the pair is steady, and the entry's bits are inline

	anyKey = impliedKey | wholeKey | anchorKey
)

// entry is one slot's part of a packet. Making one changes nothing, so it can be thrown away.
type entry struct {
	bits     uint64 // if untracked the bits themselves, or else where they start in Scratch.bodies
	slot     int32
	length   int32
	from, to int32  // its part of Scratch.defined
	motion   uint16 // how many of its bits are a keyframe
	carries  carries
}

func (s *Scratch) startEntries() {
	s.entries, s.defined = s.entries[:0], s.defined[:0]
	s.bodies.Reset()
}

// encode adds the entry for what a slot needs, if that can go now, and returns its length.
func (f *Feed) encode(s *Scratch, slot int32) int {
	p := &f.pairs[slot]
	wanted := p.needs
	if p.bulk && p.phase != leaving || p.large && f.bulkBytes >= maxBulkBytes {
		if wanted &^= needsSkills; p.phase < live {
			return 0
		}
	}
	start := s.bodies.Len()
	e := entry{slot: slot, bits: uint64(start), from: int32(len(s.defined))}
	f.write(s, &e, wanted)
	if e.carries&skills != 0 && s.bodies.Len()-start > maxEntryBits {
		f.sendBulk(s, slot)
		return f.encode(s, slot)
	}
	if e.carries == 0 {
		return 0
	}
	e.length, e.to = int32(s.bodies.Len()-start), int32(len(s.defined))
	s.entries = append(s.entries, e)
	return int(e.length)
}

// write writes an entry's body to Scratch.bodies, and fills in what it carries.
func (f *Feed) write(s *Scratch, e *entry, wanted needs) {
	p, w := &f.pairs[e.slot], &s.bodies
	var delta motion.Delta
	switch {
	case wanted&needsLeave != 0:
		e.carries = leave
		wire.Leave.Write(w)
		w.Bool(p.entity.Destroyed)
		return
	case wanted&needsSkills != 0 && p.phase < live:
		e.carries = enter | skills
		wire.Enter.Write(w)
		w.Bits(uint64(p.entity.Type.Index), wire.TypeBits(len(f.world.Kinds)))
		w.Int(int64(p.entity.ID) - int64(f.origin))
		if p.entity.Kind.Tracked {
			e.carries |= f.anchor(p, &delta)
		}
	default:
		if wanted&needsMotion != 0 {
			e.carries = f.keyframe(e.slot, &delta)
		}
		if wanted&needsSkills != 0 {
			wire.Skills.Write(w)
			w.Bool(e.carries != 0)
			e.carries |= skills
		} else if code, n := delta.Pos.Short(); delta.Implied && delta.Base == f.acked && n > 0 {
			w.Bits(code, n)
			e.motion = uint16(n)
			return
		} else if e.carries != 0 {
			wire.Motion.Write(w)
		}
	}
	if delta.Tick != 0 {
		before := w.Len()
		delta.Write(w, f.world.Tick, f.acked)
		e.motion = uint16(w.Len() - before)
	}
	if e.carries&skills != 0 {
		f.writeSkills(s, p)
	}
}

// anchor makes the keyframe that starts a viewer's path, which tells of no earlier position. That
// is the shared model if it is right just now. Between an entity's sends it may not be, and then
// the true position stands in, as no anchor, until it is.
func (f *Feed) anchor(p *pair, delta *motion.Delta) carries {
	tick, tier := f.world.Tick, &p.entity.Tiers[p.tier]
	key, carried := tier.Track.Latest().Anchor(tick), anchorKey
	if !tier.Holds(p.entity, tick) {
		key.Pos, key.Fraction, carried = motion.Round(p.entity.Exact), [3]uint8{}, 0
	}
	*delta = motion.Whole(&key, nil, 0, p.since)
	return carried
}

// keyframe makes the smallest delta that the viewer is sure to understand.
func (f *Feed) keyframe(slot int32, delta *motion.Delta) carries {
	p, tick := &f.pairs[slot], f.world.Tick
	track := &p.entity.Tiers[p.tier].Track
	key, baseTick, inTurn := track.Latest(), f.acked, true
	if f.watches[slot].mask&steady == 0 {
		baseTick, inTurn = p.base, p.inTurn(tick)
	}
	if baseTick == 0 {
		if !p.entity.Tiers[p.tier].Holds(p.entity, tick) {
			return 0
		}
		return f.anchor(p, delta)
	}
	if key.Tick <= baseTick {
		f.settle(slot, needsMotion)
		return 0
	}
	base, next := track.Around(baseTick)
	if base != nil && baseTick < f.acked && next.Tick > f.acked {
		baseTick = f.acked
	}
	if inTurn && motion.Follows(key, base) {
		*delta = motion.Delta{Tick: tick, Base: baseTick, Implied: true, Pos: motion.Residual(key, base)}
		return impliedKey
	}
	*delta = motion.Whole(key, base, baseTick, baseTick)
	return wholeKey
}

// inTurn reports whether the entity's latest keyframe is new, and follows the last one sent.
func (p *pair) inTurn(tick int64) bool {
	return p.entity.Tiers[p.tier].Track.Latest().Tick == tick && p.lastKey != 0 && p.lastKey == p.keyBefore(tick)
}

func (f *Feed) writeSkills(s *Scratch, p *pair) {
	e := p.entity
	since, refresh := p.skillsFrom()
	extra := wire.Extra{Owned: p.access&codec.Owner != 0 && !f.player.SeesAll, Posed: e.Posed(p.access)}
	if extra.Posed {
		extra.Place, extra.Teleport = e.Pose.Place, since != 0 && e.JumpTick > since
		if extra.Owned {
			extra.Input = e.Pose.Input
		}
	}
	extra.Present = refresh || extra.Posed || extra.Owned && since == 0
	extra.Write(&s.bodies)

	layout := e.Kind.Layout
	if !refresh && !layout.Personal() {
		s.writeSharedSkills(f.world, e, since, p.access)
		return
	}
	if f.strings == nil {
		f.strings = new(codec.Interner)
	}
	s.view = codec.View{Access: p.access, Refresh: refresh, Sees: f.sees, Strings: f.strings}
	layout.Encode(&s.bodies, &e.State, since, &s.view)
	s.defined = f.strings.Defined(s.defined)
}

// skillsFrom returns the tick since which skills are owed, and whether the viewer's rights have
// changed in that time.
func (p *pair) skillsFrom() (since int64, refresh bool) {
	if p.phase < live {
		return 0, false
	}
	return p.skillsAcked, p.refreshedAt > p.skillsAcked
}

// settle notes that a slot no longer needs something.
func (f *Feed) settle(slot int32, met needs) {
	if f.pairs[slot].needs &^= met; f.pairs[slot].needs == 0 {
		f.watches[slot].mask &^= world.Present
	}
}

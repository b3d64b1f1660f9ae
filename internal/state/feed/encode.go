package feed

import (
	"math"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// maxEntryBits is the largest entry that a state packet holds. A larger one goes as a bulk.
	maxEntryBits = wire.MaxPacket*8 - wire.MaxHeaderBits
	// bareEntryBits is the most that a leave takes, or a hold. Their bits
	// depend on the packet's header, so they are written only when it is packed.
	bareEntryBits = 7
)

// contents says what an entry holds.
type contents uint16

const (
	hasImpliedKey contents = 1 << iota // whose velocity is right only if the keyframe before it arrives
	hasSureKey                         // which needs nothing but its base
	hasAnchor                          // the first keyframe of a path, which later ones hope has arrived
	hasPlace                           // the true position, which stands in while the model is not fit to be an anchor
	hasFields
	hasEnter
	hasLeave
	hasHold
	hasDefinition // of a string, whose code stands in place of the slot

	anyKey = hasImpliedKey | hasSureKey | hasAnchor
)

// body is an entry apart from its slot, which viewers that need the same can share.
type body struct {
	key      cacheKey   // zero if no other viewer can use it
	code     bitio.Code // its bits or, if they are too many, its index with a length of zero
	start    int        // of its bits, in sharedBodies.bits
	from, to int32      // its part of sharedBodies.shared.defined
	keyTick  int64      // of the entity's latest keyframe
	length   int32
	motion   uint16 // how many of its bits are a keyframe
	contents contents
	met      needs // what the viewer no longer needs once it is sent
	restated bool  // it is an anchor of a later tick than the keyframe, so no velocity follows from it
	restyled bool  // its keyframe brings a new pace or grid
	inTurn   bool  // its keyframe is of this tick, and follows the last one sent
}

// entry is a slot's part of a packet, if the news table does not hold it. Making one changes
// nothing, so it can be thrown away.
type entry struct {
	*body
	slot int32
}

// encode returns the body for what a slot needs, or noBody if nothing can go now.
func (f *Feed) encode(s *Scratch, slot int32) bodyIndex {
	v := &f.entities[slot]
	wanted := v.needs
	if v.bulk && v.phase != leaving || v.large && f.bulkBytes >= maxBulkBytes {
		if v.phase < live {
			return noBody
		}
		wanted &^= needsFields
	}
	if wanted&needsLeave != 0 {
		return leaveBody
	}
	index := f.bodyFor(s, slot, wanted)
	if b := &s.shared.bodies[index]; b.length > maxEntryBits || b.contents == 0 {
		return f.encodeUnusual(s, slot, wanted, index)
	}
	return index
}

// encodeUnusual is the rest of encode, for a body that has turned out to be empty or too large for a packet.
func (f *Feed) encodeUnusual(s *Scratch, slot int32, wanted needs, index bodyIndex) bodyIndex {
	v, b := &f.entities[slot], s.shared.bodies[index]
	switch {
	case b.contents == 0:
		f.settle(slot, b.met)
		if v.overdue && b.met&needsMotion != 0 {
			f.endOverdue(slot) // The client turned out to have the keyframe.
		}
		return noBody
	case b.length <= maxEntryBits:
		return index
	case v.phase == entering && f.tick(v.fieldsSent) > f.acked:
		// An enter in a bulk stops the keyframes. A client that gets the enter now on its way would take
		// that silence for "on course", so the fields wait until its fate is known.
		wanted &^= needsFields
		return f.encodeUnusual(s, slot, wanted, f.bodyFor(s, slot, wanted))
	}
	f.sendBulk(s, slot, b)
	return f.encode(s, slot)
}

// write encodes the body of an entry.
func (f *Feed) write(s *Scratch, slot int32, wanted needs) bodyIndex {
	v, w := &f.entities[slot], &s.shared.bits
	b := body{start: w.Len(), from: int32(len(s.shared.defined))}
	var delta motion.Delta
	if wanted&needsFields != 0 && v.phase < live {
		b.contents, b.met = hasEnter|hasFields, needsFields
		wire.Enter.Write(w)
		w.Bits(uint64(v.entity.Kind.Index), wire.TypeBits(len(f.world.Kinds)))
		w.Int(int64(v.entity.ID) - int64(f.origin))
		if v.entity.Kind.Tracked {
			f.anchor(slot, &b, &delta)
		}
	} else {
		if wanted&needsMotion != 0 {
			f.keyframe(slot, &b, &delta)
		}
		if wanted&needsFields != 0 {
			wire.Fields.Write(w)
			w.Bool(b.contents != 0)
			b.contents, b.met = b.contents|hasFields, b.met|needsFields
		}
	}
	if delta.Tick != 0 {
		b.motion = uint16(wire.WriteKeyframe(w, &delta, f.world.Tick, f.acked, b.contents&hasFields == 0))
	}
	if b.contents&hasFields != 0 {
		f.writeFields(s, slot)
	}
	b.length = int32(min(w.Len()-b.start, math.MaxInt32))
	b.code = bitio.NewCode(uint64(len(s.shared.bodies)), 0)
	if b.length <= bitio.MaxCodeBits {
		b.code = bitio.NewCode(w.Read(b.start, int(b.length)), uint(b.length))
	}
	b.to = int32(len(s.shared.defined))
	s.shared.bodies = append(s.shared.bodies, b)
	return bodyIndex(len(s.shared.bodies) - 1)
}

// anchor makes the keyframe that starts a viewer's path, which tells of no earlier position. That
// is the shared model if it is right just now. Between an entity's samples it may not be, and then
// the true position stands in until it is.
func (f *Feed) anchor(slot int32, b *body, delta *motion.Delta) {
	v, level, tick := &f.entities[slot], f.level(slot), f.world.Tick
	key := level.Track.Latest().Anchor(tick)
	if level.Holds(f.exact(slot), tick) {
		latest := level.Track.Latest()
		b.addKey(hasAnchor, latest)
		if f.mayAnchorWith(slot, latest) {
			key = *latest
		}
		b.restated = key.Tick != latest.Tick
	} else {
		key.Pos, key.Fraction = motion.Round(f.exact(slot)), [3]uint8{}
		b.contents |= hasPlace
	}
	if change := f.levels.changes[slot]; v.switched && v.phase == live && change.baseTick != 0 {
		*delta = f.whole(slot, &key, &change.base, change.baseTick, change.baseTick)
	} else {
		*delta = f.whole(slot, &key, nil, 0, f.tick(v.since))
	}
}

// whole is motion.Whole for a slot's latest keyframe.
func (f *Feed) whole(slot int32, key, base *motion.Key, baseTick, known int64) motion.Delta {
	delta := motion.Whole(key, base, baseTick, known)
	if f.world.HasAttachments {
		delta.SetFrame(f.parent(slot), f.entities[slot].entity.TeleportTick, known)
	}
	return delta
}

// mayAnchorWith reports whether a level's latest keyframe can be the anchor as it is, rather than
// restated for this tick, so that the next can be implied from it. That is so for an entity that has
// had to wait, if it has been in scope since that keyframe and the client knows of no later place.
func (f *Feed) mayAnchorWith(slot int32, key *motion.Key) bool {
	v := &f.entities[slot]
	if key.Tick < f.tick(v.since) {
		return false
	}
	change := f.levels.changes[slot]
	return v.phase == unsent || v.held && v.switched && key.Tick > max(f.tick(v.sentAt), f.tick(v.brokenAt)-1, change.baseTick, change.before.Tick)
}

func (b *body) addKey(what contents, latest *motion.Key) {
	b.contents, b.met, b.keyTick = b.contents|what, b.met|needsMotion, latest.Tick
}

// keyframe makes the smallest delta that the viewer is sure to understand.
func (f *Feed) keyframe(slot int32, b *body, delta *motion.Delta) {
	v, level, tick := &f.entities[slot], f.level(slot), f.world.Tick
	key, baseTick := level.Track.Latest(), f.acked
	follows := key.Tick == tick
	if f.hot[slot].state&inSync == 0 {
		baseTick = f.tick(v.base)
		follows = v.lastKey != 0 && f.tick(v.lastKey) == level.Track.Previous()
	}
	if baseTick == 0 {
		if !f.placeStands(slot) {
			f.anchor(slot, b, delta)
		}
		return
	}
	if key.Tick <= baseTick {
		b.met = needsMotion
		return
	}
	base, next := level.Track.Around(baseTick)
	if base != nil && baseTick < f.acked && next.Tick > f.acked {
		baseTick = f.acked
	}
	b.inTurn = follows && key.Tick == tick
	// The client can work out the velocity if it has the keyframe before: as the last one sent, or,
	// whatever has been lost since, as the base.
	followsBase := base != nil && base.Tick == level.Track.Previous() && base.Tick >= f.tick(v.anchoredAt) && baseTick <= f.acked
	if (follows || followsBase) && motion.Follows(key, base) {
		*delta = motion.Delta{Tick: key.Tick, Base: baseTick, Implied: true, Pos: motion.Residual(key, base)}
		if follows {
			b.addKey(hasImpliedKey, key)
		} else {
			b.addKey(hasSureKey, key)
		}
	} else {
		*delta = f.whole(slot, key, base, baseTick, baseTick)
		b.addKey(hasSureKey, key)
		b.restyled = delta.Style != motion.Style{}
	}
}

func (f *Feed) writeFields(s *Scratch, slot int32) {
	v := &f.entities[slot]
	e := v.entity
	since, refresh := f.fieldsFrom(v)
	header := wire.FieldsHeader{Owned: v.access&codec.Owner != 0 && !f.player.SeesAll, Posed: f.posed(slot)}
	if header.Posed {
		header.Place, header.Parent, header.Teleport = e.Pose.Place, f.parent(slot), since != 0 && e.TeleportTick > since
		if header.Owned {
			header.Input = e.Pose.Input
		}
	}
	if header.Owned {
		f.world.DescribeSpawns(e, &header, since == 0)
	}
	state := &e.State
	if e.Pose.Fields != nil && header.Posed && !f.player.SeesAll {
		state = e.Pose.Fields
	}
	restarts := since == 0 || refresh || e.JumpTick > since
	header.Exact = header.Posed && (!f.player.SeesAll || e.Kind.Step != nil) && (restarts || e.ExactIsDue(v.access))
	if f.hot[slot].level() == world.Unattached {
		header.Place = motion.Round(f.exact(slot)) // The exact numbers would give its offset away.
	} else if header.Exact {
		s.exact = e.ExactNumbers(s.exact[:0], state, v.access)
		header.Numbers = s.exact
	}
	if header.Origin.Frame != 0 && !header.Posed {
		header.Posed, header.Place, header.Parent = true, motion.Round(f.exact(slot)), f.parent(slot) // Only a pose can tell of it.
		if e.Kind.Predicted {
			header.Input = e.Pose.Input // Without it, the owner would replay every input that it remembers.
		}
	}
	header.Teleport = header.Teleport && header.Exact
	header.Marker = v.access == codec.Marker
	header.Present = refresh || header.Posed || (header.Owned || header.Marker) && since == 0
	header.Write(&s.shared.bits)

	if e.Pose.Fields != nil && refresh {
		since = 0 // The viewer may have had the other of the two states.
	}
	s.view = codec.View{Access: v.access, Refresh: refresh}
	if began := f.sightBegan(v); state == &e.State && f.world.MayBeStale(e, began) {
		s.stale = grown(s.stale, len(e.Kind.Layout.Fields))
		s.view.Present, s.view.Stale = f.world.PresentFields(e, began, s.stale[:0])
	}
	if !e.Kind.Layout.Personal() {
		e.Kind.Layout.Encode(&s.shared.bits, state, since, &s.view)
		return
	}
	if f.strings == nil {
		f.strings = new(codec.Interner)
	}
	s.view.Sees, s.view.Strings = f.sees, f.strings
	e.Kind.Layout.Encode(&s.shared.bits, state, since, &s.view)
	s.shared.defined = f.strings.Defined(s.shared.defined)
}

// sightBegan returns the tick since which the viewer has seen what it now does of an entity.
func (f *Feed) sightBegan(v *viewerEntity) int64 { return f.tick(max(v.since, v.refreshedAt)) }

// fieldsFrom returns the tick since which fields are owed, and whether the viewer's rights have
// changed in that time.
func (f *Feed) fieldsFrom(v *viewerEntity) (since int64, refresh bool) {
	if v.phase < live {
		return 0, false
	}
	return f.tick(v.fieldsAcked), v.refreshedAt > v.fieldsAcked
}

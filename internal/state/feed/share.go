package feed

import (
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/world"
)

// An entry that the news table does not hold is encoded by the first viewer that needs it. Those that
// need the same bits in the same tick find them by a key.

const (
	// cacheBits sizes the cache of keys. Neighbours are scheduled together, so a small one that
	// stays in the processor's cache serves nearly as many as a large one.
	cacheBits = 11
	// maxSharedBits and maxSharedBodies are how much is kept before starting afresh.
	maxSharedBits, maxSharedBodies = 1 << 20, 1 << 13
)

// bodyIndex is a place in sharedBodies.bodies.
type bodyIndex int32

// The bodies that are always there.
const (
	noBody bodyIndex = iota
	leaveBody
	holdBody
)

// sharedBodies holds the entries that one goroutine has lately encoded.
type sharedBodies struct {
	bodies  []body
	bits    bitio.Writer
	defined []uint16 // the strings that they define
	tick    int64
	cache   [1 << cacheBits]bodyIndex // by the hash of its key; it may be out of date
}

// cacheKey is all that an entry's bits depend on, within one tick. Its ticks are given as ages.
type cacheKey struct {
	row                   world.Row // the first of its level
	access                codec.Access
	flags                 uint16 // the needs that are wanted, and those below
	acked, since, began   age
	base, after, anchored age
}

const (
	keyEnter uint16 = uint16(needsLeave) << (1 + iota)
	keyPlaced
	keyUnsent
	keyInSync
)

// age is one more than the ticks since some tick, or 0 for none. Unlike a stamp, it is the same for all viewers.
type age uint32

func (f *Feed) age(s stamp) age {
	if s == 0 {
		return 0
	}
	return age(f.now()-s) + 1
}

// begin comes before each viewer's entries.
func (c *sharedBodies) begin(tick int64) {
	if c.tick == tick && c.bits.Len() <= maxSharedBits && len(c.bodies) <= maxSharedBodies {
		return
	}
	c.tick, c.defined = tick, c.defined[:0]
	c.bits.Reset()
	c.bodies = append(c.bodies[:0], body{},
		body{length: bareEntryBits, contents: hasLeave, met: needsLeave},
		body{length: bareEntryBits, contents: hasHold})
}

func (c *sharedBodies) length(index bodyIndex) int { return int(c.bodies[index].length) }

// bodyFor returns the body of the entry that a slot wants, and encodes it if no other viewer has.
func (f *Feed) bodyFor(s *Scratch, slot int32, wanted needs) bodyIndex {
	var key cacheKey
	if !f.describe(&key, slot, wanted) {
		return f.write(s, slot, wanted)
	}
	return f.findOrWrite(s, &key, slot, wanted)
}

func (f *Feed) findOrWrite(s *Scratch, key *cacheKey, slot int32, wanted needs) bodyIndex {
	mixed := (uint32(key.row) + uint32(key.since+key.base*5+key.acked*11)<<20 + uint32(key.flags)<<13 + uint32(key.access)<<24) * 0x9E3779B1
	cached := &s.shared.cache[mixed>>(32-cacheBits)]
	if bodies := s.shared.bodies; uint(*cached) < uint(len(bodies)) && bodies[*cached].key == *key {
		return *cached
	}
	s.view.Personal = false
	index := f.write(s, slot, wanted)
	if !s.view.Personal {
		s.shared.bodies[index].key, *cached = *key, index
	}
	return index
}

// describe fills in the key of the entry that a slot wants. It reports false if no other viewer could use that.
func (f *Feed) describe(k *cacheKey, slot int32, wanted needs) bool {
	v, h, row := &f.entities[slot], f.hot[slot], f.rows[slot]&^secondRow
	if row <= world.NoRow || v.switched {
		return false
	}
	flags := uint16(wanted)
	if wanted&needsFields != 0 {
		if f.player.SeesAll {
			return false
		}
		switch {
		case v.phase < live:
			flags |= keyEnter
		case v.refreshedAt > v.fieldsAcked:
			return false
		default:
			k.since = f.age(v.fieldsAcked)
		}
		k.access = v.access
		if f.world.MayBeStale(v.entity, f.sightBegan(v)) {
			k.began = f.age(max(v.since, v.refreshedAt))
		}
	}
	switch {
	case flags&keyEnter != 0, wanted&needsMotion != 0 && h.state&inSync == 0 && v.base == 0:
		k.after = f.age(v.since)
		flags |= keyPlaced*uint16(one(v.placed)) | keyUnsent*uint16(one(v.phase == unsent))
	case wanted&needsMotion == 0:
	case h.state&inSync != 0:
		k.acked, flags = age(f.world.Tick-f.acked), flags|keyInSync
	default:
		k.acked, k.base, k.after, k.anchored = age(f.world.Tick-f.acked), f.age(v.base), f.age(v.lastKey), f.age(v.anchoredAt)
	}
	k.row, k.flags = row, flags
	return true
}

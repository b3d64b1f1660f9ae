package feed

import (
	"math"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/world"
)

// hotPart is the part of a viewerEntity that is read whenever the scope is checked, or levels are reviewed.
type hotPart struct {
	entity int32 // its number, or 0 if the slot holds none that is in scope
	state  slotState
	wanted uint8 // the level to which it is to change, or else its present one
	tier   uint8 // of its type's distance tiers
	band   uint8 // how near it is, for pressure: 0 is the outermost. Or else markerBand
}

// markerBand is the band of an entity that the viewer has only as a marker.
const markerBand = math.MaxUint8

func (h hotPart) isMarker() bool { return h.band == markerBand }

// slotState is a level in its low bits, and the flags below.
type slotState uint8

const (
	levelBits slotState = 1<<5 - 1

	// inSync says that the viewer has been sent every keyframe and is not known to have lost any.
	// Its base is then whatever was in force at the acknowledged tick, so a keyframe is sent and
	// acknowledged without touching the viewerEntity.
	inSync slotState = 1 << 5
	// coarsening has the slot change to its wanted level when it next has news.
	coarsening slotState = 1 << 6
)

// masks picks, for each level, the entity's flags that concern its viewers.
var masks = func() (masks [levelBits + 1]world.Flags) {
	for level := range masks {
		masks[level] = world.Gone | world.Regranted | world.Mentioned | world.Displaced | world.Swerved |
			(world.Keyed | world.Changed | world.Due).InLevel(level)
	}
	return masks
}()

// news returns the flags of a slot's entity that concern the viewer.
func (f *Feed) news(h hotPart) world.Flags { return f.world.Flags[h.entity] & masks[h.level()] }

func (h hotPart) level() int { return int(h.state & levelBits) }

// viewerEntity is what the server knows of one viewer's copy of one entity. It fits a cache line.
type viewerEntity struct {
	phase     phase
	needs     needs
	access    codec.Access
	gap       bool // the last keyframe whose fate is known was lost
	placed    bool // the true position has been sent, while an anchor has to wait
	held      bool // the client has been told that its keyframes wait
	overdue   bool // Feed.overdue has a wait that has not ended
	switched  bool // its level has changed, and no keyframe of the new one has been sent
	bulk      bool // fields are on their way as a message
	large     bool // they last needed one
	destroyed bool // is why it is leaving
	first     bool // part of the first view, and not yet confirmed

	fieldsAcked, fieldsSent stamp
	refreshedAt             stamp // when its access, or its sight of references, last changed
	waitingSince            stamp

	// Unless in sync: base is the tick of the keyframe that deltas are coded from, or 0 while an
	// anchor is needed; lastKey that of the last keyframe sent, if a velocity can follow from it.
	base, lastKey        stamp
	sentAt, sentBeforeAt stamp // when the last two keyframes were sent
	anchoredAt           stamp // keyframes sent before this belong to a path that was given up
	brokenAt             stamp // when a keyframe or fields were last sent out of turn, or a hold, or fields were lost
	since                stamp // when it entered scope, or once it is leaving, when it left

	// This comes last because Go puts a word before an array with pointers, which pushes it into the next line.
	entity *world.Entity
}

// stamp is a tick, counted from the start of the feed to save memory. Zero is none, or earlier.
type stamp uint32

func (f *Feed) stamp(tick int64) stamp { return stamp(max(tick-f.epoch, 0)) }

func (f *Feed) now() stamp { return f.stamp(f.world.Tick) }

func (f *Feed) tick(s stamp) int64 {
	if s == 0 {
		return 0
	}
	return f.epoch + int64(s)
}

// phase is how far the client is in an entity's life:
//
//	vacant    it comes into scope    → unsent
//	unsent    its enter is sent      → entering
//	          it goes out of scope   → vacant
//	entering  an enter arrives       → live
//	          it goes out of scope   → leaving
//	live      it goes out of scope   → leaving
//	leaving   its leave arrives      → vacant, or left while a bulk is unconfirmed
//	left      the bulk is confirmed  → vacant
type phase uint8

const (
	vacant phase = iota
	unsent
	entering
	live
	leaving
	left
)

// needs is what a slot is waiting to be sent.
type needs uint8

const (
	needsMotion needs = 1 << iota
	needsFields
	needsLeave
)

// need has a slot looked at on every tick until what it needs is sent.
func (f *Feed) need(slot int32, what needs) {
	v := &f.entities[slot]
	if v.needs == 0 {
		f.endDirect(slot, f.acked)
		v.waitingSince = f.now()
		f.waiting.add(slot)
	}
	v.needs |= what
}

// settle notes that a slot no longer needs something.
func (f *Feed) settle(slot int32, met needs) {
	v := &f.entities[slot]
	v.needs &^= met
	if v.needs == 0 {
		f.waiting.remove(slot)
	}
}

// level returns the model of an entity in scope that the viewer is sent.
func (f *Feed) level(slot int32) *world.Level {
	return f.entities[slot].entity.Level(f.hot[slot].level())
}

// leaveSync takes a slot out of sync, filling in what being in sync implied.
func (f *Feed) leaveSync(slot int32, base stamp) {
	if f.hot[slot].state&inSync == 0 {
		return
	}
	f.endDirect(slot, f.tick(base))
	f.hot[slot].state &^= inSync
	f.lapsed.add(slot)
	v, level := &f.entities[slot], f.level(slot)
	v.base, v.gap = base, false
	last := keyBefore(level, f.world.Tick)
	v.lastKey, v.sentAt, v.sentBeforeAt = f.stamp(last), f.stamp(last), f.stamp(keyBefore(level, last))
}

// keyBefore returns the tick of a level's last keyframe before the given one, or 0.
func keyBefore(level *world.Level, tick int64) int64 {
	if key, _ := level.Track.Around(tick - 1); key != nil {
		return key.Tick
	}
	return 0
}

package feed

import (
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/wire"
)

// Traffic counts the bits sent for one type.
type Traffic struct {
	Total, Position int64
	Updates         int64 // the entries that moved an entity or changed its fields
	Fields          []int64
}

// counts reports whether anyone wants the feed's traffic counted.
func (f *Feed) counts(s *Scratch) bool { return s.Traffic != nil || f.Traffic != nil }

// countPacket adds the slots of a packet, whose entries are about to be committed.
func (f *Feed) countPacket(s *Scratch, slots slotRange, entries []pick, gapShift uint) {
	next := int32(0)
	for _, slot := range slots.all {
		b := body{length: int32(s.codes[slot].Len()), motion: uint16(s.codes[slot].Len()), contents: hasImpliedKey}
		if len(entries) > 0 && entries[0].slot == slot {
			b, entries = s.shared.bodies[entries[0].body], entries[1:]
		}
		_, gapBits := wire.Gap(int(slot-next), gapShift)
		next = slot + 1
		f.count(s, entry{&b, slot}, int(gapBits))
	}
}

// count adds an entry that is about to be committed, and the gap before it.
func (f *Feed) count(s *Scratch, e entry, gap int) {
	for _, byType := range [...][]Traffic{s.Traffic, f.Traffic} {
		if byType != nil {
			f.countIn(byType, s, e, gap)
		}
	}
}

func (f *Feed) countIn(byType []Traffic, s *Scratch, e entry, gap int) {
	v := &f.entities[e.slot]
	kind := v.entity.Kind
	t := &byType[kind.Index]
	t.Total += int64(gap) + int64(e.length)
	t.Position += int64(e.motion)
	t.Updates += int64(one(e.contents&^(hasLeave|hasHold) != 0))
	if e.contents&hasFields == 0 {
		return
	}
	if v.entity.Posed(v.access) {
		before := s.shared.bits.Len()
		v.entity.Pose.Place.Vector().Write(&s.shared.bits)
		t.Position += int64(s.shared.bits.Len() - before)
	}
	// Shared bits do not say whose they are, so the fields are encoded once more.
	t.Fields = grown(t.Fields, len(kind.Layout.Fields))
	since, refresh := f.fieldsFrom(v)
	s.view = codec.View{Access: v.access, Refresh: refresh, Bits: t.Fields}
	if kind.Layout.Personal() {
		s.view.Sees, s.view.Strings = f.sees, f.strings
	}
	kind.Layout.Encode(&s.shared.bits, &v.entity.State, since, &s.view)
	if s.view.Strings != nil {
		f.strings.Defined(s.shared.defined[len(s.shared.defined):])
	}
}

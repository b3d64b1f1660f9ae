package feed

import (
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/internal/workers/prefetch"
)

// gather finds the slots that may have something to send. Most are direct, and take the bits that
// their cells of the news table hold. For the others it notes what each needs, and returns their flags.
func (f *Feed) gather(s *Scratch) (all world.Flags) {
	repeats := f.lossy > 0 && !f.short
	f.matters = ^(world.AnyDue | world.Swerved)
	if repeats {
		f.matters |= world.Swerved
	}
	column := f.world.News(f.acked, &s.Lags)
	if f.readNews(s, column, repeats) {
		all = world.Due
	}

	slow := s.slow[:0]
	for _, slot := range s.slow {
		h := f.hot[slot]
		news := f.news(h)
		all |= news
		if f.rows[slot]&^secondRow == world.NoRow {
			f.findRow(slot)
		}
		news &= f.matters
		switch {
		case f.waiting.has(slot):
		case news == 0:
			s.due.remove(slot)
			continue
		case news&^world.AnyKeyed == 0 && h.state&inSync != 0 && (h.state&coarsening == 0 || f.cannotCoarsen()):
			if key := f.compactKeyframe(slot, column); key.Len() > 0 {
				f.tryDirect(slot)
				s.codes[slot], s.dueBits = key, s.dueBits+key.Len()
				continue
			}
		}
		slow, s.codes[slot] = append(slow, slot), 0
		f.note(slot)
		f.prefetchEntity(s, slot)
	}
	s.slow = slow
	s.prefetchStates()
	if f.counts(s) {
		f.demoteUpdates(s)
	}
	return all
}

// readNews fills in Scratch.due, and what goes with it, from the news table. With no column, it leaves every
// slot for a closer look. It reports whether any entity is moving.
func (f *Feed) readNews(s *Scratch, column world.Column, repeats bool) (moving bool) {
	s.fit(len(f.hot))
	s.slow, s.dueBits = s.slow[:0], 0
	if column == nil {
		clear(s.due)
		clear(s.codes[:len(f.hot)])
		for slot := range int32(len(f.hot)) {
			s.due.add(slot)
			s.slow = append(s.slow, slot)
		}
		return false
	}
	for at, slow := range f.waiting {
		const half = world.BlockRows
		first := at * slotsPerWord
		rows, codes := (*[slotsPerWord]world.Row)(f.rows[first:]), (*[slotsPerWord]bitio.Code)(s.codes[first:])
		low := column.Read((*world.Block)(rows[:half]), len(f.hot)-first, (*[half]bitio.Code)(codes[:half]))
		high := column.Read((*world.Block)(rows[half:]), len(f.hot)-first-half, (*[half]bitio.Code)(codes[half:]))

		s.dueBits, moving = s.dueBits+low.Bits()+high.Bits(), moving || low.Moving() || high.Moving()
		slow |= uint64(low.Others()) | uint64(high.Others())<<half
		if repeats {
			slow |= uint64(low.Repeatable()) | uint64(high.Repeatable())<<half
		}
		for s.due[at] = uint64(low.Ready()) | uint64(high.Ready())<<half | slow; slow != 0; slow &= slow - 1 {
			slot := first + bits.TrailingZeros64(slow)
			if cell := s.codes[slot]; world.IsLong(cell) {
				s.dueBits += f.cellBits(cell)
				continue
			}
			prefetch.Line(&f.entities[slot])
			prefetch.Line(&f.hot[slot])
			s.slow = append(s.slow, int32(slot))
		}
	}
	return moving
}

// note turns a slot's news into needs.
func (f *Feed) note(slot int32) {
	v, h := &f.entities[slot], f.hot[slot]
	flags := f.world.Flags[h.entity]
	news := f.news(h) & f.matters
	if news&world.Gone != 0 {
		f.leave(slot)
		return
	}
	f.endDirect(slot, f.acked)
	if news&world.Regranted != 0 && v.since != f.now() { // or else it has only just been given its access
		f.regrant(slot)
		f.announceHandOver(slot)
	}
	// To lose a stop or a sharp turn is to be wrong for a round trip, so it is sent twice.
	if news&world.Swerved != 0 && v.base != 0 && f.level(slot).RepeatAt == f.world.Tick {
		f.leaveSync(slot, f.stamp(f.acked))
		f.need(slot, needsMotion)
		f.urgent = true
	}
	if news&world.AnyKeyed != 0 {
		f.need(slot, needsMotion)
	}
	changed := news&world.AnyChanged != 0 && (flags&world.Public != 0 && !h.isMarker() || f.owesFields(v))
	mentioned := news&world.Mentioned != 0 && !h.isMarker()
	if mentioned && v.entity.UrgentAt == f.world.Tick {
		f.urgent = true
	}
	// An event about an entity shows together with its effects, whatever the rate.
	if changed || mentioned && !f.mutes(slot) && v.entity.Kind.Step == nil && f.owesFields(v) {
		f.need(slot, needsFields)
		f.urgent = f.urgent || changed
		if v.switched && v.entity.Kind.Tracked && v.entity.Kind.Layout.HasSmooth() {
			f.need(slot, needsMotion) // the client blends them by the pace, which a keyframe tells it
		}
	}
	if h.state&coarsening != 0 && (changed || news&world.AnyKeyed != 0) {
		f.coarsen(slot)
	}
}

// owesFields reports whether a field that the viewer may see has changed since it was last sent any.
func (f *Feed) owesFields(v *viewerEntity) bool {
	return v.entity.ChangedSince(f.tick(v.fieldsSent), v.access)
}

func (f *Feed) listMentioned() {
	for slot, h := range f.hot {
		if f.world.Flags[h.entity]&world.Mentioned != 0 && !h.isMarker() && !f.mutes(int32(slot)) {
			f.mentioned = append(f.mentioned, f.world.Entities[h.entity].ID)
		}
	}
}

// compactKeyframe returns the new keyframe of a slot that is in sync. It is empty if it has no compact code.
func (f *Feed) compactKeyframe(slot int32, column world.Column) bitio.Code {
	if row := f.rows[slot] &^ secondRow; column != nil && !world.IsUpdate(column[row]) && column[row].Len() > 0 {
		return column[row]
	}
	return f.level(slot).CompactKeyframe(f.acked)
}

// hasQuickKeyframe reports whether a slot is in sync, and a new keyframe is all that it has to be sent.
func (f *Feed) hasQuickKeyframe(slot int32) bool {
	h := f.hot[slot]
	return h.state&inSync != 0 && !f.waiting.has(slot) && f.news(h)&world.AnyKeyed != 0
}

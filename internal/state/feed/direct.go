package feed

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/world"
)

// A slot is direct while the viewer has been sent all that its level has posted, each on its own tick, and is not
// known to have lost any. It then takes its keyframes and updates straight from the first row of the news table.
// To send or to acknowledge those touches neither the viewerEntity nor the entity, since all that they would
// record follows from the acknowledged tick. It is filled in when the slot ceases to be direct.
//
//	State       Event                                                                Next state
//	indirect    an entry arrives, or a keyframe is due; and the slot is in sync,     direct
//	              sees only public fields, needs nothing, and has had its fields
//	              acknowledged since any were lost or sent out of turn
//	direct      something of it is lost, or it needs anything that its cell lacks    indirect
//	            its level or its access changes                                      indirect

// secondRow is set in the row of a slot that is not direct.
const secondRow world.Row = 1

func (f *Feed) isDirect(slot int32) bool { return f.rows[slot]&secondRow == 0 }

// findRow follows a change of a slot's level.
func (f *Feed) findRow(slot int32) {
	h := f.hot[slot]
	row := f.world.Rows[h.entity]
	if h.level() != 0 {
		row = f.level(slot).Row()
	}
	f.rows[slot] = row | secondRow
}

// tryDirect makes a slot direct if it can be.
func (f *Feed) tryDirect(slot int32) {
	v := &f.entities[slot]
	if f.hot[slot].state&(inSync|coarsening) != inSync || v.access != codec.Public || v.needs != 0 || v.phase != live {
		return
	}
	inTurn := v.fieldsAcked == v.fieldsSent || v.fieldsAcked >= v.brokenAt
	if inTurn && v.refreshedAt <= v.fieldsAcked && !v.bulk && !v.large && !v.held && !v.overdue && f.rows[slot] != world.NoRow|secondRow {
		f.rows[slot] &^= secondRow
		f.lapsed.remove(slot)
	}
}

// endDirect makes a slot indirect, given the tick up to which all its packets have arrived. It must come
// before this tick's are packed.
func (f *Feed) endDirect(slot int32, arrived int64) {
	if f.isDirect(slot) {
		f.catchUp(slot, arrived)
	}
}

func (f *Feed) catchUp(slot int32, arrived int64) {
	v, level := &f.entities[slot], f.level(slot)
	v.fieldsSent = max(v.fieldsSent, f.stamp(level.LastChange(f.world.Tick-1)))
	v.fieldsAcked = max(v.fieldsAcked, f.stamp(level.LastChange(arrived)))
	f.rows[slot] |= secondRow
	f.lapsed.add(slot)
}

// cellContents returns what a slot that is not direct was sent from the news table at a tick. A packet's record
// does not say. If the world has forgotten, it returns all that the cell may have held if lost is set, and
// otherwise only what is certain.
func (f *Feed) cellContents(slot int32, tick stamp, lost bool) (what contents) {
	v := &f.entities[slot]
	if v.phase >= leaving || tick <= v.fieldsAcked || tick > v.fieldsSent {
		return hasImpliedKey
	}
	if tick == v.fieldsSent || lost {
		what = hasFields
	}
	if key, _ := f.level(slot).Track.Around(f.tick(tick)); key == nil && lost || key != nil && key.Tick == f.tick(tick) {
		what |= hasImpliedKey
	}
	return what
}

// countUpdates counts the fields among the tick's picks from the news table.
func (f *Feed) countUpdates(s *Scratch) {
	t := &f.meter.tick
	for slot := range s.picked.all {
		if bits := f.world.FieldBits(s.codes[slot]); bits > 0 {
			t.fields, t.updates, t.entryBits = t.fields+bits, t.updates+1, t.entryBits+bits
		}
	}
}

// demoteUpdates has the due updates go the way of any other entry, so that they can wait or be counted.
func (f *Feed) demoteUpdates(s *Scratch) {
	before := len(s.slow)
	for slot := range s.due.all {
		if cell := s.codes[slot]; world.IsUpdate(cell) {
			s.dueBits -= f.cellBits(cell)
			s.codes[slot], s.slow = 0, append(s.slow, slot)
			f.note(slot)
		}
	}
	if len(s.slow) > before {
		slices.Sort(s.slow)
	}
}

// cellBits returns the length of the body that a cell of the news table holds.
func (f *Feed) cellBits(cell bitio.Code) int {
	if world.IsLong(cell) {
		return int(f.world.LongUpdate(cell).Length)
	}
	return cell.Len()
}

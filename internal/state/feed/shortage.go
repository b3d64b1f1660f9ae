package feed

import (
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// waitingShare is the least part of the bytes that waiting entities get.
	waitingShare = 4
	// maxOwedBits is by how much they may fall short of it before others have to wait too.
	maxOwedBits = 8000
	// impliedBits is about the size of an implied keyframe that names its base.
	impliedBits = 28
)

// takeSome is for a tick on which the updates of the entities that the client has do not fit.
//
// A keyframe that has waited costs several times as much as one sent in turn. If all entities took
// turns, a shortage would feed itself. So those that are in sync come first, and the others are
// put on hold, which takes about as many bits, as does a leave. What is left goes to those that wait, by weight times
// the ticks waited, and stops at the first that does not fit, so that small entries cannot starve a
// large one. If not even the holds fit, the tick is partial.
func (f *Feed) takeSome(s *Scratch, allowance int) (holds, partial bool) {
	f.demoteUpdates(s)
	s.startPicks(f.world.Tick)
	f.countNews(s.due)
	// Enters take their turn with the others only if the shortage is going to last.
	enters := f.waitedLong(f.enteredAt) || f.pressure.exhausted() && f.useAt(1) > highUse
	count, reserved := f.sortOut(s, enters)

	heap, room := f.rank(s, s.waiting), f.room(count+1, allowance)
	starving := f.waitedLong(f.servedAt) || f.waitedLong(f.enteredAt)
	if allowance >= worthSending && (reserved <= room || starving) {
		heap = f.takeWaiting(s, heap, count, reserved, allowance, starving)
	}
	waitingBits := s.bits
	f.supply.served += waitingBits / 8
	f.backlog = 0
	for _, r := range heap {
		f.backlog += one(f.entities[r.slot].phase != unsent)
	}

	if allowance < worthSending && reserved > room {
		allowance = 0
	}
	holds, partial = f.takeDue(s, f.room(s.picks+count, allowance), allowance > 0)
	f.short = f.backlog > 0 || partial
	f.owedBits = max(f.owedBits+(s.bits-waitingBits)/waitingShare-waitingBits, 0)
	if f.backlog == 0 && !enters || len(heap) == 0 {
		f.owedBits = 0
	}
	s.sortEntries()
	return holds, partial
}

// sortOut lists the slots that wait. In Scratch.codes it leaves, for each due slot, the keyframe that can
// go in turn, or zero. It returns how many slots need such a keyframe or a hold, and the bits of those.
func (f *Feed) sortOut(s *Scratch, enters bool) (count, bits int) {
	demote := f.owedBits > maxOwedBits
	if demote {
		f.owedBits = 0
	}
	s.waiting = s.waiting[:0]
	for slot := range s.due.all {
		h, v := &f.hot[slot], &f.entities[slot]
		keyed := f.news(*h)&world.AnyKeyed != 0
		if h.state&coarsening != 0 && v.needs != 0 && (f.levels.overloaded && f.levels.surplus > 0 || demote) {
			f.coarsenSharply(slot)
		}
		switch {
		case !keyed || h.state&inSync == 0:
			s.codes[slot] = 0
		case !f.hasQuickKeyframe(slot):
			s.codes[slot] = f.level(slot).CompactKeyframe(f.acked)
		}
		if demote && f.pressure.exhausted() && (int64(slot)+f.world.Tick/waitingShare)%waitingShare == 0 {
			s.codes[slot] = 0
			f.postpone(slot)
			v.lastKey = 0
		}
		if s.codes[slot].Len() == 0 {
			f.postpone(slot)
		}
		if n := f.dueBits(slot, s.codes[slot]); n > 0 {
			count, bits = count+1, bits+n
		}
		if v.needs != 0 && v.phase != leaving && (enters || !f.mayWait(slot)) && (s.codes[slot].Len() == 0 && !f.inTurn(slot) || v.needs != needsMotion) {
			s.waiting = append(s.waiting, slot)
		}
	}
	return count, bits
}

// inTurn reports whether all that a slot out of sync needs is the keyframe after those that it has
// been sent.
func (f *Feed) inTurn(slot int32) bool {
	v := &f.entities[slot]
	if v.needs != needsMotion || v.base == 0 || v.held || f.hot[slot].state&inSync != 0 {
		return false
	}
	previous := f.level(slot).Track.Previous()
	return f.tick(v.lastKey) == previous && previous != 0 || v.sentAt == v.anchoredAt && previous <= f.tick(v.sentAt)
}

// dueBits returns about the bits of a slot's keyframe in turn, or else of the hold or the leave that it
// needs, if any.
func (f *Feed) dueBits(slot int32, compact bitio.Code) int {
	if compact.Len() > 0 {
		return compact.Len()
	}
	if f.inTurn(slot) {
		return impliedBits
	}
	if v := &f.entities[slot]; v.needs&needsLeave != 0 || v.needs&needsMotion != 0 && v.phase != unsent && !v.held && !v.placed {
		return bareEntryBits
	}
	return 0
}

// takeWaiting picks waiting slots in order of rank, beside count entries that take the reserved
// bits, and returns the rest. If they are starving, the first may take the reserved bits too.
func (f *Feed) takeWaiting(s *Scratch, heap []ranked, count, reserved, allowance int, starving bool) []ranked {
	// The reserve is for just this, but the next updates must fit too.
	spendable := allowance - max(f.supply.reserve()/4, f.dueReserve())
	for ; len(heap) > 0; heap = pop(heap) {
		entries := s.picks + 1
		room, whole := f.room(entries+count, spendable)-reserved, 0
		switch {
		case entries > 1:
		case starving, count == 0:
			room, whole = f.room(1, allowance), allowance
		case allowance >= wire.MaxPacket:
			room = f.room(entries+count, allowance) - reserved
		}
		if !f.take(s, heap[0].slot, room, whole) {
			break
		}
		f.servedAt = f.world.Tick
	}
	return heap
}

// takeDue gives each due slot that has not been picked its compact keyframe, its leave or its hold, in
// so many bits. It reports whether there are holds, and whether a slot got none of them.
func (f *Feed) takeDue(s *Scratch, room int, sending bool) (holds, partial bool) {
	for slot := range s.due.all {
		if s.picked.has(slot) {
			continue
		}
		bits := f.dueBits(slot, s.codes[slot])
		if s.codes[slot].Len() == 0 && bits == impliedBits {
			if sending && f.take(s, slot, room, 0) {
				continue
			}
			bits = bareEntryBits
		}
		switch {
		case bits == 0:
		case !sending || s.bits+bits > room:
			f.postpone(slot)
			partial = true
		case s.codes[slot].Len() > 0:
			s.pickCell(slot)
			if f.waiting.has(slot) {
				f.settle(slot, needsMotion)
			}
		case f.entities[slot].phase == leaving:
			s.pickEntry(slot, leaveBody)
		default:
			s.pickEntry(slot, holdBody)
			holds = true
		}
	}
	return holds, partial
}

package feed

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// maxTickBytes bounds one viewer's share of a tick, so that a large join is spread out.
	maxTickBytes = 32 << 10
	// MaxRecordedBytes takes its place for a viewer that sees all, and likewise bounds its bulks.
	MaxRecordedBytes = 32 << 20
	// worthSending is the least allowance that a packet is spent on when not everything fits.
	// Anything smaller would be mostly the transport's header.
	worthSending = 160
	// maxInFlight stops the state to a client whose transport has given no notice for so many
	// packets.
	maxInFlight = 1024
	// enterShare is how much of the spare bytes enters take. The keyframes that follow an enter are
	// large too, and need the rest.
	enterShare = 0.7
	// maxWait is the seconds for which the entities that come first may keep all others waiting.
	maxWait = 1
)

// Schedule makes this tick's packets. Nearly always everything fits, since the levels are chosen
// so. If it does not, the entities that the client has come before those that have yet to enter.
// If even they do not fit, some have to wait: see takeSome.
func (f *Feed) Schedule(s *Scratch, link Link) {
	f.acknowledge()
	allowance := link.Allowance
	if !f.player.SeesAll {
		allowance = min(allowance, maxTickBytes)
	}
	if len(f.inFlight.items()) >= maxInFlight {
		allowance = 0
	}
	allowance = f.resendLost(s, allowance)
	if f.unsent == 0 {
		f.enteredAt = f.world.Tick
	}
	if !f.short {
		f.servedAt = f.world.Tick
	}
	f.adapt(link, allowance)
	f.refillEventCredit()
	s.picks, f.postponed, f.owesTick = 0, false, f.owesTick || link.Retimed
	if f.world.Quiet && !f.owesTick && f.waiting.count() == 0 {
		f.crossed, f.short = f.crossed[:0], false
	} else {
		f.schedule(s, allowance)
	}
	f.urgent, f.repairing = false, false
	if f.short || f.withheld || f.pressure.value > 0 || f.levels.unrefined > 0 {
		f.disturbedAt = f.world.Tick
	}
	f.tendHistories()
	f.endTick(s.picks)
}

func (f *Feed) schedule(s *Scratch, allowance int) {
	all := f.gather(s)
	if all&world.Displaced != 0 && f.losesSight(s) {
		f.rescope(s)
		all = f.gather(s)
	}
	if all&world.Mentioned != 0 {
		f.listMentioned()
	}
	if len(f.crossed) > 0 && f.refreshReferences(s) {
		f.gather(s)
	}
	// Silence means "on course", so while anything moves the client is told the tick.
	f.owesTick = f.owesTick || all&world.AnyDue != 0
	// While entities wait, an allowance that can grow no further is not left unused.
	overflows := (f.short || f.entersWaited) && float64(allowance) >= f.supply.depth
	urgent := f.urgent || f.leaveDueAt == f.world.Tick || s.dueBits > 0
	if !f.owesTick && !urgent && !overflows && !f.pressure.packetPace.Due(f.world.Tick) && !slices.ContainsFunc(s.slow, f.cannotWait) {
		// Under pressure, a packet's header is too dear for what can wait.
		for _, slot := range s.slow {
			f.postpone(slot)
		}
		f.postponed = true
		return
	}

	var holds, partial bool
	spendable := allowance
	if f.short || f.repairing {
		spendable -= f.dueReserve()
	}
	switch {
	case !f.entersWaited && f.takeAll(s, spendable, true):
		f.short = false
	case !f.waitedLong(f.enteredAt) && f.takeAll(s, spendable, false):
		f.short = false
		f.addEnters(s, allowance)
	default:
		holds, partial = f.takeSome(s, allowance)
	}
	if s.picks > 0 || f.owesTick && !partial && allowance >= wire.MaxHeaderBits/8 {
		f.pack(s, holds, partial)
	} else if partial {
		f.withheld, f.owesTick = true, true
	}
	if holds || partial {
		f.noteOverdue(s.due)
	}
	f.entersWaited = f.unsent > 0
}

func (f *Feed) waitedLong(since int64) bool {
	return float64(f.world.Tick-since) > maxWait*f.world.TickRate
}

// postpone keeps a slot's new keyframe for a later tick.
func (f *Feed) postpone(slot int32) {
	if f.hasQuickKeyframe(slot) {
		f.need(slot, needsMotion)
	}
	if v := &f.entities[slot]; v.needs&needsMotion != 0 {
		f.leaveSync(slot, f.stamp(f.acked))
		v.placed = f.placeStands(slot)
	}
}

// placeStands reports whether the true position that a slot was sent is still all that it can be sent.
func (f *Feed) placeStands(slot int32) bool {
	v := &f.entities[slot]
	return v.placed && !f.level(slot).Holds(f.exact(slot), f.world.Tick)
}

// cannotWait reports whether a due slot needs a packet in this tick, though none is due.
func (f *Feed) cannotWait(slot int32) bool { return f.isOffCourse(slot) || f.fieldsAreDue(slot) }

// fieldsAreDue reports whether a slot is owed fields from before, on a tick on which its level sends them.
func (f *Feed) fieldsAreDue(slot int32) bool {
	if v := &f.entities[slot]; v.phase != live || v.needs&needsFields == 0 {
		return false
	}
	level := f.level(slot)
	return level.Style.Pace.Due(f.world.Tick) && level.FieldsPace.Due(f.world.Tick)
}

// isOffCourse reports whether silence about a due slot would mislead the client.
func (f *Feed) isOffCourse(slot int32) bool {
	v := &f.entities[slot]
	return v.needs&needsMotion != 0 && v.phase != unsent && !v.held && !f.placeStands(slot)
}

// mayWait reports whether a slot is for an entity that the client does not have, nor own.
func (f *Feed) mayWait(slot int32) bool {
	v := &f.entities[slot]
	return v.phase == unsent && (f.world.Flags[f.hot[slot].entity]&world.Claimed == 0 || v.entity.Owner != f.player)
}

// takeAll picks every due slot, with or without the enters, or reports false as soon as they pass
// the allowance.
func (f *Feed) takeAll(s *Scratch, allowance int, enters bool) bool {
	s.startPicks(f.world.Tick)
	copy(s.picked, s.due)
	picks, bits := s.due.count(), s.dueBits
	count := picks
	if !enters {
		count = max(count-f.unsent, 1)
	}
	room := f.room(count, allowance)
	for _, slot := range s.slow {
		p := pick{slot: slot}
		if enters || !f.mayWait(slot) {
			p.body = f.encode(s, slot)
		}
		if p.body == noBody {
			s.picked.remove(slot)
			picks--
			continue
		}
		s.entries, bits = append(s.entries, p), bits+s.shared.length(p.body)
		if bits > room {
			return false
		}
	}
	s.picks, s.bits = picks, bits
	return picks == 0 || bits <= room && (enters || bits <= f.room(picks, allowance))
}

// addEnters adds enters in order of rank, in what the picks leave of the allowance.
func (f *Feed) addEnters(s *Scratch, allowance int) {
	s.waiting = s.waiting[:0]
	for _, slot := range s.slow {
		if f.mayWait(slot) {
			s.waiting = append(s.waiting, slot)
		}
	}
	if s.picks == 0 && allowance < worthSending {
		return
	}
	spendable := allowance - max(f.supply.reserve(), f.dueReserve())
	if taken := s.bits / 8; f.supply.rate != 0 && spendable > taken {
		spendable = taken + int(enterShare*float64(spendable-taken))
	}
	for heap := f.rank(s, s.waiting); len(heap) > 0; heap = pop(heap) {
		if !f.take(s, heap[0].slot, f.room(s.picks+1, spendable), allowance) {
			break
		}
	}
	s.sortEntries()
}

// take picks a slot, unless the picks would then pass so many bits.
func (f *Feed) take(s *Scratch, slot int32, room, allowance int) bool {
	index := f.encode(s, slot)
	if index == noBody {
		return true
	}
	// An entry that fills a packet must go when the allowance holds a whole one.
	if s.bits+s.shared.length(index) > room && (s.picks > 0 || allowance < wire.MaxPacket) {
		return false
	}
	s.pickEntry(slot, index)
	return true
}

// room returns the bits of an allowance that are left for the bodies of so many entries.
func (f *Feed) room(entries, allowance int) int {
	shift := wire.GapShift(entries, len(f.hot))
	// A run of zeros costs a bit for each step that it skips, or an escape at most three.
	gaps := entries*int(shift+1) + 3*(len(f.hot)>>shift)
	return allowance*8 - min(gaps, entries*wire.MaxGapBits) - (allowance/(wire.MaxPacket/2)+1)*wire.MaxHeaderBits
}

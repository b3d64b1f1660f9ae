package feed

import "math/bits"

// How a viewer's path of one entity is kept, and repaired after a loss. A repair sends the current
// model, not the keyframe that was lost. Under pressure it is the second resort: see resend.go.
//
//	State        A new keyframe is sent as          Event                                   Next state
//	no base      an anchor, which needs no base     the anchor is sent                      out of sync
//	out of sync  a delta from viewerEntity.base     the anchor is lost                      no base
//	                                                a keyframe is lost, and fewer than      out of sync, and the
//	                                                  two have been sent since              model is sent again
//	                                                a keyframe arrives, and all since       in sync
//	                                                  have been sent in turn
//	in sync      a compact delta from the keyframe  a keyframe is lost, is repeated, or     out of sync
//	               in force at the acknowledged       has to wait
//	               tick
//	any                                             the level changes                       no base
//
// Fields are always sent as what has changed since the last that were acknowledged. So a later entry makes up for
// a lost one:
//
//	Lost                               Repair
//	fields, and none were sent since   the fields are sent again
//	fields, and more are on their way  none; the slot is not direct until some sent from now on have arrived
//	an enter, likewise the last sent   the enter is sent again, with a new anchor
//	a leave or a hold                  it is sent again

// lossMemory is for how many packets after a loss the link counts as one that loses them.
const lossMemory = 300

// sentPacket is a state packet on its way.
type sentPacket struct {
	seq     uint64
	tick    int64
	acked   int64
	entries int32  // how many of Feed.sentEntries are its
	words   int32  // of Feed.sentCells
	keys    int32  // and of Feed.sentKeys
	first   int32  // the slot at which its words start
	size    uint16 // in bytes
	arrived bool
	resend  resendState
}

// sentEntry records one entity in a sent packet: its slot in the high bits, and its contents in the
// low ones.
type sentEntry uint32

const contentsBits = 9

func newSentEntry(slot int32, what contents) sentEntry {
	return sentEntry(slot)<<contentsBits | sentEntry(what)
}

func (e sentEntry) slot() int32 { return int32(e >> contentsBits) }

func (e sentEntry) contents() contents { return contents(e & (1<<contentsBits - 1)) }

// Notice records the transport's word on a packet. Notices come in the order of sending.
func (f *Feed) Notice(seq uint64, arrived bool) {
	f.supply.countNotice(arrived)
	packets := f.inFlight.items()
	if f.noticed == len(packets) || packets[f.noticed].seq != seq {
		f.noticeResend(seq, arrived)
		return
	}
	p := &packets[f.noticed]
	p.arrived = arrived
	f.noticed++
	if !arrived && p.keys >= minResentKeys {
		p.resend = resendWanted
	}
}

// acknowledge acts on the notices, for the ticks of which every packet has one.
func (f *Feed) acknowledge() {
	packets, done := f.inFlight.items(), 0
	for done < f.noticed && packets[done].settled() {
		done++
	}
	f.acked = f.world.Tick - 1
	if done < len(packets) {
		f.acked = packets[done].tick - 1
		for done > 0 && packets[done-1].tick > f.acked {
			done--
		}
	}
	for i := range packets[:done] {
		packet := &packets[i]
		entries, compact := f.sentEntries.items()[:packet.entries], slotRange{packet.first, f.sentCells.items()[:packet.words]}
		if packet.arrived {
			f.delivered, f.lossy = packet.tick, max(f.lossy-1, 0)
			f.allArrived(packet, entries)
			f.cellsArrived(packet, compact)
		} else {
			f.lossy = lossMemory
			if packet.tick == f.sentAt {
				f.owesTick, f.withheld = true, true // no later packet tells the client a later tick
			}
			f.cellsLost(packet, compact)
			f.allLost(packet, entries)
		}
		f.sentEntries.drop(len(entries))
		f.sentCells.drop(len(compact.slots))
		f.sentKeys.drop(int(packet.keys))
	}
	f.inFlight.drop(done)
	f.noticed -= done
}

// allArrived acts on the arrival of entries.
func (f *Feed) allArrived(packet *sentPacket, entries []sentEntry) {
	tick := f.stamp(packet.tick)
	for _, e := range entries {
		f.arrived(e.slot(), e.contents(), tick)
	}
}

// cellsArrived is allArrived for what a packet had from the news table. That changes nothing for a slot
// that is still direct.
func (f *Feed) cellsArrived(packet *sentPacket, slots slotRange) {
	tick, lapsed := f.stamp(packet.tick), f.lapsed[slots.first/slotsPerWord:]
	for at, word := range slots.slots {
		for word &= lapsed[at]; word != 0; word &= word - 1 {
			slot := slots.first + int32(at*slotsPerWord+bits.TrailingZeros64(word))
			f.arrived(slot, f.cellContents(slot, tick, false), tick)
		}
	}
}

func (f *Feed) allLost(packet *sentPacket, entries []sentEntry) {
	for _, e := range entries {
		f.lost(e.slot(), e.contents(), f.stamp(packet.tick))
	}
}

// cellsLost is allLost for a packet's cells, some of which may have arrived in a second copy.
func (f *Feed) cellsLost(packet *sentPacket, slots slotRange) {
	for i, slot := range slots.all {
		if packet.resend == resendArrived && f.sentKeys.items()[i] != 0 {
			f.arrived(slot, hasImpliedKey, f.stamp(packet.tick))
		} else {
			f.endDirect(slot, packet.tick-1)
			f.lost(slot, f.cellContents(slot, f.stamp(packet.tick), true), f.stamp(packet.tick))
		}
	}
}

func (f *Feed) arrived(slot int32, what contents, tick stamp) {
	if what == hasDefinition {
		f.strings.Confirm(uint16(slot))
		return
	}
	v := &f.entities[slot]
	if what == hasLeave {
		f.leaving--
		v.phase = left
		if !v.bulk {
			f.release(slot)
		}
		return
	}
	if v.phase >= leaving {
		return
	}
	if what&hasEnter != 0 && v.phase == entering && tick > v.since {
		f.noteLateEnter(slot, f.tick(tick))
	}
	if what&hasFields != 0 {
		f.fieldsArrived(v, tick)
	}
	if what&anyKey != 0 && f.hot[slot].state&inSync == 0 && !v.givenUp(tick) {
		f.keyframeArrived(slot, what, tick)
	}
	f.tryDirect(slot)
}

func (f *Feed) keyframeArrived(slot int32, what contents, tick stamp) {
	v := &f.entities[slot]
	// After a gap the client has the position, but worked out the wrong velocity.
	understood := what&hasImpliedKey == 0 || !v.gap
	v.gap = false
	if !understood {
		return
	}
	v.base = tick
	if tick >= v.brokenAt && v.needs&needsMotion == 0 && v.lastKey != 0 && v.phase == live {
		f.hot[slot].state |= inSync
	}
}

func (f *Feed) fieldsArrived(v *viewerEntity, tick stamp) {
	v.phase, v.fieldsAcked = live, max(v.fieldsAcked, tick)
	f.confirm(v)
}

// lost has the current state sent in place of what went missing, unless something already on its
// way makes up for it.
func (f *Feed) lost(slot int32, what contents, tick stamp) {
	f.urgent, f.repairing = true, true // the client is guessing until the repair comes
	if what == hasDefinition {
		return
	}
	if what == hasLeave {
		f.need(slot, needsLeave)
		return
	}
	v := &f.entities[slot]
	if v.phase >= leaving {
		return
	}
	f.endDirect(slot, f.tick(tick)-1)
	if what&hasFields != 0 {
		v.brokenAt = f.now()
		if v.fieldsSent == tick {
			f.need(slot, needsFields)
		}
	}
	if what&hasEnter != 0 && v.phase == entering && v.fieldsSent == tick {
		v.base = 0 // the client had nowhere to put the keyframes that followed
		if v.entity.Kind.Tracked {
			// Or it had, and only the acknowledgement was lost. It then needs a hold if the next enter waits.
			f.need(slot, needsMotion)
		}
	}
	if what&hasPlace != 0 {
		v.placed = false
	}
	if what == hasHold {
		v.held = false
	}
	if what&anyKey == 0 {
		return
	}
	f.leaveSync(slot, tick-1)
	if v.givenUp(tick) {
		return
	}
	v.gap = true
	if what&hasAnchor != 0 {
		v.base = 0
	}
	if v.sentAt <= tick {
		v.lastKey = 0 // the last one sent is missing, so no velocity follows from it
	}
	// Two keyframes in a row give the client the whole model again.
	if v.base == 0 || v.sentBeforeAt <= tick {
		f.need(slot, needsMotion)
	}
}

// givenUp reports whether a keyframe sent at a tick belongs to a path that no longer counts.
func (v *viewerEntity) givenUp(tick stamp) bool { return v.base == 0 || tick < v.anchoredAt }

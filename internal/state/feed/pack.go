package feed

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// maxLeaving is how many leaves a client may have unconfirmed before it counts as hostile,
	// beyond those of its widest view, all of which the game may end in one tick.
	maxLeaving = 1 << 18
	// maxFeedTicks is the ticks that a stamp can count: four and a half years at 30 Hz.
	maxFeedTicks int64 = math.MaxUint32
)

var (
	errTooMany = fmt.Errorf("more than %d entities are in one client's scope", wire.MaxSlots)
	errTooLong = errors.New("the client has been in one room for 2^32 ticks")
	// ErrNoAcks is the failure of a feed whose client breaks the protocol by acknowledging nothing.
	ErrNoAcks = errors.New("the client does not acknowledge the updates that it is sent")
)

// Sender is the part of a connection that takes state packets.
type Sender interface {
	SendState(now time.Time, data []byte) (seq uint64, err error)
}

// outgoing holds a tick's packets between Schedule and Send.
type outgoing struct {
	bytes   []byte // of the last so many packets in flight
	packets int
	from    *outbox
	bulks   [][]byte
	resends []resend
	err     error
}

// outbox holds the bytes of one goroutine's packets between Schedule and Send. If each feed is sent before the next is
// scheduled, it stays small enough for the processor's cache.
type outbox struct {
	bytes []byte
	feeds int // whose packets have not been sent
	tick  int64
}

// open starts one feed's packets, and returns where they begin.
func (o *outbox) open(tick int64) int {
	if o.feeds == 0 || o.tick != tick {
		*o = outbox{bytes: o.bytes[:0], tick: tick}
	}
	o.feeds++
	return len(o.bytes)
}

// pack cuts the picks into packets, and notes what each holds.
func (f *Feed) pack(s *Scratch, holds, partial bool) {
	tick := f.world.Tick
	header := wire.Header{Tick: tick, Acked: f.acked, GapShift: wire.GapShift(s.picks, len(f.hot)), Holds: holds, Partial: partial}
	// The client has no use for a count that reaches back beyond the acknowledged tick.
	skipped := min(tick-f.sentAt-1, tick-f.acked)
	header.Skipped, header.Withheld = min(skipped, wire.MaxSkipped), f.withheld
	short := f.delivered != 0 && tick-f.delivered < wire.ShortSpan
	if f.supply.rate != 0 {
		f.countUpdates(s)
	}
	start, first := s.outbox.open(tick), int32(0)
	for entries, left := s.entries, s.picks; header.Part == 0 || header.More; header.Part++ {
		slots, count, among := slotRange{0, s.picked}, left, len(entries)
		if s.bits > f.room(left, wire.MaxPacket) {
			slots, count, among = f.cutPacket(s, first, entries, header.GapShift)
			first = slots.first
		}
		left -= count
		header.More = left > 0
		if f.counts(s) {
			f.countPacket(s, slots, entries[:among], header.GapShift)
		}
		sent := sentPacket{tick: tick, acked: f.acked}
		sent.entries = f.commitEntries(s, entries[:among], &header)
		packet := f.writePacket(s, &header, short, slots)
		sent.size, s.outbox.bytes = uint16(len(packet)), append(s.outbox.bytes, packet...)
		if count > among {
			f.recordCells(s, &sent, slots, entries[:among])
		}
		f.inFlight.push(sent)
		entries = entries[among:]
	}
	f.out.bytes, f.out.packets, f.out.from = s.outbox.bytes[start:], header.Part, &s.outbox
	f.sentAt, f.owesTick, f.withheld = tick, partial, partial
	f.leaveDueAt = 0
}

// cutPacket takes as many of the first picks as fit in one packet out of Scratch.picked. It returns them with
// their number, and how many of the entries are among them. None is left before the slot first, which begins a word.
func (f *Feed) cutPacket(s *Scratch, first int32, entries []pick, gapShift uint) (slots slotRange, count, among int) {
	room, next := maxEntryBits+wire.MaxGapBits, int32(0)
	slots.slots = s.cut[:0]
	for _, slot := range (slotRange{first, s.picked[first/slotsPerWord:]}).all {
		length, isEntry := f.cellBits(s.codes[slot]), among < len(entries) && entries[among].slot == slot
		if isEntry {
			length = s.shared.length(entries[among].body)
		}
		_, gapBits := wire.Gap(int(slot-next), gapShift&31)
		room -= int(gapBits) + length
		if room < 0 {
			break
		}
		if count == 0 {
			slots.first = slot &^ (slotsPerWord - 1)
		}
		for int(slot-slots.first) >= len(slots.slots)*slotsPerWord {
			slots.slots = append(slots.slots, 0)
		}
		slots.slots.add(slot - slots.first)
		s.picked.remove(slot)
		count, among, next = count+1, among+one(isEntry), slot+1
	}
	s.cut = slots.slots
	return slots, count, among
}

// commitEntries puts the bodies of a packet's entries in Scratch.codes, and records them as sent. It returns
// how many it has added to Feed.sentEntries.
func (f *Feed) commitEntries(s *Scratch, entries []pick, header *wire.Header) int32 {
	before, gapBits := f.sentEntries.len(), int(header.GapShift)+usualGapBits
	for _, p := range entries {
		e := entry{&s.shared.bodies[p.body], p.slot}
		switch p.body {
		case leaveBody:
			s.codes[p.slot] = wire.Leave.Code(header.Holds).With(f.entities[p.slot].destroyed)
		case holdBody:
			s.codes[p.slot] = wire.Hold.Code(true)
		default:
			s.codes[p.slot] = e.code
		}
		f.sentEntries.push(newSentEntry(p.slot, e.contents))
		for i := e.from; i < e.to; i++ {
			f.sentEntries.push(newSentEntry(int32(s.shared.defined[i]), hasDefinition))
		}
		f.countEntry(e, gapBits)
		f.commit(e)
	}
	return int32(f.sentEntries.len() - before)
}

// recordCells notes which slots of a packet had their bits from the news table: those that are not among its
// entries. Under pressure it keeps the compact keyframes too.
func (f *Feed) recordCells(s *Scratch, sent *sentPacket, slots slotRange, entries []pick) {
	from := f.sentCells.len()
	f.sentCells.push(slots.slots...)
	slots.slots = f.sentCells.items()[from:]
	for _, p := range entries {
		slots.slots.remove(p.slot - slots.first)
	}
	sent.first, sent.words = slots.first, int32(len(slots.slots))
	if f.pressure.value > 0 {
		for _, slot := range slots.all {
			key := s.codes[slot]
			if world.IsUpdate(key) {
				key = 0
			}
			f.sentKeys.push(key)
			sent.keys++
		}
	}
}

// commit updates a slot for an entry that is going out.
func (f *Feed) commit(e entry) {
	v, h, tick := &f.entities[e.slot], &f.hot[e.slot], f.now()
	if e.contents == hasHold {
		v.held, v.brokenAt = true, tick
		// Only a keyframe ends a hold. The latest may turn out to have arrived, and is then not sent again.
		if f.tick(v.sentAt) >= f.level(e.slot).Track.Latest().Tick {
			v.base = 0
		}
		return
	}
	if e.contents&hasFields != 0 && (v.waitingSince != tick || f.news(*h)&world.AnyChanged == 0) {
		v.brokenAt = tick
	}
	v.waitingSince, v.held = tick, v.held && e.contents&(anyKey|hasPlace) == 0
	f.settle(e.slot, e.met)
	if e.contents&hasFields != 0 {
		v.fieldsSent, v.large = tick, false
	}
	if e.contents&(hasEnter|hasAnchor|hasPlace) != 0 {
		f.noteAnchor(e)
	}
	if e.contents&hasEnter != 0 {
		if v.phase == unsent {
			f.unsent--
		}
		// What the viewer owns never waits, so its enters are no sign that the others get their turn.
		if f.mayWait(e.slot) {
			f.enteredAt = f.world.Tick
		}
		v.phase, v.base = entering, 0
		h.state &^= inSync
	}
	if e.contents&(hasAnchor|hasPlace) != 0 {
		v.placed = e.contents&hasPlace != 0
		if v.placed {
			v.sentAt = tick
			f.need(e.slot, needsMotion)
		}
	}
	if v.overdue && e.contents&(anyKey|hasPlace) != 0 {
		f.endOverdue(e.slot)
	}
	if e.contents&anyKey == 0 || h.state&inSync != 0 {
		return
	}
	anchored := e.contents&hasAnchor != 0
	if anchored || !e.inTurn {
		v.brokenAt = tick
	}
	v.lastKey, v.sentAt, v.sentBeforeAt = f.stamp(e.keyTick), tick, v.sentAt
	if anchored {
		v.base, v.anchoredAt, v.gap = tick, tick, false
		if e.restated {
			v.lastKey = 0
		}
	}
}

// Send hands the scheduled packets to the transport, and returns the number of the last, or 0.
// sendBulk must deliver a packet as a message, and have ConfirmBulk called when it has arrived.
func (f *Feed) Send(now time.Time, conn Sender, sendBulk func([]byte) error) (last uint64, err error) {
	out := f.out
	f.out = outgoing{}
	if out.from != nil {
		out.from.feeds-- // Nothing else is scheduled with it before this returns.
	}
	if f.leaving > f.widest+maxLeaving {
		return 0, ErrNoAcks
	}
	if f.world.Tick-f.epoch >= maxFeedTicks {
		return 0, errTooLong
	}
	for _, r := range out.resends {
		last, err = conn.SendState(now, r.data)
		if err != nil {
			return 0, err
		}
		f.inFlight.items()[r.packet].seq = last
	}
	packets := f.inFlight.all[len(f.inFlight.all)-out.packets:]
	for i := range packets {
		p := &packets[i]
		last, err = conn.SendState(now, out.bytes[:p.size])
		if err != nil {
			return 0, err
		}
		p.seq, out.bytes = last, out.bytes[p.size:]
	}
	err = out.err
	for _, packet := range out.bulks {
		err = errors.Join(err, sendBulk(packet))
	}
	return last, err
}

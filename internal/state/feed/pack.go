package feed

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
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
	ErrNoAcks = errors.New("it acknowledges no state")
)

// Sender is the part of a connection that takes state packets.
type Sender interface {
	SendState(now time.Time, data []byte) (seq uint64, err error)
}

// outgoing holds a tick's packets between Schedule and Send.
type outgoing struct {
	bytes   []byte
	ends    []int
	bulks   [][]byte
	resends []resend
	err     error
}

// pack cuts the picks, which are in order of slot, into packets, and notes what each holds.
func (f *Feed) pack(s *Scratch, holds, partial bool) {
	tick := f.world.Tick
	header := wire.Header{Tick: tick, Acked: f.acked, GapShift: wire.GapShift(len(s.picks), len(f.hot)), Holds: holds, Partial: partial}
	// The client has no use for a count that reaches back beyond the acknowledged tick.
	skipped := min(tick-f.sentAt-1, tick-f.acked)
	header.Skipped, header.Withheld = min(skipped, wire.MaxSkipped), f.withheld
	short := f.delivered != 0 && tick-f.delivered < wire.ShortSpan
	for picks := s.picks; header.Part == 0 || header.More; header.Part++ {
		count := len(picks)
		if s.bits > f.room(count, wire.MaxPacket) {
			count = fitting(s, picks, header.GapShift)
		}
		header.More = count < len(picks)
		s.packet.Reset()
		header.Write(&s.packet, short)
		entries, compact := len(f.sentEntries.all), len(f.sentCompact.all)
		f.fill(s, picks[:count], &header)
		entries, compact = len(f.sentEntries.all)-entries, len(f.sentCompact.all)-compact
		sent := sentPacket{tick: tick, acked: f.acked, entries: int32(entries), compact: int32(compact)}
		if f.pressure.value > 0 {
			sent.keys = f.keepKeyframes(picks[:count])
		}
		f.inFlight.push(sent)
		f.out.bytes = append(f.out.bytes, s.packet.Bytes()...)
		f.out.ends = append(f.out.ends, len(f.out.bytes))
		picks = picks[count:]
	}
	f.sentAt, f.owesTick, f.withheld = tick, partial, partial
	f.leaveDueAt = 0
	if partial {
		f.incompleteAt = tick
	}
}

// fitting returns how many of the picks fit in one packet.
func fitting(s *Scratch, picks []pick, gapShift uint) int {
	room, next := maxEntryBits+wire.MaxGapBits, int32(0)
	for i, p := range picks {
		_, gapBits := wire.Gap(int(p.slot-next), gapShift)
		room, next = room-int(gapBits)-s.length(p), p.slot+1
		if room < 0 {
			return i
		}
	}
	return len(picks)
}

// fill writes picks to the packet, and records them as sent.
func (f *Feed) fill(s *Scratch, picks []pick, header *wire.Header) {
	counts, next := f.counts(s), int32(0)
	for len(picks) > 0 {
		p := picks[0]
		_, gapBits := wire.Gap(int(p.slot-next), header.GapShift)
		count := 1
		switch _, n := p.compact.Bits(); {
		case n == 0:
			s.packet.Bits(wire.Gap(int(p.slot-next), header.GapShift))
			f.fillEntry(s, &s.entries[p.entry], int(gapBits), header.Holds)
		case counts:
			f.fillCompact(&s.packet, picks[:1], next, header.GapShift)
			f.count(s, &entry{slot: p.slot, body: body{length: int32(n), motion: uint16(n), contents: hasImpliedKey}}, int(gapBits))
		default:
			count = f.fillCompact(&s.packet, picks, next, header.GapShift)
		}
		picks, next = picks[count:], picks[count-1].slot+1
	}
}

// fillCompact is fill for the compact keyframes at the start of the picks. It returns their number.
// next is the slot after the last one written.
func (f *Feed) fillCompact(w *bitio.Writer, picks []pick, next int32, gapShift uint) int {
	sent := slices.Grow(f.sentCompact.all, len(picks))
	room, count := sent[len(sent):len(sent)+len(picks)], 0
	for ; count < len(picks) && picks[count].compact != 0; count++ {
		p := &picks[count]
		gap, gapBits := wire.Gap(int(p.slot-next), gapShift&31)
		code, n := p.compact.Bits()
		if gapBits+n <= 64 {
			w.Bits(gap|code<<(gapBits&63), gapBits+n)
		} else {
			w.Bits(gap, gapBits)
			w.Bits(code, n)
		}
		room[count], next = newSentEntry(p.slot, hasImpliedKey), p.slot+1
	}
	f.sentCompact.all = sent[:len(sent)+count]
	return count
}

// fillEntry is fill for an entry that is more than a compact keyframe.
func (f *Feed) fillEntry(s *Scratch, e *entry, gapBits int, holds bool) {
	if e.contents&(hasLeave|hasHold) != 0 {
		f.writeBare(&s.packet, e, holds)
	} else {
		s.packet.Copy(&s.bodies, e.start, int(e.length))
	}
	f.sentEntries.push(newSentEntry(e.slot, e.contents))
	for _, code := range s.defined[e.from:e.to] {
		f.sentEntries.push(newSentEntry(int32(code), hasDefinition))
	}
	if f.counts(s) {
		f.count(s, e, gapBits)
	}
	f.countEntry(e, gapBits)
	f.commit(e)
}

// writeBare writes a leave or a hold.
func (f *Feed) writeBare(w *bitio.Writer, e *entry, holds bool) {
	switch {
	case e.contents == hasHold:
		wire.Hold.WriteAmongHolds(w)
		return
	case holds:
		wire.Leave.WriteAmongHolds(w)
	default:
		wire.Leave.Write(w)
	}
	w.Bool(f.entities[e.slot].destroyed)
}

// commit updates a slot for an entry that is going out.
func (f *Feed) commit(e *entry) {
	v, h, tick := &f.entities[e.slot], &f.hot[e.slot], f.now()
	if e.contents == hasHold {
		v.held, v.brokenAt = true, tick
		// Only a keyframe ends a hold. The latest may turn out to have arrived, and is then not sent again.
		if f.tick(v.sentAt) >= f.level(e.slot).Track.Latest().Tick {
			v.base = 0
		}
		return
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
	if f.leaving > f.widest+maxLeaving {
		return 0, ErrNoAcks
	}
	if f.world.Tick-f.epoch >= maxFeedTicks {
		return 0, errTooLong
	}
	for _, r := range f.out.resends {
		last, err = conn.SendState(now, r.data)
		if err != nil {
			return 0, err
		}
		f.inFlight.items()[r.packet].seq = last
	}
	packets := f.inFlight.all[len(f.inFlight.all)-len(f.out.ends):]
	start := 0
	for i, end := range f.out.ends {
		last, err = conn.SendState(now, f.out.bytes[start:end])
		if err != nil {
			return 0, err
		}
		packets[i].seq, start = last, end
	}
	err = f.out.err
	for _, packet := range f.out.bulks {
		err = errors.Join(err, sendBulk(packet))
	}
	f.out = outgoing{bytes: f.out.bytes[:0], ends: f.out.ends[:0]}
	return last, err
}

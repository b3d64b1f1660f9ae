package feed

import (
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/transport"
)

// maxLeaving is how many leaves a client may have unconfirmed before it counts as hostile.
const maxLeaving = 1 << 18

var (
	errTooMany = fmt.Errorf("more than %d entities are in one client's scope", wire.MaxSlots)
	errDeaf    = fmt.Errorf("%w: it acknowledges no state", transport.ErrProtocol)
)

// outgoing holds a tick's packets between Schedule and Send.
type outgoing struct {
	bytes []byte
	ends  []int
	bulks [][]byte
	err   error
}

// pack cuts the entries, which are in order of slot, into packets, and notes what each carries.
func (f *Feed) pack(s *Scratch) {
	header := wire.Header{Tick: f.world.Tick, Acked: f.acked, GapShift: wire.GapShift(len(s.entries), len(f.watches))}
	short := f.delivered != 0 && header.Tick-f.delivered < wire.ShortSpan
	w, entries := &s.packet, s.entries
	for first := true; first || len(entries) > 0; first = false {
		w.Reset()
		header.Write(w, short)
		loaded, next := len(f.cargo.all), int32(0)
		for ; len(entries) > 0; entries = entries[1:] {
			e := &entries[0]
			gap, n := wire.Gap(int(e.slot-next), header.GapShift)
			if w.Len()+int(n)+int(e.length) > transport.MaxState*8 {
				break
			}
			w.Bits(gap, n)
			next = e.slot + 1
			f.cargo.push(stow(e.slot, e.carries))
			if s.Traffic != nil {
				f.count(s, e, int(n))
			}
			if e.carries&untracked != 0 {
				w.Bits(e.bits, uint(e.length))
				continue
			}
			w.Copy(&s.bodies, int(e.bits), int(e.length))
			for _, code := range s.defined[e.from:e.to] {
				f.cargo.push(stow(int32(code), definition))
			}
			f.commit(e)
		}
		f.flights.push(flight{tick: header.Tick, cargo: int32(len(f.cargo.all) - loaded)})
		f.out.bytes = append(f.out.bytes, w.Bytes()...)
		f.out.ends = append(f.out.ends, len(f.out.bytes))
	}
}

// commit updates a pair for an entry that is going out.
func (f *Feed) commit(e *entry) {
	p, tick := &f.pairs[e.slot], f.world.Tick
	p.waitingSince = tick
	f.settle(e.slot, e.met)
	if e.carries&skills != 0 {
		p.skillsSent, p.large = tick, false
	}
	if e.carries&enter != 0 {
		p.phase, p.base = entering, 0
		if f.watches[e.slot].mask &^= steady; e.unplaced {
			f.need(e.slot, needsMotion)
		}
	}
	if e.carries&anyKey == 0 || f.watches[e.slot].mask&steady != 0 {
		return
	}
	anchored := e.carries&anchorKey != 0
	if anchored || !e.inTurn {
		p.brokenAt = tick
	}
	p.lastKey, p.sentAt, p.sentBeforeAt = e.keyTick, tick, p.sentAt
	if anchored {
		p.base, p.anchoredAt, p.gap = tick, tick, false
		if p.lastKey != tick {
			p.lastKey = 0 // the client has a restatement, from which no velocity follows
		}
	}
}

// Send hands the scheduled packets to the transport, and returns the number of the last, or 0.
// sendBulk must deliver a packet as a message, and have ConfirmBulk called when it has arrived.
func (f *Feed) Send(now time.Time, conn transport.Conn, sendBulk func([]byte) error) (last uint64, err error) {
	if f.leaving > maxLeaving {
		return 0, errDeaf
	}
	flights := f.flights.all[len(f.flights.all)-len(f.out.ends):]
	start := 0
	for i, end := range f.out.ends {
		if last, err = conn.SendState(now, f.out.bytes[start:end]); err != nil {
			return 0, err
		}
		flights[i].seq, start = last, end
	}
	err = f.out.err
	for _, packet := range f.out.bulks {
		err = errors.Join(err, sendBulk(packet))
	}
	f.out = outgoing{bytes: f.out.bytes[:0], ends: f.out.ends[:0]}
	return last, err
}

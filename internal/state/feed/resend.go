package feed

import (
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
)

// To repair a lost keyframe with the current model takes three to seven times its bits, and takes
// the entity out of sync. A viewer under pressure has no room for a whole packet of those. So the
// compact keyframes of its lost packet are first sent once more, as they were, under their own tick.
// To the client that is a packet that was overtaken. The acknowledged tick stays where it is until
// the notice for the second copy has come. Whatever else the packet held is then repaired as usual.

const (
	// maxResendAge is the seconds after which a lost packet is not worth sending again. Twice that must
	// be within what the world remembers of its keyframes.
	maxResendAge = 0.45
	// minResentKeys is the fewest keyframes that repay a packet, and the wait for its notice.
	minResentKeys = 6
)

// resendState is how far a lost packet is with its second copy.
type resendState uint8

const (
	notResent     resendState = iota
	resendWanted              // there has been no allowance for it
	resendSent                // its notice has not come
	resendArrived             // the keyframes that are left in Feed.sentKeys have arrived
	resendFailed
)

// resend is a second copy, between Schedule and Send.
type resend struct {
	packet int // its index among those in flight
	data   []byte
}

// settled reports whether the fate of a packet that has had its notice is final.
func (p *sentPacket) settled() bool { return p.resend != resendWanted && p.resend != resendSent }

// resendLost sends the lost packets again that are worth it, and returns what is left of the allowance.
func (f *Feed) resendLost(s *Scratch, allowance int) int {
	packets, words, keys := f.inFlight.items(), f.sentCells.items(), f.sentKeys.items()
	for i := range packets[:f.noticed] {
		p := &packets[i]
		if p.resend == resendWanted {
			allowance -= f.resendPacket(s, i, slotRange{p.first, words[:p.words]}, keys[:p.keys], allowance)
		}
		words, keys = words[p.words:], keys[p.keys:]
	}
	return allowance
}

// resendPacket makes the second copy of a packet if it fits the allowance, and returns its size.
func (f *Feed) resendPacket(s *Scratch, index int, slots slotRange, keys []bitio.Code, allowance int) int {
	p := &f.inFlight.items()[index]
	if float64(f.world.Tick-p.tick) > maxResendAge*f.world.TickRate {
		p.resend = resendFailed
		return 0
	}
	header := wire.Header{Tick: p.tick, Acked: p.acked, GapShift: wire.GapShift(len(keys), len(f.hot)), Resent: true}
	s.fit(len(f.hot))
	clear(s.picked)
	for i, slot := range slots.all {
		// An entity that has left the scope is not in sync either, so nothing more is told of it.
		if keys[i] != 0 && f.hot[slot].state&inSync != 0 {
			s.picked.add(slot)
			s.codes[slot] = keys[i]
		}
	}
	data := f.writePacket(s, &header, false, slotRange{0, s.picked})
	switch {
	case s.picked.count() < minResentKeys || len(data) > wire.MaxPacket:
		p.resend = resendFailed
		return 0
	case len(data)+packetOverhead > allowance:
		return 0
	}
	for i, slot := range slots.all {
		if f.hot[slot].state&inSync == 0 {
			keys[i] = 0
		}
	}
	p.resend, p.seq = resendSent, 0
	f.out.resends = append(f.out.resends, resend{index, append([]byte(nil), data...)})
	f.supply.spend(len(data) + packetOverhead)
	return len(data) + packetOverhead
}

// noticeResend records the transport's word on a second copy.
func (f *Feed) noticeResend(seq uint64, arrived bool) {
	packets := f.inFlight.items()[:f.noticed]
	for i := range packets {
		if p := &packets[i]; p.resend == resendSent && p.seq == seq {
			p.resend = resendFailed
			if arrived {
				p.resend = resendArrived
			}
			return
		}
	}
}

package voice

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/voicewire"
)

const (
	// scanEvery is in one of how many full passes a listener weighs every speaker. In the others it weighs those
	// in its slots and the newcomers, so the start of speech never waits, and neither does a speaker's removal.
	scanEvery = 4
	// slotBonus is the factor on the power of a speaker who has a slot, so that two do not take turns at it.
	slotBonus = 2.5
)

// slot is a speaker whom a listener hears.
type slot struct {
	speaker *member
	hearing hearing
	power   float64 // with which the listener would hear it, against others that it hears in the same way

	told     voicewire.Description
	messages int // with its frames, since told changed
	sent     int // how many of its frames a quick pass has sent
}

func fromDecibels(db float64) float64 { return math.Pow(10, db/10) }

// choose fills a listener's slots for this pass.
func (r *relay) choose(l *member, now time.Time) {
	r.candidates = r.candidates[:0]
	for _, s := range l.slots {
		r.reconsider(l, s)
	}
	others := r.newcomers
	if (r.passes+l.number)%scanEvery == 0 || len(r.candidates) < len(l.slots) {
		others = r.speakers
	}
	for _, s := range others {
		// Most are out of earshot, so the rule is asked first.
		if h := r.judge(l, s); h != unheard && !l.hears(s) {
			r.candidates = append(r.candidates, slot{speaker: s, hearing: h, power: l.power(s, h)})
		}
	}
	clear(l.slots)
	l.slots = l.slots[:0]
	if len(r.candidates) > 0 {
		r.fillSlots(l, now)
	}
}

// reconsider makes a candidate of a speaker who had a slot, if the listener may still hear it.
func (r *relay) reconsider(l *member, s slot) {
	if !s.speaker.speaking {
		return
	}
	s.hearing = r.judge(l, s.speaker)
	if s.hearing != unheard {
		s.power = slotBonus * l.power(s.speaker, s.hearing)
		r.candidates = append(r.candidates, s)
	}
}

func (r *relay) judge(l, s *member) hearing {
	if l == s {
		return unheard
	}
	h := r.config.Rule.judge(l, s)
	return h.when(h != unheard && !l.hasMuted(s))
}

func (m *member) hears(speaker *member) bool {
	for i := range m.slots {
		if m.slots[i].speaker == speaker {
			return true
		}
	}
	return false
}

// power falls with the square of the distance. On the radio it does not, so the choice of speakers says
// nothing of where those out of sight are.
func (m *member) power(speaker *member, h hearing) float64 {
	const nearest = 1e-9
	if h == inPerson && m.placed && speaker.placed {
		return speaker.weight / max(m.squaredDistance(speaker), nearest)
	}
	return speaker.weight
}

// fillSlots gives a listener the best of the candidates that its bytes allow. The radio and those who are
// there in person take turns, so neither can shut out the other.
func (r *relay) fillSlots(l *member, now time.Time) {
	slices.SortFunc(r.candidates, func(a, b slot) int {
		return cmp.Or(cmp.Compare(b.hearing, a.hearing), cmp.Compare(b.power, a.power), cmp.Compare(a.speaker.number, b.speaker.number))
	})
	split := 0
	for split < len(r.candidates) && r.candidates[split].hearing == byRadio {
		split++
	}
	turn, other := r.candidates[:split], r.candidates[split:]
	left := l.measure(&r.config, now) - messagesCost
	for ; len(l.slots) < r.config.MaxSpeakers && len(turn)+len(other) > 0; turn, other = other, turn {
		if len(turn) == 0 {
			continue
		}
		s := turn[0]
		turn = turn[1:]
		if len(l.slots) == 0 {
			r.makeRoom(l, s, left, now)
		}
		if cost := speakerCost(s.speaker.bitrate); cost <= left {
			l.slots, left = append(l.slots, s), left-cost
		}
	}
	l.quick = left >= quickCost
}

// makeRoom lowers a speaker's bitrate to fit a listener's bytes a second. A listener who is hidden from a
// speaker nearby lowers none, since that would give it away.
func (r *relay) makeRoom(l *member, s slot, bytes int, now time.Time) {
	bitrate := bitrateFor(bytes)
	switch {
	case bitrate >= r.config.Bitrate:
	case bytes < speakerCost(r.config.MinBitrate):
		r.warnOfBudget(l)
	case s.hearing == byRadio || l.entity == nil || s.speaker.seesWhole(l):
		s.speaker.limitBitrate(max(bitrate, r.config.MinBitrate), now)
	}
}

// warnOfBudget says once that the game's own budget leaves no room for a speaker.
func (r *relay) warnOfBudget(l *member) {
	budget, least := l.peer.Session().Budget, int(math.Ceil(float64(messagesCost+speakerCost(r.config.MinBitrate))/budgetShare))
	if budget != 0 && budget < least && !r.warnedOfBudget {
		r.warnedOfBudget = true
		r.room.Server().Logger().Warn("reckon: a peer hears no voice, because its budget is too small", "budget", budget, "least", least)
	}
}

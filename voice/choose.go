package voice

import (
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
	low     bool    // the listener is sent its copy at the low bitrate

	told     voicewire.Description
	messages int // with its frames, since told changed
	sent     int // how many of its frames a quick pass has sent
}

// shortlist keeps the slots with the most power among those that it is given, the best first.
type shortlist struct {
	slots []slot
	size  int
	floor float64 // the power that another must exceed
}

func (l *shortlist) reset(size int) {
	clear(l.slots)
	l.slots, l.size, l.floor = l.slots[:0], size, -1
}

func (l *shortlist) add(s slot) {
	if s.power <= l.floor {
		return
	}
	l.slots = l.slots[:min(len(l.slots), l.size-1)]
	at := len(l.slots)
	for at > 0 && l.slots[at-1].power < s.power {
		at--
	}
	l.slots = slices.Insert(l.slots, at, s)
	if len(l.slots) == l.size {
		l.floor = l.slots[l.size-1].power
	}
}

// choose fills a listener's slots for this pass.
func (r *relay) choose(l *member, now time.Time) {
	r.radio.reset(r.config.MaxSpeakers)
	r.nearby.reset(r.config.MaxSpeakers)
	others := r.newcomers
	if !r.reconsider(l) || (r.passes+l.number)%scanEvery == 0 {
		others = r.speakers
	}
	r.scan(l, others)
	clear(l.slots)
	l.slots = l.slots[:0]
	if len(r.radio.slots)+len(r.nearby.slots) > 0 {
		r.fillSlots(l, now)
	}
}

// reconsider shortlists the speakers who had a slot, and reports whether the listener may still hear them all.
func (r *relay) reconsider(l *member) (all bool) {
	all = true
	for _, s := range l.slots {
		s.hearing = unheard
		if s.speaker.speaking {
			s.hearing = r.judge(l, s.speaker)
		}
		if s.hearing == unheard {
			all = false
			continue
		}
		s.power = slotBonus * l.power(s.speaker, s.hearing)
		r.listFor(s.hearing).add(s)
	}
	return all
}

// scan shortlists the best of some speakers, which are in falling order of weight. The rule is asked only about
// those who would get on a list, so in a crowd most cost one distance, or nothing.
func (r *relay) scan(l *member, speakers []*member) {
	rule := &r.config.Rule
	for _, s := range speakers {
		if !rule.byRadio || s.weight <= r.radio.floor {
			if !rule.inPerson {
				return
			}
			if l.power(s, inPerson) <= r.nearby.floor {
				continue
			}
		}
		if h := r.judge(l, s); h != unheard && !l.hears(s) {
			r.listFor(h).add(slot{speaker: s, hearing: h, power: l.power(s, h)})
		}
	}
}

func (r *relay) listFor(h hearing) *shortlist {
	if h == byRadio {
		return &r.radio
	}
	return &r.nearby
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

// fillSlots gives a listener as many of the shortlisted speakers as its bytes allow. The radio and those who are
// there in person take turns, so neither can shut out the other.
func (r *relay) fillSlots(l *member, now time.Time) {
	left, cost := l.measure(&r.config, now)-messagesCost, speakerCost(r.config.LowBitrate)
	if left < cost {
		r.warnOfBudget(l)
	}
	turn, other := r.radio.slots, r.nearby.slots
	for ; len(l.slots) < r.config.MaxSpeakers && left >= cost && len(turn)+len(other) > 0; turn, other = other, turn {
		if len(turn) > 0 {
			l.slots, turn, left = append(l.slots, turn[0]), turn[1:], left-cost
		}
	}
	l.chooseBitrates(&r.config, left)
}

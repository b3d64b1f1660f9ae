package voice

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/replica"
)

// Rule says which speakers a listener hears. A Rule is immutable, so any number of rooms can share one.
//
// [InSight], [Near] and [SameZone] need sight. They pass a speaker only if its entity is in the listener's
// scope, and is not just a marker. So they never give away a hidden player. Such a voice comes from the
// speaker's entity.
//
// The other rules need no sight. A voice that passes only by those is said to come over the radio. See
// Speaker.Radio.
type Rule struct {
	judge func(listener, speaker *member) hearing
	// The ways of hearing that judge can return.
	inPerson, byRadio bool
}

// hearing is how a listener hears a speaker.
type hearing uint8

const (
	unheard hearing = iota
	inPerson
	byRadio
)

func (h hearing) when(holds bool) hearing {
	if holds {
		return h
	}
	return unheard
}

// InSight passes the speakers whose entity the listener sees, so voice follows the game's scope rules.
func InSight() Rule {
	return Rule{inPerson: true, judge: func(l, s *member) hearing { return inPerson.when(l.seesWhole(s)) }}
}

// Near passes the speakers in sight whose entity is within radius of the listener's.
func Near(radius float64) Rule {
	if !(radius >= 0) {
		panic(fmt.Sprintf("reckon: voice.Near(%v): give a radius of at least 0", radius))
	}
	return Rule{inPerson: true, judge: func(l, s *member) hearing {
		return inPerson.when(l.placed && s.placed && l.squaredDistance(s) <= radius*radius && l.seesWhole(s))
	}}
}

// SameZone passes the speakers in sight whose entity is in the same zone as the listener's. See
// replica.Manager.SetZone. Two entities that are in no zone count as being in the same one.
func SameZone() Rule {
	return Rule{inPerson: true, judge: func(l, s *member) hearing {
		return inPerson.when(l.entity != nil && s.entity != nil && l.entity.FamilyZone() == s.entity.FamilyZone() && l.seesWhole(s))
	}}
}

// SameTeam passes the speakers who share a team with the listener, in sight or not: see Peer.SetTeams.
func SameTeam() Rule {
	return Rule{byRadio: true, judge: func(l, s *member) hearing {
		return byRadio.when(l.sharesTeam(s))
	}}
}

// Everyone passes every speaker in the room, in sight or not. It needs no entities, so it suits a lobby.
func Everyone() Rule {
	return Rule{byRadio: true, judge: func(_, _ *member) hearing { return byRadio }}
}

// Channel passes the speakers who have chosen the given channel with [Client.SetChannel], whether or not they
// are in sight. Any client can choose any channel, so put it in an [All] with a rule that says who may hear,
// such as [SameTeam].
func Channel(channel uint8) Rule {
	return Rule{byRadio: true, judge: func(_, s *member) hearing { return byRadio.when(s.channel == channel) }}
}

// Where passes the speakers for whom hears returns true, in sight or not. It is called on the room's
// goroutine, many times a second, and must not change the world. Put it last in an All, and it is asked only
// about those that the rules before it pass.
func Where(hears func(listener, speaker *replica.Peer) bool) Rule {
	if hears == nil {
		panic("reckon: voice.Where was given a nil function")
	}
	return Rule{byRadio: true, judge: func(l, s *member) hearing {
		return byRadio.when(hears((*replica.Peer)(l.peer), (*replica.Peer)(s.peer)))
	}}
}

// Any passes the speakers that at least one of the rules passes. If such a rule needs no sight, the voice
// comes over the radio.
func Any(rules ...Rule) Rule {
	rules = withDefaults(rules)
	return Rule{inPerson: slices.ContainsFunc(rules, passesInPerson), byRadio: slices.ContainsFunc(rules, passesByRadio), judge: func(l, s *member) (best hearing) {
		for i := 0; i < len(rules) && best != byRadio; i++ {
			best = max(best, rules[i].judge(l, s))
		}
		return best
	}}
}

// All passes the speakers that every one of the rules passes. If any of the rules needs sight, the voice
// comes from the speaker's entity and not over the radio.
func All(rules ...Rule) Rule {
	rules = withDefaults(rules)
	needsSight := slices.ContainsFunc(rules, func(r Rule) bool { return !r.byRadio })
	return Rule{inPerson: slices.ContainsFunc(rules, passesInPerson), byRadio: !needsSight, judge: func(l, s *member) hearing {
		worst := byRadio.when(len(rules) > 0)
		for i := 0; i < len(rules) && worst != unheard; i++ {
			worst = min(worst, rules[i].judge(l, s))
		}
		return worst
	}}
}

func passesInPerson(r Rule) bool { return r.inPerson }
func passesByRadio(r Rule) bool  { return r.byRadio }

func (r Rule) orDefault() Rule {
	if r.judge == nil {
		return InSight()
	}
	return r
}

func withDefaults(rules []Rule) (filled []Rule) {
	for _, r := range rules {
		filled = append(filled, r.orDefault())
	}
	return filled
}

package simulation

import (
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
)

// sight is what a client had drawn when it made an input.
type sight struct {
	serial int64
	drawn  float64
	newest int64
	now    float64 // the tick at which the client took the server to be
	epoch  *witness
	places []sighting
}

type sighting struct {
	trace *trace
	path  *path
	place entity.Vec3
	span  // the ticks that it may be of
}

// noteSight remembers the entities that are drawn with nothing lost or late, for checkRewind.
func (p *player) noteSight() {
	if p.stick.Serial%3 != 0 || p.release.snaps || len(p.copies) == 0 {
		return
	}
	seen := sight{serial: p.stick.Serial, drawn: p.client.Tick(), newest: p.lastFrame.newest, epoch: p.epoch}
	seen.now = seen.drawn + p.mirror().Clock.Lead
	for _, c := range p.copies {
		switch {
		case !c.exact:
		case c.species.smoothing != entity.Interpolate:
			seen.places = append(seen.places, sighting{c.trace, c.path, *c.pos, span{float64(seen.newest), float64(seen.newest)}})
		case p.client.Tick()+p.mirror().Clock.Spare < c.unsureUntil, c.catchingUp:
		case c.floor == c.ownTick || p.s.tick-p.hurriedAt > p.s.ticks(fading):
			seen.places = append(seen.places, sighting{c.trace, c.path, *c.pos, span{c.floor, c.ownTick}})
		}
	}
	p.sights = append(p.sights, seen)
}

// rewindLimit is how far beyond the round trip a client may claim to be behind.
const rewindLimit = 250 * time.Millisecond

// checkRewind follows an input on the server: Rewind must put entities where the client drew them.
func (p *player) checkRewind(in stick) {
	s, w := p.s, p.witness
	for ; len(p.sights) > 0 && p.sights[0].serial <= in.Serial; p.sights = p.sights[1:] {
		seen := p.sights[0]
		limit := s.inTicks(min(p.peer.Stats().RTT+rewindLimit, time.Second))
		if seen.serial != in.Serial || seen.epoch != w || len(seen.places) == 0 || float64(s.tick-1)-seen.drawn > limit {
			continue
		}
		p.peer.Rewind(func() {
			for _, at := range seen.places {
				p.checkRewound(&at, &seen)
			}
		})
	}
}

func (p *player) checkRewound(at *sighting, seen *sight) {
	s, w, tr, t, newest := p.s, p.witness, at.trace, at.trace.thing, seen.newest
	if t.gone || t.owner == p || !tr.inScope || tr.owed != nil || tr.ghost == nil || tr.path() != at.path {
		return
	}
	// A keyframe that waited or was sent again has changed the client's path, and the server keeps no
	// record of that.
	from := at.path.samples[at.path.index(at.from)].tick
	precision, rounding := rewindPrecision, 1e-6
	switch t.species.smoothing {
	case entity.Snap:
		precision = 0
	case entity.Extrapolate:
		// The server knows only to a tick or two which keyframes had arrived.
		if later := tr.fixAt(newest + 2); later == nil || later.straight < s.ticks(fading) {
			return
		}
		// The lead is rounded as well, and each of those keyframes has a velocity that comes of rounded places.
		precision, rounding = 2*precision, (s.inTicks(s.link.Latency)+4)*step
	default:
		if i := at.path.index(at.to); i+1 < len(at.path.samples) && at.path.samples[i+1].sentAt > newest && at.path.samples[i].moving {
			return // its next sample was late
		}
		if at.mayBeCatchingUp(s, seen.now-s.inTicks(p.peer.Stats().RTT/2)) {
			return
		}
	}
	if max(w.disturbedAt, at.path.restatedAt) >= from || from == at.path.samples[0].tick && from != tr.crossedAt {
		return
	}
	speed, _ := at.path.extremes(at.from-1, float64(s.tick))
	if off := t.pos.Dist(at.place); off > speed*precision+rounding && t.jumpedAt < from {
		s.fail("rewind: %v drew %s %v at %v from tick %.3f, and it is rewound to %v, which is %.4f away", p, t.species.name, t.id, at.place, at.from, *t.pos, off)
	}
	s.tally["positions rewound"]++
	s.tally["positions rewound that snap"] += one(t.species.smoothing == entity.Snap)
	s.tally["positions rewound that are extrapolated"] += one(t.species.smoothing == entity.Extrapolate)
	s.tally["positions rewound across a change of level or rate"] += one(max(tr.leveledAt, t.retunedAt) > max(from, tr.crossedAt))
}

// mayBeCatchingUp reports whether the entity would still be making up for a wait, had the keyframe that ended
// it come no sooner than packets usually do. No input says in which frame it came. usual is the tick of a
// packet that usually came at the time of the sighting.
func (at *sighting) mayBeCatchingUp(s *sim, usual float64) bool {
	span := s.inTicks(catchUpTime)
	return slices.ContainsFunc(at.path.entries, func(e entry) bool {
		since := usual - float64(e.tick)
		behind := at.to - since - float64(e.after)
		return e.endsWait && behind > 0 && since < span*math.Log1p(behind/((catchUpSpeed-1)*span))
	})
}

// rewindPrecision is the ticks to which an input tells when the client drew.
const rewindPrecision = 1.0 / 16

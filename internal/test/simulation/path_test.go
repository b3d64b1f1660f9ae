package simulation

import (
	"math"
	"reflect"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/motion"
)

// path is the places that the server has vouched for, in one visit of an entity to a player's scope.
// A place is vouched for by a keyframe, or by silence on a tick that is due. Each is checked against
// the truth as it is added, whatever the budget.
type path struct {
	samples []sample
	entries []entry

	key        motion.PathKey // the latest
	heldAt     int64          // the tick of the latest hold since then, or 0
	restatedAt int64          // when an enter was last sent again between samples, with a keyframe of its own
	vouched    int64          // the tick up to which key has given its samples
}

// sample is one vouched place.
type sample struct {
	tick      int64
	place     entity.Vec3
	tolerance float64
	speed     float64 // the greater of its keyframe's, and that from the sample before
	pace      motion.Pace
	sentAt    int64 // the tick of the packet that vouched for it
	keyed     bool  // that packet had a keyframe of the entity
	moving    bool
	abrupt    bool // it is reached faster than its keyframe says
	setsOff   bool // it ends a rest
	jumped    bool // it is the first after a teleport
}

// entry is a keyframe, a hold or a leave: what a client must have to know the path beyond a sample.
type entry struct {
	tick     int64 // of its packet
	after    int64 // the tick of that sample
	reaches  int64 // and of the last that it brings
	pace     motion.Pace
	isKey    bool
	endsWait bool // it is a keyframe that follows a hold, or a tick that had no room for one
}

var heldAtField, _ = reflect.TypeFor[motion.Path]().FieldByName("heldAt")

// latestHold returns the tick of a path's latest hold. A repeated hold shows nowhere else.
func latestHold(p *motion.Path) int64 {
	return reflect.ValueOf(p).Elem().Field(heldAtField.Index[0]).Int()
}

func (s *sim) placeOf(p motion.Point) entity.Vec3 {
	v := p.Scale(step)
	return s.upright(entity.Vec3{X: v[0], Y: v[1], Z: v[2]})
}

func (tr *trace) path() *path { return tr.paths[len(tr.paths)-1] }

func (p *path) last() *sample { return &p.samples[len(p.samples)-1] }

// followPath adds what this tick's packets vouch for.
func (w *witness) followPath(tr *trace) {
	s, p, key := w.s, tr.path(), tr.ghost.Path.Latest()
	sent := w.sent(s.tick)
	if key.SentAt == s.tick {
		w.addKeyframe(tr, key)
	}
	// An enter in a bulk implies a hold on the tick after it.
	if key.Until != 0 && latestHold(&tr.ghost.Path) >= s.tick && (p.heldAt == 0 || !w.inBulk(tr)) {
		s.tally["holds"]++
		w.stopPath(tr)
	}
	if sent == nil || sent.Partial {
		return
	}
	if p.heldAt == 0 {
		w.vouch(tr, s.tick, false)
	} else if p.heldAt <= sent.Acked && w.lostWhole(p.heldAt) && !w.inBulk(tr) {
		s.fail("drawn on the path: %v lost the hold of %v at tick %d, and is not told again", w.player, tr.thing.id, p.heldAt)
	}
}

// lostWhole reports whether the one packet of a tick was reported lost.
func (w *witness) lostWhole(tick int64) bool {
	i := slices.IndexFunc(w.packets, func(p packet) bool { return p.tick == tick })
	return i >= 0 && w.packets[i].givenUp && w.sent(tick).parts == 1
}

// inBulk reports whether the entity's hold is the one that an enter in a bulk implies.
func (w *witness) inBulk(tr *trace) bool { return tr.path().heldAt == tr.path().key.SentAt }

// stopPath follows a hold or a leave.
func (w *witness) stopPath(tr *trace) {
	s, p := w.s, tr.path()
	if p.heldAt == 0 {
		w.vouch(tr, w.vouchedBefore(s.tick), true)
	}
	p.heldAt = s.tick
	p.entries = append(p.entries, entry{tick: s.tick, after: p.last().tick, reaches: p.last().tick, pace: p.key.Style.Pace})
}

func (w *witness) addKeyframe(tr *trace, key *motion.PathKey) {
	s, p := w.s, tr.path()
	e := entry{tick: s.tick, after: key.Tick, pace: key.Style.Pace, isKey: true}
	e.endsWait = p.heldAt != 0 || w.sent(s.tick) != nil && w.sent(s.tick).Withheld
	if len(p.samples) > 0 && key.Tick > p.key.Tick {
		if p.heldAt == 0 {
			w.vouch(tr, w.vouchedBefore(key.Tick), true)
		}
		if p.last().tick >= key.Tick {
			s.fail("drawn on the path: %v was told that %v was on course at tick %d, and then of a keyframe of tick %d", w.player, tr.thing.id, p.last().tick, key.Tick)
		}
		// Nobody is told of a change of pace while an entity rests, so the new one says when it set off.
		if rest := *p.last(); !rest.moving {
			rest.tick, rest.speed, rest.jumped = key.Style.Pace.Last(min(p.vouched, key.Tick-1)), 0, false
			rest.sentAt, rest.keyed, rest.setsOff, rest.abrupt = s.tick, true, true, false
			if rest.tick > p.last().tick {
				p.samples = append(p.samples, rest)
			}
		}
	}
	if len(p.samples) > 0 {
		e.after = p.last().tick
	}
	if key.Tick > p.key.Tick {
		jumped := key.JumpTick > p.key.Tick
		if len(p.samples) > 0 && !tr.levelAt(key.Tick).sampled && tr.leveledAt < key.Tick {
			p.restatedAt = s.tick
		}
		p.key, p.vouched = *key, key.Tick
		w.addSample(tr, key.Tick, true, jumped)
		if key.Tick < s.tick {
			s.tally["keyframes that waited"]++
		}
	}
	w.outOfTurn = w.outOfTurn || !key.Implied || key.Tick < s.tick
	p.key, p.heldAt = *key, 0
	w.vouch(tr, s.tick, true)
	e.reaches = p.last().tick
	p.entries = append(p.entries, e)
}

// vouch adds the samples that the latest keyframe gives up to a tick.
func (w *witness) vouch(tr *trace, until int64, keyed bool) {
	p := tr.path()
	for ; p.vouched < until; p.vouched++ {
		switch tick := p.vouched + 1; {
		case p.key.Moving() && p.key.Style.Pace.Due(tick):
			w.addSample(tr, tick, keyed, false)
		case !p.key.Moving() && tr.levelAt(tick).sampled:
			w.checkSample(tr, tick, p.last().place)
		}
	}
}

func (w *witness) addSample(tr *trace, tick int64, keyed, jumped bool) {
	s, p := w.s, tr.path()
	velocity := p.key.Vel.Scale(step / 16)
	v := sample{
		tick: tick, place: s.placeOf(p.key.At(tick)), speed: entity.Vec3{X: velocity[0], Y: velocity[1], Z: velocity[2]}.Len(),
		pace: p.key.Style.Pace, sentAt: s.tick, keyed: keyed, moving: p.key.Moving(), jumped: jumped,
	}
	if len(p.samples) > 0 && !jumped {
		speed := v.place.Dist(p.last().place) / float64(tick-p.last().tick)
		v.speed, v.abrupt = max(v.speed, speed), speed > 1.5*v.speed
	}
	v.tolerance = w.checkSample(tr, tick, v.place)
	p.samples = append(p.samples, v)
}

// checkSample holds a vouched place to the truth, and returns the tolerance that applied.
func (w *witness) checkSample(tr *trace, tick int64, place entity.Vec3) float64 {
	s, t, level := w.s, tr.thing, tr.levelAt(tick)
	if !level.inScope {
		s.fail("drawn on the path: %v is told that %v is on course at tick %d, when it was out of scope", w.player, t.id, tick)
	}
	tolerance := level.vouches
	if tr.enteredAt == s.tick || tr.leveledAt > tick && tr.path().key.SentAt == s.tick {
		// An entity that has waited may be sent the earlier keyframe of a level that it has since joined.
		tolerance = max(tolerance, tr.levelAt(s.tick).vouches)
	}
	if !near(place, level.truth, tolerance) {
		s.fail("drawn on the path: %v is told that %s %v was at %v at tick %d, which is %.4f from %v, past %v (level %d, keyframe %+v)",
			w.player, t.species.name, t.id, place, tick, place.Dist(level.truth), level.truth, tolerance, level.index, tr.path().key)
	}
	s.samples++
	return tolerance
}

// index returns the last sample at or before a tick, or else the first.
func (p *path) index(tick float64) int {
	low, high := 0, len(p.samples)
	for low < high {
		if middle := (low + high) / 2; float64(p.samples[middle].tick) <= tick {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return max(low-1, 0)
}

// at returns the place at a tick on the line that starts at a sample. The entity waits before a teleport.
func (p *path) at(i int, tick float64) entity.Vec3 {
	a := &p.samples[i]
	if i+1 == len(p.samples) || p.samples[i+1].jumped {
		return a.place
	}
	b := &p.samples[i+1]
	share := (tick - float64(a.tick)) / float64(b.tick-a.tick)
	return a.place.Add(b.place.Sub(a.place).Scale(min(max(share, 0), 1)))
}

// distance returns how far a place is from the part of the path between two ticks.
func (p *path) distance(place entity.Vec3, from, to float64) float64 {
	least := math.Inf(1)
	for i := p.index(to); i >= p.index(from) && least > 0; i-- {
		start := p.at(i, from)
		line, off := p.at(i, to).Sub(start), place.Sub(start)
		if length := dot(line, line); length > 0 {
			off = off.Sub(line.Scale(min(max(dot(off, line)/length, 0), 1)))
		}
		least = min(least, off.Len())
	}
	return least
}

func dot(a, b entity.Vec3) float64 { return a.X*b.X + a.Y*b.Y + a.Z*b.Z }

// extremes returns the greatest speed and tolerance of the samples around a span of ticks.
func (p *path) extremes(from, to float64) (speed, tolerance float64) {
	for _, v := range p.samples[p.index(from):min(p.index(to)+2, len(p.samples))] {
		speed, tolerance = max(speed, v.speed), max(tolerance, v.tolerance)
	}
	return speed, tolerance
}

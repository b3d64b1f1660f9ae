package simulation

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	// recovery is the ticks without loss after which a client's paths must be whole again.
	recovery = 2 * tickRate
	// wariness is the further ticks for which a client that smooths may take a sudden move for a lost
	// keyframe, and blend it in.
	wariness = 10 * tickRate
)

// replicated is a real client's copy of an entity.
type replicated struct {
	parts
	id       netid.ID
	species  *species
	trace    *trace
	last     skills
	reported bool // OnEnter or OnChange was called in this frame
	ownedAt  int64
}

func (p *player) enteredRoom(string) {
	if len(p.copies) > 0 {
		p.s.fail("lifecycle: %v entered a room, and still holds %v", p, p.copies[0].id)
	}
	p.stay = p.next
}

func (p *player) entered(id netid.ID, of *species, value parts) {
	tr := p.stay.traces[id]
	if tr == nil || p.byID[id] != nil || tr.thing.species != of {
		p.s.fail("lifecycle: %s %v entered %v twice, unsent or as another type", of.name, id, p)
	}
	c := &replicated{parts: value, id: id, species: of, trace: tr, reported: true}
	p.copies, p.byID[id], tr.entered = append(p.copies, c), c, true
	p.checkSkills(c)
}

func (p *player) changed(id netid.ID) {
	c := p.byID[id]
	if c == nil {
		p.s.fail("lifecycle: %v changed on %v, which does not hold it", id, p)
	}
	c.reported = true
	p.checkSkills(c)
}

func (p *player) exited(id netid.ID, why entity.Exit) {
	c := p.byID[id]
	if c == nil {
		p.s.fail("lifecycle: %v exited %v, which does not hold it", id, p)
	}
	delete(p.byID, id)
	p.copies = slices.DeleteFunc(p.copies, func(other *replicated) bool { return other == c })
	if p.stay != p.next {
		return // the stay is over
	}
	// Visits that look alike cannot be told apart, so this is the first that could have ended so.
	tr := c.trace
	visit := tr.states[tr.read].visit
	for visit < len(tr.exits) && tr.exits[visit] != why {
		visit++
	}
	if visit == len(tr.exits) {
		p.s.fail("lifecycle: %v exited %v as %v, and its visits from number %d ended as %v", id, p, why, tr.states[tr.read].visit, tr.exits)
	}
	for tr.read < len(tr.states) && tr.states[tr.read].visit <= visit {
		tr.read++
	}
}

func (p *player) heard(from replica.From, serial int) {
	e, sent := p.stay.events[serial]
	if !sent || e.surfaced || e.about != from.Entity {
		p.s.fail("event %d surfaced on %v twice, unsent or about the wrong entity", serial, p)
	}
	if tr := p.stay.traces[e.about]; !tr.entered && p.has(tr.thing.species) {
		p.s.fail("event %d surfaced on %v before its entity %v entered", serial, p, e.about)
	}
	e.surfaced = true
	p.stay.events[serial] = e
	p.s.tally["events surfaced"]++
}

func (p *player) has(s *species) bool {
	_, ok := p.release.types[s]
	return ok
}

func (p *player) checkCopies() {
	held := 0
	for _, t := range p.release.types {
		held += t.count(p.client)
	}
	if held != len(p.copies) {
		p.s.fail("lifecycle: %v holds %d entities, and the callbacks told of %d", p, held, len(p.copies))
	}
	if len(p.copies) == 0 {
		return
	}
	span := int64(recovery)
	if !p.release.snaps {
		span += wariness
	}
	intact := p.stay.intact(span)
	for _, c := range p.copies {
		p.checkSkills(c)
		if c.reported = false; c.pos != nil && intact {
			p.checkPosition(c)
		}
	}
}

// matches compares a copy with skills from the server, as far as the client's release has them.
func (c *replicated) matches(got *skills, want skills) bool {
	if c.links == nil {
		want.Links = Links{}
	}
	return got.same(&want)
}

// checkSkills demands a state that the server sent, and none from before the last that was shown.
func (p *player) checkSkills(c *replicated) {
	s, tr, got := p.s, c.trace, skillsOf(c.parts, p.client.Owns(c.id))
	if got.mine {
		c.ownedAt = s.tick
	}
	for before := tr.read; ; tr.read++ {
		if tr.read >= len(tr.states) {
			s.fail("whole states: %v shows %s %v as\n%v, which was not sent since state %d of %d; it last showed\n%v", p, c.species.name, c.id, &got, before, len(tr.states), &c.last)
		}
		want := tr.states[tr.read].skills
		if got.mine {
			got.Note = want.Note // the owner's own, which it may have from a grant or from the game
		}
		if c.matches(&got, want) && (got.Slow == want.Slow || c.ball != nil && got.Slow <= tr.thing.core.Slow) {
			break
		}
	}
	if !c.reported && !got.same(&c.last) {
		s.fail("lifecycle: %v changed on %v with no callback, from\n%v to\n%v", c.id, p, &c.last, &got)
	}
	c.last = got
	s.tally["states shown"]++
}

func (w *witness) packet(seq uint64) *packet {
	if i, found := slices.BinarySearchFunc(w.packets, seq, func(p packet, seq uint64) int { return cmp.Compare(p.seq, seq) }); found {
		return &w.packets[i]
	}
	return nil
}

func (w *witness) received(seq uint64) {
	if p := w.packet(seq); p != nil {
		p.received, w.newest = true, max(w.newest, p.tick)
	}
}

// intact reports whether, for some ticks up to the newest tick that the client has heard of, it has
// had every packet and there was budget to spare.
func (w *witness) intact(ticks int64) bool {
	from := w.newest - ticks
	for _, p := range slices.Backward(w.packets) {
		if p.tick < from {
			break
		}
		if p.tick <= w.newest && (!p.received || p.givenUp) {
			return false
		}
	}
	i, _ := slices.BinarySearch(w.shortAt, from)
	return i == len(w.shortAt) || w.shortAt[i] > w.newest
}

func (tr *trace) fixAt(tick int64) *fix {
	if i, found := slices.BinarySearchFunc(tr.fixes, tick, func(f fix, tick int64) int { return cmp.Compare(f.tick, tick) }); found {
		return &tr.fixes[i]
	}
	return nil
}

// checkPosition holds what a client draws to the server's position at the tick drawn.
func (p *player) checkPosition(c *replicated) {
	s, w := p.s, p.stay
	if c.species == heroes && p.predicts && s.tick-c.ownedAt < recovery && c.ownedAt != 0 {
		return // it is, or lately was, ahead of the server
	}
	var truth entity.Vec3
	var tolerance float64
	drawn := p.client.Tick()
	if p.release.snaps {
		f := c.trace.fixAt(w.newest)
		if f == nil || c.ball != nil && drawn > float64(w.newest) {
			return
		}
		truth, tolerance = f.truth, f.tolerance
		s.tally["positions snapped"]++
	} else {
		// Between two due ticks, a straight line. A short delay leaves corrections to be blended in.
		a, b := c.trace.fixAt(int64(drawn)), c.trace.fixAt(int64(drawn)+1)
		if a == nil || b == nil || b.jumped || b.tick > w.newest || p.delay != longDelay || c.species.smoothing != entity.Interpolate || c.ball != nil {
			return
		}
		truth, tolerance = a.truth.Add(b.truth.Sub(a.truth).Scale(drawn-math.Floor(drawn))), max(a.tolerance, b.tolerance)
		s.tally["positions interpolated"]++
	}
	if !near(*c.pos, truth, tolerance) {
		s.fail("bounded error: %v draws %s %v at %v, which is %.4f from %v, past %v (drawn %.2f, newest %d, snaps %v)",
			p, c.species.name, c.id, *c.pos, c.pos.Dist(truth), truth, tolerance, drawn, w.newest, p.release.snaps)
	}
}

// difference says how the client differs from the server at rest, or is empty.
func (p *player) difference() string {
	w := p.witness
	if p.room == nil || !p.peer.Connected() || p.stay != w || !p.client.Synced() {
		return "is not joined and synced"
	}
	held := 0
	for _, tr := range w.active {
		t, c := tr.thing, p.byID[tr.thing.id]
		if !tr.inScope || !p.has(t.species) {
			continue
		}
		if held++; c == nil {
			return fmt.Sprintf("lacks %s %v", t.species.name, t.id)
		}
		truth := skillsOf(t.parts, false)
		truth.Born = t.history[0].Born
		got, want := skillsOf(c.parts, p.client.Owns(t.id)), w.view(t, &truth)
		switch {
		case !c.matches(&got, want) || got.Slow != want.Slow:
			return fmt.Sprintf("has %s %v as\n%v in place of\n%v", t.species.name, t.id, &got, &want)
		case t.pos != nil && !near(*c.pos, *t.pos, 0):
			return fmt.Sprintf("has %s %v at %v in place of %v", t.species.name, t.id, *c.pos, *t.pos)
		case t.ball != nil && (c.ball.Fuel != t.ball.Fuel || c.ball.Vel != t.ball.Vel):
			return fmt.Sprintf("has ball %v with fuel %d in place of %d", t.id, c.ball.Fuel, t.ball.Fuel)
		}
	}
	if held != len(p.copies) {
		return fmt.Sprintf("holds %d entities in place of %d", len(p.copies), held)
	}
	for serial, e := range w.events {
		if !e.surfaced && e.visit == len(w.traces[e.about].exits) {
			return fmt.Sprintf("has not heard event %d, about %v", serial, e.about)
		}
	}
	return ""
}

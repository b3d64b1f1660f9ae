package simulation

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// The weights by which a short budget is shared, beside an entity's priority.
const (
	nearOverFar    = 8
	ownedOverOther = 8
)

func (tr *trace) shown() parts { return tr.ghost.Value.(body).parts() }

// view returns what the player may know, at this tick, of some true fields. It is valid until the
// next call.
func (w *witness) view(t *thing, truth *fields) fields {
	v := *truth
	if v.mine = t.owner == w.player; !v.mine {
		v.Secret = 0
	}
	if t.team == "" || !slices.Contains(w.player.teams, t.team) {
		v.Plan = 0
	}
	visible := func(id netid.ID) netid.ID {
		if tr := w.traces[id]; tr != nil && tr.inScope {
			return id
		}
		return netid.None
	}
	if t.links == nil {
		return v
	}
	w.allies = w.allies[:0]
	for _, id := range v.Allies {
		w.allies = append(w.allies, visible(id))
	}
	v.Target, v.Allies = visible(v.Target), w.allies
	return v
}

// checkEnter demands the present position, whatever the rate and the budget.
func (w *witness) checkEnter(tr *trace) {
	t := tr.thing
	if t.pos == nil {
		return
	}
	place := *tr.shown().pos
	if t.tracked() {
		place = w.s.placeOf(tr.ghost.Path.Latest().At(w.s.tick))
	}
	if !near(place, *t.pos, tr.levelAt(w.s.tick).vouches) {
		w.s.fail("secrecy: %v entered %v at %v, and is at %v", t.id, w.player, place, *t.pos)
	}
}

// checkSecrecy looks for keyframes from outside the entity's time in scope.
func (w *witness) checkSecrecy(tr *trace) {
	path := &tr.ghost.Path
	if path.Empty() {
		return
	}
	first, _ := path.Around(0)
	if tr.inScope && tr.owed == nil && first.Tick < tr.crossedAt || !tr.inScope && path.Latest().Tick >= tr.crossedAt {
		w.s.fail("secrecy: %v has keyframes %d to %d of %v, which crossed its scope at %d", w.player, first.Tick, path.Latest().Tick, tr.thing.id, tr.crossedAt)
	}
}

// checkFields demands that each new state is the whole truth, as far as the player may see it, of
// this tick.
func (w *witness) checkFields(tr *trace) {
	s, t := w.s, tr.thing
	now := state{fields: fieldsOf(tr.shown(), tr.ghost.Mine), visit: len(tr.exits)}
	if last := len(tr.states) - 1; last >= 0 && tr.states[last].visit == now.visit && tr.states[last].same(&now.fields) && tr.states[last].Slow == now.Slow {
		return
	}
	if want := w.view(t, &t.offered); !now.same(&want) || now.Slow > t.core.Slow {
		s.fail("whole states or secrecy: %v was sent %s %v as\n%v, and should see\n%v", w.player, t.species.name, t.id, now.fields, want)
	}
	w.checkNothingWiped(tr, &now)
	w.count(tr, &now)
	tr.states, tr.changedAt = append(tr.states, now), s.tick
}

// count notes what kind of change a new state is.
func (w *witness) count(tr *trace, now *state) {
	tally := w.s.tally
	if tally["states sent"]++; len(tr.states) == 0 {
		return
	}
	last := &tr.states[len(tr.states)-1]
	switch {
	case last.visit != now.visit:
		tally["returns to scope"]++
	case last.mine != now.mine:
		tally["owner changes sent"]++
	case !last.sameCollections(&now.fields):
		tally["collection changes sent"]++
	}
}

// checkPromises holds an entity in scope to its rate and its tolerance.
func (w *witness) checkPromises(tr *trace, spare bool) {
	s, p, t := w.s, w.player, tr.thing
	if tr.ghost == nil || tr.owed != nil {
		tr.fallBehind(s.tick)
		return
	}
	level := tr.levelAt(s.tick)
	if !level.sampled && (t.shoutedAt == s.tick || tr.leveledAt == s.tick || tr.changedAt == s.tick || w.s.on[rights]) ||
		level.sampled && level.index > world.LastSmoothStep && !level.fields.Due(s.tick) {
		tr.offPaceAt = s.tick
	}
	if len(t.core.Blob) >= leastLarge && len(w.ticks) > 0 && max(tr.changedAt, w.disturbedAt) > w.ticks[len(w.ticks)-1].Acked {
		tr.behindSince, tr.largeWaitedAt = 0, s.tick
		return // a large value waits for the fate of an enter, which each change or loss repeats until one has arrived
	}
	got, want := &tr.states[len(tr.states)-1], w.view(t, &t.offered)
	isDue, mayBeDue, tolerance := t.promise(level), level.sampled || t.ball != nil, level.tolerance
	current, fieldsDue := got.same(&want), isDue && (level.fields.Due(s.tick) || t.jumpedAt == s.tick)
	if current || tr.changedAt == s.tick {
		tr.behindSince = 0
	} else if fieldsDue {
		tr.fallBehind(s.tick)
	}
	if !spare {
		return
	}
	shouted := t.shoutedAt == s.tick && t.ball == nil
	if shouted && !current {
		s.fail("events: %v was sent one about %v, and has\n%v in place of\n%v", p, t.id, got.fields, want)
	}
	// Nothing but an event, a repair, a change of level or one of rights may come between due ticks.
	// Fields that have had to wait go as soon as they can.
	if !mayBeDue && !shouted && tr.largeWaitedAt < s.tick-1 && tr.changedAt == s.tick && tr.enteredAt < s.tick && s.tick-w.troubledAt > s.ticks(recovery) && w.undisturbed(tr) {
		s.fail("rate: %v was sent %v between its due ticks", p, t.id)
	}
	if got.mine != want.mine || !want.mine && got.Secret != 0 {
		s.fail("secrecy: %v has not heard of the new owner of %v", p, t.id)
	}
	if !isDue {
		return
	}
	if fieldsDue && (!current || got.Slow < t.slow) {
		s.fail("rate: %s %v is due, and %v has\n%v in place of\n%v", t.species.name, t.id, p, got.fields, want)
	}
	if t.pos == nil {
		return
	}
	if t.tracked() && tr.path().heldAt != 0 && !w.postponed(s.tick) {
		s.fail("drawn on the path: with budget to spare, %v still has %v on hold since tick %d", p, t.id, tr.path().heldAt)
	}
	if at := *tr.shown().pos; !near(at, *t.pos, tolerance) {
		s.fail("bounded error: %v was sent %s %v at %v, which is %.4f from %v, past %v", p, t.species.name, t.id, at, at.Dist(*t.pos), *t.pos, tolerance)
	}
	// The server looks only at the model, so a client that differs from it may stray unnoticed.
	if t.tracked() && !w.postponed(s.tick) && !near(*tr.shown().pos, level.model, 0) {
		s.fail("bounded error: %v has %s %v at %v, and its level %d has it at %v", p, t.species.name, t.id, *tr.shown().pos, level.index, level.model)
	}
	s.positionsSent++
	tr.addFix(fix{tick: s.tick, truth: *t.pos, tolerance: tolerance, jumped: t.jumpedAt == s.tick})
}

// undisturbed reports whether an entity has kept its level, and the player its view of the entity.
func (w *witness) undisturbed(tr *trace) bool {
	return w.s.tick-tr.leveledAt > w.s.ticks(packetWait)*int64(one(w.pressedAt != 0)) && !w.s.on[rights] && (tr.thing.links == nil || w.crossedAt < w.s.tick)
}

func (tr *trace) fallBehind(tick int64) {
	if tr.behindSince == 0 {
		tr.behindSince = tick
	}
}

// maxWait is for how long keyframes that are in turn may keep all waiting updates from being sent, and
// updates all waiting enters.
const maxWait = time.Second

// The two queues in which an entity can wait.
const (
	updates = iota
	enters
)

// checkStarvation demands the facts from which the bound on waiting follows. A budget that holds a
// packet is used. Each queue is served at least once in maxWait. No entity goes before one that has
// waited longer by weight, unless that one has yet to enter and it does not.
func (w *witness) checkStarvation() {
	s := w.s
	var neediest [2]*trace
	var claims [2]float64
	for _, tr := range w.active {
		if w.bulks > 0 {
			tr.behindSince = 0 // a large value waits for the transport, not for the schedule
		}
		if tr.behindSince == 0 {
			continue
		}
		queue, waited := one(tr.ghost == nil || tr.owed != nil), s.tick-tr.behindSince+1
		if c := tr.thing.priority * float64(waited) / nearOverFar; c > claims[queue] {
			neediest[queue], claims[queue] = tr, c
		}
	}
	served := w.outOfTurn
	for _, tr := range w.active {
		if tr.changedAt != s.tick || tr.ghost == nil && tr.crossedAt != s.tick {
			continue
		}
		if tr.ghost != nil && tr.owed == nil {
			served = true
			w.checkTurn(tr, neediest[updates], claims[updates])
			if tr.enteredAt == s.tick && tr.thing.owner != w.player {
				w.checkTurn(tr, neediest[enters], claims[enters])
				w.servedAt[enters] = s.tick
			}
		}
		tr.servedAt = s.tick
	}
	if served {
		w.servedAt[updates] = s.tick
	}
	w.waiting = neediest != [2]*trace{} || slices.ContainsFunc(w.active, (*trace).isHeld)
	w.unusedFor++
	if !w.waiting || w.spent > 0 || w.bulks > 0 || w.allowance < transport.MaxState {
		w.unusedFor = 0
	}
	for queue, tr := range neediest {
		switch {
		case tr == nil, w.servedAt[queue] == 0:
			w.servedAt[queue] = s.tick
		case w.allowance < transport.MaxState || w.postponed(s.tick) && w.unusedFor <= s.ticks(packetWait):
		case w.spent == 0:
			s.fail("starvation: %v waits for %v, and none of a budget of %d is used", w.player, tr.thing.id, w.allowance)
		case s.tally[string(large)] > 0 && claims[queue] < w.ownedClaim():
			// An entity of its own has the better claim and goes first, and then a full packet does not fit.
		case s.tick-w.servedAt[queue] > s.ticks(maxWait)+1 && !served && w.spent < transport.MaxState/2:
			s.fail("starvation: %v has waited for %v since tick %d, and its queue was last served at tick %d", w.player, tr.thing.id, tr.behindSince, w.servedAt[queue])
		}
	}
}

// ownedClaim returns the greatest claim among the player's own entities that may have been served from the queue
// in this tick. The witness cannot tell that of a hero's pose, nor of a keyframe with an implied velocity.
func (w *witness) ownedClaim() (claim float64) {
	for _, tr := range w.active {
		keyed := tr.ghost != nil && !tr.ghost.Path.Empty() && tr.ghost.Path.Latest().SentAt == w.s.tick
		if t := tr.thing; t.owner == w.player && (t.species == heroes || keyed) {
			claim = max(claim, t.priority*ownedOverOther)
		}
	}
	return claim
}

func (tr *trace) isHeld() bool { return tr.ghost != nil && tr.path().heldAt != 0 }

// checkTurn demands that an entity that was sent has as good a claim as one that still waits.
func (w *witness) checkTurn(tr, waiting *trace, claim float64) {
	if waiting == nil {
		return
	}
	s, weight := w.s, tr.thing.priority
	if tr.thing.owner == w.player {
		weight *= ownedOverOther
	}
	s.tally["choices under a short budget"]++
	if waited := s.tick - max(tr.servedAt, tr.crossedAt) + 1; weight*float64(waited) < claim*.999 {
		s.fail("starvation: %v was sent %v after %d ticks, while %v has waited since tick %d", w.player, tr.thing.id, waited, waiting.thing.id, waiting.behindSince)
	}
}

package interest

import (
	"slices"

	"github.com/reckon/reckon/netid"
)

// The game's predicates are asked on every tick. Between the full checks of a scope, it is enough to ask again what
// the last one asked: while the answers stand, so does the scope.

// unsteadyTicks is for how many ticks after an answer has changed the scope is checked in full. A predicate whose
// answers keep changing is then seldom asked twice in one tick.
const unsteadyTicks = 6

// asker remembers what one view has asked the game.
type asker struct {
	predicates []func(netid.ID) bool
	questions  []question
	listening  bool   // questions are being remembered
	askedAt    uint64 // Index.changes, when all were last asked
	unsteady   int    // ticks to go
}

type question struct {
	number    int32
	predicate int32
	answer    bool
}

func (a *asker) adopt(r *Rule) {
	r.asker, r.predicate = a, int32(len(a.predicates))
	a.predicates = append(a.predicates, r.visible)
}

// Listen has the view remember what it asks the game, until the next StopListening. If afresh is set, it first
// forgets what it has asked so far.
func (v *View) Listen(afresh bool) {
	if a := v.asker; a != nil {
		a.listening = true
		if afresh {
			a.questions = a.questions[:0]
		}
	}
}

// StopListening ends Listen.
func (v *View) StopListening(x *Index) {
	if a := v.asker; a != nil {
		a.listening, a.askedAt = false, x.changes
	}
}

// AnswersStand reports whether the game still gives the answers that the view remembers. It must be called on
// every tick without a full check. It asks nothing about an entity that has gone or has been described anew.
func (v *View) AnswersStand(x *Index) bool {
	a := v.asker
	if a.unsteady > 0 {
		a.unsteady--
		return false
	}
	if a.askedAt != x.changes && !a.dropGone(x) {
		return false
	}
	labels := x.labels
	for i := range a.questions {
		if q := &a.questions[i]; a.predicates[q.predicate](labels[q.number].id) != q.answer {
			a.unsteady = unsteadyTicks
			return false
		}
	}
	return true
}

// dropGone forgets the questions about entities that have gone. It reports false if another has changed.
func (a *asker) dropGone(x *Index) (unchanged bool) {
	unchanged = true
	a.questions = slices.DeleteFunc(a.questions, func(q question) bool {
		l := &x.labels[q.number]
		if l.changedAt <= a.askedAt {
			return false
		}
		unchanged = unchanged && l.id == netid.None
		return true
	})
	a.askedAt = x.changes
	return unchanged
}

// ask calls the predicate of a Where.
func (r *Rule) ask(number int32, id netid.ID) bool {
	answer := r.visible(id)
	if a := r.asker; a.listening {
		a.questions = append(a.questions, question{number, r.predicate, answer})
	}
	return answer
}

// keepVisible is keep for a Where.
func (r *Rule) keepVisible(labels []label, candidates []int32) (count int) {
	a, from := r.asker, len(r.asker.questions)
	a.questions = slices.Grow(a.questions, len(candidates))
	asked := a.questions[from : from+len(candidates)]
	for i, n := range candidates {
		asked[i] = question{n, r.predicate, r.visible(labels[n].id)}
	}
	for _, q := range asked {
		candidates[count] = q.number
		count += toInt(q.answer)
	}
	if a.listening {
		a.questions = a.questions[:from+len(asked)]
	}
	return count
}

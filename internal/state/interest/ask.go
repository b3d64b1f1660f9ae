package interest

import (
	"slices"

	"github.com/reckon/reckon/internal/workers/prefetch"
	"github.com/reckon/reckon/netid"
)

// The game's predicates are asked on every tick. Between the full checks of a scope, it is enough to ask again what
// the last one asked: while the answers stand, so does the scope.

// unsteadyTicks is for how many ticks after an answer has changed again the scope is checked in full. A predicate
// whose answers keep changing is then seldom asked twice in one tick.
const unsteadyTicks = 6

// asker remembers what one view has asked the game.
type asker struct {
	predicates []predicate
	listening  bool   // questions are being remembered
	askedAt    uint64 // Index.changes, when all were last asked
	steady     int    // the ticks for which the answers have stood
	unsteady   int    // the ticks to go of unsteadyTicks
}

// predicate is one Where of a view.
type predicate struct {
	visible   func(netid.ID) bool
	questions []question
}

// question is the number of an entity, above the answer.
type question uint32

func newQuestion(number int32, answer bool) question {
	return question(number)<<1 | question(toInt(answer))
}

func (q question) number() uint32 { return uint32(q >> 1) }
func (q question) answer() bool   { return q&1 != 0 }

func (a *asker) adopt(r *Rule) {
	r.asker, r.predicate = a, int32(len(a.predicates))
	a.predicates = append(a.predicates, predicate{visible: r.visible})
}

// Listen has the view remember what it asks the game, until the next StopListening. If afresh is set, it first
// forgets what it has asked so far.
func (v *View) Listen(afresh bool) {
	if a := v.asker; a != nil {
		a.listening = true
		for i := 0; afresh && i < len(a.predicates); i++ {
			a.predicates[i].questions = a.predicates[i].questions[:0]
		}
	}
}

// StopListening ends Listen.
func (v *View) StopListening(x *Index) {
	if a := v.asker; a != nil {
		a.listening, a.askedAt = false, x.changes
	}
}

// PrefetchQuestions prefetches what AnswersStand reads.
func (v *View) PrefetchQuestions() {
	if v.Asks {
		for i := range v.asker.predicates {
			prefetch.Slice(v.asker.predicates[i].questions)
		}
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
	for i := range a.predicates {
		if a.askedAt != x.changes && !a.predicates[i].dropGone(x, a.askedAt) {
			return false
		}
	}
	a.askedAt = x.changes
	for i := range a.predicates {
		if !a.predicates[i].stands(x.ids) {
			a.steady, a.unsteady = 0, unsteadyTicks*toInt(a.steady < unsteadyTicks)
			return false
		}
	}
	a.steady++
	return true
}

func (p *predicate) stands(ids []netid.ID) bool {
	visible := p.visible
	for _, q := range p.questions {
		if visible(ids[q.number()]) != q.answer() {
			return false
		}
	}
	return true
}

// dropGone forgets the questions about entities that have gone since they were asked. It reports false if
// another has changed.
func (p *predicate) dropGone(x *Index, askedAt uint64) (unchanged bool) {
	unchanged = true
	changedAt := x.changedAt
	p.questions = slices.DeleteFunc(p.questions, func(q question) bool {
		if changedAt[q.number()] <= askedAt {
			return false
		}
		unchanged = unchanged && x.ids[q.number()] == netid.None
		return true
	})
	return unchanged
}

// ask calls the predicate of a Where.
func (r *Rule) ask(number int32, id netid.ID) bool {
	answer := r.visible(id)
	if p := &r.asker.predicates[r.predicate]; r.asker.listening {
		p.questions = append(p.questions, newQuestion(number, answer))
	}
	return answer
}

// keepVisible is keep for a Where.
func (r *Rule) keepVisible(ids []netid.ID, candidates []int32) (count int) {
	p, visible := &r.asker.predicates[r.predicate], r.visible
	from := len(p.questions)
	p.questions = slices.Grow(p.questions, len(candidates))
	asked := p.questions[from : from+len(candidates)]
	for i, n := range candidates {
		asked[i] = newQuestion(n, visible(ids[n]))
	}
	for _, q := range asked {
		candidates[count] = int32(q.number())
		count += toInt(q.answer())
	}
	if r.asker.listening {
		p.questions = p.questions[:from+len(asked)]
	}
	return count
}

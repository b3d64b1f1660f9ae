package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
)

const requestTimeout = 4 * time.Second

// directory has one game.
type directory struct {
	sim       *sim
	record    *rendezvous.Game
	store     int // counts the times that it has forgotten the record
	downUntil time.Time
	// Until then, requests and replies are often lost, or held up for longer than their sender waits.
	flakyUntil time.Time
	replyDelay time.Duration // is added to each reply
	polls      []*poll
}

type poll struct {
	request rendezvous.Request
	until   time.Time
	answer  func(rendezvous.Reply)
}

var unavailable = rendezvous.Refuse(rendezvous.Unavailable, "")

func (d *directory) down() bool { return d.sim.now().Before(d.downUntil) }

func (d *directory) restart(after time.Duration, forget bool) {
	d.downUntil = d.sim.now().Add(after)
	for _, p := range d.polls {
		p.answer(unavailable)
	}
	d.polls = nil
	if forget {
		d.record = nil
		d.store++
	}
}

func (d *directory) apply(request rendezvous.Request) rendezvous.Reply {
	next, reply := rendezvous.Apply(d.sim.now(), fmt.Sprint(d.store), d.record, request)
	if next != nil {
		d.record = next
		d.sim.count(string(request.Op))
		d.sim.logf("directory: %s gives %+v", request.Op, next.Lineup)
	}
	return reply
}

// cross calls arrive when a request or a reply has crossed between a machine and the directory, if it does.
func (d *directory) cross(m *machine, arrive func()) {
	s, delay := d.sim, 2*m.conditions.Latency+10*time.Millisecond
	if s.now().Before(d.flakyUntil) {
		switch s.random.IntN(4) {
		case 0:
			return
		case 1:
			delay = s.between(0, 3*requestTimeout)
		case 2:
			delay = s.between(0, requestTimeout)
		}
	}
	if !s.now().Before(m.noDirectoryUntil) {
		s.after(delay, arrive)
	}
}

func (d *directory) call(m *machine, request rendezvous.Request, done func(rendezvous.Reply)) {
	answered := false
	finish := func(reply rendezvous.Reply) {
		if !answered {
			answered = true
			m.do(func() { done(reply) })
		}
	}
	timeout := requestTimeout
	if request.Op == rendezvous.Poll {
		timeout += rendezvous.PollWait
	}
	d.sim.after(timeout, func() { finish(unavailable) })
	answer := func(reply rendezvous.Reply) {
		d.sim.after(d.replyDelay, func() { d.cross(m, func() { finish(reply) }) })
	}
	d.cross(m, func() {
		switch {
		case d.down():
			answer(unavailable)
		case request.Op == rendezvous.Poll:
			d.polls = append(d.polls, &poll{request, d.sim.now().Add(rendezvous.PollWait), answer})
		default:
			answer(d.apply(request))
		}
	})
}

func (d *directory) answerPolls() {
	d.polls = slices.DeleteFunc(d.polls, func(p *poll) bool {
		if d.record != nil && d.record.Revision == p.request.Revision && d.sim.now().Before(p.until) {
			return false
		}
		p.answer(d.apply(p.request))
		return true
	})
}

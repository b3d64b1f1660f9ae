package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/check"
)

const joinLimit = 30 * time.Second

// match takes a server, bots or both from joining to the report. The bots belong to its goroutine.
// It has no clock of its own, so it also runs on a simulated network.
type match struct {
	options
	now     func() time.Time
	wait    func() // until the next frame
	workers int    // goroutines that update the bots
	status  func(report)

	server  *server      // nil with -connect
	stopped <-chan error // says why the server's loop ended
	err     error        // the error from stopped, or from a call to the server

	bots  bot.Fleet
	meter fleetMeter
}

func (m *match) play(ctx context.Context) (report, error) {
	for start := m.now(); m.bots.Count((*bot.Bot).Loading) > 0 && m.running(ctx) && m.now().Sub(start) < joinLimit; {
		m.frame()
	}

	m.meter.restart(m.bots, m.now())
	m.onServer(func(s *server) { s.meter.restart(s) })
	var samples check.Sampler
	checked := m.server != nil && len(m.bots.Sighted()) > 0
	start := m.now()
	for shown := start; m.running(ctx) && (m.duration == 0 || m.now().Sub(start) < m.duration); {
		m.frame()
		if checked {
			samples.Sample(m.server.history, m.bots.Sighted(), m.now())
		}
		if m.status != nil && m.now().Sub(shown) >= time.Second {
			shown = m.now()
			m.status(m.measure())
		}
	}

	r := m.measure()
	// The check takes seconds, and holds the ports meanwhile. A person who interrupts does not wait for it.
	if !checked || ctx.Err() != nil && !m.json {
		return r, errors.Join(m.err, m.bots.Err())
	}
	v := m.settle()
	r.Checks = &Checks{
		Compared: v.Compared, Mismatches: v.Mismatches,
		ErrorP99: samples.Errors.AtTick.P99(), PathErrorP99: samples.Errors.FromPath.P99(),
		MaxStaleness: milliseconds(samples.Staleness),
	}
	for name, t := range r.Types {
		if drawn := samples.ByType[name]; drawn != nil {
			t.ErrorP99, t.PathErrorP99 = new(drawn.AtTick.P99()), new(drawn.FromPath.P99())
		}
	}
	return r, errors.Join(m.err, m.bots.Err(), v.Err())
}

func (m *match) running(ctx context.Context) bool {
	return ctx.Err() == nil && m.err == nil && (m.server != nil || m.bots.Count((*bot.Bot).Playing) > 0)
}

func (m *match) frame() {
	m.wait()
	start := m.now()
	m.bots.Update(m.now, m.workers)
	m.meter.frames.Add(milliseconds(m.now().Sub(start)))

	select {
	case err := <-m.stopped:
		m.err = errors.Join(errors.New("the server stopped"), err)
	default:
	}
}

// onServer runs f inside the server's next tick, if there is a server. The bots play on meanwhile.
func (m *match) onServer(f func(*server)) {
	if m.server == nil || m.err != nil {
		return
	}
	done := make(chan struct{}, 1)
	if err := m.server.Manager.Do(func() { f(m.server); done <- struct{}{} }); err != nil {
		m.err = fmt.Errorf("the server stopped: %w", err)
	}
	for len(done) == 0 && m.err == nil {
		m.frame()
	}
	if m.err == nil {
		<-done
	}
}

func (m *match) measure() (r report) {
	if m.server == nil {
		return m.meter.read(m.bots, m.now())
	}
	m.onServer(func(s *server) { r = s.meter.read(s) })
	return r
}

// leave closes the bots, and gives their disconnect messages time to cross the link.
func (m *match) leave() {
	m.bots.Close()
	for start := m.now(); m.server == nil && m.now().Sub(start) < m.link.Latency+m.link.Jitter+period(m.tick); {
		m.wait()
	}
}

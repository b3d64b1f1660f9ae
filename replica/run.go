package replica

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// maxBacklog is how far behind Run lets itself fall before it gives the time up.
const maxBacklog = 250 * time.Millisecond

type runStats struct {
	busy    time.Duration
	skipped int64
}

// Run ticks until ctx ends or Close is called, and then closes the Manager and lets the peers
// leave. Each tick is Receive, step and Send, and dt is always the same. step may be nil.
//
// After a tick that overruns, the next ones follow at once until the schedule is met again. A
// backlog of more than 250 ms is skipped instead, so the game slows and never spirals.
//
// A second call of Run fails. A panic in step or in a callback closes this Manager alone, and is
// logged and returned. None of the game's code runs in it again: neither OnLeave, nor what was
// given to Do.
func (m *Manager) Run(ctx context.Context, step func(dt time.Duration)) (err error) {
	if m.running.Swap(true) {
		return errors.New("the Manager has been run already")
	}
	defer func() {
		if problem := recover(); problem != nil {
			stack := debug.Stack()
			m.rooms.config.Logger.Error("reckon: room panicked", "room", m.name, "panic", problem, "stack", string(stack))
			err = errors.Join(fmt.Errorf("room %q panicked: %v\n%s", m.name, problem, stack), m.Close())
		}
	}()
	dt, next := m.world.Interval(), time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && !m.closed.Load() {
		select {
		case <-ctx.Done():
			continue
		case <-timer.C:
		}
		if m.tenancy != nil && !m.tenancy.Turn() {
			return nil
		}
		start := time.Now()
		m.Receive(start)
		if step != nil {
			step(dt)
		}
		m.Send(time.Now())

		end := time.Now()
		m.clock.busy, next = end.Sub(start), next.Add(dt)
		if behind := end.Sub(next); behind > maxBacklog {
			m.clock.skipped += int64(behind / dt)
			next = end
		}
		timer.Reset(next.Sub(end))
	}
	err = m.Close()
	m.Receive(time.Now())
	return err
}

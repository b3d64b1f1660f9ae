// Package loop drives servers and rooms on the real clock. It is apart from package server so that
// a simulation can drive the same code on a virtual one.
package loop

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/reckon/reckon/internal/server"
)

const (
	// maxBacklog is how far behind its schedule a room may fall before it skips ticks.
	maxBacklog = 250 * time.Millisecond
	// acceptInterval is how often a server looks for new connections.
	acceptInterval = 5 * time.Millisecond
)

// RunServer calls the server's Receive until ctx ends or the server is closed, and then closes it.
func RunServer(ctx context.Context, s *server.Server) error {
	ticker := time.NewTicker(acceptInterval)
	defer ticker.Stop()
	for !s.Closed() {
		select {
		case <-ticker.C:
			s.Receive(time.Now())
		case <-ctx.Done():
			return s.Close()
		}
	}
	return nil
}

// RunRoom ticks a room as replica.Manager.Run describes. If the room's Lease ends first, it returns
// nil and leaves the room open for the Placement.
func RunRoom(ctx context.Context, r *server.Room, step func(dt time.Duration)) (err error) {
	if !r.MarkRunning() {
		return errors.New("this Manager has already been run: call Run only once")
	}
	defer func() {
		if problem := recover(); problem != nil {
			stack := debug.Stack()
			r.Server().Logger().Error("reckon: room panicked", "room", r.Name(), "panic", problem, "stack", string(stack))
			err = errors.Join(fmt.Errorf("room %q panicked: %v\n%s", r.Name(), problem, stack), r.CloseNow())
		}
	}()
	dt, next := r.World().Interval(), time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil && !r.Closed() {
		select {
		case <-ctx.Done():
			continue
		case <-timer.C:
		}
		asked := time.Now()
		if !r.Lease().NextTick() {
			return nil
		}
		start := time.Now()
		if start.Sub(asked) > maxBacklog {
			r.RecordHold()
		}
		r.Receive(start)
		if step != nil {
			step(dt)
		}
		r.Send(time.Now())

		end := time.Now()
		next = next.Add(dt)
		var skipped int64
		if behind := end.Sub(next); behind > maxBacklog {
			skipped, next = int64(behind/dt), end
		}
		r.RecordTick(end.Sub(start), skipped)
		relayUntil(ctx, r, next, timer)
		timer.Reset(time.Until(next))
	}
	err = r.CloseNow()
	r.Receive(time.Now())
	return err
}

// relayUntil runs the room's Relay in the time that is left before the next tick.
func relayUntil(ctx context.Context, r *server.Room, next time.Time, timer *time.Timer) {
	for _, offset := range r.RelayTimes() {
		wait := time.Until(next.Add(offset - r.World().Interval()))
		if wait < 0 {
			continue
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			r.RelayNow(time.Now())
		}
	}
}

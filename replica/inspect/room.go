package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

const (
	// maxJobs is how many of the Inspector's functions one tick runs, however many people watch.
	maxJobs = 4
	// entitiesPerJob is how many entities one of them looks at.
	entitiesPerJob = 4096
	// tickTimeout is how long a request waits for a tick.
	tickTimeout = 10 * time.Second
)

var errStalled = errors.New("the game has not ticked for 10 s, so nothing was done: check whether it is paused, stuck or overloaded")

// room lets requests, which run on other goroutines, reach one Manager.
type room struct {
	m       *replica.Manager
	slots   chan struct{} // one is held from Do until the job has run, even if its request gives up
	monitor monitor       // belongs to the Manager's goroutine
}

func newRoom(m *replica.Manager, metrics *metrics) *room {
	return &room{m: m, slots: make(chan struct{}, maxJobs), monitor: monitor{m: m, metrics: metrics}}
}

// do runs f on the Manager's goroutine and waits for it. If it gives up, f never runs.
func (r *room) do(ctx context.Context, f func(w *world.World) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, tickTimeout, errStalled)
	defer cancel()
	select {
	case r.slots <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var claimed atomic.Bool
	done := make(chan error, 1)
	err := r.m.Do(func() {
		defer func() {
			if problem := recover(); problem != nil {
				done <- fmt.Errorf("panic: %v. The game goes on, but the command may be half done: check its arguments and its code", problem)
			}
			<-r.slots
		}()
		if !claimed.Swap(true) {
			done <- f((*server.Room)(r.m).World())
		}
	})
	if err != nil {
		<-r.slots
		return fmt.Errorf("nothing was done, because the room has closed or is too busy (%w): choose another, or try again", err)
	}
	select {
	case err = <-done:
		return err
	case <-ctx.Done():
		if claimed.Swap(true) {
			return <-done
		}
		return context.Cause(ctx)
	}
}

// peer returns the peer whose ID the page has sent, or nil.
func (r *room) peer(id string) *replica.Peer {
	want, err := uuid.Parse(id)
	if err != nil {
		return nil
	}
	for p := range r.m.Peers() {
		if p.ID() == want {
			return p
		}
	}
	return nil
}

// number returns a parameter that is a count or an index, or else 0.
func number(query url.Values, name string) int {
	n, _ := strconv.Atoi(query.Get(name))
	return max(n, 0)
}

// Package follow finds a client its next connection, off the game's goroutine: to the same server
// after a timeout, or to whichever server of a cluster now has its room.
package follow

import (
	"context"
	"time"

	"github.com/reckon/reckon/transport"
)

// Pause keeps a dial that fails at once from being repeated without rest.
const Pause = 250 * time.Millisecond

// Dial makes a connection. ctx bounds the dial, not the connection.
type Dial func(ctx context.Context) (transport.Conn, error)

// Result is how a dial ended.
type Result struct {
	Conn transport.Conn
	Err  error
}

// Attempt is at most one dial in the background. The zero value is idle.
type Attempt struct {
	result chan Result
	cancel context.CancelFunc
}

// Start begins a dial. The attempt must be idle.
func (a *Attempt) Start(dial Dial) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan Result)
	a.result, a.cancel = result, cancel
	go func() {
		conn, err := dial(ctx)
		select {
		case result <- Result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close(nil)
			}
		}
	}()
}

// Busy reports whether a dial has been started, and neither taken nor abandoned.
func (a *Attempt) Busy() bool { return a.result != nil }

// Take returns the result of a dial that has ended, without waiting, and leaves the attempt idle.
func (a *Attempt) Take() (Result, bool) {
	select {
	case result := <-a.result:
		a.Abandon()
		return result, true
	default:
		return Result{}, false
	}
}

// Abandon gives up any dial that is under way, and closes what comes of it.
func (a *Attempt) Abandon() {
	if a.Busy() {
		a.cancel()
		a.result = nil
	}
}

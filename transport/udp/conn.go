package udp

import (
	"net"
	"sync"
	"time"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// conn is the shell around a session: a lock, a clock and a timer.
type conn struct {
	socket transport.Socket
	// changed is called, with mu held, whenever the session may have changed phase. Its last call has
	// done set.
	changed func(done bool)

	mu       sync.Mutex
	session  *session.Session
	identity string
	timer    timer
	wakeAt   time.Time // zero if the timer is not set
	done     bool
}

// lock returns the time, read after any wait for the lock.
func (c *conn) lock() time.Time {
	c.mu.Lock()
	return c.socket.Now()
}

// unlock follows every call that can move the session's deadline.
func (c *conn) unlock(now time.Time) { c.unlockAndSet(now, false) }

// unlockAndSet sets the timer to the session's deadline, and unlocks. Only Flush moves the timer to a
// later time. That saves resets, and is enough to keep it from firing while a game runs. A timer
// that fires early does no harm.
func (c *conn) unlockAndSet(now time.Time, postpone bool) {
	defer c.mu.Unlock()
	if c.done {
		return
	}
	wait, alive := c.session.Deadline()
	c.done = !alive
	switch at := now.Add(wait); {
	case !alive:
		c.timer.stop()
	case c.wakeAt.IsZero(), at.Before(c.wakeAt), postpone && at.After(c.wakeAt):
		c.timer.reset(now, wait)
		c.wakeAt = at
	}
	c.changed(c.done)
}

func (c *conn) wake() {
	now := c.lock()
	defer c.unlock(now)
	c.wakeAt = time.Time{}
	c.session.Wake(now)
}

func (c *conn) Receive() (transport.Event, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.Receive()
}

func (c *conn) Send(data []byte, how transport.Delivery) error {
	now := c.lock()
	defer c.mu.Unlock()
	return c.session.Send(now, data, how)
}

func (c *conn) SendState(_ time.Time, data []byte) (uint64, error) {
	now := c.lock()
	defer c.unlock(now)
	return c.session.SendState(now, data)
}

func (c *conn) Flush(time.Time) {
	now := c.lock()
	defer c.unlockAndSet(now, true)
	c.session.Flush(now)
}

func (c *conn) Allowance(time.Time) int {
	now := c.lock()
	defer c.mu.Unlock()
	return c.session.Allowance(now)
}

func (c *conn) SendRate(time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.SendRate()
}

func (c *conn) SetBudget(bytesPerSecond int) {
	now := c.lock()
	defer c.unlock(now)
	c.session.SetBudget(now, bytesPerSecond)
}

func (c *conn) ServerTime(now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.ServerTime(now)
}

func (c *conn) Identity() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.identity
}

func (c *conn) RemoteAddr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return net.UDPAddrFromAddrPort(c.session.Remote())
}

func (c *conn) Stats() transport.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.Stats()
}

func (c *conn) Close(reason error) {
	now := c.lock()
	defer c.unlock(now)
	c.session.Close(now, reason)
}

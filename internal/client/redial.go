package client

import (
	"errors"
	"time"

	"github.com/reckon/reckon/transport"
)

// redialer is the state with which a client dials the same server again after a timeout.
type redialer struct {
	giveUpAt time.Time
	retryAt  time.Time
	dial     dialAttempt
	stopped  bool // the client will make no more connections, to any server
}

// tryRedial returns nil while there is hope of resuming, and else why the connection ended.
func (c *Client) tryRedial(now time.Time) error {
	if c.searching() {
		return nil
	}
	r, grace := &c.redial, c.epoch.Welcome.Grace
	if r.stopped || c.config.Redial == nil || grace == 0 || !errors.Is(c.err, transport.ErrTimeout) {
		return c.err
	}
	if r.giveUpAt.IsZero() {
		r.giveUpAt = now.Add(seconds(grace))
	}
	if now.After(r.giveUpAt) {
		c.stopDialing()
		return c.err
	}
	if !r.dial.busy() && !now.Before(r.retryAt) {
		r.dial.start(c.config.Redial)
	}
	result, ok := r.dial.take()
	if !ok {
		return nil
	}
	r.retryAt = now.Add(redialPause)
	if result.err == nil {
		c.Resume(result.conn)
	}
	return nil
}

// recorded is a connection that has a recorder on it, or a hook that may have one under it.
type recorded interface {
	WrapNext(next transport.Conn) transport.Conn
}

// inherit returns the client's next connection, with any recorder of the present one on it.
func (c *Client) inherit(next transport.Conn) transport.Conn {
	if present, ok := c.link.Conn.(recorded); ok {
		return present.WrapNext(next)
	}
	return next
}

// seconds converts a wait that a server has named, and cuts it short of overflow.
func seconds(s float64) time.Duration { return time.Duration(min(s, 1e6) * float64(time.Second)) }

// stopDialing gives up on resuming and on following the room, for good.
func (c *Client) stopDialing() {
	c.redial.stopped = true
	if c.locator != nil {
		c.locator.Release()
	}
	c.follower.finish()
	c.abandonDials()
}

// abandonDials gives up any dial that is under way.
func (c *Client) abandonDials() {
	c.follower.search.abandon()
	c.redial.dial.abandon()
}

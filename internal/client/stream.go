package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/transport"
)

// attachStream has the session's stream go on over a connection whose first welcome has just come. The
// client's epoch is still the one before. It returns why events may have been lost, or nil.
func (c *Client) attachStream(next *wire.Welcome) (loss error) {
	defer c.stream.Attach(c.link.Conn)
	last := &c.epoch.Welcome
	switch {
	case last.Secret == "":
		return nil
	case next.Secret != last.Secret:
		c.stream.Restart(false)
		return session.ErrNewSession
	case next.Since > last.Epoch:
		c.stream.Restart(true)
		loss = session.ErrRestarted
	case !c.stream.Align(next.Received):
		c.failOnError(fmt.Errorf("the server claims to have received %d messages, which does not match what was sent", next.Received))
	}
	// Another server may number its events and calls differently.
	c.stream.Rewrite(func(message wire.Message) wire.Message {
		if !message.HasIndex() {
			return message
		}
		name := last.Schema.Messages[message.Index]
		index := slices.Index(next.Schema.Messages, name)
		if index < 0 {
			loss = fmt.Errorf("%w: the server that the client moved to defines no event or call named %q", session.ErrSchema, name)
			return wire.Filler
		}
		message.Index = uint64(index)
		return message
	})
	return loss
}

// resuming reports whether the client has a session, and is on its way to a new connection for it.
func (c *Client) resuming() bool {
	switch {
	case c.epoch.Mirror == nil || c.redial.stopped:
		return false
	case c.err == nil || errors.Is(c.err, errRedirected):
		return true
	}
	redials := c.config.Redial != nil && c.epoch.Welcome.Grace > 0
	return errors.Is(c.err, transport.ErrTimeout) && (redials || c.locator != nil || len(c.follower.servers.Addresses) > 0)
}

// Unconfirmed returns how many of the reliable events sent the server has yet to confirm.
func (c *Client) Unconfirmed() int { return c.stream.Unconfirmed() }

// OnEventsLost adds a function that Update calls when reliable events may have been lost, though the
// client plays on.
func (c *Client) OnEventsLost(f func(reason error)) { c.onEventsLost = append(c.onEventsLost, f) }

func (c *Client) reportLoss(reason error) {
	for _, f := range c.onEventsLost {
		f(reason)
	}
}

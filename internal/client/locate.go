package client

import (
	"errors"
	"fmt"

	"github.com/reckon/reckon/transport"
)

// Locator leads one client to whichever player hosts its game. Its methods do not wait.
type Locator interface {
	// Locate returns a connection to the host if the client needs a new one, and otherwise nil. lost
	// says that the present one has timed out. An error means that the game is over.
	Locate(lost bool) (transport.Conn, error)
	// Release says that the client has ended. It may be called more than once.
	Release()
}

// Follow has a new client resume wherever l leads it, in place of any other way to find its server.
func (c *Client) Follow(l Locator) { c.locator = l }

// followHost is followRoom for a client that has a Locator.
func (c *Client) followHost() {
	if c.redial.stopped {
		return
	}
	if errors.Is(c.err, transport.ErrShutdown) && !errors.Is(c.err, transport.ErrTimeout) {
		c.err = fmt.Errorf("%w: %w", transport.ErrTimeout, c.err) // The game may go on at another host.
	}
	if c.err != nil && !errors.Is(c.err, transport.ErrTimeout) {
		c.stopDialing()
		return
	}
	conn, err := c.locator.Locate(c.err != nil)
	if err != nil {
		c.fail(err)
		c.err = err
		c.stopDialing()
	} else if conn != nil {
		c.Resume(conn)
	}
}

// searching reports whether the client is waiting to learn of another server.
func (c *Client) searching() bool {
	return c.follower.search.busy() || c.locator != nil && !c.redial.stopped && errors.Is(c.err, transport.ErrTimeout)
}

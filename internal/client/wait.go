package client

import (
	"context"
	"time"
)

// waitInterval is how often Wait looks for the welcome.
const waitInterval = 2 * time.Millisecond

// Wait blocks, on the real clock, until a new client has joined. It calls no callback. If it fails,
// the client is closed.
func (c *Client) Wait(ctx context.Context) error {
	ticker := time.NewTicker(waitInterval)
	defer ticker.Stop()
	for {
		c.link.Now = time.Now()
		c.receive(true)
		c.link.Conn.Flush(c.link.Now)
		if (c.joined || c.err != nil) && !c.searching() {
			return c.err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			c.stopDialing()
			c.fail(context.Cause(ctx))
			c.err = context.Cause(ctx) // In the midst of a redirect, fail keeps the earlier reason.
		}
	}
}

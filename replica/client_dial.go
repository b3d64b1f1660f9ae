package replica

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/follow"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// waitInterval is how often Wait looks for the welcome.
const waitInterval = 2 * time.Millisecond

// Dial joins the server at addr over encrypted UDP. If the connection times out and the server
// grants a grace, Update dials again and resumes.
//
// It pins no key, so it keeps out eavesdroppers but not an impostor. For keys, credentials or
// other transports, dial with the transport's package and use NewClient.
func Dial(ctx context.Context, addr string, s *entity.Schema, config ClientConfig) (*Client, error) {
	dial := func(ctx context.Context) (transport.Conn, error) { return udp.Dial(ctx, addr, udp.DialConfig{}) }
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	if config.Redial == nil {
		config.Redial = dial
	}
	c := NewClient(conn, s, config)
	if err := c.Wait(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Wait blocks until a new client has joined. It calls no callback, so they can be added afterwards.
// If it fails, the client is closed.
func (c *Client) Wait(ctx context.Context) error {
	ticker := time.NewTicker(waitInterval)
	defer ticker.Stop()
	for {
		c.link.now = time.Now()
		c.receive(true)
		c.link.conn.Flush(c.link.now)
		if (c.joined || c.err != nil) && !c.redial.trail.search.Busy() {
			return c.err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			c.redial.stop()
			c.fail(context.Cause(ctx))
			c.err = context.Cause(ctx) // also in the midst of a redirect
		}
	}
}

// redialer dials in the background, so that Update never waits.
type redialer struct {
	giveUpAt time.Time
	retryAt  time.Time
	dial     follow.Attempt
	stopped  bool
	trail    trail
}

// tryRedial returns nil while there is hope of resuming, and else why the connection ended.
func (c *Client) tryRedial(now time.Time) error {
	r := &c.redial
	if r.trail.search.Busy() {
		return nil
	}
	if r.stopped || c.config.Redial == nil || c.welcome.Grace == 0 || !errors.Is(c.err, transport.ErrTimeout) {
		return c.err
	}
	if r.giveUpAt.IsZero() {
		r.giveUpAt = now.Add(seconds(c.welcome.Grace))
	}
	if now.After(r.giveUpAt) {
		r.stop()
		return c.err
	}
	if !r.dial.Busy() && !now.Before(r.retryAt) {
		r.dial.Start(c.config.Redial)
	}
	if result, ok := r.dial.Take(); ok {
		if r.retryAt = now.Add(follow.Pause); result.Err == nil {
			c.Resume(result.Conn)
		}
	}
	return nil
}

// seconds is a wait that a server has named, cut short of overflow.
func seconds(s float64) time.Duration { return time.Duration(min(s, 1e6) * float64(time.Second)) }

func (r *redialer) stop() {
	r.stopped = true
	r.trail.arrive()
	r.abandon()
}

// abandon gives up any dial that is under way.
func (r *redialer) abandon() {
	r.trail.search.Abandon()
	r.dial.Abandon()
}

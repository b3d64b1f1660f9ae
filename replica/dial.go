package replica

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/entity"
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
		if (c.joined || c.err != nil) && !c.redial.trail.searching() {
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

// redialPause keeps a dial that fails at once from being repeated every frame.
const redialPause = 250 * time.Millisecond

// redialer dials in the background, so that Update never waits.
type redialer struct {
	giveUpAt time.Time
	retryAt  time.Time
	result   chan transport.Conn // not nil while a dial is under way; nil comes of a failure
	cancel   context.CancelFunc
	stopped  bool
	trail    trail
}

// tryRedial returns nil while there is hope of resuming, and else why the connection ended.
func (c *Client) tryRedial(now time.Time) error {
	r := &c.redial
	if r.trail.searching() {
		return nil
	}
	if r.stopped || c.config.Redial == nil || c.welcome.Grace == 0 || !errors.Is(c.err, transport.ErrTimeout) {
		return c.err
	}
	if r.giveUpAt.IsZero() {
		r.giveUpAt = now.Add(time.Duration(min(c.welcome.Grace, 1e6) * float64(time.Second)))
	}
	if now.After(r.giveUpAt) {
		r.stop()
		return c.err
	}
	if r.result == nil && !now.Before(r.retryAt) {
		r.start(c.config.Redial)
	}
	select {
	case conn := <-r.result:
		r.abandon()
		if r.retryAt = now.Add(redialPause); conn != nil {
			c.Resume(conn)
		}
	default:
	}
	return nil
}

func (r *redialer) start(dial func(context.Context) (transport.Conn, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan transport.Conn)
	r.result, r.cancel = result, cancel
	go func() {
		conn, err := dial(ctx)
		if err != nil {
			conn = nil
		}
		select {
		case result <- conn:
		case <-ctx.Done():
			if conn != nil {
				conn.Close(nil)
			}
		}
	}()
}

func (r *redialer) stop() {
	r.stopped = true
	r.trail.arrive()
	r.abandon()
}

// abandon gives up any dial that is under way.
func (r *redialer) abandon() {
	r.trail.abandon()
	if r.result != nil {
		r.cancel()
		r.result = nil
	}
}

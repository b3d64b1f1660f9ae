package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/pack"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/transport"
)

const (
	// followTimeout is how long one server of a cluster is tried before the next.
	followTimeout = 2 * time.Second
	// maxRedirects is how many may come in a row with no welcome.
	maxRedirects = 16
)

var errRedirected = errors.New("on the way to another server")

// trail is how a client keeps up with its room as that moves between a cluster's servers.
type trail struct {
	dialer    transport.Follower // the first connection, which has the game's own credential
	servers   wire.Servers
	redirect  *wire.Redirect
	redirects int

	packets uint64 // received on the present connection, as of heardAt
	heardAt time.Time
	old     transport.Conn // it may yet work, and closing it would end the session

	found  chan found // not nil during a search
	cancel context.CancelFunc
}

type found struct {
	conn transport.Conn
	err  error
}

func (c *Client) hearRedirect(body []byte) error {
	t := &c.redial.trail
	var redirect wire.Redirect
	if err := pack.Unmarshal(body, &redirect); err != nil {
		return err
	}
	if t.redirects++; t.redirects > maxRedirects {
		return errors.New("too many redirects")
	}
	t.abandon()
	t.redirect, t.servers.Wait, c.config.Room = &redirect, redirect.Wait, redirect.Room
	c.fail(errRedirected)
	return nil
}

func (c *Client) hearServers(body []byte) error {
	var servers wire.Servers
	if err := pack.Unmarshal(body, &servers); err != nil {
		return err
	}
	c.redial.trail.servers, c.config.Room = servers, c.welcome.Room
	return nil
}

// seek looks for the room on other servers while this one is gone, silent or on hold.
func (c *Client) seek() {
	t := &c.redial.trail
	switch {
	case t.redirect == nil && len(t.servers.Addresses) == 0:
	case c.redial.stopped:
		if errors.Is(c.err, errRedirected) {
			c.err = transport.ErrClosed
		}
	case !c.astray():
		if t.abandon(); c.err != nil {
			t.arrive()
		}
	case !t.searching():
		c.search()
	default:
		select {
		case result := <-t.found:
			t.abandon()
			c.switchTo(result)
		default:
		}
	}
}

func (c *Client) astray() bool {
	t := &c.redial.trail
	if c.err != nil {
		return errors.Is(c.err, errRedirected) || errors.Is(c.err, transport.ErrTimeout)
	}
	if packets := c.link.conn.Stats().PacketsReceived; packets != t.packets {
		t.packets, t.heardAt = packets, c.link.now
	}
	return t.servers.Hold || c.link.now.Sub(t.heardAt).Seconds() > t.servers.Silence && t.servers.Silence > 0
}

func (c *Client) switchTo(result found) {
	t := &c.redial.trail
	if result.err != nil {
		// While the connection lasts, the search starts again.
		if c.err != nil {
			c.err = result.err
			c.redial.stop()
		}
		return
	}
	if t.old != nil {
		t.old.Close(transport.ErrTimeout)
	}
	t.old, t.redirect, t.servers.Hold, t.packets = c.link.conn, nil, false, 0
	c.link.failCalls(errRedirected)
	c.hello(result.conn)
}

func (c *Client) search() {
	t := &c.redial.trail
	if t.dialer == nil {
		t.dialer, _ = c.link.conn.(transport.Follower)
	}
	s := search{dialer: t.dialer, redirect: t.redirect, addresses: t.servers.Addresses, redial: c.config.Redial}
	if c.welcome.Secret != "" {
		s.credential = []byte(wire.ReturnCredential(c.welcome.Secret, c.config.Room))
	}
	wait := time.Duration(min(t.servers.Wait+c.welcome.Grace, 1e6) * float64(time.Second))
	ctx, cancel := context.WithCancel(context.Background())
	results := make(chan found)
	t.found, t.cancel = results, cancel
	go func() {
		conn, err := s.run(ctx, wait)
		select {
		case results <- found{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close(nil)
			}
		}
	}()
}

func (t *trail) searching() bool { return t.found != nil }

func (t *trail) abandon() {
	if t.searching() {
		t.cancel()
		t.found = nil
	}
}

// arrive ends a journey.
func (t *trail) arrive() {
	if t.redirects = 0; t.old != nil {
		t.old.Close(nil)
		t.old = nil
	}
}

// search dials a cluster's servers in turn, off the game's goroutine.
type search struct {
	dialer     transport.Follower
	redirect   *wire.Redirect
	addresses  []string
	credential []byte // the session's
	redial     func(context.Context) (transport.Conn, error)
}

func (s search) run(ctx context.Context, wait time.Duration) (transport.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if s.redirect != nil {
		timeout := followTimeout
		if len(s.addresses) == 0 {
			timeout = wait // there is nowhere else to turn
		}
		conn, err := s.followRedirect(ctx, timeout)
		if err == nil || len(s.addresses) == 0 || errors.Is(err, errors.ErrUnsupported) {
			return conn, err
		}
	}
	for ctx.Err() == nil {
		for _, address := range s.addresses {
			conn, err := s.dial(ctx, followTimeout, address, s.credential)
			if errors.Is(err, transport.ErrDenied) {
				// The session was lost with its server. The player may still join as a newcomer.
				conn, err = s.dial(ctx, followTimeout, address, nil)
			}
			if err == nil || errors.Is(err, transport.ErrDenied) || errors.Is(err, transport.ErrBanned) {
				return conn, err
			}
		}
		if conn, err := s.dialGames(ctx); err == nil {
			return conn, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(redialPause):
		}
	}
	return nil, fmt.Errorf("%w: no server of the cluster has the room", transport.ErrTimeout)
}

func (s search) followRedirect(ctx context.Context, timeout time.Duration) (transport.Conn, error) {
	err := fmt.Errorf("room %q is on a server that this transport cannot reach: %w", s.redirect.Room, errors.ErrUnsupported)
	for _, address := range s.redirect.Addresses {
		conn, failure := s.dial(ctx, timeout, address, []byte(s.redirect.Pass))
		if failure == nil {
			return conn, nil
		} else if !errors.Is(failure, errors.ErrUnsupported) {
			err = failure
		}
	}
	return nil, err
}

func (s search) dial(ctx context.Context, timeout time.Duration, address string, credential []byte) (transport.Conn, error) {
	if s.dialer == nil {
		return nil, errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.dialer.Follow(ctx, address, credential)
}

// dialGames tries the game's own Redial, which may know of servers that the list does not.
func (s search) dialGames(ctx context.Context) (transport.Conn, error) {
	if s.redial == nil {
		return nil, errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	return s.redial(ctx)
}

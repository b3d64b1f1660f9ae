package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

// maxRedirects is how many redirects may come in a row with no welcome.
const maxRedirects = 16

var errRedirected = errors.New("on the way to another server")

// follower is the state with which a client follows its room from one server to another.
type follower struct {
	dialer    transport.Follower // the first connection, which has the game's own credential
	servers   wire.Servers
	redirect  *wire.Redirect
	redirects int

	packets    uint64 // received on the present connection, as of receivedAt
	receivedAt time.Time

	// left holds the connections that the client has turned away from while they were open. They stay
	// open until the next welcome, since the session may be on any of them, and closing that one would
	// end it.
	left []transport.Conn

	search dialAttempt
}

func (c *Client) handleRedirect(body []byte) error {
	f := &c.follower
	var redirect wire.Redirect
	if err := msgpack.Unmarshal(body, &redirect); err != nil {
		return err
	}
	f.redirects++
	if f.redirects > maxRedirects {
		return fmt.Errorf("the client was sent on to another server more than %d times in a row", maxRedirects)
	}
	f.search.abandon()
	f.redirect, f.servers.Wait, c.config.Room = &redirect, redirect.Wait, redirect.Room
	c.fail(errRedirected)
	return nil
}

func (c *Client) handleServers(body []byte) error {
	var servers wire.Servers
	if err := msgpack.Unmarshal(body, &servers); err != nil {
		return err
	}
	c.follower.servers, c.config.Room = servers, c.epoch.Welcome.Room
	return nil
}

// followRoom looks for the room on other servers while this one is gone, silent or on hold.
func (c *Client) followRoom() {
	f := &c.follower
	switch {
	case c.locator != nil:
		c.followHost()
	case f.redirect == nil && len(f.servers.Addresses) == 0:
	case c.redial.stopped:
		if errors.Is(c.err, errRedirected) {
			c.err = transport.ErrClosed
		}
	case !c.lostServer():
		f.search.abandon()
		if c.err != nil {
			f.finish()
		}
	case !f.search.busy():
		c.startSearch()
	default:
		result, ok := f.search.take()
		if ok {
			c.switchTo(result)
		}
	}
}

// lostServer reports whether the client should look elsewhere: it was redirected, or its server has timed
// out, gone silent or put the room on hold.
func (c *Client) lostServer() bool {
	f := &c.follower
	if c.err != nil {
		return errors.Is(c.err, errRedirected) || errors.Is(c.err, transport.ErrTimeout)
	}
	if packets := c.link.Conn.Stats().PacketsReceived; packets != f.packets {
		f.packets, f.receivedAt = packets, c.link.Now
	}
	return f.servers.Hold || c.link.Now.Sub(f.receivedAt).Seconds() > f.servers.Silence && f.servers.Silence > 0
}

// switchTo says hello on the connection that a search has found.
func (c *Client) switchTo(result dialResult) {
	f := &c.follower
	if result.err != nil {
		// While the connection lasts, the search starts again.
		if c.err != nil {
			c.err = result.err
			c.stopDialing()
		}
		return
	}
	if c.err == nil {
		f.left = append(f.left, c.link.Conn)
	}
	if len(f.left) > maxRedirects {
		f.left[1].Close(transport.ErrTimeout) // the first is the one that was welcomed
		f.left = slices.Delete(f.left, 1, 2)
	}
	f.redirect, f.servers.Hold, f.packets = nil, false, 0
	c.sendHello(result.conn)
}

func (c *Client) startSearch() {
	f := &c.follower
	if f.dialer == nil {
		f.dialer, _ = c.link.Conn.(transport.Follower)
	}
	s := search{
		dialer: f.dialer, redirect: f.redirect, addresses: f.servers.Addresses, redial: c.guardedRedial(),
		wait: seconds(f.servers.Wait + c.epoch.Welcome.Grace),
	}
	if c.epoch.Welcome.Secret != "" {
		s.credential = []byte(wire.ReturnCredential(c.epoch.Welcome.Secret, c.config.Room))
	}
	f.search.start(s.run)
}

// finish ends the following, because a server has welcomed the client or it has given up.
func (f *follower) finish() {
	f.redirects = 0
	for _, conn := range f.left {
		conn.Close(nil)
	}
	f.left = nil
}

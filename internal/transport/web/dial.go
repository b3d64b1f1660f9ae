package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/transport"
)

// Dial connects to a ws:// or wss:// URL, and waits to be admitted. With an Upgrader it asks for an offer, and
// joins by WebTransport or not at all.
func Dial(ctx context.Context, address string, config DialConfig, upgrade Upgrader) (transport.Conn, error) {
	outcome := make(chan error, 1)
	c, err := connect(address, config, upgrade, outcome)
	if err != nil {
		return nil, err
	}
	select {
	case err = <-outcome:
	case <-ctx.Done():
		c.Close(nil)
		err = ctx.Err()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", transport.ErrTimeout, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", c.RemoteAddr(), err)
	}
	return c, nil
}

// Connect is Dial without the wait.
func Connect(address string, config DialConfig, upgrade Upgrader) transport.Conn {
	c, err := connect(address, config, upgrade, make(chan error, 1))
	if err != nil {
		return refused(err)
	}
	return c
}

// refused returns a connection that ended before it could be tried.
func refused(reason error) transport.Conn {
	limits, _ := newLimits(0, 0) // the defaults are in range
	c := newConn(newSession(limits, true, time.Now()), hostAddr(""))
	c.watch()
	c.update(func(now time.Time) { c.s.end(now, reason) })
	return c
}

func connect(address string, config DialConfig, upgrade Upgrader, outcome chan<- error) (transport.Conn, error) {
	limits, err := newLimits(config.Timeout, config.MaxMessage)
	if err != nil {
		return nil, err
	}
	address = absolute(address)
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Host == "" {
		return nil, fmt.Errorf("ws: %q is not a URL such as wss://example.com/play", address)
	}
	if len(config.Credential) > maxCredential {
		return nil, fmt.Errorf("ws: the credential has %d bytes, and the limit is %d: %w", len(config.Credential), maxCredential, transport.ErrTooLarge)
	}
	if u.Scheme == "ws" && !ipaddr.IsLocal(u.Hostname()) && !config.AllowInsecure {
		if len(config.Credential) > 0 || u.User != nil {
			return nil, fmt.Errorf("ws: %w: anyone on the path to %s could read the credential. "+
				"Dial a wss:// URL, or on a network that you trust set ws.DialConfig.AllowInsecure", transport.ErrInsecure, u.Host)
		}
		// This connection will carry the pass to a cluster's next server unencrypted, so presenting
		// that there gives nothing more away.
		config.AllowInsecure = true
	}

	s := newSession(limits, true, time.Now())
	if upgrade != nil {
		s.useDatagrams()
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+offerParameter, "&")
		address = u.String()
	}
	c := newConn(s, hostAddr(u.Host))
	c.follow = follower(u.Scheme, config, upgrade)
	hello := helloPacket(config.Credential)
	c.watch()
	go func() {
		err := c.dial(address, config, upgrade, hello)
		c.update(func(now time.Time) {
			if !c.s.open {
				c.s.end(now, err) // unless the server's refusal already has
				err = c.s.reason
			}
		})
		outcome <- err
	}()
	return c, nil
}

func (c *conn) dial(address string, config DialConfig, upgrade Upgrader, hello []byte) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.s.timeout)
	defer cancel()
	socket, err := c.open(ctx, address, config)
	if err == nil && upgrade != nil {
		socket, err = takeOffer(ctx, socket, upgrade, hello)
	}
	if err != nil {
		return err
	}
	return c.join(ctx, socket, hello)
}

// join does a client's handshake, and runs the connection if the server answers.
func (c *conn) join(ctx context.Context, socket Socket, hello []byte) error {
	asked := time.Now()
	err := socket.WritePacket(ctx, hello)
	if err == nil {
		err = socket.ReadPacket(ctx, func(packet []byte) {
			c.update(func(now time.Time) {
				c.s.countSent(hello)
				c.s.welcome(now, asked, packet)
			})
		})
	}
	if err != nil {
		socket.Abort()
		return err
	}
	c.run(socket)
	return nil
}

// takeOffer trades a WebSocket for the WebTransport session that its server offers. It sends the hello, since
// a server with no offer says nothing until then.
func takeOffer(ctx context.Context, socket Socket, upgrade Upgrader, hello []byte) (Socket, error) {
	defer socket.Abort()
	var answer []byte
	err := socket.WritePacket(ctx, hello)
	if err == nil {
		err = socket.ReadPacket(ctx, func(packet []byte) { answer = bytes.Clone(packet) })
	}
	if err != nil {
		return nil, err
	}
	kind, body, _, err := cutFrame(answer)
	switch {
	case err != nil:
		return nil, err
	case kind == frameClose:
		return nil, reason.Parse(body)
	case kind != frameOffer:
		return nil, fmt.Errorf("%w: the server does not offer WebTransport", errors.ErrUnsupported)
	}
	offer, err := parseOffer(body)
	if err != nil {
		return nil, err
	}
	return upgrade(ctx, offer)
}

// hostAddr is an address that is known only as text.
type hostAddr string

func (hostAddr) Network() string  { return "ws" }
func (a hostAddr) String() string { return string(a) }

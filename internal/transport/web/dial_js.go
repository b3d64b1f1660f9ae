package web

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"syscall/js"
	"time"

	"github.com/reckon/reckon/transport"
)

// replyDelay is how long an ack or a pong waits for a packet to carry it. In a browser it cannot wait,
// because a hidden tab's timers may fire only once a minute. Its socket is not slowed, and each message
// also runs Go's timers that are due.
const replyDelay = 0

// maxBrowserSlack is what a browser holds unread beside the largest message: more than a server can have
// in its queue and its window.
const maxBrowserSlack = 8 << 20

// DialConfig is ws.DialConfig, which describes the fields.
type DialConfig struct {
	Credential    []byte
	AllowInsecure bool
	HTTPClient    any
	Timeout       time.Duration
	MaxMessage    int
}

// pageURL returns the URL of the page or the worker, which is empty if there is none.
func pageURL() *url.URL {
	if location := js.Global().Get("location"); location.Truthy() {
		if u, err := url.Parse(location.Get("origin").String()); err == nil {
			return u
		}
	}
	return &url.URL{}
}

// absolute turns a path into the URL of a WebSocket on the page's own server.
func absolute(address string) string {
	page := pageURL()
	if !strings.HasPrefix(address, "/") || page.Host == "" {
		return address
	}
	return strings.Replace(page.Scheme, "http", "ws", 1) + "://" + page.Host + address
}

// open makes the WebSocket of a client.
func (c *conn) open(ctx context.Context, address string, config DialConfig) (Socket, error) {
	if config.HTTPClient != nil {
		return nil, fmt.Errorf("%w: a browser sets its own headers and trusts its own certificates. "+
			"Leave DialConfig.HTTPClient nil, and send a token as the Credential", errors.ErrUnsupported)
	}
	if !js.Global().Get("WebSocket").Truthy() {
		return nil, fmt.Errorf("%w: there is no global WebSocket; Node 20 needs --experimental-websocket", errors.ErrUnsupported)
	}
	s, err := newBrowserSocket(address, c.s.maxMessage+maxBrowserSlack)
	if err != nil {
		return nil, err
	}
	// The browser closes the sockets of a page that it unloads with status 1001, which would pass for a
	// proxy's reload. A page that is kept for the back button can resume instead.
	if js.Global().Get("addEventListener").Truthy() {
		s.listen(js.Global(), "pagehide", func(event js.Value) {
			c.update(func(time.Time) { c.s.unloadOwed = !event.Get("persisted").Truthy() })
		})
	}
	if err := s.await(ctx, func() bool { return s.opened }); err != nil {
		s.Abort()
		return nil, fmt.Errorf("%w: the WebSocket did not open, and a browser does not say why. "+
			"Check the URL, the server's certificate, and that its ws.Config.Origins allows this page", transport.ErrTimeout)
	}
	return s, nil
}

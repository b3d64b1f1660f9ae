//go:build !js

package web

import (
	"context"
	"crypto/fips140"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/coder/websocket"

	"github.com/reckon/reckon/transport"
)

// replyDelay is how long an ack or a pong waits for a packet to carry it.
const replyDelay = ackDelay

// DialConfig is ws.DialConfig, which describes the fields.
type DialConfig struct {
	Credential    []byte
	AllowInsecure bool
	HTTPClient    *http.Client
	Timeout       time.Duration
	MaxMessage    int
}

// absolute returns the address as it is: only a page has a URL to which it could be relative.
func absolute(address string) string { return address }

// open makes the WebSocket of a client.
func (c *conn) open(ctx context.Context, address string, config DialConfig) (Socket, error) {
	client := *http.DefaultClient
	if config.HTTPClient != nil {
		client = *config.HTTPClient
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		c.update(func(time.Time) { c.remote = info.Conn.RemoteAddr() })
	}})

	var opened *websocket.Conn
	var response *http.Response
	var err error
	// This is exempt from strict FIPS mode as upgrade is. TLS still keeps to what FIPS approves.
	fips140.WithoutEnforcement(func() {
		opened, response, err = websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: &client})
	})
	if err != nil {
		return nil, dialError(response, err)
	}
	return librarySocket{opened}, nil
}

func dialError(response *http.Response, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", transport.ErrWrongKey, err)
	}
	if response == nil {
		return fmt.Errorf("%w: %w", transport.ErrTimeout, err)
	}
	kind := transport.ErrProtocol
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		kind = transport.ErrDenied
	case http.StatusTooManyRequests:
		kind = transport.ErrFull
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		kind = transport.ErrTimeout // a proxy could not reach the server
	}
	return fmt.Errorf("%w: %w", kind, err)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

const joinTimeout = 10 * time.Second

// joinFlags are the flags of each command that joins a game's server.
type joinFlags struct {
	key, password, room *string
	insecure            *bool
	getenv              func(string) string
}

func newJoinFlags(e *env) joinFlags {
	return joinFlags{
		key:      e.flags.String("key", "", "the server's public `KEY`, to pin, unless the address is udp://host:port#key"),
		insecure: e.flags.Bool("allow-insecure", false, "send the password with no key or over ws://, on a network that you trust"),
		password: e.flags.String("password", "", "the `PASSWORD` or other credential (default: $RECKON_PASSWORD)"),
		room:     e.flags.String("room", "", "the `ROOM` to join"),
		getenv:   e.getenv,
	}
}

// withJoinTimeout bounds both the dial and the wait for the welcome.
func withJoinTimeout(ctx context.Context, address string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, joinTimeout, fmt.Errorf("no answer from %s in %v", address, joinTimeout))
}

// connect dials as the flags say.
func (f joinFlags) connect(ctx context.Context, address string) (transport.Conn, error) {
	conn, err := dial(ctx, address, *f.key, []byte(cmp.Or(*f.password, f.getenv("RECKON_PASSWORD"))), *f.insecure)
	if errors.Is(err, transport.ErrInsecure) {
		return nil, errors.New("others could read the password on its way. " +
			"Give the server's -key or a wss:// URL, or on a network that you trust add -allow-insecure")
	}
	return conn, err
}

// dial takes host:port or a udp:// URL, or a ws:// or wss:// URL.
func dial(ctx context.Context, address, key string, credential []byte, insecure bool) (transport.Conn, error) {
	scheme, rest, isURL := strings.Cut(address, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case !isURL:
		rest = address
	case scheme == "udp":
	case scheme != "ws" && scheme != "wss":
		return nil, fmt.Errorf("%w: give host:port for UDP, or a URL that starts with ws:// or wss://", errUsage)
	case key != "":
		return nil, fmt.Errorf("%w: -key is for UDP; over wss:// the certificate names the server", errUsage)
	default:
		return ws.Dial(ctx, scheme+"://"+rest, ws.DialConfig{Credential: credential, AllowInsecure: insecure})
	}
	config := udp.DialConfig{Credential: credential, AllowInsecure: insecure}
	if key != "" {
		var err error
		config.ServerKey, err = udp.ParsePublicKey(key)
		if err != nil {
			return nil, fmt.Errorf("-key: %w", err)
		}
	}
	return udp.Dial(ctx, rest, config)
}

// hangUp closes a connection, and waits a moment for the close to go out. Otherwise the server would
// keep the player until a timeout.
func hangUp(conn transport.Conn) {
	conn.Close(nil)
	for deadline := time.Now().Add(250 * time.Millisecond); time.Now().Before(deadline); {
		if event, ok := conn.Receive(); event.Kind == transport.Closed {
			return
		} else if !ok {
			time.Sleep(frameTime)
		}
	}
}

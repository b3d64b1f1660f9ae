//go:build !js

package replica

import (
	"context"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// Dial and Listen use UDP, except in a browser. A program links only the transport that it can use.

func dial(ctx context.Context, addr string, credential []byte) (transport.Conn, error) {
	return udp.Dial(ctx, addr, udp.DialConfig{Credential: credential})
}

func listen(addr string) (transport.Listener, error) { return udp.Listen(addr, udp.Config{}) }

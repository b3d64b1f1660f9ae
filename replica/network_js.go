package replica

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
)

func dial(ctx context.Context, addr string, credential []byte) (transport.Conn, error) {
	addr = strings.TrimSpace(addr)
	if scheme, _, isURL := strings.Cut(addr, "://"); strings.EqualFold(scheme, "udp") || !isURL && !strings.HasPrefix(addr, "/") {
		return nil, fmt.Errorf(`dial %s: %w: a browser has no UDP. Give the ws:// or wss:// URL of a ws.Listener, or a path such as "/play"`,
			addr, errors.ErrUnsupported)
	}
	return ws.Dial(ctx, addr, ws.DialConfig{Credential: credential})
}

func listen(addr string) (transport.Listener, error) {
	return nil, fmt.Errorf("listen %s: %w: a browser cannot listen. For a game within the page, use NewManager and Connect", addr, errors.ErrUnsupported)
}

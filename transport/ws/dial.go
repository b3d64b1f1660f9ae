package ws

import (
	"context"

	"github.com/reckon/reckon/internal/transport/web"
	"github.com/reckon/reckon/transport"
)

// Dial connects to a ws:// or wss:// URL, and waits to be admitted. A refusal matches one of package
// transport's errors: an untrusted certificate is ErrWrongKey, and a server that cannot be reached
// is ErrTimeout. The context bounds the wait, not the connection.
//
// In a browser the address may also be a path on the page's own server, such as "/play". A browser hides
// why a socket failed to open, so there an untrusted certificate or a refused origin is ErrTimeout too.
func Dial(ctx context.Context, address string, config DialConfig) (transport.Conn, error) {
	return web.Dial(ctx, address, web.DialConfig(config), nil)
}

// Connect is Dial without the wait: the connection's first event is Connected, or else Closed with
// the reason. Until Connected, ServerTime is the zero time.
func Connect(address string, config DialConfig) transport.Conn {
	return web.Connect(address, web.DialConfig(config), nil)
}

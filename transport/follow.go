package transport

import (
	"context"
	"errors"
)

// Follower is an optional interface of a client's [Conn]. It lets the client follow its room to another
// server of a cluster. The connections of packages udp, ws and webtransport implement it. A Conn that wraps
// another should forward the method.
type Follower interface {
	// Follow dials another server as this connection was dialled, even after it has ended. address
	// is a URL: "udp://host:port#key", "ws://…" or "wss://…". One that is not for this transport
	// gives errors.ErrUnsupported. A nil credential stands for this connection's own.
	Follow(ctx context.Context, address string, credential []byte) (Conn, error)
}

func (c *hookedConn) Follow(ctx context.Context, address string, credential []byte) (Conn, error) {
	inner, ok := c.Conn.(Follower)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	next, err := inner.Follow(ctx, address, credential)
	if err != nil {
		return nil, err
	}
	return c.hook.Conn(next), nil
}

// WrapNext lets a recorder under the hook follow a client onto the connection on which it resumes.
func (c *hookedConn) WrapNext(next Conn) Conn {
	if inner, ok := c.Conn.(interface{ WrapNext(Conn) Conn }); ok {
		return inner.WrapNext(next)
	}
	return next
}

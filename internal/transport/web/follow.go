package web

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/reckon/reckon/transport"
)

type followFunc func(ctx context.Context, address string, credential []byte) (transport.Conn, error)

// follower never goes from wss to ws, which would bare the credential.
func follower(scheme string, first DialConfig, upgrade Upgrader) followFunc {
	first.Credential = bytes.Clone(first.Credential)
	return func(ctx context.Context, address string, credential []byte) (transport.Conn, error) {
		if !strings.HasPrefix(address, "wss://") && !strings.HasPrefix(address, scheme+"://") {
			return nil, errors.ErrUnsupported
		}
		config := first
		if credential != nil {
			config.Credential = credential
		}
		return Dial(ctx, address, config, upgrade)
	}
}

// Follow implements transport.Follower.
func (c *conn) Follow(ctx context.Context, address string, credential []byte) (transport.Conn, error) {
	if c.follow == nil {
		return nil, errors.ErrUnsupported
	}
	return c.follow(ctx, address, credential)
}

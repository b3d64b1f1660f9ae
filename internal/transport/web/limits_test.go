//go:build !js

package web

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

func TestAtMost4096ClientsWaitToBeAccepted(t *testing.T) {
	l, err := NewListener(Config{})
	require.NoError(t, err)
	for range 4096 {
		require.NoError(t, l.register(new(conn)))
	}
	require.ErrorIs(t, l.register(new(conn)), transport.ErrFull)
	_, ok := l.Accept()
	require.True(t, ok)
	require.NoError(t, l.register(new(conn)))
}

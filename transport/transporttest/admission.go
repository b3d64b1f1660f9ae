package transporttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

func (r *rig) admit(admission transport.Admission) {
	if r.NoAdmission {
		r.Skip("the transport has no admission")
	}
	r.start(Config{Admission: admission})
	if admission.Check != nil {
		// A check runs on a goroutine, which a simulated clock could leave behind.
		sleep := r.Sleep
		r.Sleep = func(d time.Duration) {
			sleep(d)
			time.Sleep(time.Millisecond)
		}
	}
}

func (r *rig) refused(credential string, want error) error {
	r.Helper()
	client := r.dial(credential)
	client.awaitClosed(want)
	require.False(r, client.connected, "a refused client saw Connected")
	require.Empty(r, r.accepted, "a refused client was accepted")
	return client.closed
}

func password(r *rig) {
	r.admit(transport.Admission{Password: "sesame"})
	for _, wrong := range []string{"", "sesam", "sesame "} {
		_ = r.refused(wrong, transport.ErrDenied)
	}
	r.join(r.dial("sesame")).works()
}

func check(r *rig) {
	r.admit(transport.Admission{Check: func(_ context.Context, credential []byte, addr net.Addr) (string, error) {
		assert.NotEmpty(r, addr.String())
		switch string(credential) {
		case "old":
			return "", fmt.Errorf("%w: update to 1.2", transport.ErrVersion)
		case "broken":
			return "", errors.New("secret of the database")
		}
		return "player " + string(credential), nil
	}})
	require.ErrorContains(r, r.refused("old", transport.ErrVersion), "update to 1.2")
	require.NotContains(r, r.refused("broken", transport.ErrDenied).Error(), "secret")
	client := r.dial("7")
	require.Equal(r, "player 7", r.join(client).Identity())
	require.Empty(r, client.Identity())
}

func slowCheck(r *rig) {
	var waiting atomic.Int32
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	r.admit(transport.Admission{Check: func(_ context.Context, credential []byte, _ net.Addr) (string, error) {
		if string(credential) == "slow" {
			waiting.Add(1)
			select {
			case <-gate:
			case <-time.After(patience):
				return "", fmt.Errorf("%w: a slow check stalled the server", transport.ErrDenied)
			}
		}
		return string(credential), nil
	}})
	slow := r.dial("slow")
	r.until("the slow check starts", func() bool { return waiting.Load() > 0 })
	r.join(r.dial("quick")).works()
	require.False(r, slow.connected)
	release()
	require.Equal(r, "slow", r.join(slow).Identity())
	require.EqualValues(r, 1, waiting.Load(), "one credential was checked twice")
}

func full(r *rig) {
	r.admit(transport.Admission{MaxClients: 2})
	first := r.join(r.dial(""))
	r.join(r.dial(""))
	_ = r.refused("", transport.ErrFull)
	first.peer.Close(nil)
	first.awaitClosed(transport.ErrClosed)
	r.join(r.dial("")).works()
}

func ban(r *rig) {
	bans := new(transport.Bans)
	r.admit(transport.Admission{Bans: bans})
	server := r.join(r.dial(""))
	everyone := []string{"0.0.0.0/0", "::/0"} // each client may have an address of its own

	require.NoError(r, bans.Add(server.RemoteAddr().String(), time.Time{}, "cheating"))
	server.awaitClosed(transport.ErrBanned)
	server.peer.awaitClosed(transport.ErrBanned)
	require.ErrorContains(r, server.peer.closed, "cheating")
	require.NoError(r, bans.Remove(server.RemoteAddr().String()))

	for _, prefix := range everyone {
		require.NoError(r, bans.Add(prefix, r.Now().Add(time.Hour), "closed for the night"))
	}
	require.ErrorContains(r, r.refused("", transport.ErrBanned), "closed for the night")
	for _, prefix := range everyone {
		require.NoError(r, bans.Add(prefix, r.Now().Add(tick), ""))
	}
	r.run(2 * tick)
	r.join(r.dial("")).works()
}

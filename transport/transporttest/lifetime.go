package transporttest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

func closeReasons(r *rig) {
	r.start(Config{})
	for i, c := range []struct {
		reason, want error
		text         string
	}{
		{nil, transport.ErrClosed, ""},
		{fmt.Errorf("%w: away too long, José", transport.ErrKicked), transport.ErrKicked, "away too long, José"},
		{transport.ErrVersion, transport.ErrVersion, ""},
		{errors.New("bored"), transport.ErrClosed, "bored"},
		{fmt.Errorf("%w: %s", transport.ErrBanned, strings.Repeat("é", 50_000)), transport.ErrBanned, "ééé"},
	} {
		closer := r.dial("")
		if server := r.join(closer); i%2 == 1 {
			closer = server
		}
		closer.sendState(10) // whose notice must come before Closed
		closer.Close(c.reason)
		closer.Close(transport.ErrFull) // the first reason stands
		require.Error(r, closer.Send(nil, transport.Delivery{}), "Send worked after Close")

		other := closer.peer
		other.awaitClosed(c.want)
		require.ErrorContains(r, other.closed, c.text)
		require.ErrorIs(r, other.Send(nil, transport.Delivery{}), c.want)
		_, err := other.SendState(r.Now(), nil)
		require.ErrorIs(r, err, c.want)
		r.until("the closing end has its own Closed", func() bool { return closer.closed != nil })
	}
}

func gracefulClose(r *rig) {
	client, server := r.pair()
	const count = 20
	for n := range count {
		server.send(n, 2000, transport.Delivery{})
	}
	server.Close(transport.ErrKicked)
	r.ends = []*end{client} // a game forgets a connection once it has closed it
	client.awaitClosed(transport.ErrKicked)
	require.Len(r, client.messages, count)
	for n, m := range client.messages {
		require.Equal(r, n, number(r, m))
	}
}

func shutdown(r *rig) {
	r.pair()
	r.join(r.dial(""))
	require.NoError(r, r.Listener.Close())
	for _, e := range r.ends {
		e.awaitClosed(transport.ErrShutdown)
	}
}

// shortTimeout is still long enough that a busy machine does not trip it.
const shortTimeout = 4 * time.Second

func idle(r *rig) {
	r.start(Config{Timeout: shortTimeout})
	client := r.dial("")
	r.join(client)
	r.Sleep(shortTimeout * 3 / 2)
	client.works()
}

func timeout(r *rig) {
	r.start(Config{Timeout: shortTimeout})
	if r.Cut == nil {
		r.Skip("the network has no Cut")
	}
	r.join(r.dial(""))
	r.Cut()
	start := r.Now()
	for _, e := range r.ends {
		e.sendState(10)
	}
	r.dial("")
	for _, e := range r.ends {
		e.awaitClosed(transport.ErrTimeout)
	}
	require.Greater(r, r.Now().Sub(start), shortTimeout/2)
}

func serverTime(r *rig) {
	client, server := r.pair()
	var last [2]time.Time
	start := r.Now()
	r.until("the clocks agree within 5 ms", func() bool {
		now := r.Now()
		for i, e := range []*end{client, server} {
			t := e.ServerTime(now)
			require.False(r, t.Before(last[i]), "ServerTime ran backwards by %v", last[i].Sub(t))
			last[i] = t
		}
		require.WithinDuration(r, now, last[1], time.Second, "the server's own clock")
		return now.Sub(start) > 2*time.Second && last[0].Sub(last[1]).Abs() < 5*time.Millisecond
	})
}

func stamps(r *rig) {
	client, server := r.pair()
	client.deaf = true
	sent := r.Now()
	server.send(0, 10, transport.Delivery{})
	// Some transports count a message as queued until it is read, so the wait is bounded.
	r.until("the message is acknowledged", func() bool { return server.Stats().Queued == 0 || r.Now().Sub(sent) > shortTimeout })
	r.run(2 * tick)
	read := r.Now()
	client.deaf = false
	client.awaitMessages(1)
	require.WithinRange(r, client.messages[0].Time, sent, read.Add(-tick))
}

func stats(r *rig) {
	client, server := r.pair()
	const size = 50_000
	server.send(0, size, transport.Delivery{})
	require.Positive(r, server.Stats().Queued)
	client.awaitMessages(1)
	r.until("nothing is queued", func() bool { return server.Stats().Queued == 0 })
	from, to := server.Stats(), client.Stats()
	for _, bytes := range []uint64{from.BytesSent, to.BytesReceived} {
		require.GreaterOrEqual(r, bytes, uint64(size))
		require.Less(r, bytes, uint64(4*size))
	}
	require.Less(r, to.BytesSent, uint64(size))
	require.Positive(r, from.PacketsSent)
	require.Positive(r, to.PacketsReceived)
	require.True(r, from.RTT >= 0 && from.RTT < patience && from.Jitter >= 0, "RTT %v, jitter %v", from.RTT, from.Jitter)
	require.True(r, from.Loss >= 0 && from.Loss <= 1, "loss %v", from.Loss)
}

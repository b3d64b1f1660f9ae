package bot_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

func TestAFleetPlaysOnItsOwnSocketsAndItsFramesAreNoPartOfTheRoundTrip(t *testing.T) {
	const frame = 50 * time.Millisecond
	listener, err := udp.Listen("127.0.0.1:0", udp.Config{Timeout: time.Hour})
	require.NoError(t, err)
	g, err := game.Serve(listener, game.Config{Players: 2, NPCs: 10, TickRate: float64(time.Second / frame)})
	require.NoError(t, err)
	defer g.Manager.Close()
	fleet, err := bot.Start(2, 0.5, 1, func(uint64) (transport.Conn, error) {
		return bot.Connect(listener.Addr().(*net.UDPAddr).AddrPort())
	})
	require.NoError(t, err)
	defer fleet.Close()

	// Each state packet waits a whole frame to be read.
	quick := func() bool { return listener.Stats().RTT < frame/4 }
	for start, frames := time.Now(), 0; frames < 20 || fleet.Count((*bot.Bot).Loading) > 0 || !quick(); frames++ {
		require.Less(t, time.Since(start), time.Minute, "the round trip is %v", listener.Stats().RTT)
		fleet.Update(time.Now, 1)
		g.Manager.Receive(time.Now())
		g.Step(frame)
		g.Manager.Send(time.Now())
		time.Sleep(frame)
	}
	require.NoError(t, fleet.Err())
	require.Equal(t, 2, g.Joins)
}

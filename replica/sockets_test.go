package replica_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/udp"
)

// On real sockets the workers deliver state, events and grants themselves. Run this with -race too.
func TestWorkersServeACrowdOnRealSockets(t *testing.T) {
	t.Parallel()
	const crowd, rounds = 140, 3
	type pawn struct {
		Pos   entity.Vec2 `net:"position,client"`
		Round int         `net:""`
	}
	schema := entity.NewSchema("crowd")
	pawns := entity.Define[pawn](schema, "pawn")
	cheers := replica.DefineEvent[int](schema, "cheer")

	listener, err := udp.Listen("127.0.0.1:0", udp.Config{Timeout: time.Hour})
	require.NoError(t, err)
	m, err := replica.NewManager(schema, replica.Config{Workers: 4})
	require.NoError(t, err)
	defer m.Close()
	m.Serve(listener)
	m.OnJoin(func(p *replica.Peer) { p.Own(pawns.Spawn(m, &pawn{})) })
	flag := pawns.Spawn(m, &pawn{})

	clients, heard := make([]*replica.Client, crowd), make([][]int, crowd)
	for i := range clients {
		conn, err := udp.Dial(context.Background(), listener.Addr().String(), udp.DialConfig{Timeout: time.Hour})
		require.NoError(t, err)
		clients[i] = replica.NewClient(conn, schema, replica.ClientConfig{})
		defer clients[i].Close()
		cheers.Handle(clients[i], func(_ replica.From, round int) { heard[i] = append(heard[i], round) })
	}
	ticker := time.NewTicker(time.Second / 30)
	defer ticker.Stop()
	playUntil := func(done func(i int, c *replica.Client) bool) {
		for start, waiting := time.Now(), true; waiting; <-ticker.C {
			require.Less(t, time.Since(start), 2*time.Minute)
			m.Receive(time.Now())
			m.Send(time.Now())
			waiting = false
			for i, c := range clients {
				require.NoError(t, c.Update(time.Now()))
				waiting = waiting || !done(i, c)
			}
		}
	}
	playUntil(func(_ int, c *replica.Client) bool { return c.Synced() })
	for round := 1; round <= rounds; round++ {
		for _, p := range pawns.All(m) {
			p.Pos.X, p.Round = float64(round), round
		}
		require.NoError(t, cheers.Send(replica.About(m, flag), round))
		playUntil(func(i int, c *replica.Client) bool {
			current := 0
			for _, p := range pawns.All(c) {
				if p.Round == round {
					current++
				}
			}
			_, mine := pawns.Mine(c)
			return current == crowd+1 && len(heard[i]) >= round && mine.Pos.X == float64(round)
		})
	}
	for _, got := range heard {
		require.Equal(t, []int{1, 2, 3}, got)
	}
}

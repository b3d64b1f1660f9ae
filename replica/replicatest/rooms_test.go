package replicatest_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
)

func TestPeerAndConvergeFollowAClientBetweenRooms(t *testing.T) {
	w := replicatest.New(exampleT{}, schema, replica.Config{})
	cave, err := w.Rooms.Open("cave")
	require.NoError(t, err)
	wreck := &Ship{Fuel: 9}
	cave.Tune(Ships.Spawn(cave, wreck), entity.Dormant(true))
	ship := Ships.Spawn(w.Server, &Ship{})
	mover, stayer := w.Join(bad), w.Join(bad)
	w.Peer(mover).Own(ship)
	w.Peer(mover).Move("cave", nil)
	w.Converge()
	require.Equal(t, "cave", mover.Room())
	require.Same(t, cave.Owner(ship), w.Peer(mover))
	require.Equal(t, []int{2, 0}, []int{Ships.Len(mover), Ships.Len(stayer)})
	require.NoError(t, replicatest.Diff(cave, mover))
	require.Error(t, replicatest.Diff(w.Server, mover))

	wreck.Fuel = 3
	require.Contains(t, failure(w.Converge), "client 1: ship 1: Fuel is 9 on the client and 3 on the server")
}

func TestARoomIsTickedFromItsOpeningUntilItsPeersHaveLeft(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	left := 0
	w.Rooms.HandleMissing(func(name, _ string) error {
		m, err := w.Rooms.Open(name)
		m.OnLeave(func(*replica.Peer, error) { left++ })
		return err
	})
	w.ClientConfig.Room = "cave"
	c := w.Join(bad)
	cave := w.Rooms.Get(c.Room())
	before := cave.Tick()
	w.Run(time.Second)
	require.Equal(t, before+30, cave.Tick())
	require.NoError(t, cave.Close())
	w.Until(func() bool { return !c.Connected() })
	require.Equal(t, 1, left)
	require.Nil(t, w.Peer(c))
}

func TestEachClientHasItsOwnFrameRate(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	ship := &Ship{}
	id := Ships.Spawn(w.Server, ship)
	w.Step = func(dt time.Duration) { ship.Pos.X += 10 * dt.Seconds() }
	rates := []float64{0, 7, 30, 144}
	frames, drawn := make([][]time.Time, len(rates)), make([][]float64, len(rates))
	var clients []*replica.Client
	for _, hz := range rates {
		clients = append(clients, w.Join(netsim.Conditions{Latency: 20 * time.Millisecond}))
		w.SetFrameRate(clients[len(clients)-1], hz)
	}
	w.Run(3 * time.Second)
	for i, c := range clients {
		w.OnFrame(c, func(now time.Time) {
			frames[i], drawn[i] = append(frames[i], now), append(drawn[i], Ships.Get(c, id).Pos.X)
		})
	}
	w.Run(2 * time.Second)
	for i, hz := range []float64{30, 7, 30, 144} {
		require.InDelta(t, 2*hz, len(frames[i]), 1)
		for n := 1; n < len(frames[i]); n++ {
			require.InDelta(t, 1/hz, frames[i][n].Sub(frames[i][n-1]).Seconds(), 1e-6)
			require.InEpsilon(t, 10/hz, drawn[i][n]-drawn[i][n-1], .3, "every frame draws the ship further on")
		}
	}

	w.SetFrameRate(clients[3], 0)
	frames[3] = nil
	w.Run(time.Second)
	require.Len(t, frames[3], 30)
}

func TestABadFrameRateOrAStrangeClientFailsTheTest(t *testing.T) {
	w := replicatest.New(exampleT{}, schema, replica.Config{})
	c := w.Join(netsim.Conditions{})
	for _, hz := range []float64{-1, 1e-30, math.NaN(), math.Inf(1)} {
		require.Contains(t, failure(func() { w.SetFrameRate(c, hz) }), "a frame rate of")
	}
	stranger := w.Server.Connect(replica.ClientConfig{})
	require.Contains(t, failure(func() { w.OnFrame(stranger, nil) }), "OnFrame was given a client that did not join")
}

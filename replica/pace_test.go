package replica_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
)

func TestALoopOffTheTickRateIsLoggedOnce(t *testing.T) {
	for hz, warnings := range map[time.Duration]int{60: 1, 35: 1, 33: 1, 27: 1, 20: 1, 30: 0, 32: 0} {
		var log strings.Builder
		m := must(replica.NewManager(game, replica.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		for tick := range 40 * hz {
			now := time.Unix(1, 0).Add(tick * time.Second / hz)
			m.Receive(now)
			m.Send(now)
		}
		require.Equal(t, warnings, strings.Count(log.String(), fmt.Sprintf("measured=%d configured=30", hz)), log.String())
		require.Equal(t, warnings, strings.Count(log.String(), "\n"))
	}
}

func TestAHostingPlayerRunsOnTheTimeThatItIsGiven(t *testing.T) {
	for _, start := range []time.Time{time.Unix(1, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)} {
		m, drone := must(replica.NewManager(game, replica.Config{})), &Mover{}
		id, c := Drones.Spawn(m, drone), m.Connect(replica.ClientConfig{})
		for tick := range 300 {
			now := start.Add(time.Duration(tick) * time.Second / 30)
			m.Receive(now)
			drone.Pos.X += .1
			m.Send(now)
			require.NoError(t, c.Update(now))
			if tick > 30 {
				require.InDelta(t, float64(m.Tick()-1)-1.5, c.Tick(), .01)
				require.InDelta(t, drone.Pos.X-.15, Drones.Get(c, id).Pos.X, .06, "within its tolerance and a step")
			}
		}
	}
}

func TestBothEndsKnowTheLengthOfATick(t *testing.T) {
	r := newRigOf(t, ranch, replica.Config{TickRate: 50}, linkTimeout)
	p := r.dial(cleanLink, ranch, replica.ClientConfig{})
	require.Zero(t, p.TickDuration())
	r.synced(p)
	require.Equal(t, 20*ms, r.m.TickDuration())
	require.Equal(t, 20*ms, p.TickDuration())
}

package recipes_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

type Fighter struct {
	Clip    string `net:"intern"` // such as "idle" or "swing"
	Started int64  `net:""`       // the tick at which the clip began
}

var (
	dojo     = entity.NewSchema("dojo")
	Fighters = entity.Define[Fighter](dojo, "fighter")
)

func play(m *replica.Manager, f *Fighter, clip string) {
	f.Clip, f.Started = clip, m.Tick()
}

// secondsIntoClip says which moment of its clip a fighter should be drawn at.
func secondsIntoClip(c *replica.Client, f *Fighter) float64 {
	return max(c.Tick()-float64(f.Started), 0) * c.TickDuration().Seconds()
}

func TestALateJoinerSeesAnAnimationAtTheSameFrame(t *testing.T) {
	const tickRate = 50
	w := replicatest.New(t, dojo, replica.Config{TickRate: tickRate})
	m, fighter := w.Server, &Fighter{Clip: "idle"}
	id := Fighters.Spawn(m, fighter)
	early := w.Join(far)
	var changesAt []float64
	Fighters.OnChange(early, func(_ netid.ID, _, f *Fighter) { changesAt = append(changesAt, secondsIntoClip(early, f)) })
	w.Run(time.Second)

	play(m, fighter, "swing")
	w.Run(2 * time.Second)
	late := w.Join(far)
	w.Run(time.Second)
	seen := secondsIntoClip(early, Fighters.Get(early, id))
	require.InDelta(t, float64(m.Tick()-fighter.Started)/tickRate, seen, 0.25)
	require.InDelta(t, seen, secondsIntoClip(late, Fighters.Get(late, id)), 1.0/tickRate)
	require.Equal(t, "swing", Fighters.Get(late, id).Clip)

	play(m, fighter, "swing")
	w.Run(time.Second)
	require.Len(t, changesAt, 2, "one update for each start, and none in between")
	for _, at := range changesAt {
		require.Less(t, at, 1.1/tickRate, "the clip is seen from its start")
	}
}

func TestAPredictedClipStartsAtOnce(t *testing.T) {
	school := entity.NewSchema("school")
	fighters, swing := entity.Define[Fighter](school, "fighter"), replica.DefineInput[bool](school, "swing")
	step := func(f *Fighter, pressed bool, s replica.Step) {
		if pressed {
			f.Clip, f.Started = "swing", s.Tick
		}
	}
	w := replicatest.New(t, school, replica.Config{})
	replica.PredictTicks(w.Server, fighters, swing, step)
	onServer := &Fighter{Clip: "idle"}
	w.Server.OnJoin(func(p *replica.Peer) { p.Own(fighters.Spawn(w.Server, onServer)) })
	pressed := false
	c := w.Join(far, func(c *replica.Client) {
		replica.PredictTicks(c, fighters, swing, step)
		swing.Sample(c, func() bool {
			defer func() { pressed = false }()
			return pressed
		})
	})
	w.Run(2 * time.Second)

	pressed = true
	w.Run(time.Second / 15)
	_, mine := fighters.Mine(c)
	require.Equal(t, []string{"swing", "idle"}, []string{mine.Clip, onServer.Clip})
	require.InDelta(t, float64(mine.Started), c.PredictedTick(), 2)
	started := mine.Started
	w.Run(time.Second)
	require.Equal(t, started, onServer.Started)
}

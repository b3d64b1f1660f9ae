package recipes_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

type Rider struct {
	Pos     entity.Vec2 `net:"position"`
	Mounted bool        `net:""`
}

type Horse struct {
	Pos entity.Vec2 `net:"position"`
}

type Reins struct {
	X, Y float64 `net:"min=-1,max=1,step=0.01"`
}

var (
	ranch  = entity.NewSchema("ranch")
	Riders = entity.Define[Rider](ranch, "rider")
	Horses = entity.Define[Horse](ranch, "horse")
	Go     = replica.DefineInput[Reins](ranch, "go")
)

func predictRiding(end entity.World) { // on the server, and on each client
	replica.Predict(end, Riders, Go, func(r *Rider, in Reins, dt time.Duration) {
		if !r.Mounted {
			r.Pos = r.Pos.Add(entity.Vec2(in).Scale(2 * dt.Seconds()))
		}
	})
	replica.Predict(end, Horses, Go, func(h *Horse, in Reins, dt time.Duration) {
		h.Pos = h.Pos.Add(entity.Vec2(in).Scale(10 * dt.Seconds()))
	})
}

func mount(m *replica.Manager, p *replica.Peer, rider, horse netid.ID) error {
	if m.Owner(horse) != nil {
		return errors.New("that horse is taken")
	}
	if err := m.Attach(rider, horse); err != nil {
		return err
	}
	r := Riders.Get(m, rider)
	r.Pos, r.Mounted = entity.Vec2{Y: 1}, true // Pos is now an offset from the horse
	p.Own(horse)                               // so that p's inputs steer it
	return nil
}

func dismount(m *replica.Manager, rider, horse netid.ID) error {
	Riders.Get(m, rider).Mounted = false
	m.Disown(horse)
	return m.Detach(rider)
}

func keepHorses(m *replica.Manager) {
	m.OnLeave(func(p *replica.Peer, _ error) {
		for id := range p.Owned() {
			if Horses.Get(m, id) != nil {
				m.Disown(id)
			}
		}
	})
}

type Platform struct {
	Pos entity.Vec2 `net:"position"`
}

var Platforms = entity.Define[Platform](ranch, "platform")

func board(m *replica.Manager, rider, platform netid.ID) error {
	if err := m.Attach(rider, platform); err != nil {
		return err
	}
	r := Riders.Get(m, rider)
	r.Pos = r.Pos.Sub(Platforms.Get(m, platform).Pos) // the same place, as an offset
	return nil
}

// newRanch returns a world with one predicted rider, who follows the reins.
func newRanch(t *testing.T, reins *Reins) (*replicatest.World, *replica.Client, netid.ID) {
	w := replicatest.New(t, ranch, replica.Config{})
	predictRiding(w.Server)
	keepHorses(w.Server)
	c := w.Join(far, func(c *replica.Client) {
		predictRiding(c)
		Go.Sample(c, func() Reins { return *reins })
	})
	rider := Riders.Spawn(w.Server, &Rider{Pos: entity.Vec2{X: 5}})
	w.Peer(c).Own(rider)
	w.Converge()
	return w, c, rider
}

func TestARiderSteersAHorseAndStaysInTheSaddle(t *testing.T) {
	var reins Reins
	w, c, rider := newRanch(t, &reins)
	m, onlooker := w.Server, w.Join(far)
	horse := Horses.Spawn(m, &Horse{Pos: entity.Vec2{X: 6}})
	require.NoError(t, mount(m, w.Peer(c), rider, horse))
	require.Error(t, mount(m, w.Peer(onlooker), rider, horse))
	w.Run(time.Second)

	corrections := c.Stats().Corrections
	reins.X = 1
	w.Run(time.Second / 15)
	require.Greater(t, Horses.Get(c, horse).Pos.X, 6.0, "the horse answers at once")
	require.InDelta(t, 6, Horses.Get(m, horse).Pos.X, 1e-9, "before the server has heard")
	for range 60 {
		w.Run(time.Second / 30)
		for _, viewer := range []*replica.Client{c, onlooker} {
			at, _ := viewer.WorldPosition(rider)
			require.InDelta(t, Horses.Get(viewer, horse).Pos.X, at.X, 0.011)
			require.InDelta(t, 1, at.Y, 0.011)
		}
	}
	require.Equal(t, corrections, c.Stats().Corrections)

	reins.X = 0
	w.Run(time.Second)
	require.NoError(t, dismount(m, rider, horse))
	left := Horses.Get(m, horse).Pos.X
	reins.X = 1
	w.Run(time.Second)
	require.InDelta(t, left, Horses.Get(m, horse).Pos.X, 1e-9)
	require.InDelta(t, left+2, Riders.Get(m, rider).Pos.X, 0.5, "the rider walks on from there")

	require.NoError(t, mount(m, w.Peer(c), rider, horse))
	require.NoError(t, c.Close())
	w.Until(func() bool { return Riders.Len(m) == 0 })
	require.Equal(t, 1, Horses.Len(m), "the horse outlives its rider")
}

func TestARiderWalksOnAMovingPlatformWithoutCorrections(t *testing.T) {
	var reins Reins
	w, c, rider := newRanch(t, &reins)
	m, deck := w.Server, &Platform{Pos: entity.Vec2{X: 4}}
	platform := Platforms.Spawn(m, deck)
	require.NoError(t, board(m, rider, platform))
	at, _ := m.WorldPosition(rider)
	require.Equal(t, entity.Vec3{X: 5}, at, "boarding does not move the rider")
	w.Step = func(dt time.Duration) { deck.Pos.Y += 3 * dt.Seconds() }
	w.Run(time.Second)

	corrections := c.Stats().Corrections
	reins.X = 1
	w.Run(2 * time.Second)
	at, _ = c.WorldPosition(rider)
	require.InDelta(t, 9, at.X, 0.2)
	require.InDelta(t, Platforms.Get(c, platform).Pos.Y, at.Y, 0.011)
	require.Greater(t, at.Y, 8.0)
	require.Equal(t, corrections, c.Stats().Corrections)
}

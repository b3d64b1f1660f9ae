package world_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/world"
)

func TestADormantEntityLetsGoOfALevelWithNoViewer(t *testing.T) {
	type crate struct {
		Pos entity.Vec2 `net:"position,step=1"`
	}
	game := entity.NewSchema("game")
	entity.Define[crate](game, "crate", entity.Dormant(true))
	s := (*schema.Schema)(game)
	w := world.New(s, new(world.IDs), 30)
	e := w.Get(w.Spawn(s.Type("crate"), new(crate)))
	run := func(ticks int) {
		for range ticks {
			w.Capture()
			w.EndTick()
		}
	}
	run(30)
	w.JoinLevel(e.Number, 3)
	run(150)
	require.NotNil(t, e.Kept(3))
	w.LeaveLevel(e.Number, 3)
	run(150)
	require.Nil(t, e.Kept(3))
}

package entity_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
)

type ship struct {
	Pos entity.Vec2 `net:"position"`
}

type flag struct {
	Up bool `net:""`
}

func TestAMistakePanicsAndSaysWhatItIs(t *testing.T) {
	type typo struct {
		HP int `net:"mx=5"`
	}
	type hidden struct {
		hp int `net:""` //nolint:unused // the mistake under test
	}
	type backwards struct {
		HP int `net:"min=9,max=1"`
	}
	type upright struct {
		Pos entity.Vec3 `net:"position,up=y"`
	}
	type flat struct {
		Pos entity.Vec3 `net:"position"`
	}
	type dial struct {
		Turn float64 `net:"angle,smooth"`
	}
	tier := func(beyond float64) entity.Option { return entity.Tier(beyond, 1, 1) }
	server := func(s *entity.Schema) *replica.Manager {
		m, err := replica.NewManager(s, replica.Config{})
		require.NoError(t, err)
		return m
	}
	for want, mistake := range map[string]func(s *entity.Schema){
		`typo.*HP.*mx`:             func(s *entity.Schema) { entity.Define[typo](s, "typo") },
		`hidden.*hp.*export`:       func(s *entity.Schema) { entity.Define[hidden](s, "hidden") },
		`backwards.*HP.*min`:       func(s *entity.Schema) { entity.Define[backwards](s, "backwards") },
		`"x".*taken`:               func(s *entity.Schema) { entity.Define[ship](s, "x"); entity.Define[flag](s, "x") },
		`already in use`:           func(s *entity.Schema) { server(s); entity.Define[ship](s, "x") },
		`defined in schema`:        func(s *entity.Schema) { entity.Define[ship](s, "x").Len(server(entity.NewSchema("other"))) },
		`nil pointer for type "x"`: func(s *entity.Schema) { entity.Define[ship](s, "x").Spawn(server(s), nil) },
		`"x".*needs a field`:       func(s *entity.Schema) { entity.Define[flag](s, "x", tier(1)) },
		`nearest first`:            func(s *entity.Schema) { entity.Define[ship](s, "x", tier(2), tier(1)) },
		`at most 3 Tiers`:          func(s *entity.Schema) { entity.Define[ship](s, "x", tier(1), tier(2), tier(3), tier(4)) },
		`choose Interpolate`:       func(s *entity.Schema) { entity.Define[ship](s, "x", entity.Smoothing(9)) },
		`function of.*ship`:        func(s *entity.Schema) { entity.Define[ship](s, "x", entity.Simulate(func(*flag, time.Duration) {})) },
		`"x".*"y".*up=y`:           func(s *entity.Schema) { entity.Define[upright](s, "y"); entity.Define[flat](s, "x") },
		`Tolerance needs`:          func(s *entity.Schema) { entity.Define[flag](s, "x", entity.Tolerance(1)) },
		`remove Tier or Simulate`: func(s *entity.Schema) {
			entity.Define[ship](s, "x", tier(1), entity.Simulate(func(*ship, time.Duration) {}))
		},
		`step.*smooth`:     func(s *entity.Schema) { entity.Define[dial](s, "x", entity.Simulate(func(*dial, time.Duration) {})) },
		`Snap.*smooth`:     func(s *entity.Schema) { entity.Define[dial](s, "x", entity.Snap) },
		`Rate\(-1\)`:       func(*entity.Schema) { entity.Rate(-1) },
		`Tolerance\(NaN\)`: func(*entity.Schema) { entity.Tolerance(math.NaN()) },
		`Priority\(0\)`:    func(*entity.Schema) { entity.Priority(0) },
		`Tier\(\+Inf\)`:    func(*entity.Schema) { entity.Tier(1, 1, math.Inf(1)) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { require.Regexp(t, "^reckon: .*"+want, fmt.Sprint(recover())) }()
			mistake(entity.NewSchema("game"))
		})
	}
}

func TestAHandleFindsOnlyItsOwnTypeInEachWorld(t *testing.T) {
	s := entity.NewSchema("game")
	ships, flags := entity.Define[ship](s, "ship"), entity.Define[flag](s, "flag")
	here, err := replica.NewManager(s, replica.Config{})
	require.NoError(t, err)
	there, err := replica.NewManager(s, replica.Config{})
	require.NoError(t, err)
	value := &ship{}
	id := ships.Spawn(here, value)
	require.Same(t, value, ships.Get(here, id))
	require.Nil(t, flags.Get(here, id))
	require.Nil(t, ships.Get(there, id))
	here.Despawn(id)
	require.Zero(t, ships.Len(here))
	require.Greater(t, ships.Spawn(here, value), id)
}

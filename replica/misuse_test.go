package replica_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

func TestAnOptionWithNoEffectPanics(t *testing.T) {
	s := entity.NewSchema("options")
	require.PanicsWithValue(t, `reckon: event "e" cannot have a Timeout, because it gets no reply: remove the option, or use a call`, func() {
		replica.DefineEvent[int](s, "e", replica.Timeout(time.Second))
	})
	require.PanicsWithValue(t, `reckon: call "c" cannot be Unreliable: use an event`, func() {
		replica.DefineCall[int, int](s, "c", replica.Unreliable())
	})
}

func TestAMistakePanicsAndSaysWhatItIs(t *testing.T) {
	type sealed struct{ text string } //nolint:unused // the mistake under test
	type omitted struct {
		Key string `net:"-"`
	}
	for want, mistake := range map[string]func(s *entity.Schema){
		`"e".*sealed has no exported`:   func(s *entity.Schema) { replica.DefineEvent[sealed](s, "e") },
		`omitted.Key would be sent`:     func(s *entity.Schema) { replica.DefineEvent[map[string][]*omitted](s, "e") },
		`"c".*Unit.Secret would be`:     func(s *entity.Schema) { replica.DefineCall[int, Unit](s, "c") },
		`field Why.*fmt.Stringer holds`: func(s *entity.Schema) { replica.DefineCall[struct{ Why fmt.Stringer }, int](s, "c") },
		`cannot carry a chan int`:       func(s *entity.Schema) { replica.DefineEvent[chan int](s, "e") },
		`Do was given a nil`:            func(s *entity.Schema) { _ = must(replica.NewManager(s, replica.Config{})).Do(nil) },
		`"unit".*no field tagged client`: func(*entity.Schema) {
			replica.CheckWrites(must(replica.NewManager(game, replica.Config{})), Units, nil)
		},
		`Send was called during Receive`: func(s *entity.Schema) {
			m := must(replica.NewManager(s, replica.Config{}))
			require.NoError(t, m.Do(func() { m.Send(time.Time{}) }))
			m.Receive(time.Time{})
		},
		`Update was called during Update`: func(*entity.Schema) {
			r := newSerialRig(t, game, replica.Config{}, linkTimeout)
			p := r.dial(cleanLink, game, replica.ClientConfig{})
			p.OnRoom(func(string) { _ = p.Update(r.network.Now()) })
			r.run(time.Second)
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { require.Regexp(t, "^reckon: .*"+want, fmt.Sprint(recover())) }()
			mistake(entity.NewSchema("game"))
		})
	}
}

func TestValuesThatMsgpackCarriesCanBeDefined(t *testing.T) {
	type tree struct {
		At       time.Time
		Anything any
		Children []*tree
		Secret   int    `net:"owner" msgpack:"-"`
		Done     func() `msgpack:"-"`
	}
	require.NotPanics(t, func() { replica.DefineCall[tree, struct{}](entity.NewSchema("game"), "c") })
}

func TestASecondRunFails(t *testing.T) {
	m := must(replica.NewManager(game, replica.Config{}))
	require.NoError(t, m.Run(t.Context(), func(time.Duration) {
		require.ErrorContains(t, m.Run(t.Context(), nil), "already been run")
		m.Close()
	}))
}

func TestAServerThatNeverReceivesIsNamedOnBothEnds(t *testing.T) {
	var log strings.Builder
	r := newRig(t, replica.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	p := r.dial(cleanLink, game, replica.ClientConfig{})
	for start := r.network.Now(); p.err == nil; r.frames(r.network.Now().Add(r.dt)) {
		require.Less(t, r.network.Now().Sub(start), 61*time.Second)
		r.m.Send(r.network.Now())
	}
	require.ErrorIs(t, p.err, transport.ErrTimeout)
	require.ErrorContains(t, p.err, "check that the room is being run")
	require.Equal(t, 1, strings.Count(log.String(), "never Receive"))
}

func TestLoadingFinishedBeforeTheWelcomeCountsForTheFirstRoomAlone(t *testing.T) {
	r := newRig(t)
	r.open("cave")
	p := r.dial(cleanLink, game, replica.ClientConfig{Loads: true})
	p.FinishLoading()
	r.peer(r.synced(p)).Move("cave", nil)
	r.run(time.Second)
	require.Equal(t, []any{"cave", false}, []any{p.Room(), p.Synced()})
}

func TestARespawnInsideRewindStands(t *testing.T) {
	r := newRig(t)
	hit, missed := &Unit{Pos: at(1, 0)}, &Unit{Pos: at(2, 0)}
	hitID, missedID := Units.Spawn(r.m, hit), Units.Spawn(r.m, missed)
	p := r.join(cleanLink)
	Steer.Sample(p.Client, func() Stick { return Stick{} })
	r.run(time.Second)
	missed.Pos = at(70, 0)
	r.m.Teleport(missedID)
	r.peer(p).Rewind(func() {
		require.Equal(t, at(2, 0), missed.Pos)
		hit.Pos = at(50, 0)
		r.m.Teleport(hitID)
	})
	require.Equal(t, []entity.Vec2{at(50, 0), at(70, 0)}, []entity.Vec2{hit.Pos, missed.Pos})
}

func TestSpawningOnePointerTwicePanics(t *testing.T) {
	r := newRig(t)
	cave, mover := r.open("cave"), &Mover{}
	id := Drones.Spawn(r.m, mover)
	for _, again := range []func(){
		func() { Drones.Spawn(r.m, mover) }, func() { Pins.Spawn(r.m, mover) }, func() { Drones.Spawn(cave, mover) },
	} {
		require.Panics(t, again)
	}
	r.m.Move(id, "cave", nil)
	r.ticks(2)
	require.PanicsWithValue(t, `reckon: Spawn was given a "drone" that is already entity 1: spawn a copy, so that each entity has its own`,
		func() { Drones.Spawn(r.m, mover) })
	require.Equal(t, []int{0, 1}, []int{Drones.Len(r.m), Drones.Len(cave)})

	cave.Despawn(id)
	Drones.Spawn(cave, mover)
	require.NoError(t, cave.Close())
	Drones.Spawn(r.m, mover)
}

func TestEntitiesOfNoSizeMayShareAnAddress(t *testing.T) {
	s := entity.NewSchema("marks")
	marks, mark := entity.Define[struct{}](s, "mark"), &struct{}{}
	m := must(replica.NewManager(s, replica.Config{}))
	require.NotEqual(t, marks.Spawn(m, mark), marks.Spawn(m, mark))
}

package replica_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
)

// newLoggedRig returns a rig, and what its server logs.
func newLoggedRig(t *testing.T) (*rig, *strings.Builder) {
	log := new(strings.Builder)
	return newRig(t, replica.Config{Logger: slog.New(slog.NewTextHandler(log, nil))}), log
}

func TestPredictOnOneEndOnlyIsNamedAtJoining(t *testing.T) {
	for name, c := range map[string]struct {
		onServer, onClient, samples bool
		logged                      string
	}{
		"server":    {true, false, true, "the server calls Predict and a client does not"},
		"client":    {false, true, true, "a client calls Predict and the server does not"},
		"both":      {true, true, true, ""},
		"neither":   {false, false, true, ""},
		"spectator": {true, false, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, log := newLoggedRig(t)
			if c.onServer {
				replica.Predict(r.m, Heroes, Steer, steer)
			}
			for range 2 {
				p := r.join(cleanLink)
				if c.onClient {
					replica.Predict(p, Heroes, Steer, steer)
				}
				if c.samples {
					Steer.Sample(p.Client, func() Stick { return Stick{} })
				}
				r.ticks(5)
				require.NoError(t, p.err)
			}
			if c.logged == "" {
				require.Empty(t, log.String())
				return
			}
			require.Regexp(t, "^[^\n]*"+c.logged+".* type=hero input=steer .*\n$", log.String())
		})
	}
}

func TestAClientThatLacksThePredictedTypeIsNotNamed(t *testing.T) {
	r, log := newLoggedRig(t)
	replica.Predict(r.m, Heroes, Steer, steer)
	controls := entity.NewSchema("game")
	stick := replica.DefineInput[Stick](controls, "steer")
	p := r.synced(r.dial(cleanLink, controls, replica.ClientConfig{}))
	stick.Sample(p.Client, func() Stick { return Stick{} })
	r.ticks(5)
	require.NoError(t, p.err)
	require.Empty(t, log.String())
}

type (
	oldLoot struct {
		Gold   int16
		Items  []struct{ Name string }
		Next   *oldLoot
		Cursed bool
	}
	newLoot struct {
		Next  *newLoot
		Gold  int64
		Items []struct {
			Name   string
			Weight float32
		}
	}
)

func TestAnEventWithAnotherTypeIsRefusedAtJoining(t *testing.T) {
	server := entity.NewSchema("raid")
	replica.DefineEvent[oldLoot](server, "loot")
	replica.DefineEvent[int](server, "count")
	replica.DefineEvent[[3]uuid.UUID](server, "party")
	replica.DefineCall[string, map[string]int](server, "prices")
	r := newRigOf(t, server, replica.Config{}, linkTimeout)
	for words, define := range map[string]func(*entity.Schema){
		`event "count".*int64 .* string`: func(s *entity.Schema) { replica.DefineEvent[string](s, "count") },
		`event "count".*int64 .* float`:  func(s *entity.Schema) { replica.DefineEvent[float64](s, "count") },
		`event "count".*int64 .* int8`:   func(s *entity.Schema) { replica.DefineEvent[int8](s, "count") },
		`event "count".*int64 .* uint64`: func(s *entity.Schema) { replica.DefineEvent[uint](s, "count") },
		`"count" is an event on one`:     func(s *entity.Schema) { replica.DefineCall[int, int](s, "count") },
		`"loot": field Items: field Name`: func(s *entity.Schema) {
			replica.DefineEvent[struct{ Items []struct{ Name int } }](s, "loot")
		},
		`"loot".*no field in common`:    func(s *entity.Schema) { replica.DefineEvent[struct{ Coins int }](s, "loot") },
		`"party".*list of 3 .* of 2`:    func(s *entity.Schema) { replica.DefineEvent[[2]uuid.UUID](s, "party") },
		`"party".*own binary codec`:     func(s *entity.Schema) { replica.DefineEvent[[]string](s, "party") },
		`request of call "prices"`:      func(s *entity.Schema) { replica.DefineCall[bool, map[string]int](s, "prices") },
		`reply to call "prices".* keys`: func(s *entity.Schema) { replica.DefineCall[string, map[int]int](s, "prices") },
	} {
		s := entity.NewSchema("raid")
		define(s)
		p := r.dial(cleanLink, s, replica.ClientConfig{})
		r.run(time.Second)
		require.ErrorIs(t, p.err, replica.ErrSchema)
		require.Regexp(t, words, p.err.Error())
		require.False(t, p.Synced())
	}
}

func TestAnEventMayGainLoseAndWidenFields(t *testing.T) {
	server, client := entity.NewSchema("raid"), entity.NewSchema("raid")
	older, newer := replica.DefineEvent[oldLoot](server, "loot"), replica.DefineEvent[newLoot](client, "loot", replica.Compressed())
	r := newRigOf(t, server, replica.Config{}, linkTimeout)
	p := r.synced(r.dial(cleanLink, client, replica.ClientConfig{}))
	up, down := received(older, r.m), received(newer, p)
	require.NoError(t, older.Send(r.m, oldLoot{Gold: 5, Cursed: true}))

	tooRich := newLoot{Next: &newLoot{Gold: 1 << 15}}
	tooRich.Items = append(tooRich.Items, make([]struct {
		Name   string
		Weight float32
	}, 100)...)
	err := newer.Send(p, tooRich)
	require.ErrorIs(t, err, replica.ErrSchema)
	require.ErrorContains(t, err, "field Next: field Gold: a number is out of range for the server's int16")
	require.NoError(t, newer.Send(p, newLoot{Gold: -1 << 15}))
	r.run(time.Second)
	require.NoError(t, p.err)
	require.Equal(t, []oldLoot{{Gold: -1 << 15}}, *up)
	require.Equal(t, []newLoot{{Gold: 5}}, *down)
}

func TestAnEventThatEmbedsAndShadowsArrivesEqual(t *testing.T) {
	type Named struct{ Name string }
	type badge struct {
		uuid.UUID
		Named
		Name string
	}
	s := entity.NewSchema("badges")
	award := replica.DefineEvent[badge](s, "award")
	r := newRigOf(t, s, replica.Config{}, linkTimeout)
	p := r.synced(r.dial(cleanLink, s, replica.ClientConfig{}))
	got, want := received(award, p), badge{uuid.UUID{1}, Named{"inner"}, "outer"}
	require.NoError(t, award.Send(r.m, want))
	r.run(time.Second)
	require.Equal(t, []badge{want}, *got)
}

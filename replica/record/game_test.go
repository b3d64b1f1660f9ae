package record_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

type Ship struct {
	Pos   entity.Vec2 `net:"position,step=0.01,tolerance=0.05"`
	HP    uint8       `net:"max=100"`
	Ammo  int         `net:"owner"`
	Class string      `net:"maxlen=16,intern"`
	Cargo []int       `net:"maxlen=8"`
	Notes string      `net:"maxlen=4000"` // at times larger than a packet
	speed entity.Vec2
}

// Comet is never spoken of after it enters, so a seek has to simulate it.
type Comet struct {
	Pos entity.Vec2 `net:"position,step=0.01"`
}

func fly(c *Comet, _ time.Duration) { c.Pos.X += 0.25 }

var (
	schema = entity.NewSchema("space")
	Ships  = entity.Define[Ship](schema, "ship")
	Comets = entity.Define[Comet](schema, "comet", entity.Simulate(fly))
	Chime  = replica.DefineEvent[int64](schema, "chime")
	Hit    = replica.DefineEvent[int64](schema, "hit")
)

const (
	dt = time.Second / 30
	// Of every cycle of ticks, the ships are busy for the first part and then rest.
	cycle, busy = 300, 200
)

// game is a seeded world on a simulated network, which remembers every tick.
type game struct {
	m       *replica.Manager
	network *netsim.Network
	socket  *netsim.Socket
	random  *rand.Rand
	clients []*replica.Client
	truth   map[int64]map[netid.ID]Ship
}

func newGame(t testing.TB, seed uint64) *game {
	m, err := replica.NewManager(schema, replica.Config{Seed: seed, Grace: time.Minute})
	require.NoError(t, err)
	t.Cleanup(func() { m.Close() })
	g := &game{m: m, network: netsim.New(seed), random: rand.New(rand.NewPCG(seed, 0)), truth: map[int64]map[netid.ID]Ship{}}
	g.socket = g.network.Socket(netsim.Conditions{})
	m.Serve(must(udp.NewListener(g.socket, udp.Config{})))
	Comets.Spawn(m, &Comet{})
	for range 12 {
		Ships.Spawn(m, &Ship{HP: 100})
	}
	return g
}

func (g *game) run(ticks int) {
	for range ticks {
		g.m.Receive(g.network.Now())
		g.step()
		g.m.Send(g.network.Now())
		g.network.Advance(dt)
		for _, c := range g.clients {
			_ = c.Update(g.network.Now()) // a test that cuts a link looks for itself
		}
	}
}

func (g *game) step() {
	tick, chance := g.m.Tick(), func(n int) bool { return g.random.IntN(n) == 0 }
	for _, c := range Comets.All(g.m) {
		fly(c, dt)
	}
	if tick%30 == 0 {
		_ = Chime.Send(g.m, tick) // it fails only for a full queue, and the tests count the chimes
	}
	for id, s := range Ships.All(g.m) {
		if tick%cycle >= busy {
			break
		}
		if chance(8) {
			s.speed = entity.Vec2{X: g.random.Float64() - .5, Y: g.random.Float64() - .5}
		}
		s.Pos = s.Pos.Add(s.speed)
		if chance(20) {
			s.HP, s.Ammo, s.Class = uint8(g.random.IntN(101)), g.random.IntN(50), fmt.Sprint("class ", g.random.IntN(6))
			s.Cargo = g.random.Perm(g.random.IntN(5))
		}
		switch {
		case chance(900):
			s.Notes = strings.Repeat(fmt.Sprint(tick%10), 2000)
		case chance(300):
			s.Pos.Y += 500
			g.m.Teleport(id)
		case chance(150):
			_ = Hit.Send(replica.About(g.m, id), tick) // as for Chime
			g.m.Despawn(id)
			Ships.Spawn(g.m, &Ship{HP: 100, Class: "new"})
		}
	}
	g.truth[tick] = map[netid.ID]Ship{}
	for id, s := range Ships.All(g.m) {
		g.truth[tick][id] = *s
	}
}

// check compares what a client draws with the truth of that tick.
func (g *game) check(t testing.TB, c *replica.Client, seesAll bool) {
	t.Helper()
	tick := min(int64(c.Tick()), g.m.Tick()-1)
	truth := g.truth[tick]
	require.Equal(t, len(truth), Ships.Len(c), "ships at tick %d", tick)
	for id, got := range Ships.All(c) {
		want, ok := truth[id]
		require.True(t, ok, "ship %v at tick %d", id, tick)
		if next, ok := g.truth[tick+1][id]; ok && next.Pos.Dist(want.Pos) < 100 {
			between := want.Pos.Add(next.Pos.Sub(want.Pos).Scale(c.Tick() - float64(tick)))
			// The tolerance, and a little for the moment past the last tick at which play ends.
			require.Less(t, got.Pos.Dist(between), 0.08, "ship %v at tick %v", id, c.Tick())
		}
		if !seesAll {
			want.Ammo = 0
		}
		same := got.HP == want.HP && got.Ammo == want.Ammo && got.Class == want.Class && got.Notes == want.Notes && slices.Equal(got.Cargo, want.Cargo)
		require.True(t, same, "ship %v at tick %d is\n%v, not\n%v", id, tick, *got, want)
		require.False(t, c.Owns(id))
	}
	require.Equal(t, 1, Comets.Len(c))
	for _, comet := range Comets.All(c) {
		require.Less(t, math.Abs(comet.Pos.X-0.25*c.Tick()), 0.02, "the comet at tick %v", c.Tick())
	}
}

func recordServer(t testing.TB, seed uint64, ticks int) (*game, []byte) {
	g := newGame(t, seed)
	var file bytes.Buffer
	recorder := record.NewRecorder(&file)
	require.NoError(t, recorder.Server(g.m))
	g.run(ticks)
	require.NoError(t, recorder.Close())
	return g, file.Bytes()
}

func play(t testing.TB, file []byte) *record.Player {
	t.Helper()
	p, err := record.NewPlayer(bytes.NewReader(file), int64(len(file)), schema)
	require.NoError(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

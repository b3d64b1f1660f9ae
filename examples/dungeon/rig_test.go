package main

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
)

// badLink has a round trip of 150 ms, and loses 5% each way.
var badLink = netsim.Conditions{Latency: 75 * time.Millisecond, Loss: 0.05}

// rig is the game on virtual time.
type rig struct {
	*replicatest.World
	t           *testing.T
	camp, crypt *room
	frameRate   float64
	users       []*user
}

// play runs a test on several seeds, with screens that are faster and slower than the tick.
func play(t *testing.T, test func(t *testing.T, g *rig)) {
	for i, hz := range []float64{60, 144, 24} {
		t.Run(fmt.Sprintf("seed %d at %v Hz", i+1, hz), func(t *testing.T) {
			w := replicatest.New(t, schema, replica.Config{Seed: uint64(i + 1)})
			rooms, err := openRooms(w.Rooms)
			require.NoError(t, err)
			w.ClientConfig.Room = "camp"
			w.Step = func(dt time.Duration) {
				for _, r := range rooms {
					r.step(dt)
				}
			}
			test(t, &rig{World: w, t: t, camp: rooms[0], crypt: rooms[1], frameRate: hz})
		})
	}
}

// user is a client, and the controls that it holds.
type user struct {
	*replica.Client
	Controls
	id netid.ID // its hero's
}

func (g *rig) connect() *user {
	u := &user{}
	u.Client = g.Join(badLink, func(c *replica.Client) {
		predict(c)
		controls.Sample(c, func() Controls {
			in := u.Controls
			u.Use = false
			return in
		})
	})
	g.SetFrameRate(u.Client, g.frameRate)
	g.users = append(g.users, u)
	return u
}

func (g *rig) enter(u *user, name string) (err error) {
	answered := false
	require.NoError(g.t, enter.Send(u.Client, name, func(id netid.ID, refusal error) { u.id, err, answered = id, refusal, true }))
	g.Until(func() bool { return answered })
	return err
}

// join adds a player, whose hero stands at a place in the camp.
func (g *rig) join(name string, x, y float64) *user {
	u := g.connect()
	require.NoError(g.t, g.enter(u, name))
	g.put(u, x, y)
	return u
}

// hero returns the server's copy of a user's hero.
func (g *rig) hero(u *user) *Hero { return heroes.Get(g.Rooms.Get(u.Room()), u.id) }

func (g *rig) put(u *user, x, y float64) {
	g.hero(u).Pos = entity.Vec2{X: x, Y: y}
	g.Rooms.Get(u.Room()).Teleport(u.id)
	g.Run(time.Second)
}

// use presses Use. It waits until all who see the hero have it on the given footing, and it has slid there.
func (g *rig) use(u *user, footing Footing) {
	g.t.Helper()
	u.Use = true
	for _, viewer := range g.users {
		g.Until(func() bool { h := heroes.Get(viewer.Client, u.id); return h == nil || h.Footing == footing })
	}
	g.Run(400 * time.Millisecond)
}

// drawn returns where a user draws an entity.
func (g *rig) drawn(u *user, id netid.ID) entity.Vec2 {
	at, ok := u.WorldPosition(id)
	require.True(g.t, ok, "entity %v is not drawn", id)
	return at.Vec2()
}

// gauge is the range of some measure, over the frames in which it was taken.
type gauge struct {
	least, most float64
	frames      int
	stopped     bool
}

func (m *gauge) add(value float64) {
	if m.frames == 0 {
		m.least, m.most = value, value
	}
	m.least, m.most, m.frames = min(m.least, value), max(m.most, value), m.frames+1
}

// requireWithin ends the measuring, and checks every frame's value.
func (m *gauge) requireWithin(t *testing.T, least, most float64, what string) {
	t.Helper()
	m.stopped = true
	t.Logf("%s: %.3f to %.3f in %d frames", what, m.least, m.most, m.frames)
	require.Greater(t, m.frames, 3, what)
	require.GreaterOrEqual(t, m.least, least, what)
	require.LessOrEqual(t, m.most, most, what)
}

// measure takes a measure after each frame of the given users.
func (g *rig) measure(f func(u *user) float64, users ...*user) *gauge {
	m := &gauge{}
	for _, u := range users {
		g.OnFrame(u.Client, func(time.Time) {
			if !m.stopped {
				m.add(f(u))
			}
		})
	}
	return m
}

// speed measures how fast the users see an entity move, from each frame to the next.
func (g *rig) speed(id netid.ID, users ...*user) *gauge {
	last := map[*user]entity.Vec2{}
	for _, u := range users {
		last[u] = g.drawn(u, id)
	}
	return g.measure(func(u *user) float64 {
		before := last[u]
		last[u] = g.drawn(u, id)
		return last[u].Dist(before) * g.frameRate
	}, users...)
}

func bearing(from, to entity.Vec2) float64 { return math.Atan2(to.Y-from.Y, to.X-from.X) }

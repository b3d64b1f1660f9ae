// Package docs_test holds the snippets of the manual, follows the tutorial, and checks every page.
package docs_test

import (
	"log"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
)

type Ship struct {
	Pos   entity.Vec2 `net:"position,step=0.01,tolerance=0.05"`
	HP    uint8       `net:"max=100"`
	Ammo  int         `net:"owner"`
	Order string      `net:"team,maxlen=32"`
	kills int         // untagged, so it never leaves the server
}

var (
	schema = entity.NewSchema("space")
	Ships  = entity.Define[Ship](schema, "ship", entity.Rate(20))
)

type Stick struct {
	X, Y float64 `net:"min=-1,max=1,step=0.01"`
	Fire bool
	Aim  entity.Vec2 `net:"step=0.01"`
}

var Steer = replica.DefineInput[Stick](schema, "steer")

func fly(s *Ship, in Stick, dt time.Duration) {
	s.Pos = s.Pos.Add(entity.Vec2{X: in.X, Y: in.Y}.Scale(10 * dt.Seconds()))
}

type Shell struct {
	Pos entity.Vec2 `net:"position"`
	Vel entity.Vec2 `net:"step=0.01"`
}

func fall(s *Shell, dt time.Duration) {
	s.Vel = s.Vel.Add(entity.Vec2{Y: -9.8}.Scale(dt.Seconds()))
	s.Pos = s.Pos.Add(s.Vel.Scale(dt.Seconds()))
}

var Shells = entity.Define[Shell](schema, "shell", entity.Simulate(fall))

var (
	Explode = replica.DefineEvent[float64](schema, "explode")
	Buy     = replica.DefineCall[string, int](schema, "buy", replica.MaxRate(5))
)

type Mine struct {
	Pos entity.Vec2 `net:"position"`
}

var (
	Mines = entity.Define[Mine](schema, "mine")
	Lay   = replica.DefineCall[entity.Vec2, netid.ID](schema, "lay")
)

type Cursor struct {
	Pos entity.Vec2 `net:"position,client"`
}

var Cursors = entity.Define[Cursor](schema, "cursor")

type Car struct {
	Pos     entity.Vec2 `net:"position,tolerance=0.1"`
	Heading float64     `net:"angle,smooth"`
}

var Cars = entity.Define[Car](schema, "car", entity.Extrapolate)

var far = netsim.Conditions{Latency: 75 * time.Millisecond}

// example stands in for a test, so that examples can run on the simulated network.
type example struct{}

func (example) Helper()                           {}
func (example) Cleanup(func())                    {} // nothing there runs by itself
func (example) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

// newWorld returns a server that gives each peer a ship.
func newWorld() (*replicatest.World, *replica.Manager) {
	w := replicatest.New(example{}, schema, replica.Config{})
	w.Server.OnJoin(func(p *replica.Peer) { p.Own(Ships.Spawn(w.Server, &Ship{HP: 100, Ammo: 6})) })
	return w, w.Server
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

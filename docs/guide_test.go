package docs_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport/netsim"
)

func Example_callbacks() {
	w, m := newWorld()
	c := w.Join(far, func(c *replica.Client) {
		Ships.OnEnter(c, func(_ netid.ID, s *Ship) { fmt.Println("enter with", s.HP) })
		Ships.OnChange(c, func(_ netid.ID, old, s *Ship) { fmt.Println("hit for", old.HP-s.HP) })
		Ships.OnExit(c, func(_ netid.ID, _ *Ship, why entity.Exit) { fmt.Println(why) })
	})
	id, _ := Ships.Mine(c)
	Ships.Get(m, id).HP -= 30
	w.Converge()
	m.Despawn(id)
	w.Converge()
	// Output:
	// enter with 100
	// hit for 30
	// destroyed
}

func Example_scope() {
	w, m := newWorld()
	c := w.Join(far)
	p := w.Peer(c)
	ship, _ := Ships.Mine(c)
	Ships.Spawn(m, &Ship{Pos: entity.Vec2{X: 40}})
	Ships.Spawn(m, &Ship{Pos: entity.Vec2{X: 90}})
	m.SetZone(Ships.Spawn(m, &Ship{Pos: entity.Vec2{X: 900}}), "beacons")
	cloaked := map[netid.ID]bool{Ships.Spawn(m, &Ship{}): true}
	inSight := scope.Where(func(id netid.ID) bool { return !cloaked[id] })
	p.See(scope.Any(scope.All(scope.Around(ship, 50), inSight), scope.Zones("beacons")))
	w.Converge()
	fmt.Println(Ships.Len(c), "of", Ships.Len(m))
	// Output: 3 of 5
}

func Example_scopeAround() {
	w, m := newWorld()
	c := w.Join(far)
	p := w.Peer(c)
	ship, _ := Ships.Mine(c)
	Ships.Spawn(m, &Ship{Pos: entity.Vec2{X: 40}})
	Ships.Spawn(m, &Ship{Pos: entity.Vec2{X: 90}})
	p.See(scope.Around(ship, 50))
	w.Converge()
	fmt.Println(Ships.Len(c), "of", Ships.Len(m))
	// Output: 2 of 3
}

func Example_teams() {
	w, m := newWorld()
	c, enemy := w.Join(far), w.Join(far)
	p := w.Peer(c)
	ship := Ships.Spawn(m, &Ship{Ammo: 6, Order: "attack"})
	p.Own(ship)            // p reads its Ammo
	m.SetTeam(ship, "red") // and all of red its Order
	p.SetTeams("red", "officers")
	w.Converge()
	for _, c := range []*replica.Client{c, enemy} {
		fmt.Printf("%d %q\n", Ships.Get(c, ship).Ammo, Ships.Get(c, ship).Order)
	}
	// Output:
	// 6 "attack"
	// 0 ""
}

func Example_inputs() {
	w, m := newWorld()
	c := w.Join(far)
	shots := map[*replica.Peer]int{}
	readStick := func() Stick { return Stick{Fire: true} }
	Steer.Sample(c, readStick) // on the client
	Steer.Handle(m, func(p *replica.Peer, in Stick) {
		if in.Fire {
			shots[p]++
		}
	})
	w.Run(time.Second)
	readStick = func() Stick { return Stick{} }
	Steer.Sample(c, readStick)
	w.Run(time.Second)
	fmt.Println(shots[w.Peer(c)], "inputs in a second")
	// Output: 30 inputs in a second
}

func Example_briefPresses() {
	w, m := newWorld()
	c, shots := w.Join(far), 0
	Steer.Handle(m, func(_ *replica.Peer, in Stick) {
		if in.Fire {
			shots++
		}
	})
	pressed := false
	onKeyDown := func() { pressed = true }
	Steer.Sample(c, func() Stick {
		in := Stick{Fire: pressed}
		pressed = false
		return in
	})
	for _, frameRate := range []float64{10, 144} {
		w.SetFrameRate(c, frameRate)
		onKeyDown()
		w.Run(time.Second)
		fmt.Println(shots)
	}
	// Output:
	// 1
	// 2
}

func Example_prediction() {
	w, m := newWorld()
	var stick Stick
	c := w.Join(far, func(c *replica.Client) {
		replica.Predict(m, Ships, Steer, fly) // on the server
		replica.Predict(c, Ships, Steer, fly) // on the client
		Steer.Sample(c, func() Stick { return stick })
	})
	id, ship := Ships.Mine(c)
	stick.X = 1
	w.Run(time.Second / 30)
	fmt.Println("moved here:", ship.Pos.X > 0, "there:", Ships.Get(m, id).Pos.X > 0)
	w.Run(2 * time.Second)
	fmt.Println("corrections:", c.Stats().Corrections)
	// Output:
	// moved here: true there: false
	// corrections: 0
}

func Example_simulated() {
	w, m := newWorld()
	c := w.Join(far)
	id := Shells.Spawn(m, &Shell{Vel: entity.Vec2{X: 5, Y: 20}})
	w.Step = func(dt time.Duration) {
		for _, s := range Shells.All(m) {
			fall(s, dt)
		}
	}
	w.Run(3 * time.Second)
	fmt.Println("falling:", Shells.Get(c, id).Vel.Y < 0, "corrections:", c.Stats().Corrections)
	// Output: falling: true corrections: 0
}

func Example_lagCompensation() {
	w, m := newWorld()
	target := Ships.Spawn(m, &Ship{HP: 100, Pos: entity.Vec2{Y: 10}})
	w.Step = func(dt time.Duration) { Ships.Get(m, target).Pos.X += 20 * dt.Seconds() }
	Steer.Handle(m, func(p *replica.Peer, in Stick) {
		if !in.Fire {
			return
		}
		p.Rewind(func() {
			for id, s := range Ships.All(m) {
				if m.Owner(id) != p && s.Pos.Dist(in.Aim) < 1 {
					s.HP -= min(s.HP, 10)
				}
			}
		})
	})
	c, fire := w.Join(far), false
	Steer.Sample(c, func() Stick {
		defer func() { fire = false }()
		return Stick{Fire: fire, Aim: Ships.Get(c, target).Pos}
	})
	w.Run(time.Second)
	fire = true
	w.Run(time.Second)
	fmt.Println(Ships.Get(c, target).HP)
	// Output: 90
}

func Example_events() {
	w, m := newWorld()
	c := w.Join(far)
	ship, _ := Ships.Mine(c)
	Explode.Handle(c, func(from replica.From, radius float64) {
		if s := Ships.Get(c, from.Entity); s != nil {
			fmt.Println("a blast of", radius, "at", s.Pos)
		}
	})
	err := Explode.Send(replica.About(m, ship), 2.5)
	check(err)
	w.Run(time.Second)
	// Output: a blast of 2.5 at {0 0}
}

func Example_calls() {
	w, m := newWorld()
	c := w.Join(far)
	Buy.Handle(m, func(_ replica.From, item string) (price int, err error) {
		if item != "shield" {
			return 0, errors.New("not for sale")
		}
		return 40, nil
	})
	err := Buy.Send(c, "shield", func(price int, err error) { fmt.Println(price, err) })
	check(err)
	w.Run(time.Second)
	// Output: 40 <nil>
}

func Example_spawnRequests() {
	w, m := newWorld()
	c := w.Join(far)
	at := entity.Vec2{X: 3}
	Mines.OnExit(c, func(_ netid.ID, _ *Mine, why entity.Exit) { fmt.Println("matched:", why == entity.Matched) })
	Lay.Handle(m, func(_ replica.From, at entity.Vec2) (netid.ID, error) {
		if !(at.Len() < 100) { // which refuses NaN too
			return netid.None, errors.New("out of bounds")
		}
		return Mines.Spawn(m, &Mine{Pos: at}), nil
	})
	standIn, err := replica.RequestSpawn(c, Mines, &Mine{Pos: at}, Lay, at, nil)
	check(err)
	fmt.Println(Mines.Get(c, standIn).Pos)
	w.Run(time.Second)
	fmt.Println(Mines.Len(c))
	// Output:
	// {3 0}
	// matched: true
	// 1
}

func Example_clientWrites() {
	w, m := newWorld()
	c := w.Join(far)
	id := Cursors.Spawn(m, &Cursor{})
	w.Peer(c).Own(id)
	replica.CheckWrites(m, Cursors, func(_ replica.From, _, proposed *Cursor) bool {
		return proposed.Pos.Len() < 100
	})
	for _, x := range []float64{7, 700} {
		w.Run(time.Second)
		Cursors.Get(c, id).Pos.X = x
		w.Run(time.Second)
		fmt.Println(Cursors.Get(m, id).Pos.X, Cursors.Get(c, id).Pos.X)
	}
	// Output:
	// 7 7
	// 7 7
}

func TestDamageReachesAClientOnABadLink(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	id := Ships.Spawn(w.Server, &Ship{HP: 100})
	c := w.Join(netsim.Conditions{Latency: 75 * time.Millisecond, Loss: 0.2})

	Ships.Get(w.Server, id).HP = 60
	w.Converge()
	if hp := Ships.Get(c, id).HP; hp != 60 {
		t.Errorf("the client has %d HP", hp)
	}
}

package docs_test

import (
	"fmt"
	"math"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
)

type Raft struct {
	Pos     entity.Vec2 `net:"position"`
	Heading float64     `net:"angle,smooth,orientation"`
}

var Rafts = entity.Define[Raft](schema, "raft")

func Example_attaching() {
	w, m := newWorld()
	c := w.Join(far)
	raft, sailor := Rafts.Spawn(m, &Raft{Pos: entity.Vec2{X: 10}, Heading: math.Pi / 2}), Ships.Spawn(m, &Ship{})
	draw := func(at entity.Vec3) { fmt.Printf("%.2f %.2f\n", at.X, at.Y) }

	Ships.Get(m, sailor).Pos = entity.Vec2{X: 2} // at the bow
	check(m.Attach(sailor, raft))
	w.Run(time.Second)

	if at, ok := c.WorldPosition(sailor); ok {
		draw(at)
	}

	check(m.Detach(sailor)) // Pos is in the world again
	fmt.Println(Ships.Get(m, sailor).Pos)
	// Output:
	// 10.00 2.00
	// {10 2}
}

func Example_within() {
	_, m := newWorld()
	near, distant := &Ship{HP: 100, Pos: entity.Vec2{X: 13, Y: 20}}, &Ship{HP: 100, Pos: entity.Vec2{X: 16, Y: 20}}
	Ships.Spawn(m, near)
	Ships.Spawn(m, distant)
	for _, s := range Ships.Within(m, entity.Vec3{X: 10, Y: 20}, 5) {
		s.HP -= min(s.HP, 30)
	}
	fmt.Println(near.HP, distant.HP)
	// Output: 70 100
}

func Example_rewindNear() {
	w, m := newWorld()
	target := Ships.Spawn(m, &Ship{HP: 100, Pos: entity.Vec2{Y: 10}})
	w.Step = func(dt time.Duration) { Ships.Get(m, target).Pos.X += 20 * dt.Seconds() }
	Steer.Handle(m, func(p *replica.Peer, in Stick) {
		if !in.Fire {
			return
		}
		aim := in.Aim.Vec3()
		p.RewindNear(aim, 1, func() {
			for id, s := range Ships.Within(m, aim, 1) {
				if m.Owner(id) != p {
					s.HP -= min(s.HP, 10)
					break // only the nearest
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

package docs_test

import (
	"fmt"
	"math"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

type Order struct {
	Units []netid.ID
	To    entity.Vec2
}

var March = replica.DefineEvent[Order](schema, "march", replica.MaxRate(10))

func Example_checkingAnOrder() {
	w, m := newWorld()
	goals := map[netid.ID]entity.Vec2{}
	March.Handle(m, func(from replica.From, order Order) {
		if !(order.To.Len() < 1000) {
			return // off the map, or NaN
		}
		for _, id := range order.Units {
			if m.Owner(id) == from.Peer {
				goals[id] = order.To
			}
		}
	})
	c, rival := w.Join(far), w.Join(far)
	mine, _ := Ships.Mine(c)
	theirs, _ := Ships.Mine(rival)
	for _, x := range []float64{5, math.NaN(), math.Inf(1)} {
		check(March.Send(c, Order{Units: []netid.ID{mine, theirs, 999}, To: entity.Vec2{X: x}}))
	}
	w.Run(2 * time.Second)
	fmt.Println(len(goals), goals[mine])
	// Output: 1 {5 0}
}

func Example_peerData() {
	w, m := newWorld()
	c := w.Join(far)
	p := w.Peer(c)
	ship, _ := Ships.Mine(c)
	p.Data = ship // in OnJoin
	s := Ships.Get(m, p.Data.(netid.ID))
	fmt.Println(s.HP)
	// Output: 100
}

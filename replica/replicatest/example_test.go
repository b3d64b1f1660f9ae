package replicatest_test

import (
	"fmt"
	"log"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
)

type Ship struct {
	Pos  entity.Vec2 `net:"position"`
	Fuel int         `net:"max=100"`
}

var (
	schema = entity.NewSchema("space")
	Ships  = entity.Define[Ship](schema, "ship")
)

func Example() {
	t := exampleT{} // in a test, its *testing.T

	w := replicatest.New(t, schema, replica.Config{})
	id := Ships.Spawn(w.Server, &Ship{Fuel: 100})
	w.Step = func(time.Duration) {
		if ship := Ships.Get(w.Server, id); ship.Fuel > 0 {
			ship.Pos.X += 0.5
			ship.Fuel--
		}
	}
	client := w.Join(netsim.Conditions{Latency: 50 * time.Millisecond, Loss: 0.2})
	w.Run(5 * time.Second)
	w.Converge()

	fmt.Println(Ships.Get(client, id).Pos.X)
	// Output: 50
}

type exampleT struct{}

func (exampleT) Helper()                           {}
func (exampleT) Cleanup(func())                    {}
func (exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

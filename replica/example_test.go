package replica_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

type Ship struct {
	Pos entity.Vec2 `net:"position,step=0.01,tolerance=0.05"`
	HP  uint8       `net:"max=100"`
}

var (
	schema = entity.NewSchema("space")
	Ships  = entity.Define[Ship](schema, "ship", entity.Rate(20))
)

//nolint:errcheck,gocritic // kept as short as a first program should be
func Example() {
	ctx := context.Background()
	server, err := replica.Listen("127.0.0.1:0", schema, replica.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	server.OnJoin(func(p *replica.Peer) {
		id := Ships.Spawn(server, &Ship{HP: 100})
		p.Own(id)
		p.See(scope.Around(id, 50))
	})
	go server.Run(ctx, func(dt time.Duration) {
		for _, ship := range Ships.All(server) {
			ship.Pos.X += 4 * dt.Seconds()
		}
	})

	client, err := replica.Dial(ctx, server.Addr().String(), schema, replica.ClientConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for client.Update(<-time.After(16*time.Millisecond)) == nil {
		if _, ship := Ships.Mine(client); ship != nil && ship.Pos.X > 1 {
			fmt.Println("under way with", ship.HP, "HP")
			break
		}
	}
	// Output: under way with 100 HP
}

// Wasm is the smallest client of the arena for a browser. docs/wasm.md says how to build and serve it.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/replica"
)

func main() {
	client, err := replica.Dial(context.Background(), "ws://127.0.0.1:8080/play", game.Schema, replica.ClientConfig{})
	if err != nil {
		log.Fatal(err)
	}
	replica.Predict(client, game.Ships, game.Steer, game.Fly)
	game.Steer.Sample(client, func() game.Stick { return game.Stick{Thrust: entity.Vec2{X: 1}} })

	frames, reports := time.Tick(time.Second/60), time.Tick(time.Second)
	for err == nil {
		select {
		case <-frames:
			err = client.Update(time.Now())
		case <-reports:
			if _, ship := game.Ships.Mine(client); ship != nil {
				fmt.Printf("%s is at %.1f, %.1f\n", ship.Name, ship.Pos.X, ship.Pos.Y)
			}
		}
	}
	log.Fatal(err)
}

// Package game is what the server and the browser share in the tests of package wasm.
package game

import (
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/voice"
)

// Ship is a player's.
type Ship struct {
	Pos entity.Vec2 `net:"position,step=0.01"`
	HP  uint8       `net:""`
}

// The schema and its handles.
var (
	Schema = entity.NewSchema("wasm")
	Ships  = entity.Define[Ship](Schema, "ship")
	Speed  = replica.DefineInput[float64](Schema, "speed")
	Says   = replica.DefineEvent[string](Schema, "say")
	Echo   = replica.DefineCall[[]byte, []byte](Schema, "echo", replica.MaxSize(1<<20))
	Voice  = voice.Define(Schema)
)

// Move is the step that both ends run.
func Move(s *Ship, speed float64, dt time.Duration) { s.Pos.X += float64(speed * dt.Seconds()) }

package main

import (
	"math"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
)

// The field's centre is the origin, and Y grows downwards. Speeds are in units a second.
const (
	fieldWidth, fieldHeight = 50.0, 31.0
	paddleX, paddleHeight   = 20.0, 5.0
	ballSize                = 1.0

	paddleSpeed                   = 30.0
	serveSpeed, speedUp, topSpeed = 18.0, 1.5, 36.0
	winningPoints                 = 11

	tickRate   = 30 // the game steps every 33 ms
	updateRate = 10 // and clients are sent an update every 100 ms
	precision  = 0.01

	// How far from the origin the centres can go.
	paddleMaxY = (fieldHeight - paddleHeight) / 2
	ballMaxY   = (fieldHeight - ballSize) / 2
	ballMaxX   = (fieldWidth - ballSize) / 2
	// A ball at faceX touches a paddle whose centre is within reach of its own.
	faceX = paddleX - ballSize
	reach = (paddleHeight + ballSize) / 2
)

// Ball is interpolated between updates. Its velocity is replicated only so that bots can read it.
type Ball struct {
	Pos entity.Vec2 `net:"position,step=0.01"`
	Vel entity.Vec2 `net:"step=0.01"`
}

// Paddle is predicted by the client that owns it.
type Paddle struct {
	Pos entity.Vec2 `net:"position,step=0.01"`
}

// Board is the scoreboard. Index 0 is the left side.
type Board struct {
	Names      [2]string `net:"maxlen=24"`
	Points     [2]int    `net:"max=11"`
	Spectators int       `net:""`
}

// Aim is a player's input: the height at which they want their paddle.
type Aim struct {
	Y float64 `net:"min=-13,max=13,step=0.01"`
}

// Line is a line of chat. The server fills in From, which is empty for its own announcements.
type Line struct{ From, Text string }

var (
	schema  = entity.NewSchema("pong")
	balls   = entity.Define[Ball](schema, "ball", entity.Rate(updateRate))
	paddles = entity.Define[Paddle](schema, "paddle", entity.Rate(updateRate))
	boards  = entity.Define[Board](schema, "board", entity.Rate(updateRate))
	aims    = replica.DefineInput[Aim](schema, "aim")
	chat    = replica.DefineEvent[Line](schema, "chat", replica.MaxSize(1024), replica.MaxRate(5))
)

// stepPaddle moves a paddle by one input. Its owner's client runs it too, to predict.
func stepPaddle(p *Paddle, aim Aim, dt time.Duration) {
	p.Pos.Y += clamp(aim.Y-p.Pos.Y, paddleSpeed*dt.Seconds())
}

// stepBall moves the ball, and bounces it off the walls.
func stepBall(b *Ball, dt time.Duration) {
	b.Pos = b.Pos.Add(b.Vel.Scale(dt.Seconds()))
	if math.Abs(b.Pos.Y) > ballMaxY {
		b.Pos.Y = math.Copysign(2*ballMaxY, b.Pos.Y) - b.Pos.Y
		b.Vel.Y = -b.Vel.Y
	}
}

// deflect bounces the ball back if it has hit the paddle since it was at before: a little faster, and
// more steeply the nearer it struck to an end.
func deflect(b *Ball, before entity.Vec2, p *Paddle) (hit bool) {
	if behind(before, p) || !behind(b.Pos, p) {
		return false
	}
	outward, moved := math.Copysign(1, p.Pos.X), b.Pos.Sub(before)
	struckY := before.Y + moved.Y*(faceX*outward-before.X)/moved.X
	offset := (struckY - p.Pos.Y) / reach
	if math.Abs(offset) > 1 {
		return false
	}
	speed := min(math.Abs(b.Vel.X)+speedUp, topSpeed)
	b.Pos.X = 2*faceX*outward - b.Pos.X
	b.Vel = entity.Vec2{X: -outward * speed, Y: offset * speed * 0.8}
	return true
}

// behind reports whether a ball at pos is past the face of a paddle.
func behind(pos entity.Vec2, p *Paddle) bool { return pos.X*math.Copysign(1, p.Pos.X) > faceX }

func clamp(value, limit float64) float64 { return max(-limit, min(value, limit)) }

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	botName    = "bot"
	servePause = time.Second
)

// match is the server's side of one game.
type match struct {
	m       *replica.Manager
	random  *rand.Rand
	ball    Ball
	ballID  netid.ID
	board   Board
	seats   [2]seat
	waiting []*replica.Peer // the spectators, next in line first
	pause   time.Duration   // until the ball is served
	joined  int
	hits    int
}

// seat is a paddle. The server's bot moves it while it has no owner.
type seat struct {
	id     netid.ID
	paddle Paddle
	view   view
}

// newMatch sets up a game in an empty world. The caller runs step once a tick.
func newMatch(m *replica.Manager) *match {
	g := &match{m: m, random: rand.New(rand.NewPCG(m.Seed(), 0))}
	for side, x := range []float64{-paddleX, paddleX} {
		s := &g.seats[side]
		s.paddle.Pos.X = x
		s.id = paddles.Spawn(m, &s.paddle)
		g.board.Names[side] = botName
	}
	g.ballID = balls.Spawn(m, &g.ball)
	boards.Spawn(m, &g.board)
	g.serve(0)

	replica.Predict(m, paddles, aims, stepPaddle)
	aims.Handle(m, g.judgeSave)
	m.OnJoin(g.join)
	m.OnLeave(g.leave)
	chat.Handle(m, func(from replica.From, line Line) { g.sendChat(nameOf(from.Peer), line.Text) })
	return g
}

func nameOf(p *replica.Peer) string { return p.Data.(string) }

func (g *match) join(p *replica.Peer) {
	g.joined++
	p.Data = fmt.Sprintf("player %d", g.joined)
	g.waiting = append(g.waiting, p)
	g.sendChat("", nameOf(p)+" joined")
	g.fillSeats()
}

func (g *match) leave(p *replica.Peer, _ error) {
	g.waiting = slices.DeleteFunc(g.waiting, func(other *replica.Peer) bool { return other == p })
	for side, s := range g.seats {
		if g.m.Owner(s.id) == p {
			g.m.Disown(s.id) // or the paddle would leave too
			g.restart(side, botName)
		}
	}
	g.sendChat("", nameOf(p)+" left")
	g.fillSeats()
}

// fillSeats gives the bot's paddles to those who have waited longest.
func (g *match) fillSeats() {
	for side, s := range g.seats {
		if g.m.Owner(s.id) == nil && len(g.waiting) > 0 {
			g.waiting[0].Own(s.id)
			g.restart(side, nameOf(g.waiting[0]))
			g.waiting = slices.Delete(g.waiting, 0, 1)
		}
	}
	g.board.Spectators = len(g.waiting)
}

// restart begins a new game, since one side has a new player.
func (g *match) restart(side int, name string) {
	g.board.Names[side], g.board.Points = name, [2]int{}
	g.serve(side)
}

// serve puts the ball in the middle, to fly towards a side after a pause.
func (g *match) serve(side int) {
	g.ball = Ball{Vel: entity.Vec2{
		X: math.Copysign(serveSpeed, g.seats[side].paddle.Pos.X),
		Y: (g.random.Float64() - 0.5) * serveSpeed,
	}}
	g.pause = servePause
	g.m.Teleport(g.ballID)
}

func (g *match) step(dt time.Duration) {
	for i := range g.seats {
		if s := &g.seats[i]; g.m.Owner(s.id) == nil {
			stepPaddle(&s.paddle, botAim(&g.ball, &s.paddle), dt)
		}
	}
	if g.pause > 0 {
		g.pause -= dt
		return
	}
	before := g.ball.Pos
	stepBall(&g.ball, dt)
	side := sideOf(g.ball.Pos)
	if deflect(&g.ball, before, &g.seats[side].paddle) {
		g.hits++
	} else if math.Abs(g.ball.Pos.X) > ballMaxX && !g.maySave(&g.seats[side]) {
		g.score(1 - side)
		g.serve(side)
	}
}

func sideOf(pos entity.Vec2) int {
	if pos.X < 0 {
		return 0
	}
	return 1
}

func (g *match) score(side int) {
	points := &g.board.Points
	points[side]++
	if points[side] == winningPoints {
		g.sendChat("", fmt.Sprintf("%s wins %d to %d", g.board.Names[side], points[side], points[1-side]))
		*points = [2]int{}
	}
}

func (g *match) sendChat(from, text string) {
	// A plain line is within MaxSize, and a peer that cannot be reached is about to leave.
	_ = chat.Send(g.m, Line{From: from, Text: plain(text)})
}

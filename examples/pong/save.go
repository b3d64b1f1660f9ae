package main

import (
	"math"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
)

// A player sees the ball late, and the paddle's moves reach the server late too. So a paddle that
// reaches the ball at the last moment does so after the server's ball has gone by. This file makes that
// a save: the server judges it by what the player saw, and the client draws the bounce at once.

// maxWait is how long after a miss the server waits for the player to see it, before it gives the point.
const maxWait = time.Second

// view is what the player in a seat had on screen at the latest inputs.
type view struct {
	ball    entity.Vec2
	paddles [3]Paddle // newest first
}

// judgeSave returns a ball that the server has let by, if the player saw it meet the paddle. It is
// called with each input, after stepPaddle.
func (g *match) judgeSave(p *replica.Peer, _ Aim) {
	for i := range g.seats {
		s := &g.seats[i]
		if g.m.Owner(s.id) != p {
			continue
		}
		before := s.view.ball
		p.Rewind(func() { s.view.ball = g.ball.Pos })
		s.view.paddles = [3]Paddle{s.paddle, s.view.paddles[0], s.view.paddles[1]}
		if !behind(g.ball.Pos, &s.paddle) {
			continue
		}
		// The frame that showed the two meet fell between inputs, and its paddle was somewhere among
		// the last three. The middle one is the best guess.
		for _, age := range []int{1, 0, 2} {
			if drawn := (Ball{Pos: s.view.ball, Vel: g.ball.Vel}); deflect(&drawn, before, &s.view.paddles[age]) {
				g.returnLate(drawn, (g.ball.Pos.X-s.view.ball.X)/g.ball.Vel.X)
				break
			}
		}
	}
}

// returnLate puts the ball where it would be now, had it bounced some seconds ago. It goes no further
// than the middle, so that one player's latency leaves the other time to answer.
func (g *match) returnLate(bounced Ball, seconds float64) {
	seconds = min(seconds, math.Abs(bounced.Pos.X/bounced.Vel.X))
	stepBall(&bounced, time.Duration(seconds*float64(time.Second)))
	g.ball = bounced
	g.m.Teleport(g.ballID)
	g.hits++
}

// maySave reports whether the player in a seat has yet to see a ball go by, and may still save it.
func (g *match) maySave(s *seat) bool {
	since := (math.Abs(g.ball.Pos.X) - faceX) / math.Abs(g.ball.Vel.X)
	return g.m.Owner(s.id) != nil && !behind(s.view.ball, &s.paddle) && since < maxWait.Seconds()
}

// shownBall is the ball that a client draws. That is the server's, except after a late save: then it is
// the client's own, until the server's has been returned too.
type shownBall struct {
	Ball
	saved bool
}

// update takes the server's ball and the player's paddle, which may be nil, as they are in this frame.
func (s *shownBall) update(ball Ball, mine *Paddle, dt time.Duration) {
	if s.saved && mine != nil && behind(ball.Pos, mine) {
		stepBall(&s.Ball, dt)
		return
	}
	before := s.Pos
	s.Ball = ball
	s.saved = mine != nil && deflect(&s.Ball, before, mine)
}

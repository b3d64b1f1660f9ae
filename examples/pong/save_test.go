package main

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/transport/netsim"
)

// lunge is the outcome of one ball, for which the left player starts to move at the last moment.
type lunge struct {
	gap            float64 // between the centres of the ball and the paddle as drawn, when the ball reached the face
	serverMissed   bool    // the server's ball went by the paddle
	drawnAsSaved   bool
	drawnBehind    bool // in some frame
	returned       bool
	jump           float64 // the longest move of the drawn ball in a frame, beyond its speed
	opponentPoints int
}

// playLunge sends a ball along Y = 10. The player starts for it when it is drawn some distance from the face.
func playLunge(t *testing.T, link netsim.Conditions, hz, speed, distance float64) (l lunge) {
	const ballY = 10
	w, g := newGame(t)
	p := joinPlayer(w)
	w.SetLink(p.c, link)
	w.SetFrameRate(p.c, hz)
	g.pause = 4 * time.Second // for the link's figures to settle
	g.ball = Ball{Pos: entity.Vec2{X: 15, Y: ballY}, Vel: entity.Vec2{X: -speed}}
	g.m.Teleport(g.ballID)
	w.Run(time.Second)

	_, mine := paddles.Mine(p.c)
	l.gap = math.NaN()
	last := p.ball.Pos
	w.OnFrame(p.c, func(time.Time) {
		ball := balls.Get(p.c, g.ballID)
		if ball.Pos.X < distance-faceX {
			p.aim.Y = ballY
		}
		if behind(ball.Pos, mine) && math.IsNaN(l.gap) {
			l.gap = math.Abs(ballY - mine.Pos.Y)
		}
		l.drawnAsSaved = l.drawnAsSaved || p.ball.saved
		l.drawnBehind = l.drawnBehind || behind(p.ball.Pos, mine)
		l.jump, last = max(l.jump, p.ball.Pos.Dist(last)-p.ball.Vel.Len()/hz), p.ball.Pos
	})
	w.Until(func() bool {
		l.serverMissed = l.serverMissed || behind(g.ball.Pos, mine)
		return g.hits > 0 || g.board.Points[1] > 0
	})
	l.returned = g.hits > 0
	w.Run(3*link.Latency + 300*time.Millisecond)
	l.opponentPoints = g.board.Points[1]
	return l
}

func TestASaveAtTheLastMomentCountsAsItWasDrawn(t *testing.T) {
	for _, link := range []netsim.Conditions{
		{}, far, {Latency: 150 * time.Millisecond}, {Latency: 75 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.05},
	} {
		t.Run(fmt.Sprint(link.Latency, " loss ", link.Loss), func(t *testing.T) {
			var saves, misses int
			var jump float64
			for _, hz := range []float64{30, 60, 144} {
				for _, speed := range []float64{serveSpeed, topSpeed} {
					// The paddle needs 233 ms to come within reach.
					for lead := 0.1; lead < 0.36; lead += 0.025 {
						l := playLunge(t, link, hz, speed, speed*lead)
						about := fmt.Sprintf("%v Hz, speed %v, %.3f s early: %+v", hz, speed, lead, l)
						switch {
						case l.gap <= reach:
							require.True(t, l.drawnAsSaved && l.returned && !l.drawnBehind && l.opponentPoints == 0, about)
							jump = max(jump, l.jump)
							saves++
						case l.gap > reach+2*paddleSpeed/tickRate:
							require.True(t, l.serverMissed && !l.drawnAsSaved && !l.returned && l.opponentPoints == 1, about)
							misses++
						}
					}
				}
			}
			t.Logf("%d late saves, with a jump of %.1f at most, and %d clear misses", saves, jump, misses)
			require.Less(t, jump, 2+link.Latency.Seconds()*topSpeed, "from the client's ball to the server's")
			require.Greater(t, saves, 10)
			require.Greater(t, misses, 10)
		})
	}
}

func TestAPlayerWhoSendsNothingDelaysThePointByASecondAtMost(t *testing.T) {
	w, g := newGame(t)
	p := joinPlayer(w)
	w.Run(time.Second / 2)
	w.SetLink(p.c, netsim.Conditions{Loss: 1})
	g.ball, g.pause = Ball{Pos: entity.Vec2{X: -faceX, Y: 10}, Vel: entity.Vec2{X: -serveSpeed}}, 0
	w.Run(maxWait - 2*tickInterval)
	require.Zero(t, g.board.Points)
	w.Run(4 * tickInterval)
	require.Equal(t, [2]int{0, 1}, g.board.Points)
}

func TestALateSaveLeavesTheOpponentHalfOfTheField(t *testing.T) {
	_, g := newGame(t)
	g.returnLate(Ball{Pos: entity.Vec2{X: -faceX}, Vel: entity.Vec2{X: topSpeed}}, maxWait.Seconds())
	require.InDelta(t, 0, g.ball.Pos.X, precision)
}

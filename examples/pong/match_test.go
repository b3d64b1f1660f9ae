package main

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
)

var far = netsim.Conditions{Latency: 75 * time.Millisecond}

func newGame(t *testing.T) (*replicatest.World, *match) {
	w := replicatest.New(t, schema, replica.Config{TickRate: tickRate})
	g := newMatch(w.Server)
	w.Step = g.step
	return w, g
}

func joinPlayer(w *replicatest.World) (p *player) {
	w.Join(far, func(c *replica.Client) { p = newPlayer(c) })
	w.OnFrame(p.c, p.moveBall)
	return p
}

func (p *player) typeIn(text string) {
	for _, key := range text {
		p.press(key)
	}
}

func TestAPaddleReturnsOnlyABallThatItReaches(t *testing.T) {
	for _, c := range []struct {
		name    string
		from, y float64
		hit     bool
	}{
		{"centre", 18.8, 0, true},
		{"corner", 18.8, 2.9, true},
		{"wide", 18.8, 3.1, false},
		{"short", 17, 0, false},
		{"already past", 19.1, 0, false},
	} {
		for _, sign := range []float64{-1, 1} {
			before := entity.Vec2{X: sign * c.from, Y: c.y}
			ball := Ball{Pos: before, Vel: entity.Vec2{X: sign * topSpeed}}
			stepBall(&ball, tickInterval)
			require.Equal(t, c.hit, deflect(&ball, before, &Paddle{Pos: entity.Vec2{X: sign * paddleX}}), c.name)
			require.Equal(t, c.hit, ball.Vel.X*sign < 0, c.name)
		}
	}
}

func TestBotsRallyAndCanBeBeaten(t *testing.T) {
	w, g := newGame(t)
	for range 60 * tickRate {
		w.Run(tickInterval)
		require.LessOrEqual(t, math.Abs(g.ball.Pos.Y), ballMaxY)
	}
	require.Greater(t, g.hits, 20)
	require.NotZero(t, g.board.Points)
}

func TestSeatsPassFromBotsToPlayersToSpectatorsAndBack(t *testing.T) {
	w, g := newGame(t)
	first := joinPlayer(w)
	require.Equal(t, Board{Names: [2]string{"player 1", botName}}, g.board)
	second, third := joinPlayer(w), joinPlayer(w)
	require.Equal(t, Board{Names: [2]string{"player 1", "player 2"}, Spectators: 1}, g.board)
	require.Contains(t, third.screen("")[screenRows-1], "waiting for a seat")

	require.NoError(t, first.c.Close())
	w.Until(func() bool { return third.c.Owns(g.seats[0].id) })
	require.NoError(t, second.c.Close())
	w.Until(func() bool { return g.board.Names[1] == botName })
	w.Converge()
	require.Regexp(t, `player 3 \(you\) +0 : 0 +bot`, third.scoreboard())
	require.Equal(t, 2, paddles.Len(third.c))
}

func TestElevenPointsWin(t *testing.T) {
	w, g := newGame(t)
	p := joinPlayer(w)
	g.board.Points = [2]int{3, 10}
	g.ball.Pos, g.pause = entity.Vec2{X: -paddleX, Y: 10}, 0
	w.Run(time.Second)
	require.Contains(t, p.lines, Line{Text: "bot wins 11 to 3"})
	require.Zero(t, g.board.Points)
}

func TestOwnPaddleAnswersAtOnceAndNeedsNoCorrection(t *testing.T) {
	w, g := newGame(t)
	p := joinPlayer(w)
	w.Run(time.Second)
	_, mine := paddles.Mine(p.c)
	p.press(keyDown)
	w.Run(tickInterval)
	require.Positive(t, mine.Pos.Y)
	require.Zero(t, g.seats[0].paddle.Pos.Y, "the server has yet to hear of it")

	for _, key := range strings.Repeat("s", 30) + strings.Repeat("W", 40) {
		p.press(key)
		w.Run(tickInterval)
	}
	w.Converge()
	require.InDelta(t, -paddleMaxY, g.seats[0].paddle.Pos.Y, precision)
	require.Zero(t, p.c.Stats().Corrections)
}

func TestTheBallMovesOnEveryFrameThoughUpdatesAreRare(t *testing.T) {
	w, g := newGame(t)
	c := w.Join(far, playAsBot)
	ball := balls.Get(c, g.ballID)
	w.Until(func() bool { return ball.Pos.X < -3 })
	packets := c.Stats().PacketsReceived
	for range 20 {
		before := ball.Pos.X
		w.Run(tickInterval)
		require.InEpsilon(t, serveSpeed/tickRate, before-ball.Pos.X, 0.2)
	}
	require.LessOrEqual(t, c.Stats().PacketsReceived-packets, uint64(10))
}

var ownColours = regexp.MustCompile(`\x1b\[(2|38;5;\d+;48;5;\d+)?m`)

func TestChatReachesEveryoneAsTextUnderItsSendersName(t *testing.T) {
	w, _ := newGame(t)
	speaker, listener := joinPlayer(w), joinPlayer(w)
	speaker.typeIn("\rnever mind\x1b\rquick swx\x7fipé\r")
	require.NoError(t, chat.Send(speaker.c, Line{From: "player 2", Text: "a\x1b[2J\r\n\u009b\u202eb"}))
	require.NoError(t, chat.Send(speaker.c, Line{Text: strings.Repeat("é", 400)}))
	w.Run(time.Second)
	for _, p := range []*player{speaker, listener} {
		require.Equal(t, []Line{{"player 1", "quick swipé"}, {"player 1", "a[2Jb"}, {"player 1", strings.Repeat("é", maxLine)}}, p.lines[1:])
	}
}

func TestChatKeepsJoinersAndOtherInvisibleText(t *testing.T) {
	w, _ := newGame(t)
	speaker, listener := joinPlayer(w), joinPlayer(w)
	for name, text := range map[string]string{
		"a family":             "👨\u200d👩\u200d👧",
		"Persian":              "می\u200cخواهم",
		"Sinhala":              "ශ්\u200dරී",
		"Scotland's flag":      "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
		"a right-to-left mark": "שלום!\u200f",
		"a future emoji":       "\U0001faff",
	} {
		speaker.typeIn("\r" + text + "\r")
		w.Run(time.Second)
		require.Contains(t, listener.screen(""), "player 1: "+text, name)
	}
}

func TestAHostCannotSendEscapesToTheScreen(t *testing.T) {
	const escapes = "\x1b]0;x\a\x1b[2J\n\u009b"
	w, g := newGame(t)
	p := joinPlayer(w)
	g.board.Names[1] = escapes
	require.NoError(t, chat.Send(g.m, Line{From: escapes, Text: escapes}))
	require.NoError(t, chat.Send(g.m, Line{Text: escapes}))
	w.Run(time.Second)
	rows := p.screen("")
	require.Len(t, rows, screenRows)
	text := ownColours.ReplaceAllString(strings.Join(rows, ""), "")
	require.Equal(t, 4, strings.Count(text, "]0;x[2J"))
	require.NotRegexp(t, `\p{Cc}`, text)
}

package main

import (
	"strings"
	"time"
	"unicode"

	"github.com/reckon/reckon/replica"
)

const (
	// A terminal does not report a key's release, so each press moves the aim by nudge. It stays within
	// maxLead of the paddle, which therefore stops soon after a held key is let go.
	nudge, maxLead = 2.0, 4.0
	chatLines      = 4
)

// player is a person's client: their controls, and the chat that they have seen.
type player struct {
	c      *replica.Client
	aim    Aim
	ball   shownBall
	frame  time.Time // of the latest update
	lines  []Line
	typing bool
	draft  []rune
}

func newPlayer(c *replica.Client) *player {
	p := &player{c: c}
	replica.Predict(c, paddles, aims, stepPaddle)
	aims.Sample(c, func() Aim { return p.aim })
	chat.Handle(c, func(_ replica.From, line Line) { p.handleChat(line) })
	return p
}

// moveBall works out the ball to draw. Call it after each Update of the client.
func (p *player) moveBall(now time.Time) {
	_, mine := paddles.Mine(p.c)
	for _, ball := range balls.All(p.c) {
		p.ball.update(*ball, mine, now.Sub(p.frame))
	}
	p.frame = now
}

func (p *player) handleChat(line Line) {
	p.lines = append(p.lines, line)
	p.lines = p.lines[max(len(p.lines)-chatLines, 0):]
}

// press acts on a key, and reports whether the player wants to quit.
func (p *player) press(key rune) (quit bool) {
	switch letter := unicode.ToLower(key); {
	case key == keyInterrupt, !p.typing && letter == 'q':
		return true
	case key == keyUp, !p.typing && letter == 'w':
		p.move(-nudge)
	case key == keyDown, !p.typing && letter == 's':
		p.move(nudge)
	case p.typing:
		p.edit(key)
	case key == keyEnter:
		p.typing = true
	}
	return false
}

func (p *player) move(by float64) {
	if _, mine := paddles.Mine(p.c); mine != nil {
		p.aim.Y = clamp(mine.Pos.Y+clamp(p.aim.Y+by-mine.Pos.Y, maxLead), paddleMaxY)
	}
}

func (p *player) edit(key rune) {
	switch {
	case key == keyEnter:
		if text := strings.TrimSpace(string(p.draft)); text != "" {
			if err := chat.Send(p.c, Line{Text: text}); err != nil {
				p.handleChat(Line{Text: "not sent: " + err.Error()})
				return
			}
		}
		p.typing, p.draft = false, nil
	case key == keyEscape:
		p.typing, p.draft = false, nil
	case key == keyBackspace:
		p.draft = p.draft[:max(len(p.draft)-1, 0)]
	case isText(key) && len(p.draft) < maxLine:
		p.draft = append(p.draft, key)
	}
}

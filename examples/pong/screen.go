package main

import (
	"fmt"
	"math"
	"strings"
)

// A unit of the field is one pixel, and a character holds two, one above the other.
const (
	halfWidth  = int(fieldWidth) / 2
	halfHeight = int(fieldHeight)/2 + 1 // with the wall
	columns    = 2*halfWidth + 1
	fieldRows  = halfHeight + 1
	screenRows = 1 + fieldRows + chatLines + 1
)

// Colours, of the terminal's 256.
const (
	black, grey, white = 16, 240, 231
	green, yellow      = 84, 220

	faint, normal = "\x1b[2m", "\x1b[m"
)

// screen returns the rows of a player's view. Whatever the server sent passes through plain.
func (p *player) screen(where string) []string {
	rows := append([]string{p.scoreboard()}, p.field()...)
	for i := range chatLines {
		switch {
		case i >= len(p.lines):
			rows = append(rows, "")
		case p.lines[i].From == "":
			rows = append(rows, faint+plain(p.lines[i].Text)+normal)
		default:
			rows = append(rows, plain(p.lines[i].From)+": "+plain(p.lines[i].Text))
		}
	}
	if p.typing {
		return append(rows, "say: "+string(p.draft)+"█")
	}
	help := "↑↓ or W S move"
	if _, mine := paddles.Mine(p.c); mine == nil {
		help = "waiting for a seat"
	}
	return append(rows, faint+help+" · Enter chats · Q quits · "+where+normal)
}

func (p *player) scoreboard() string {
	for _, b := range boards.All(p.c) {
		names := [2]string{plain(b.Names[0]), plain(b.Names[1])}
		if _, mine := paddles.Mine(p.c); mine != nil {
			names[sideOf(mine.Pos)] += " (you)"
		}
		row := fmt.Sprintf("%20s  %2d : %-2d  %-20s", names[0], b.Points[0], b.Points[1], names[1])
		if b.Spectators > 0 {
			row += fmt.Sprintf(" %s%d watching%s", faint, b.Spectators, normal)
		}
		return row
	}
	return "joining"
}

func (p *player) field() []string {
	var pixels [2 * fieldRows][columns]int
	plot := func(x, y float64, colour int) {
		column, row := int(math.Round(x))+halfWidth, int(math.Floor(y+0.5))+halfHeight
		if column >= 0 && column < columns && row >= 0 && row < len(pixels) {
			pixels[row][column] = colour
		}
	}
	for row := range pixels {
		for column := range columns {
			pixels[row][column] = black
			if row%(2*halfHeight) == 0 || column == halfWidth && row%4 == 2 {
				pixels[row][column] = grey
			}
		}
	}
	for id, paddle := range paddles.All(p.c) {
		colour := white
		if p.c.Owns(id) {
			colour = green
		}
		for y := -(paddleHeight - 1) / 2; y < paddleHeight/2; y++ {
			plot(paddle.Pos.X, paddle.Pos.Y+y, colour)
		}
	}
	plot(p.ball.Pos.X, p.ball.Pos.Y, yellow)

	rows := make([]string, fieldRows)
	for i := range rows {
		rows[i] = paint(pixels[2*i][:], pixels[2*i+1][:])
	}
	return rows
}

// paint makes one row of characters from two of pixels.
func paint(upper, lower []int) string {
	var row strings.Builder
	for x := range upper {
		if x == 0 || upper[x] != upper[x-1] || lower[x] != lower[x-1] {
			fmt.Fprintf(&row, "\x1b[38;5;%d;48;5;%dm", upper[x], lower[x])
		}
		if upper[x] == lower[x] {
			row.WriteByte(' ')
		} else {
			row.WriteRune('▀')
		}
	}
	return row.String() + normal
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	frameInterval = time.Second / 60
	// These switch to the alternate screen, with no cursor and no wrapping of lines, and back again.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l"
)

var errNoTerminal = errors.New("playing needs a terminal; without one, try -http localhost:8080, or -bots 2 -duration 10s")

func haveTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// playInTerminal runs a player's frames until they quit, ctx ends or the connection does.
func playInTerminal(ctx context.Context, p *player, where string) error {
	cooked, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(os.Stdin.Fd()), cooked) }() // fails if the terminal has gone
	fmt.Print(enterScreen)
	defer fmt.Print(leaveScreen)

	var shown display
	keys, frames := readKeys(ctx, os.Stdin), time.Tick(frameInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case key, open := <-keys:
			if !open || p.press(key) {
				return nil
			}
		case <-frames:
			now := time.Now()
			if err := p.c.Update(now); err != nil && ctx.Err() == nil {
				return fmt.Errorf("the game has ended: %w", err)
			}
			p.moveBall(now)
			shown.show(p.screen(where))
		}
	}
}

// display remembers what the terminal shows, and writes only the rows that differ.
type display struct {
	width, height int
	rows          [screenRows]string
}

func (d *display) show(rows []string) {
	var out strings.Builder
	if width, height, _ := term.GetSize(int(os.Stdout.Fd())); width != d.width || height != d.height {
		*d = display{width: width, height: height}
		out.WriteString("\x1b[2J")
	}
	// Some terminals do not know their size, and say zero.
	if d.width > 0 && (d.width < columns || d.height < screenRows) {
		rows = []string{fmt.Sprintf("Enlarge the terminal to %d by %d.", columns, screenRows)}
	}
	for i, row := range rows {
		if row != d.rows[i] {
			d.rows[i] = row
			fmt.Fprintf(&out, "\x1b[%dH\x1b[K%s", i+1, row)
		}
	}
	if out.Len() > 0 {
		fmt.Print(out.String())
	}
}

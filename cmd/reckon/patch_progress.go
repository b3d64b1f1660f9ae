package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/reckon/reckon/patch"
)

// progressBar redraws one line on a terminal. Anywhere else it prints a plain line when a stage
// begins, and then one every few seconds.
type progressBar struct {
	w   io.Writer
	now func() time.Time
	// columns is the terminal's width, or zero if w is not one.
	columns int

	stage   patch.Stage
	shownAt time.Time
	drawn   int // the length of the line on the terminal
}

func newProgressBar(w io.Writer) *progressBar {
	b := &progressBar{w: w, now: time.Now}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		b.columns = 80
		if columns, _, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 {
			b.columns = columns
		}
	}
	return b
}

func (b *progressBar) update(p patch.Progress) {
	interval := 5 * time.Second
	if b.columns > 0 {
		interval = 100 * time.Millisecond
	}
	now := b.now()
	if p.Stage == b.stage && (p.Total == 0 || now.Sub(b.shownAt) < interval) {
		return
	}
	b.stage, b.shownAt = p.Stage, now

	line := string(p.Stage)
	if p.Stage == patch.Waiting {
		line += " for another run to finish"
	}
	if p.Total > 0 {
		bar := ""
		if width := int64(min(30, b.columns-40)); width > 0 {
			filled := width * p.Done / p.Total
			bar = "[" + strings.Repeat("#", int(filled)) + strings.Repeat("-", int(width-filled)) + "] "
		}
		line = fmt.Sprintf("%-11s %s%3d%% of %s", p.Stage, bar, 100*p.Done/p.Total, formatSize(p.Total))
	}
	if b.columns == 0 {
		fmt.Fprintln(b.w, line)
		return
	}
	line = line[:min(len(line), b.columns-1)] // A line that wrapped could not be redrawn.
	fmt.Fprintf(b.w, "\r%-*s", b.drawn, line)
	b.drawn = len(line)
}

// clear takes the bar off the terminal.
func (b *progressBar) clear() {
	if b.drawn > 0 {
		fmt.Fprintf(b.w, "\r%*s\r", b.drawn, "")
	}
}

func formatSize(bytes int64) string {
	size := float64(bytes)
	switch {
	case size >= 1e9:
		return fmt.Sprintf("%.1f GB", size/1e9)
	case size >= 1e6:
		return fmt.Sprintf("%.1f MB", size/1e6)
	case size >= 1e3:
		return fmt.Sprintf("%.1f KB", size/1e3)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

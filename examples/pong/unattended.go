package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

const (
	tickInterval = time.Second / tickRate
	// settleTicks is how long clients get to equal a server whose ball has stopped.
	settleTicks = 15 * tickRate
)

// report is the outcome of unattended play.
type report struct {
	Bots       int     `json:"bots"`
	Seconds    float64 `json:"seconds"`
	PaddleHits int     `json:"paddle_hits"`
	Points     [2]int  `json:"points"`
	// Corrections counts the times that a predicted paddle had to be corrected.
	Corrections uint64 `json:"corrections"`
	// Mismatches counts the clients that still differed from the server once play had stopped.
	Mismatches int `json:"mismatches"`
}

// table is a game and its bot clients, all on one goroutine so that they can be compared.
type table struct {
	game *match
	bots []*replica.Client
	next func() time.Time // waits for the next tick
}

func playUnattended(ctx context.Context, o options, out io.Writer) error {
	g, err := listen(cmp.Or(o.addr, "127.0.0.1:0"), nil)
	if err != nil {
		return err
	}
	defer g.m.Close()
	ticks := time.Tick(tickInterval)
	t := table{game: g, next: func() time.Time { <-ticks; return time.Now() }}
	for range o.bots {
		c, err := connect(o.link, g.m.Addr().String())
		if err != nil {
			return err
		}
		defer c.Close()
		playAsBot(c)
		t.bots = append(t.bots, c)
	}
	return t.play(ctx, o, out)
}

// play runs the game for its duration, and reports. A mismatch is an error.
func (t *table) play(ctx context.Context, o options, out io.Writer) error {
	var played time.Duration
	for ; ctx.Err() == nil && (o.duration == 0 || played+tickInterval/2 < o.duration); played += tickInterval {
		if err := t.tick(t.game.step); err != nil {
			return err
		}
	}
	differences, err := t.settle()
	if err != nil {
		return err
	}
	r := report{
		Bots: len(t.bots), Seconds: played.Round(time.Millisecond).Seconds(),
		PaddleHits: t.game.hits, Points: t.game.board.Points, Mismatches: len(differences),
	}
	for _, c := range t.bots {
		r.Corrections += c.Stats().Corrections
	}
	if err := r.write(out, o.json); err != nil || r.Mismatches == 0 {
		return err
	}
	return fmt.Errorf("%d of %d clients differ from the server: %w", r.Mismatches, r.Bots, differences[0])
}

func (t *table) tick(step func(dt time.Duration)) (err error) {
	now := t.next()
	t.game.m.Receive(now)
	step(tickInterval)
	t.game.m.Send(now)
	for _, c := range t.bots {
		err = errors.Join(err, c.Update(now))
	}
	return err
}

// settle stops the ball, which brings the bots to rest, and returns how clients then differ.
func (t *table) settle() (differences []error, err error) {
	for range settleTicks {
		if err := t.tick(func(time.Duration) {}); err != nil {
			return nil, err
		}
		differences = nil
		for _, c := range t.bots {
			if !c.Synced() {
				differences = append(differences, errors.New("it has yet to see the game"))
			} else if difference := replicatest.Diff(t.game.m, c); difference != nil {
				differences = append(differences, difference)
			}
		}
		if differences == nil {
			break
		}
	}
	return differences, nil
}

func (r report) write(out io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(r)
	}
	_, err := fmt.Fprintf(out, "%d bots played for %v s: %d to %d, %d paddle hits, %d corrections, %d mismatches\n",
		r.Bots, r.Seconds, r.Points[0], r.Points[1], r.PaddleHits, r.Corrections, r.Mismatches)
	return err
}

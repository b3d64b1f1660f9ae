package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica/record"
)

func replay(ctx context.Context, e *env) error {
	from := e.flags.Duration("from", 0, "start at this time in the recording")
	to := e.flags.Duration("to", 0, "stop at this time (default: the end)")
	speed := e.flags.Float64("speed", 0, "play at this many times the real speed (default: without waiting)")
	p := newPrinter(e)
	operands, err := e.parse(1)
	if err != nil {
		return err
	}
	if !(*speed >= 0) || *from < 0 || *to != 0 && *to < *from {
		return fmt.Errorf("%w: neither -speed nor -from can be negative, nor -to before -from", errUsage)
	}
	player, err := record.Open(operands[0], entity.NewSchema(""))
	if err != nil {
		return err
	}
	defer player.Close()
	length := player.Length().Round(time.Millisecond)
	if !player.Complete() {
		fmt.Fprintf(e.stderr, "reckon replay: the recording is cut short or damaged; it is whole up to %v\n", length)
	}
	if *from > player.Length() {
		return fmt.Errorf("-from %v is past the end, at %v", *from, length)
	}
	if err := player.Seek(*from); err != nil {
		return err
	}

	p.follow(player.Client())
	start := time.Now()
	for played, dt := time.Duration(0), time.Duration(0); ctx.Err() == nil && (*to == 0 || *from+played <= *to); played += dt {
		if *speed > 0 {
			select {
			case <-time.After(time.Until(start.Add(time.Duration(float64(played) / *speed)))):
			case <-ctx.Done():
			}
		}
		p.now = *from + played
		ended := player.Update(dt)
		if errors.Is(ended, io.EOF) {
			p.printMoves()
			return p.endFrame()
		}
		if err := errors.Join(ended, p.endFrame()); err != nil {
			return err
		}
		dt = p.mirror.Clock.Interval()
	}
	return nil
}

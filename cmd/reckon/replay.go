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
	from := e.flags.Duration("from", 0, "start at this `TIME` in the recording")
	to := e.flags.Duration("to", 0, "stop at this `TIME` (default: the end)")
	p := newPrinter(e)
	operands, err := e.parse(1)
	if err != nil {
		return err
	}
	if *to != 0 && *to < *from {
		return fmt.Errorf("%w: -to is before -from", errUsage)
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
	for played, dt := time.Duration(0), time.Duration(0); ctx.Err() == nil && (*to == 0 || *from+played <= *to); played += dt {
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

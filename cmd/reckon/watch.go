package main

import (
	"context"
	"errors"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/transport"
)

const frameTime = 10 * time.Millisecond

func watch(ctx context.Context, e *env) (err error) {
	server := newJoinFlags(e)
	duration := e.flags.Duration("duration", 0, "leave after `TIME` (default: stay)")
	file := e.flags.String("record", "", "also write a recording to a new `FILE`")
	p := newPrinter(e)
	operands, err := e.parse(1)
	if err != nil {
		return err
	}

	joining, cancel := withJoinTimeout(ctx, operands[0])
	defer cancel()
	conn, err := server.connect(joining, operands[0])
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if *file != "" {
		recorder, failed := record.Create(*file)
		if failed != nil {
			return failed
		}
		defer func() { err = errors.Join(err, recorder.Close()) }()
		conn = recorder.Client(conn)
	}
	client := replica.NewClient(conn, entity.NewSchema(""), replica.ClientConfig{Room: *server.room})
	if err := client.Wait(joining); err != nil {
		return err
	}

	p.follow(client)
	start := time.Now()
	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	for ctx.Err() == nil && (*duration == 0 || time.Since(start) < *duration) {
		<-ticker.C
		p.now = time.Since(start)
		ended := client.Update(start.Add(p.now))
		if err := p.endFrame(); err != nil || errors.Is(ended, transport.ErrShutdown) {
			return err
		}
		if ended != nil {
			return ended
		}
	}
	return nil
}

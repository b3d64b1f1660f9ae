// Package harness is the arena's command line. It runs the server, the bots or both, in one process,
// on a cluster or hosted by players, measures them, and checks the bots' worlds at the end. Nothing in it is needed
// to make a game.
package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/transport"
)

// Main runs the command line, and exits if it fails.
func Main() {
	o, err := parseFlags(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	exitOn(err, 2)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first Ctrl-C ends play, and a second the program
	exitOn(run(ctx, o, os.Stdout, os.Stderr), 1)
}

func exitOn(err error, code int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "arena:", err)
		os.Exit(code)
	}
}

// run plays a match on real sockets, until its time is up or ctx ends.
func run(ctx context.Context, o options, stdout, stderr io.Writer) (err error) {
	frames := time.NewTicker(period(o.tick))
	defer frames.Stop()
	m := &match{
		options: o,
		now:     time.Now,
		wait:    func() { <-frames.C },
		workers: max(runtime.GOMAXPROCS(0)/2, 1), // the other half is for the server and the sockets
	}

	if o.hosted > 0 {
		return runHosted(ctx, m, stdout, stderr)
	}
	if o.nodes > 0 {
		return runNodes(ctx, m, stdout, stderr)
	}

	addr := o.connect
	if addr == "" {
		var stop func() error
		stop, err = m.host()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, stop()) }()
		addr = m.server.listener.Addr().String()
		fmt.Fprintln(stderr, "arena: listening on", addr)
		if m.server.lab != nil {
			m.server.lab.PrintLinks(stderr)
		}
	}
	server, err := link.Resolve(addr)
	if err != nil {
		return fmt.Errorf("-connect %s: %w", addr, err)
	}
	m.bots, err = bot.Start(o.bots, o.blind, o.seed, func(seed uint64) (transport.Conn, error) {
		if o.link == (link.Link{}) {
			return bot.Connect(server)
		}
		return o.link.Connect(server, seed)
	})
	if err != nil {
		return err
	}
	defer m.leave()

	if !o.json {
		m.status = statusLine(stdout)
	}
	r, err := m.play(ctx)
	return errors.Join(err, r.write(stdout, o.json))
}

// host starts the server on a goroutine of its own. stop returns an error if the recording is incomplete.
func (m *match) host() (stop func() error, err error) {
	bans := new(transport.Bans)
	l, err := listen(m.listen, bans)
	if err != nil {
		return nil, err
	}
	s, err := newServer(m.options, l, m.now)
	if err != nil {
		return nil, err
	}
	if m.http != "" {
		s.lab, err = lab.Serve(m.http, s.Game, m.gameConfig(), bans)
	}
	if m.record != "" && err == nil {
		err = s.startRecording(m.record)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	m.server, m.stopped = s, stopped
	var running sync.WaitGroup
	running.Go(func() { stopped <- s.Manager.Run(ctx, s.step) })
	return func() error { cancel(); running.Wait(); return s.close() }, nil
}

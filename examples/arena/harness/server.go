package harness

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// budgetShare is the percentage of -budget that peers are given. Their cap is an average, and the
// rest leaves room for a burst.
const budgetShare = 95

func (o options) peerBudget() int {
	if o.budget == 0 {
		return 0
	}
	return max(o.budget/100*budgetShare, lab.MinBudget)
}

func (o options) gameConfig() game.Config {
	return game.Config{Players: o.bots, NPCs: o.npcs, TickRate: o.tick, Budget: o.peerBudget(), Rates: o.rates, Seed: o.seed}
}

// server is a game, and all that measures, checks and records it.
type server struct {
	*game.Game
	listener *udp.Listener
	now      func() time.Time
	meter    serverMeter
	history  *check.History   // nil unless there are bots in this process to check
	lab      *lab.Lab         // nil without -http
	recorder *record.Recorder // nil without -record
}

func listen(addr string, bans *transport.Bans) (*udp.Listener, error) {
	l, err := udp.Listen(addr, udp.Config{Admission: transport.Admission{Bans: bans}})
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is in use: stop the program that has it, join it with -connect %[1]s, or give -listen another port (0 takes any)", addr)
	case err != nil:
		return nil, fmt.Errorf("-listen %s: %w: give an address of this machine and a port, as in 127.0.0.1:7777", addr, err)
	}
	return l, nil
}

// newServer sets up a game on a listener, which it takes over. Give step to the Manager's Run.
func newServer(o options, l *udp.Listener, now func() time.Time) (*server, error) {
	g, err := game.Serve(l, o.gameConfig())
	if err != nil {
		return nil, err
	}
	s := &server{Game: g, listener: l, now: now}
	if o.bots > 0 {
		s.history = check.NewHistory(o.tick)
	}
	s.meter.restart(s)
	return s, nil
}

func (s *server) startRecording(path string) (err error) {
	s.recorder, err = record.Create(path)
	if err != nil {
		return fmt.Errorf("-record: %w", err)
	}
	return s.recorder.Server(s.Manager)
}

func (s *server) close() error {
	err := s.Manager.Close()
	if s.lab != nil {
		err = errors.Join(err, s.lab.Site.Close())
	}
	if s.recorder != nil {
		err = errors.Join(err, s.recorder.Close())
	}
	return err
}

// sent returns the bytes that have gone to bots and to browsers.
func (s *server) sent() uint64 {
	sent := s.listener.Stats().BytesSent
	if s.lab != nil {
		sent += s.lab.Site.Players.Stats().BytesSent
	}
	return sent
}

func (s *server) step(dt time.Duration) {
	s.Step(dt)
	s.meter.tick(s)
	if s.lab != nil {
		s.lab.AfterStep()
	}
	if s.history != nil && !s.Frozen {
		s.history.Record(s.Manager, s.now())
	}
}

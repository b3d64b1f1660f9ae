package main

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/udp"
)

// budgetShare is the percentage of -budget that peers are given. Their cap is an average, and the
// rest leaves room for a burst.
const budgetShare = 95

// tuners holds, by name, the types whose rate -rate can set.
var tuners = map[string]func(entity.Server, ...entity.Setting){
	ships.Name():       ships.Tune,
	npcs.Name():        npcs.Tune,
	pickups.Name():     pickups.Tune,
	scoreboards.Name(): scoreboards.Tune,
}

// server is a game, and the instruments on it.
type server struct {
	*game
	listener *udp.Listener
	now      func() time.Time
	meter    serverMeter
	history  *history // nil unless there are bots in this process to judge
}

func listen(addr string) (*udp.Listener, error) {
	l, err := udp.Listen(addr, udp.Config{})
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
	config := replica.Config{TickRate: o.tick, Seed: o.seed}
	if o.budget > 0 {
		config.Budget = max(o.budget/100*budgetShare, leastBudget)
	}
	m, err := replica.NewManager(schema, config)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	for name, hz := range o.rates {
		tuners[name](m, entity.Rate(hz))
	}
	m.Serve(l)

	s := &server{game: newGame(m, o.bots, o.npcs, o.seed), listener: l, now: now}
	if o.bots > 0 {
		s.history = newHistory(o.tick)
	}
	s.meter.restart(s)
	return s, nil
}

func (s *server) step(dt time.Duration) {
	s.game.step(dt)
	s.meter.tick(s)
	if s.history != nil && !s.frozen {
		s.history.record(s.m, s.now())
	}
}

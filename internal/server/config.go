package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
)

// Config has the fields of replica.Config, which documents them.
type Config struct {
	TickRate float64
	Budget   int
	Grace    time.Duration
	Workers  int
	Seed     uint64
	Logger   *slog.Logger
}

// MinBudget leaves room for keep-alives, and lets the largest packet through in about a second.
const MinBudget = 1000

func (c Config) withDefaults() (Config, error) {
	c.TickRate, c.Workers = cmp.Or(c.TickRate, 30), cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.Logger = cmp.Or(c.Logger, slog.Default())
	switch {
	case !(c.TickRate >= wire.MinTickRate && c.TickRate <= wire.MaxTickRate):
		return c, fmt.Errorf("a tick rate of %v is impossible: give %d to %d", c.TickRate, wire.MinTickRate, wire.MaxTickRate)
	case c.Budget != 0 && c.Budget < MinBudget:
		return c, fmt.Errorf("a budget of %d bytes a second is too small: give at least %d, or 0 for none", c.Budget, MinBudget)
	case c.Workers < 0 || c.Grace < 0:
		return c, errors.New("neither Workers nor Grace can be negative")
	}
	return c, nil
}

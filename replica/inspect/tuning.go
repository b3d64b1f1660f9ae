package inspect

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

// setting is a value of a schema.Tuning that the operator can change.
type setting struct {
	name  string
	least float64
	auto  bool // it also takes the word "auto"
	field func(*schema.Tuning) **float64
}

var (
	rateSetting         = setting{name: "rate", field: func(t *schema.Tuning) **float64 { return &t.Rate }}
	toleranceSetting    = setting{name: "tolerance", field: func(t *schema.Tuning) **float64 { return &t.Tolerance }}
	maxToleranceSetting = setting{name: "maxtolerance", auto: true, field: func(t *schema.Tuning) **float64 { return &t.MaxTolerance }}
	prioritySetting     = setting{name: "priority", least: 0.001, field: func(t *schema.Tuning) **float64 { return &t.Priority }}
)

func (s setting) run(c *call) (string, error) {
	value, err := s.parse(c.args[1])
	if err != nil {
		return "", err
	}
	return c.tune(func(t *schema.Tuning) { *s.field(t) = value })
}

// parse returns nil for "default", which gives an entity its type's value and a type its declared one.
func (s setting) parse(text string) (*float64, error) {
	switch {
	case strings.EqualFold(text, "default"):
		return nil, nil
	case s.auto && strings.EqualFold(text, "auto"):
		return new(float64(schema.Unset)), nil
	}
	value, ok := parseNumber(text)
	if !ok || value < s.least {
		return nil, fmt.Errorf("%q is not a %s: give a number of at least %v, such as 2.5%s, or the word default", text, s.name, s.least, commaHint(text))
	}
	return &value, nil
}

func parseNumber(text string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return value, err == nil && !math.IsInf(value, 0) && !math.IsNaN(value)
}

// commaHint ends the refusal of a number. A comma is never guessed at, since 2,500 is 2.5 in half of the world.
func commaHint(text string) string {
	if strings.Contains(text, ",") {
		return ", without a comma"
	}
	return ""
}

func (c *call) reset() (string, error) {
	return c.tune(func(t *schema.Tuning) { *t = schema.Tuning{} })
}

func (c *call) tune(change func(*schema.Tuning)) (text string, err error) {
	err = c.changeTraffic(func(_ *replica.Manager, w *world.World) error {
		var now schema.Tuned
		if kind := findKind(w, c.args[0]); kind != nil {
			w.TuneType(kind.Type, change)
			text, now = kind.Name, kind.Tuned()
		} else if e, err := findEntity(w, c.args[0]); err == nil {
			w.Tune(e, change)
			text, now = fmt.Sprintf("%s #%v", e.Type.Name, e.ID), e.Tuned
		} else {
			return fmt.Errorf("%q is neither a type nor the ID of an entity that exists now: the types command lists the types", c.args[0])
		}
		text += fmt.Sprintf(": rate %v, tolerance %v, priority %v", now.Rate, now.Tolerance, now.Priority)
		if now.MaxTolerance != schema.Unset {
			text += fmt.Sprintf(", max tolerance %v", now.MaxTolerance)
		}
		return nil
	})
	return text, err
}

// changeTraffic is inWorld for a change after which the traffic so far no longer belongs in the means.
func (c *call) changeTraffic(change func(m *replica.Manager, w *world.World) error) error {
	r, err := c.in.room(c.room)
	if err != nil {
		return err
	}
	return r.do(c.ctx, func(w *world.World) error {
		err := change(r.m, w)
		if err == nil {
			r.monitor.window.restart()
		}
		return err
	})
}

// findKind prefers an exact match of the name, and else takes one in any letter case.
func findKind(w *world.World, name string) (found *world.Kind) {
	for _, kind := range w.Kinds {
		if kind.Name == name || found == nil && strings.EqualFold(kind.Name, name) {
			found = kind
		}
	}
	return found
}

func formatMaxTolerance(t schema.Tuned) string {
	if t.MaxTolerance == schema.Unset {
		return "auto"
	}
	return fmt.Sprint(t.MaxTolerance)
}

// parseBudget reads bytes a second. It takes the units in which the page shows them, as in "2.5 kB/s",
// and the short forms "2.5k" and "1M". It refuses "kb" and "Mb", which may mean bits.
func parseBudget(text string) (int, error) {
	number, unit := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(text), "/s"), "B"), 1.0
	if i := len(number) - 1; i >= 0 {
		switch number[i] {
		case 'k', 'K':
			number, unit = number[:i], 1e3
		case 'M':
			number, unit = number[:i], 1e6
		}
	}
	value, ok := parseNumber(number)
	bytes := math.Round(value * unit)
	switch {
	case !ok:
		return 0, fmt.Errorf("%q is not a budget: give bytes a second, such as 2500 or 2.5k%s, or 0 to lift the cap", text, commaHint(text))
	case value != 0 && bytes < server.MinBudget:
		return 0, fmt.Errorf("a budget of %s is too small: give at least %d bytes a second, or 0 to lift the cap", text, server.MinBudget)
	case bytes > 2000e6:
		return 0, fmt.Errorf("a budget of %s is too large: give at most 2000M, or 0 to lift the cap", text)
	}
	return int(bytes), nil
}

func (c *call) budget() (text string, err error) {
	bytes, err := parseBudget(c.args[1])
	if err != nil {
		return "", err
	}
	err = c.changeTraffic(func(m *replica.Manager, _ *world.World) error {
		peers := slices.Collect(m.Peers())
		whose := counted(len(peers), "client")
		if !strings.EqualFold(c.args[0], "all") {
			p, err := findPeer(m, c.args[0])
			if err != nil {
				return err
			}
			peers, whose = []*replica.Peer{p}, peerName(p.ID().String(), p.Identity())
		}
		for _, p := range peers {
			p.SetBudget(bytes)
		}
		text = fmt.Sprintf("set the budget of %s to %d bytes a second", whose, bytes)
		if bytes == 0 {
			text = "lifted the cap of " + whose
		}
		return nil
	})
	return text, err
}

// tuning is a schema.Tuned for the page.
type tuning struct {
	Rate         float64  `json:"rate"`
	Tolerance    float64  `json:"tolerance"`
	Priority     float64  `json:"priority"`
	MaxTolerance *float64 `json:"maxtolerance"` // nil for auto
}

func tuningOf(t schema.Tuned) tuning {
	described := tuning{Rate: t.Rate, Tolerance: t.Tolerance, Priority: t.Priority}
	if t.MaxTolerance != schema.Unset {
		described.MaxTolerance = &t.MaxTolerance
	}
	return described
}

// settings is the tuning that is in force for a type or an entity, and where it comes from.
type settings struct {
	tuning
	Inherited tuning   `json:"inherited"` // the declared values of a type, or those of an entity's type
	Own       []string `json:"own"`       // the names of the settings that override those
}

func settingsOf(own schema.Tuning, inherited schema.Tuned) settings {
	described := settings{tuningOf(own.Over(inherited)), tuningOf(inherited), []string{}}
	for _, s := range []setting{rateSetting, toleranceSetting, maxToleranceSetting, prioritySetting} {
		if *s.field(&own) != nil {
			described.Own = append(described.Own, s.name)
		}
	}
	return described
}

// settingsOfType counts a value as the type's own if it is not the declared one.
func settingsOfType(kind *world.Kind) settings {
	now, declared := kind.Tuned(), kind.Type.Tuned()
	changed := func(now, declared float64) *float64 {
		if now == declared {
			return nil
		}
		return &now
	}
	return settingsOf(schema.Tuning{
		Rate: changed(now.Rate, declared.Rate), Tolerance: changed(now.Tolerance, declared.Tolerance),
		Priority: changed(now.Priority, declared.Priority), MaxTolerance: changed(now.MaxTolerance, declared.MaxTolerance),
	}, declared)
}

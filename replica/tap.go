package replica

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/peek"
	"github.com/reckon/reckon/internal/wire"
)

// taps are the recorders and inspectors that follow a Manager. The game sees none among its peers.
type taps []peek.Tap

func init() {
	peek.Attach = func(manager any, tap peek.Tap) {
		m := manager.(*Manager)
		m.taps = append(m.taps, tap)
	}
}

func (t taps) event(message wire.Message) {
	for _, tap := range t {
		tap.Event(message)
	}
}

func (m *Manager) runTaps(now time.Time) {
	if len(m.taps) == 0 {
		return
	}
	for _, event := range m.addressed.events {
		m.taps.event(event.message)
	}
	m.taps = slices.DeleteFunc(m.taps, func(tap peek.Tap) bool { return !tap.Tick(now) })
}

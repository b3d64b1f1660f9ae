package harness

import (
	"time"

	"github.com/reckon/reckon/examples/arena/check"
)

const (
	settleLimit = time.Minute
	// maxQuietPeriods is how many periods without traffic must pass before a mismatch counts. Under
	// heavy loss, a repair may still come after a silence.
	maxQuietPeriods = 5
	// framesPerLook spaces out the calls of Traffic, each of which visits all that every peer sees.
	framesPerLook = 4
)

// settle freezes the game, waits until the server has no more state to send, and checks the bots.
// Pressure may make that take longer, but excuses nothing: on any level, an entity that comes to
// rest must end up in its exact place, with every field right.
func (m *match) settle() check.Result {
	slowest := m.tick
	m.onServer(func(s *server) {
		s.Freeze()
		for _, t := range s.Manager.Traffic() {
			for _, level := range t.Levels {
				if level.Step > 0 {
					slowest = min(slowest, level.Rate)
				}
			}
		}
	})
	for _, hz := range m.rates {
		slowest = min(slowest, hz)
	}

	// A quiet period is long enough for the slowest entity's last two updates to be sent, repaired and drawn.
	quietPeriod := time.Second + 2*period(slowest) + 4*(m.link.Latency+m.link.Jitter)
	quietTicks := int64(quietPeriod / period(m.tick)) // a server that is stalled is not quiet

	var sent, quietSince, quietPeriods int64
	for start := m.now(); m.err == nil && m.now().Sub(start) < settleLimit+maxQuietPeriods*quietPeriod; {
		for range framesPerLook {
			m.frame()
		}
		var total, tick int64
		m.onServer(func(s *server) {
			for _, t := range s.Manager.Traffic() {
				total += t.Bytes
			}
			tick = s.Manager.Tick()
		})
		switch {
		case total != sent || quietSince == 0:
			sent, quietSince, quietPeriods = total, tick, 0
		case tick-quietSince >= quietTicks:
			quietSince, quietPeriods = tick, quietPeriods+1
			if v := m.check(); v.Mismatches == 0 || quietPeriods == maxQuietPeriods {
				return v
			}
		}
	}
	return m.check()
}

func (m *match) check() (v check.Result) {
	var t check.World
	m.onServer(func(s *server) { t = check.Copy(s.Game) })
	if m.err != nil {
		return v
	}
	for _, b := range m.bots.Sighted() {
		if b.Joined() && !b.Removed() {
			t.Compare(b.Client, &v)
		}
	}
	return v
}

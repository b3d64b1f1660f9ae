package mirror

import (
	"math"
	"time"

	"github.com/reckon/reckon/internal/proto/motion"
)

// All in seconds.
const (
	// maxJitterDelay is the most delay added for jitter.
	maxJitterDelay = 0.25
	// timingShift is how far off an arrival must be to count as a change of the server's timing, and
	// for how long the new timing must hold before it is believed.
	timingShift = 0.25
	// maxDrift is how far the drawn tick may be from where it should be before it jumps there.
	maxDrift = 0.5
	// driftTime is the time in which it makes up for most of a large drift.
	driftTime = 0.3
)

// slew is how much faster or slower than real time the drawn tick runs to make up for a small drift.
const slew = 0.15

// Clock decides which tick is drawn. It goes by when packets arrive, so it follows a server that
// falls behind, and its delay follows the jitter.
//
// The drawn tick falls only if the server has stood still while it had nothing to send, since the
// client cannot then know to wait.
type Clock struct {
	motion.Timeline

	origin           time.Time
	now              float64 // in ticks since origin, as is all below
	lateness, spread float64 // of arrivals: their mean, and mean deviation
	samples          float64
	shiftedAt        float64 // when the timing last changed, or 0
	sampledAt        float64
	minDelay         float64
	extraDelay       float64 // beyond what the link needs
}

func newClock(tickRate float64, minDelay time.Duration, extraDelay float64, tick int64, at time.Time) Clock {
	c := Clock{origin: at, lateness: -float64(tick), minDelay: minDelay.Seconds() * tickRate, extraDelay: extraDelay}
	c.TickRate = tickRate
	c.Drawn, c.Spare = float64(tick)-c.Delay(), c.Delay()-c.linkDelay()
	return c
}

// Interval returns the length of a tick.
func (c *Clock) Interval() time.Duration { return time.Duration(float64(time.Second) / c.TickRate) }

// Now returns the time of the latest frame, in ticks since the epoch began.
func (c *Clock) Now() float64 { return c.now }

// linkDelay returns the least delay at which the next tick has nearly always arrived.
func (c *Clock) linkDelay() float64 { return 1.5 + min(3*c.spread, maxJitterDelay*c.TickRate) }

// Delay returns how many ticks behind the newest arrival the drawn tick aims to be.
func (c *Clock) Delay() float64 { return max(c.linkDelay()+c.extraDelay, c.minDelay) }

func (c *Clock) ticks(at time.Time) float64 { return at.Sub(c.origin).Seconds() * c.TickRate }

// sample takes the time at which a tick arrived.
func (c *Clock) sample(tick int64, at time.Time) {
	c.sampledAt = c.ticks(at)
	off := c.sampledAt - float64(tick) - c.lateness
	if c.samples == 0 {
		c.lateness, c.samples = c.lateness+off, 1
		return
	}
	if math.Abs(off) > timingShift*c.TickRate {
		c.lateness, c.samples, c.shiftedAt = c.lateness+off, max(c.samples/2, 1), c.sampledAt
		return
	}
	// A server that makes up for a stall sends its ticks in a burst, which says nothing of the jitter.
	if off < -0.5 && c.shiftedAt != 0 && c.sampledAt-c.shiftedAt < timingShift*c.TickRate {
		c.lateness += off
		return
	}
	c.samples = min(c.samples+1, 24)
	c.lateness += off / c.samples
	c.spread += (math.Abs(off) - c.spread) / c.samples
}

// advance moves the drawn tick on, and returns the ticks that passed. expected is the tick of the
// next packet that is sure to be sent, or infinity.
func (c *Clock) advance(now time.Time, rtt time.Duration, expected float64) float64 {
	elapsed := max(c.ticks(now)-c.now, 0)
	c.now += elapsed
	drawn := c.Drawn + elapsed
	switch behind := c.now - c.lateness - c.Delay() - drawn; {
	case behind > maxDrift*c.TickRate:
		drawn += behind
	case behind < -maxDrift*c.TickRate && c.sampledAt-c.shiftedAt >= timingShift*c.TickRate:
		c.Drawn, drawn = drawn+behind, drawn+behind
	default:
		// The step is summed first, so that a tick that stands still stays exactly where it is.
		drawn = c.Drawn + (elapsed + within(behind, elapsed*min(max(math.Abs(behind)/(driftTime*c.TickRate), slew), 1)))
	}
	c.Drawn = max(min(drawn, expected+motion.MaxSilence*c.TickRate), c.Drawn)

	lead := c.Delay() + rtt.Seconds()/2*c.TickRate
	if c.Lead == 0 {
		c.Lead = lead
	}
	c.Lead += within(lead-c.Lead, elapsed*slew)
	c.Spare += within(c.Delay()-c.linkDelay()-c.Spare, elapsed*slew)
	return elapsed
}

// within returns x, kept from -limit to limit.
func within(x, limit float64) float64 { return min(max(x, -limit), limit) }

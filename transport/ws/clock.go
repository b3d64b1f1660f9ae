package ws

import (
	"slices"
	"time"
)

const (
	clockSamples = 32                   // few enough that drift within them is a millisecond or two
	clockSlack   = 5 * time.Millisecond // a contradiction past this is a jump, not drift
)

// clock tells the server's time. It counts from an epoch on the monotonic clock, so that setting
// the system's clock moves nothing.
type clock struct {
	epoch   time.Time
	samples []bounds
	offset  time.Duration
	latest  time.Time
}

// bounds are what one ping proves about the offset, as neither way can take less than no time.
type bounds struct{ low, high time.Duration }

func (c *clock) local(now time.Time) time.Time { return c.epoch.Round(0).Add(now.Sub(c.epoch)) }

func (c *clock) server(now time.Time) time.Time {
	if t := c.local(now).Add(c.offset); t.After(c.latest) {
		c.latest = t
	}
	return c.latest
}

// sample takes in a pong that left the server at stamp and arrived at now. The quickest trip out
// and the quickest trip back, from whichever pings, give the tightest bounds.
func (c *clock) sample(now, stamp time.Time, rtt time.Duration) {
	low := stamp.Sub(c.local(now))
	best := bounds{low, low + rtt}
	c.samples = append(c.samples, best)
	for i, s := range slices.Backward(c.samples) {
		both := bounds{max(best.low, s.low), min(best.high, s.high)}
		if both.low > both.high+clockSlack || len(c.samples)-i > clockSamples {
			c.samples = slices.Delete(c.samples, 0, i+1)
			break
		}
		best = both
	}
	c.offset = best.low + (best.high-best.low)/2
}

package session

import "time"

const (
	clockSamples = 48
	quickSyncs   = 32
	maxSlewed    = 100 * time.Millisecond // a clock further behind than this jumps
)

// clock is a client's estimate of the server's time, as an offset from its own.
//
// Each exchange bounds the offset from both sides, since neither leg takes less than no time. The
// tightest bounds come from the quickest leg each way, which need not be of the same exchange.
type clock struct {
	base time.Time // the server's clock when it welcomed us: its stamps count from here

	bounds [clockSamples]struct{ low, high time.Duration }
	n      int

	// The offset in use moves from one value to the next gradually.
	from, to, since time.Duration

	lastAsked, lastTold time.Duration
	told                bool

	syncs    int
	syncedAt time.Duration
}

// sample notes an exchange: our packet left at sent and reached the server at arrived, and its
// answer left at stamp and is here now.
func (c *clock) sample(sent, arrived, stamp, now time.Duration) {
	newest := c.n % clockSamples
	c.bounds[newest].low, c.bounds[newest].high = stamp-now, arrived-sent
	c.n++
	low, high := c.bounds[newest].low, c.bounds[newest].high
	for _, b := range c.bounds[:min(c.n, clockSamples)] {
		low, high = max(low, b.low), min(high, b.high)
	}
	if low > high+2*coarseStep { // one of the clocks was set, or slept
		c.bounds[0], c.n, c.syncs = c.bounds[newest], 1, 0
		low, high = c.bounds[0].low, c.bounds[0].high
	}
	c.from, c.to, c.since = c.offset(now), (low+high)/2, now
	if c.to-c.from > maxSlewed || c.n == 1 && c.to > c.from {
		c.from = c.to
	}
}

func (c *clock) offset(now time.Duration) time.Duration {
	gap, step := c.to-c.from, max(now-c.since, 0)/10
	if gap < -maxSlewed {
		step *= 5
	}
	return c.from + min(max(gap, -step), step)
}

// at returns the server's time. A later question never gets an earlier answer.
func (c *clock) at(now time.Duration) time.Time {
	t := now + c.offset(now)
	switch {
	case !c.told:
		c.told, c.lastAsked, c.lastTold = true, now, t
	case now >= c.lastAsked:
		t = max(t, c.lastTold)
		c.lastAsked, c.lastTold = now, t
	default:
		t = min(t, c.lastTold)
	}
	return c.base.Add(t)
}

// nextSync returns when a packet that leaves anyway should ask for the time, and when one must be
// sent for the purpose.
func (c *clock) nextSync(keepAlive time.Duration) (ride, force time.Duration) {
	gap := keepAlive
	if c.syncs < quickSyncs {
		gap = min(gap, 60*time.Millisecond)
	} else if c.syncs < clockSamples {
		gap = min(gap, 250*time.Millisecond)
	}
	return c.syncedAt + gap/2, c.syncedAt + gap
}

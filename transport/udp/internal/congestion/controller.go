// Package congestion decides how much may be in flight.
//
// Neither delay nor loss proves congestion: a route can grow longer, and a radio drops packets at
// any rate of sending. So the controller experiments. When either signal rises it sends less. If
// the signal falls, the queue was its own. If not, the signal is the path's new normal, and the
// window is restored.
package congestion

import (
	"math"
	"time"
)

const (
	datagram = 1200

	// MinWindow lets one packet of state and one of messages fly at once.
	MinWindow = 2 * datagram
	// InitialWindow carries 150 KB/s at a round trip of 100 ms with no ramp at all.
	InitialWindow = 20 * datagram
	maxWindow     = 1000 * datagram

	queueTarget  = 40 * time.Millisecond // above the burst of one tick at 30 Hz
	maxAllowance = 150 * time.Millisecond
	longRound    = 150 * time.Millisecond
	minRound     = 20 * time.Millisecond

	lossSample    = 48 // packets; fewer say too little
	lossMargin    = 0.08
	maxRandomLoss = 0.35
	heavyLoss     = 0.42

	outagePackets = 8 // lost in a row, over at least outageSpan
	outageSpan    = 400 * time.Millisecond

	paceBurst = 2 * datagram
)

// Controller is one direction's congestion window. Times count from any fixed moment.
type Controller struct {
	window  int
	doubles bool // the window doubles each round until the first sign of a bottleneck
	calm    int  // rounds of growth since the last cut
	full    int  // rounds in a row in which the window was the limit

	base     time.Duration // the round trip with no queue
	latest   time.Duration
	jitter   time.Duration // between successive samples, so a slowly growing queue adds little
	ackDelay time.Duration

	round    round
	lastRate float64
	delay    delayTrial
	loss     lossTrial

	lostRun   int
	lostSince time.Duration
	outage    bool

	paceAt time.Duration
}

// round gathers evidence from its start until a packet sent after that is acknowledged.
type round struct {
	start, firstSample time.Duration
	minRTT             time.Duration
	sent, acked, peak  int
}

type delayTrial struct {
	rounds int // in a row with a queue
	steady int // of those, since the queue last moved
	queue  time.Duration
	window int     // before the trial
	rate   float64 // likewise
}

type lossTrial struct {
	since       time.Duration // earlier packets tell nothing of the present window
	lost, total int
	random      float64 // the share lost whatever the rate
	usual       float64 // the share over several samples
	cuts        int
	first       float64 // the share that began the trial
	window      int     // before the trial
	rate        float64 // likewise
}

// New returns the controller for a path of which nothing is known.
func New(now time.Duration) Controller {
	return Controller{window: InitialWindow, doubles: true, round: round{start: now}}
}

// Window returns the most bytes that should be in flight.
func (c *Controller) Window() int {
	if c.outage {
		return MinWindow
	}
	return c.window
}

// Sent notes a packet, and the bytes now in flight.
func (c *Controller) Sent(size, inFlight int) {
	c.round.sent += size
	c.round.peak = max(c.round.peak, inFlight)
}

// PaceAt returns when the next packet of a backlog may leave.
func (c *Controller) PaceAt() time.Duration { return c.paceAt }

// Pace spreads a backlog's window over the round trip, so that it does not overrun a short queue.
func (c *Controller) Pace(now time.Duration, size int) {
	gain := 1.1
	if c.doubles {
		gain = 2
	}
	perByte := float64(c.base+c.ackDelay) / (gain * float64(c.window))
	burst := max(time.Duration(perByte*paceBurst), 2*time.Millisecond)
	c.paceAt = max(c.paceAt, now-burst) + time.Duration(perByte*float64(size))
}

// Sample notes a round trip, from which the peer's delay in acknowledging has been taken out.
func (c *Controller) Sample(now, rtt, ackDelay time.Duration) {
	if c.base == 0 {
		c.base, c.latest = rtt, rtt
	}
	c.base = min(c.base, rtt)
	c.jitter += ((rtt - c.latest).Abs() - c.jitter) / 16
	c.ackDelay += (ackDelay - c.ackDelay) / 8
	c.latest = rtt
	if c.round.minRTT == 0 {
		c.round.minRTT, c.round.firstSample = rtt, now
	}
	c.round.minRTT = min(c.round.minRTT, rtt)
}

// Acked notes the arrival of a packet.
func (c *Controller) Acked(size int) { c.round.acked += size }

// Settled notes the fate of a packet with a payload. Call it in the order sent: a loss takes longer
// to learn of than an arrival, so in the order learned, each sample after a cut would flatter it.
func (c *Controller) Settled(sent time.Duration, lost bool) {
	if !lost {
		c.lostRun = 0
	} else if c.lostRun++; c.lostRun == 1 {
		c.lostSince = sent
	}
	// When nothing passes, as to a suspended client, there is nothing to learn about capacity.
	if c.outage = c.lostRun >= outagePackets && sent-c.lostSince >= outageSpan; c.outage {
		c.loss = lossTrial{random: c.loss.random}
		c.window = max(c.window, min(2*c.window, InitialWindow))
		return
	}
	if sent < c.loss.since {
		return
	}
	if c.loss.total++; lost {
		c.loss.lost++
	}
}

// Update follows each acknowledgement, with the time at which its newest packet was sent.
func (c *Controller) Update(now, sent time.Duration, inFlight int) {
	r := c.round
	if now-r.start < minRound || r.minRTT == 0 {
		return
	}
	// A long queue makes a long round, so the first cut does not wait for its end. A pause at either
	// end does not look the same, as its late acknowledgements come all at once.
	overdue := sent < r.start
	if overdue && (c.delay.rounds >= 2 || now-r.firstSample < c.base+longRound) {
		return
	}
	c.round = round{start: now, peak: inFlight}
	rate := float64(r.acked) / (now - r.start).Seconds()
	rate, c.lastRate = max(rate, c.lastRate), rate

	used := max(r.peak, r.sent)
	if c.full++; used < c.window*3/4 {
		c.full = 0
	}
	queue, target := r.minRTT-c.base, queueTarget+min(2*c.jitter, maxAllowance)
	if queue > target {
		c.drain(now, queue, target, rate)
		return
	}
	c.delay = delayTrial{}
	switch {
	case overdue || c.judgeLoss(now, r.peak, rate):
	case used < c.window/3:
		// A window that is not in use proves nothing, and would flood a link that has since slowed.
		c.window = max(min(c.window, InitialWindow), c.window*7/8)
	case used >= c.window/2 && r.acked >= c.window/8 && queue < target/2 && c.latest-c.base < target:
		c.grow()
	}
}

func (c *Controller) grow() {
	const calmRounds = 8 // after which the bottleneck has plainly gone
	if c.calm++; c.doubles || c.calm > 2*calmRounds {
		c.window *= 2
	} else if c.calm > calmRounds {
		c.window += c.window/4 + datagram/2
	} else {
		c.window += c.window/16 + datagram/2
	}
	c.window = min(c.window, maxWindow)
}

func (c *Controller) cut(now time.Duration, window int) {
	c.window = max(min(window, c.window), MinWindow)
	c.doubles, c.calm = false, 0
	c.loss.since, c.loss.lost, c.loss.total = now, 0, 0
}

// drain answers a round in which every packet met a queue.
func (c *Controller) drain(now, queue, target time.Duration, rate float64) {
	t := &c.delay
	t.rounds++
	if t.steady++; queue < t.queue*2/3 || queue > t.queue*3/2 {
		t.steady, t.queue = 0, queue
	}
	fits := int(min(rate*(c.base+target/2+c.ackDelay).Seconds(), maxWindow))
	switch {
	case t.rounds == 1: // a pause at either end looks like this, once
		t.window = c.window
	case t.rounds == 2:
		t.rate = rate
		c.cut(now, fits)
	case t.steady < 4:
		c.cut(now, min(fits, c.window*2/3))
	default:
		c.base += queue
		c.window = max(c.window, int(min(2*t.rate*(c.base+c.ackDelay).Seconds(), float64(2*t.window), maxWindow)))
		*t = delayTrial{}
	}
}

// judgeLoss looks for a bottleneck whose queue is too short to show as delay. It reports whether
// the window must not grow.
func (c *Controller) judgeLoss(now time.Duration, peak int, rate float64) bool {
	t := &c.loss
	if t.total < lossSample {
		if !c.doubles && t.lost > 2 && float64(t.lost) > (t.random+lossMargin)*float64(t.total) {
			c.calm = 0
			return true
		}
		return t.cuts > 0 && c.full > 0
	}
	share := float64(t.lost) / float64(t.total)
	noise := 2 * math.Sqrt(t.random*(1-t.random)/float64(t.total))
	t.lost, t.total, t.usual = 0, 0, t.usual+(share-t.usual)/6
	heavy := min(share, t.usual) > heavyLoss
	switch {
	case share <= t.random+lossMargin+noise && !heavy:
		if share < t.random-noise {
			t.random = (t.random + share) / 2
		} else if c.full > 0 {
			t.random -= t.random / 128 // so that a verdict is tried again, in case it was wrong
		}
		t.cuts = 0
		return false
	case c.full < 2 && t.cuts == 0 && !heavy, c.full == 0 && !heavy: // a game that leaves its window unfilled is not throttled on a suspicion
		t.cuts = 0
		return !c.doubles
	case t.cuts == 0, share > heavyLoss, t.cuts >= 2 && (share <= t.first*2/3 || rate > t.rate*0.8):
		t.first, t.window, t.rate, t.cuts = share, c.window, rate, 0
	case t.cuts >= 2: // less arrives, and the same share is lost
		t.random = min((share+t.first)/2, maxRandomLoss)
		t.cuts, c.window = 0, max(c.window, t.window)
		return true
	}
	t.cuts++
	c.cut(now, min(c.window, peak)*3/4)
	return true
}

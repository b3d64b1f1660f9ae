// Package congestion estimates the rate of a link, and keeps a sender within it.
//
// The signal is excess delay: the round trip, less the path's own delay, less the time that the
// sender's own burst should take at the estimated rate. A burst therefore does not look like
// congestion. A Controller is in one of three states:
//
//	State      What limits the sender             Leaves for
//	unlimited  a window that grows as it is used  draining, when excess delay persists
//	draining   a window that halves each round    limited, when the queue is gone or is not ours
//	limited    the rate, which may grow           draining as above; unlimited, when far above use
//
// Neither delay nor loss proves congestion: a route can grow longer, another flow can fill the
// queue, and a radio drops packets at any rate of sending. So each cut is also a test, and is undone
// if the signal does not fall. docs/congestion.md describes the behaviour.
package congestion

import (
	"math"
	"time"
)

const (
	datagram = 1200

	initialWindow = 4 * datagram  // little enough for a join on a slow link
	restingWindow = 20 * datagram // what a link that has shown no limit is trusted with at any time
	maxWindow     = 2 << 20

	initialRate = 16_000 // bytes per second that a long path is trusted with at first
	minRate     = 500    // bytes per second

	// usageTime is the time constant of the averages of what is sent.
	usageTime = 700 * time.Millisecond
)

// Controller is the congestion control of one direction of a connection. Times count from any fixed
// moment. Rates are in bytes per second, and include the overhead of each packet.
type Controller struct {
	overhead int
	rate     float64 // zero while unlimited
	window   int     // the window while unlimited

	pacer   pacer
	delay   delayFilter
	usage   usage
	sent    uint32  // bytes, in all
	sampled uint32  // of those, up to the packet of the latest sample
	acked   float64 // likewise
	fresh   int     // bytes acknowledged since the last sample
	peak    int     // the most in flight since the window was last reviewed
	review  time.Duration

	loss   lossFilter
	queue  queueWatch
	growth growth
	rival  rival
}

// Stamp is what a Controller must be told again about a packet when it is acknowledged.
type Stamp struct {
	size     int32
	offset   uint32 // bytes sent so far, this packet included
	inFlight int32  // bytes, this packet included
	backlog  int32  // bytes that a link of the estimated rate had yet to carry, this packet included
	train    int32  // bytes sent back to back, up to this packet
}

// New returns the controller for a path of which nothing is known. The layers below the transport
// add overhead bytes to each packet.
func New(overhead int) Controller { return Controller{overhead: overhead, window: initialWindow} }

// Rate returns the bytes per second that the transport can keep sending, without the overhead of
// the layers below. It is zero while the link has shown no limit.
func (c *Controller) Rate() int {
	return int(max(c.rate-c.usage.packets*float64(c.overhead), c.rate/2))
}

// Window returns the most bytes that should be in flight.
func (c *Controller) Window() int {
	switch {
	case c.loss.outage:
		return 2 * datagram
	case c.queue.draining:
		return c.drainWindow()
	case c.rate == 0:
		return c.window
	case c.queue.suspected && c.queue.samples > 1:
		return c.bytesIn(c.delay.roundTrip()+c.rival.queue+c.delay.threshold()+standingTime) + datagram
	}
	return c.bytesIn(c.delay.roundTrip()+c.rival.queue+burstTime) + datagram
}

// MessageWindow is Window for messages. They are paced, so they need no room for a burst, and a rate
// that is too high must not fill that room with a queue in front of the state.
func (c *Controller) MessageWindow() int {
	if c.rate == 0 {
		return c.Window()
	}
	return min(c.Window(), c.bytesIn(c.delay.roundTrip()+c.rival.queue+c.delay.threshold()+standingTime)+datagram)
}

// bytesIn returns what the link carries in a time, at most maxWindow.
func (c *Controller) bytesIn(d time.Duration) int { return int(min(c.rate*d.Seconds(), maxWindow)) }

// timeFor returns how long the link takes to carry some bytes, which is no time while unlimited.
func (c *Controller) timeFor(bytes float64) time.Duration {
	if c.rate == 0 {
		return 0
	}
	return seconds(bytes / c.rate)
}

// OnSent records a packet, of which stateSize bytes are state. inFlight includes it.
func (c *Controller) OnSent(now time.Duration, size, stateSize, inFlight int) Stamp {
	size += c.overhead
	if stateSize > 0 {
		stateSize += c.overhead
	}
	c.peak = max(c.peak, inFlight)
	c.usage.add(now, size)
	backlog, train := c.pace(now, size, stateSize)
	c.sent += uint32(size)
	return Stamp{int32(size), c.sent, int32(max(inFlight+c.overhead, size)), int32(backlog), int32(train)}
}

// OnAcked records the arrival of a packet.
func (c *Controller) OnAcked(p Stamp) {
	c.acked += float64(p.size)
	c.fresh += int(p.size)
}

// sample is one measurement of the round trip.
type sample struct {
	Stamp
	now, sentAt time.Duration
	arrivedAt   time.Duration // when its acknowledgement would have come, had the peer not delayed it
	queued      time.Duration // the round trip, less the path's own delay
	excess      time.Duration // queued, less what the sender's own backlog explains
}

// OnSample follows the calls of OnAcked for one acknowledgement. It takes the newest packet that
// this covers, and how long the peer delayed it.
func (c *Controller) OnSample(now, sentAt, ackDelay time.Duration, p Stamp) {
	if p.size == 0 || int32(p.offset-c.sampled) <= 0 || int32(c.sent-p.offset) < 0 {
		return // it was never sent on this path, or a later packet has been sampled already
	}
	s := sample{Stamp: p, now: now, sentAt: sentAt, arrivedAt: max(now-ackDelay, sentAt)}
	c.sampled = p.offset
	// What the peer has acknowledged is in no queue, however slow the link was thought to be.
	c.pacer.advance(now, c.rate)
	c.pacer.messages = min(c.pacer.messages, float64(c.sent-c.sampled))
	c.measure(&s, ackDelay)
	c.watchQueue(&s)
	if !c.queue.draining {
		c.watchLoss(&s)
		c.watchRival(&s)
		if c.rate == 0 {
			c.growWindow(&s)
		} else {
			c.growRate(&s)
		}
	}
	c.fresh = 0
}

// growWindow is slow start: the window grows by two thirds each round trip in which it is used, and
// fourfold while there is no sign of a queue.
func (c *Controller) growWindow(s *sample) {
	c.window = max(c.window, int(initialRate*min(c.delay.base.Seconds(), 2)))
	switch {
	case s.excess > queueThreshold+3*c.delay.jitter || c.loss.heavy:
	case int(s.inFlight) < c.window/3:
		c.window = max(c.window, min(c.window+c.fresh, restingWindow))
	case s.excess < queueThreshold/3+c.delay.jitter:
		c.window = min(c.window+3*c.fresh, maxWindow)
	default:
		c.window = min(c.window+c.fresh*2/3, maxWindow)
	}
	if s.sentAt >= c.review {
		// A window that is not in use proves nothing, and would flood a link that has since slowed.
		if c.peak < c.window/4 {
			c.window = max(min(c.window, restingWindow), c.window*7/8)
		}
		c.review, c.peak = s.now+20*time.Millisecond, 0
	}
}

// setRate changes the rate. Zero means unlimited.
func (c *Controller) setRate(now time.Duration, rate float64) {
	c.pacer.advance(now, c.rate)
	if rate > 0 {
		rate = max(rate, minRate)
	}
	if c.rate == 0 || rate == 0 {
		c.pacer.restart(now)
	}
	c.rate = rate
}

// usage is a moving average of what is sent each second.
type usage struct {
	bytes, packets float64

	since                time.Duration
	newBytes, newPackets int
}

func (u *usage) add(now time.Duration, size int) {
	if elapsed := now - u.since; elapsed >= 90*time.Millisecond {
		gain := 1 - math.Exp(-float64(elapsed)/float64(usageTime))
		u.bytes += gain * (float64(u.newBytes)/elapsed.Seconds() - u.bytes)
		u.packets += gain / 3 * (float64(u.newPackets)/elapsed.Seconds() - u.packets)
		u.since, u.newBytes, u.newPackets = now, 0, 0
	}
	u.newBytes += size
	u.newPackets++
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

package transport

import "time"

// RateEstimator is an optional interface of a [Conn] that knows how fast it can send. A server uses it to fit
// its updates to a slow link. The connections of packages udp, ws and webtransport implement it. A Conn that
// wraps another should forward the method.
type RateEstimator interface {
	// SendRate returns the bytes a second that this end can keep sending, including the transport's headers.
	// That is the lesser of its budget and the estimated rate of the link. It is zero as long as there is no
	// budget and the link has shown no limit.
	SendRate(now time.Time) int
}

func (c *hookedConn) SendRate(now time.Time) int {
	if inner, ok := c.Conn.(RateEstimator); ok {
		return inner.SendRate(now)
	}
	return 0
}

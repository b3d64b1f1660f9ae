package web

import (
	"context"
	"net"
	"time"
)

// DatagramSocket is a Socket that also carries datagrams: a WebTransport session.
type DatagramSocket interface {
	Socket
	// ReadDatagram returns the next datagram, which the caller keeps.
	ReadDatagram(ctx context.Context) ([]byte, error)
	// WriteDatagram does not keep data. It may block until Abort. A datagram that cannot be sent is lost.
	WriteDatagram(data []byte)
	// RemoteAddr returns the other end's present address, which may change.
	RemoteAddr() net.Addr
}

// scheduleDatagrams wakes the writer of datagrams if it has work, and sets the timer for the next deadline.
// c.mu must be held.
func (c *conn) scheduleDatagrams(now time.Time) {
	c.s.expireDatagrams(now)
	at, timed := c.s.giveUpAt()
	due, ok := c.s.datagramDue(now)
	switch {
	case !ok:
	case !due.After(now):
		signal(c.wakeDatagrams)
	case !timed || due.Before(at):
		at, timed = due, true
	}
	if timed {
		c.datagramAlarm.set(now, at)
	}
}

// readDatagrams ends with the socket, whose end the reader of the stream reports.
func (c *conn) readDatagrams(socket DatagramSocket) {
	for {
		data, err := socket.ReadDatagram(c.ctx)
		if err != nil {
			return
		}
		var frames int
		c.update(func(now time.Time) { frames = c.s.receiveDatagram(now, data) })
		if c.frames != nil {
			_ = c.frames.WaitN(c.ctx, frames) // fails only when the loop ends anyway
		}
	}
}

// writeDatagrams has a goroutine of its own, because QUIC blocks it once 32 datagrams are queued.
func (c *conn) writeDatagrams(socket DatagramSocket) {
	buf := make([]byte, 0, maxDatagram)
	for {
		select {
		case <-c.wakeDatagrams:
		case <-c.ctx.Done():
			return
		}
		c.update(func(now time.Time) { buf = c.s.nextDatagram(now, buf[:0]) })
		if len(buf) > 0 {
			socket.WriteDatagram(buf)
		}
	}
}

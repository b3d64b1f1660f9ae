package link

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/reckon/reckon/transport"
)

// maxHeld is the bytes that a lagging connection holds back in each direction, before it pushes back.
const maxHeld = 1 << 20

// Lagging is a listener whose connections can each be made slow and lossy while they are in use.
// netsim does that below UDP. This works above any transport, so it also serves a browser, whose
// socket is out of reach.
type Lagging struct {
	transport.Listener
	conns sync.Map // of *lagConn, by key of the remote address
}

// Accept returns the next connection, with nothing added to its link yet.
func (l *Lagging) Accept() (transport.Conn, bool) {
	inner, ok := l.Listener.Accept()
	if !ok {
		return nil, false
	}
	c, addr := &lagConn{Conn: inner}, key(inner.RemoteAddr())
	c.forget = func() { l.conns.CompareAndDelete(addr, c) }
	l.conns.Store(addr, c)
	return c, true
}

// Set delays all that passes to and from a client by latency, and drops a share of the state and of
// the unreliable messages. It reports false if the client is not this listener's.
func (l *Lagging) Set(client net.Addr, latency time.Duration, loss float64) bool {
	c, ok := l.find(client)
	if ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.latency, c.loss = latency, loss
	}
	return ok
}

// Budget returns the bytes a second that a client may be sent, whoever has set that. It is zero if there
// is no cap, or if the client is not this listener's.
func (l *Lagging) Budget(client net.Addr) int {
	c, ok := l.find(client)
	if !ok {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.meter.limit
}

func (l *Lagging) find(client net.Addr) (*lagConn, bool) {
	found, _ := l.conns.Load(key(client))
	c, ok := found.(*lagConn)
	return c, ok
}

// key tells a TCP port from the UDP port of the same number.
func key(addr net.Addr) string { return addr.Network() + " " + addr.String() }

// lagConn runs on real time, whatever time it is handed.
type lagConn struct {
	transport.Conn
	forget func()

	mu      sync.Mutex
	latency time.Duration
	loss    float64
	ended   error
	out, in queue
	timer   *time.Timer // for the head of out

	seq, lost uint64
	notices   []transport.Event // owed for state packets, in order; Kind is zero until the outcome is known
	meter     meter
}

// queue holds events in order. The Time of each is when it is due.
type queue struct {
	events []transport.Event
	bytes  int
}

func (q *queue) push(e transport.Event, due time.Time) {
	e.Data, e.Time = bytes.Clone(e.Data), due
	q.events, q.bytes = append(q.events, e), q.bytes+len(e.Data)
}

func (q *queue) due(now time.Time) bool { return len(q.events) > 0 && !q.events[0].Time.After(now) }

func (q *queue) pop() transport.Event {
	e := q.events[0]
	q.events, q.bytes = q.events[1:], q.bytes-len(e.Data)
	return e
}

func (c *lagConn) drops(e transport.Event) bool {
	mayBeLost := e.Kind == transport.State || e.Kind == transport.Message && e.Delivery.Mode >= transport.Unreliable
	return mayBeLost && rand.Float64() < c.loss
}

func (c *lagConn) Send(data []byte, how transport.Delivery) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := transport.Event{Kind: transport.Message, Delivery: how, Data: data}
	switch {
	case c.ended != nil:
		return c.ended
	case c.drops(e):
		c.meter.dropped += len(data)
	case c.latency == 0 && len(c.out.events) == 0:
		return c.Conn.Send(data, how)
	case c.out.bytes+len(data) > maxHeld:
		return transport.ErrQueueFull
	default:
		c.out.push(e, time.Now().Add(c.latency))
	}
	return nil
}

func (c *lagConn) SendState(_ time.Time, data []byte) (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ended != nil:
		return 0, c.ended
	case len(data) > transport.MaxState:
		return 0, transport.ErrTooLarge
	}
	c.seq++
	e, notice := transport.Event{Kind: transport.State, Data: data}, transport.Event{Seq: c.seq}
	if c.drops(e) {
		// A real sender learns of a loss no sooner than a round trip later.
		notice.Kind, notice.Time = transport.Lost, time.Now().Add(2*c.latency)
		c.meter.dropped, c.lost = c.meter.dropped+len(data), c.lost+1
	} else {
		c.out.push(e, time.Now().Add(c.latency))
	}
	c.notices = append(c.notices, notice)
	return c.seq, nil
}

func (c *lagConn) Flush(time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for c.out.due(now) {
		c.forward(c.out.pop(), now)
	}
	c.Conn.Flush(now)
	switch {
	case len(c.out.events) == 0:
	case c.timer == nil:
		c.timer = time.AfterFunc(c.out.events[0].Time.Sub(now), func() { c.Flush(time.Now()) })
	default:
		c.timer.Reset(c.out.events[0].Time.Sub(now))
	}
}

// forward sends what was held back. It is too late to return an error, so one ends the connection.
func (c *lagConn) forward(e transport.Event, now time.Time) {
	var err error
	if e.Kind == transport.State {
		_, err = c.Conn.SendState(now, e.Data)
	} else {
		err = c.Conn.Send(e.Data, e.Delivery)
	}
	if err != nil {
		c.out = queue{}
		c.Conn.Close(err)
	}
}

func (c *lagConn) Receive() (transport.Event, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delayArrivals()
	now := time.Now()
	closing := c.in.due(now) && c.in.events[0].Kind == transport.Closed
	if len(c.notices) > 0 {
		if e := c.notices[0]; closing || e.Kind != 0 && !e.Time.After(now) {
			c.notices = c.notices[1:]
			if e.Kind == 0 {
				e.Kind, e.Time = transport.Lost, now
			}
			return e, true
		}
	}
	if !c.in.due(now) {
		return transport.Event{}, false
	}
	if closing {
		c.ended = c.in.events[0].Err
		c.forget()
	}
	return c.in.pop(), true
}

// delayArrivals takes the events of the real connection, and queues them for the simulated delay.
func (c *lagConn) delayArrivals() {
	for unknown := 0; c.in.bytes < maxHeld; {
		e, ok := c.Conn.Receive()
		switch {
		case !ok:
			return
		case e.Kind == transport.Delivered || e.Kind == transport.Lost:
			// Notices come in the order sent, so this one is for the first packet that lacks one.
			for c.notices[unknown].Kind != 0 {
				unknown++
			}
			c.notices[unknown].Kind, c.notices[unknown].Time = e.Kind, e.Time.Add(c.latency)
		case e.Kind == transport.State || !c.drops(e): // a client's state is acknowledged already
			c.in.push(e, e.Time.Add(c.latency))
		}
	}
}

func (c *lagConn) Stats() transport.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.Conn.Stats()
	stats.RTT += 2 * c.latency
	stats.Loss += (1 - stats.Loss) * c.loss
	stats.PacketsLost += c.lost
	stats.Queued += c.out.bytes
	return stats
}

func (c *lagConn) Close(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.out.events) > 0 {
		c.forward(c.out.pop(), time.Now())
	}
	if c.ended == nil {
		c.ended = transport.ErrClosed
	}
	c.forget()
	c.Conn.Close(reason)
}

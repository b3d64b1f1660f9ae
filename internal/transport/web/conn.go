package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/transport"
)

// buffers are held only while a packet is read or written, so an idle connection has none. The
// spare byte shows that a packet is too long.
var buffers = sync.Pool{New: func() any { return new([maxPacket + 1]byte) }}

// Socket carries packets reliably and in order. It is an open WebSocket (the library's, or under GOOS=js the
// browser's), or the stream of a WebTransport session.
type Socket interface {
	// ReadPacket hands the next WebSocket message to use, which must not keep it. If ctx ends first, the
	// socket is of no more use.
	ReadPacket(ctx context.Context, use func([]byte)) error
	WritePacket(ctx context.Context, packet []byte) error
	// Abort ends the socket in a way that the peer takes for a timeout, unless it has been told why.
	Abort()
}

// conn runs a session on a socket, with one goroutine to read and one to write, so that its methods
// never wait for either. The socket runs on real time, so the session does too, whatever time the
// methods are handed.
type conn struct {
	identity string
	frames   *rate.Limiter                   // nil on a client
	banned   func(time.Time, net.Addr) error // likewise
	follow   followFunc                      // nil on a server
	ctx      context.Context                 // done once the session has ended
	cancel   context.CancelFunc
	wake     chan struct{} // for the writer
	drained  chan struct{} // for the reader

	wakeDatagrams chan struct{} // for their writer
	datagramAlarm alarm
	datagrams     DatagramSocket // nil on a WebSocket; guarded by mu

	mu     sync.Mutex
	s      *session
	remote net.Addr
	alarm  alarm                 // wakes the writer
	onEnd  func(transport.Stats) // called once, with mu held
}

func newConn(s *session, remote net.Addr) *conn {
	c := &conn{s: s, remote: remote, wake: make(chan struct{}, 1), drained: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.alarm.ring = func() { signal(c.wake) }
	if s.datagrams != nil {
		c.wakeDatagrams = make(chan struct{}, 1)
		c.datagramAlarm.ring = func() { c.update(func(time.Time) {}) }
	}
	return c
}

// alarm is a timer that rings no later than asked, and perhaps sooner.
type alarm struct {
	ring  func()
	timer *time.Timer
	at    time.Time
}

func (a *alarm) set(now, at time.Time) {
	switch {
	case a.timer == nil:
		a.timer, a.at = time.AfterFunc(at.Sub(now), a.ring), at
	case !a.at.After(now) || at.Before(a.at):
		a.timer.Reset(at.Sub(now))
		a.at = at
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// update runs change on the session, then does what the session's new state calls for.
func (c *conn) update(change func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	change(now)
	if c.s.ended && c.ctx.Err() == nil {
		if c.onEnd != nil {
			c.onEnd(c.s.statistics())
		}
		c.cancel()
	}
	if c.s.datagrams != nil {
		c.scheduleDatagrams(now)
	}
	due, ok := c.s.due(now)
	switch {
	case !ok:
	case !due.After(now):
		signal(c.wake)
	default:
		c.alarm.set(now, due)
	}
}

// watch keeps the deadlines, from a timer, as the reader and the writer may both be stuck.
func (c *conn) watch() {
	c.update(func(now time.Time) {
		if c.datagrams != nil {
			c.remote = c.datagrams.RemoteAddr()
		}
		if c.banned != nil {
			if err := c.banned(now, c.remote); err != nil {
				c.s.abort(now, err)
			}
		}
		c.s.expire(now)
		if !c.s.ended {
			time.AfterFunc(c.s.keepAlive(), c.watch)
		}
	})
}

func (c *conn) run(socket Socket) {
	context.AfterFunc(c.ctx, socket.Abort)
	go c.read(socket)
	go c.write(socket)
	if socket, ok := socket.(DatagramSocket); ok {
		c.update(func(time.Time) { c.datagrams, c.remote = socket, socket.RemoteAddr() })
		go c.readDatagrams(socket)
		go c.writeDatagrams(socket)
	}
}

// closedWith names the end of a socket that has a WebSocket status, or else has broken. One that dies
// without a goodbye counts as timed out, as it would over UDP, and so does one that a proxy closes for
// trouble of its own. That includes status 1001, which Caddy sends to both ends when it reloads.
func closedWith(status int, cause error) error {
	const normal, none = 1000, 1005
	if status == normal || status == none {
		return fmt.Errorf("%w with WebSocket status %d", transport.ErrClosed, status)
	}
	return fmt.Errorf("%w: %w", transport.ErrTimeout, cause)
}

func (c *conn) read(socket Socket) {
	for c.ctx.Err() == nil {
		var frames int
		var full bool
		err := socket.ReadPacket(context.Background(), func(packet []byte) {
			c.update(func(now time.Time) { frames, full = c.s.receive(now, packet), c.s.full() })
		})
		if errors.Is(err, transport.ErrProtocol) {
			c.update(func(now time.Time) { c.s.reject(now, err) })
			return // the rest cannot be read; the watchdog ends it once the reason is out
		}
		if err != nil {
			c.update(func(now time.Time) {
				if c.s.unloading {
					err = fmt.Errorf("%w: the page was unloaded", transport.ErrClosed)
				}
				c.s.end(now, err)
			})
			return
		}
		if c.frames != nil {
			_ = c.frames.WaitN(c.ctx, frames) // fails only when the loop ends anyway
		}
		for full {
			select {
			case <-c.drained:
			case <-c.ctx.Done():
				return
			}
			c.update(func(now time.Time) { full, c.s.receivedAt = c.s.full(), now })
		}
	}
}

func (c *conn) write(socket Socket) {
	for {
		select {
		case <-c.wake:
		case <-c.ctx.Done():
			return
		}
		buf := buffers.Get().(*[maxPacket + 1]byte)
		var packet []byte
		var err error
		c.update(func(now time.Time) { packet = c.s.nextPacket(now, buf[:0]) })
		if len(packet) > 0 {
			err = socket.WritePacket(context.Background(), packet)
		}
		buffers.Put(buf)
		if err != nil {
			return // the reader reports it, after what the peer said last
		}
	}
}

func (c *conn) Receive() (transport.Event, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	full, behind := c.s.full(), c.s.behind
	e, ok := c.s.nextEvent(time.Now)
	if full && !c.s.full() {
		signal(c.drained)
	}
	if behind && !c.s.behind {
		signal(c.wake)
	}
	return e, ok
}

func (c *conn) Send(data []byte, how transport.Delivery) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.s.send(time.Now(), data, how)
}

func (c *conn) SendState(_ time.Time, data []byte) (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.s.sendState(time.Now(), data)
}

func (c *conn) Flush(time.Time) { c.update(c.s.flush) }

func (c *conn) Allowance(time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.s.allowance(time.Now())
}

func (c *conn) SendRate(time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.s.budget.Cap(c.s.window.congestion.Rate())
}

func (c *conn) SetBudget(bytesPerSecond int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.s.budget.Set(c.s.since(time.Now()), bytesPerSecond)
}

func (c *conn) ServerTime(now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.s.open {
		return time.Time{} // a guess might be ahead, and the clock could not go back from it
	}
	return c.s.clock.At(c.s.since(now))
}

func (c *conn) Identity() string { return c.identity }

func (c *conn) RemoteAddr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remote
}

func (c *conn) Stats() transport.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.s.statistics()
}

func (c *conn) Close(why error) {
	if why == nil {
		why = transport.ErrClosed
	}
	c.update(func(now time.Time) { c.s.close(now, why) })
	signal(c.drained)
}

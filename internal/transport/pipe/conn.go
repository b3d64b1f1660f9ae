package pipe

import (
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/internal/workers/prefetch"
	"github.com/reckon/reckon/transport"
)

// The limits, each way. Bytes are counted until the other end has received them.
const (
	maxMessage      = 16 << 20
	maxMessageBytes = maxMessage + 1<<20 // past it, Send fails
	maxStateBytes   = 1 << 20            // past it, state packets are lost
	maxNotices      = 1 << 16            // unread; past it, SendState fails
)

// conn is one end. What a server uses on every tick comes first, and is prefetched.
type conn struct {
	*pair
	peer *conn

	notices        queue     // only this end uses them
	clock          time.Time // the link's, as last read by Receive
	greeted, ended bool
	reason         error
	meter          meter
	seq            uint64
	stateCost      int // of what this end has put in the peer's inbox
	inbox          queue
	stats          transport.Stats
	held           outbox.Queue // messages that wait for the budget

	messageBytes, messages int // that this end has put in the peer's inbox
	random                 rand.PCG
	remote                 net.Addr
	endsAt, serverTime     time.Time
}

func (c *conn) Receive() (transport.Event, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.greeted {
		c.greeted = true
		return transport.Event{Kind: transport.Connected, Time: c.opened}, true
	}
	data, notice := c.inbox.peek(), c.notices.peek()
	switch {
	case notice != nil && (data == nil || !data.due.Before(notice.due)):
		if c.reached(notice.due) {
			return c.popNotice(), true
		}
	case data != nil:
		if c.reached(data.due) {
			return c.popData(), true
		}
	case c.reason != nil && !c.ended && c.reached(c.endsAt):
		c.ended = true
		c.inbox, c.notices = queue{}, queue{}
		return transport.Event{Kind: transport.Closed, Time: c.endsAt, Err: c.reason}, true
	}
	return transport.Event{}, false
}

// reached reads the clock only when it has to.
func (c *conn) reached(t time.Time) bool {
	if c.Latency == 0 || !t.After(c.clock) {
		return true
	}
	c.clock = c.Now()
	return !t.After(c.clock)
}

func (c *conn) popNotice() transport.Event {
	const gain = 1.0 / 64
	e := c.notices.pop()
	c.stats.Loss *= 1 - gain
	if e.Kind == transport.Lost {
		c.stats.Loss += gain
		c.stats.PacketsLost++
	}
	e.Data = nil
	return e
}

func (c *conn) popData() transport.Event {
	e := c.inbox.pop()
	c.stats.PacketsReceived++
	c.stats.BytesReceived += uint64(len(e.Data))
	if e.Kind == transport.State {
		c.peer.stateCost -= len(e.Data) + outbox.Overhead
	} else {
		c.peer.messageBytes -= len(e.Data)
		c.peer.messages--
	}
	return e
}

func (c *conn) Send(data []byte, how transport.Delivery) error {
	if err := outbox.Check(len(data), maxMessage, how); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason != nil {
		return c.reason
	}
	if err := outbox.CheckRoom(c.held.Cost()+c.messageBytes+len(data)+(c.messages+1)*outbox.Overhead, maxMessageBytes); err != nil {
		return err
	}
	if c.held.Empty() && len(data) <= c.meter.Credit(forMessages) {
		c.spend(forMessages, len(data))
		c.deliver(data, how)
	} else {
		c.held.Push(data, how)
	}
	return nil
}

func (c *conn) spend(u use, n int) {
	c.meter.Spend(u, n)
	c.stats.BytesSent += uint64(n)
}

func (c *conn) deliver(data []byte, how transport.Delivery) {
	c.stats.PacketsSent++
	if (how.Mode == transport.Unreliable || how.Mode == transport.UnreliableSequenced) && c.loses(&c.random) {
		c.stats.PacketsLost++
		return
	}
	c.messageBytes += len(data)
	c.messages++
	c.peer.inbox.push(entry{due: c.Now().Add(c.Latency), kind: transport.Message, how: how}, data)
}

func (c *conn) SendState(now time.Time, data []byte) (uint64, error) {
	if len(data) > transport.MaxState {
		return 0, fmt.Errorf("%w: %d bytes of state, and the limit is %d", transport.ErrTooLarge, len(data), transport.MaxState)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason != nil {
		return 0, c.reason
	}
	if c.notices.len() >= maxNotices {
		return 0, fmt.Errorf("%w: %d Delivered and Lost events are unread: call Receive", transport.ErrQueueFull, maxNotices)
	}
	c.seq++
	c.stats.PacketsSent++
	c.meter.Advance(now)
	c.spend(forState, len(data))
	arrives, fate := c.Now().Add(c.Latency), transport.Lost
	if !c.loses(&c.random) && len(data) <= c.stateRoom() {
		fate = transport.Delivered
		c.stateCost += len(data) + outbox.Overhead
		c.peer.inbox.push(entry{due: arrives, kind: transport.State, seq: c.seq}, data)
	}
	c.notices.push(entry{due: arrives.Add(c.Latency), kind: fate, seq: c.seq}, nil)
	return c.seq, nil
}

// stateRoom returns the bytes of full state packets that the peer's inbox can still take.
func (c *conn) stateRoom() int {
	packets := (maxStateBytes - c.stateCost) / (transport.MaxState + outbox.Overhead)
	if packets == 0 {
		return -1 // not even an empty packet
	}
	return packets * transport.MaxState
}

func (c *conn) Flush(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter.Advance(now)
	c.release()
}

// release pays for held messages piece by piece, and delivers each once it is paid for.
func (c *conn) release() {
	for !c.held.Empty() && c.meter.Credit(forMessages) > 0 {
		piece := c.held.Next(min(transport.MaxState, c.meter.Credit(forMessages)))
		c.spend(forMessages, len(piece.Data))
		if piece.Last {
			c.deliver(piece.Whole, piece.How)
		}
	}
}

func (c *conn) Allowance(now time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason != nil {
		return 0
	}
	c.peer.inbox.prefetchRoom() // for the packet that is about to be made
	c.meter.Advance(now)
	return max(0, min(c.stateRoom(), c.meter.Credit(forState)))
}

func (c *conn) SendRate(time.Time) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.meter.Rate()
}

func (c *conn) SetBudget(bytesPerSecond int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter.SetBudget(bytesPerSecond)
}

func (c *conn) ServerTime(now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.After(c.serverTime) {
		c.serverTime = now
	}
	return c.serverTime
}

func (c *conn) Identity() string     { return "" }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Stats() transport.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.stats
	s.RTT, s.Queued = 2*c.Latency, c.held.Bytes()+c.messageBytes
	return s
}

func (c *conn) Close(why error) {
	if why == nil {
		why = transport.ErrClosed
	}
	c.forget()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason != nil {
		return
	}
	c.meter.SetBudget(0) // no later call is promised, in which the rest could be sent
	c.release()
	c.peer.held = outbox.Queue{}
	now := c.Now()
	c.reason, c.endsAt = why, now
	c.peer.reason, c.peer.endsAt = reason.Parse(reason.Append(nil, why)), now.Add(c.Latency)
}

// Prefetch implements prefetch.Source.
func (c *conn) Prefetch(near bool) {
	if near {
		c.notices.prefetch()
		if peer := c.peer; peer != nil { // or else the compiler's own test would wait for it
			prefetch.Line(&peer.inbox)
		}
	} else {
		prefetch.Bytes(c, busySize)
	}
}

// busySize reaches from a server's end to the fields of the pair that follow it.
var busySize = prefetch.SizeBefore[pair]("opened")

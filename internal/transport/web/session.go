package web

import (
	"time"

	"github.com/reckon/reckon/internal/transport/budget"
	"github.com/reckon/reckon/internal/transport/clock"
	"github.com/reckon/reckon/internal/transport/congestion"
	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/transport"
)

// session is the protocol of one end, with no socket, clock or lock: packets go in through
// receive, and come out of nextPacket.
type session struct {
	limits
	client bool
	epoch  time.Time // local times count from here, on the monotonic clock
	clock  *clock.Clock
	stats  transport.Stats

	datagrams *datagrams // nil on a WebSocket

	open       bool  // the handshake is done
	reason     error // set once the connection is closing
	closeBy    time.Time
	unloading  bool // the client has said that the socket's end will be its goodbye
	unloadOwed bool // the client has yet to say that
	closeSent  bool
	ended      bool // Closed is among the events

	events        []transport.Event
	unread        int // the cost of the data among them
	unreadNotices int
	parts         map[transport.Delivery][]byte
	partBytes     int
	receivedAt    time.Time
	received      uint32 // packets since the handshake
	peerSeq       uint64

	ackBy     time.Time        // zero if no ack is owed
	arrived   time.Time        // of the last packet with data
	unacked   int              // bytes of such packets
	behind    bool             // the game is not reading
	pinged    time.Time        // when the ping that we owe a pong arrived, or zero
	pingSent  time.Time        // of our ping that has no answer yet, or zero
	pingStamp congestion.Stamp // of the packet that carried it, if that had no data
	pingAlone bool
	nextPing  time.Time
	pongCount int

	messages       outbox.Queue
	inFlight       int    // bytes of messages
	states         []byte // frames that wait for the next packet
	awaitingNotice []bool // for each state packet up to seq that has no notice yet, whether it was sent
	seq            uint64 // the last that SendState returned
	queuedSeq      uint64 // the last put in states
	sentSeq        uint64 // the last taken from there
	sent           uint32 // packets since the handshake
	peerBehind     bool
	window         window
	budget         budget.Meter
	promised       int // what is left of this tick's allowance, which holds even if an ack then shrinks the window
	granted        int // tokens that the last Flush left to messages
}

func newSession(l limits, client bool, epoch time.Time) *session {
	return &session{limits: l, client: client, epoch: epoch, clock: clock.New(epoch.Round(0), 0), window: window{congestion: congestion.New(tcpOverhead)}}
}

// since returns a time as the clock and the budget count it.
func (s *session) since(now time.Time) time.Duration { return now.Sub(s.epoch) }

// wallClock returns the time to put in a pong. It follows the monotonic clock from the epoch, so that
// setting the system's clock moves nothing.
func (s *session) wallClock(now time.Time) time.Time { return s.clock.Base.Add(s.since(now)) }

// start ends the handshake.
func (s *session) start(now time.Time) {
	s.open, s.receivedAt, s.nextPing = true, now, now.Add(-ackDelay)
	s.events = append(s.events, transport.Event{Kind: transport.Connected, Time: now})
	s.notify(now, 0)
	if s.datagrams != nil {
		s.settle(now)
	}
}

func (s *session) nextEvent(now func() time.Time) (transport.Event, bool) {
	if len(s.events) == 0 {
		return transport.Event{}, false
	}
	e := s.events[0]
	s.events[0], s.events = transport.Event{}, s.events[1:]
	switch e.Kind {
	case transport.Message, transport.State:
		s.unread -= len(e.Data) + outbox.Overhead
	case transport.Delivered, transport.Lost:
		s.unreadNotices--
	}
	if s.behind && len(s.events) == 0 {
		s.behind, s.ackBy = false, now()
	}
	return e, true
}

// full reports whether packets must wait in the socket until the game has read more.
func (s *session) full() bool { return s.reason == nil && s.unread > maxUnread }

// notify queues the Delivered and Lost events that are due once the peer has acknowledged the state
// packets up to acked.
func (s *session) notify(now time.Time, acked uint64) {
	for len(s.awaitingNotice) > 0 {
		seq, sent := s.seq-uint64(len(s.awaitingNotice))+1, s.awaitingNotice[0]
		if sent && seq > acked {
			return
		}
		s.awaitingNotice = s.awaitingNotice[1:]
		s.countFate(sent)
		s.queueNotice(now, seq, sent)
	}
}

func (s *session) queueNotice(now time.Time, seq uint64, delivered bool) {
	e := transport.Event{Kind: transport.Lost, Seq: seq, Time: now}
	if delivered {
		e.Kind = transport.Delivered
	}
	s.events = append(s.events, e)
	s.unreadNotices++
}

// countFate adds a packet to the statistics of loss.
func (s *session) countFate(delivered bool) {
	const gain = 1.0 / 64
	s.stats.Loss *= 1 - gain
	if !delivered {
		s.stats.Loss += gain
		s.stats.PacketsLost++
	}
}

// close begins a graceful close.
func (s *session) close(now time.Time, why error) {
	if s.reason != nil {
		return
	}
	s.reason, s.closeBy = why, now.Add(closeTimeout)
	s.budget.DropClaim()
	if s.datagrams != nil {
		s.datagrams.messages = outbox.Queue{}
	}
	if !s.open && s.messages.Empty() {
		s.end(now, why)
	}
}

// abort closes without delivering what is queued.
func (s *session) abort(now time.Time, why error) {
	if s.reason == nil {
		s.messages = outbox.Queue{}
		s.close(now, why)
		s.closeBy = now
	}
}

// end makes Closed the last event. A reason given earlier stands.
func (s *session) end(now time.Time, why error) {
	if s.ended {
		return
	}
	if s.reason == nil {
		s.reason = why
	}
	clear(s.awaitingNotice)
	s.notify(now, 0)
	if s.datagrams != nil {
		s.abandonDatagrams(now)
	}
	s.ended, s.messages, s.inFlight, s.parts, s.states = true, outbox.Queue{}, 0, nil, nil
	s.events = append(s.events, transport.Event{Kind: transport.Closed, Time: now, Err: s.reason})
}

// expire acts on the deadlines that have passed.
func (s *session) expire(now time.Time) {
	linger := closeLinger
	if s.datagrams != nil {
		linger = quicLinger
	}
	switch {
	case s.reason != nil && now.After(s.closeBy.Add(linger)):
		s.end(now, s.reason)
	case s.full():
		s.receivedAt = now // the socket is not being read, so the silence is not the peer's
	case s.open && now.Sub(s.receivedAt) > s.timeout:
		s.end(now, transport.ErrTimeout)
	}
}

func (s *session) statistics() transport.Stats {
	stats, rtt := s.stats, s.roundTrip()
	stats.RTT, stats.Jitter, stats.Queued = rtt.smoothedRTT, rtt.rttVar, s.messages.Bytes()+s.inFlight
	if s.datagrams != nil {
		stats.Queued += s.datagrams.messages.Bytes()
	}
	return stats
}

func (s *session) countSent(packet []byte) {
	s.stats.PacketsSent++
	s.stats.BytesSent += uint64(s.wireSize(len(packet), s.client))
}

func (s *session) countReceived(packet []byte) {
	s.stats.PacketsReceived++
	s.stats.BytesReceived += uint64(s.wireSize(len(packet), !s.client))
}

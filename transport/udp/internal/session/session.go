// Package session is the protocol of one UDP connection, once a handshake has given it keys. It
// does no I/O and reads no clock: it is handed datagrams and the time, and says when it next wants
// to be woken. docs/protocol-udp.md specifies it.
package session

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/reckon/reckon/internal/transport/admit"
	"github.com/reckon/reckon/internal/transport/budget"
	"github.com/reckon/reckon/internal/transport/clock"
	"github.com/reckon/reckon/internal/transport/congestion"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/transport"
)

// Config sets up a Session.
type Config struct {
	Client      bool
	Remote      netip.AddrPort
	Send        func(to netip.AddrPort, datagram []byte)
	Timeout     time.Duration
	MaxMessage  int
	MessageRate int // that the peer may send each second; zero for no limit
}

type phase uint8

const (
	handshaking phase = iota // a client that has no keys yet
	joining                  // the credential is on its way, or being checked
	open
	draining  // Close was called, and queued messages are still leaving
	lingering // the game has its Closed event; the peer is being told
	done
)

// Session is one end of a connection. It is not safe for concurrent use.
type Session struct {
	config    Config
	id        uint32
	remote    netip.AddrPort
	candidate *path
	keepAlive time.Duration

	epoch, wall time.Time
	now         time.Duration // since epoch, as are all other times
	eventAt     time.Duration // now, or while a datagram is handled, when that arrived
	receivedAt  time.Duration
	busyAt      time.Duration
	clock       *clockSync // nil on a server

	phase     phase
	phaseEnds time.Duration
	connected bool
	presented bool // the credential has come, and is not yet taken

	sealer sealer
	opener opener
	recovery
	acks        acks
	ackIsUrgent bool
	payloadAt   time.Duration // when this end last sent a payload
	payloadGap  time.Duration // and how long after the one before

	congestion congestion.Controller
	budget     budget.Meter
	reserved   int           // tokens that Allowance set aside for state
	reservedAt time.Duration // when it did
	released   bool          // queued messages need not wait for a Flush

	inbox        inbox
	events       events
	messagesOver float64 // how far the peer is ahead of its rate
	ratedAt      time.Duration

	stats  transport.Stats
	outbox sendBuffer

	// The fields that a tick does not touch come last. With many connections, cache misses are most
	// of the cost.
	credential  []byte
	err         error
	closeSignal []byte
	closesSent  int
}

// New returns a session that can queue messages, but sends nothing until Start.
func New(now time.Time, config Config) *Session {
	s := &Session{
		config: config, remote: config.Remote, keepAlive: min(config.Timeout/5, maxKeepAlive),
		epoch: now, wall: now, phaseEnds: config.Timeout, reservedAt: -reservationLife,
		recovery:   recovery{first: 1, oldest: 1, noticed: 1, smoothedRTT: initialRTT, rttVar: initialRTT / 4},
		acks:       acks{due: never},
		congestion: congestion.New(ipOverhead),
		outbox:     newSendBuffer(),
	}
	s.inbox = inbox{maxMessage: admit.MaxCredential, maxCost: admit.MaxCredential + messageCost, deliver: s.deliver}
	if config.Client {
		s.clock = &clockSync{Clock: clock.New(time.Time{}, 0)}
	}
	return s
}

func (s *Session) client() bool { return s.config.Client }

func (s *Session) advance(now time.Time) {
	if elapsed := now.Sub(s.epoch); elapsed > s.now {
		s.now, s.wall = elapsed, now
	}
	s.eventAt = s.now
	s.budget.Advance(s.now)
}

// Start gives the session its keys. A server's then waits for the credential.
func (s *Session) Start(now time.Time, id uint32, keys Keys) {
	s.advance(now)
	s.id, s.sealer, s.opener = id, newSealer(keys.Cipher, keys.Send), newOpener(keys.Cipher, keys.Receive)
	s.phase, s.phaseEnds, s.receivedAt = joining, s.now+s.config.Timeout, s.now
}

// Join follows Start on a client. It takes the server's terms, and presents the credential.
func (s *Session) Join(serverTime time.Time, maxMessage int, credential []byte) {
	s.config.MaxMessage = maxMessage
	s.clock.Clock, s.clock.requestedAt = clock.New(serverTime, s.now), s.now-maxKeepAlive
	s.sendControl(credential)
}

func (s *Session) sendControl(data []byte) {
	s.outbox.push(s.now, data, control)
	s.released = true
	s.sendDue(true)
}

// Credential returns what the client presented, once.
func (s *Session) Credential() (credential []byte, ok bool) {
	if !s.presented {
		return nil, false
	}
	credential, ok = s.credential, s.phase == joining
	s.credential, s.presented = nil, false
	return credential, ok
}

// Admit opens a server's session, which must not have ended.
func (s *Session) Admit(now time.Time) {
	s.advance(now)
	s.connect()
	s.sendControl(nil)
}

func (s *Session) connect() {
	s.phase, s.phaseEnds, s.connected = open, never, true
	s.outbox.open, s.outbox.openedAt, s.released = true, s.now, true
	s.inbox.maxMessage, s.inbox.maxCost = s.config.MaxMessage, s.config.MaxMessage+queueSlack
	s.events.push(entry{kind: transport.Connected, at: s.eventAt})
}

// Close ends the session once its queued messages have arrived, or the timeout has passed.
func (s *Session) Close(now time.Time, why error) {
	if s.phase >= draining {
		return
	}
	s.advance(now)
	s.setReason(why)
	if s.phase == open {
		s.phase, s.phaseEnds, s.released, s.reserved = draining, s.now+s.config.Timeout, true, 0
		s.budget.DropClaim()
	} else {
		s.end(why)
	}
	s.sendDue(true)
}

// Abort ends the session at once, for a socket that is about to close. It first sends whatever the
// window and the budget allow.
func (s *Session) Abort(now time.Time, why error) {
	s.Close(now, why)
	s.end(why)
	const copies = 3
	for i := 0; i < copies && s.phase == lingering; i++ {
		s.sendCloseSignal(false)
	}
	s.phase = done
}

// setReason keeps the first reason given.
func (s *Session) setReason(why error) {
	if s.err != nil {
		return
	}
	s.err, s.closeSignal = why, reason.Append([]byte{signalClose}, why)
	if why == nil {
		s.err = transport.ErrClosed
	} else if _, known := reason.Code(why); !known {
		s.err = fmt.Errorf("%w: %w", transport.ErrClosed, why)
	}
}

// end queues the game's last events, and frees everything that is not needed to send the close signal.
func (s *Session) end(why error) {
	if s.phase >= lingering {
		return
	}
	s.setReason(why)
	if s.phase == draining && s.outbox.bytes > 0 {
		s.err = fmt.Errorf("%w (%d bytes of messages were not acknowledged)", s.err, s.outbox.bytes)
	}
	if s.phase == handshaking || !s.client() && !s.Authenticated() && s.now >= s.phaseEnds {
		s.phase = done
	} else {
		s.phase, s.phaseEnds = lingering, s.now
	}
	for n := s.oldest; n < s.next(); n++ {
		if p := s.packet(n); p.status == outstanding {
			s.count(p, -1)
			p.status = givenUp
		}
	}
	s.settle()
	s.events.push(entry{kind: transport.Closed, at: s.now})
	s.outbox, s.inbox = sendBuffer{resends: s.outbox.resends}, inbox{}
}

// linger repeats the reason until the peer acknowledges it.
func (s *Session) linger() {
	if s.phase == done || s.closeSignalAt() > s.now {
		return
	}
	s.sendCloseSignal(true)
	s.phaseEnds = s.now + min(s.probeTimeout(), maxCloseSpacing)
	s.closesSent++
	if s.closesSent == closeRepeats {
		s.phase = done
	}
}

func (s *Session) closeSignalAt() time.Duration {
	return max(s.phaseEnds, s.budget.When(s.overhead()+len(s.closeSignal)))
}

func (s *Session) sendCloseSignal(limited bool) {
	o := s.begin()
	if room := s.budget.Tokens() - s.overhead() - len(s.closeSignal); limited || room > 0 {
		s.addAck(&o, room)
	}
	o.flags |= flagSignal
	o.buf, o.sent.closes = append(o.buf, s.closeSignal...), true
	s.finish(&o, s.remote)
}

// Deadline returns how long after the last call's time Wake is due, or false if it never is.
func (s *Session) Deadline() (time.Duration, bool) {
	switch s.phase {
	case done:
		return 0, false
	case handshaking:
		return s.phaseEnds - s.now, true
	case lingering:
		return s.closeSignalAt() - s.now, true
	}
	messages, _ := s.messagesAt(false)
	ackOnly := max(min(s.acks.due, s.pingAt()), s.affordAt(s.ackOnlySize()))
	return min(messages, ackOnly, s.giveUpAt(), s.timeoutAt()) - s.now, true
}

func (s *Session) timeoutAt() time.Duration {
	at := min(s.phaseEnds, s.receivedAt+s.config.Timeout)
	if s.waiting {
		at = min(at, s.waitingSince+s.config.Timeout)
	}
	return at
}

// Wake handles the timers that have expired.
func (s *Session) Wake(now time.Time) {
	s.advance(now)
	if s.phase < lingering && s.now >= s.timeoutAt() {
		s.end(s.timeoutError())
	}
	if s.phase < lingering {
		for s.giveUpAt() <= s.now {
			s.onPacketLost(s.packet(s.oldest), givenUp)
			s.settle()
		}
		s.inbox.expire(s.now)
		if s.now-s.busyAt > idleAfter {
			s.trim()
		}
	}
	s.released = true // for a game that never calls Flush
	s.sendDue(false)
}

func (s *Session) timeoutError() error {
	what := "the peer acknowledged nothing for"
	switch {
	case s.phase == handshaking:
		what = fmt.Sprintf("no server answered at %v within", s.remote)
	case s.now >= s.receivedAt+s.config.Timeout:
		what = "nothing was heard for"
	case s.phase == joining:
		what = "admission took more than"
	}
	return fmt.Errorf("%w: %s %v", transport.ErrTimeout, what, s.config.Timeout)
}

func (s *Session) trim() {
	s.history.Trim()
	s.refs.Trim()
	s.outbox.trim()
	s.events.trim()
}

// Receive returns the next event.
func (s *Session) Receive() (transport.Event, bool) {
	e, ok := s.events.pop()
	if !ok {
		return transport.Event{}, false
	}
	event := transport.Event{Kind: e.kind, Delivery: e.how, Seq: uint64(e.seq), Data: e.data, Time: s.epoch.Add(e.at)}
	if e.kind == transport.Closed {
		event.Err = s.err
	}
	return event, true
}

// ServerTime returns the server's clock. A client has the zero time until it is connected.
func (s *Session) ServerTime(now time.Time) time.Time {
	switch {
	case !s.client():
		return now
	case !s.connected:
		return time.Time{}
	}
	return s.clock.At(now.Sub(s.epoch))
}

// Stats returns the counters.
func (s *Session) Stats() transport.Stats {
	stats := s.stats
	stats.Loss, stats.Resends, stats.Queued = s.loss, s.outbox.resends, s.outbox.bytes
	if s.measured {
		stats.RTT, stats.Jitter = s.smoothedRTT, s.rttVar
	}
	return stats
}

// Backlogged reports whether more than a few small messages are waiting to be sent.
func (s *Session) Backlogged() bool {
	_, all := s.outbox.backlog()
	return all > smallBacklog
}

// Remote returns the peer's proven address.
func (s *Session) Remote() netip.AddrPort { return s.remote }

// Authenticated reports whether the peer has shown that it holds the keys.
func (s *Session) Authenticated() bool { return s.opener.seen.top > 0 }

// Connected reports whether the session was ever open.
func (s *Session) Connected() bool { return s.connected }

// Ended reports whether the Closed event has been queued.
func (s *Session) Ended() bool { return s.phase >= lingering }

// Err returns why the session is closing, or nil.
func (s *Session) Err() error { return s.err }

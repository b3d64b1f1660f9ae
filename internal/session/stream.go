package session

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

const (
	// MaxUnconfirmed is how many bytes of messages may await their acknowledgement, each counted as
	// messageCost more than its body. It fits the largest event, and leaves room in the transports'
	// own queues for the rest of the protocol.
	MaxUnconfirmed = 16<<20 + 512<<10
	messageCost    = 128

	// An acknowledgement only frees the sender's memory, so it waits for ackDelay or for ackBytes.
	ackDelay = time.Second
	ackBytes = 64 << 10
)

var errStreamFull = fmt.Errorf("%w: the other end has yet to confirm %.1f MiB of events and calls: try again later", transport.ErrQueueFull, MaxUnconfirmed/float64(1<<20))

// Stream is one end of a session's reliable events, calls and replies. It keeps what it sends until
// the other end acknowledges it, and so outlives any connection. Both a server and a client have one.
// The zero value is empty, and has no connection. It is safe for concurrent use.
//
// Messages are numbered by their order, which a connection keeps, so no number travels with them.
// On a new connection each end says how many it has received, and the other goes on from there.
//
//	state     entered by                   a message that is sent
//	detached  Detach                       waits
//	attached  Attach                       goes to the connection
//	paused    storing it for a transfer    waits, though the connection is kept
//	ended     End                          is refused
type Stream struct {
	mu     sync.Mutex
	conn   transport.Conn // nil while it is detached
	paused bool
	ended  error
	buffer []byte

	queue     []wire.Message // sent or waiting, and not yet acknowledged
	cost      int            // of queue
	written   int            // how many of queue the present connection has been given
	exposed   int            // how many of queue may have reached the other end, on any connection
	confirmed uint64         // how many came before queue, since the numbering began
	removed   uint64         // the same, but never reset
	restarts  int

	received     uint64
	unackedBytes int // the cost of what has been received since the last acknowledgement
	ackAt        time.Time
}

func costOf(message *wire.Message) int { return len(message.Body) + messageCost }

// Send adds a message, whose Body must not change afterwards. Unless it returns an error, the message
// arrives, or the session ends, or the stream restarts. position is for Withdraw.
func (s *Stream) Send(message wire.Message) (position uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sendLocked(&message)
}

func (s *Stream) sendLocked(message *wire.Message) (position uint64, err error) {
	switch {
	case s.ended != nil:
		return 0, s.ended
	case s.cost+costOf(message) > MaxUnconfirmed:
		return 0, errStreamFull
	case s.conn != nil && !s.paused && s.written == len(s.queue):
		// Any other failure is the end of the connection, and the next one carries the message.
		if err := s.writeNext(message); errors.Is(err, transport.ErrQueueFull) || errors.Is(err, transport.ErrTooLarge) {
			return 0, err
		}
	}
	s.queue = append(s.queue, *message)
	s.cost += costOf(message)
	return s.removed + uint64(len(s.queue)) - 1, nil
}

// writeNext gives the connection the first message that it has not had.
func (s *Stream) writeNext(message *wire.Message) error {
	if err := s.write(message); err != nil {
		return err
	}
	s.written++
	s.exposed = max(s.exposed, s.written)
	return nil
}

func (s *Stream) write(message *wire.Message) error {
	data := message.Append(s.buffer[:0])
	if cap(data) <= transport.MaxState {
		s.buffer = data
	}
	return s.conn.Send(data, transport.Delivery{})
}

// Replier returns the function that sends the reply to a call which has just been received. After a
// restart that function does nothing, since the other end may by then use the call's number again.
func (s *Stream) Replier() func(reply wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	restarts := s.restarts
	return func(reply wire.Message) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.restarts == restarts {
			_, _ = s.sendLocked(&reply) // The caller learns of a failure by its timeout.
		}
	}
}

// Withdraw keeps a message from being sent from now on. It may have arrived already.
func (s *Stream) Withdraw(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if position >= s.removed {
		s.replace(int(position-s.removed), wire.Filler)
	}
}

// Rewrite replaces each message that may yet be sent with what f makes of it.
func (s *Stream) Rewrite(f func(wire.Message) wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, message := range s.queue {
		s.replace(i, f(message))
	}
}

func (s *Stream) replace(i int, message wire.Message) {
	s.cost += costOf(&message) - costOf(&s.queue[i])
	s.queue[i] = message
}

// Unconfirmed returns how many of the events sent have not been acknowledged. They are the latest.
func (s *Stream) Unconfirmed() (events int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.queue {
		if s.queue[i].Kind == wire.KindEvent {
			events++
		}
	}
	return events
}

// HandleAck takes the other end's word that it has received so many messages in all. An end that
// claims more than it was sent gains nothing by it.
func (s *Stream) HandleAck(received uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if received > s.confirmed {
		s.remove(int(min(received-s.confirmed, uint64(s.written))))
	}
}

// remove forgets the oldest n messages.
func (s *Stream) remove(n int) {
	for i := range n {
		s.cost -= costOf(&s.queue[i])
	}
	clear(s.queue[:n])
	s.queue = s.queue[n:]
	s.written, s.exposed = max(s.written-n, 0), max(s.exposed-n, 0)
	s.confirmed, s.removed = s.confirmed+uint64(n), s.removed+uint64(n)
}

// Count notes that this end has taken the next message of the other's.
func (s *Stream) Count(message *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received++
	s.unackedBytes += costOf(message)
}

// Received returns how many messages this end has taken.
func (s *Stream) Received() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.received
}

// Flush gives the connection the messages that wait, as far as it has room, and an acknowledgement if
// one is due. It fails if a message is too large for this connection.
func (s *Stream) Flush(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unackedBytes > 0 && s.ackAt.IsZero() {
		s.ackAt = now.Add(ackDelay)
	}
	return s.flushLocked(s.unackedBytes >= ackBytes || !now.Before(s.ackAt))
}

// FlushAll is Flush before a connection is closed: the acknowledgement does not wait.
func (s *Stream) FlushAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.flushLocked(true) // The connection is ending either way.
}

func (s *Stream) flushLocked(ack bool) error {
	if s.conn == nil || s.paused {
		return nil
	}
	if ack && s.unackedBytes > 0 && s.write(&wire.Message{Kind: wire.KindAck, Number: s.received}) == nil {
		s.unackedBytes, s.ackAt = 0, time.Time{}
	}
	var err error
	for s.written < len(s.queue) && err == nil {
		err = s.writeNext(&s.queue[s.written])
	}
	if errors.Is(err, transport.ErrTooLarge) {
		return fmt.Errorf("an event or a call is over the transport's MaxMessage: %w", err)
	}
	return nil
}

// Detach takes the connection away. Whatever it had been given and did not deliver is sent on the next.
func (s *Stream) Detach() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.written = nil, 0
}

// Align prepares a detached stream for a new connection, whose other end has received so many messages
// in all. It reports false, and changes nothing, if this stream cannot go on from there.
func (s *Stream) Align(received uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if received < s.confirmed || received-s.confirmed > uint64(s.exposed) {
		return false
	}
	s.remove(int(received - s.confirmed))
	s.unackedBytes, s.ackAt = 0, time.Time{} // the hello or the welcome says as much
	return true
}

// Restart numbers both directions of a detached stream afresh, because one end has lost count. Messages
// that may have arrived are dropped, so that none is handled twice. So are the others, unless keepUnsent
// is set.
func (s *Stream) Restart(keepUnsent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if keepUnsent {
		s.remove(s.exposed)
	} else {
		s.remove(len(s.queue))
	}
	for i := range s.queue {
		if s.queue[i].Kind == wire.KindReply {
			s.replace(i, wire.Filler)
		}
	}
	s.confirmed, s.received, s.unackedBytes, s.ackAt = 0, 0, 0, time.Time{}
	s.restarts++
}

// Attach has the stream send on conn, which must be the connection that it has, or else follow Detach.
// What waits goes at the next Flush.
func (s *Stream) Attach(conn transport.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.paused = conn, false
}

// End has every later Send fail with reason.
func (s *Stream) End(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = reason
}

package rpc

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

// maxPendingCalls is how many calls to one end may await their reply.
const maxPendingCalls = 1024

// ProtocolError returns the reason for ending a connection because of what its other end sent. It
// wraps transport.ErrProtocol alone, since only one of the transport's errors crosses the wire.
func ProtocolError(cause error) error {
	return fmt.Errorf("%w: %s", transport.ErrProtocol, cause.Error())
}

// Stream carries reliable events, calls and replies from one connection to the next. session.Stream
// implements it, and documents the methods.
type Stream interface {
	Send(message wire.Message) (position uint64, err error)
	Withdraw(position uint64)
	Replier() func(reply wire.Message)
}

// Link is one end of a session, together with the calls that await their reply on it.
type Link struct {
	Conn   transport.Conn // the present one
	Stream Stream
	// Now is the time of the latest Receive or Update.
	Now time.Time
	// Serial points to the counter that numbers calls. It outlives the Link, so that a late reply
	// is never taken for that of a newer call.
	Serial *uint64
	// BodyBytes adds up the inflated size of the values received. The Link's owner may reset it.
	BodyBytes int

	pending []pendingCall
	buffer  []byte
}

type pendingCall struct {
	number      uint64
	position    uint64 // in the stream
	messageType *Type
	deadline    time.Time // set by the next ExpireCalls, since Now may be long ago when the call is made
	done        ReplyFunc
}

// Send encodes a message that is no part of the stream, and queues it on the connection.
func (l *Link) Send(message wire.Message, how transport.Delivery) error {
	data := message.Append(l.buffer[:0])
	if cap(data) <= transport.MaxState {
		l.buffer = data
	}
	return l.Conn.Send(data, how)
}

// Post sends an event or, if done is not nil, a call. Unless it returns an error, done is called
// exactly once: by HandleReply, ExpireCalls or FailCalls.
func (l *Link) Post(t *Type, message wire.Message, done ReplyFunc) error {
	if !t.Reliable() {
		return l.Send(message, t.Delivery)
	}
	if done == nil {
		_, err := l.Stream.Send(message)
		return err
	}
	if len(l.pending) >= maxPendingCalls {
		return fmt.Errorf("%w: %d calls are already waiting for a reply", transport.ErrQueueFull, maxPendingCalls)
	}
	*l.Serial++
	message.Number = *l.Serial
	position, err := l.Stream.Send(message)
	if err != nil {
		return err
	}
	l.pending = append(l.pending, pendingCall{number: message.Number, position: position, messageType: t, done: done})
	return nil
}

// Refuse answers a message with an error. For an event, that is a reply with no call's number.
func (l *Link) Refuse(message *wire.Message, cause error) {
	reply := errorReply(cause)
	if message.Kind == wire.KindCall {
		reply.Number = message.Number
	}
	// A stream that is full has an end that is not reading. A caller learns of that by its timeout.
	_, _ = l.Stream.Send(reply)
}

// HandleReply completes the call that a reply answers. It ignores a reply to a call that has timed
// out.
func (l *Link) HandleReply(message *wire.Message) error {
	i := slices.IndexFunc(l.pending, func(c pendingCall) bool { return c.number == message.Number })
	if i < 0 {
		return nil
	}
	call := l.pending[i]
	body, err := call.messageType.body(message)
	if err != nil {
		return err
	}
	l.pending = slices.Delete(l.pending, i, i+1)
	l.BodyBytes += len(body)
	if message.Failed {
		call.done(nil, fmt.Errorf("%w: %s", ErrRefused, body))
	} else {
		call.done(body, nil)
	}
	return nil
}

// ExpireCalls fails the calls whose timeout has passed at Now. A call that has failed is not sent on a
// later connection.
func (l *Link) ExpireCalls() {
	for i := 0; i < len(l.pending); i++ {
		call := l.pending[i]
		t := call.messageType
		if call.deadline.IsZero() {
			l.pending[i].deadline = l.Now.Add(t.Timeout)
		} else if l.Now.After(call.deadline) {
			l.pending = slices.Delete(l.pending, i, i+1)
			i--
			l.Stream.Withdraw(call.position)
			call.done(nil, fmt.Errorf("call %q had no reply in %v: %w", t.Name, t.Timeout, ErrNoReply))
		}
	}
}

// FailCalls fails every call that awaits its reply.
func (l *Link) FailCalls(reason error) {
	pending := l.pending
	l.pending = nil
	for _, call := range pending {
		l.Stream.Withdraw(call.position)
	}
	for _, call := range pending {
		call.done(nil, fmt.Errorf("%w: %w", ErrNoReply, reason))
	}
}

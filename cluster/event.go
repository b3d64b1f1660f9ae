package cluster

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/transport"
)

const maxEventSize = 64 << 10

// Event is a message from one room to another, on the same server or a different one. Its value is encoded as
// msgpack, and can have up to 64 KiB. Call each method on the goroutine of the room that you pass to it. None
// of them waits.
type Event[T any] struct{ name string }

// DefineEvent declares an event between rooms. It panics if the name is empty, or if msgpack cannot encode
// the type.
func DefineEvent[T any](name string) *Event[T] {
	if name == "" {
		panic("reckon: a cluster's event needs a name")
	}
	if err := msgpack.CheckType(reflect.TypeFor[T]()); err != nil {
		panic(fmt.Sprintf("reckon: %q: %v", name, err))
	}
	return &Event[T]{name}
}

// Handle sets the function that receives this event in a room. It is called at the start of a tick, with the
// name of the room that sent the event.
func (e *Event[T]) Handle(room *Room, f func(from string, value T)) {
	room.lease.HandleEvent(e.name, e.decoding(room, f))
}

// OnUndelivered sets the function that gets an event back if this room sent it to a room that is closed, or
// was never opened. Without such a function, the first undelivered event is logged.
func (e *Event[T]) OnUndelivered(room *Room, f func(to string, value T)) {
	room.lease.HandleUndelivered(e.name, e.decoding(room, f))
}

func (e *Event[T]) decoding(room *Room, f func(other string, value T)) func(string, []byte) {
	return func(other string, body []byte) {
		var value T
		if err := msgpack.Unmarshal(body, &value); err != nil {
			room.lease.Logger().Warn("reckon: an event from another room cannot be decoded: check that all servers define it with the same type", "event", e.name, "error", err)
			return
		}
		f(other, value)
	}
}

// Send queues the event for another room. It arrives once and in order, even if it has to wait for NATS, or
// for that room to reopen on another server. If the room is closed or was never opened, the event comes back
// through [Event.OnUndelivered].
//
// A room can send an event to itself. It then handles the event in its next tick, on whichever server it is
// by then.
func (e *Event[T]) Send(from *Room, to string, value T) error {
	body, err := e.encode(value)
	if err != nil {
		return err
	}
	return from.lease.SendEvent(e.name, to, body)
}

// Broadcast queues the event for every room that is running, including the sender. The event is not stored,
// so a room misses it while it is changing servers or is cut off from NATS.
func (e *Event[T]) Broadcast(from *Room, value T) error {
	body, err := e.encode(value)
	if err != nil {
		return err
	}
	return from.lease.BroadcastEvent(e.name, body)
}

func (e *Event[T]) encode(value T) ([]byte, error) {
	body, err := msgpack.Marshal(value)
	if err == nil && len(body) > maxEventSize {
		err = fmt.Errorf("%w: event %q is over %d bytes", transport.ErrTooLarge, e.name, maxEventSize)
	}
	return slices.Clip(body), err
}

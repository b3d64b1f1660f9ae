package replica

import (
	"reflect"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
)

// Event is a message that gets no reply. Either the server or a client can send it. Its value is encoded as
// msgpack, so net tags have no effect on it.
//
// An event is reliable unless it is defined as [Unreliable]. If Send returns nil, a reliable event reaches
// its handler once, and in order with the sender's other events. That holds even if the player resumes, moves
// to another room or server, or is kicked. An event that the server sends [About] an entity waits for that
// entity, so it is in order only with the other events about it.
//
// A reliable event can be lost when a session ends or a server crashes. The methods Unconfirmed and
// OnEventsLost report such losses, on both ends.
type Event[T any] struct{ def *rpc.Type }

// DefineEvent adds an event to a schema. It panics if the name is taken, if an option is invalid, or if
// msgpack cannot encode the type.
func DefineEvent[T any](s *entity.Schema, name string, options ...Option) *Event[T] {
	return &Event[T]{define(s, name, wire.KindEvent, options, reflect.TypeFor[T]())}
}

// Send queues the event for a [Target], and does not wait.
func (e *Event[T]) Send(to Target, value T) error {
	message, err := e.def.Encode(value)
	if err != nil {
		return err
	}
	return to.post(e.def, message, nil)
}

// Handle sets the function that receives this event, on the server or on a client.
//
// A client holds an event until it draws the tick at which the event was sent, so that the event matches the
// picture. The entity that the event is [About] then shows its changes of that tick, and other entities do so
// as far as their rates allow. After a packet is lost, the event or the changes may be late. From.Entity may
// already have exited, or may never have entered.
func (e *Event[T]) Handle(w entity.World, f func(from From, value T)) {
	setHandler(w, e.def, rpc.EventHandler(e.def, f))
}

package replica

import (
	"reflect"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
)

// Call is a request that gets a reply. Either the server or a client can make it. The request and the reply
// are encoded as msgpack, so net tags have no effect on them.
type Call[Request, Reply any] struct{ def *rpc.Type }

// DefineCall adds a call to a schema. It panics if the name is taken, if an option is invalid, or if msgpack
// cannot encode one of the types.
func DefineCall[Request, Reply any](s *entity.Schema, name string, options ...Option) *Call[Request, Reply] {
	return &Call[Request, Reply]{define(s, name, wire.KindCall, options, reflect.TypeFor[Request](), reflect.TypeFor[Reply]())}
}

// Send makes the call, and does not wait. Unless Send returns an error, done is called exactly once, in a
// later Receive or Update. It gets the reply, or an error that wraps [ErrRefused] or [ErrNoReply].
//
// A reply from the server usually arrives before the changes that its handler made to entities.
func (c *Call[Request, Reply]) Send(to Target, request Request, done func(Reply, error)) error {
	message, err := c.def.Encode(request)
	if err != nil {
		return err
	}
	return to.post(c.def, message, rpc.DecodeReply(c.def, done))
}

// Handle sets the function that answers this call, on the server or on a client. If f returns an error, the
// caller gets only its text.
func (c *Call[Request, Reply]) Handle(w entity.World, f func(from From, request Request) (Reply, error)) {
	c.HandleLater(w, func(from From, request Request, reply func(Reply, error)) { reply(f(from, request)) })
}

// HandleLater is like [Call.Handle], for an answer that takes time, such as a database query. Call reply
// once, from any goroutine.
func (c *Call[Request, Reply]) HandleLater(w entity.World, f func(from From, request Request, reply func(Reply, error))) {
	setHandler(w, c.def, rpc.CallHandler(c.def, f))
}

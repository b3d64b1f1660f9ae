// Package rpc is events and calls, for both ends of a connection: how they are declared, encoded,
// handed to their handlers, and matched with their replies.
package rpc

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

// Errors that package replica exports under the same names.
var (
	ErrRefused  = errors.New("refused")
	ErrNoReply  = errors.New("no reply")
	ErrNoEntity = errors.New("no such entity")
)

// MaxSize is the largest value of any type. With its header, such a message is still within the
// transports' default limit.
const MaxSize = 16<<20 - 64

// HighestRate is the highest MaxRate of any type.
const HighestRate = 1e6

const (
	defaultTimeout = 10 * time.Second
	// burstSeconds is how many seconds' worth of its rate a client may use at once, as it does after
	// a stall.
	burstSeconds = 10
)

// Type is a message type: one declared event or call.
type Type struct {
	Schema *schema.Schema
	Name   string
	Index  int       // among the schema's messages
	Kind   wire.Kind // KindEvent or KindCall

	Delivery   transport.Delivery
	Compressed bool
	MaxSize    int
	MaxRate    float64
	Timeout    time.Duration
}

// Define adds a message type to a schema. configure changes the default settings, and values are
// the Go types that the message and its reply carry. It panics on a mistake in the declaration.
func Define(s *schema.Schema, name string, kind wire.Kind, configure func(*Type), values ...reflect.Type) *Type {
	for _, value := range values {
		if err := msgpack.CheckType(value); err != nil {
			panic(fmt.Sprintf("reckon: %q: %v", name, err))
		}
	}
	t := &Type{Schema: s, Name: name, Kind: kind, MaxSize: 64 << 10, MaxRate: 100, Timeout: defaultTimeout}
	configure(t)
	switch {
	case kind == wire.KindCall && !t.Reliable():
		panic(fmt.Sprintf("reckon: call %q cannot be Unreliable: use an event", name))
	case kind == wire.KindEvent && t.Timeout != defaultTimeout:
		panic(fmt.Sprintf("reckon: event %q cannot have a Timeout, because it gets no reply: remove the option, or use a call", name))
	case t.MaxSize <= 0 || t.MaxSize > MaxSize || !(t.MaxRate > 0 && t.MaxRate <= HighestRate) || t.Timeout <= 0:
		panic(fmt.Sprintf("reckon: %q: give a MaxSize of 1 to %d, a MaxRate above 0 and up to a million, and a Timeout above 0", name, MaxSize))
	}
	t.Index = s.AddMessage(name, t.MaxRate, values...)
	return t
}

// Reliable reports whether messages of this type are sent again until they arrive.
func (t *Type) Reliable() bool { return t.Delivery.Mode != transport.Unreliable }

// NewLimiter returns a limiter that holds one client to a MaxRate.
func NewLimiter(maxRate float64) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(maxRate), max(int(maxRate*burstSeconds), 1))
}

package replica

import (
	"reflect"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/transport"
)

// Option is an optional argument of [DefineEvent] or [DefineCall].
type Option interface{ apply(*rpc.Type) }

type option func(*rpc.Type)

func (o option) apply(t *rpc.Type) { o(t) }

// Unreliable has an event sent only once, so it may be lost or arrive out of order. That suits a cosmetic
// effect.
//
// If a peer is short of bandwidth, an unreliable event that is [About] an entity waits for the next packet of
// entity updates. Once such events take a tenth of that peer's bytes, those about distant and unimportant
// entities are left out.
func Unreliable() Option { return option(func(t *rpc.Type) { t.Delivery.Mode = transport.Unreliable }) }

// Compressed has values compressed whenever that makes them smaller. The size of a message then reveals
// something of its content, so do not compress a secret together with text that another player can choose.
func Compressed() Option { return option(func(t *rpc.Type) { t.Compressed = true }) }

// MaxSize sets the greatest size of a value, in bytes of msgpack before compression. The default is 64 KiB,
// and the most is just under 16 MiB.
func MaxSize(bytes int) Option { return option(func(t *rpc.Type) { t.MaxSize = bytes }) }

// MaxRate sets how many of these events or calls a client may send each second, averaged over ten seconds.
// The default is 100.
//
// Beyond that rate, a call is refused, an unreliable event is dropped, and sending a reliable event fails
// with transport.ErrQueueFull. If reliable events arrive in a burst, as they do after a client resumes, the
// server handles them no faster than this rate.
func MaxRate(hz float64) Option { return option(func(t *rpc.Type) { t.MaxRate = hz }) }

// Timeout sets how long a call waits for its reply. The default is 10 seconds.
func Timeout(d time.Duration) Option { return option(func(t *rpc.Type) { t.Timeout = d }) }

// define adds an event or a call, which carries the given Go types, to a schema.
func define(s *entity.Schema, name string, kind wire.Kind, options []Option, values ...reflect.Type) *rpc.Type {
	configure := func(t *rpc.Type) {
		for _, o := range options {
			o.apply(t)
		}
	}
	return rpc.Define((*schema.Schema)(s), name, kind, configure, values...)
}

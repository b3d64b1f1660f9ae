package replica

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/schema"
	"github.com/reckon/reckon/internal/store"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// maxMessage keeps a message, with its header, within the transports' default limit.
const maxMessage = 16<<20 - 64

// topic is a declared event or call.
type topic struct {
	schema     *schema.Schema
	name       string
	index      int
	how        transport.Delivery
	compressed bool
	maxSize    int
	maxRate    float64
	timeout    time.Duration
}

// Option is an argument to DefineEvent or DefineCall.
type Option func(*topic)

// Unreliable sends an event once, unordered, and lets it be lost.
func Unreliable() Option { return func(t *topic) { t.how.Mode = transport.Unreliable } }

// Compressed deflates values when that makes them smaller. Size then tells of content, so do not
// compress a secret together with text that another player chooses.
func Compressed() Option { return func(t *topic) { t.compressed = true } }

// MaxSize sets the largest value in bytes of msgpack, before compression. The default is 64 KiB,
// and the most is just under 16 MiB.
func MaxSize(bytes int) Option { return func(t *topic) { t.maxSize = bytes } }

// MaxRate sets how many a client may send each second, on average over ten. The default is 100.
// Beyond it a call is refused, an unreliable event dropped, and the sender of a reliable one
// disconnected.
func MaxRate(hz float64) Option { return func(t *topic) { t.maxRate = hz } }

// Timeout sets how long a call waits for its reply. The default is 10 seconds.
func Timeout(d time.Duration) Option { return func(t *topic) { t.timeout = d } }

func newTopic(s *entity.Schema, name string, options []Option) *topic {
	t := &topic{schema: (*schema.Schema)(s), name: name, maxSize: 64 << 10, maxRate: 100, timeout: 10 * time.Second}
	for _, option := range options {
		option(t)
	}
	if t.maxSize <= 0 || t.maxSize > maxMessage || !(t.maxRate > 0 && t.maxRate <= 1e6) || t.timeout <= 0 {
		panic(fmt.Sprintf("reckon: %q: give a MaxSize of 1 to %d, a MaxRate above 0 and up to a million, and a Timeout above 0", name, maxMessage))
	}
	t.index = t.schema.AddMessage(name)
	return t
}

// end is a *Manager or a *Client.
type end interface {
	Target
	talk() *handlers
	inputHandlers() *inputHandlers
}

// endOf finds the Manager or the Client, also inside a type that embeds it, as cluster.Room does.
func endOf(w entity.World) end { return store.Of(w).End.(end) }

// From says where an event or a call came from.
type From struct {
	// Peer is the sender, on a server. On a client it is nil.
	Peer *Peer
	// Entity is what it was addressed to with About, or None. On a server, Peer owns it.
	Entity netid.ID
	// Tick is, on a client, the tick at which the server sent it, and on a server the present one.
	Tick int64
}

// handler takes one topic's messages. An error is the sender's fault.
type handler struct {
	topic *topic
	kind  wire.Kind
	take  func(from From, body []byte, reply func(wire.Message)) error
}

// handlers go by the index of the topic in the end's own schema.
type handlers map[int]handler

func (m *Manager) talk() *handlers { return &m.handlers }
func (c *Client) talk() *handlers  { return &c.handlers }

func (t *topic) handle(w entity.World, kind wire.Kind, take func(From, []byte, func(wire.Message)) error) {
	store.Of(w).Check(t.schema, t.name)
	all := endOf(w).talk()
	if *all == nil {
		*all = handlers{}
	}
	(*all)[t.index] = handler{t, kind, take}
}

// dispatch gives a message to its handler. An event that has none is dropped.
func (h handlers) dispatch(index int, from From, l *link, message *wire.Message) error {
	handler, ok := h[index]
	if !ok || handler.kind != message.Kind {
		l.refuse(message, errors.New("nothing handles it"))
		return nil
	}
	body, err := handler.topic.open(message)
	if err != nil {
		return err
	}
	l.opened += len(body)
	conn, number := l.conn, message.Number
	return handler.take(from, body, func(reply wire.Message) {
		reply.Index, reply.Number = 0, number
		// The caller learns of a failure here by its timeout, or by the connection's end.
		_ = conn.Send(reply.Append(nil), transport.Delivery{})
	})
}

// refuse answers a message with an error, if it is a call.
func (l *link) refuse(message *wire.Message, cause error) {
	if message.Kind == wire.KindCall {
		reply := failure(cause)
		reply.Number = message.Number
		_ = l.send(reply, transport.Delivery{}) // as in dispatch
	}
}

// maxErrorText is the most bytes of a handler's error that its caller gets.
const maxErrorText = 1024

func failure(cause error) wire.Message {
	text := cause.Error()
	text = strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "")
	return wire.Message{Kind: wire.KindReply, Failed: true, Body: []byte(text)}
}

// hearTalk enforces rate and ownership on a peer's event or call.
func (m *Manager) hearTalk(p *Peer, message *wire.Message) error {
	if message.Index >= uint64(len(m.rooms.schema.Messages())) {
		return fmt.Errorf("there is no event or call number %d", message.Index)
	}
	index := int(message.Index)
	if t := m.handlers[index].topic; t != nil && !p.session.limits.allow(t, p.link.now) {
		err := fmt.Errorf("%q is over its MaxRate of %v a second", t.name, t.maxRate)
		if message.Kind == wire.KindEvent && t.how.Mode != transport.Unreliable {
			return err
		}
		p.link.refuse(message, err)
		return nil
	}
	// An honest client can be late to hear that it lost an entity, so this is no offence.
	if message.Entity != netid.None && m.Owner(message.Entity) != p {
		p.link.refuse(message, fmt.Errorf("the caller does not own entity %v", message.Entity))
		return nil
	}
	return m.handlers.dispatch(index, From{Peer: p, Entity: message.Entity, Tick: m.Tick()}, &p.link, message)
}

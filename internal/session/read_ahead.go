package session

import (
	"slices"

	"github.com/reckon/reckon/internal/transport/fifo"
	"github.com/reckon/reckon/transport"
)

// maxReadAhead is the most bytes of events that are kept, each counted as messageCost more than its data.
// The rest stay with the transport, which slows their sender.
const maxReadAhead = 256 << 10

// ReadAhead keeps the events that were taken from a connection between two ticks, and that have to wait
// for the next. The zero value is empty.
type ReadAhead struct {
	conn   transport.Conn
	events fifo.Queue[transport.Event]
	cost   int
}

// HasRoom reports whether another event of conn may be kept.
func (r *ReadAhead) HasRoom(conn transport.Conn) bool { return r.conn != conn || r.cost < maxReadAhead }

// Keep stores a copy of an event that has just been received on conn.
func (r *ReadAhead) Keep(conn transport.Conn, event transport.Event) {
	if r.conn != conn {
		*r = ReadAhead{conn: conn}
	}
	event.Data = slices.Clone(event.Data)
	r.events.Push(event)
	r.cost += len(event.Data) + messageCost
}

// Receive is conn.Receive, with the events that were kept first. Those of an earlier connection are dropped,
// like the rest of what was unread on it.
func (r *ReadAhead) Receive(conn transport.Conn) (transport.Event, bool) {
	if r.events.Len() > 0 && r.conn != conn {
		*r = ReadAhead{}
	}
	if r.events.Len() == 0 {
		return conn.Receive()
	}
	event := r.events.Pop()
	r.cost -= len(event.Data) + messageCost
	return event, true
}

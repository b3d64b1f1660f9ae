package client

import (
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
)

// Relay is the client's end of a server.Relay. Its events do not wait for a tick to be drawn.
type Relay interface {
	// Handle takes an event, whose body is valid until it returns. An error means that the server broke the
	// protocol.
	Handle(body []byte, now time.Time) error
	// Update is called in each of the client's, once what had arrived has been handled.
	Update(now time.Time)
}

// relaying is a client's Relay, if it has one.
type relaying struct {
	Relay
	index int // the client's own, of its event
}

// SetRelay gives the client its one Relay.
func (c *Client) SetRelay(t *rpc.Type, relay Relay) {
	c.store.Check(t.Schema, t.Name)
	if c.relay.Relay != nil {
		panic(fmt.Sprintf("reckon: this client has already joined %q: call Join only once", t.Name))
	}
	c.relay = relaying{relay, t.Index}
}

// RelayIndex returns the server's index of the Relay's event. It reports false if the server has no such
// event, and while the client is not in a room.
func (c *Client) RelayIndex() (index uint64, ok bool) {
	index, ok = c.messages.remote[c.relay.index]
	return index, ok && c.Connected()
}

func (c *Client) isRelayed(message *wire.Message) bool {
	if c.relay.Relay == nil || !message.Untimed() {
		return false
	}
	index, ok := c.RelayIndex()
	return ok && message.Index == index
}

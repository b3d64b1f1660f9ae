package session

import (
	"bytes"
	"fmt"

	"github.com/reckon/reckon/internal/proto/wire"
)

// Backlog holds the messages of a client's stream that have arrived, and wait for their turn because the
// first of them is ahead of its MaxRate. That happens to an honest client when its link has stalled. They
// count as received only once they are taken. The zero value is empty.
type Backlog struct {
	messages []wire.Message
	cost     int
}

// Add copies a message to the end. It fails past what an honest client can have unconfirmed.
func (b *Backlog) Add(message wire.Message) error {
	if b.cost+costOf(&message) > MaxUnconfirmed {
		return fmt.Errorf("the client sends events faster than their MaxRate, and over %.1f MiB of them are waiting", MaxUnconfirmed/float64(1<<20))
	}
	message.Body = bytes.Clone(message.Body)
	b.messages = append(b.messages, message)
	b.cost += costOf(&message)
	return nil
}

// First returns the oldest message, or nil.
func (b *Backlog) First() *wire.Message {
	if len(b.messages) == 0 {
		return nil
	}
	return &b.messages[0]
}

// Take removes the oldest message, and returns it.
func (b *Backlog) Take() wire.Message {
	message := b.messages[0]
	b.messages[0] = wire.Message{}
	b.messages = b.messages[1:]
	b.cost -= costOf(&message)
	return message
}

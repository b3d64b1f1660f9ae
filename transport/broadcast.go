package transport

import (
	"errors"
	"fmt"
	"iter"
)

// Broadcast sends a message to every connection in conns other than except, which may be nil. If a send
// fails, it still sends to the rest. It returns all the errors joined together, each with the address of its
// connection.
func Broadcast(conns iter.Seq[Conn], except Conn, data []byte, how Delivery) error {
	var errs []error
	for c := range conns {
		if c == except {
			continue
		}
		if err := c.Send(data, how); err != nil {
			errs = append(errs, fmt.Errorf("send to %v: %w", c.RemoteAddr(), err))
		}
	}
	return errors.Join(errs...)
}

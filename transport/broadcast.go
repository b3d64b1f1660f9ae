package transport

import (
	"errors"
	"fmt"
	"iter"
)

// Broadcast sends a message to each of conns but except, which may be nil. A send that fails does
// not stop the rest: the result joins the errors, each with its peer's address.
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

package transport

import "time"

// Hook lets an add-on watch a connection of any transport, and take messages for itself. Either
// function may be nil. Each runs on the goroutine that called Receive or sent, and must not keep
// an event's Data. Hooks stack: wrap a wrapped connection.
//
// Only a Message can be consumed. For other kinds the result is ignored, since the game relies on
// every one of them.
type Hook struct {
	// Receive sees each event before the game does. It returns true to hide a message from the game.
	Receive func(c Conn, e Event) (consume bool)

	// Send sees each Message before it is queued, and returns true to drop it. It also sees each
	// State packet once that has its number. What it sends on c passes through it again.
	Send func(c Conn, e Event) (consume bool)
}

// Conn returns c with the hook on it. The hook's functions are handed that same value.
func (h Hook) Conn(c Conn) Conn { return &hookedConn{c, h} }

// Listener returns l with the hook on each connection that it accepts.
func (h Hook) Listener(l Listener) Listener { return &hookedListener{l, h} }

type hookedListener struct {
	Listener
	hook Hook
}

func (l *hookedListener) Accept() (Conn, bool) {
	c, ok := l.Listener.Accept()
	if !ok {
		return nil, false
	}
	return l.hook.Conn(c), true
}

type hookedConn struct {
	Conn
	hook Hook
}

func (c *hookedConn) Receive() (Event, bool) {
	for {
		e, ok := c.Conn.Receive()
		if !ok || c.hook.Receive == nil || !c.hook.Receive(c, e) || e.Kind != Message {
			return e, ok
		}
	}
}

func (c *hookedConn) Send(data []byte, how Delivery) error {
	if c.hook.Send != nil && c.hook.Send(c, Event{Kind: Message, Delivery: how, Data: data}) {
		return nil
	}
	return c.Conn.Send(data, how)
}

func (c *hookedConn) SendState(now time.Time, data []byte) (uint64, error) {
	seq, err := c.Conn.SendState(now, data)
	if err == nil && c.hook.Send != nil {
		c.hook.Send(c, Event{Kind: State, Seq: seq, Data: data, Time: now})
	}
	return seq, err
}

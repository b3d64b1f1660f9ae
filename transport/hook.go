package transport

import "time"

// Hook lets an add-on watch a connection of any transport, and consume messages that are meant for it. Either
// function may be nil. Each runs on the goroutine that is receiving or sending, and must not keep an event's
// Data. To use several hooks, wrap a connection that is already wrapped.
//
// Only a Message can be consumed. For other kinds of event the result is ignored, because the game needs
// every one of them.
type Hook struct {
	// Receive sees each event before the game does. It returns true to hide a message from the game.
	Receive func(c Conn, e Event) (consume bool)

	// Send sees each Message before it is queued, and returns true to drop it. It also sees each State
	// packet, once that has a number. Anything that this function sends on c passes through it again.
	Send func(c Conn, e Event) (consume bool)
}

// Conn wraps c so that the hook sees its traffic. The hook's functions are passed the wrapped connection.
func (h Hook) Conn(c Conn) Conn { return &hookedConn{c, h} }

// Listener wraps l so that the hook sees the traffic of each connection that it accepts.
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

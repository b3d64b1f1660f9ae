package session

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

const (
	helloTimeout = 10 * time.Second
	maxHello     = 1024 // bytes
)

// Acceptor takes connections from a server's listeners, reads their hellos, and passes them on to be
// routed. It is safe for concurrent use, but only one goroutine may call Receive.
type Acceptor struct {
	schemaName string

	mu        sync.Mutex
	listeners []transport.Listener
	waiting   []awaitingHello
	stopped   bool
}

// awaitingHello is a connection that has not yet said where it is going.
type awaitingHello struct {
	conn     transport.Conn
	deadline time.Time // set by the first Receive that sees it
}

// NewAcceptor returns an Acceptor, with no listeners, for clients of the named schema.
func NewAcceptor(schemaName string) *Acceptor { return &Acceptor{schemaName: schemaName} }

// Serve takes over a listener. After Stop, it closes the listener.
func (a *Acceptor) Serve(l transport.Listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		l.Close()
		return
	}
	a.listeners = append(a.listeners, l)
}

// Addr returns the address of the first listener, or nil.
func (a *Acceptor) Addr() net.Addr {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.listeners) == 0 {
		return nil
	}
	return a.listeners[0].Addr()
}

// Add takes over a connection that came from none of the listeners.
func (a *Acceptor) Add(conn transport.Conn) { a.keep(awaitingHello{conn: conn}) }

// Receive accepts new connections, and has p route those whose hello has come.
func (a *Acceptor) Receive(now time.Time, p Placement) {
	for _, c := range a.take() {
		if c.deadline.IsZero() {
			c.deadline = now.Add(helloTimeout)
		}
		event, arrived := firstEvent(c.conn)
		var err error
		switch {
		case arrived && event.Kind == transport.Closed:
		case arrived:
			err = a.route(now, c.conn, event, p)
		case now.After(c.deadline):
			err = fmt.Errorf("%w: the client did not ask to join a room within %v", transport.ErrTimeout, helloTimeout)
		default:
			a.keep(c)
		}
		if err != nil {
			Refuse(now, c.conn, err)
		}
	}
}

// take returns the connections that await their hello, new ones included, and forgets them.
func (a *Acceptor) take() []awaitingHello {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return nil
	}
	waiting := a.waiting
	a.waiting = nil
	for _, l := range a.listeners {
		for conn, ok := l.Accept(); ok; conn, ok = l.Accept() {
			waiting = append(waiting, awaitingHello{conn: conn})
		}
	}
	return waiting
}

func (a *Acceptor) keep(c awaitingHello) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		c.conn.Close(transport.ErrShutdown)
		return
	}
	a.waiting = append(a.waiting, c)
}

// firstEvent returns the event that follows Connected. Later ones are left for the room.
func firstEvent(conn transport.Conn) (transport.Event, bool) {
	event, ok := conn.Receive()
	if ok && event.Kind == transport.Connected {
		return conn.Receive()
	}
	return event, ok
}

// route checks that a connection's first event is a hello which this server can serve.
func (a *Acceptor) route(now time.Time, conn transport.Conn, event transport.Event, p Placement) error {
	var hello wire.Hello
	message, err := wire.Parse(event.Data)
	switch {
	case err != nil || event.Kind != transport.Message || message.Kind != wire.KindHello || len(message.Body) > maxHello,
		msgpack.Unmarshal(message.Body, &hello) != nil:
		return fmt.Errorf("%w: the client's first message was not a request to join, of at most %d bytes", transport.ErrProtocol, maxHello)
	case hello.Version != wire.Version:
		return fmt.Errorf("%w: the server speaks replication protocol %d, the client %d", transport.ErrVersion, wire.Version, hello.Version)
	case hello.Schema != "" && hello.Schema != a.schemaName:
		return fmt.Errorf("%w: %w: the server's schema is named %q, and the client's %q", transport.ErrVersion, ErrSchema, a.schemaName, hello.Schema)
	case len(hello.Room) > MaxRoomName:
		return ErrLongRoomName
	}
	return p.Route(now, conn, hello)
}

// Stop makes the Acceptor route no more connections. The listeners stay open until Close, so that
// the rooms can first tell their clients why they are closing.
func (a *Acceptor) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
}

// Close stops the Acceptor, and closes its listeners and the connections that await their hello.
func (a *Acceptor) Close() (err error) {
	a.mu.Lock()
	listeners, waiting := a.listeners, a.waiting
	a.stopped, a.listeners, a.waiting = true, nil, nil
	a.mu.Unlock()
	for _, c := range waiting {
		c.conn.Close(transport.ErrShutdown)
	}
	for _, l := range listeners {
		err = errors.Join(err, l.Close())
	}
	return err
}

package lobby

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"

	"github.com/reckon/reckon/lobby/internal/wire"
)

// Listing advertises one game server. Call Set, and then Announce, Register or both. The zero value is ready
// to use, so you can give its Check to a listener before that listener's address is known. It is safe for
// concurrent use, and must not be copied.
type Listing struct {
	mu           sync.Mutex
	server       *wire.Server // replaced, never changed
	sockets      []*net.UDPConn
	registration *registration
	closed       bool
}

// Set sets the description of the server. Call it again whenever something changes, such as the number of
// players. It does not wait for the network. If it returns an error, the earlier description stays.
func (l *Listing) Set(s Server) error {
	next := s.toWire()
	if err := next.Check(); err != nil {
		return fmt.Errorf("lobby: %w", err)
	}
	next.Tags = maps.Clone(next.Tags)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.server = &next
	if l.registration != nil {
		select {
		case l.registration.changed <- struct{}{}:
		default:
		}
	}
	return nil
}

// Close stops answering queries and accepting tickets. It waits up to three seconds for the directory to
// remove the server. If that fails, it returns the error, and the directory removes the server once it stops
// hearing from it.
func (l *Listing) Close() (err error) {
	l.mu.Lock()
	sockets, r := l.sockets, l.registration
	l.sockets, l.registration, l.closed = nil, nil, true
	l.mu.Unlock()
	for _, socket := range sockets {
		err = errors.Join(err, socket.Close())
	}
	if r != nil {
		r.stop()
		err = errors.Join(err, <-r.left)
	}
	return err
}

func (l *Listing) current() *wire.Server {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server
}

func (l *Listing) readyLocked() error {
	switch {
	case l.closed:
		return errors.New("the listing is closed")
	case l.server == nil:
		return errors.New("the listing describes no server: call Set first")
	}
	return nil
}

package replica

import (
	"context"
	"iter"
	"net"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/server/loop"
	"github.com/reckon/reckon/transport"
)

// Rooms is a server that has many independent worlds behind the same listeners. Each world, or room, is a
// [Manager] that the game runs on a goroutine of its own. An entity's ID is unique across all the rooms.
// Rooms is safe for concurrent use.
type Rooms server.Server

func (r *Rooms) server() *server.Server { return (*server.Server)(r) }

// NewRooms returns a server with no rooms and no listeners.
func NewRooms(s *entity.Schema, config Config) (*Rooms, error) {
	rooms, err := server.New((*schema.Schema)(s), server.Config(config))
	return (*Rooms)(rooms), err
}

// Serve accepts clients from a listener, in addition to any earlier listeners. The Rooms then owns the
// listener, and closes it. If the Rooms is already closed, it closes the listener at once.
func (r *Rooms) Serve(l transport.Listener) { r.server().Acceptor().Serve(l) }

// Addr returns the address of the first listener, or nil if there is none.
func (r *Rooms) Addr() net.Addr { return r.server().Acceptor().Addr() }

// Open makes an empty room. Clients that ask for it wait until its first tick, so you have time to set it up.
// To close the room, call the Manager's Close.
func (r *Rooms) Open(name string) (*Manager, error) {
	room, err := r.server().Open(name)
	return (*Manager)(room), err
}

// Get returns the open room with the given name, or nil if there is none.
func (r *Rooms) Get(name string) *Manager { return (*Manager)(r.server().Room(name)) }

// All yields the open rooms, sorted by name.
func (r *Rooms) All() iter.Seq[*Manager] {
	var all []*Manager
	for _, room := range r.server().Rooms() {
		all = append(all, (*Manager)(room))
	}
	return slices.Values(all)
}

// HandleMissing sets the function that is called when a new client asks for a room that is not open. It gets
// the room's name and the client's [Peer.Identity], and may Open the room. If it returns an error, the client
// is refused with that reason.
//
// Clients can ask for any name, so limit the number of rooms that f opens. It is called from [Rooms.Receive].
func (r *Rooms) HandleMissing(f func(name, identity string) error) { r.server().HandleMissing(f) }

// Receive hands new connections to the rooms that they ask for. Call it only if you use a loop of your own
// instead of [Rooms.Run], and then always from the same goroutine.
func (r *Rooms) Receive(now time.Time) { r.server().Receive(now) }

// Run calls Receive regularly until ctx ends or Close is called, and then closes every room and listener. It
// does not run the rooms: call each Manager's Run for that.
func (r *Rooms) Run(ctx context.Context) error { return loop.RunServer(ctx, r.server()) }

// Close closes every room and every listener.
func (r *Rooms) Close() error { return r.server().Close() }

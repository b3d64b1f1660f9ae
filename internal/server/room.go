package server

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/internal/state/world"
)

// serverHandle is an alias so that the field which embeds it is not exported.
type serverHandle = store.ServerHandle

// Room is one world and the peers that are sent it. It belongs to one goroutine at a time, except
// for the methods that say otherwise.
type Room struct {
	serverHandle
	world      *world.World
	server     *Server
	lease      session.Lease
	inbox      *session.Inbox
	name       string
	standalone bool // the Server exists only for this room, which drives and closes it
	seed       uint64

	peers        []*Peer
	peerByPlayer map[*world.Player]*Peer
	kicked       []kickedPeer
	feedsMade    int
	viewers      viewers
	entityEvents entityEvents
	moves        []*move
	observers    observers
	relay        relaying

	guard     store.Guard
	running   atomic.Bool
	loopStats loopStats
	pace      pace
	clock     struct {
		sync.Mutex
		now time.Time
	}

	onJoin, onLoaded []func(*Peer)
	onLeave          []func(*Peer, error)
	onEventsLost     []func(*Peer, error)
	handlers         rpc.Handlers[From]
	inputs           inputHandlers
	scene            scene
	writeChecks      map[*schema.Type]WriteCheck
}

// NewStandalone returns a room that has a Server to itself.
func NewStandalone(s *schema.Schema, config Config) (*Room, error) {
	srv, err := New(s, config)
	if err != nil {
		return nil, err
	}
	r, err := srv.Open("")
	if err == nil {
		r.standalone = true
	}
	return r, err
}

func newRoom(s *Server, name string, lease session.Lease) *Room {
	w := world.New(s.schema, &s.ids, s.config.TickRate)
	w.Workers, w.Structs = s.config.Workers, &s.structs
	w.Report = func(typeName, field string, problem error) {
		s.config.Logger.Warn("reckon: a value does not fit its field's net tag, so clients get a substitute", "type", typeName, "field", field, "problem", problem)
	}
	w.OnHiddenChild = func(child *world.Entity) {
		w.OnHiddenChild = nil
		s.hiddenChild.Do(func() {
			s.config.Logger.Info("reckon: a Where rule hides a child whose parent is in view: if it should be seen, have the function accept it", "type", child.Type.Name)
		})
	}
	r := &Room{
		world: w, server: s, lease: lease, inbox: session.NewInbox(name), name: name,
		seed:         cmp.Or(s.config.Seed, rand.Uint64N(1<<53)),
		peerByPlayer: map[*world.Player]*Peer{},
		inputs:       inputHandlers{byInput: make([]InputHandler, len(s.schema.Inputs()))},
		writeChecks:  map[*schema.Type]WriteCheck{},
	}
	r.serverHandle = store.ForServer(r, w.Store, w)
	return r
}

// Server returns the server that the room is on.
func (r *Room) Server() *Server { return r.server }

// World returns the room's entities.
func (r *Room) World() *world.World { return r.world }

// Inbox returns the way to reach the room from other goroutines.
func (r *Room) Inbox() *session.Inbox { return r.inbox }

// Lease returns the placement's hold on the room.
func (r *Room) Lease() session.Lease { return r.lease }

// Name returns the room's name.
func (r *Room) Name() string { return r.name }

// Tick returns the number of the tick that the game is now making.
func (r *Room) Tick() int64 { return r.world.Tick + 1 }

// Now returns the time of the latest Receive or Send. It is safe from any goroutine.
func (r *Room) Now() time.Time {
	r.clock.Lock()
	defer r.clock.Unlock()
	return r.clock.now
}

func (r *Room) setNow(now time.Time) {
	r.clock.Lock()
	defer r.clock.Unlock()
	r.clock.now = now
}

// Seed returns the number that every client of the room is told.
func (r *Room) Seed() uint64 { return r.seed }

// List lets clients into a room that NewRoom made. It is safe from any goroutine.
func (r *Room) List() {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.server.listLocked(r)
}

// Do has the game's f called at the start of the next Receive. It is safe from any goroutine.
func (r *Room) Do(f func()) error {
	if f == nil {
		panic("reckon: Do was given a nil function") // here, rather than on the room's goroutine
	}
	return r.inbox.Do(f)
}

// Post is Do for a Placement's own work, and cannot fail.
func (r *Room) Post(f func()) { r.inbox.Post(session.Job{Do: f}) }

// Close disconnects the peers, and closes the Server of a standalone room. It is safe from any
// goroutine. If a loop is in a tick that has reliable events about entities still to send, the room only
// stops taking anything in, and the loop does the rest after that tick.
func (r *Room) Close() error {
	if r.running.Load() && r.entityEvents.unsent.Load() {
		r.server.markClosed(r)
		return nil
	}
	return r.CloseNow()
}

// CloseNow is Close that waits for no tick.
func (r *Room) CloseNow() error {
	if r.standalone {
		r.server.acceptor.Stop()
	}
	r.server.closeRoom(r)
	if r.standalone {
		return r.server.Close()
	}
	return nil
}

// Closed reports whether the room has been closed or evacuated. It is safe from any goroutine.
func (r *Room) Closed() bool { return r.inbox.Closed() }

// MarkRunning reports true to the first loop that asks to run the room, and false to any other. It
// is safe from any goroutine.
func (r *Room) MarkRunning() bool { return !r.running.Swap(true) }

// Peers yields the peers in the order that they joined.
func (r *Room) Peers() iter.Seq[*Peer] {
	return func(yield func(*Peer) bool) {
		for _, p := range r.peers {
			if !p.left && !yield(p) {
				return
			}
		}
	}
}

// OnJoin adds a function that is called when a peer arrives.
func (r *Room) OnJoin(f func(*Peer)) { r.onJoin = append(r.onJoin, f) }

// OnLoaded adds a function that is called when a peer is ready for state.
func (r *Room) OnLoaded(f func(*Peer)) { r.onLoaded = append(r.onLoaded, f) }

// OnLeave adds a function that is called when a peer has gone.
func (r *Room) OnLeave(f func(*Peer, error)) { r.onLeave = append(r.onLeave, f) }

// OnEventsLost adds a function that is called when events to or from a peer may have been lost, though
// its session goes on.
func (r *Room) OnEventsLost(f func(*Peer, error)) { r.onEventsLost = append(r.onEventsLost, f) }

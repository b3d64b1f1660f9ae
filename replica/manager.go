package replica

import (
	"context"
	"io"
	"iter"
	"net"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/server/loop"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// Manager is a server's world: its entities, and the peers that are sent them.
type Manager server.Room

func (m *Manager) room() *server.Room { return (*server.Room)(m) }

// Listen returns a Manager that serves encrypted UDP on addr to anyone. For keys, passwords or
// other transports, use NewManager and Serve. In a browser it fails with errors.ErrUnsupported.
func Listen(addr string, s *entity.Schema, config Config) (*Manager, error) {
	m, err := NewManager(s, config)
	if err != nil {
		return nil, err
	}
	listener, err := listen(addr)
	if err != nil {
		return nil, err
	}
	m.Serve(listener)
	return m, nil
}

// NewManager returns an empty world that serves nothing yet.
func NewManager(s *entity.Schema, config Config) (*Manager, error) {
	room, err := server.NewStandalone((*schema.Schema)(s), server.Config(config))
	return (*Manager)(room), err
}

// Serve takes over a listener, beside any that the Manager has. For a room it is Rooms.Serve.
func (m *Manager) Serve(l transport.Listener) { m.room().Server().Acceptor().Serve(l) }

// Addr returns the address of the first listener, or nil.
func (m *Manager) Addr() net.Addr { return m.room().Server().Acceptor().Addr() }

// Connect returns a client of this world that needs no network, for the player who hosts. It
// joins during the next Receive (in a room, the next after that of its Rooms), and may be used from
// another goroutine. Give its Update times from the same clock as Receive and Send, which may be virtual.
func (m *Manager) Connect(config ClientConfig) *Client {
	listener, s := pipe.NewListener(), m.room().Server()
	config.Room = m.Name()
	c := NewClient(listener.Dial(pipe.Link{Now: m.room().Now}), (*entity.Schema)(s.Schema()), config)
	conn, _ := listener.Accept()
	s.Acceptor().Add(conn)
	return c
}

// Run ticks until ctx ends or Close is called, and then closes the Manager and lets the peers
// leave. Each tick is Receive, step and Send, and dt is always the same. step may be nil.
//
// After a tick that overruns, the next ones follow at once until the schedule is met again. A
// backlog of more than 250 ms is skipped instead, so the game slows and never spirals.
//
// A second call of Run fails. A panic in step or in a callback closes this Manager alone, and is
// logged and returned. None of the game's code runs in it again: neither OnLeave, nor what was
// given to Do.
func (m *Manager) Run(ctx context.Context, step func(dt time.Duration)) (err error) {
	return loop.RunRoom(ctx, m.room(), step)
}

// Receive begins a tick. It runs the functions given to Do, lets peers join and leave, and calls
// the handlers of their events, calls and inputs.
func (m *Manager) Receive(now time.Time) { m.room().Receive(now) }

// Send ends a tick. It finds what changed in the game's structs, and sends each peer its part.
// Call it Config.TickRate times a second; the Logger is told once if ten seconds are over 8% off.
func (m *Manager) Send(now time.Time) { m.room().Send(now) }

// Do has f called on the Manager's goroutine, at the start of its next Receive, in the order of
// the calls. It is safe from any goroutine and does not wait. It fails with transport.ErrShutdown
// once the Manager is closed, and with transport.ErrQueueFull while 65,536 functions are waiting.
func (m *Manager) Do(f func()) error { return m.room().Do(f) }

// Close disconnects the peers and ends Run. Unless the Manager is one of Rooms, it closes the
// listeners too. It is safe from any goroutine. Under Run, this tick's events About entities are sent
// first. In a loop of the game's own, call Send for that before Close, and one more Receive after it to
// let the peers leave.
func (m *Manager) Close() error { return m.room().Close() }

// Name returns the room's name, which is empty outside Rooms.
func (m *Manager) Name() string { return m.room().Name() }

// Tick returns the number of the tick that the game is now making, which the next Send sends.
func (m *Manager) Tick() int64 { return m.room().Tick() }

// TickDuration returns the length of a tick, which is the dt that step functions are given.
func (m *Manager) TickDuration() time.Duration { return m.room().World().Interval() }

// Seed returns a number that every client of this world is told, for effects that each computes
// for itself.
func (m *Manager) Seed() uint64 { return m.room().Seed() }

// Peers yields the peers in the order that they joined.
func (m *Manager) Peers() iter.Seq[*Peer] {
	return func(yield func(*Peer) bool) {
		for p := range m.room().Peers() {
			if !yield((*Peer)(p)) {
				return
			}
		}
	}
}

// OnJoin adds a function that is called when a peer arrives, from outside or from another room. A
// peer that resumes does not join again.
func (m *Manager) OnJoin(f func(p *Peer)) {
	m.room().OnJoin(func(p *server.Peer) { f((*Peer)(p)) })
}

// OnLoaded adds a function that is called when a peer is ready for state: a round trip after it
// joins or resumes, or when it calls FinishLoading.
func (m *Manager) OnLoaded(f func(p *Peer)) {
	m.room().OnLoaded(func(p *server.Peer) { f((*Peer)(p)) })
}

// OnLeave adds a function that is called when a peer has gone, with the reason. What it still owns
// afterwards is despawned; to keep an entity, Disown it.
func (m *Manager) OnLeave(f func(p *Peer, reason error)) {
	m.room().OnLeave(func(p *server.Peer, reason error) { f((*Peer)(p), reason) })
}

// OnEventsLost adds a function that is called when reliable events to or from a peer may have been lost,
// though its session goes on. That happens only in a cluster or a game that players host, when the player's
// client arrives at a room that was restored after a crash. The client is told too. At the end of a session,
// see Peer.Unconfirmed.
func (m *Manager) OnEventsLost(f func(p *Peer, reason error)) {
	m.room().OnEventsLost(func(p *server.Peer, reason error) { f((*Peer)(p), reason) })
}

// Save writes the world's entities to w: their IDs, parents, zones, teams and own settings, and
// their whole structs at full precision, untagged and unexported fields included. A field tagged
// net:"-" is left out. The tick and the seed are saved too, and peers and ownership are not.
func (m *Manager) Save(w io.Writer) error { return m.room().Save(w) }

// Load adds what Save wrote, at any time: all of it, or after an error nothing. Fields may have been
// added, removed or reordered since.
//
// The entities keep their IDs unless one of those has been used on this server, as by an earlier Spawn
// or Load. They then all get new ones, and the netid.IDs in their structs follow.
//
// Tick moves on to that of the save, if that is later. Any clients then start afresh, as on resuming.
// A world with no peers takes the saved Seed too.
func (m *Manager) Load(r io.Reader) error { return m.room().Load(r) }

// Import is Load for a game that keeps IDs elsewhere, such as in a database. It returns the ID of each
// loaded entity, by the one that it was saved under.
func (m *Manager) Import(r io.Reader) (map[netid.ID]netid.ID, error) { return m.room().Import(r) }

// SaveEntity is Save for one entity and its descendants, such as a player's character and what it carries.
// Its own parent is left out. It fails with ErrNoEntity if there is no such entity.
func (m *Manager) SaveEntity(w io.Writer, id netid.ID) error { return m.room().SaveEntity(w, id) }

// LoadEntity adds a copy of what SaveEntity wrote, or after an error nothing, and returns the entity's ID.
// The copy has no owner and no parent, and the world's tick and seed stay as they are.
//
// The entities always get new IDs, and their references to each other follow. A reference to any other entity
// gets an ID that names nothing, as if that had been despawned. Import does the same with such a save, and
// returns the descendants' IDs too.
func (m *Manager) LoadEntity(r io.Reader) (netid.ID, error) { return m.room().LoadEntity(r) }

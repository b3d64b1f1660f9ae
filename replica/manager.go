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

// Manager holds one world on a server: its entities, and the peers to which they are sent. A Manager that
// belongs to a [Rooms] is also called a room.
type Manager server.Room

func (m *Manager) room() *server.Room { return (*server.Room)(m) }

// Listen returns a Manager that accepts any client on addr, over encrypted UDP. For a lasting key, a password
// or another transport, use [NewManager] and [Manager.Serve].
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

// NewManager returns a Manager with an empty world. Call [Manager.Serve] to let clients reach it.
func NewManager(s *entity.Schema, config Config) (*Manager, error) {
	room, err := server.NewStandalone((*schema.Schema)(s), server.Config(config))
	return (*Manager)(room), err
}

// Serve accepts clients from a listener, in addition to any earlier listeners. The Manager then owns the
// listener, and closes it. For a room, Serve is the same as [Rooms.Serve].
func (m *Manager) Serve(l transport.Listener) { m.room().Server().Acceptor().Serve(l) }

// Addr returns the address of the first listener, or nil if there is none.
func (m *Manager) Addr() net.Addr { return m.room().Server().Acceptor().Addr() }

// Connect returns a client of this world that uses no network, for a player whose own program runs the
// server. The client may be used from another goroutine.
//
// It joins during the next Receive. For a room, that is the first Receive after the next [Rooms.Receive]. The
// times that you give to its Update must come from the same clock as those for Receive and Send. That clock
// may be a simulated one.
func (m *Manager) Connect(config ClientConfig) *Client {
	listener, s := pipe.NewListener(), m.room().Server()
	config.Room = m.Name()
	c := NewClient(listener.Dial(pipe.Link{Now: m.room().Now}), (*entity.Schema)(s.Schema()), config)
	conn, _ := listener.Accept()
	s.Acceptor().Add(conn)
	return c
}

// Run is the game loop. In each tick it calls Receive, then step, and then Send. It always passes the same dt
// to step, which may be nil. When ctx ends or Close is called, Run closes the Manager, calls OnLeave for the
// peers, and returns. A Manager can be run only once.
//
// After a tick that takes too long, the next ones follow without a pause until the loop has caught up. If it
// falls more than 250 ms behind, it skips the lost time. An overloaded game therefore slows down, but does
// not fall further and further behind.
//
// A panic in step or in a callback closes only this Manager. Run logs the panic, and returns it as an error.
// None of the game's code runs in this Manager afterwards, not even OnLeave or the functions given to Do.
func (m *Manager) Run(ctx context.Context, step func(dt time.Duration)) (err error) {
	return loop.RunRoom(ctx, m.room(), step)
}

// Receive begins a tick. It runs the functions that were given to Do, lets peers join and leave, and calls
// the handlers of their events, calls and inputs. Call it only if you use a loop of your own instead of
// [Manager.Run].
func (m *Manager) Receive(now time.Time) { m.room().Receive(now) }

// Send ends a tick. It finds what has changed in the entities, and sends each peer the part that it may see.
// Call it only if you use a loop of your own instead of [Manager.Run], and then Config.TickRate times a
// second. If the real rate over ten seconds is more than 8% off, that is logged once.
func (m *Manager) Send(now time.Time) { m.room().Send(now) }

// Do has f called on the Manager's goroutine, at the start of the next tick. Functions run in the order in
// which they were given. Do is safe to call from any goroutine, and does not wait.
//
// It fails with transport.ErrShutdown if the Manager is closed, and with transport.ErrQueueFull if 65,536
// functions are already waiting.
func (m *Manager) Do(f func()) error { return m.room().Do(f) }

// Close disconnects the peers and ends Run. It also closes the listeners, unless the Manager belongs to a
// [Rooms]. It is safe to call from any goroutine.
//
// Events that are [About] an entity leave at the end of a tick, and Run sends the last of them before it
// closes. In a loop of your own, call Send before Close for the same effect. Then call Receive once more, so
// that OnLeave is called for the peers.
func (m *Manager) Close() error { return m.room().Close() }

// Name returns the name of the room. It is empty if the Manager does not belong to a [Rooms].
func (m *Manager) Name() string { return m.room().Name() }

// Tick returns the number of the current tick, which is the one that the next Send ends.
func (m *Manager) Tick() int64 { return m.room().Tick() }

// TickDuration returns the length of a tick, which is the dt that step functions are given.
func (m *Manager) TickDuration() time.Duration { return m.room().World().Interval() }

// Seed returns a number that every client of this world also gets, from [Client.Seed]. Use it to seed effects
// that each client computes for itself.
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

// OnJoin adds a function that is called when a peer arrives, either as a new player or from another room. It
// is not called when a peer resumes its session after a lost connection.
func (m *Manager) OnJoin(f func(p *Peer)) {
	m.room().OnJoin(func(p *server.Peer) { f((*Peer)(p)) })
}

// OnLoaded adds a function that is called when a peer is ready to be sent entities. That is a round trip
// after it joins or resumes or, with ClientConfig.Loads, when its client calls FinishLoading.
func (m *Manager) OnLoaded(f func(p *Peer)) {
	m.room().OnLoaded(func(p *server.Peer) { f((*Peer)(p)) })
}

// OnLeave adds a function that is called when a peer has gone, with the reason. The entities that the peer
// still owns afterwards are despawned. To keep one in the world, call [Manager.Disown].
func (m *Manager) OnLeave(f func(p *Peer, reason error)) {
	m.room().OnLeave(func(p *server.Peer, reason error) { f((*Peer)(p), reason) })
}

// OnEventsLost adds a function that is called when reliable events to or from a peer may have been lost,
// although its session goes on. That happens only in a cluster or in a game that players host, when the
// client reaches a room that was restored after a crash. The client is told too.
//
// To learn what was lost at the end of a session, use [Peer.Unconfirmed].
func (m *Manager) OnEventsLost(f func(p *Peer, reason error)) {
	m.room().OnEventsLost(func(p *server.Peer, reason error) { f((*Peer)(p), reason) })
}

// Save writes all the entities to w, along with the tick and the seed. For each entity it writes the ID,
// parent, attachment, zone, team and settings, and the whole struct at full precision. That includes untagged
// and unexported fields, but not those tagged net:"-".
//
// Peers are not saved, and neither is who owns what.
func (m *Manager) Save(w io.Writer) error { return m.room().Save(w) }

// Load adds the entities that [Manager.Save] wrote to the world, which need not be empty. If it returns an
// error, it has added none. Fields may have been added, removed or reordered since the save was made.
//
// The entities keep their IDs, unless one of those IDs has already been used on this server, as by an earlier
// Spawn or Load. In that case they all get new IDs, and the netid.ID fields in their structs are updated to
// match.
//
// If the saved tick is later than the current one, the world moves forward to it. Connected clients then
// start afresh, as they do after resuming. A world that has no peers also takes the saved seed.
func (m *Manager) Load(r io.Reader) error { return m.room().Load(r) }

// Import is like [Manager.Load], but also returns a map from each entity's saved ID to its ID in this world.
// Use it if you keep IDs outside the entities, such as in a database.
func (m *Manager) Import(r io.Reader) (map[netid.ID]netid.ID, error) { return m.room().Import(r) }

// SaveEntity is like [Manager.Save], for one entity and its descendants, such as a player's character and
// what it carries. The entity's own parent is left out. It fails with [ErrNoEntity] if there is no such
// entity.
func (m *Manager) SaveEntity(w io.Writer, id netid.ID) error { return m.room().SaveEntity(w, id) }

// LoadEntity adds a copy of what [Manager.SaveEntity] wrote, and returns the entity's ID. If it returns an
// error, it has added nothing. The copy has no owner and no parent. The world's tick and seed do not change.
//
// The entity and its descendants always get new IDs, and their references to each other are updated to match.
// A reference to any other entity gets an ID that finds nothing, as if that entity had been despawned. To
// learn the descendants' new IDs too, give the save to [Manager.Import] instead.
func (m *Manager) LoadEntity(r io.Reader) (netid.ID, error) { return m.room().LoadEntity(r) }

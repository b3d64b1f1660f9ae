package mesh_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const patience = 40 * time.Second

// purse is a player's entity. Each "earn" event adds a coin, and is answered with the total.
type purse struct {
	Owner string `net:""`
	Coins int    `net:""`
}

var (
	schema = entity.NewSchema("purses")
	purses = entity.Define[purse](schema, "purse")
	earn   = replica.DefineEvent[int](schema, "earn", replica.MaxRate(1000))
)

// lobbyRig is a directory and its relay on loopback, which can be restarted on the same ports.
type lobbyRig struct {
	*testing.T
	config directory.Config
	addr   string
	stop   func()

	mu    sync.Mutex
	rooms []*mesh.Room // in the order opened
}

func startLobby(t *testing.T, change ...func(*directory.Config)) *lobbyRig {
	r := &lobbyRig{T: t, addr: "127.0.0.1:0", config: directory.Config{Credential: "0123456789abcdef", Hosting: &directory.Hosting{Listen: "127.0.0.1:0"}}}
	for _, f := range change {
		f(&r.config)
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *lobbyRig) start() {
	d, err := directory.Open(r.Context(), r.config)
	require.NoError(r, err)
	listener, err := net.Listen("tcp", r.addr)
	require.NoError(r, err)
	server := &http.Server{Handler: d}
	go func() { _ = server.Serve(listener) }()
	r.addr = listener.Addr().String()
	if relay := d.RelayAddr(); relay.IsValid() {
		r.config.Hosting.Listen = relay.String()
	}
	r.stop = sync.OnceFunc(func() {
		server.Close()
		require.NoError(r, d.Close())
	})
}

func everyone(mesh.Member) bool { return true }

// chat returns the settings of a game that has no room.
func (r *lobbyRig) chat() mesh.Config {
	return mesh.Config{Directory: lobby.Directory{URL: "http://" + r.addr}, Replica: replica.Config{Logger: slog.New(slog.DiscardHandler)}}
}

// game returns the settings of a game with a room, which anyone may take over.
func (r *lobbyRig) game() mesh.Config {
	c := r.chat()
	c.Schema, c.Open, c.MaySucceed = schema, r.open, everyone
	return c
}

func (r *lobbyRig) open(_ context.Context, room *mesh.Room) (func(time.Duration), error) {
	room.OnJoin(func(p *replica.Peer) {
		if p.Data == nil {
			p.Data = "has a purse"
			p.Own(purses.Spawn(room, &purse{Owner: p.Identity()}))
		}
	})
	earn.Handle(room.Manager, func(from replica.From, _ int) {
		for id := range from.Peer.Owned() {
			p := purses.Get(room, id)
			p.Coins++
			_ = earn.Send(from.Peer, p.Coins)
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rooms = append(r.rooms, room)
	return nil, nil
}

func (r *lobbyRig) latestRoom() *mesh.Room {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rooms[len(r.rooms)-1]
}

func host(t testing.TB, config mesh.Config) *mesh.Game {
	g, err := mesh.Host(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { g.Close() })
	return g
}

func join(t testing.TB, code string, config mesh.Config) *mesh.Game {
	g, err := mesh.Join(t.Context(), code, config)
	require.NoError(t, err)
	t.Cleanup(func() { g.Close() })
	return g
}

// player is a client that notes what it is told.
type player struct {
	*replica.Client
	err     error
	sent    int
	answers []int
	losses  int
}

func newPlayer(g *mesh.Game) *player {
	p := &player{Client: g.NewClient(replica.ClientConfig{})}
	earn.Handle(p.Client, func(_ replica.From, total int) { p.answers = append(p.answers, total) })
	p.OnEventsLost(func(error) { p.losses++ })
	return p
}

func (p *player) purse() (netid.ID, purse) {
	if id, mine := purses.Mine(p.Client); mine != nil {
		return id, *mine
	}
	return netid.None, purse{}
}

// until updates some players until a condition holds.
func until(t testing.TB, condition func() bool, players ...*player) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		require.Less(t, time.Since(start), patience, "the condition never held")
		for _, p := range players {
			p.err = p.Update(time.Now())
		}
	}
}

func untilSynced(t testing.TB, players ...*player) {
	t.Helper()
	for _, p := range players {
		until(t, func() bool {
			require.NoError(t, p.err)
			id, _ := p.purse()
			return p.Synced() && id != netid.None
		}, players...)
	}
}

func untilSuccessors(t testing.TB, g *mesh.Game, count int, players ...*player) {
	t.Helper()
	until(t, func() bool { return len(g.Status().Successors) == count }, players...)
}

// next returns the next event of a kind, and passes over those of others.
func next(t testing.TB, g *mesh.Game, kind mesh.EventKind) (e mesh.Event) {
	t.Helper()
	until(t, func() bool {
		for ok := true; ok && e.Kind != kind; {
			e, ok = g.Receive()
		}
		return e.Kind == kind
	})
	return e
}

// loopbackLAN returns a LAN from which nothing leaves this machine.
func loopbackLAN(t testing.TB) lobby.LAN {
	free, err := net.ListenPacket("udp4", "127.0.0.1:0")
	require.NoError(t, err)
	defer free.Close()
	return lobby.LAN{Addr: free.LocalAddr().String(), Wait: 2 * time.Second}
}

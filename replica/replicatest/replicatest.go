// Package replicatest tests a game's server and clients together, on a simulated network with latency and
// packet loss. They speak the real UDP protocol, but time is simulated, so a test never waits. The same seed
// always gives the same run.
//
//	w := replicatest.New(t, schema, replica.Config{})
//	w.Step = setUpGame(w.Server)
//	c := w.Join(netsim.Conditions{Latency: 75 * time.Millisecond, Loss: 0.2})
//	w.Run(10 * time.Second)
//	w.Converge() // fails the test unless c comes to equal the server
package replicatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

// waitLimit is the virtual time after which a wait fails the test.
const waitLimit = time.Minute

// T is the part of a *testing.T, B or F that a World uses.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// World is a server, its clients and the network between them. Time passes only inside its methods.
//
// In each tick it calls every room's Receive, then Step, and then every room's Send. Half a tick later, it
// calls Update on each client for which SetFrameRate has not set another rate. If a client is disconnected
// for breaking the protocol or a limit, the test fails.
type World struct {
	// Server is the room that clients join, unless ClientConfig names another. Closing it closes all the
	// rooms.
	Server *replica.Manager
	// Rooms lets a test open more rooms, which the World then ticks too. Server is its room with the empty
	// name.
	Rooms *replica.Rooms
	// Step, if set, is the game's step function. It is called once in each tick, so it must step all the
	// rooms.
	Step func(dt time.Duration)
	// ClientConfig is given to the clients that Join adds from now on.
	ClientConfig replica.ClientConfig
	// Identity is the Peer.Identity of the clients that Join adds from now on.
	Identity string

	t       T
	schema  *entity.Schema
	dt      time.Duration
	grace   time.Duration
	network *netsim.Network
	socket  *netsim.Socket
	key     udp.PublicKey
	players []*player
	others  []*replica.Manager // the rooms other than Server, as of the last tick
}

// New returns a World with no clients, which is closed when the test ends. config.Seed also decides which
// packets the network loses and delays. Its default here is 1.
func New(t T, s *entity.Schema, config replica.Config) *World {
	t.Helper()
	config.Seed, config.TickRate = cmp.Or(config.Seed, 1), cmp.Or(config.TickRate, 30)
	m, err := replica.NewManager(s, config)
	if err != nil {
		t.Fatalf("replicatest: %v", err)
	}
	w := &World{
		Server: m, Rooms: (*replica.Rooms)((*server.Room)(m).Server()), t: t, schema: s, network: netsim.New(config.Seed),
		dt: time.Duration(float64(time.Second) / config.TickRate), grace: config.Grace,
	}
	w.socket = w.network.Socket(netsim.Conditions{})
	trustCredential := func(_ context.Context, credential []byte, _ net.Addr) (string, error) { return string(credential), nil }
	listener, err := udp.NewListener(w.socket, udp.Config{Admission: transport.Admission{Check: trustCredential}})
	if err != nil {
		t.Fatalf("replicatest: %v", err)
	}
	w.key = listener.PublicKey()
	m.Serve(listener)
	t.Cleanup(func() { m.Close() })
	return w
}

// Join adds a client whose link has the given conditions, and plays until the entities in its scope have
// arrived. Each setup function is called before the client connects, so add callbacks and inputs there.
func (w *World) Join(link netsim.Conditions, setup ...func(*replica.Client)) *replica.Client {
	w.t.Helper()
	p := &player{identity: w.Identity, link: link}
	p.client = replica.NewClient(w.dial(p), w.schema, w.ClientConfig)
	w.players = append(w.players, p)
	for _, f := range setup {
		f(p.client)
	}
	w.wait(w.Step, func() bool { return p.client.Synced() || p.err != nil })
	if !p.client.Synced() {
		w.t.Fatalf("replicatest: client %d could not join: %v", len(w.players), cmp.Or(p.err, fmt.Errorf("the entities in its scope had not all arrived after %v", waitLimit)))
	}
	return p.client
}

// SetLink changes the conditions of a client's link. A Loss of 1 cuts the link, and the connection times out
// after 15 seconds. If the server has a Config.Grace, the client then keeps dialling, and resumes once you
// restore the link.
func (w *World) SetLink(c *replica.Client, link netsim.Conditions) {
	w.t.Helper()
	p := w.playerOf(c, "SetLink")
	p.link = link
	p.socket.SetConditions(link)
}

// Peer returns a client's Peer on the server, in whichever room it is. It returns nil if the client has left,
// and during the one tick in which it is between two rooms.
func (w *World) Peer(c *replica.Client) *replica.Peer { return peerOf(w.roomOf(c), c) }

// roomOf returns the room that has a client among its peers, or else Server.
func (w *World) roomOf(c *replica.Client) *replica.Manager {
	for _, m := range w.others {
		if peerOf(m, c) != nil {
			return m
		}
	}
	return w.Server
}

// Run plays for the time d, rounded to the nearest number of ticks. It plays at least one tick.
func (w *World) Run(d time.Duration) {
	for range max((d+w.dt/2)/w.dt, 1) {
		w.tick(w.Step)
	}
}

// Until plays until done returns true. It fails the test if that takes more than a minute of simulated time.
func (w *World) Until(done func() bool) {
	w.t.Helper()
	if w.wait(w.Step, done) {
		return
	}
	problems := []error{fmt.Errorf("the condition did not hold within %v", waitLimit)}
	for i, p := range w.players {
		if p.err != nil {
			problems = append(problems, fmt.Errorf("client %d has ended: %w", i+1, p.err))
		}
	}
	w.t.Fatalf("replicatest: %v", errors.Join(problems...))
}

// Converge plays without calling Step, until every client equals its room according to [Diff]. If that takes
// more than a minute of simulated time, it fails the test and lists the differences.
//
// An entity that keeps moving never converges. Inputs, tick steps and simulated types still run, so bring
// them to rest first. A client that was closed or kicked is left out. One that lost its connection in any
// other way fails the test.
func (w *World) Converge() {
	w.t.Helper()
	var err error
	ticks := 0
	w.wait(nil, func() bool {
		ticks++
		if ticks <= scopeTicks {
			return false
		}
		err = w.diff()
		return err == nil
	})
	if err != nil {
		w.t.Fatalf("replicatest: no convergence within %v; if something is still moving, stop its inputs or steps first:\n%v", waitLimit, err)
	}
}

// scopeTicks is how long scope may take to follow the world.
const scopeTicks = 3

func (w *World) diff() error {
	for i, p := range w.players {
		if errors.Is(p.err, transport.ErrClosed) || errors.Is(p.err, transport.ErrKicked) {
			continue
		}
		if err := cmp.Or(p.err, Diff(w.roomOf(p.client), p.client)); err != nil {
			return fmt.Errorf("client %d: %w", i+1, err)
		}
	}
	return nil
}

func (w *World) wait(step func(time.Duration), done func() bool) bool {
	for range waitLimit / w.dt {
		if done() {
			return true
		}
		w.tick(step)
	}
	return done()
}

func (w *World) tick(step func(time.Duration)) {
	now := w.network.Now()
	w.Server.Receive(now) // which also hands new connections to the other rooms
	w.receiveOthers(now)
	if step != nil {
		step(w.dt)
	}
	w.Server.Send(now)
	for _, m := range w.others {
		m.Send(now)
	}
	w.runFrames(now)
}

// receiveOthers begins the tick of the rooms other than Server. One that has been closed gets a last
// Receive, in which its peers leave.
func (w *World) receiveOthers(now time.Time) {
	open := slices.DeleteFunc(slices.Collect(w.Rooms.All()), func(m *replica.Manager) bool { return m == w.Server })
	for _, m := range w.others {
		if !slices.Contains(open, m) {
			m.Receive(now)
		}
	}
	w.others = open
	for _, m := range open {
		m.Receive(now)
	}
}

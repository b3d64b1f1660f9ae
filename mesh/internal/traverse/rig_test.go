package traverse

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/transport/v5/vnet"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/relay"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const (
	testSecret = "a secret for the tests"
	relayIP    = "198.51.100.1"

	// oneWay is the delay across the virtual internet. A signal crosses it twice.
	oneWay = 20 * time.Millisecond
)

type nat int

const (
	noNAT nat = iota
	fullCone
	addressRestricted
	portRestricted
	symmetric
	blocked // UDP reaches the relay, and nothing else
	natKinds
)

func (k nat) String() string {
	return [...]string{"None", "Full cone", "Address-restricted", "Port-restricted", "Symmetric", "UDP to peers blocked"}[k]
}

// game passes signals between nodes, as a directory does.
type game struct {
	t     *testing.T
	relay atomic.Pointer[relay.Relay]
	host  string

	mu      sync.Mutex
	nodes   map[uint32]*Node
	signals []sentSignal
	away    bool
	loss    float64
	jitter  time.Duration
	random  *rand.Rand
}

type sentSignal struct {
	from, to uint32
	message  []byte
}

func newGame(t *testing.T, host string) *game {
	return &game{t: t, host: host, nodes: map[uint32]*Node{}, random: rand.New(rand.NewPCG(1, 2))}
}

func (g *game) openRelay(config relay.Config) *relay.Relay {
	config.Secret = testSecret
	r, err := relay.Open(config)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { r.Close() })
	g.relay.Store(r)
	return r
}

func (g *game) grant(member uint32) []Server {
	if r := g.relay.Load(); r != nil {
		return r.Grant("game", member, g.host)
	}
	return nil
}

func (g *game) setAway(away bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.away = away
}

func (g *game) signal(from, to uint32, message []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.signals = append(g.signals, sentSignal{from, to, message})
	if n := g.nodes[to]; n != nil && !g.away && g.random.Float64() >= g.loss {
		time.AfterFunc(2*oneWay+time.Duration(g.random.Int64N(int64(g.jitter)+1)), func() {
			if err := n.HandleSignal(from, message); err != nil {
				g.t.Errorf("a node refused another's signal: %v", err)
			}
		})
	}
}

func (g *game) sentSignals() []sentSignal {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.signals
}

// start makes a node with the next ID, and with the game's servers unless the config has some.
func (g *game) start(config Config) *Node {
	g.mu.Lock()
	defer g.mu.Unlock()
	if config.Self == 0 {
		config.Self = uint32(len(g.nodes) + 1)
	}
	if config.Servers == nil {
		config.Servers = g.grant(config.Self)
	}
	config.Signal = func(to uint32, message []byte) { g.signal(config.Self, to, message) }
	n, err := New(config)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { n.Close() })
	g.nodes[config.Self] = n
	return n
}

// internet is a virtual network on a virtual clock, with a relay on it.
type internet struct {
	*game
	router  *vnet.Router
	server  *vnet.Net
	homes   []*home
	watch   atomic.Pointer[func(vnet.Chunk) bool] // sees each datagram, and returns false to drop it
	blocked sync.Map                              // the public addresses that can reach only the relay
}

// home is where a member is: a public address, and the machines behind it.
type home struct {
	ip       string
	machines [2]*vnet.Net
}

// onInternet runs a test with one home for each kind of NAT given.
func onInternet(t *testing.T, kinds []nat, test func(*testing.T, *internet)) {
	synctest.Test(t, func(t *testing.T) {
		w := &internet{game: newGame(t, relayIP)}
		w.router = must(vnet.NewRouter(&vnet.RouterConfig{CIDR: "0.0.0.0/0", MinDelay: oneWay, LoggerFactory: relay.Silent}))
		w.router.AddChunkFilter(w.passes)
		w.server = attach(w.router, relayIP)
		for _, kind := range kinds {
			w.addHome(kind)
		}
		require.NoError(t, w.router.Start())
		t.Cleanup(func() {
			time.Sleep(time.Minute) // for the timers of closed connections
			require.NoError(t, w.router.Stop())
		})
		w.startRelay(relay.Config{})
		test(t, w)
	})
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func attach(router *vnet.Router, ip string) *vnet.Net {
	machine := must(vnet.NewNet(&vnet.NetConfig{StaticIPs: []string{ip}}))
	return must(machine, router.AddNet(machine))
}

func (w *internet) addHome(kind nat) {
	n := len(w.homes) + 1
	h := &home{ip: fmt.Sprintf("203.0.113.%d", n)}
	w.homes = append(w.homes, h)
	if kind == noNAT {
		h.machines[0] = attach(w.router, h.ip)
		return
	}
	behavior := &vnet.NATType{FilteringBehavior: vnet.EndpointAddrPortDependent, MappingLifeTime: 30 * time.Second}
	switch kind {
	case fullCone:
		behavior.FilteringBehavior = vnet.EndpointIndependent
	case addressRestricted:
		behavior.FilteringBehavior = vnet.EndpointAddrDependent
	case symmetric:
		behavior.MappingBehavior = vnet.EndpointAddrPortDependent
	case blocked:
		w.blocked.Store(h.ip, true)
	}
	router := must(vnet.NewRouter(&vnet.RouterConfig{
		CIDR: fmt.Sprintf("192.168.%d.0/24", n), StaticIPs: []string{h.ip}, NATType: behavior, LoggerFactory: relay.Silent,
	}))
	for i := range h.machines {
		h.machines[i] = attach(router, fmt.Sprintf("192.168.%d.%d", n, 10+i))
	}
	require.NoError(w.t, w.router.AddRouter(router))
}

func ends(c vnet.Chunk) (from, to string) {
	return addrPort(c.SourceAddr()).Addr().String(), addrPort(c.DestinationAddr()).Addr().String()
}

func (w *internet) passes(c vnet.Chunk) bool {
	if watch := w.watch.Load(); watch != nil && !(*watch)(c) {
		return false
	}
	from, to := ends(c)
	_, fromBlocked := w.blocked.Load(from)
	_, toBlocked := w.blocked.Load(to)
	return from == relayIP || to == relayIP || !fromBlocked && !toBlocked
}

func (w *internet) filter(passes func(vnet.Chunk) bool) { w.watch.Store(&passes) }

func (w *internet) startRelay(config relay.Config) *relay.Relay {
	config.Conn = must(w.server.ListenPacket("udp4", net.JoinHostPort(relayIP, "3478")))
	return w.openRelay(config)
}

// join starts a node in a home.
func (w *internet) join(home int, config Config) *Node {
	config.Net = w.homes[home].machines[0]
	return w.start(config)
}

// pair starts a node in each of the first two homes, and has them add each other.
func (w *internet) pair() (a, b *Node) {
	a, b = w.join(0, Config{}), w.join(1, Config{})
	introduce(w.t, a, b)
	return a, b
}

func introduce(t *testing.T, nodes ...*Node) {
	for _, a := range nodes {
		for _, b := range nodes {
			if a != b {
				require.NoError(t, a.Add(b.config.Self))
			}
		}
	}
}

// await returns how long a condition takes to hold.
func await(t *testing.T, limit time.Duration, what string, holds func() bool) time.Duration {
	t.Helper()
	start := time.Now()
	for !holds() {
		require.Less(t, time.Since(start), limit, "waiting for %s", what)
		time.Sleep(5 * time.Millisecond)
	}
	return time.Since(start)
}

func pathOf(from, to *Node) Path {
	path, _ := from.Path(to.config.Self)
	return path
}

func awaitPath(t *testing.T, limit time.Duration, a, b *Node, want Path) time.Duration {
	t.Helper()
	return await(t, limit, "a path that is "+want.String(), func() bool { return pathOf(a, b) == want && pathOf(b, a) == want })
}

// link is a connection of Reckon's UDP protocol, over a path.
type link struct{ client, server transport.Conn }

func listen(t *testing.T, n *Node) *udp.Listener {
	l := must(udp.NewListener(must(n.Listen()), udp.Config{}))
	t.Cleanup(func() { l.Close() })
	return l
}

func dial(t *testing.T, from, to *Node, l *udp.Listener) link {
	t.Helper()
	socket, addr, err := from.Dial(to.config.Self)
	require.NoError(t, err)
	c := link{client: udp.Connect(socket, addr, udp.DialConfig{ServerKey: l.PublicKey()})}
	t.Cleanup(func() { c.client.Close(nil) })
	await(t, 30*time.Second, "a connection", func() (ok bool) {
		c.server, ok = l.Accept()
		return ok
	})
	member, _ := MemberAt(netip.MustParseAddrPort(c.server.RemoteAddr().String()))
	require.Equal(t, from.config.Self, member)
	return c
}

func connect(t *testing.T, from, to *Node) link { return dial(t, from, to, listen(t, to)) }

// carry sends a message of some size each way, and returns how long that took.
func (l link) carry(t *testing.T, size int) time.Duration {
	t.Helper()
	start := time.Now()
	message := bytes.Repeat([]byte(start.String()), size)[:size]
	for _, way := range [][2]transport.Conn{{l.client, l.server}, {l.server, l.client}} {
		require.NoError(t, way[0].Send(message, transport.Delivery{}))
		await(t, 30*time.Second, "a message", func() bool {
			way[0].Flush(time.Now())
			e, _ := way[1].Receive()
			require.NoError(t, e.Err)
			require.True(t, e.Kind != transport.Message || bytes.Equal(message, e.Data))
			return e.Kind == transport.Message
		})
	}
	return time.Since(start)
}

package udp_test

import (
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const patience = 30 * time.Second

// listenFunc is udp.NewListener, or its portable form.
type listenFunc func(transport.Socket, udp.Config) (*udp.Listener, error)

func onEachPath(t *testing.T, test func(*testing.T, listenFunc)) {
	t.Run("native", func(t *testing.T) { test(t, udp.NewListener) })
	t.Run("portable", func(t *testing.T) { test(t, udp.NewPortableListener) })
}

func (listen listenFunc) on(t *testing.T, addr string) *udp.Listener {
	l := must(listen(must(udp.Bind(addr)), udp.Config{}))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// nat is a client's socket behind a router, which drops what does not come from the address that the
// client sends to, and can give the client another port.
type nat struct {
	transport.Socket // the first, for its clock
	t                *testing.T
	outer            atomic.Pointer[transport.Socket]
	server           atomic.Pointer[netip.AddrPort]
	dropped          atomic.Int32

	mu     sync.Mutex // keeps the handler to one datagram at a time
	handle func(time.Time, netip.AddrPort, []byte)
}

// joinThroughNAT returns both ends of a new connection.
func joinThroughNAT(t *testing.T, l *udp.Listener, host string) (router *nat, client, server transport.Conn) {
	addr := netip.AddrPortFrom(netip.MustParseAddr(host), l.Addr().(*net.UDPAddr).AddrPort().Port())
	router = &nat{t: t}
	router.server.Store(&addr)
	router.Socket = router.bind()
	client = udp.Connect(router, addr, udp.DialConfig{Timeout: patience})
	t.Cleanup(func() { client.Close(nil) })
	awaitEvent(t, client, transport.Connected)
	server, ok := l.Accept()
	require.True(t, ok)
	return router, client, server
}

func (n *nat) bind() transport.Socket {
	local := "127.0.0.1:0"
	if n.server.Load().Addr().Is6() {
		local = "[::1]:0"
	}
	socket := must(udp.Bind(local))
	n.t.Cleanup(func() { _ = socket.Close() })
	socket.Start(func(now time.Time, from netip.AddrPort, data []byte) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if from != *n.server.Load() {
			n.dropped.Add(1)
		} else if *n.outer.Load() == socket {
			n.handle(now, from, data)
		}
	})
	n.outer.Store(&socket)
	return socket
}

func (n *nat) Start(handle func(time.Time, netip.AddrPort, []byte)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handle = handle
}

func (n *nat) Send(_ netip.AddrPort, data []byte) { (*n.outer.Load()).Send(*n.server.Load(), data) }

func awaitEvent(t *testing.T, c transport.Conn, kind transport.Kind) transport.Event {
	t.Helper()
	for start := time.Now(); time.Since(start) < patience; {
		e, ok := c.Receive()
		if ok && e.Kind == kind {
			return e
		}
		require.NotEqual(t, transport.Closed, e.Kind, "%v", e.Err)
		if !ok {
			time.Sleep(ms)
		}
	}
	require.FailNow(t, "the event never came", "%v", kind)
	return transport.Event{}
}

// exchangeMessages sends a message each way. The server's goes in a batch.
func exchangeMessages(t *testing.T, client, server transport.Conn) {
	t.Helper()
	require.NoError(t, client.Send([]byte("up"), transport.Delivery{}))
	client.Flush(time.Now())
	require.Equal(t, "up", string(awaitEvent(t, server, transport.Message).Data))
	var b batch.Batch
	server.(batch.Conn).Hold(&b)
	require.NoError(t, server.Send([]byte("down"), transport.Delivery{}))
	server.Flush(time.Now())
	b.Send()
	require.Equal(t, "down", string(awaitEvent(t, client, transport.Message).Data))
}

func TestAnswersComeFromTheAddressThatWasDialled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux answers so")
	}
	l := listenFunc(udp.NewListener).on(t, ":0")
	hosts := []string{"127.0.0.2", "127.0.0.3", "127.0.0.1"}
	if probe, err := udp.Bind("[::1]:0"); err == nil {
		require.NoError(t, probe.Close())
		hosts = append(hosts, "::1")
	}
	for _, host := range hosts {
		router, client, server := joinThroughNAT(t, l, host)
		exchangeMessages(t, client, server)
		router.bind() // the challenge of a new address is an answer too
		exchangeMessages(t, client, server)
		require.Zero(t, router.dropped.Load(), host)
	}

	router, client, server := joinThroughNAT(t, l, "127.0.0.2")
	router.server.Store(new(netip.AddrPortFrom(netip.MustParseAddr("127.0.0.4"), router.server.Load().Port())))
	exchangeMessages(t, client, server)
}

func TestAClientKeepsWorkingFromPortAfterPort(t *testing.T) {
	onEachPath(t, func(t *testing.T, listen listenFunc) {
		t.Parallel()
		router, client, server := joinThroughNAT(t, listen.on(t, "127.0.0.1:0"), "127.0.0.1")
		for range 8 { // the system picks one of the server's sockets by the client's port
			socket := router.bind()
			exchangeMessages(t, client, server)
			require.Equal(t, socket.Addr().String(), server.RemoteAddr().String())
		}
	})
}

func TestAPortIsInUseUntilItsListenerCloses(t *testing.T) {
	onEachPath(t, func(t *testing.T, listen listenFunc) {
		for _, addr := range []string{"127.0.0.1:0", ":0"} {
			first := listen.on(t, addr)
			_, err := udp.Listen(first.Addr().String(), udp.Config{})
			require.Error(t, err, "a second server shares the port")
			if runtime.GOOS != "windows" {
				require.ErrorContains(t, err, "address already in use")
			}
			require.NoError(t, first.Close())
			listen.on(t, first.Addr().String())
		}
	})
}

func TestASocketStillSendsAndClosesOnceAListenerHasIt(t *testing.T) {
	onEachPath(t, func(t *testing.T, listen listenFunc) {
		socket := must(udp.Bind("127.0.0.1:0"))
		must(listen(socket, udp.Config{}))
		other := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		defer other.Close()
		socket.Send(other.LocalAddr().(*net.UDPAddr).AddrPort(), []byte("punch"))
		require.NoError(t, other.SetDeadline(time.Now().Add(patience)))
		buf := make([]byte, 16)
		n, from, err := other.ReadFromUDPAddrPort(buf)
		require.NoError(t, err)
		require.Equal(t, "punch", string(buf[:n]))
		require.Equal(t, socket.Addr(), from)
		require.NoError(t, socket.Close())
		listen.on(t, socket.Addr().String())
	})
}

func TestClosingDoesNotWaitForABatch(t *testing.T) {
	l := listenFunc(udp.NewListener).on(t, "127.0.0.1:0")
	_, kicked, kicker := joinThroughNAT(t, l, "127.0.0.1")
	_, client, server := joinThroughNAT(t, l, "127.0.0.1")
	var neverSent batch.Batch
	kicker.(batch.Conn).Hold(&neverSent)
	server.(batch.Conn).Hold(&neverSent)
	kicker.Close(transport.ErrKicked)
	require.ErrorIs(t, awaitEvent(t, kicked, transport.Closed).Err, transport.ErrKicked)
	require.NoError(t, l.Close())
	require.ErrorIs(t, awaitEvent(t, client, transport.Closed).Err, transport.ErrShutdown)
}

func TestOnlyAConnectionOnARealSocketMayBeDrivenByWorkers(t *testing.T) {
	require.NotImplements(t, (*batch.Conn)(nil), connect(t, 1, goodLink).server)
	_, _, server := joinThroughNAT(t, listenFunc(udp.NewListener).on(t, "127.0.0.1:0"), "127.0.0.1")
	require.Implements(t, (*batch.Conn)(nil), server)
	require.Implements(t, (*transport.RateEstimator)(nil), server)
	require.NotImplements(t, (*batch.Conn)(nil), transport.Hook{}.Conn(server))
}

package udp_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

func TestAnImpostorIsRefusedBeforeItSeesTheCredential(t *testing.T) {
	impostor := udp.Config{Admission: transport.Admission{Check: func(context.Context, []byte, net.Addr) (string, error) {
		t.Error("the credential was sent")
		return "", nil
	}}}
	p := dial(t, 1, goodLink, impostor, udp.DialConfig{ServerKey: udp.GenerateKey().Public(), Credential: []byte("secret")})
	err := p.next(p.client).Err
	require.ErrorIs(t, err, transport.ErrWrongKey)
	require.ErrorContains(t, err, p.listener.PublicKey().String())
	p.Advance(time.Second)
	_, ok := p.listener.Accept()
	require.False(t, ok)
}

func TestAnotherVersionIsRefusedByName(t *testing.T) {
	sim := netsim.New(1)
	server, link := &observer{Socket: sim.Socket(netsim.Conditions{})}, &observer{Socket: sim.Socket(goodLink)}
	must(udp.NewListener(server, udp.Config{}))
	// Each end sees the other's version as 3.
	link.onSend = func(_ netip.AddrPort, hello []byte) bool { hello[4] = 3; return false }
	server.onSend = func(_ netip.AddrPort, reply []byte) bool { reply[9]++; return false }
	p := &pair{Network: sim, t: t}
	err := p.next(udp.Connect(link, server.Addr(), udp.DialConfig{})).Err
	require.ErrorIs(t, err, transport.ErrVersion)
	require.ErrorContains(t, err, "version 3")
}

func TestAHelloOfTheFirstVersionIsToldTheServers(t *testing.T) {
	sim := netsim.New(1)
	server, old := sim.Socket(netsim.Conditions{}), sim.Socket(netsim.Conditions{})
	must(udp.NewListener(server, udp.Config{}))
	var reply string
	old.Start(func(_ time.Time, _ netip.AddrPort, data []byte) { reply = string(data) })
	old.Send(server.Addr(), append([]byte("\x80RKN\x01"+strings.Repeat("e", 32)), make([]byte, 16)...))
	sim.Advance(ms)
	require.Equal(t, "\x83eeeeeeee\x02", reply)
}

func TestChangingTheCipherOnTheWayGivesNoConnection(t *testing.T) {
	for cipher := range session.Ciphers {
		sim := netsim.New(1)
		server, link := &observer{Socket: sim.Socket(netsim.Conditions{})}, &observer{Socket: sim.Socket(goodLink)}
		l := must(udp.NewListener(server, udp.Config{}))
		welcomes := 0
		server.onSend = func(_ netip.AddrPort, reply []byte) bool {
			if reply[0] == 0x82 {
				welcomes++
			}
			return false
		}
		link.onSend = func(to netip.AddrPort, hello []byte) bool {
			require.EqualValues(t, 0x80, hello[0], "the client sent a record")
			require.EqualValues(t, cipher, hello[37], "the client fell back")
			changed := bytes.Clone(hello)
			changed[37] ^= 1
			link.Socket.Send(to, changed)
			return true
		}
		p := &pair{Network: sim, t: t}
		require.ErrorIs(t, p.next(udp.ConnectWith(cipher, link, server.Addr(), udp.DialConfig{})).Err, transport.ErrTimeout)
		require.NotZero(t, welcomes)
		_, ok := l.Accept()
		require.False(t, ok)
	}
}

func TestTheLargestCredentialCrossesABadLinkUnread(t *testing.T) {
	key, token := udp.GenerateKey(), bytes.Repeat([]byte("a secret"), 1024)
	check := transport.Admission{Check: func(_ context.Context, credential []byte, _ net.Addr) (string, error) {
		return fmt.Sprint(bytes.Equal(credential, token)), nil
	}}
	for seed := range uint64(20) {
		p := dial(t, seed, netsim.Conditions{Latency: 100 * ms, Jitter: 50 * ms, Loss: 0.3, Duplicate: 0.3},
			udp.Config{Admission: check, Key: key}, udp.DialConfig{ServerKey: key.Public(), Credential: token})
		p.up.onSend = func(_ netip.AddrPort, data []byte) bool {
			require.False(t, bytes.Contains(data, token[:8]))
			return false
		}
		require.Equal(t, "true", p.joined().server.Identity())
		_, twice := p.listener.Accept()
		require.False(t, twice)
	}
	p := dial(t, 1, goodLink, udp.Config{}, udp.DialConfig{Credential: append(token, 0)})
	require.ErrorIs(t, p.next(p.client).Err, transport.ErrTooLarge)
}

func TestAPlaceIsHeldUntilTheGameHasAcceptedIt(t *testing.T) {
	p := dial(t, 1, goodLink, udp.Config{Admission: transport.Admission{MaxClients: 1}}, udp.DialConfig{})
	p.next(p.client)
	p.client.Close(nil)
	another := func() transport.Event {
		return p.next(udp.Connect(p.Socket(goodLink), p.down.Addr(), udp.DialConfig{}))
	}
	require.ErrorIs(t, another().Err, transport.ErrFull)
	p.listener.Accept()
	require.Equal(t, transport.Connected, another().Kind)
}

func TestARefusalOrAShutdownIsToldAtEveryStageOfJoining(t *testing.T) {
	for start := 300 * ms; start < 600*ms; start += 25 * ms { // bans are swept every 500 ms
		bans := new(transport.Bans)
		require.NoError(t, bans.Add("10.0.0.0/8", time.Time{}, ""))
		p := dial(t, 1, goodLink, udp.Config{Admission: transport.Admission{Bans: bans}}, udp.DialConfig{})
		p.Advance(start)
		require.ErrorIs(t, p.next(udp.Connect(p.Socket(goodLink), p.down.Addr(), udp.DialConfig{})).Err, transport.ErrBanned)
	}
	for _, after := range []time.Duration{160 * ms, 260 * ms} { // before that, the server has never heard of it
		p := dial(t, 1, goodLink, udp.Config{}, udp.DialConfig{})
		p.Advance(after)
		require.NoError(t, p.listener.Close())
		require.ErrorIs(t, p.closed(p.client), transport.ErrShutdown)
	}
}

func TestABadConfigNamesItsField(t *testing.T) {
	for field, config := range map[string]udp.Config{
		"Timeout": {Timeout: 10}, "MaxMessage": {MaxMessage: 1 << 30}, "MessageRate": {MessageRate: -1},
		"MaxClients": {Admission: transport.Admission{MaxClients: -1}},
	} {
		_, err := udp.Listen("127.0.0.1:0", config)
		require.ErrorContains(t, err, field)
	}
	_, err := udp.Dial(t.Context(), "127.0.0.1", udp.DialConfig{})
	require.ErrorContains(t, err, "missing port")
	_, err = udp.Dial(t.Context(), "127.0.0.1:0", udp.DialConfig{})
	require.ErrorContains(t, err, "port")
}

func listen(t testing.TB, config udp.Config) *udp.Listener {
	l, err := udp.Listen("127.0.0.1:0", config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l
}

func TestDialReportsRefusalSilenceAndCancellation(t *testing.T) {
	l := listen(t, udp.Config{Admission: transport.Admission{Password: "sesame"}})
	_, port, _ := strings.Cut(l.Addr().String(), ":")
	for _, host := range []string{"localhost", "", "0.0.0.0", "[::]"} {
		_, err := udp.Dial(t.Context(), host+":"+port, udp.DialConfig{})
		require.ErrorIs(t, err, transport.ErrDenied, host)
	}

	mute, err := udp.Bind("127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	_, err = udp.Dial(t.Context(), mute.Addr().String(), udp.DialConfig{Timeout: 50 * ms})
	require.ErrorIs(t, err, transport.ErrTimeout)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = udp.Dial(ctx, mute.Addr().String(), udp.DialConfig{})
	require.ErrorIs(t, err, context.Canceled)
}

// oneAddress makes a server see every client as a port of the same host.
type oneAddress struct{ transport.Socket }

func (s oneAddress) Start(handle func(time.Time, netip.AddrPort, []byte)) {
	s.Socket.Start(func(now time.Time, from netip.AddrPort, data []byte) {
		a := from.Addr().As4()
		handle(now, netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 9, 9, 9}), uint16(a[2])<<8|uint16(a[3])), data)
	})
}

func (s oneAddress) Send(to netip.AddrPort, data []byte) {
	s.Socket.Send(netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(to.Port() >> 8), byte(to.Port())}), s.Addr().Port()), data)
}

func TestAThousandClientsJoinFromOneAddressAtOnce(t *testing.T) {
	t.Parallel()
	sim := netsim.New(1)
	socket := sim.Socket(netsim.Conditions{})
	l := must(udp.NewListener(oneAddress{socket}, udp.Config{}))
	for range 1000 {
		udp.Connect(sim.Socket(goodLink), socket.Addr(), udp.DialConfig{})
	}
	sim.Advance(300 * ms)
	joined := 0
	for _, ok := l.Accept(); ok; _, ok = l.Accept() {
		joined++
	}
	require.Equal(t, 1000, joined)
}

// await waits for an event on real time.
func await(t testing.TB, c transport.Conn) transport.Event {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(ms) {
		if e, ok := c.Receive(); ok {
			return e
		}
	}
	require.FailNow(t, "no event came within a minute")
	return transport.Event{}
}

// recorder keeps what a real socket sends.
type recorder struct {
	transport.Socket
	mu   sync.Mutex
	sent [][]byte
}

func record(t *testing.T) *recorder {
	socket, err := udp.Bind("127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() }) // its connection may have closed it
	return &recorder{Socket: socket}
}

func (r *recorder) Send(to netip.AddrPort, data []byte) {
	r.mu.Lock()
	r.sent = append(r.sent, bytes.Clone(data))
	r.mu.Unlock()
	r.Socket.Send(to, data)
}

// abuse returns the last handshake datagram sent so far, and the longest other: as they were, cut to
// each length, with each byte changed, and padded.
func (r *recorder) abuse() (all [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var handshake, longest []byte
	for _, d := range r.sent {
		if d[0] >= 0x80 {
			handshake = d
		} else if len(d) > len(longest) {
			longest = d
		}
	}
	for _, d := range [][]byte{handshake, longest} {
		all = append(all, d, append(bytes.Clone(d), 0), append(bytes.Clone(d), make([]byte, 1200)...))
		for i := range d {
			forged := bytes.Clone(d)
			forged[i] ^= 0x10
			all = append(all, d[:i])
			if d[0] != 0x80 { // a hello with another key is a new client's
				all = append(all, forged)
			}
		}
	}
	return all
}

func TestForgedReplayedAndTruncatedDatagramsChangeOnlyACounter(t *testing.T) {
	t.Parallel()
	down, up, stranger := record(t), record(t), record(t)
	l := must(udp.NewListener(down, udp.Config{}))
	defer l.Close()
	client := udp.Connect(up, down.Addr(), udp.DialConfig{ServerKey: l.PublicKey()})
	require.Equal(t, transport.Connected, await(t, client).Kind)
	server, _ := l.Accept()
	require.Equal(t, transport.Connected, await(t, server).Kind)
	talk := func(text string) {
		for from, to := range map[transport.Conn]transport.Conn{client: server, server: client} {
			require.NoError(t, from.Send([]byte(text), unreliable))
			from.Flush(time.Now())
			require.Equal(t, text, string(await(t, to).Data))
		}
	}
	talk("an unreliable message has no number of its own to give a replay away")

	stranger.Start(func(time.Time, netip.AddrPort, []byte) { t.Error("a stranger was answered") })
	for _, target := range []struct {
		from, to *recorder
		stats    func() transport.Stats
	}{{up, down, l.Stats}, {down, up, client.Stats}} {
		want := target.stats().Rejected
		for _, socket := range []transport.Socket{target.from.Socket, stranger.Socket} {
			for i, datagram := range target.from.abuse() {
				socket.Send(target.to.Addr(), datagram)
				want++
				if i%64 == 0 { // a few at a time, so that no buffer overflows
					require.Eventually(t, func() bool { return target.stats().Rejected >= want }, time.Minute, ms)
				}
			}
		}
		require.Eventually(t, func() bool { return target.stats().Rejected >= want }, time.Minute, ms)
	}
	require.Empty(t, drain(server))
	require.Empty(t, drain(client))
	require.Equal(t, up.Addr().String(), server.RemoteAddr().String())
	_, another := l.Accept()
	require.False(t, another)
	talk("after")
}

func TestAHelloFromAnUnprovenAddressGetsAShorterReply(t *testing.T) {
	sim := netsim.New(1)
	server, link := sim.Socket(netsim.Conditions{}), &observer{Socket: sim.Socket(goodLink)}
	must(udp.NewListener(server, udp.Config{}))
	var hellos [][]byte
	link.onSend = func(_ netip.AddrPort, data []byte) bool {
		hellos = append(hellos, bytes.Clone(data))
		return len(hellos) > 1
	}
	udp.Connect(link, server.Addr(), udp.DialConfig{})
	sim.Advance(110 * ms)
	require.Len(t, hellos, 2)

	var replies []int
	count := func(_ time.Time, _ netip.AddrPort, data []byte) { replies = append(replies, len(data)) }
	other := sim.Socket(netsim.Conditions{})
	other.Start(count)
	other.Send(server.Addr(), hellos[0])
	other.Send(server.Addr(), hellos[1]) // with another address's cookie
	sim.Advance(14 * time.Second)
	require.Equal(t, []int{25, 25}, replies)
	require.Len(t, hellos[0], 54)
}

package udp

import (
	"bytes"
	"crypto/fips140"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

func TestReaderSurvivesEveryErrorButClosed(t *testing.T) {
	const wsaMessageSize, wsaNetReset, wsaConnReset = syscall.Errno(10040), syscall.Errno(10052), syscall.Errno(10054)
	script := []error{
		syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.ENOBUFS, nil,
		wsaMessageSize, wsaNetReset, wsaConnReset, errors.New("unheard of"), nil, net.ErrClosed,
	}
	handled := 0
	readAll(func([]byte) (int, netip.AddrPort, error) {
		err := script[0]
		script = script[1:]
		if err != nil {
			err = &net.OpError{Op: "read", Err: err}
		}
		return 1, netip.AddrPort{}, err
	}, func(time.Time, netip.AddrPort, []byte) { handled++ })
	require.Equal(t, 2, handled)
	require.Empty(t, script)
}

func TestHandshakesAreLimitedByAddressAndInAll(t *testing.T) {
	var limits handshakeLimiter
	now := time.Unix(1e9, 0)
	let := func(prefix string, tries int) (n int) {
		for addr := netip.MustParseAddr(prefix); tries > 0; tries-- {
			if limits.enter(now, addr) {
				n++
			}
			if addr.Is6() {
				addr = addr.Next()
			}
		}
		return n
	}
	require.Equal(t, handshakesPerSecondEach, let("2001:db8::", 3000), "a /64 is one address")
	require.Equal(t, handshakesPerSecond/2-handshakesPerSecondEach, let("10.0.0.1", 3000))
	require.Equal(t, fairShare, let("10.0.0.2", 3000), "two greedy addresses lock nobody out")

	now = now.Add(time.Second)
	require.Equal(t, maxJoiningEach-handshakesPerSecondEach, let("2001:db8::", 3000), "none has finished")
	limits.leave(netip.MustParseAddr("2001:db8::7"))
	require.Equal(t, 1, let("2001:db8::", 3000))
	for i := range 1000 {
		let(netip.AddrFrom4([4]byte{10, 1, byte(i >> 8), byte(i)}).String(), fairShare)
		require.LessOrEqual(t, limits.started.total, handshakesPerSecond)
		if i == 500 {
			now = now.Add(time.Second)
		}
	}
	require.Equal(t, maxJoining, limits.joining.total)
}

func TestListenerKeepsNothingOfThoseWhoLeftOrNeverFinished(t *testing.T) {
	sim := netsim.New(1)
	socket := sim.Socket(netsim.Conditions{})
	l := must(NewListener(socket, Config{Admission: transport.Admission{Password: "right"}}))
	join := func(password string) (transport.Conn, *netsim.Socket) {
		link := sim.Socket(netsim.Conditions{Latency: 10 * time.Millisecond})
		return Connect(link, socket.Addr(), DialConfig{Credential: []byte(password), AllowInsecure: true}), link
	}
	_, unproven := join("right")
	sim.Advance(15 * time.Millisecond)
	require.NoError(t, unproven.Close())
	require.EqualValues(t, 1, l.Stats().PacketsSent)
	require.Empty(t, l.byHello, "state was kept for an unproven address")

	_, halfOpen := join("right")
	sim.Advance(35 * time.Millisecond)
	require.NoError(t, halfOpen.Close())
	require.Len(t, l.peers, 1)

	join("wrong")
	leaver, _ := join("right")
	_, vanished := join("right")
	sim.Advance(time.Second)
	leaver.Close(nil)
	require.NoError(t, vanished.Close())
	sim.Advance(20 * time.Second)
	require.Empty(t, l.peers)
	require.Empty(t, l.byID)
	require.Empty(t, l.byHello)
	require.Empty(t, l.handshakes.joining.each)
	require.Greater(t, l.Stats().PacketsReceived, uint64(20), "the totals outlive the connections")
}

func TestAClientPicksChaChaOnlyOnARealSocketWithoutAES(t *testing.T) {
	defer func(was bool) { hasAES = was }(hasAES)
	bound := must(Bind("127.0.0.1:0"))
	defer bound.Close()
	hasAES = true
	require.Equal(t, session.AESGCM, cipherFor(bound))
	hasAES = false
	require.Equal(t, fips140.Enabled(), cipherFor(bound) == session.AESGCM)
	require.Equal(t, session.AESGCM, cipherFor(netsim.New(1).Socket(netsim.Conditions{})))
}

// splicer sends a changed copy ahead of each datagram.
type splicer struct {
	transport.Socket
	change func([]byte) []byte
}

func (s *splicer) Send(to netip.AddrPort, data []byte) {
	if changed := s.change(bytes.Clone(data)); !bytes.Equal(changed, data) {
		s.Socket.Send(to, changed)
	}
	s.Socket.Send(to, data)
}

// FuzzDatagrams sends a damaged copy ahead of every datagram of a connection, its handshake included.
func FuzzDatagrams(f *testing.F) {
	for cipher := range uint8(session.Ciphers) {
		f.Add(cipher, uint16(0xffff), uint8(200), []byte{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1})
		f.Add(cipher, uint16(0xffff), uint8(9), []byte{})
		f.Add(cipher, uint16(1), uint8(53), []byte{0, 0, 0, 0, 3})
		f.Add(cipher, uint16(6), uint8(10), []byte{2})
		f.Add(cipher, uint16(0xffff), uint8(200), append(make([]byte, 37), 1)) // a hello's cipher
	}
	key := GenerateKey()
	f.Fuzz(func(t *testing.T, cipher uint8, which uint16, size uint8, mask []byte) {
		n := 0
		change := func(b []byte) []byte {
			n++
			if which>>(n%16)&1 == 0 {
				return b
			}
			b = append(b, make([]byte, max(len(mask)-len(b), 0))...)
			for i, m := range mask {
				b[i] ^= m
			}
			return b[:min(len(b), 5*int(size)/4)]
		}
		sim := netsim.New(1)
		socket := &splicer{sim.Socket(netsim.Conditions{}), change}
		l := must(NewListener(socket, Config{Key: key, Timeout: time.Second}))
		link := &splicer{sim.Socket(netsim.Conditions{Latency: 5 * time.Millisecond}), change}
		config := DialConfig{ServerKey: key.Public(), Timeout: time.Second}
		client := connect(link, socket.Addr(), config, session.Cipher(cipher)%session.Ciphers, newRace(1))
		require.NoError(t, client.Send([]byte("intact"), transport.Delivery{}))
		sim.Advance(1500 * time.Millisecond)

		// Whoever sees a handshake can spoil it. A connection that opens carries only what was sent.
		first, ok := client.Receive()
		if ok && first.Kind == transport.Connected {
			server, _ := l.Accept()
			server.Receive()
			e, _ := server.Receive()
			require.Equal(t, "intact", string(e.Data))
			_, more := server.Receive()
			require.False(t, more)
		}
	})
}

func FuzzKeys(f *testing.F) {
	fixture, err := os.ReadFile("testdata/server.key")
	require.NoError(f, err)
	f.Add(fixture)
	f.Add([]byte(GenerateKey().Public().String()))
	f.Fuzz(func(t *testing.T, text []byte) {
		if key, err := parseKey(text); err == nil {
			require.NotZero(t, key.Public())
		}
		if key, err := ParsePublicKey(string(text)); err == nil {
			again, err := ParsePublicKey(key.String())
			require.NoError(t, err)
			require.Equal(t, key, again)
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

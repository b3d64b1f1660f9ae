package webtransport_test

import (
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/transporttest"
	"github.com/reckon/reckon/transport/webtransport"
)

// serve mounts a listener on loopback, and returns its WebSocket's URL.
func serve(t *testing.T, config webtransport.Config) (*webtransport.Listener, string) {
	l, err := webtransport.Listen("127.0.0.1:0", config)
	require.NoError(t, err)
	server := httptest.NewServer(l)
	t.Cleanup(server.Close)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l, strings.Replace(server.URL, "http", "ws", 1)
}

// relay forwards UDP on loopback, and drops a share of it.
type relay struct {
	*net.UDPConn
	percentLost atomic.Int32
}

func newRelay(t *testing.T, percentLost int32) *relay {
	front, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = front.Close() })
	r := &relay{UDPConn: front}
	r.percentLost.Store(percentLost)
	return r
}

func (r *relay) forwardTo(server net.Addr) {
	backs := map[string]net.Conn{}
	r.pump(r.UDPConn, func(from net.Addr, data []byte) {
		back := backs[from.String()]
		if back == nil {
			dialed, err := net.DialUDP("udp", nil, server.(*net.UDPAddr))
			if err != nil {
				return
			}
			back, backs[from.String()] = dialed, dialed
			go r.pump(dialed, func(_ net.Addr, data []byte) { _, _ = r.WriteTo(data, from) })
		}
		_, _ = back.Write(data)
	})
	for _, back := range backs {
		_ = back.Close()
	}
}

func (r *relay) pump(socket net.PacketConn, forward func(from net.Addr, data []byte)) {
	random, buf := rand.New(rand.NewPCG(1, 2)), make([]byte, 2048)
	for {
		n, from, err := socket.ReadFrom(buf)
		if err != nil {
			return
		}
		if random.Int32N(100) >= r.percentLost.Load() {
			forward(from, buf[:n])
		}
	}
}

// TestConformance runs over QUIC. Package web runs the suite on virtual time too, with delay and reordering.
func TestConformance(t *testing.T) {
	const maxMessage = 1 << 20
	var all sync.WaitGroup
	defer all.Wait()
	for name, percentLost := range map[string]int32{"clean": 0, "lossy": 5} {
		start := func(t *testing.T, o transporttest.Config) transporttest.Network {
			r := newRelay(t, percentLost)
			l, url := serve(t, webtransport.Config{Admission: o.Admission, Timeout: o.Timeout, MaxMessage: maxMessage, PublicAddress: r.LocalAddr().String()})
			go r.forwardTo(l.Addr())
			return transporttest.Network{Listener: l, Cut: func() { r.percentLost.Store(100) }, Dial: func(credential []byte) transport.Conn {
				return webtransport.Connect(url, webtransport.DialConfig{Credential: credential, Timeout: o.Timeout, MaxMessage: maxMessage})
			}}
		}
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				transporttest.Run(t, transporttest.Transport{MaxMessage: maxMessage, Start: start})
			})
		})
	}
}

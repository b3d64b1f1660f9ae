package udp_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/transporttest"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

const conformanceMessage = 1 << 20

// conformanceNetwork serves on one socket, and dials from each that open returns.
func conformanceNetwork(listen listenFunc, cipher session.Cipher, o transporttest.Config, server transport.Socket, open func() transport.Socket) transporttest.Network {
	l := must(listen(server, udp.Config{Admission: o.Admission, Timeout: o.Timeout, MaxMessage: conformanceMessage}))
	return transporttest.Network{Listener: l, Dial: func(credential []byte) transport.Conn {
		return udp.ConnectWith(cipher, open(), server.Addr(), udp.DialConfig{ServerKey: l.PublicKey(), Credential: credential, Timeout: o.Timeout})
	}}
}

func TestConformanceOnLoopback(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for name, addr := range map[string]string{"IPv4": "127.0.0.1:0", "IPv6": "[::1]:0"} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) { conformOnLoopback(t, udp.NewListener, session.AESGCM, addr) })
		})
	}
	all.Go(func() {
		t.Run("portable", func(t *testing.T) { conformOnLoopback(t, udp.NewPortableListener, session.AESGCM, "127.0.0.1:0") })
	})
	all.Go(func() {
		t.Run("ChaChaPoly", func(t *testing.T) { conformOnLoopback(t, udp.NewListener, session.ChaChaPoly, "127.0.0.1:0") })
	})
	all.Wait()
}

func conformOnLoopback(t *testing.T, listen listenFunc, cipher session.Cipher, addr string) {
	probe, err := udp.Bind(addr)
	if err != nil {
		t.Skip("this machine lacks the address:", err)
	}
	require.NoError(t, probe.Close())
	transporttest.Run(t, transporttest.Transport{
		MaxMessage: conformanceMessage,
		Start: func(t *testing.T, o transporttest.Config) transporttest.Network {
			open := func() transport.Socket {
				socket, err := udp.Bind(addr)
				require.NoError(t, err)
				t.Cleanup(func() { _ = socket.Close() })
				return socket
			}
			return conformanceNetwork(listen, cipher, o, open(), open)
		},
	})
}

func TestConformanceOnALossyLink(t *testing.T) {
	t.Parallel()
	link := netsim.Conditions{
		Latency: 50 * time.Millisecond, Jitter: 10 * time.Millisecond,
		Loss: 0.1, Duplicate: 0.1, Reorder: 0.05, Bandwidth: 250_000,
	}
	for seed := range uint64(7) {
		cipher := session.AESGCM
		if seed >= 5 {
			cipher = session.ChaChaPoly
		}
		t.Run(fmt.Sprintf("seed %d, %v", seed, cipher), func(t *testing.T) {
			transporttest.Run(t, transporttest.Transport{
				MaxMessage: conformanceMessage,
				Start: func(_ *testing.T, o transporttest.Config) transporttest.Network {
					sim := netsim.New(seed)
					server := sim.Socket(netsim.Conditions{})
					n := conformanceNetwork(udp.NewListener, cipher, o, server, func() transport.Socket { return sim.Socket(link) })
					n.Now, n.Sleep = sim.Now, sim.Advance
					n.Cut = func() { server.SetConditions(netsim.Conditions{Loss: 1}) }
					return n
				},
			})
		})
	}
}

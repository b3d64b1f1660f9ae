//go:build unix

package udp_test

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const cpuClients = 300

// BenchmarkServerCPU compares a server's CPU with that of bare UDP and AES-GCM, for 600 bytes down
// and 20 up at 30 Hz. The two run at the same time, so that they meet the same noise. Each server,
// and each one's clients, is a copy of this process.
func BenchmarkServerCPU(b *testing.B) {
	kind, addr := os.Getenv("RECKON_BENCH_KIND"), os.Getenv("RECKON_BENCH_SERVER")
	if addr != "" {
		runClients(b, kind, addr)
		return
	}
	if kind != "" {
		fmt.Fprintln(os.Stderr, measure(b, kind))
		return
	}
	var ours, floor, ratios []float64
	for b.Loop() {
		var cost [2]float64
		var both sync.WaitGroup
		for i, kind := range []string{"reckon", "bare"} {
			both.Go(func() {
				out, err := copyOfThis(b, kind, "").CombinedOutput()
				if _, bad := fmt.Sscan(string(out), &cost[i]); err != nil || bad != nil {
					b.Errorf("%s: %v: %s", kind, err, out)
				}
			})
		}
		both.Wait()
		ours, floor, ratios = append(ours, cost[0]), append(floor, cost[1]), append(ratios, cost[0]/cost[1])
	}
	b.Logf("ratios: %.2f", ratios)
	for unit, all := range map[string][]float64{"µs/client-tick": ours, "bare-µs/client-tick": floor, "ratio": ratios} {
		b.ReportMetric(slices.Sorted(slices.Values(all))[len(all)/2], unit)
	}
}

type benchServer struct {
	io.Closer
	addr    string
	tick    func() (clients int)
	packets func() uint64
}

func copyOfThis(b *testing.B, kind, server string) *exec.Cmd {
	child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkServerCPU$", "-test.benchtime=1x")
	child.Env = append(os.Environ(), "RECKON_BENCH_KIND="+kind, "RECKON_BENCH_SERVER="+server)
	return child
}

func measure(b *testing.B, kind string) float64 {
	start := reckonServer
	if kind == "bare" {
		start = bareServer
	}
	server := start(b)
	defer server.Close()
	child := copyOfThis(b, kind, server.addr)
	require.NoError(b, child.Start())
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	run := func(ticks int) (cpu time.Duration, clients int) {
		var before, after syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
		for range ticks {
			<-ticker.C
			clients = server.tick()
		}
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()), clients
	}
	_, clients := run(60)
	require.Equal(b, cpuClients, clients)
	const ticks = 90
	before := server.packets()
	cpu, _ := run(ticks)
	require.InEpsilon(b, 2*ticks*cpuClients, server.packets()-before, 0.1, "the machine is too busy to keep the packet rate")
	return float64(cpu.Microseconds()) / ticks / cpuClients
}

func reckonServer(b *testing.B) benchServer {
	l := listen(b, udp.Config{})
	var conns []transport.Conn
	return benchServer{l, l.Addr().String(), func() int {
		for c, ok := l.Accept(); ok; c, ok = l.Accept() {
			conns = append(conns, c)
		}
		now := time.Now()
		for _, c := range conns {
			serve(c, now)
		}
		return len(conns)
	}, func() uint64 { s := l.Stats(); return s.PacketsSent + s.PacketsReceived }}
}

// barePeer seals and opens datagrams that start with their nonce, and does nothing else.
type barePeer struct {
	addr netip.AddrPort
	aead cipher.AEAD
	sent uint64
}

func newBarePeer(addr netip.AddrPort) *barePeer {
	block, _ := aes.NewCipher(zeros[:32])
	aead, _ := cipher.NewGCM(block)
	return &barePeer{addr: addr, aead: aead}
}

func (p *barePeer) send(socket *net.UDPConn, buf []byte, size int) {
	p.sent++
	binary.BigEndian.PutUint64(buf, p.sent)
	_, _ = socket.WriteToUDPAddrPort(p.aead.Seal(buf[:12], buf[:12], zeros[:size], nil), p.addr)
}

func bareSocket(b *testing.B) *net.UDPConn {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(b, err)
	require.NoError(b, socket.SetReadBuffer(2<<20))
	return socket
}

func bareServer(b *testing.B) benchServer {
	socket := bareSocket(b)
	var mu sync.Mutex
	var peers []*barePeer
	var packets atomic.Uint64
	go func() {
		known, buf := map[netip.AddrPort]*barePeer{}, make([]byte, 1500)
		for n, from, err := socket.ReadFromUDPAddrPort(buf); err == nil; n, from, err = socket.ReadFromUDPAddrPort(buf) {
			p := known[from]
			if p == nil {
				p = newBarePeer(from)
				mu.Lock()
				known[from], peers = p, append(peers, p)
				mu.Unlock()
			}
			if _, err := p.aead.Open(buf[12:12], buf[:12], buf[12:max(n, 12)], nil); err == nil {
				packets.Add(1)
			}
		}
	}()
	buf := make([]byte, 1500)
	return benchServer{socket, socket.LocalAddr().String(), func() int {
		mu.Lock()
		all := peers
		mu.Unlock()
		for _, p := range all {
			p.send(socket, buf, 600)
		}
		packets.Add(uint64(len(all)))
		return len(all)
	}, packets.Load}
}

func runClients(b *testing.B, kind, addr string) {
	var steps []func()
	if kind == "reckon" {
		for _, c := range dialMany(b, addr, cpuClients) {
			steps = append(steps, func() { steer(c, time.Now()) })
		}
	}
	for len(steps) < cpuClients {
		socket, server, buf := bareSocket(b), newBarePeer(netip.MustParseAddrPort(addr)), make([]byte, 1500)
		steps = append(steps, func() { server.send(socket, buf, 20) })
		go func() { _, _ = io.Copy(io.Discard, socket) }()
	}
	// Real clients do not send in unison, so each part of a tick has its share of them.
	const parts = 10
	start := time.Now()
	for i := range 10 * 30 * parts { // the parent stops it sooner
		time.Sleep(time.Until(start.Add(time.Duration(i) * tick / parts)))
		for _, step := range steps[i%parts*cpuClients/parts:][:cpuClients/parts] {
			step()
		}
	}
}

package group

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/batch"
)

const patience = 30 * time.Second

func bind(t *testing.T) (*net.UDPConn, netip.AddrPort) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn, conn.LocalAddr().(*net.UDPAddr).AddrPort()
}

// open returns a group of four sockets, whose reader sleeps for good once it sleeps at all.
func open(t *testing.T) (*Group, netip.AddrPort) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	conn, addr := bind(t)
	g, err := New(conn, func(*net.UDPConn) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.Close() })
	require.Len(t, g.sockets, 4)
	g.reader.sleep = time.Hour
	return g, addr
}

func send(t *testing.T, conn *net.UDPConn, to netip.AddrPort, data []byte) {
	_, err := conn.WriteToUDPAddrPort(data, to)
	require.NoError(t, err)
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}

// startAsleep starts a group, and returns once its reader sleeps.
func startAsleep(t *testing.T, g *Group, addr netip.AddrPort, handle func(*Arrival) (urgent bool)) {
	var started atomic.Bool
	g.Start(func(arrivals []Arrival) (urgent bool) {
		for i := range arrivals {
			urgent = started.Swap(true) && handle(&arrivals[i]) || urgent
		}
		return urgent
	})
	client, _ := bind(t)
	send(t, client, addr, nil)
	eventually(t, started.Load)
	g.reader.mu.Lock() // the reader decides to sleep before it lets go of this
	defer g.reader.mu.Unlock()
}

func TestPollReadsWhileTheReaderSleepsAndKnowsWhenDatagramsArrived(t *testing.T) {
	g, addr := open(t)
	arrivals := make(chan Arrival, 1)
	startAsleep(t, g, addr, func(a *Arrival) bool { arrivals <- *a; return false })
	client, from := bind(t)
	// The kernel turns its time stamps on in the background, and stamps a datagram on reading until then.
	for start := time.Now(); ; {
		before := time.Now()
		send(t, client, addr, []byte("input"))
		time.Sleep(20 * time.Millisecond)
		require.Empty(t, arrivals)
		polled := time.Now()
		eventually(t, g.Poll)
		a := <-arrivals
		require.Equal(t, from, a.From)
		require.Equal(t, "input", string(a.Data))
		require.WithinRange(t, a.At, before.Add(-time.Millisecond), a.Now)
		require.False(t, a.Now.Before(polled))
		if a.At.Before(polled) {
			return
		}
		require.Less(t, time.Since(start), patience, "no datagram had its time of arrival")
	}
}

func TestTheReaderDoesNotSleepAfterAnUrgentDatagram(t *testing.T) {
	g, addr := open(t)
	var count atomic.Int32
	startAsleep(t, g, addr, func(*Arrival) bool { count.Add(1); return true })
	g.reader.mu.Lock()
	g.reader.urgentFor = time.Hour
	g.reader.mu.Unlock()
	client, _ := bind(t)
	send(t, client, addr, nil)
	eventually(t, g.Poll)
	for i := range int32(10) {
		send(t, client, addr, nil)
		eventually(t, func() bool { return count.Load() == i+2 })
	}
}

func TestHurryEndsASleep(t *testing.T) {
	g, addr := open(t)
	var read atomic.Bool
	startAsleep(t, g, addr, func(*Arrival) bool { read.Store(true); return false })
	g.reader.urgentFor = time.Hour
	g.Hurry()
	client, _ := bind(t)
	send(t, client, addr, nil)
	eventually(t, read.Load)
}

func TestABacklogIsReadFromEverySocketAndInOrderForEachSender(t *testing.T) {
	const senders, each = 100, 5
	g, addr := open(t)
	var mu sync.Mutex
	got, total := map[netip.AddrPort][]byte{}, 0
	startAsleep(t, g, addr, func(a *Arrival) bool {
		mu.Lock()
		defer mu.Unlock()
		got[a.From], total = append(got[a.From], a.Data...), total+1
		return false
	})
	for range senders {
		client, _ := bind(t)
		for i := range byte(each) {
			send(t, client, addr, []byte{i})
		}
	}
	eventually(t, func() bool { g.Poll(); return total == senders*each })
	for _, q := range g.reader.queues {
		require.NotZero(t, q.arrivals[0].From, "a socket was given nothing")
	}
	for _, data := range got {
		require.Equal(t, []byte{0, 1, 2, 3, 4}, data)
	}
}

func TestPollLeavesAFloodToTheReader(t *testing.T) {
	const flood = 4 * maxPolled
	g, addr := open(t)
	client, _ := bind(t)
	var count atomic.Int32
	returned := make(chan struct{})
	startAsleep(t, g, addr, func(*Arrival) bool {
		n := count.Add(1)
		if n > flood/2 {
			select {
			case <-returned:
			case <-time.After(patience):
				t.Error("Poll is still reading")
				return false
			}
		}
		if n < flood {
			_, _ = client.WriteToUDPAddrPort(nil, addr) // so that the queue never shrinks
		}
		return false
	})
	for range 2 * MaxArrivals {
		send(t, client, addr, nil)
	}
	eventually(t, g.Poll)
	close(returned)
	eventually(t, func() bool { return count.Load() >= flood })
}

func TestADatagramThatCannotBeSentStopsNoOther(t *testing.T) {
	g, addr := open(t)
	client, to := bind(t)
	noPort := batch.Datagram{To: netip.AddrPortFrom(to.Addr(), 0), Data: []byte{9}}
	g.SendBatch([]batch.Datagram{noPort, {To: to, Data: []byte{0}}, noPort, noPort, {To: to, From: addr.Addr(), Data: []byte{1}}, noPort})
	require.NoError(t, client.SetDeadline(time.Now().Add(patience)))
	for i := range byte(2) {
		buf := make([]byte, 2)
		n, from, err := client.ReadFromUDPAddrPort(buf)
		require.NoError(t, err)
		require.Equal(t, []byte{i}, buf[:n])
		require.Equal(t, addr, from)
	}
}

func TestCloseReleasesEverythingEvenFromTheHandler(t *testing.T) {
	files := func() int {
		all, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(all)
	}
	client, from := bind(t)
	before, goroutines := files(), runtime.NumGoroutine()
	g, addr := open(t)
	closed := make(chan error)
	g.Start(func([]Arrival) bool { closed <- g.Close(); return true })
	send(t, client, addr, nil)
	require.NoError(t, <-closed)
	require.Equal(t, before, files())
	require.ErrorIs(t, g.Close(), net.ErrClosed)
	g.Send(batch.Datagram{To: from})
	require.False(t, g.Poll())
	eventually(t, func() bool { return runtime.NumGoroutine() <= goroutines+1 }) // one runs this function
}

func TestAJumpOfTheWallClockIsNoticed(t *testing.T) {
	require.False(t, wallClockJumped(time.Second, time.Second+time.Microsecond))
	require.True(t, wallClockJumped(time.Second, time.Minute))
	require.True(t, wallClockJumped(time.Second, 0))
}

func FuzzControlMessages(f *testing.F) {
	f.Add(sourceControl(nil, netip.MustParseAddr("127.0.0.2")), uint32(1))
	f.Add(sourceControl(nil, netip.MustParseAddr("::1")), uint32(1<<31))
	f.Fuzz(func(t *testing.T, messages []byte, number uint32) {
		parseControl(messages)
		low := binary.BigEndian.AppendUint32(nil, number)
		for _, ip := range [][]byte{low, append(net.ParseIP("2001:db8::")[:12], low...)} {
			addr, _ := netip.AddrFromSlice(ip)
			_, parsed := parseControl(sourceControl(nil, addr))
			require.Equal(t, addr, parsed)
		}
	})
}

//go:build linux

package loss_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const (
	clientIP = "192.0.2.2"
	serverIP = "192.0.2.1"
)

// isolated runs the test again in a network namespace of its own, from which nothing leads out. It reports true there.
func isolated(t *testing.T) bool {
	const marker = "RECKON_ISOLATED"
	if os.Getenv(marker) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], os.Args[1:]...)
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), marker+"=1"), os.Stdout, os.Stderr
	child.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	require.NoError(t, child.Run(), "a network namespace needs root")
	return false
}

// onAnotherMachine calls f in a new network namespace, which lasts while any socket that f makes is open.
func onAnotherMachine(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		err := unix.Unshare(unix.CLONE_NEWNET)
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// plugIn gives the calling thread's namespace a TUN device with an address, and returns its other end.
func plugIn(address string) (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	request, _ := unix.NewIfreq("wan") // fails only for a long name
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, err
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader("link set lo up\nlink set wan up\naddress add " + address + "/24 dev wan\n")
	if out, err := ip.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("ip: %w: %s", err, out)
	}
	return os.NewFile(uintptr(fd), "tun"), nil
}

// link carries IP packets between two TUN devices, as netem would, which not every kernel has. Its counters are
// by IP protocol.
type link struct {
	delay                time.Duration
	loss                 float64
	lossy                atomic.Bool
	packets, lost, bytes [2][256]atomic.Int64 // down to the client, and up
}

func (l *link) carry(from, to *os.File, direction int, seed uint64) {
	type packet struct {
		data []byte
		due  time.Time
	}
	queue := make(chan packet, 4096)
	defer close(queue)
	go func() {
		for p := range queue {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // fails once the test is over
		}
	}()
	random, buf := rand.New(rand.NewPCG(seed, uint64(direction))), make([]byte, 2048)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		if protocol := buf[9]; l.lossy.Load() && buf[0]>>4 == 4 {
			l.packets[direction][protocol].Add(1)
			l.bytes[direction][protocol].Add(int64(n))
			if random.Float64() < l.loss {
				l.lost[direction][protocol].Add(1)
				continue
			}
		}
		queue <- packet{bytes.Clone(buf[:n]), time.Now().Add(l.delay)}
	}
}

package group

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/transport/udp/internal/session"
)

// queue reads one socket.
type queue struct {
	socket   *socket
	messages [MaxArrivals]ipv4.Message
	arrivals [MaxArrivals]Arrival
	readAt   time.Time
	jumpedAt time.Time // when the wall clock was last found to have been set

	// What the last call of read found.
	count  int
	urgent bool
	more   bool // datagrams may still be waiting
	failed bool
}

func newQueue(s *socket) *queue {
	q := &queue{socket: s, readAt: time.Now()}
	for i := range q.messages {
		data := make([]byte, session.MaxDatagram+1) // so that one that is too long shows
		q.messages[i] = ipv4.Message{Buffers: [][]byte{data}, OOB: make([]byte, controlSize)}
	}
	return q
}

// read hands over the datagrams that are waiting, up to a number of batches.
func (q *queue) read(batches int, handle Handler) {
	q.count, q.urgent, q.more, q.failed = 0, false, true, false
	for ; batches > 0 && q.more; batches-- {
		n, err := q.socket.batches.ReadBatch(q.messages[:], unix.MSG_DONTWAIT)
		if err != nil {
			q.more, q.failed = false, !errors.Is(err, unix.EAGAIN)
			return
		}
		q.count, q.more = q.count+n, n == MaxArrivals
		now := time.Now()
		if wallClockJumped(now.Sub(q.readAt), time.Duration(now.UnixNano()-q.readAt.UnixNano())) {
			q.jumpedAt = now
		}
		stampsHold := now.Sub(q.jumpedAt) > time.Second // by then, those from before a jump have been read
		q.readAt = now
		for i := range n {
			m, a := &q.messages[i], &q.arrivals[i]
			stamp, local := parseControl(m.OOB[:m.NN])
			from := m.Addr.(*net.UDPAddr).AddrPort()
			*a = Arrival{Now: now, At: now, From: netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), To: local, Data: m.Buffers[0][:m.N]}
			if stampsHold && !stamp.IsZero() {
				a.At = now.Add(min(stamp.Sub(now), 0)) // which keeps the monotonic clock
			}
		}
		q.urgent = handle(q.arrivals[:n]) || q.urgent
	}
}

// wallClockJumped reports whether the system's clock was set during a span, given the span's length by
// each clock. The kernel's time stamps are then of no use.
func wallClockJumped(monotonic, wall time.Duration) bool {
	return (wall - monotonic).Abs() > time.Millisecond
}

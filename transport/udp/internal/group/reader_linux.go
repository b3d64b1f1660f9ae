package group

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/workers"
)

const (
	// maxSleep is the longest that the sockets go unread. It is well below the delay that the protocol
	// allows for an acknowledgement.
	maxSleep = 20 * time.Millisecond
	// burstRate is the bytes per second at which a socket's buffer may fill without overflowing during
	// a sleep. The kernel counts about 800 bytes for a small datagram, so this is 250,000 of those.
	burstRate = 200e6
	// urgentFor is for how long after an urgent datagram the reader does not sleep.
	urgentFor = 50 * time.Millisecond
	// pollGap is the least time between the reads of Poll. Waking the reader takes about as long.
	pollGap = 100 * time.Microsecond
	// maxPolled is after how many datagrams Poll leaves the rest to the reader, so that a flood does
	// not hold up its caller.
	maxPolled = 2048
	// parallelAfter is after how many datagrams in a row it pays to wake a goroutine for each socket.
	parallelAfter = 256
	// parallelBatches is how many batches each of those then reads at a time.
	parallelBatches = 8
)

// reader decides when the sockets are read, and by whom.
type reader struct {
	group            *Group
	watcher          *watcher
	sleep, urgentFor time.Duration
	epoch            time.Time
	pollAt           atomic.Int64 // the time since epoch before which Poll does nothing
	urgentUntil      atomic.Int64 // and that before which the reader does not sleep
	timer            *time.Timer
	wake             chan struct{} // ends a sleep
	stopping         chan struct{}

	// mu is held by whoever is reading.
	mu        sync.Mutex
	handle    Handler
	queues    []*queue
	fds       []unix.PollFd
	ready     []*queue
	batches   int // that readReady reads
	pool      workers.Pool
	readReady func(worker, index int)
	active    bool // a datagram has come since the reader last decided whether to sleep
	failed    bool // and likewise an error
}

func (r *reader) init(g *Group) (err error) {
	buffer, err := unix.GetsockoptInt(g.sockets[0].fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	if err != nil {
		return err
	}
	r.group, r.epoch, r.sleep = g, time.Now(), min(time.Duration(float64(buffer)/burstRate*float64(time.Second)), maxSleep)
	r.urgentFor, r.wake, r.stopping = urgentFor, make(chan struct{}, 1), make(chan struct{})
	r.timer = time.NewTimer(r.sleep)
	r.readReady = func(_, index int) { r.ready[index].read(r.batches, r.handle) }
	r.watcher, err = newWatcher(g)
	return err
}

// Start begins to hand datagrams to handle. Call it once, and before Poll.
func (g *Group) Start(handle Handler) {
	r := &g.reader
	r.handle = handle
	for _, s := range g.sockets {
		r.queues = append(r.queues, newQueue(s))
	}
	go r.run()
}

// Poll hands over the datagrams that are waiting, on the caller's goroutine, and reports whether there
// were any. It does nothing if the sockets are being read, or have just been.
func (g *Group) Poll() bool {
	r := &g.reader
	if int64(time.Since(r.epoch)) < r.pollAt.Load() || !r.mu.TryLock() {
		return false
	}
	count, urgent := r.read(maxPolled)
	r.timer.Reset(r.sleep)
	r.mu.Unlock()
	if urgent || count >= maxPolled {
		r.endSleep()
	}
	return count > 0
}

// Hurry is as if an urgent datagram had come. It is for a sender that will be waiting for an answer.
func (g *Group) Hurry() {
	g.reader.noteUrgent()
	g.reader.endSleep()
}

func (r *reader) noteUrgent() { r.urgentUntil.Store(int64(time.Since(r.epoch) + r.urgentFor)) }

func (r *reader) endSleep() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// run reads until the group is closed.
func (r *reader) run() {
	for {
		r.mu.Lock()
		r.read(math.MaxInt)
		sleeps := r.failed || r.active && int64(time.Since(r.epoch)) > r.urgentUntil.Load()
		r.active, r.failed = false, false
		r.mu.Unlock()
		if !sleeps && r.watcher.wait() == nil {
			continue
		}
		_ = r.watcher.set(false) // if it stays on, that costs only time
		r.timer.Reset(r.sleep)
		select {
		case <-r.timer.C:
		case <-r.wake:
		case <-r.stopping:
			return
		}
	}
}

// read hands over datagrams until none is waiting, or it has passed a limit.
func (r *reader) read(limit int) (count int, urgent bool) {
	for more := true; more && count < limit && r.group.poll(&r.fds); {
		r.ready = r.ready[:0]
		for i, fd := range r.fds {
			if fd.Revents != 0 {
				r.ready = append(r.ready, r.queues[i])
			}
		}
		goroutines := 1
		r.batches = 1
		if count >= parallelAfter {
			goroutines, r.batches = len(r.ready), parallelBatches
		}
		r.pool.Run(goroutines, len(r.ready), r.readReady)
		for _, q := range r.ready {
			count, urgent, r.failed = count+q.count, urgent || q.urgent, r.failed || q.failed
		}
		more = slices.ContainsFunc(r.ready, func(q *queue) bool { return q.more })
	}
	r.pollAt.Store(int64(time.Since(r.epoch) + pollGap))
	r.active = r.active || count > 0
	if urgent {
		r.noteUrgent()
	}
	return count, urgent
}

func (r *reader) stop() error {
	close(r.stopping)
	return r.watcher.epoll.Close()
}

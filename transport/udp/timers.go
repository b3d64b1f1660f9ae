package udp

import (
	"container/heap"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/transport"
)

// timer wakes a conn. Its methods are called with the conn's lock held.
type timer interface {
	reset(now time.Time, wait time.Duration)
	stop()
}

// ownTimer is a client's timer.
type ownTimer struct {
	socket transport.Socket
	wake   func()
	timer  transport.Timer
}

func (t *ownTimer) reset(_ time.Time, wait time.Duration) {
	if t.timer == nil {
		t.timer = t.socket.AfterFunc(wait, t.wake)
	} else {
		t.timer.Reset(wait)
	}
}

func (t *ownTimer) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

const never = math.MaxInt64

// timerQueue runs the timers of all of a listener's connections on one timer of the socket's.
//
// A game postpones each connection's timer at every tick, so that takes no lock and leaves the queue
// as it is. The timer is moved back only once it comes to the front.
type timerQueue struct {
	socket transport.Socket
	epoch  time.Time // times are in nanoseconds since then
	before func()    // is called before any timer expires

	// A conn's lock may be held while taking this one, never the reverse.
	mu      sync.Mutex
	timers  timerHeap
	alarm   ownTimer
	alarmAt int64
	running bool // expire is under way, and will set the alarm as it ends
	expired []*sharedTimer
}

// sharedTimer is a timer in a timerQueue.
type sharedTimer struct {
	queue *timerQueue
	wake  func()
	due   atomic.Int64
	key   atomic.Int64 // its order in the queue, which is no later than due; never if it is not there
	index int
}

func newTimerQueue(socket transport.Socket, before func()) *timerQueue {
	q := &timerQueue{socket: socket, epoch: socket.Now(), before: before, alarmAt: never}
	q.alarm = ownTimer{socket: socket, wake: q.expire}
	return q
}

func (t *sharedTimer) init(q *timerQueue, wake func()) {
	t.queue, t.wake = q, wake
	t.key.Store(never)
}

func (t *sharedTimer) reset(now time.Time, wait time.Duration) {
	q := t.queue
	due := int64(now.Sub(q.epoch) + wait)
	t.due.Store(due)
	if due >= t.key.Load() {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.key.Swap(due) == never {
		heap.Push(&q.timers, t)
	} else {
		heap.Fix(&q.timers, t.index)
	}
	if due < q.alarmAt && !q.running {
		q.alarmAt = due
		q.alarm.reset(now, wait)
	}
}

func (t *sharedTimer) stop() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.key.Swap(never) != never {
		heap.Remove(&q.timers, t.index)
	}
	if len(q.timers) == 0 {
		q.alarmAt = never
		q.alarm.stop()
	}
}

// expire wakes the connections that are due, and sets the alarm for the next.
func (q *timerQueue) expire() {
	q.before()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running {
		return
	}
	q.running = true
	for now := int64(q.socket.Now().Sub(q.epoch)); q.first() <= now; {
		t := heap.Pop(&q.timers).(*sharedTimer)
		t.key.Store(never)
		q.expired = append(q.expired, t)
	}
	q.mu.Unlock()
	for _, t := range q.expired {
		t.wake()
	}
	q.mu.Lock()
	clear(q.expired)
	q.expired, q.running, q.alarmAt = q.expired[:0], false, q.first()
	if q.alarmAt != never {
		now := q.socket.Now()
		q.alarm.reset(now, time.Duration(q.alarmAt)-now.Sub(q.epoch))
	}
}

// first moves back the postponed timers at the front, and returns when the next one is due.
func (q *timerQueue) first() int64 {
	for len(q.timers) > 0 {
		t := q.timers[0]
		due := t.due.Load()
		if due == t.key.Load() {
			return due
		}
		// A reset at this moment may see the old key and leave the queue alone, so due is read again.
		for ; due != t.key.Load(); due = t.due.Load() {
			t.key.Store(due)
		}
		heap.Fix(&q.timers, 0)
	}
	return never
}

// timerHeap implements heap.Interface.
type timerHeap []*sharedTimer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].key.Load() < h[j].key.Load() }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*sharedTimer)
	t.index, *h = len(*h), append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}

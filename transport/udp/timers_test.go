package udp

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
)

// timerCounter counts the timers that are made on a socket.
type timerCounter struct {
	transport.Socket
	made int
}

func (c *timerCounter) AfterFunc(d time.Duration, f func()) transport.Timer {
	c.made++
	return c.Socket.AfterFunc(d, f)
}

func TestSharedTimersExpireExactlyWhenDueOnOneTimer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sim := netsim.New(1)
		socket := &timerCounter{Socket: sim.Socket(netsim.Conditions{})}
		queue := newTimerQueue(socket, func() {})
		var timers [8]sharedTimer
		var due [len(timers)]time.Time
		set := func(i int) {
			wait := time.Duration(rapid.IntRange(1, 50).Draw(t, "wait")) * time.Millisecond
			due[i] = sim.Now().Add(wait)
			timers[i].reset(sim.Now(), wait)
		}
		for i := range timers {
			timers[i].init(queue, func() {
				require.Equal(t, due[i], sim.Now())
				due[i] = time.Time{}
				if i%2 == 0 {
					set(i)
				}
			})
		}
		index := rapid.IntRange(0, len(timers)-1)
		t.Repeat(map[string]func(*rapid.T){
			"reset": func(t *rapid.T) { set(index.Draw(t, "timer")) },
			"stop": func(t *rapid.T) {
				i := index.Draw(t, "timer")
				timers[i].stop()
				due[i] = time.Time{}
			},
			"advance": func(t *rapid.T) { sim.Advance(time.Duration(rapid.IntRange(1, 30).Draw(t, "ms")) * time.Millisecond) },
			"": func(t *rapid.T) {
				for _, at := range due {
					require.True(t, at.IsZero() || at.After(sim.Now()), "a timer is overdue")
				}
				require.LessOrEqual(t, socket.made, 1)
			},
		})
	})
}

func TestNoSharedTimerIsLostToAConcurrentReset(t *testing.T) {
	socket := must(Bind("127.0.0.1:0"))
	defer socket.Close()
	queue := newTimerQueue(socket, func() {})
	var lost atomic.Int32
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			var timer sharedTimer
			woken := make(chan struct{}, 1)
			timer.init(queue, func() {
				select {
				case woken <- struct{}{}:
				default:
				}
			})
			defer timer.stop()
			for range 300 {
				for _, wait := range []time.Duration{0, time.Hour, 0} {
					timer.reset(time.Now(), wait)
				}
				select {
				case <-woken:
				case <-time.After(30 * time.Second):
					lost.Add(1)
					return
				}
			}
		})
	}
	all.Wait()
	require.Zero(t, lost.Load())
}

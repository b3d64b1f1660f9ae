package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// gap plays until done, and returns the longest time for which the player's hero did not change.
func (r *rig) gap(p *player, done func() bool) (longest time.Duration) {
	last, changed := 0, time.Now()
	r.until("the gap ends", func() bool {
		_, h := heroes.Mine(p.Client)
		if h == nil || h.Ticks == last {
			return false
		}
		longest, last, changed = max(longest, time.Since(changed)), h.Ticks, time.Now()
		return done()
	})
	return longest
}

// load returns the messages and bytes that all servers exchange with NATS during f, and how long it took.
func (r *rig) load(f func()) (messages, bytes, seconds float64) {
	add := func(sign float64) {
		for _, s := range r.servers {
			now := s.ask("status")
			messages, bytes = messages+sign*float64(now.Messages), bytes+sign*float64(now.Bytes)
		}
	}
	add(-1)
	start := time.Now()
	f()
	add(1)
	return messages, bytes, time.Since(start).Seconds()
}

func (r *rig) idle(d time.Duration) func() {
	return func() {
		start := time.Now()
		r.until("the time is up", func() bool { return time.Since(start) > d })
	}
}

func BenchmarkHandoff(b *testing.B) {
	r := newRig(b, 2, true)
	a, _ := r.apart("seldom 0", "seldom 1")
	p := r.join(a.ask("status").UDP, "seldom 0")
	r.idle(5 * time.Second)() // the first survey
	idleMessages, idleBytes, idleSeconds := r.load(r.idle(3 * time.Second))
	var gaps []time.Duration
	messages, bytes, seconds := r.load(func() {
		for len(gaps) < 40 {
			room := fmt.Sprint("seldom ", (len(gaps)+1)%2)
			require.NoError(b, travel.Send(p.Client, room))
			gaps = append(gaps, r.gap(p, func() bool { return p.Room() == room && p.Synced() }))
		}
	})
	slices.Sort(gaps)
	b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, "gap-ms-median")
	b.ReportMetric(gaps[len(gaps)-1].Seconds()*1000, "gap-ms-max")
	b.ReportMetric((messages-idleMessages*seconds/idleSeconds)/float64(len(gaps)), "msgs/handoff")
	b.ReportMetric((bytes-idleBytes*seconds/idleSeconds)/float64(len(gaps)), "B/handoff")
	b.ReportMetric(idleMessages/idleSeconds/2, "msgs/server/s")
}

func BenchmarkRecovery(b *testing.B) {
	r := newRig(b, 2, true)
	a := r.open("often")
	p := r.join(a.ask("status").UDP, "often")
	r.checkpointed(a)
	require.NoError(b, a.process.Kill())
	b.ReportMetric(r.gap(p, func() bool { return len(p.news) == 2 }).Seconds(), "recovery-s")
}

// BenchmarkRoom measures a room of 50 players that is checkpointed every 5 seconds.
func BenchmarkRoom(b *testing.B) {
	r := newRig(b, 1, true)
	r.idle(5 * time.Second)() // the first survey
	idleMessages, idleBytes, idleSeconds := r.load(r.idle(2 * time.Second))
	address := r.servers[0].ask("status").UDP
	for range 50 {
		r.enter(address, "level")
	}
	messages, bytes, seconds := r.load(r.idle(15 * time.Second))
	b.ReportMetric(messages/seconds-idleMessages/idleSeconds, "msgs/room/s")
	b.ReportMetric(bytes/seconds-idleBytes/idleSeconds, "B/room/s")
}

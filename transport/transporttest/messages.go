package transporttest

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

func messagesWait(r *rig) {
	r.start(Config{})
	client := r.dial("")
	client.send(1, 100, transport.Delivery{})
	server := r.join(client)
	server.awaitMessages(1)
	require.Equal(r, 1, number(r, server.messages[0]))
	for _, e := range r.ends {
		require.NotEmpty(r, e.RemoteAddr().String())
		require.Empty(r, e.Identity())
	}
	require.NotEmpty(r, r.Listener.Addr().String())
}

func modes(r *rig) {
	r.pair()
	const count = 30
	sizes := []int{4, 40, 300, 9, 1500, 20, 5000}
	var lanes []transport.Delivery
	for mode := range transport.UnreliableSequenced + 1 {
		for _, channel := range []uint8{0, transport.Channels - 1} {
			lanes = append(lanes, transport.Delivery{Mode: mode, Channel: channel})
		}
	}
	for n := range count {
		for _, e := range r.ends {
			for i, how := range lanes {
				how.Priority = transport.Low + transport.Priority(n%3) // which must not upset the order
				e.send(i*count+n, sizes[n%len(sizes)], how)
			}
		}
		if n%2 == 0 {
			r.run(3 * tick)
		}
	}

	for _, e := range r.ends {
		got, seen := make([][]int, len(lanes)), 0
		collect := func() {
			for _, m := range e.messages[seen:] {
				id := number(r, m)
				i, n := id/count, id%count
				require.Equal(r, lanes[i], transport.Delivery{Mode: m.Delivery.Mode, Channel: m.Delivery.Channel})
				require.Len(r, m.Data, sizes[n%len(sizes)])
				require.NotContains(r, got[i], n, "a %v message arrived twice", m.Delivery.Mode)
				got[i] = append(got[i], n)
			}
			seen = len(e.messages)
		}
		for i, how := range lanes {
			r.until("the "+how.Mode.String()+" messages arrive", func() bool {
				collect()
				switch how.Mode {
				case transport.ReliableOrdered, transport.Reliable:
					return len(got[i]) == count
				case transport.ReliableSequenced:
					return slices.Contains(got[i], count-1)
				default:
					return len(got[i]) > 0
				}
			})
		}
		r.run(300 * time.Millisecond) // for stragglers and doubles
		collect()
		for i, how := range lanes {
			if how.Mode != transport.Reliable && how.Mode != transport.Unreliable {
				require.IsIncreasing(r, got[i], "%v messages are out of order", how.Mode)
			}
		}
	}
}

func badSends(r *rig) {
	client, _ := r.pair()
	for _, e := range r.ends {
		require.ErrorIs(r, e.Send(make([]byte, r.MaxMessage+1), transport.Delivery{}), transport.ErrTooLarge)
		_, err := e.SendState(r.Now(), make([]byte, transport.MaxState+1))
		require.ErrorIs(r, err, transport.ErrTooLarge)
		require.Error(r, e.Send(nil, transport.Delivery{Channel: transport.Channels}))
		require.Error(r, e.Send(nil, transport.Delivery{Mode: transport.UnreliableSequenced + 1}))
	}
	client.works()
}

func sizes(r *rig) {
	r.pair()
	sizes := []int{0, 1, transport.MaxState, transport.MaxState + 1, 1 << 14, 1<<16 + 1, r.MaxMessage, 0}
	for _, e := range r.ends {
		for n, size := range sizes {
			e.send(n, size, transport.Delivery{})
			if size > 1<<16 {
				e.peer.awaitMessages(n + 1) // the queue need hold no more than the largest
			}
		}
		e.peer.awaitMessages(len(sizes))
		for n, size := range sizes {
			require.True(r, bytes.Equal(payload(n, size), e.peer.messages[n].Data), "the message of %d bytes is corrupt", size)
		}
	}
}

func sharing(r *rig) {
	client, server := r.pair()
	server.SetBudget(largeMessage / 2)
	server.send(0, largeMessage, transport.Delivery{})
	r.run(100 * time.Millisecond)
	server.send(1, 10, transport.Delivery{Channel: 1})
	r.until("both messages arrive, while state spends all its budget", func() bool {
		if len(client.messages) == 2 {
			return true
		}
		server.spendBudget(100)
		return false
	})
	require.Equal(r, 1, number(r, client.messages[0]), "the large message held up another channel")
	require.Equal(r, 0, number(r, client.messages[1]))
	require.Greater(r, len(client.states), 10, "the large message held up state")
}

func priorities(r *rig) {
	client, server := r.pair()
	const low, high = 100, 20
	server.SetBudget(40_000)
	for n := range low {
		server.send(n, 1000, transport.Delivery{Channel: uint8(1 + n%8), Priority: transport.Low})
	}
	for n := range high {
		server.send(low+n, 1000, transport.Delivery{Priority: transport.High})
	}
	client.awaitMessages(low + high)
	for _, m := range client.messages[low:] {
		require.Less(r, number(r, m), low, "an urgent message came among the last")
	}
}

func queueFull(r *rig) {
	client, server := r.pair()
	server.SetBudget(1000)
	const size = 16 << 10
	data := make([]byte, size)
	var err error
	for queued := 0; err == nil; queued += size {
		require.Less(r, queued, 8*r.MaxMessage+128<<20, "the send queue has no bound")
		err = server.Send(data, transport.Delivery{})
	}
	require.ErrorIs(r, err, transport.ErrQueueFull)
	require.GreaterOrEqual(r, server.Stats().Queued, r.MaxMessage-2*size)
	server.SetBudget(0)
	r.until("the queue has room again", func() bool { return server.Send(data, transport.Delivery{}) == nil })
	client.awaitMessages(2)
	server.SetBudget(1000) // the rest need not cross
}

func dataHolds(r *rig) {
	client, server := r.pair()
	client.deaf = true
	server.send(1, 500, transport.Delivery{})
	var held transport.Event
	r.until("the message arrives", func() bool {
		held, _ = client.Receive()
		return held.Kind == transport.Message
	})
	for n := range 30 {
		server.send(2+n, 500, transport.Delivery{})
		server.sendState(500)
		client.send(n, 500, transport.Delivery{})
		r.step()
	}
	require.Equal(r, 1, number(r, held))
}

func concurrent(r *rig) {
	client, server := r.pair()
	const senders, each = 4, 50
	var all sync.WaitGroup
	defer all.Wait()
	for channel := range uint8(senders) {
		all.Go(func() {
			for n := range each {
				assert.NoError(r, server.Send(payload(n, 50), transport.Delivery{Channel: channel}))
				now := r.Now()
				server.SetBudget(n % 2 * 1e6)
				server.Flush(now)
				_, _, _, _ = server.Allowance(now), server.Stats(), server.RemoteAddr(), client.ServerTime(now)
			}
		})
	}
	r.step()
	all.Wait() // or virtual time could outrun them
	client.awaitMessages(senders * each)
	var next [senders]int
	for _, m := range client.messages {
		require.Equal(r, next[m.Delivery.Channel], number(r, m))
		next[m.Delivery.Channel]++
	}
}

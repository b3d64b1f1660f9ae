package voice_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
	"github.com/reckon/reckon/voice"
)

// One player is on UDP and one on WebSocket. Each has a goroutine for its game, its microphone and its sound card.
// The room ticks twice a second, so most frames are relayed between ticks.
func TestVoiceCrossesRealSockets(t *testing.T) {
	t.Parallel() // it mostly waits
	server, err := replica.Listen("127.0.0.1:0", schema, replica.Config{TickRate: 2})
	require.NoError(t, err)
	sockets, err := ws.Listen("127.0.0.1:0", ws.Config{})
	require.NoError(t, err)
	server.Serve(sockets)
	server.OnJoin(func(p *replica.Peer) { p.Own(avatars.Spawn(server, &avatar{})) })
	relay := chat.Serve(server, voice.Config{})

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	every := func(d time.Duration, f func()) {
		running.Go(func() {
			for ticks := time.Tick(d); ctx.Err() == nil; <-ticks {
				f()
			}
		})
	}
	var inTicks, betweenTicks atomic.Uint64
	running.Go(func() {
		_ = server.Run(ctx, func(time.Duration) {
			inTicks.Store(relay.Stats().Forwarded - betweenTicks.Load())
			_ = server.Do(func() { betweenTicks.Store(relay.Stats().Forwarded - inTicks.Load()) })
		})
	})

	var heard [2]atomic.Int64
	var ids [2]uuid.UUID
	var games [2]*replica.Client
	for i, dial := range []func() (transport.Conn, error){
		func() (transport.Conn, error) { return udp.Dial(ctx, server.Addr().String(), udp.DialConfig{}) },
		func() (transport.Conn, error) { return ws.Dial(ctx, "ws://"+sockets.Addr().String(), ws.DialConfig{}) },
	} {
		conn, err := dial()
		require.NoError(t, err)
		games[i] = replica.NewClient(conn, schema, replica.ClientConfig{})
		require.NoError(t, games[i].Wait(ctx))
		ids[i] = games[i].ID()
	}
	values := [2]float32{0.25, 0.5}
	for i, game := range games {
		v := chat.Join(game, flat{})
		every(10*ms, func() { _ = game.Update(time.Now()) })
		every(20*ms, func() { _ = v.Speak(slices.Repeat(values[i:i+1], voice.FrameSamples)) })
		every(20*ms, func() {
			v.Play(voice.FrameSamples, func(s voice.Speaker, pcm []float32) {
				if s.Player == ids[1-i] && pcm[0] == values[1-i] && len(v.Speakers()) == 1 {
					heard[i].Add(1)
				}
			})
		})
	}
	require.Eventually(t, func() bool {
		return heard[0].Load() > 50 && heard[1].Load() > 50 && betweenTicks.Load() > inTicks.Load()
	}, time.Minute, 20*ms)
}

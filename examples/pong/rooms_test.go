package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

// room is a table that ticks on a goroutine of its own, whenever it is told the time.
type room struct {
	table
	clock chan time.Time
	done  bool // its players have had a rally, and ended equal to the server
	err   error
}

func (r *room) run(ticked *sync.WaitGroup) {
	for now := range r.clock {
		r.next = func() time.Time { return now }
		if r.game.hits == 0 || slices.Contains(r.game.board.Names[:], botName) {
			r.game.pause = 0 // only to shorten the test
			r.err = r.tick(r.game.step)
		} else {
			r.err = r.tick(func(time.Duration) {})
			r.done = r.done || errors.Join(replicatest.Diff(r.game.m, r.bots[0]), replicatest.Diff(r.game.m, r.bots[1])) == nil
		}
		ticked.Done()
	}
}

func TestFiveHundredRoomsPlayBehindOnePort(t *testing.T) {
	network := netsim.New(1)
	port := network.Socket(netsim.Conditions{})
	server, err := replica.NewRooms(schema, replica.Config{TickRate: tickRate, Seed: 1})
	require.NoError(t, err)
	defer server.Close()
	server.Serve(must(udp.NewListener(port, udp.Config{})))

	var ticked sync.WaitGroup
	rooms := make([]*room, 500)
	for i := range rooms {
		m, err := server.Open(fmt.Sprint("table ", i))
		require.NoError(t, err)
		conn := udp.Connect(network.Socket(netsim.Conditions{Latency: 20 * time.Millisecond}), port.Addr(), udp.DialConfig{})
		bots := []*replica.Client{replica.NewClient(conn, schema, replica.ClientConfig{Room: m.Name()}), m.Connect(replica.ClientConfig{})}
		for _, c := range bots {
			playAsBot(c)
		}
		rooms[i] = &room{table: table{game: newMatch(m), bots: bots}, clock: make(chan time.Time, 1)}
		go rooms[i].run(&ticked)
		defer close(rooms[i].clock)
	}

	for ticks := 0; slices.ContainsFunc(rooms, func(r *room) bool { return !r.done }); ticks++ {
		require.Less(t, ticks, 30*tickRate, "some rooms never finished")
		network.Advance(tickInterval)
		server.Receive(network.Now())
		ticked.Add(len(rooms))
		for _, r := range rooms {
			r.clock <- network.Now()
		}
		ticked.Wait()
		for _, r := range rooms {
			require.NoError(t, r.err)
		}
	}
	for _, r := range rooms {
		require.Equal(t, 2, r.game.m.Stats().Peers)
		for _, c := range r.bots {
			require.Equal(t, r.game.m.Name(), c.Room())
			require.Equal(t, 1, balls.Len(c))
			require.NotNil(t, balls.Get(c, r.game.ballID), "it sees its own room's ball")
		}
	}
}

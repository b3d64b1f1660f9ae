package cluster_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

func TestAPassAdmitsOnce(t *testing.T) {
	r := newRig(t, 2, false)
	_, b := r.apart("often", "match")
	conn, err := dial(t, b.ask("status").UDP, "key:ada")
	require.NoError(t, err)
	var redirect wire.Redirect
	conn = transport.Hook{Receive: func(_ transport.Conn, e transport.Event) bool {
		if message, err := wire.Parse(e.Data); e.Kind == transport.Message && err == nil && message.Kind == wire.KindRedirect {
			require.NoError(t, msgpack.Unmarshal(message.Body, &redirect))
		}
		return false
	}}.Conn(conn)
	c := replica.NewClient(conn, schema, replica.ClientConfig{Room: "often"})
	defer c.Close()
	require.NoError(t, c.Wait(t.Context()))
	_, err = conn.(transport.Follower).Follow(t.Context(), redirect.Addresses[0], []byte(redirect.Pass))
	require.ErrorContains(t, err, "pass for changing servers has been used")
}

func TestAnEntityMovesAloneToTheServerThatHasCapacity(t *testing.T) {
	r := newRig(t, 0, false)
	opened := make(chan *cluster.Room, 3)
	var nodes []*cluster.Node
	for range 2 {
		node, _, _, err := newNode(cluster.Config{
			NATS: cluster.NATS{URL: r.nats.URL()}, MaxRooms: 1,
			Open: func(_ context.Context, room *cluster.Room) (func(time.Duration), error) {
				opened <- room
				return nil, nil
			},
		})
		require.NoError(t, err)
		ended := make(chan error)
		go func() { ended <- runToTheEnd(t.Context(), node) }()
		t.Cleanup(func() { require.NoError(t, <-ended) })
		nodes = append(nodes, node)
	}
	r.until("the servers meet", func() bool { return nodes[0].Status().Servers == 2 })
	require.NoError(t, nodes[0].Open(t.Context(), "match 1"))
	from, moved := <-opened, make(chan error, 1)
	var id netid.ID
	require.NoError(t, from.Do(func() {
		id = heroes.Spawn(from.Manager, &hero{hoard: []byte("gold")})
		from.Move(id, "match 2", func(err error) { moved <- err })
	}))
	require.NoError(t, <-moved)

	to, found := <-opened, make(chan *hero, 1)
	var native netid.ID
	require.NoError(t, to.Do(func() { native = heroes.Spawn(to.Manager, &hero{}); found <- heroes.Get(to.Manager, id) }))
	require.Equal(t, &hero{hoard: []byte("gold")}, <-found)
	require.NotEqual(t, id, native)
	require.NoError(t, from.Do(func() { found <- heroes.Get(from.Manager, id) }))
	require.Nil(t, <-found)
	require.ErrorIs(t, nodes[0].Open(t.Context(), "match 3"), transport.ErrFull)
}

func TestARoomDrainedBeforeItsFirstTickKeepsItsPlayers(t *testing.T) {
	r := newRig(t, 0, false)
	var opens, joins atomic.Int32
	var drainFirst atomic.Value
	var nodes []*cluster.Node
	var address string
	for range 3 {
		ctx, drain := context.WithCancel(t.Context())
		node, udpAddr, _, err := newNode(cluster.Config{
			NATS: cluster.NATS{URL: r.nats.URL()},
			Open: func(_ context.Context, room *cluster.Room) (func(time.Duration), error) {
				switch opens.Add(1) {
				case 1:
					drainFirst.Store(drain)
					room.OnJoin(func(p *replica.Peer) { joins.Add(1); p.Own(heroes.Spawn(room.Manager, &hero{})) })
				case 2:
					drain()
					time.Sleep(200 * time.Millisecond) // for the drain to begin
				}
				return nil, nil
			},
		})
		require.NoError(t, err)
		ended := make(chan error)
		go func() { ended <- runToTheEnd(ctx, node) }()
		t.Cleanup(func() { require.NoError(t, <-ended) })
		nodes, address = append(nodes, node), udpAddr
	}
	r.until("the servers meet", func() bool {
		return !slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.Status().Servers < 3 })
	})
	p := r.enter(address, "match")
	r.until("the player has its hero", p.Synced)
	player, stays := p.ID(), 0
	id, _ := heroes.Mine(p.Client)
	p.OnRoom(func(string) { stays++ })

	drainFirst.Load().(context.CancelFunc)()
	r.until("the third server has the player", func() bool { return opens.Load() == 3 && stays > 0 && p.Synced() })
	require.Equal(t, player, p.ID())
	require.True(t, p.Owns(id))
	require.EqualValues(t, 1, joins.Load())
}

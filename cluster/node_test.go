package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/internal/pack"
	"github.com/reckon/reckon/internal/wire"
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
			require.NoError(t, pack.Unmarshal(message.Body, &redirect))
		}
		return false
	}}.Conn(conn)
	c := replica.NewClient(conn, schema, replica.ClientConfig{Room: "often"})
	defer c.Close()
	require.NoError(t, c.Wait(t.Context()))
	_, err = conn.(transport.Follower).Follow(t.Context(), redirect.Addresses[0], []byte(redirect.Pass))
	require.ErrorContains(t, err, "the pass has been used")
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
		go func() { ended <- node.Run(t.Context()) }()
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

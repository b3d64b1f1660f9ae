package cluster_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/udp"
)

// Two builds of a game. The newer has added a field, deep in a type, and one to its players' Data.
type (
	oldCart struct {
		HP    int `net:""`
		Cargo []struct{ Name string }
	}
	newCart struct {
		HP    int `net:""`
		Cargo []crate
	}
	crate struct {
		Name string
		gold int
	}
	oldAccount struct{ name string }
	newAccount struct {
		name  string
		score int
	}
)

var (
	oldBuild, newBuild, bareBuild = entity.NewSchema("carts"), entity.NewSchema("carts"), entity.NewSchema("carts")

	oldCarts = entity.Define[oldCart](oldBuild, "cart")
	newCarts = entity.Define[newCart](newBuild, "cart")
	richCart = newCart{HP: 3, Cargo: []crate{{"chest", 500}}}
)

// build is a running server of one build.
type build struct {
	*cluster.Node
	t       *testing.T
	address string
	opened  chan *cluster.Room
	drain   func() error
}

func (r *rig) run(schema *entity.Schema, config cluster.Config) *build {
	b := &build{t: r.t.(*testing.T), opened: make(chan *cluster.Room, 8)}
	config.NATS, config.Plan = r.config.NATS, plan
	config.Open = func(_ context.Context, room *cluster.Room) (func(time.Duration), error) {
		b.opened <- room
		return nil, nil
	}
	rooms, err := replica.NewRooms(schema, replica.Config{})
	require.NoError(r.t, err)
	b.Node, err = cluster.Join(r.t.Context(), rooms, config)
	require.NoError(r.t, err)
	listener, err := udp.Listen("127.0.0.1:0", udp.Config{})
	require.NoError(r.t, err)
	b.address = "udp://" + listener.Addr().String()
	require.NoError(r.t, b.Serve(listener, b.address))

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- b.Run(ctx) }()
	b.drain = sync.OnceValue(func() error { cancel(); return <-ended })
	r.t.Cleanup(func() { _ = b.drain() })
	r.until("the server starts", func() bool { return b.Status().Linked })
	return b
}

// host opens a room that is sure to be placed on this server.
func (b *build) host(name string) *cluster.Room {
	require.NoError(b.t, b.Open(b.t.Context(), name))
	require.Len(b.t, b.opened, 1)
	return <-b.opened
}

func (b *build) await(r *rig, servers int) {
	r.until("the servers meet", func() bool { return b.Status().Servers == servers })
}

func in[T any](t *testing.T, room *cluster.Room, f func() T) T {
	result := make(chan T, 1)
	require.NoError(t, room.Do(func() { result <- f() }))
	return <-result
}

func spawn(t *testing.T, room *cluster.Room, cart newCart) netid.ID {
	return in(t, room, func() netid.ID { return newCarts.Spawn(room.Manager, &cart) })
}

func requireRich(t *testing.T, room *cluster.Room, id netid.ID) {
	require.Equal(t, &richCart, in(t, room, func() *newCart { return newCarts.Get(room.Manager, id) }))
}

func TestADrainThatNoServerTakesOverFromNamesItsRoomsAndLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		other *entity.Schema
		cause string
	}{
		"alone":        {nil, "no server has capacity"},
		"a field less": {oldBuild, `"cart.gold"`},
		"a type less":  {bareBuild, `"cart", which the schema lacks`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 0, false)
			first := r.run(newBuild, cluster.Config{})
			ids := map[string]netid.ID{}
			for _, room := range []string{"seldom", "match"} {
				ids[room] = spawn(t, first.host(room), richCart)
			}
			if c.other != nil {
				other := r.run(c.other, cluster.Config{})
				first.await(r, 2)
				defer func() { require.Empty(t, other.opened) }()
			}
			err := first.drain()
			require.ErrorIs(t, err, cluster.ErrNotReopened)
			for _, part := range []string{`"seldom"`, `"match"`, c.cause} {
				require.ErrorContains(t, err, part)
			}

			next := r.run(newBuild, cluster.Config{})
			for room, id := range ids {
				requireRich(t, next.host(room), id)
			}
		})
	}
}

func TestADrainPassesOverAnOlderServerForOneThatCanHoldTheRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, false)
	first := r.run(newBuild, cluster.Config{})
	id := spawn(t, first.host("match"), richCart)
	r.run(oldBuild, cluster.Config{}) // it is asked first, having the lower number
	next := r.run(newBuild, cluster.Config{})
	first.await(r, 3)
	require.NoError(t, first.drain())
	requireRich(t, <-next.opened, id)
}

func TestAnOlderServerTakesARoomIfTheFieldItLacksIsUnusedOrToBeDiscarded(t *testing.T) {
	t.Parallel()
	for gold, discard := range map[int][]string{0: nil, 500: {"cart.gold"}} {
		r := newRig(t, 0, false)
		first := r.run(newBuild, cluster.Config{})
		id := spawn(t, first.host("match"), newCart{HP: 3, Cargo: []crate{{"chest", gold}}})
		other := r.run(oldBuild, cluster.Config{Discard: discard})
		first.await(r, 2)
		require.NoError(t, first.drain())
		room := <-other.opened
		require.Equal(t, "chest", in(t, room, func() string { return oldCarts.Get(room.Manager, id).Cargo[0].Name }))
	}
}

func TestADrainSaysThatAnEmbeddedNATSTakesTheRoomsWithIt(t *testing.T) {
	t.Parallel()
	only := rigOn(t, cluster.Config{}).run(newBuild, cluster.Config{})
	only.host("match")
	require.Regexp(t, `(?s)"match".*NATS\.Dir`, only.drain())
}

// twoRooms opens "match 1" on a server of the newer build, and "match 2" on another.
func twoRooms(t *testing.T, first cluster.Config, schema *entity.Schema, second cluster.Config) (r *rig, source *build, from *cluster.Room) {
	r = newRig(t, 0, false)
	first.MaxRooms = 1
	source = r.run(newBuild, first)
	from = source.host("match 1")
	target := r.run(schema, second)
	source.await(r, 2)
	target.host("match 2")
	return r, source, from
}

func TestAMoveToAServerThatWouldDropAFieldFailsAndLeavesAllInPlace(t *testing.T) {
	t.Parallel()
	_, _, from := twoRooms(t, cluster.Config{}, oldBuild, cluster.Config{})
	move := func(id netid.ID) error {
		moved := make(chan error, 1)
		require.NoError(t, from.Do(func() { from.Move(id, "match 2", func(err error) { moved <- err }) }))
		return <-moved
	}
	id := spawn(t, from, richCart)
	err := move(id)
	require.ErrorIs(t, err, replica.ErrSchema)
	require.ErrorContains(t, err, `"cart.gold"`)
	requireRich(t, from, id)
	require.NoError(t, move(spawn(t, from, newCart{HP: 3, Cargo: []crate{{Name: "empty"}}})))
}

// joinWithData returns the one peer of a room.
func joinWithData(t *testing.T, r *rig, b *build, room *cluster.Room, data any) *replica.Peer {
	c, err := replica.Dial(t.Context(), b.address, newBuild, replica.ClientConfig{Room: room.Name()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	r.players = append(r.players, &player{Client: c})
	return in(t, room, func() (only *replica.Peer) {
		for only = range room.Peers() {
			only.Data = data
		}
		return only
	})
}

func TestAPlayersDataIsNotDroppedByAMoveUnlessThatIsAskedFor(t *testing.T) {
	older, newer := func() any { return new(oldAccount) }, func() any { return new(newAccount) }
	for name, c := range map[string]struct {
		source, target cluster.Config
		cause          string
	}{
		"no NewData":         {cause: "Config.NewData"},
		"to be discarded":    {source: cluster.Config{Discard: []string{"Peer.Data"}}},
		"a field less":       {cluster.Config{NewData: newer}, cluster.Config{NewData: older}, `"Peer.Data.score"`},
		"a discarded field":  {cluster.Config{NewData: newer}, cluster.Config{NewData: older, Discard: []string{"Peer.Data.score"}}, ""},
		"none at the target": {cluster.Config{NewData: newer}, cluster.Config{}, "set Config.NewData"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, source, from := twoRooms(t, c.source, newBuild, c.target)
			p, moved := joinWithData(t, r, source, from, &newAccount{"ann", 7}), make(chan error, 1)
			require.NoError(t, from.Do(func() { p.Move("match 2", func(err error) { moved <- err }) }))
			if c.cause == "" {
				require.NoError(t, <-moved)
				r.until("the client follows, to a udp:// address that Serve has added the key to", func() bool { return r.players[0].Room() == "match 2" })
				return
			}
			require.ErrorContains(t, <-moved, c.cause)
			require.True(t, in(t, from, p.Connected))
		})
	}
}

func TestADrainThatCannotCarryAPlayersDataSaysSo(t *testing.T) {
	t.Parallel()
	r, source, from := twoRooms(t, cluster.Config{}, newBuild, cluster.Config{})
	joinWithData(t, r, source, from, &oldAccount{"ann"})
	err := source.drain()
	require.Regexp(t, `"match 1".*Config\.NewData`, err)
	require.NotErrorIs(t, err, cluster.ErrNotReopened)
}

package replica_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

func TestAPlayerJoinsARoomByName(t *testing.T) {
	r := newRig(t)
	Units.Spawn(r.m, &Unit{})
	lost := r.dial(cleanLink, game, replica.ClientConfig{Room: "cave"})
	r.until(func() bool { return lost.err != nil })
	require.ErrorIs(t, lost.err, replica.ErrNoRoom)

	r.rooms.HandleMissing(func(name, _ string) error {
		if name != "cave" {
			return errors.New("only caves")
		}
		Bags.Spawn(r.open(name), &Bag{})
		return nil
	})
	lost = r.dial(cleanLink, game, replica.ClientConfig{Room: "moon"})
	p := r.synced(r.dial(cleanLink, game, replica.ClientConfig{Room: "cave"}))
	require.ErrorContains(t, lost.err, "only caves")
	require.Equal(t, []any{"cave", 1, 0}, []any{p.Room(), Bags.Len(p), Units.Len(p)})
	_, err := r.rooms.Open("cave")
	require.Error(t, err)
}

func TestClosingARoomLeavesTheOthersAndFreesItsName(t *testing.T) {
	r := newRig(t)
	cave := r.open("cave")
	inside, outside := r.synced(r.dial(cleanLink, game, replica.ClientConfig{Room: "cave"})), r.join(cleanLink)
	var moved error
	r.peer(inside).Move("", func(err error) { moved = err })
	require.NoError(t, cave.Close())
	cave.Receive(r.network.Now())
	require.Error(t, moved)
	r.converge(outside)
	require.ErrorIs(t, inside.err, transport.ErrShutdown)
	require.ErrorIs(t, cave.Do(func() {}), transport.ErrShutdown)
	r.open("cave")
}

func TestAMoveTakesEntitiesAndKeepsTheConnection(t *testing.T) {
	r := newRig(t)
	cave := r.open("cave")
	stays, waits := Units.Spawn(r.m, &Unit{}), Bags.Spawn(cave, &Bag{})
	hero, pet := Units.Spawn(r.m, &Unit{Secret: 4, memory: 5}), Units.Spawn(r.m, &Unit{})
	require.NoError(t, r.m.SetParent(pet, hero))
	p, other := r.join(badLink), r.join(cleanLink)
	peer, told, watched := r.peer(p), story(Units, p), story(Units, other)
	var rooms []string
	p.OnRoom(func(name string) { rooms = append(rooms, name); require.Zero(t, Units.Len(p)) })
	peer.Data = "data"
	peer.Own(hero)

	var moved error
	peer.Move("nowhere", func(err error) { moved = err })
	r.converge(p)
	require.ErrorIs(t, moved, replica.ErrNoRoom)
	clear(told)
	peer.Move("cave", func(err error) { moved = err })
	r.until(func() bool { return p.Room() == "cave" })
	r.converge(p, other)
	require.NoError(t, moved)
	require.Equal(t, []error{replica.ErrMoved}, r.left)
	require.Equal(t, []string{"cave"}, rooms)
	require.Equal(t, map[netid.ID][]string{stays: {"out of scope"}, hero: {"out of scope", "enter"}, pet: {"out of scope", "enter"}}, told)
	require.Equal(t, []string{"out of scope"}, watched[hero])
	require.NotNil(t, Bags.Get(p, waits))
	require.Equal(t, &Unit{Secret: 4, memory: 5}, Units.Get(cave, hero))
	require.Equal(t, "data", cave.Owner(hero).Data)
	require.False(t, peer.Connected())
}

func TestTheNextRoomGetsAPeerOnlyAfterOnLeave(t *testing.T) {
	r := newRig(t)
	cave, p := r.open("cave"), r.join(cleanLink)
	r.m.OnLeave(func(peer *replica.Peer, _ error) {
		cave.Receive(r.network.Now()) // as its own goroutine might
		require.Zero(t, cave.Stats().Peers)
		peer.Data = "score"
	})
	r.peer(p).Move("cave", nil)
	r.tick()
	require.Equal(t, "score", r.peer(p).Data)
}

func TestAFunctionSentAfterAMoveFindsWhatMoved(t *testing.T) {
	r := newRig(t)
	cave, id, found := r.open("cave"), Units.Spawn(r.m, &Unit{}), false
	r.m.Move(id, "cave", func(err error) {
		require.NoError(t, errors.Join(err, cave.Do(func() { found = Units.Get(cave, id) != nil })))
	})
	r.tick()
	require.True(t, found)
	require.Nil(t, Units.Get(r.m, id))
}

func TestMovingBackAndForthUnderLossRepeatsAndLosesNothing(t *testing.T) {
	r := newRig(t)
	cave, p := r.open("cave"), r.join(badLink)
	r.peer(p).Own(Units.Spawn(r.m, &Unit{}))
	churn(r, 20)
	Bags.Spawn(cave, &Bag{Blob: noise(1, 3000)})
	applied, said := count(p.Client, r.m, cave), received(Say, p)
	for i := range 60 {
		require.NoError(t, Say.Send(r.peer(p), i))
		r.peer(p).Move([]string{"cave", ""}[i%2], nil)
		r.ticks(2 + i%6*8)
	}
	r.converge(p)
	require.Equal(t, upTo(60), *said)
	require.IsIncreasing(t, *applied)
}

func TestAnInputFromTheLastRoomIsNotAppliedAgain(t *testing.T) {
	r := newRig(t)
	cave, p := r.open("cave"), r.join(cleanLink)
	applied := count(p.Client, r.m, cave)
	r.ticks(20)
	p.up.holding = true
	r.tick()
	late := p.up.held
	p.up.held, p.up.holding = nil, false
	r.peer(p).Move("cave", nil)
	cave.OnLoaded(func(*replica.Peer) { p.up.held = late; p.up.release() })
	r.until(func() bool { return p.Room() == "cave" })
	p.asleep = true
	r.ticks(1)
	r.run(time.Second)
	p.asleep = false
	r.run(time.Second)
	require.IsIncreasing(t, *applied)
}

func TestAMoveDoesNotRefillARate(t *testing.T) {
	r := newRig(t)
	cave, p := r.open("cave"), r.join(cleanLink)
	here, there := received(Blip, r.m), received(Blip, cave)
	for range 2 {
		for i := range 10 {
			require.NoError(t, Blip.Send(p, i))
		}
		r.ticks(5)
		r.peer(p).Move("cave", func(error) {})
		r.ticks(5)
	}
	require.Len(t, slices.Concat(*here, *there), 10)
}

func TestDoRunsInOrderUpToItsLimit(t *testing.T) {
	r := newRig(t)
	var ran []int
	for i := range 1 << 16 {
		require.NoError(t, r.m.Do(func() { ran = append(ran, i) }))
	}
	require.ErrorIs(t, r.m.Do(func() {}), transport.ErrQueueFull)
	r.tick()
	require.True(t, slices.Equal(upTo(1<<16), ran))
}

func TestAConnectionThatSendsNoHelloIsClosed(t *testing.T) {
	r := newRig(t)
	mute, rude := &player{}, &player{}
	r.connect(mute, cleanLink)
	r.connect(rude, cleanLink)
	rude.forge(t, wire.Message{Kind: wire.KindEvent})
	r.run(11 * time.Second)
	require.ErrorContains(t, mute.conn.Send(nil, transport.Delivery{}), "did not ask to join")
	require.ErrorContains(t, rude.conn.Send(nil, transport.Delivery{}), "not a request to join")
}

func TestAListenerServedAfterCloseIsClosed(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.rooms.Close())
	listener := pipe.NewListener()
	conn := listener.Dial(pipe.Link{})
	r.rooms.Serve(listener)
	require.ErrorIs(t, conn.Send(nil, transport.Delivery{}), transport.ErrShutdown)
}

func TestAPeerKeepsItsIdentityAndAddressThroughAMove(t *testing.T) {
	r := newRig(t)
	socket := r.network.Socket(netsim.Conditions{})
	r.rooms.Serve(must(udp.NewListener(socket, udp.Config{Admission: transport.Admission{
		Check: func(context.Context, []byte, net.Addr) (string, error) { return "ada", nil },
	}})))
	r.open("cave")
	r.server = socket.Addr()
	p := r.join(cleanLink)
	r.peer(p).Move("cave", nil)
	r.until(func() bool { return p.Room() == "cave" })
	require.Equal(t, "ada", r.peer(p).Identity())
	require.Equal(t, p.socket.Addr().String(), r.peer(p).Addr().String())
}

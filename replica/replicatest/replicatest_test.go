package replicatest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport/netsim"
)

type Spy struct {
	Facing  entity.Quat `net:""`
	Orders  string      `net:"owner"`
	Signal  int         `net:"team"`
	Born    int         `net:"once"`
	Contact netid.ID    `net:""`
}

var Spies = entity.Define[Spy](schema, "spy")

var bad = netsim.Conditions{Latency: 40 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: .2}

func failure(f func()) (message string) {
	defer func() { message, _ = recover().(string) }()
	f()
	return ""
}

func TestConvergeNamesTheEntityAndTheField(t *testing.T) {
	w := replicatest.New(exampleT{}, schema, replica.Config{})
	ship := &Ship{Fuel: 9}
	w.Server.Tune(Ships.Spawn(w.Server, ship), entity.Dormant(true))
	w.Join(bad)
	w.Converge()
	ship.Fuel, ship.Pos.Y = 3, 2
	message := failure(w.Converge)
	require.Contains(t, message, "client 1: ship 1: Pos is [0 0] on the client and [0 2] on the server")
	require.Contains(t, message, "ship 1: Fuel is 9 on the client and 3 on the server")
}

func TestDiffFindsMissingExtraAndMisownedEntities(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	gone, given := Ships.Spawn(w.Server, &Ship{}), Ships.Spawn(w.Server, &Ship{})
	c := w.Join(bad)
	w.SetLink(c, netsim.Conditions{Loss: 1})
	w.Server.Despawn(gone)
	w.Peer(c).Own(given)
	Ships.Spawn(w.Server, &Ship{})
	w.Run(time.Second)
	err := replicatest.Diff(w.Server, c)
	require.ErrorContains(t, err, "ship 1: the client holds it")
	require.ErrorContains(t, err, "ship 2: ownership is false on the client")
	require.ErrorContains(t, err, "ship 3: the client lacks it")
	w.SetLink(c, bad)
	w.Converge()
}

func TestDiffExpectsOnlyWhatTheClientMaySee(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	hidden := Ships.Spawn(w.Server, &Ship{})
	spy := &Spy{Facing: entity.Quat{X: .5, Y: .5, Z: -.5, W: .5}, Orders: "wait", Signal: 4, Born: 1, Contact: hidden}
	id := Spies.Spawn(w.Server, spy)
	owner, friend, other := w.Join(bad), w.Join(bad), w.Join(bad)
	w.Peer(owner).Own(id)
	w.Server.SetTeam(id, "red")
	w.Peer(friend).SetTeams("red")
	w.Peer(other).See(scope.Where(func(id netid.ID) bool { return id != hidden }))
	spy.Born = 2
	w.Converge()
	require.Equal(t, 4, Spies.Get(friend, id).Signal)
	Spies.Get(other, id).Orders = "wait"
	require.ErrorContains(t, replicatest.Diff(w.Server, other), "Orders is wait on the client")
}

func TestWaitsFailInsteadOfHanging(t *testing.T) {
	w := replicatest.New(exampleT{}, schema, replica.Config{})
	require.Contains(t, failure(func() { w.Until(func() bool { return false }) }), "did not hold")
	require.Contains(t, failure(func() { w.Join(netsim.Conditions{Loss: 1}) }), "could not join: connection timed out")
	require.Contains(t, failure(w.Converge), "client 1: connection timed out")
	require.Contains(t, failure(func() { w.Until(func() bool { return false }) }), "client 1 has ended: connection timed out")
}

func TestConvergeLeavesOutClientsThatLeft(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	closed, kicked := w.Join(bad), w.Join(bad)
	closed.Close()
	w.Peer(kicked).Kick("bye")
	w.Converge()
	w.Until(func() bool { return w.Peer(closed) == nil && w.Peer(kicked) == nil })
}

func TestASeedRepeatsARun(t *testing.T) {
	run := func(seed uint64) (drawn []float64) {
		w := replicatest.New(t, schema, replica.Config{Seed: seed})
		ship := &Ship{}
		id := Ships.Spawn(w.Server, ship)
		c := w.Join(bad)
		w.Step = func(time.Duration) {
			ship.Pos.X += float64(w.Server.Tick() % 7)
			drawn = append(drawn, Ships.Get(c, id).Pos.X)
		}
		w.Run(3 * time.Second)
		require.Len(t, drawn, 90)
		return drawn
	}
	require.Equal(t, run(5), run(5))
	require.NotEqual(t, run(5), run(6))
}

func TestDiffFailsForAClientThatWasSentNothing(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	Ships.Spawn(w.Server, &Ship{})
	c := w.Server.Connect(replica.ClientConfig{Loads: true})
	w.Until(func() bool { return c.Update(time.Now()) == nil && w.Peer(c) != nil })
	require.ErrorContains(t, replicatest.Diff(w.Server, c), "has not yet received")
}

var Shout = replica.DefineEvent[any](schema, "shout")

func TestAClientThatPassesALimitFailsTheTest(t *testing.T) {
	w := replicatest.New(exampleT{}, schema, replica.Config{})
	c := w.Join(netsim.Conditions{})
	for range 300 { // A group cannot be sent an event again, so a peer whose queue is full has to go.
		require.NoError(t, Shout.Send(w.Server, make([]byte, 60_000)))
	}
	require.Regexp(t, "client 1 was disconnected.*queue is full", failure(func() { w.Run(time.Minute) }))
	require.False(t, c.Connected())
}

func TestJoinUsesTheClientConfig(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	w.ClientConfig.Delay = 400 * time.Millisecond
	require.GreaterOrEqual(t, w.Join(netsim.Conditions{}).Stats().Delay, 399*time.Millisecond)
}

func TestAClientResumesWithinTheGraceAlone(t *testing.T) {
	const timeout = 15 * time.Second
	for _, test := range []struct {
		grace, cut time.Duration
		resumes    bool
	}{
		{time.Minute, timeout + time.Second, true},
		{time.Minute, timeout + 45*time.Second, true},
		{time.Minute, 2*timeout + 70*time.Second, false},
		{0, timeout + time.Second, false},
	} {
		w := replicatest.New(t, schema, replica.Config{Grace: test.grace})
		ship, epochs := &Ship{}, 0
		id := Ships.Spawn(w.Server, ship)
		c := w.Join(bad, func(c *replica.Client) { c.OnRoom(func(string) { epochs++ }) })
		w.Peer(c).Own(id)
		w.SetLink(c, netsim.Conditions{Loss: 1})
		w.Run(test.cut)
		require.False(t, c.Connected())
		ship.Fuel = 7
		w.SetLink(c, bad)
		if !test.resumes {
			w.Run(time.Minute)
			require.False(t, c.Connected(), test)
			require.Nil(t, w.Peer(c))
			continue
		}
		w.Converge()
		require.True(t, c.Owns(id), test)
		require.Equal(t, 7, Ships.Get(c, id).Fuel)
		require.Equal(t, 2, epochs)
	}
}

func TestAPlayerWhoseProgramRestartsIsKnownByItsIdentity(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{Grace: time.Minute})
	seats := map[string]netid.ID{"north": Ships.Spawn(w.Server, &Ship{}), "south": Ships.Spawn(w.Server, &Ship{})}
	w.Server.OnJoin(func(p *replica.Peer) { p.Own(seats[p.Identity()]) })
	w.Identity = "south"
	crashed := w.Join(bad)
	w.SetLink(crashed, netsim.Conditions{Loss: 1})
	restarted := w.Join(bad)
	w.Run(2 * time.Minute)
	require.Nil(t, w.Peer(crashed))
	require.True(t, restarted.Owns(seats["south"]))
	require.False(t, restarted.Owns(seats["north"]))
}

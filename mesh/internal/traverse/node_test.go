package traverse

import (
	"context"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/pion/transport/v5/vnet"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/relay"
	"github.com/reckon/reckon/transport"
)

func TestSixteenMembersAreAllConnected(t *testing.T) {
	skipIfShort(t)
	var kinds []nat
	for i := range MaxMembers {
		kinds = append(kinds, nat(i)%natKinds)
	}
	onInternet(t, kinds, func(t *testing.T, w *internet) {
		var nodes []*Node
		for i := range kinds {
			nodes = append(nodes, w.join(i, Config{}))
		}
		introduce(t, nodes...)
		require.ErrorIs(t, nodes[0].Add(MaxMembers+1), transport.ErrFull)
		time.Sleep(2 * time.Second)
		t.Logf("%.1f signals each way for a pair", float64(len(w.sentSignals()))/(MaxMembers*(MaxMembers-1)))
		for i, a := range nodes {
			for j, b := range nodes[:i] {
				awaitPath(t, time.Millisecond, a, b, expectedPath(kinds[i], kinds[j]))
			}
		}
		for i, a := range nodes {
			l := listen(t, a)
			for _, b := range nodes[:i] {
				link := dial(t, b, a, l)
				link.carry(t, 100)
				link.client.Close(nil)
			}
		}
	})
}

func TestMembersOfOneLANConnectWithoutAnyServer(t *testing.T) {
	onInternet(t, []nat{symmetric}, func(t *testing.T, w *internet) {
		w.filter(func(c vnet.Chunk) bool {
			t.Errorf("%v left the LAN", c)
			return false
		})
		a := w.start(Config{Servers: []Server{}, Net: w.homes[0].machines[0]})
		b := w.start(Config{Servers: []Server{}, Net: w.homes[0].machines[1]})
		introduce(t, a, b)
		awaitPath(t, time.Second, a, b, Direct)
		connect(t, a, b).carry(t, 1000)
	})
}

func TestOnePathCarriesManyConnectionsEachWay(t *testing.T) {
	skipIfShort(t)
	onInternet(t, directPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		l := listen(t, b)
		links := []link{connect(t, b, a)}
		for range maxSlot {
			links = append(links, dial(t, a, b, l))
		}
		for _, link := range links {
			link.carry(t, 100)
		}
		_, _, err := a.Dial(2)
		require.ErrorIs(t, err, transport.ErrFull)
		_, err = b.Listen()
		require.ErrorContains(t, err, "listening already")

		links[2].client.Close(nil)
		time.Sleep(5 * time.Second)
		dial(t, a, b, l).carry(t, 100)
		require.NoError(t, l.Close())
		time.Sleep(time.Second)
		connect(t, a, b).carry(t, 100)
	})
}

func TestARemovedMemberIsNeitherHeardNorSentTo(t *testing.T) {
	for _, kinds := range [][]nat{directPair, relayedPair} {
		onInternet(t, kinds, func(t *testing.T, w *internet) {
			a, b := w.pair()
			link := connect(t, a, b)
			link.carry(t, 100)
			time.Sleep(2 * time.Second)
			b.Remove(1)
			received := link.client.Stats().PacketsReceived + link.server.Stats().PacketsReceived
			require.NoError(t, link.client.Send([]byte("hello"), transport.Delivery{}))
			link.client.Flush(time.Now())
			time.Sleep(5 * time.Second)
			require.LessOrEqual(t, link.client.Stats().PacketsReceived+link.server.Stats().PacketsReceived, received+1) // one may have been on its way
			require.ErrorIs(t, b.Wait(t.Context(), 1), ErrNotMember)
			require.Equal(t, None, pathOf(a, b))

			require.NoError(t, b.Add(1))
			require.NoError(t, a.Wait(t.Context(), 2))
			await(t, 5*time.Second, "the message", func() bool {
				e, _ := link.server.Receive()
				return string(e.Data) == "hello"
			})
		})
	}
}

func TestEachFailureHasAName(t *testing.T) {
	stunOnly := []Server{{URLs: []string{"stun:" + relayIP}}}
	for name, c := range map[string]struct {
		setUp func(w *internet) (a, b Config)
		want  []error
	}{
		"no signals": {func(w *internet) (a, b Config) { w.setAway(true); return }, []error{ErrNoAnswer}},
		"no relay": {func(*internet) (a, b Config) {
			return Config{Servers: stunOnly}, Config{Servers: stunOnly}
		}, []error{ErrNoPath, ErrNoRelay}},
		"the other has no relay": {func(*internet) (a, b Config) { return a, Config{Servers: stunOnly} }, []error{ErrNoPath}},
		"the other is of another game": {func(w *internet) (a, b Config) {
			return a, Config{Servers: w.relay.Load().Grant("another game", 2, relayIP)}
		}, []error{ErrNoPath}},
		"the relay is down": {func(w *internet) (a, b Config) { w.relay.Load().Close(); return }, []error{ErrRelayUnreachable}},
		"a wrong password": {func(w *internet) (a, b Config) {
			a.Servers = w.grant(1)
			a.Servers[0].Password = "wrong"
			return
		}, []error{ErrRelayRefused}},
		"an old credential": {func(w *internet) (a, b Config) {
			a.Servers = w.grant(1)
			time.Sleep(relay.CredentialLife + time.Second)
			return
		}, []error{ErrRelayRefused}},
		"the relay is full": {func(w *internet) (a, b Config) {
			w.relay.Load().Close()
			w.startRelay(relay.Config{MaxAllocations: 1})
			w.join(1, Config{Self: 3})
			time.Sleep(time.Second)
			return
		}, []error{ErrRelayFull}},
	} {
		t.Run(name, func(t *testing.T) {
			onInternet(t, relayedPair, func(t *testing.T, w *internet) {
				first, second := c.setUp(w)
				first.Self, second.Self = 1, 2
				a, b := w.join(0, first), w.join(1, second)
				introduce(t, a, b)
				start := time.Now()
				err := a.Wait(t.Context(), 2)
				require.Equal(t, waitLimit, time.Since(start))
				for _, named := range []error{ErrNoAnswer, ErrNoPath, ErrNoRelay, ErrRelayUnreachable, ErrRelayRefused, ErrRelayFull, context.DeadlineExceeded} {
					if slices.Contains(c.want, named) {
						require.ErrorIs(t, err, named)
					} else {
						require.NotErrorIs(t, err, named)
					}
				}
			})
		})
	}
}

func TestFreshCredentialsEndARefusalAtOnce(t *testing.T) {
	onInternet(t, relayedPair, func(t *testing.T, w *internet) {
		old := w.grant(1)
		time.Sleep(relay.CredentialLife + time.Second)
		a, b := w.join(0, Config{Servers: old}), w.join(1, Config{})
		introduce(t, a, b)
		time.Sleep(time.Second)
		require.NoError(t, a.SetServers(w.grant(1)))
		awaitPath(t, time.Second, a, b, Relayed)
	})
}

func TestWaitEndsWithItsContextItsMemberOrItsNode(t *testing.T) {
	onInternet(t, directPair, func(t *testing.T, w *internet) {
		a := w.join(0, Config{})
		require.NoError(t, a.Add(2))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := a.Wait(ctx, 2)
		require.ErrorIs(t, err, ErrNoAnswer)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		require.ErrorIs(t, a.HandleSignal(2, []byte(`{"version":2}`)), transport.ErrVersion)
		require.ErrorIs(t, a.Wait(t.Context(), 2), transport.ErrVersion)

		start := time.Now()
		time.AfterFunc(time.Second, func() { a.Remove(2) })
		require.ErrorIs(t, a.Wait(t.Context(), 2), ErrNotMember)
		require.NoError(t, a.Add(2))
		time.AfterFunc(time.Second, func() { a.Close() })
		require.ErrorIs(t, a.Wait(t.Context(), 2), transport.ErrClosed)
		require.Equal(t, 2*time.Second, time.Since(start))
		require.ErrorIs(t, a.Add(3), transport.ErrClosed)
	})
}

func TestABadConfigIsRefused(t *testing.T) {
	one := Server{URLs: []string{"stun:127.0.0.1"}}
	for want, config := range map[string]Config{
		"needs an ID":      {},
		"relay-only":       {Self: 1, RelayOnly: true, Servers: []Server{one}},
		"is not a URL":     {Self: 1, Servers: []Server{{URLs: []string{"http://127.0.0.1"}}}},
		"more than 4":      {Self: 1, Servers: slices.Repeat([]Server{one}, 5)},
		"more than 8 URLs": {Self: 1, Servers: []Server{{URLs: slices.Repeat(one.URLs, 9)}}},
	} {
		config.Signal = func(uint32, []byte) {}
		_, err := New(config)
		require.ErrorContains(t, err, want)
	}
}

func TestOnlyAMembersAddressNamesAMember(t *testing.T) {
	member, ok := MemberAt(addressOf(1<<32-1, 3))
	require.True(t, ok)
	require.EqualValues(t, uint32(1<<32-1), member)
	_, ok = MemberAt(netip.MustParseAddrPort("192.0.2.1:3"))
	require.False(t, ok)
}

package traverse

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/pion/transport/v5/vnet"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/relay"
	"github.com/reckon/reckon/transport"
)

var (
	directPair  = []nat{portRestricted, portRestricted}
	relayedPair = []nat{symmetric, symmetric}
)

func onlyRelay(c vnet.Chunk) bool {
	from, to := ends(c)
	return from == relayIP || to == relayIP
}

func everything(vnet.Chunk) bool { return true }

func TestADirectPathNeedsNeitherDirectoryNorRelay(t *testing.T) {
	skipIfShort(t)
	onInternet(t, directPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		awaitPath(t, 5*time.Second, a, b, Direct)
		link := connect(t, a, b)
		w.setAway(true)
		require.NoError(t, w.relay.Load().Close())
		time.Sleep(2 * relay.CredentialLife)
		link.carry(t, 100)

		w.filter(func(vnet.Chunk) bool { return false })
		time.Sleep(12 * time.Second)
		require.Equal(t, None, pathOf(a, b))
		w.filter(everything)
		awaitPath(t, 2*time.Second, a, b, Direct)
		link.carry(t, 100)
	})
}

func TestADirectPathThatFailsFallsBackToTheRelayAndReturns(t *testing.T) {
	for name, passes := range map[string]func(vnet.Chunk) bool{
		"both ways": onlyRelay,
		"one way": func(c vnet.Chunk) bool {
			from, _ := ends(c)
			return onlyRelay(c) || from == "203.0.113.1"
		},
	} {
		t.Run(name, func(t *testing.T) {
			onInternet(t, directPair, func(t *testing.T, w *internet) {
				a, b := w.pair()
				awaitPath(t, 5*time.Second, a, b, Direct)
				link := connect(t, a, b)
				time.Sleep(time.Minute)

				w.setAway(true)
				w.filter(passes)
				require.Less(t, awaitPath(t, time.Minute, a, b, Relayed), 3500*time.Millisecond)
				link.carry(t, 10_000)

				time.Sleep(2 * time.Minute) // the NATs forget, so only a new attempt can succeed
				w.setAway(false)
				w.filter(everything)
				awaitPath(t, lastPause+answerLimit, a, b, Direct)
				link.carry(t, 10_000)
			})
		})
	}
}

func TestARelayThatRestartsIsFoundAgainWithoutSignals(t *testing.T) {
	for _, down := range []time.Duration{0, 5 * time.Second} {
		onInternet(t, relayedPair, func(t *testing.T, w *internet) {
			a, b := w.pair()
			awaitPath(t, 5*time.Second, a, b, Relayed)
			link := connect(t, a, b)
			w.setAway(true)
			require.NoError(t, w.relay.Load().Close())
			time.Sleep(down)
			if down > 0 {
				_, err := a.Path(2)
				require.ErrorIs(t, err, ErrRelayUnreachable)
			}
			w.startRelay(relay.Config{})
			require.Less(t, link.carry(t, 100), 8*time.Second)
		})
	}
}

func TestAGameMovesToItsOtherRelayWhenOneStops(t *testing.T) {
	for stopped := range 2 {
		onInternet(t, relayedPair, func(t *testing.T, w *internet) {
			require.NoError(t, w.relay.Load().Close())
			config := relay.Config{Public: []string{relayIP + ":3478", relayIP + ":3479"}}
			relays := []*relay.Relay{w.startRelay(config)}
			a := w.join(0, Config{})
			config.Conn = must(w.server.ListenPacket("udp4", relayIP+":3479"))
			relays = append(relays, w.openRelay(config))
			b := w.join(1, Config{}) // with the credentials of the other replica
			introduce(t, a, b)
			awaitPath(t, 5*time.Second, a, b, Relayed)
			link := connect(t, a, b)
			time.Sleep(time.Minute)

			w.setAway(true)
			require.NoError(t, relays[stopped].Close())
			require.Less(t, link.carry(t, 100), 4*time.Second)
		})
	}
}

func TestAGameMovesToANewServerWithoutALoss(t *testing.T) {
	onInternet(t, relayedPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		awaitPath(t, 5*time.Second, a, b, Relayed)
		link := connect(t, a, b)
		old := w.relay.Load()
		w.openRelay(relay.Config{Conn: must(w.server.ListenPacket("udp4", relayIP+":3479"))})
		for _, n := range []*Node{a, b} { // each learns at its next heartbeat
			require.NoError(t, n.SetServers(w.grant(n.config.Self)))
			for range 50 {
				link.carry(t, 100)
				time.Sleep(100 * time.Millisecond)
			}
		}
		time.Sleep(lingerLimit)
		require.NoError(t, a.SetServers(w.grant(1)))
		require.Len(t, must(a.allocations()), 1)
		time.Sleep(time.Second)
		require.NoError(t, old.Close())
		link.carry(t, 100)
		require.Zero(t, link.client.Stats().PacketsLost+link.server.Stats().PacketsLost)
	})
}

func TestALongGameOutlivesItsCredentialsAndLosesNothing(t *testing.T) {
	skipIfShort(t)
	onInternet(t, relayedPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		awaitPath(t, 5*time.Second, a, b, Relayed)
		var allocations atomic.Int32
		w.filter(func(c vnet.Chunk) bool {
			const allocated = "\x01\x03"
			if string(c.UserData()[:2]) == allocated {
				allocations.Add(1)
			}
			return true
		})
		link := connect(t, a, b)
		for range 50 { // past the relay's limit on the life of an allocation
			time.Sleep(3 * time.Minute)
			require.NoError(t, a.SetServers(w.grant(1)))
			require.NoError(t, b.SetServers(w.grant(2)))
			link.carry(t, 100)
		}
		require.EqualValues(t, 4, allocations.Load())
		require.Zero(t, link.client.Stats().PacketsLost+link.server.Stats().PacketsLost)
	})
}

func TestARelayedPathOutlivesItsCredentialsWhileNoNewOnesCome(t *testing.T) {
	skipIfShort(t)
	onInternet(t, relayedPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		awaitPath(t, 5*time.Second, a, b, Relayed)
		w.setAway(true)
		time.Sleep(2 * relay.CredentialLife)
		connect(t, a, b).carry(t, 100)
	})
}

func TestPathsFormThoughSignalsAreLostAndReordered(t *testing.T) {
	onInternet(t, directPair, func(t *testing.T, w *internet) {
		w.loss, w.jitter = 0.5, time.Second
		a, b := w.pair()
		awaitPath(t, 3*time.Minute, a, b, Direct)
	})
}

func TestPathsFormOnALossyNetwork(t *testing.T) {
	for want, kinds := range map[Path][]nat{Direct: directPair, Relayed: relayedPair} {
		onInternet(t, kinds, func(t *testing.T, w *internet) {
			w.filter(func(vnet.Chunk) bool {
				w.mu.Lock()
				defer w.mu.Unlock()
				return w.random.Float64() > 0.1
			})
			a, b := w.pair()
			awaitPath(t, 30*time.Second, a, b, want)
			connect(t, a, b).carry(t, 20_000)
		})
	}
}

func TestAMemberThatStartsAgainIsFoundAgain(t *testing.T) {
	for restarted := range 2 {
		onInternet(t, directPair, func(t *testing.T, w *internet) {
			var nodes [2]*Node
			nodes[0], nodes[1] = w.pair()
			awaitPath(t, 5*time.Second, nodes[0], nodes[1], Direct)
			require.NoError(t, nodes[restarted].Close())
			time.Sleep(time.Second)
			nodes[restarted] = w.join(restarted, Config{Self: uint32(restarted + 1)})
			introduce(t, nodes[:]...)
			awaitPath(t, 6*time.Second, nodes[0], nodes[1], Direct)
			connect(t, nodes[0], nodes[1]).carry(t, 100)
		})
	}
}

func TestWhatIsSentJustBeforeCloseGetsThroughTheRelay(t *testing.T) {
	onInternet(t, relayedPair, func(t *testing.T, w *internet) {
		a, b := w.pair()
		awaitPath(t, 5*time.Second, a, b, Relayed)
		l := listen(t, b)
		link := dial(t, a, b, l)
		link.carry(t, 1)
		require.NoError(t, l.Close())
		require.NoError(t, b.Close())
		await(t, time.Second, "the end", func() bool {
			e, _ := link.client.Receive()
			return e.Kind == transport.Closed
		})
	})
}

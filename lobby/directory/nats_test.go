package directory

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/lobby"
)

func startNATS(t *testing.T, config bus.Config) *bus.Bus {
	b, err := bus.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func TestDirectoriesOnOneNATSAreInterchangeable(t *testing.T) {
	b := startNATS(t, bus.Config{Token: "token"})
	_, err := Open(t.Context(), Config{Credential: secret, NATS: NATS{URL: b.URL()}})
	require.ErrorIs(t, err, nats.ErrAuthorization)

	config := Config{NATS: NATS{URL: strings.Replace(b.URL(), "://", "://token@", 1)}}
	first := start(t, config, defaultExpiry)
	early := first.hostAnywhere("early")
	second := start(t, config, defaultExpiry)
	require.Equal(t, []lobby.Server{early.Server}, second.all())

	ticket := second.ticket(early.Server)
	require.NoError(t, second.dial(early.Server, ticket))
	late := second.hostAnywhere("late")
	first.eventually(func() bool { return first.joins(late.Server) })
	require.NoError(t, early.listing.Close())
	second.eventually(func() bool { found, _ := second.list(lobby.Filter{}); return len(found) == 1 })
}

func TestTheDirectorySaysThatNATSIsAwayAndRecoversWhenItComesBackEmpty(t *testing.T) {
	b := startNATS(t, bus.Config{})
	r := start(t, Config{NATS: NATS{URL: b.URL()}}, 3*time.Second)
	g := r.hostAnywhere("attic")
	held := r.ticket(g.Server)

	require.NoError(t, b.Close())
	r.eventually(func() bool {
		_, err := r.list(lobby.Filter{})
		return err != nil && strings.Contains(err.Error(), "cannot reach its records")
	})
	require.NoError(t, r.dial(g.Server, held), "a game server needs neither NATS nor the directory to admit a player")

	startNATS(t, bus.Config{Listen: strings.TrimPrefix(b.URL(), "nats://")})
	r.eventually(func() bool { return r.joins(g.Server) })
}

func TestADeletedSigningKeyIsReplacedAndServersFollow(t *testing.T) {
	r := start(t, Config{}, 3*time.Second)
	g := r.hostAnywhere("attic")
	old, ticket := r.served.store.Load(), r.ticket(g.Server)
	require.NoError(t, old.keys.Delete(t.Context(), signingKey))
	r.eventually(func() bool {
		s := r.served.store.Load()
		return s != nil && !s.key.Equal(old.key) && r.joins(g.Server)
	})
	require.ErrorContains(t, r.dial(g.Server, ticket), "not signed")
}

func TestAReplacedBucketIsNoticed(t *testing.T) {
	b := startNATS(t, bus.Config{})
	r := start(t, Config{NATS: NATS{URL: b.URL()}}, time.Hour)
	r.beat(http.MethodPut, "lost", ":1", 1)
	require.NoError(t, b.JS.DeleteKeyValue(t.Context(), serversBucket))
	start(t, Config{NATS: NATS{URL: b.URL()}}, time.Hour).beat(http.MethodPut, "new", ":2", 1)
	r.eventually(func() bool { found, _ := r.list(lobby.Filter{}); return len(found) == 1 && found[0].Name == "new" })
}

func TestAWatchThatStallsIsStartedAfresh(t *testing.T) {
	t.Parallel()
	r := start(t, Config{}, time.Hour)
	old := r.served.store.Load()
	stream, err := r.served.bus.JS.Stream(t.Context(), "KV_reckon_lobby_servers")
	require.NoError(t, err)
	require.NoError(t, stream.DeleteConsumer(t.Context(), <-stream.ConsumerNames(t.Context()).Name()))
	record, err := os.ReadFile("testdata/server-1.json")
	require.NoError(t, err)
	_, err = old.servers.Put(t.Context(), "unheard", record)
	require.NoError(t, err)
	r.eventually(func() bool { found, _ := r.list(lobby.Filter{}); return len(found) == 1 })
	require.NotSame(t, old, r.served.store.Load())
}

func TestTheSigningKeyOfTheFirstReleaseIsFoundWhereItWasLeft(t *testing.T) {
	b := startNATS(t, bus.Config{})
	keys, err := b.JS.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "reckon_lobby_keys"})
	require.NoError(t, err)
	record, err := os.ReadFile("testdata/key-1.json")
	require.NoError(t, err)
	_, err = keys.Put(t.Context(), "tickets", record)
	require.NoError(t, err)
	r := start(t, Config{NATS: NATS{URL: b.URL()}}, defaultExpiry)
	require.Equal(t, append([]byte{3}, make([]byte, 31)...), r.served.store.Load().key.Seed())
}

func TestTheEmbeddedNATSAdmitsNobodyElse(t *testing.T) {
	_, err := nats.Connect(start(t, Config{}, defaultExpiry).served.bus.URL())
	require.ErrorIs(t, err, nats.ErrAuthorization)
}

package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/internal/bus/bustest"
	"github.com/reckon/reckon/internal/bus/subject"
)

var stream = "reckon" + subject.Escape("realm")

func TestAReplicatedNATSLosesItsLeaderAndNothingElse(t *testing.T) {
	t.Parallel()
	trio := bustest.NewTrio(t)
	r := rigOn(t, cluster.Config{NATS: cluster.NATS{URL: trio.URL(), Replicas: 3}})
	r.start(false)
	r.start(false)
	r.meet()
	a, _ := r.apart("often", "seldom")
	p := r.join(a.ask("status").UDP, "often")
	self := p.self()
	id, _ := p.hero()
	r.checkpointed(a)

	trio.StopLeader(t, stream)
	r.roomCheckpointed("often")
	r.meet()
	r.playing(p, "often")
	r.travel(p, "seldom")
	require.Equal(t, self, p.self())
	require.Equal(t, 1, r.copies(a, id, "often", "seldom"))
}

func TestAServerNeedsOnlyTheDocumentedPermissions(t *testing.T) {
	guarded := bustest.NewGuarded(t)
	nats := cluster.NATS{URL: guarded.ClientURL()}
	_, _, _, err := newNode(cluster.Config{NATS: nats})
	require.ErrorContains(t, err, "Authorization")
	nats.CredsFile = filepath.Join(t.TempDir(), "missing.creds")
	_, _, _, err = newNode(cluster.Config{NATS: nats})
	require.ErrorIs(t, err, os.ErrNotExist)

	nats.CredsFile = guarded.Credentials(t, func(user *jwt.UserClaims) {
		user.Pub.Allow.Add("reckon.>", "$JS.API.STREAM.>", "_INBOX.>")
		user.Sub.Allow.Add("reckon.>", "_INBOX.>")
	})
	r := rigOn(t, cluster.Config{NATS: nats})
	r.start(false)
	r.start(false)
	r.meet()
	a, _ := r.apart("often", "match")
	p := r.join(a.ask("status").UDP, "often")
	self := p.self()
	r.travel(p, "match")
	require.Equal(t, self, p.self())
}

func TestAServerCutOffFromNATSLosesOnlyItsCheckpointedRooms(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, false)
	direct := r.config.NATS.URL
	relay := bustest.NewRelay(t, strings.TrimPrefix(direct, "nats://"))
	r.config.NATS.URL = relay.URL()
	a := r.start(false)
	r.open("often")
	r.open("match")
	r.config.NATS.URL = direct
	b := r.start(false)
	r.meet()
	p, q := r.join(a.ask("status").UDP, "often"), r.join(a.ask("status").UDP, "match")
	self, other := p.self(), q.self()
	id, _ := p.hero()
	r.checkpointed(a)

	relay.Cut()
	defer relay.Restore()
	r.until("the other server has the room", func() bool { return slices.Contains(b.ask("status").Rooms, "often") })
	r.until("the first holds it still", func() bool { return slices.Equal(a.ask("status").OnHold, []string{"often"}) })
	r.until("the player is back", func() bool { return len(p.news) >= 2 })
	r.playing(q, "match")
	r.travel(p, "seldom")

	// What the first server wrote meanwhile arrives now, with the hero still in it.
	relay.Restore()
	r.until("it gives the room up", func() bool { s := a.ask("status"); return s.Linked && len(s.OnHold) == 0 })
	r.meet()
	r.playing(p, "seldom")
	require.Equal(t, 1, r.copies(a, id, "often", "seldom"))
	require.Equal(t, self, p.self())
	r.travel(q, "seldom")
	require.Equal(t, other, q.self())
}

func TestServersCarryOnWhenNATSHasLostItsLatestWrites(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), t.TempDir()
	r := newRigIn(t, dir, 2, false)
	a, _ := r.apart("often", "seldom")
	p := r.join(a.ask("status").UDP, "often")
	self := p.self()
	r.checkpointed(a)
	listen := strings.TrimPrefix(r.nats.URL(), "nats://")
	require.NoError(t, r.nats.Close())
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	r.startNATS(dir, listen)
	late := r.start(false)
	r.meet()
	r.roomCheckpointed("often")

	require.NoError(t, r.nats.Close())
	r.until("they miss NATS", func() bool {
		return !slices.ContainsFunc(r.servers, func(s *server) bool { return s.ask("status").Linked })
	})
	r.startNATS(backup, listen)
	r.meet()
	require.Greater(t, r.start(false).ask("status").Server, late.ask("status").Server)
	r.roomCheckpointed("often")
	r.playing(p, "often")
	r.travel(p, "seldom")
	require.Equal(t, self, p.self())
}

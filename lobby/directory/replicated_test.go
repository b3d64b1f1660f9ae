package directory

import (
	"sync"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/bus/bustest"
	"github.com/reckon/reckon/lobby"
)

func TestDirectoriesStartTogetherOnAReplicatedNATSAndOutliveItsLeader(t *testing.T) {
	t.Parallel()
	trio := bustest.NewTrio(t)
	rigs := make([]*rig, 4)
	var starting sync.WaitGroup
	for i := range rigs {
		starting.Go(func() { rigs[i] = start(t, Config{NATS: NATS{URL: trio.URL(), Replicas: 3}}, defaultExpiry) })
	}
	starting.Wait()
	require.NotContains(t, rigs, (*rig)(nil))
	g := rigs[0].hostAnywhere("attic")
	for _, r := range rigs {
		r.eventually(func() bool { return r.joins(g.Server) })
	}
	held := rigs[1].ticket(g.Server)

	trio.StopLeader(t, "KV_"+serversBucket)
	require.NoError(t, rigs[0].dial(g.Server, held))
	g.Name = "cellar"
	require.NoError(t, g.listing.Set(g.Server))
	for _, r := range rigs {
		r.eventually(func() bool {
			found, _ := r.list(lobby.Filter{})
			return len(found) == 1 && found[0].Name == "cellar" && r.joins(g.Server)
		})
	}
}

func TestADirectoryPresentsItsCredentialsFile(t *testing.T) {
	guarded := bustest.NewGuarded(t)
	r := start(t, Config{NATS: NATS{URL: guarded.ClientURL(), CredsFile: guarded.Credentials(t, func(*jwt.UserClaims) {})}}, defaultExpiry)
	require.True(t, r.joins(r.hostAnywhere("attic").Server))
}

// Package bustest starts, on loopback and for one test, the kinds of NATS that production has.
package bustest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"
)

func start(t testing.TB, options *server.Options) *server.Server {
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.StoreDir = true, t.TempDir()
	s, err := server.NewServer(options)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	require.True(t, s.ReadyForConnections(time.Minute))
	return s
}

// Trio is a NATS cluster of three servers.
type Trio []*server.Server

// NewTrio returns once the servers take connections, which is before they have a leader.
func NewTrio(t testing.TB) (trio Trio) {
	// Each server must be given a route before any has a port.
	seed := listen(t)
	for i := range 3 {
		trio = append(trio, start(t, &server.Options{
			ServerName: fmt.Sprint("nats", i),
			Cluster:    server.ClusterOpts{Name: "trio", Host: "127.0.0.1", Port: server.RANDOM_PORT},
			Routes:     []*url.URL{{Scheme: "nats", Host: seed.listener.Addr().String()}},
		}))
	}
	go seed.serve(trio[0].ClusterAddr().String())
	return trio
}

// URL lists the servers.
func (trio Trio) URL() string {
	var urls []string
	for _, s := range trio {
		urls = append(urls, s.ClientURL())
	}
	return strings.Join(urls, ",")
}

// StopLeader shuts down the server that leads a stream.
func (trio Trio) StopLeader(t testing.TB, stream string) {
	leader := -1
	require.Eventually(t, func() bool {
		leader = slices.IndexFunc(trio, func(s *server.Server) bool {
			return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
		})
		return leader >= 0
	}, time.Minute, 10*time.Millisecond)
	trio[leader].Shutdown()
}

// Guarded is a NATS that admits only the holders of a .creds file.
type Guarded struct {
	*server.Server
	account nkeys.KeyPair
}

// NewGuarded starts one with a single account for games.
func NewGuarded(t testing.TB) Guarded {
	operator, operatorID := newKey(t, nkeys.PrefixByteOperator)
	accounts := &server.MemAccResolver{}
	newAccount := func(storage int64) (nkeys.KeyPair, string) {
		key, id := newKey(t, nkeys.PrefixByteAccount)
		claims := jwt.NewAccountClaims(id)
		claims.Limits.DiskStorage, claims.Limits.MemoryStorage = storage, storage
		token, err := claims.Encode(operator)
		require.NoError(t, err)
		require.NoError(t, accounts.Store(id, token))
		return key, id
	}
	_, system := newAccount(0)
	games, _ := newAccount(jwt.NoLimit)
	return Guarded{start(t, &server.Options{
		TrustedOperators: []*jwt.OperatorClaims{jwt.NewOperatorClaims(operatorID)}, AccountResolver: accounts, SystemAccount: system,
	}), games}
}

// Credentials returns the path of a new user's file. edit may restrict the user.
func (g Guarded) Credentials(t testing.TB, edit func(*jwt.UserClaims)) string {
	key, id := newKey(t, nkeys.PrefixByteUser)
	claims := jwt.NewUserClaims(id)
	edit(claims)
	token, err := claims.Encode(g.account)
	require.NoError(t, err)
	seed, err := key.Seed()
	require.NoError(t, err)
	text, err := jwt.FormatUserConfig(token, seed)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "user.creds")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func newKey(t testing.TB, kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
	key, err := nkeys.CreatePair(kind)
	require.NoError(t, err)
	id, err := key.PublicKey()
	require.NoError(t, err)
	return key, id
}

package js_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
)

// nodeTest runs Node's test runner on the files that match a pattern.
func nodeTest(t *testing.T, pattern string, env ...string) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("skipping the JavaScript client's tests: node is not installed")
	}
	files, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	// Reading the scripts tells go test that its cached result depends on them.
	for _, folder := range []string{"test", "../../docs/vectors"} {
		require.NoError(t, os.CopyFS(t.TempDir(), os.DirFS(folder)))
	}

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	node := exec.CommandContext(ctx, "node", append([]string{"--experimental-websocket", "--test"}, files...)...)
	node.Env = append(os.Environ(), env...)
	output, err := node.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
}

func TestClientPassesItsOwnTests(t *testing.T) { nodeTest(t, "test/*.test.js") }

func TestClientPlaysAgainstAManager(t *testing.T) {
	listener, err := ws.NewListener(ws.Config{Admission: transport.Admission{Password: "sesame"}})
	require.NoError(t, err)
	var sockets sync.Map
	server := httptest.NewUnstartedServer(listener)
	server.Config.ConnState = func(c net.Conn, _ http.ConnState) { sockets.Store(c, nil) }
	server.Start()
	defer server.Close()
	cut := func() {
		for c := range sockets.Range {
			_ = c.(net.Conn).Close() // most are closed already
		}
	}

	rooms, err := replica.NewRooms(game, replica.Config{Grace: time.Minute, Seed: 1<<64 - 3})
	require.NoError(t, err)
	rooms.Serve(listener)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	start := func(run func(context.Context) error) {
		running.Go(func() {
			if err := run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	rooms.HandleMissing(func(name, _ string) error {
		if name == "nowhere" {
			return nil
		}
		m, err := rooms.Open(name)
		if err == nil {
			start((&room{Manager: m, cut: cut}).run)
		}
		return err
	})
	start(rooms.Run)

	nodeTest(t, "test/e2e/*.test.js", "RECKON_URL="+server.URL)
}

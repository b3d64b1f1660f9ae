package cluster_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheJavaScriptClientFollowsRedirectsMovesAndARecovery(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("node is not installed")
	}
	t.Parallel()
	r := newRig(t, 2, true)
	a, b := r.apart("often", "seldom")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	node := exec.CommandContext(ctx, "node", "--experimental-websocket", "testdata/follow.mjs", b.ask("status").WS+"/")
	node.Stderr = t.Output()
	out, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	if bufio.NewScanner(out).Scan() {
		require.NoError(t, a.process.Kill())
	}
	require.NoError(t, node.Wait())
}

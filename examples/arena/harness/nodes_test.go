package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/browser"
)

// built returns a command line of the real program, which -nodes starts again for each server.
func built(t *testing.T, line string) *exec.Cmd {
	if testing.Short() {
		t.Skip("it builds the arena and starts processes")
	}
	program := filepath.Join(t.TempDir(), "arena.exe")
	out, err := exec.Command("go", "build", "-o", program, "..").CombinedOutput()
	require.NoError(t, err, "%s", out)
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(line)...)
	cmd.Stderr = t.Output()
	return cmd
}

func TestShipsCrossBetweenServersAndNoneIsLost(t *testing.T) {
	out, err := built(t, "-nodes 2 -bots 30 -npcs 50 -duration 2s -json").Output()
	require.NoError(t, err)
	var r map[string]float64
	require.NoError(t, json.Unmarshal(out, &r))
	require.Positive(t, r["handoffs"])
	require.Positive(t, r["compared"])
	require.Zero(t, r["lost"]+r["duplicated"]+r["mismatches"])
	require.Positive(t, min(r["events_up"], r["events_down"]))
	require.Zero(t, r["events_lost"]+r["events_repeated"]+r["events_out_of_order"])
}

func TestNoEventIsLostWhenTheLeaderOfNATSIsKilled(t *testing.T) {
	t.Parallel()
	out, err := built(t, "-nodes 2 -bots 10 -npcs 20 -duration 8s -kill-leader 1s -json").Output()
	require.NoError(t, err)
	var r map[string]float64
	require.NoError(t, json.Unmarshal(out, &r))
	require.Positive(t, min(r["events_up"], r["events_down"]))
	require.Zero(t, r["events_lost"]+r["events_repeated"]+r["events_out_of_order"]+r["lost"])
}

func TestABrowserFliesThroughAGateAndNamesItsServer(t *testing.T) {
	cmd, urls := built(t, "-nodes 2 -bots 0 -npcs 10 -duration 2m"), make(urlCatcher, 1)
	cmd.Stderr, cmd.WaitDelay = urls, time.Minute
	cmd.Cancel = func() error { return nil } // the page has to close first
	require.NoError(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait(); close(urls) }()
	t.Cleanup(func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill() // its servers end with their standard input
		}
		t.Log("the arena ended:", <-ended)
	})
	page := browser.Open(t, <-urls)
	browser.Eval[bool](page, "import('/main.js').then((main) => Boolean(Object.assign(window, main)))")
	page.Until("game.client.synced && game.ships.mine")
	page.Do(hold("d", input.DispatchKeyEventType("keyDown")))
	page.Until(`game.client.room === "level 2" && new URL(game.client.server).host !== location.host &&
		document.getElementById("whereabouts").textContent.includes("level 2, on server " + new URL(game.client.server).host)`)
}

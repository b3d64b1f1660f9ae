package main

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShipsCrossBetweenServersAndNoneIsLost(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the arena and starts processes")
	}
	cmd := exec.CommandContext(t.Context(), "go", "run", ".", "-nodes", "2", "-bots", "30", "-npcs", "50", "-duration", "2s", "-json")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	var r map[string]float64
	require.NoError(t, json.Unmarshal(out, &r))
	require.Positive(t, r["handoffs"])
	require.Positive(t, r["compared"])
	require.Zero(t, r["lost"]+r["duplicated"]+r["mismatches"])
}

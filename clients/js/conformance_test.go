package js_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/conformance"
)

func TestClientConforms(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("skipping the JavaScript client's conformance: node is not installed")
	}
	// Reading the scripts tells go test that its cached result depends on them. Those of src are embedded.
	require.NoError(t, os.CopyFS(t.TempDir(), os.DirFS("test/conformance")))
	// In so short a run, inlining takes more time than it saves.
	conformance.Run(t, "node", "--no-turbo-inlining", "test/conformance/runner.js")
}

package opus_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// "go mod tidy" adds a requirement of one commit of Reckon. A game then gets this module only while that exists.
func TestTheModulePinsNoVersionOfReckon(t *testing.T) {
	mod, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	require.NotContains(t, string(mod), "/reckon v")
}

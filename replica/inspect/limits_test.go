package inspect_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica/inspect"
)

func TestACommandMayHave64KiB(t *testing.T) {
	g := newGame(t, inspect.Config{})
	post := func(size int) (*http.Response, string) {
		const help = `{"line":"help"}`
		return request(t, http.MethodPost, g.url+"command", []byte(strings.Repeat(" ", size-len(help))+help), authorized...)
	}
	response, _ := post(64 << 10)
	require.Equal(t, http.StatusOK, response.StatusCode)
	response, text := post(64<<10 + 1)
	require.Equal(t, http.StatusBadRequest, response.StatusCode)
	require.Contains(t, text, "too large")
}

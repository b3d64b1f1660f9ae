package directory

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby/internal/wire"
)

func TestARequestMayReachEachLimitAndNotPassIt(t *testing.T) {
	r := start(t, Config{Identify: func(_ context.Context, token string) (string, error) {
		return strings.TrimLeft(token, "-"), nil
	}}, defaultExpiry)
	g := r.hostAnywhere("a")
	wanted := `{"addr":"` + g.Addr + `","key":"` + g.Key.String() + `"}`
	ticket := func(body, token string) *httptest.ResponseRecorder {
		return r.request("POST", wire.TicketsPath, body, "Authorization", "Bearer "+token)
	}
	for _, c := range []struct {
		most   int
		ask    func(n int) *httptest.ResponseRecorder
		status int
		says   string
	}{
		{8192, func(n int) *httptest.ResponseRecorder { return ticket(wanted+strings.Repeat(" ", n-len(wanted)), "") },
			http.StatusRequestEntityTooLarge, "the body has more than 8192 bytes"},
		{8192, func(n int) *httptest.ResponseRecorder { return ticket(wanted, strings.Repeat("-", n)) },
			http.StatusBadRequest, "the token has 8193 bytes, and the limit is 8192"},
		{256, func(n int) *httptest.ResponseRecorder { return ticket(wanted, strings.Repeat("a", n)) },
			http.StatusInternalServerError, "identity has 257 bytes, and the limit is 256"},
		{4096, func(n int) *httptest.ResponseRecorder {
			return r.request("GET", wire.ServersPath+"?"+strings.Repeat("&", n), "")
		}, http.StatusBadRequest, "the query has 4097 bytes, and the limit is 4096"},
	} {
		require.Equal(t, http.StatusOK, c.ask(c.most).Code, c.says)
		refused := c.ask(c.most + 1)
		require.Equal(t, c.status, refused.Code, c.says)
		require.Contains(t, refused.Body.String(), c.says)
	}

	now := time.Now()
	for name, allow := range map[string]func() bool{
		"an address": func() bool { return r.served.clients.AllowAddr(now, netip.MustParseAddr("192.0.2.9")) },
		"a server":   func() bool { return r.served.servers.Allow(now, "another") },
	} {
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{time.Hour, 100}, {time.Second, 20}} {
			allowed := 0
			for now = now.Add(step.wait); allow(); {
				allowed++
			}
			require.Equal(t, step.want, allowed, name)
		}
	}

	_, err := Open(t.Context(), Config{Credential: secret[:15]})
	require.ErrorContains(t, err, "at least 16")
}

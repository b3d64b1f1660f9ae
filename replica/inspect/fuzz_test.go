package inspect_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
)

// FuzzRequests sends a console line or the query of a view, with the token. The Inspector must
// answer with JSON, and the world must go on.
func FuzzRequests(f *testing.F) {
	paths := []string{"command", "overview", "map", "entities", "entity", "log", "ban-preview"}
	for _, line := range []string{
		"help", "rooms", "types", "clients", "show 1", "why CLIENT 2", "rate ship 5", "tolerance 1 0.5", "priority rock 2", "reset 1",
		"budget all 9000", "budget CLIENT 2.5kB/s", "rate 1 default", `kick CLIENT "be nice"`, "ban 192.0.2.0/24 7d spam", "ban CLIENT 90m", "unban 192.0.2.1", "bans",
	} {
		f.Add(byte(0), line)
	}
	for path := 1; path < len(paths); path++ {
		f.Add(byte(path), "room=&id=1&type=0&from=0&order=HP&search=1&peer=CLIENT&target=192.0.2.1")
	}
	f.Fuzz(func(t *testing.T, path byte, text string) {
		synctest.Test(t, func(t *testing.T) {
			m, err := replica.NewManager(schema, replica.Config{Logger: slog.New(slog.DiscardHandler), Workers: 1})
			require.NoError(t, err)
			defer m.Close()
			ship := &Ship{HP: 100}
			Ships.Spawn(m, ship)
			Rocks.Spawn(m, &Rock{Ore: []string{"tin"}})
			c := m.Connect(replica.ClientConfig{})
			tick := func() {
				synctest.Wait()
				m.Receive(time.Now())
				ship.Pos.X++
				m.Send(time.Now())
				time.Sleep(dt)
				if err := c.Update(time.Now()); err != nil {
					require.ErrorIs(t, err, transport.ErrKicked)
				}
			}
			tick()

			text = strings.ReplaceAll(text[:min(len(text), 1000)], "CLIENT", c.ID().String())
			request, w := httptest.NewRequest(http.MethodGet, "/"+paths[int(path)%len(paths)], nil), httptest.NewRecorder()
			request.URL.RawQuery = text
			if request.URL.Path == "/command" {
				body, err := json.Marshal(map[string]string{"line": text})
				require.NoError(t, err)
				request = httptest.NewRequest(http.MethodPost, "/command", strings.NewReader(string(body)))
			}
			request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
			answered := make(chan bool, 1)
			go func() {
				inspect.New(m, inspect.Config{Token: token, Bans: new(transport.Bans)}).ServeHTTP(w, request)
				answered <- true
			}()
			for len(answered) == 0 {
				tick()
			}
			<-answered
			for range 3 {
				tick()
			}

			var answer struct{ Error string }
			require.Equal(t, http.StatusOK, w.Code, w.Body.String())
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &answer))
			require.False(t, strings.HasPrefix(answer.Error, "panic:") || strings.HasPrefix(answer.Error, "json:"), answer.Error)
		})
	})
}

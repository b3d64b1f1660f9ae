package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/webtransport"
	"github.com/reckon/reckon/transport/ws"
)

// served starts the server of a command line, without its bots.
func served(t *testing.T, line string) *server {
	m := &match{options: flagsOf(t, line), now: time.Now}
	stop, err := m.host()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stop()) })
	return m.server
}

func updateUntil(t *testing.T, c *replica.Client, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		require.NoError(t, c.Update(time.Now()))
		require.Less(t, time.Since(start), time.Minute)
	}
}

// visit joins as a browser does.
func visit(t *testing.T, s *server) *replica.Client {
	conn, err := ws.Dial(t.Context(), strings.Replace(s.lab.Site.URL, "http", "ws", 1)+"play", ws.DialConfig{})
	require.NoError(t, err)
	c := replica.NewClient(conn, game.Schema, replica.ClientConfig{})
	t.Cleanup(func() { c.Close() })
	updateUntil(t, c, c.Synced)
	return c
}

func ask[Request any](t *testing.T, c *replica.Client, call *replica.Call[Request, bool], r Request) (answer error) {
	t.Helper()
	answered := false
	require.NoError(t, call.Send(c, r, func(_ bool, err error) { answer, answered = err, true }))
	updateUntil(t, c, func() bool { return answered })
	return answer
}

func TestSlidersAreCheckedAndThoseOfTheWholeServerNeedTheToken(t *testing.T) {
	s := served(t, "-bots 0 -npcs 10 -budget 10000")
	c, token := visit(t, s), s.lab.Token
	mine, _ := game.Ships.Mine(c)

	for want, r := range map[string]lab.TuneRequest{
		"token":            {Type: "npc", Rate: new(5.0)},
		"rate -1":          {Token: token, Type: "npc", Rate: new(-1.0)},
		"tolerance NaN":    {Token: token, Type: "npc", Tolerance: new(math.NaN())},
		"no type":          {Token: token, Type: "dragon"},
		"no ship or NPC 1": {Token: token, Entity: 1000},
	} {
		require.ErrorContains(t, ask(t, c, lab.TuneCall, r), want)
	}
	require.NoError(t, ask(t, c, lab.TuneCall, lab.TuneRequest{Token: token, Entity: mine, Rate: new(5.0)}))

	for want, r := range map[string]lab.LinkRequest{
		"latency +Inf": {Latency: math.Inf(1)}, "loss 1": {Loss: 1}, "budget -1": {Budget: -1}, "to 9500": {Budget: 20_000},
	} {
		require.ErrorContains(t, ask(t, c, lab.LinkCall, r), want)
	}
	require.NoError(t, ask(t, c, lab.LinkCall, lab.LinkRequest{Latency: 100}))
	start := time.Now()
	require.NoError(t, ask(t, c, lab.LinkCall, lab.LinkRequest{Latency: 100}))
	require.GreaterOrEqual(t, time.Since(start), 200*time.Millisecond)
}

func TestOnlyThisMachinesUserIsToldTheToken(t *testing.T) {
	s := served(t, "-bots 0 -npcs 0")
	told := func(host, forwardedFor string) string {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://"+host+"/setup", nil)
		r.Header.Set("X-Forwarded-For", forwardedFor)
		s.lab.Site.ServeHTTP(w, r)
		var answer lab.Setup
		require.NoError(t, json.NewDecoder(w.Body).Decode(&answer))
		return answer.Token
	}
	for _, host := range []string{"localhost:80", "127.0.0.1:80", "[::1]:80"} {
		require.Equal(t, s.lab.Token, told(host, ""), host)
	}
	require.Empty(t, told("rebound.example:80", ""))
	require.Empty(t, told("localhost:80", "192.0.2.1"))
	s.lab.Site.Loopback = false
	require.Empty(t, told("localhost:80", ""))
}

func TestTruePositionsNeedTheTokenAndEndWithTheShip(t *testing.T) {
	s := served(t, "-bots 0 -npcs 0")
	c := visit(t, s)
	id, me := game.Ships.Mine(c)
	get := func(token string) *http.Response {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("%struth?ship=%d", s.lab.Site.URL, id), nil)
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer "+token)
		answer, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		t.Cleanup(func() { answer.Body.Close() })
		return answer
	}
	require.Equal(t, http.StatusUnauthorized, get("guess").StatusCode)

	stream := get(s.lab.Token).Body
	var places [][]float64
	require.NoError(t, json.NewDecoder(stream).Decode(&places))
	require.Len(t, places, 1)
	require.InDeltaSlice(t, []float64{float64(id), me.Pos.X, me.Pos.Y}, places[0], check.PositionStep)
	require.NoError(t, c.Close())
	_, err := io.Copy(io.Discard, stream)
	require.NoError(t, err)
}

func TestARecordingPlaysBack(t *testing.T) {
	o := flagsOf(t, "-bots 2 -npcs 20 -duration 500ms -json")
	o.record = filepath.Join(t.TempDir(), "match.reckon")
	var out, links strings.Builder
	require.NoError(t, run(t.Context(), o, &out, &links))
	require.True(t, json.Valid([]byte(out.String())), out.String())
	require.Regexp(t, `play at http://127.0.0.1:\d+/\n.*/inspect/\?token=\w+\n`, links.String())

	p, err := record.Open(o.record, game.Schema)
	require.NoError(t, err)
	defer p.Close()
	require.True(t, p.Complete())
	mostShips, places := 0, map[game.Hull]bool{}
	for err = nil; err == nil; err = p.Update(period(o.tick)) {
		mostShips = max(mostShips, game.Ships.Len(p.Client()))
		for _, n := range game.NPCs.All(p.Client()) {
			places[n.Hull] = true
		}
	}
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, 2, mostShips)
	require.Equal(t, 20, game.NPCs.Len(p.Client()))
	require.Greater(t, len(places), 2*20, "the NPCs move")

	require.ErrorContains(t, run(t.Context(), o, io.Discard, io.Discard), "-record", "a recording is never overwritten")
}

// command runs a line in the inspector's console.
func command(t *testing.T, s *server, line string) {
	t.Helper()
	w := httptest.NewRecorder()
	r := httptest.NewRequest(http.MethodPost, "/inspect/command", strings.NewReader(fmt.Sprintf(`{"line": %q}`, line)))
	r.Header.Set("Authorization", "Bearer "+s.lab.Token)
	r.Header.Set("Content-Type", "application/json")
	s.lab.Site.ServeHTTP(w, r)
	require.Contains(t, w.Body.String(), `"result"`)
}

func TestABanInTheInspectorHoldsOnEveryTransport(t *testing.T) {
	s := served(t, "-bots 0 -npcs 0")
	url := strings.Replace(s.lab.Site.URL, "http", "ws", 1) + "play"
	dials := map[string]func() (transport.Conn, error){
		"UDP": func() (transport.Conn, error) {
			return udp.Dial(t.Context(), s.listener.Addr().String(), udp.DialConfig{})
		},
		"WebSocket":    func() (transport.Conn, error) { return ws.Dial(t.Context(), url, ws.DialConfig{}) },
		"WebTransport": func() (transport.Conn, error) { return webtransport.Dial(t.Context(), url, webtransport.DialConfig{}) },
	}
	command(t, s, "ban 127.0.0.1 1h")
	for name, dial := range dials {
		_, err := dial()
		require.ErrorIs(t, err, transport.ErrBanned, name)
	}
	command(t, s, "unban 127.0.0.1")
	for name, dial := range dials {
		conn, err := dial()
		require.NoError(t, err, name)
		c := replica.NewClient(conn, game.Schema, replica.ClientConfig{})
		updateUntil(t, c, c.Synced)
		require.NoError(t, c.Close())
	}
}

func TestOnLoopbackThePagesOfThisMachineMayJoin(t *testing.T) {
	s := served(t, "-bots 0 -npcs 0")
	for origin, admitted := range map[string]bool{
		"http://localhost:5173": true, "http://127.0.0.1:8000": true, "http://[::1]:8000": true, "http://localhost": true,
		"http://localhost.example.com": false, "https://example.com": false, "null": false,
	} {
		socket, _, err := websocket.Dial(t.Context(), s.lab.Site.URL+"play", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}})
		require.Equal(t, admitted, err == nil, "%s: %v", origin, err)
		if admitted {
			require.NoError(t, socket.CloseNow())
		}
	}
}

func TestResetUndoesAllTuningButThatOfTheFlags(t *testing.T) {
	s := served(t, "-bots 0 -npcs 3 -rate npc=20")
	c, token := visit(t, s), s.lab.Token
	mine, _ := game.Ships.Mine(c)
	rates := func() map[string]float64 {
		answer := make(chan map[string]float64)
		require.NoError(t, s.Manager.Do(func() {
			byType := map[string]float64{}
			for _, traffic := range s.Manager.Traffic() {
				for _, level := range traffic.Levels {
					byType[traffic.Type] = max(byType[traffic.Type], math.Round(level.Rate))
				}
			}
			answer <- byType
		}))
		return <-answer
	}
	require.NoError(t, s.Manager.Do(func() { // so that the drones are within the nearest tier
		for _, npc := range game.NPCs.All(s.Manager) {
			npc.Pos = game.Ships.Get(s.Manager, mine).Pos
		}
		s.Frozen = true
	}))
	updateUntil(t, c, func() bool { return rates()["npc"] == 20 && game.NPCs.Len(c) == 3 })
	initial := rates()

	require.NoError(t, ask(t, c, lab.TuneCall, lab.TuneRequest{Token: token, Type: "npc", Rate: new(2.0)}))
	for id := range game.NPCs.All(c) {
		command(t, s, fmt.Sprintf("rate %d 5", id))
	}
	updateUntil(t, c, func() bool { return rates()["npc"] == 5 })
	require.NoError(t, ask(t, c, lab.TuneCall, lab.TuneRequest{Token: token, Reset: true}))
	updateUntil(t, c, func() bool { return maps.Equal(rates(), initial) })
}

package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport"
)

func TestEveryRequestNeedsTheToken(t *testing.T) {
	g := newGame(t, inspect.Config{})
	for _, name := range []string{"", "index.html", "app.js", "overview", "map", "entities", "entity", "log", "metrics", "command", "missing", "?token=", "?token=wrong", "metrics?token=" + token} {
		for _, headers := range [][]string{nil, {"Authorization", "Bearer wrong"}, {"Authorization", "Bearer "}} {
			for _, method := range []string{http.MethodGet, http.MethodPost} {
				response, _ := request(t, method, g.url+name, nil, headers...)
				require.Equal(t, http.StatusUnauthorized, response.StatusCode, "%s %q %v", method, name, headers)
			}
		}
	}
	response, _ := request(t, http.MethodGet, g.url+"?token="+token, nil)
	require.Equal(t, "./", response.Header.Get("Location"))
	cookie := response.Cookies()[0]
	require.True(t, cookie.HttpOnly)
	require.False(t, cookie.Secure)
	proxied, _ := request(t, http.MethodGet, g.url+"?token="+url.QueryEscape(token), nil, "X-Forwarded-Proto", "https")
	require.True(t, proxied.Cookies()[0].Secure, "behind a proxy that has the TLS, the cookie must not go over plain HTTP either")
	response, page := request(t, http.MethodGet, g.url, nil, "Cookie", cookie.Name+"="+cookie.Value)
	require.Contains(t, page, "Reckon inspector")
	require.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
	response, _ = request(t, http.MethodGet, g.url, nil, "Cookie", cookie.Name+"=00")
	require.Equal(t, http.StatusUnauthorized, response.StatusCode)

	response, _ = request(t, http.MethodGet, serve(t, inspect.New(g.m, inspect.Config{Token: "\ufeff" + token + "\r\n"})), nil, authorized...)
	require.Equal(t, http.StatusOK, response.StatusCode, "a token may come from a file")

	one, other := inspect.New(g.m, inspect.Config{}), inspect.New(g.m, inspect.Config{})
	require.NotEqual(t, one.Token(), other.Token())
	response, _ = request(t, http.MethodGet, serve(t, one)+"?token=", nil)
	require.Equal(t, http.StatusUnauthorized, response.StatusCode)
}

func TestAnotherOriginChangesNothing(t *testing.T) {
	g := newGame(t, inspect.Config{})
	response, _ := request(t, http.MethodGet, g.url+"?token="+token, nil)
	cookie := response.Cookies()[0].Name + "=" + response.Cookies()[0].Value
	send := func(method string, headers ...string) int {
		response, _ := request(t, method, g.url+"command", []byte(`{"line":"rate ship 7"}`), append([]string{"Cookie", cookie, "Content-Type", "application/json"}, headers...)...)
		return response.StatusCode
	}
	require.Equal(t, http.StatusForbidden, send(http.MethodPost, "Sec-Fetch-Site", "cross-site"))
	require.Equal(t, http.StatusForbidden, send(http.MethodPost, "Sec-Fetch-Site", "same-site"))
	require.Equal(t, http.StatusForbidden, send(http.MethodPost, "Origin", "http://elsewhere.example"))
	require.Equal(t, http.StatusForbidden, send(http.MethodPost, "Content-Type", "text/plain"))
	require.Equal(t, http.StatusMethodNotAllowed, send(http.MethodGet))
	require.Regexp(t, `ship +0 +20 `, g.run("types"))
	require.Equal(t, http.StatusOK, send(http.MethodPost, "Sec-Fetch-Site", "same-origin"))
	require.Regexp(t, `ship +0 +7 `, g.run("types"))
}

func TestTheWhyCommandExplainsScope(t *testing.T) {
	g := newGame(t, inspect.Config{})
	client, ship := g.join("ann")
	var near, far, zoned, child, match netid.ID
	g.do(func() {
		rock := func(x float64) netid.ID { return Rocks.Spawn(g.m, &Rock{Pos: entity.Vec2{X: x}}) }
		near, far, zoned, child, match = rock(30), rock(105), rock(900), rock(1), Matches.Spawn(g.m, &Match{})
		g.m.SetZone(zoned, "base")
		require.NoError(t, g.m.SetParent(child, far))
	})
	g.until(func() bool { return Rocks.Len(g.clients["ann"]) == 2 })
	for id, want := range map[netid.ID]string{
		ship:  `^yes  In scope\n.*The client owns it$`,
		near:  `^yes  In scope\n.*\n.*yes  Around #1: it is 30 away, and exits beyond 110$`,
		far:   `^no   Not in scope\n.*\n.*no   Around #1: it is 105 away, and enters within 100\n.*it is in no zone$`,
		zoned: `(?s)^yes  In scope\n.*yes  Zones \["base"\]: it is in "base"$`,
		child: fmt.Sprintf(`^no   Not in scope\n.*goes with its ancestor #%v`, far),
		match: `^yes  In scope\n.*always visible$`,
	} {
		require.Regexp(t, want, g.run("why %s %v", client[:6], id))
	}

	g.do(func() {
		for p := range g.m.Peers() {
			p.See(scope.All(scope.Cells(ship, 100, 1), scope.Where(func(id netid.ID) bool {
				if id == zoned {
					t.Error("the game is asked about what the cells do not pick")
				}
				return id != near
			})))
		}
	})
	g.until(func() bool { return Rocks.Get(g.clients["ann"], near) == nil })
	require.Contains(t, g.run("why ann %v", near), "no   Where: the game's function returns false")
	require.Contains(t, g.run("why ann #%v", zoned), "it is 9 cells away, and the reach is 1")
}

func TestCommandsChangeTheWorldOrSayWhyNot(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bans.txt")
	g := newGame(t, inspect.Config{BanFile: file})
	_, ship := g.join("ann lee")
	g.join("bob")
	require.Equal(t, "ship: rate 20, tolerance 0.5, priority 1", g.run("  TOLERANCE Ship 0.5\r"))
	require.Equal(t, "ship #1: rate 20, tolerance 0.5, priority 3", g.run("priority %v 3", ship))
	require.Equal(t, "ship #1: rate 20, tolerance 0.5, priority 1", g.run("reset #%v", ship))
	require.Equal(t, "ship: rate 20, tolerance 0.5, priority 1, max tolerance 2", g.run("maxtolerance ship 2"))
	require.Equal(t, "ship #1: rate 20, tolerance 0.5, priority 1", g.run("maxtolerance %v auto", ship))
	require.Equal(t, "ship: rate 20, tolerance 0.5, priority 1", g.run("maxtolerance ship default"))
	g.run("priority %v 3", ship)
	g.run("rate %v 5", ship)
	require.Equal(t, "ship #1: rate 20, tolerance 0.5, priority 3", g.run("rate %v Default", ship))
	require.Regexp(t, `Name +"ann lee"`, g.run("show %v", ship))
	require.Equal(t, "set the budget of 2 clients to 1000 bytes a second", g.run("budget all 1k"))
	g.run(`budget "ann lee" 4000`)
	require.Regexp(t, `4000 +[\d.]+ +"ann lee"\n.* 1000 +[\d.]+ +"bob"`, g.run("clients"))

	for line, cause := range map[string]string{
		"fly": "no command", "rate ship": "usage: rate", "rate ship NaN": "give a number", "rate ship Inf": "give a number",
		"maxtolerance ship -1": "at least 0",
		"priority ship 0":      "at least 0.001", "rate boat 1": "neither a type", "show 0": "no such entity", "budget bob -1": "at least 1000",
		"rate ship 2,5": "without a comma", "rate ship 2 5": "cannot take 3 arguments", "budget all 2000 k": "usage: budget", "ban 192.0.2 1d": "an address such as",
		"kick nobody": "no client", `kick ""`: "no client", `kick "ann`: "not closed", "ban bob soon": "give a time", "unban 192.0.2.1": "192.0.2.1",
	} {
		_, problem := command(t, g.url, "", line)
		require.Contains(t, problem, cause, line)
	}

	g.run(`kick "ann lee" too good`)
	g.run("ban bob forever") // the simulated network's clock is not today's
	g.run("ban 192.0.2.0/24 2d cheating")
	g.until(func() bool { return g.ended["ann lee"] != nil && g.ended["bob"] != nil })
	g.do(func() {
		require.ErrorIs(t, g.ended["ann lee"], transport.ErrKicked)
		require.ErrorContains(t, g.ended["ann lee"], "too good")
		require.ErrorIs(t, g.ended["bob"], transport.ErrBanned)
	})
	var saved transport.Bans
	require.NoError(t, saved.Load(file))
	ban := saved.List(time.Now())[1]
	require.WithinDuration(t, time.Now().Add(48*time.Hour), ban.Until, time.Hour)
	require.Contains(t, g.run("bans"), "cheating")
	g.run("unban %v", ban.Prefix)
	require.NotContains(t, g.run("bans"), "cheating")
	require.Contains(t, strings.Join(get[struct{ Lines []string }](t, g.url+"log").Lines, "\n"), `command="ban bob forever"`)
}

func TestAGamesCommandRunsOnTheTickAndCannotEndIt(t *testing.T) {
	g := newGame(t, inspect.Config{})
	g.in.Command("spawn [ORE...]", "add a rock", func(m *replica.Manager, args []string) (string, error) {
		return Rocks.Spawn(m, &Rock{Ore: []string{args[0]}}).String(), nil
	})
	g.in.Command("fail", "", func(*replica.Manager, []string) (string, error) { return "", errors.New("as asked") })
	require.Panics(t, func() { g.in.Command("Kick WHOM", "", nil) })
	require.Regexp(t, `spawn \[ORE...\] +add a rock`, g.run("help"))
	for line, cause := range map[string]string{"spawn": "panic: runtime error", "fail": "as asked"} {
		_, problem := command(t, g.url, "", line)
		require.Contains(t, problem, cause)
	}
	require.Contains(t, g.run("show %s", g.run(`spawn "fool's gold"`)), `["fool's gold"]`)
}

func TestJobsDoNotPileUpInAWorldThatDoesNotTick(t *testing.T) {
	m, err := replica.NewManager(schema, replica.Config{})
	require.NoError(t, err)
	defer m.Close()
	in := inspect.New(m, inspect.Config{Token: token})
	in.Command("late", "", func(*replica.Manager, []string) (string, error) {
		t.Error("a command ran after its request gave up")
		return "", nil
	})
	for range 20 {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Millisecond)
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/command", strings.NewReader(`{"line":"late"}`))
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		w := httptest.NewRecorder()
		in.ServeHTTP(w, r)
		cancel()
		require.Contains(t, w.Body.String(), "deadline")
	}
	room := 0
	for m.Do(func() {}) == nil {
		room++
	}
	require.GreaterOrEqual(t, room, 1<<16-4)
	m.Receive(time.Now())
}

func TestALargeWorldIsSampledAndPaged(t *testing.T) {
	g := newGame(t, inspect.Config{})
	g.do(func() {
		for i := range 30000 {
			Rocks.Spawn(g.m, &Rock{Pos: entity.Vec2{X: float64(i)}})
			if i%400 == 0 {
				Matches.Spawn(g.m, &Match{Seed: 1<<64 - 1})
			}
		}
	})
	g.do(func() {})
	dots := get[struct {
		Stride int
		IDs    []int
	}](t, g.url+"map")
	require.Equal(t, 2, dots.Stride)
	require.InDelta(t, 15000, len(dots.IDs), 75)

	seen := map[int]bool{}
	for from, first := 0, true; first || from != 0; first = false {
		page := get[struct {
			Next int
			Rows []struct {
				ID     int
				Values []string
			}
		}](t, fmt.Sprintf("%sentities?type=3&from=%d", g.url, from))
		for _, row := range page.Rows {
			seen[row.ID] = true
			require.Equal(t, []string{"0", "18446744073709551615"}, row.Values)
		}
		from = page.Next
	}
	require.Len(t, seen, 75)
}

func TestManyWatchersMeasureABusyWorld(t *testing.T) {
	g := newGame(t, inspect.Config{})
	client, ship := g.join("ann")
	g.bustle(4, 100, 20)
	var watchers sync.WaitGroup
	for _, view := range []string{"overview?order=rtt", "map?", "entities?type=1", "entity?id=" + ship.String(), "metrics?traffic", "log?"} {
		watchers.Go(func() {
			for range 15 {
				if response, text := request(t, http.MethodGet, g.url+view+"&peer="+client, nil, authorized...); response.StatusCode != http.StatusOK || strings.HasPrefix(text, `{"error"`) {
					t.Error(view, text)
				}
			}
		})
	}
	watchers.Wait()
	eventually(t, func() bool {
		o := get[struct {
			Types []struct {
				Bytes  float64
				Fields []struct{ Bytes float64 }
				Error  *struct{}
			}
			Peers   []struct{ RTT float64 }
			History []struct{ Tick, Sent float64 }
		}](t, g.url+"overview?search=ANN")
		if len(o.History) == 0 || len(o.Peers) != 1 {
			return false
		}
		last, drones := o.History[len(o.History)-1], o.Types[1]
		return last.Tick > 0 && last.Sent > drones.Bytes && drones.Bytes > drones.Fields[0].Bytes && drones.Fields[0].Bytes > 0 && o.Peers[0].RTT >= 40 &&
			drones.Error != nil
	})
	_, text := request(t, http.MethodGet, g.url+"metrics", nil, authorized...)
	for _, line := range []string{`entities\{type="drone"\} 100`, `sent_bytes_total [1-9]`, `state_bytes_total\{type="drone"\} [1-9]`, `tick_seconds_count [1-9]`, `rtt_max_seconds 0\.`,
		`state_updates_total\{type="drone"\} [1-9]`, `coarser_ratio\{type="drone"\} `, `drawn_error_p99\{type="drone"\} 0\.`, `pressure_max `,
	} {
		require.Regexp(t, "\nreckon_"+line, text)
	}
}

func TestRoomsComeAndGoAndNoMetricHasTheirNames(t *testing.T) {
	rooms, err := replica.NewRooms(schema, replica.Config{TickRate: 200})
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() { rooms.Close(); running.Wait() })
	url := serve(t, inspect.NewForRooms(rooms, inspect.Config{Token: token}))
	_, problem := command(t, url, "", "types")
	require.Contains(t, problem, "no such room")
	for i, name := range []string{"cave", "moon"} {
		m, err := rooms.Open(name)
		require.NoError(t, err)
		for range i + 1 {
			Rocks.Spawn(m, &Rock{})
		}
		running.Go(func() { _ = m.Run(context.Background(), nil) }) // it ends with Close
	}
	output, _ := command(t, url, "moon", "types")
	require.Regexp(t, `rock +2`, output)
	_, problem = command(t, url, "", "ban 192.0.2.1 1d")
	require.Contains(t, problem, "no ban list")

	_, text := request(t, http.MethodGet, url+"metrics", nil, authorized...)
	require.Contains(t, text, `reckon_entities{type="rock"} 3`)
	for _, label := range regexp.MustCompile(`(?m)^reckon_\w+\{(\w+)=`).FindAllStringSubmatch(text, -1) {
		require.Contains(t, []string{"type", "le"}, label[1])
	}
	require.NoError(t, rooms.Get("cave").Close())
	require.Equal(t, []string{"moon"}, get[struct{ Rooms []string }](t, url+"overview").Rooms)
	_, text = request(t, http.MethodGet, url+"metrics", nil, authorized...)
	require.Contains(t, text, `reckon_entities{type="rock"} 2`)
}

func TestTheLogKeepsItsLastLines(t *testing.T) {
	g := newGame(t, inspect.Config{})
	for i := range 1500 {
		fmt.Fprintf(&g.log, "line %d\r\n", i)
	}
	fmt.Fprint(&g.log, "in ")
	fmt.Fprint(&g.log, "pieces\n", strings.Repeat("x", 1e5), "\nunfinished")
	type page struct {
		Lines []string
		Next  int
	}
	all := get[page](t, g.url+"log")
	require.Len(t, all.Lines, 1000)
	require.Equal(t, page{[]string{"line 1499", "in pieces", strings.Repeat("x", 4096)}, 1502}, get[page](t, g.url+"log?from=1499"))
}

func TestAGameWithoutTheInspectorLinksNoneOfIt(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "..", "../record").Output()
	require.NoError(t, err)
	require.Contains(t, string(output), "reckon/replica\n")
	require.NotRegexp(t, "prometheus|chromedp|inspect", string(output))
}

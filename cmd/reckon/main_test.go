package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

type ship struct {
	Pos  entity.Vec3 `net:"position,step=0.01,up=y"`
	HP   uint8       `net:"max=100"`
	Name string      `net:"maxlen=32"`
}

var (
	schema = entity.NewSchema("space")
	ships  = entity.Define[ship](schema, "ship")
	chat   = replica.DefineEvent[map[string]string](schema, "chat", replica.Compressed())
)

const (
	sly     = "\x1b[2J\u009b\u202eann"
	fixture = "../../replica/record/testdata/space-v1.rec"
)

func reckon(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(context.Background(), &env{args: args, stdin: strings.NewReader(stdin), stdout: &out, stderr: &errs, getenv: func(string) string { return "" }})
	return status, out.String(), errs.String()
}

type server struct {
	m            *replica.Manager
	udp, ws, key string
	inspector    string
}

// serve has a room "moon" behind the password "sesame", which gives each player a ship.
func serve(t *testing.T) server {
	rooms, err := replica.NewRooms(schema, replica.Config{})
	require.NoError(t, err)
	m, err := rooms.Open("moon")
	require.NoError(t, err)
	m.OnJoin(func(p *replica.Peer) {
		p.Own(ships.Spawn(m, &ship{Pos: entity.Vec3{X: 1.1, Y: 2, Z: 3}, HP: 100, Name: sly}))
	})
	admission := transport.Admission{Password: "sesame"}
	overUDP, err := udp.Listen("127.0.0.1:0", udp.Config{Admission: admission})
	require.NoError(t, err)
	overWS, err := ws.NewListener(ws.Config{Admission: admission})
	require.NoError(t, err)
	rooms.Serve(overUDP)
	rooms.Serve(overWS)

	in := inspect.NewForRooms(rooms, inspect.Config{Token: "secret"})
	in.Command("echo", "", func(_ *replica.Manager, args []string) (string, error) { return strings.Join(args, "|"), nil })
	mux := http.NewServeMux()
	mux.Handle("/play", overWS)
	mux.Handle("/inspect/", in)
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	t.Cleanup(func() { rooms.Close() })
	// Both end with Close.
	go func() { _ = rooms.Run(context.Background()) }()
	go func() { _ = m.Run(context.Background(), nil) }()
	return server{m, overUDP.Addr().String(), "ws" + strings.TrimPrefix(web.URL, "http") + "/play", overUDP.PublicKey().String(), web.URL + "/inspect/"}
}

func parseLines(t *testing.T, text string) (lines []line) {
	for row := range strings.Lines(text) {
		lines = append(lines, line{})
		require.NoError(t, json.Unmarshal([]byte(row), &lines[len(lines)-1]), row)
	}
	return lines
}

func TestWatchPrintsAGameItDoesNotKnow(t *testing.T) {
	for _, over := range []string{"udp", "ws"} {
		t.Run(over, func(t *testing.T) {
			s, file := serve(t), filepath.Join(t.TempDir(), "seen.rec")
			args := map[string][]string{"udp": {"watch", "-key", s.key, s.udp}, "ws": {"watch", s.ws}}[over]
			args = append(args, "-room", "moon", "-password", "sesame", "-record", file)
			ctx, interrupt := context.WithTimeout(context.Background(), time.Minute)
			defer interrupt()
			output, stdout := io.Pipe()
			status := make(chan int)
			go func() {
				code := run(ctx, &env{args: args, stdout: stdout, stderr: os.Stderr, getenv: os.Getenv})
				stdout.Close()
				status <- code
			}()
			rows := bufio.NewScanner(output)
			next := func(op string) line {
				for rows.Scan() {
					require.Equal(t, printable(rows.Text()), rows.Text())
					if l := parseLines(t, rows.Text())[0]; l.Op == op {
						return l
					}
				}
				require.FailNow(t, "no line of "+op)
				return line{}
			}
			var id netid.ID
			do := func(f func(*ship)) { require.NoError(t, s.m.Do(func() { f(ships.Get(s.m, id)) })) }

			require.Equal(t, "moon", *next("room").Room)
			entered := next("enter")
			require.Equal(t, map[string]any{"Pos": []any{1.1, 2.0, 3.0}, "HP": 100.0, "Name": sly}, entered.Fields)
			require.True(t, *entered.Owned)
			next("synced")
			id = entered.ID
			do(func(v *ship) { v.HP = 7 })
			require.Equal(t, map[string]any{"HP": 7.0}, next("change").Fields)
			do(func(v *ship) { v.Pos.Y = 9; s.m.Teleport(id) })
			require.Equal(t, map[string]any{"Pos": []any{1.1, 9.0, 3.0}}, next("move").Fields)
			long := strings.Repeat("hello ", 100)
			do(func(*ship) { _ = chat.Send(s.m, map[string]string{"text": long}) }) // or next fails
			require.Equal(t, map[string]any{"text": long}, next("event").Value)
			do(func(*ship) { s.m.Despawn(id) })
			require.Equal(t, "destroyed", next("exit").Why)
			interrupt()
			require.Zero(t, <-status)

			code, replayed, complaint := reckon("", "replay", "-moves", "0", file)
			require.Zero(t, code)
			require.Empty(t, complaint)
			var ops []string
			for _, l := range parseLines(t, replayed) {
				ops = append(ops, l.Op)
			}
			require.Equal(t, []string{"room", "enter", "synced", "change", "event", "exit"}, ops)
		})
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	s := serve(t)
	for cause, args := range map[string][]string{
		"access denied":          {"watch", s.udp, "-password", "wrong"},
		"no such room":           {"watch", s.ws, "-password", "sesame", "-room", "mars"},
		"not the pinned key":     {"watch", s.udp, "-key", udp.GenerateKey().Public().String()},
		"64 hexadecimal digits":  {"watch", s.udp, "-key", "abc"},
		"refuses this token":     {"console", s.inspector + "?token=wrong", "help"},
		"check the URL":          {"console", "-token", "secret", strings.TrimSuffix(s.inspector, "inspect/"), "help"},
		"not a Reckon recording": {"replay", "main.go"},
		"past the end":           {"replay", "-from", "1h", fixture},
	} {
		status, _, complaint := reckon("", args...)
		require.Equal(t, 1, status, complaint)
		require.Contains(t, complaint, cause)
	}
	for cause, args := range map[string][]string{
		"Usage":                 {},
		"no command":            {"dance"},
		"is missing":            {"keygen"},
		"one argument too many": {"replay", "a", "b"},
		"-moves -1s is":         {"replay", "-moves", "-1s", fixture},
		"-duration -1s is":      {"watch", s.udp, "-duration", "-1s"},
		"before -from":          {"replay", "-from", "2s", "-to", "1s", fixture},
		"not defined":           {"replay", "-fast", "a"},
		"-key is for UDP":       {"watch", s.ws, "-key", s.key},
		"inspector's token":     {"console", s.inspector},
	} {
		status, _, complaint := reckon("", args...)
		require.Equal(t, 2, status, complaint)
		require.Contains(t, complaint, cause)
	}
	status, help, _ := reckon("", "help", "watch")
	require.Zero(t, status)
	require.Contains(t, help, "-password")
}

func TestConsoleRunsArgumentsOrAScript(t *testing.T) {
	s := serve(t)
	status, output, _ := reckon("", "console", s.inspector+"?token=secret#world", "-room", "moon", "echo", "two words", "-1", sly)
	require.Zero(t, status)
	require.Equal(t, "two words|-1|\ufffd[2J\ufffd\ufffdann\n", output)

	for _, lineEnd := range []string{"\r\n", "\r"} {
		script := strings.ReplaceAll("\ufeff# slower\n\nRate ship 5\nfly\necho unreached\n", "\n", lineEnd)
		status, output, complaint := reckon(script, "console", "-token", "secret", strings.TrimSuffix(strings.TrimPrefix(s.inspector, "http://"), "/"))
		require.Equal(t, 1, status)
		require.Equal(t, "ship: rate 5, tolerance 0, priority 1\n", output)
		require.Contains(t, complaint, `line 4: there is no command "fly"`)
	}
}

func TestKeygenNeverOverwrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.key")
	_, public, _ := reckon("", "keygen", path)
	key, err := udp.LoadKey(path)
	require.NoError(t, err)
	require.Equal(t, key.Public().String()+"\n", public)
	status, _, _ := reckon("", "keygen", path)
	require.Equal(t, 1, status)
	_, again, _ := reckon("", "keygen", path, "-public")
	require.Equal(t, public, again)
}

func TestReplayPrintsAPartOrACutFile(t *testing.T) {
	_, output, _ := reckon("", "replay", "-from", "2.5s", "-to", "3.5s", fixture)
	lines := parseLines(t, output)
	require.Equal(t, 2.5, lines[0].Time)
	require.LessOrEqual(t, lines[len(lines)-1].Time, 3.5)
	require.Equal(t, 80.0, lines[1].Fields["HP"])
	require.True(t, slices.ContainsFunc(lines, func(l line) bool { return l.Name == "chime" && l.Value == 90.0 && l.Tick == 90 }))

	whole, err := os.ReadFile(fixture)
	require.NoError(t, err)
	cut := filepath.Join(t.TempDir(), "cut.rec")
	require.NoError(t, os.WriteFile(cut, whole[:len(whole)/2], 0o600))
	status, output, complaint := reckon("", "replay", cut)
	require.Zero(t, status)
	require.Contains(t, output, `"op":"move"`)
	require.Contains(t, complaint, "cut short")
}

func TestWatchPinsTheKeyInAURL(t *testing.T) {
	s := serve(t)
	watch := func(key string) (status int, stderr string) {
		status, _, stderr = reckon("", "watch", "-password", "sesame", "-room", "moon", "-duration", "10ms", "udp://"+s.udp+"#"+key)
		return status, stderr
	}
	status, stderr := watch(s.key)
	require.Zero(t, status, stderr)
	_, stderr = watch(udp.GenerateKey().Public().String())
	require.Contains(t, stderr, "not the pinned key")
}

// roundTripper stands in for the network, so that no request leaves the process.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestASecretGoesToAnotherMachineUnencryptedOnlyIfThatIsAllowed(t *testing.T) {
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.New("it was sent") })
	for _, args := range [][]string{
		{"console", "-token", "secret", "game.test:8080/inspect/", "rooms"},
		{"console", "http://game.test/inspect/?token=secret", "rooms"},
		{"watch", "-password", "sesame", "ws://game.test/play"},
	} {
		status, _, stderr := reckon("", args...)
		require.Equal(t, 1, status)
		require.Contains(t, stderr, "add -allow-insecure")
		_, _, stderr = reckon("", slices.Insert(args, 1, "-allow-insecure")...)
		require.Contains(t, stderr, "it was sent")
	}
}

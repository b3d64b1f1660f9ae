package wasm

import (
	"bytes"
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/internal/test/wasm/game"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/voice"
)

// The cases share one build and one browser, so they run in order on the test's goroutine.
func TestAGoClientInABrowser(t *testing.T) {
	r := newRig(t)
	r.Tolerate("WebSocket connection to", "Mixed Content")
	for _, c := range []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"plays", plays}, {"talks", talks}, {"is refused", isRefused}, {"resumes", resumes}, {"is hidden", isHidden},
		{"meets broken servers", meetsBrokenServers}, {"is unloaded", isUnloaded}, {"is told why it ends", isToldWhyItEnds},
		{"plays alone", playsAlone},
	} {
		start := time.Now()
		c.run(t, r)
		t.Logf("%s: %v", c.name, time.Since(start).Round(time.Millisecond))
	}
}

func plays(t *testing.T, r *rig) {
	p := r.join(t, "wss"+strings.TrimPrefix(r.url, "https")+"/play")
	r.set("seen.speed = 3")
	r.Until("seen.x > 1")
	r.set("seen.speed = 0")
	waitFor(t, func() bool {
		x := onServer(t, r, p, func(s *game.Ship) float64 { return s.Pos.X })
		return x > 1 && math.Abs(x-browser.Eval[float64](r.Page, "seen.x")) < 0.01
	})
	require.Zero(t, browser.Eval[int](r.Page, "seen.corrections"))
	require.Empty(t, r.call("echo(200000)"))
	r.leave(t)
}

func talks(t *testing.T, r *rig) {
	r.join(t, "/play")
	r.set("seen.talking = true")
	joined := make(chan *replica.Client)
	require.NoError(t, r.m.Do(func() { joined <- r.m.Connect(replica.ClientConfig{}) }))
	other := receive(t, joined)
	replica.Predict(other, game.Ships, game.Speed, game.Move)
	talk := game.Voice.Join(other, game.Level{})
	var heard, answered bool
	waitFor(t, func() bool {
		require.NoError(t, other.Update(time.Now()))
		_ = talk.Speak(game.Frame(0.5)) // until the server has said that there is voice
		talk.Play(voice.FrameSamples, func(_ voice.Speaker, pcm []float32) { heard = heard || pcm[0] == 0.25 })
		answered = answered || browser.Eval[bool](r.Page, "seen.heard === 0.5")
		return heard && answered
	})
	receive(t, r.joins)
	require.NoError(t, other.Close())
	require.ErrorIs(t, receive(t, r.leaves), transport.ErrClosed)
	r.leave(t)
}

func isRefused(t *testing.T, r *rig) {
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(r.url, "https://"))
	for call, want := range map[string]string{
		`join("/play", "wrong")`:                      "^denied: ",
		`join("/blank", "")`:                          "^timeout: .*did not open.*Origins",
		`join("ws://game.test:` + port + `", "word")`: "^insecure: .*could read the credential",
		`join("ws://game.test:` + port + `", "")`:     "^insecure: .*HTTPS",
		`join("127.0.0.1:` + port + `", "")`:          "^unsupported: .*no UDP",
		`join("udp://127.0.0.1:` + port + `", "")`:    "^unsupported: .*no UDP",
		`join(location.href, "")`:                     "^other: .*not a URL such as wss://",
		`join("/play#fragment", "")`:                  "^other: .*fragment",
		`dialWithHTTPClient()`:                        "^unsupported: .*its own headers",
		`listenUDP()`:                                 "^unsupported: .*cannot listen",
		`listenWS()`:                                  "^unsupported: .*cannot listen",
	} {
		require.Regexp(t, want, r.call("%s", call), call)
	}
}

func resumes(t *testing.T, r *rig) {
	p := r.join(t, "/play")
	for socket := range r.sockets.Range {
		_ = socket.(net.Conn).Close() // most are closed already
	}
	require.NoError(t, onServer(t, r, p, func(*game.Ship) error { return game.Says.Send(p, "still there?") }))
	r.Until("seen.rooms === 2 && seen.said === 'still there?'")
	require.Equal(t, p.ID().String(), r.call("seen.id"))
	require.Empty(t, r.joins)
	r.leave(t)
}

// isHidden is harsher than a hidden tab: no timer fires at all.
func isHidden(t *testing.T, r *rig) {
	p := r.join(t, "/play")
	hurt := func(hp uint8) { onServer(t, r, p, func(s *game.Ship) bool { s.HP = hp; return true }) }
	r.set("throttled = true")
	hurt(50)
	r.Until("seen.hp === 50") // The server's packets run the game's ticker.

	r.set("seen.paused = true")
	received := func() uint64 { return onServer(t, r, p, func(*game.Ship) uint64 { return p.Stats().PacketsReceived }) }
	for hp := range uint8(20) { // Past half a second without Update, the server sends no state.
		before := received()
		hurt(hp)
		require.NoError(t, onServer(t, r, p, func(*game.Ship) error { return game.Says.Send(p, string(rune('a'+hp))) }))
		waitFor(t, func() bool { return received() > before })
	}
	r.set("throttled = seen.paused = false")
	r.Until("seen.hp === 19 && seen.said === 't'")
	require.Equal(t, 1, browser.Eval[int](r.Page, "seen.rooms"))
	r.leave(t)
}

// meetsBrokenServers dials them all at once. The client reads no event until the flood has been sent.
func meetsBrokenServers(t *testing.T, r *rig) {
	ctx := context.Background()
	welcome := append([]byte{2, 0, 12}, make([]byte, 12)...)
	message := append([]byte{8, 3, 234, 0, 1}, make([]byte, 1000)...)
	gaveUp, flooded := make(chan websocket.StatusCode, 1), make(chan bool, 1)
	readToEnd := func(c *websocket.Conn) (err error) {
		for err == nil {
			_, _, err = c.Read(ctx)
		}
		return err
	}
	cases := map[string]struct {
		serve func(*websocket.Conn)
		want  string
	}{
		"goodbye": {func(c *websocket.Conn) { _ = c.Close(websocket.StatusNormalClosure, "") }, "^closed: "},
		"reload":  {func(c *websocket.Conn) { _ = c.Close(websocket.StatusGoingAway, "") }, "^timeout: .*1001"},
		"text":    {func(c *websocket.Conn) { _ = c.Write(ctx, websocket.MessageText, []byte("hi")) }, "^protocol: .*text"},
		"long":    {func(c *websocket.Conn) { _ = c.Write(ctx, websocket.MessageBinary, make([]byte, 20000)) }, "^protocol: .*over"},
		"silent":  {func(c *websocket.Conn) { gaveUp <- websocket.CloseStatus(readToEnd(c)) }, "^timeout: "},
		"flood": {func(c *websocket.Conn) {
			packet := bytes.Repeat(message, 16)
			for range 640 { // more than a session and its browser hold
				_ = c.Write(ctx, websocket.MessageBinary, packet)
			}
			flooded <- true
		}, "^protocol: .*far more"},
	}
	r.set("ended = {}; receivedBytes = 0")
	for name, c := range cases {
		r.mux.HandleFunc("/"+name, func(w http.ResponseWriter, request *http.Request) {
			socket, err := websocket.Accept(w, request, nil)
			if err != nil {
				return // and the client reports that
			}
			_, _, _ = socket.Read(ctx)
			_ = socket.Write(ctx, websocket.MessageBinary, welcome)
			c.serve(socket)
			_ = readToEnd(socket)
			_ = socket.CloseNow()
		})
		r.set(fmt.Sprintf("ended.%[1]s = ending('/%[1]s')", name))
	}
	require.EqualValues(t, 4000, receive(t, gaveUp), "the server must not take a timeout for a goodbye")
	receive(t, flooded)
	r.Until("receivedBytes > 10e6")
	r.set("reading = true")
	for name, c := range cases {
		require.Regexp(t, c.want, r.call("ended.%s", name), name)
	}
}

func isUnloaded(t *testing.T, r *rig) {
	r.join(t, "/play")
	r.Do(chromedp.Reload())
	require.ErrorIs(t, receive(t, r.leaves), transport.ErrClosed) // and not after the grace
	r.Until("window.playAlone")
}

func isToldWhyItEnds(t *testing.T, r *rig) {
	p := r.join(t, "/play")
	require.NoError(t, onServer(t, r, p, func(*game.Ship) error {
		defer p.Kick("too fast")
		return game.Says.Send(p, "last words")
	}))
	r.Until("seen.error")
	require.Regexp(t, "^kicked: .*too fast", r.call("seen.error"))
	require.Equal(t, "last words", r.call("seen.said"))

	r.join(t, "/play")
	require.NoError(t, r.m.Close())
	r.Until("seen.error")
	require.Regexp(t, "^shutdown: ", r.call("seen.error"))
}

func playsAlone(t *testing.T, r *rig) {
	require.Empty(t, r.call("playAlone()"))
	r.Until("seen.hp === 42")
}

func TestAClientLinksNothingThatABrowserCannotUse(t *testing.T) {
	deps := goForJS(t, "list", "-deps", "./client", "../../../examples/wasm")
	require.Contains(t, deps, "transport/ws")
	require.NotRegexp(t, `net/http|crypto/tls|crypto/x509|coder/websocket|flynn/noise|transport/udp`, deps)
}

func TestTheConfigsHaveTheSameFieldsInABrowser(t *testing.T) {
	fieldsOf := func(file, typ string) (names []string) {
		parsed, err := parser.ParseFile(token.NewFileSet(), "../../../transport/ws/"+file, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(parsed) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.Name == typ {
				for _, field := range spec.Type.(*ast.StructType).Fields.List {
					names = append(names, fmt.Sprint(field.Names))
				}
			}
		}
		require.NotEmpty(t, names)
		return names
	}
	require.Equal(t, fieldsOf("dial_other.go", "DialConfig"), fieldsOf("dial_js.go", "DialConfig"))
	require.Equal(t, fieldsOf("listener.go", "Config"), fieldsOf("listener_js.go", "Config"))
}

package js_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/clients/js"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/webtransport"
)

// dualServer is the game of game_test.go, with a webtransport.Listener.
type dualServer struct {
	url    string
	checks atomic.Int32
	left   chan error
	notes  chan string
}

func startDual(t *testing.T, config webtransport.Config) *dualServer {
	s := &dualServer{left: make(chan error, 64), notes: make(chan string, 64)}
	config.Password, config.Timeout = "sesame", time.Minute
	config.Check = func(context.Context, []byte, net.Addr) (string, error) { s.checks.Add(1); return "", nil }
	listener, err := webtransport.Listen("127.0.0.1:0", config)
	require.NoError(t, err)
	rooms, err := replica.NewRooms(game, replica.Config{Grace: time.Hour})
	require.NoError(t, err)
	var newest atomic.Pointer[transport.Conn]
	rooms.Serve(transport.Hook{Receive: func(c transport.Conn, e transport.Event) bool {
		if e.Kind == transport.Connected {
			newest.Store(&c)
		}
		if e.Kind == transport.Message && strings.HasSuffix(string(e.Data), "last words") {
			s.notes <- "last words"
		}
		return false
	}}.Listener(listener))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, name := range []string{"hall", "cellar"} {
		m, err := rooms.Open(name)
		require.NoError(t, err)
		m.OnLeave(func(_ *replica.Peer, reason error) { s.left <- reason })
		r := &room{Manager: m, cut: func() { (*newest.Load()).Close(transport.ErrTimeout) }}
		running.Go(func() { assert.NoError(t, r.run(t.Context())) })
	}
	running.Go(func() { assert.NoError(t, rooms.Run(t.Context())) })
	server := httptest.NewServer(listener)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// pageScript gives the page what the subtests share. join keeps a client updated.
const pageScript = `<html><script type="module">
import { connect } from "/reckon/index.js";
window.join = async (url, options) => {
  window.client?.close();
  const client = await connect(url, { room: "hall", credential: "sesame", timeout: 60_000, ...options });
  client.onClose(clearInterval.bind(null, setInterval(() => client.update(), 16)));
  window.client = client;
  window.order = (Name, rest) => client.call("do", { Name, ...rest }, { timeout: 60_000 });
  return client.transport;
};
</script></html>`

func TestWebTransportInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pageScript) })
	mux.Handle("/reckon/", js.Handler("/reckon/"))
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	origins := []string{"127.0.0.1:*"}
	s := startDual(t, webtransport.Config{Origins: origins})

	silent, err := net.ListenPacket("udp", "127.0.0.1:0") // as a firewall that drops UDP
	require.NoError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	blocked := startDual(t, webtransport.Config{Origins: origins, PublicAddress: silent.LocalAddr().String()})
	unknownAuthority := httptest.NewTLSServer(nil)
	unknownAuthority.Close()
	untrusted := startDual(t, webtransport.Config{Origins: origins, TLS: &tls.Config{Certificates: unknownAuthority.TLS.Certificates}})
	impostor, err := webtransport.Listen("127.0.0.1:0", webtransport.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = impostor.Close() })
	wrongHash := startDual(t, webtransport.Config{Origins: origins, PublicAddress: impostor.Addr().String()})

	tab := browser.Open(t, site.URL)
	tab.Until("window.join")
	join := func(page *browser.Page, url, options string) string {
		return browser.Eval[string](page, fmt.Sprintf("join(%q, {%s}).catch((error) => error.code)", url, options))
	}
	const insist = `transport: "webtransport"`

	t.Run("is preferred, with no certificate to set up", func(t *testing.T) {
		for _, url := range []string{s.url, strings.Replace(s.url, "127.0.0.1", "localhost", 1)} {
			// On a busy machine the client may rightly lose patience.
			for deadline := time.Now().Add(time.Minute); join(tab.For(t), url, "") != "webtransport"; {
				require.True(t, time.Now().Before(deadline), "it always fell back")
			}
		}
	})

	t.Run("carries a game through a move and a resume", func(t *testing.T) {
		page := tab.For(t)
		require.Equal(t, "webtransport", join(page, s.url, insist))
		id := browser.Eval[string](page, "client.id")
		page.Until(`(window.steering ??= (client.input("steer", () => ({ X: 1 })), order("spawn ship"))) && client.type("ship").mine?.Pos.X > 3`)
		page.Until(`(window.hearing ??= client.on("blip", (n) => (window.blip = n))) && (client.send("blip", 1, { unreliable: true }), window.blip === 2)`)
		require.Equal(t, 900_000, browser.Eval[int](page, `new Promise((resolve) => {
			client.on("note", ({ Text }) => resolve(Text.length));
			client.send("note", { Text: Array.from({ length: 900_000 }, () => Math.floor(Math.random() * 36).toString(36)).join("") });
		})`))
		page.Until(`(window.moving ??= order("move", { Text: "cellar" }).catch(() => {})) && client.room === "cellar" && client.synced`)
		require.True(t, browser.Eval[bool](page, `new Promise((resolve) => {
			client.onRoom(() => resolve(client.transport === "webtransport"));
			order("cut").catch(() => {});
		})`))
		require.Equal(t, id, browser.Eval[string](page, `order("get player")`))
		require.Equal(t, "kicked: go home", browser.Eval[string](page, `new Promise((resolve) => {
			client.onClose(({ code, message }) => resolve(code === "kicked" && message));
			order("kick", { Text: "go home" }).catch(() => {});
		})`))
	})

	t.Run("gives the reason for a refusal", func(t *testing.T) {
		require.Equal(t, "denied", join(tab.For(t), s.url, insist+`, credential: "wrong"`))
	})

	tab.Tolerate("Failed to establish a connection to https://127.0.0.1:")
	for name, c := range map[string]struct {
		server  *dualServer
		options string
	}{
		"the browser has none": {s, "WebTransport: null"}, "UDP is blocked": {blocked, ""},
		"the authority is unknown": {untrusted, ""}, "the hash is wrong": {wrongHash, ""},
	} {
		t.Run("falls back when "+name, func(t *testing.T) {
			page, checks, start := tab.For(t), c.server.checks.Load(), time.Now()
			require.Equal(t, "websocket", join(page, c.server.url, c.options))
			t.Logf("joined in %v", time.Since(start))
			page.Until("client.synced")
			require.Equal(t, checks+1, c.server.checks.Load(), "the credential is checked once")
		})
	}

	// The server has an hour's grace, so it must be told that the player has left.
	for name, leave := range map[string]func(*browser.Page){
		"close": func(page *browser.Page) { browser.Eval[bool](page, "(sayLastWords(), client.close(), true)") },
		"reload": func(page *browser.Page) {
			browser.Eval[bool](page, `addEventListener("pagehide", sayLastWords) ?? true`)
			page.Do(chromedp.Reload())
			page.Until("window.join")
		},
	} {
		t.Run("ends the session on "+name, func(t *testing.T) {
			page, s := tab.For(t), startDual(t, webtransport.Config{Origins: origins})
			require.Equal(t, "webtransport", join(page, s.url, insist))
			browser.Eval[bool](page, `Boolean(window.sayLastWords = () => client.send("note", { Text: "last words" }))`)
			leave(page)
			start := time.Now()
			select {
			case reason := <-s.left:
				t.Logf("%v, after %v", reason, time.Since(start))
				require.ErrorIs(t, reason, transport.ErrClosed)
				require.Len(t, s.notes, 1)
			case <-time.After(20 * time.Second):
				t.Fatal("the server still waits for the page")
			}
		})
	}
}

package wasm

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/internal/test/wasm/game"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
	"github.com/reckon/reckon/voice"
)

// page runs the client, and counts what its sockets receive. While "throttled" is set, no timer that it starts ever fires.
const page = `<!doctype html><link rel="icon" href="data:,"><script src="wasm_exec.js"></script><script>
const usual = setTimeout;
window.setTimeout = (f, ms) => usual(() => window.throttled || f(), ms);
window.receivedBytes = 0;
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => (receivedBytes += data.byteLength ?? 0));
  }
};
const go = new Go();
WebAssembly.instantiateStreaming(fetch("client.wasm"), go.importObject).then(({ instance }) => go.run(instance));
</script>`

// goForJS runs the go command with GOOS=js.
func goForJS(t *testing.T, args ...string) string {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm", "GOFLAGS=")
	var complaint strings.Builder
	command.Stderr = &complaint
	output, err := command.Output()
	require.NoError(t, err, complaint.String())
	return strings.TrimSpace(string(output))
}

// rig is a server on https and wss, with a browser on its page.
type rig struct {
	*browser.Page
	m       *replica.Manager
	mux     *http.ServeMux
	url     string
	joins   chan *replica.Peer
	leaves  chan error
	sockets sync.Map // of the connections that have become WebSockets
}

func newRig(t *testing.T) *rig {
	r := &rig{mux: http.NewServeMux(), joins: make(chan *replica.Peer, 16), leaves: make(chan error, 16)}
	listener, err := ws.NewListener(ws.Config{Admission: transport.Admission{Password: "sesame"}})
	require.NoError(t, err)
	r.m, err = replica.NewManager(game.Schema, replica.Config{Grace: time.Hour})
	require.NoError(t, err)
	r.m.Serve(listener)
	r.m.OnJoin(func(p *replica.Peer) {
		p.Own(game.Ships.Spawn(r.m, &game.Ship{HP: 100}))
		r.joins <- p
	})
	r.m.OnLeave(func(_ *replica.Peer, reason error) { r.leaves <- reason })
	replica.Predict(r.m, game.Ships, game.Speed, game.Move)
	game.Echo.Handle(r.m, func(_ replica.From, request []byte) ([]byte, error) { return request, nil })
	game.Voice.Serve(r.m, voice.Config{})
	go func() { _ = r.m.Run(context.Background(), nil) }() // until Close
	t.Cleanup(func() { r.m.Close() })

	built := t.TempDir()
	r.mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	r.mux.HandleFunc("/blank", func(http.ResponseWriter, *http.Request) {})
	r.mux.HandleFunc("/favicon.ico", func(http.ResponseWriter, *http.Request) {})
	r.mux.Handle("/client.wasm", http.FileServer(http.Dir(built)))
	r.mux.Handle("/wasm_exec.js", http.FileServer(http.Dir(filepath.Join(goForJS(t, "env", "GOROOT"), "lib", "wasm"))))
	r.mux.Handle("/play", listener)
	server := httptest.NewUnstartedServer(r.mux)
	server.Config.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateHijacked {
			r.sockets.Store(c, nil)
		}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	r.url = server.URL

	// The browser comes before the build, so that a machine without one skips at once.
	r.Page = browser.Open(t, r.url+"/blank", chromedp.IgnoreCertErrors, chromedp.Flag("host-resolver-rules", "MAP game.test 127.0.0.1"))
	goForJS(t, "build", "-o", filepath.Join(built, "client.wasm"), "./client")
	r.Do(chromedp.Navigate(r.url))
	r.Until("window.playAlone")
	return r
}

// call calls a function of the client, and returns the kind and the text of its error.
func (r *rig) call(format string, args ...any) string {
	return browser.Eval[string](r.Page, fmt.Sprintf(format, args...))
}

func (r *rig) set(statement string) { browser.Eval[bool](r.Page, statement+"; true") }

func (r *rig) join(t *testing.T, address string) *replica.Peer {
	require.Empty(t, r.call("join(%q, 'sesame')", address))
	r.Until("seen.hp === 100")
	return receive(t, r.joins)
}

func (r *rig) leave(t *testing.T) {
	require.Empty(t, r.call("leave()"))
	require.ErrorIs(t, receive(t, r.leaves), transport.ErrClosed)
}

// onServer returns what f makes of a peer's ship, on the server's goroutine.
func onServer[T any](t *testing.T, r *rig, p *replica.Peer, f func(*game.Ship) T) T {
	result := make(chan T, 1)
	require.NoError(t, r.m.Do(func() {
		for id := range p.Owned() {
			result <- f(game.Ships.Get(r.m, id))
		}
	}))
	return receive(t, result)
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came in a minute")
	}
	return value
}

func waitFor(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition did not hold in a minute")
	}
}

package webtransport_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/webtransport"
	"github.com/reckon/reckon/transport/ws"
)

const patience = time.Minute

func dial(t *testing.T, url string, config webtransport.DialConfig) (transport.Conn, error) {
	config.Timeout = patience
	c, err := webtransport.Dial(t.Context(), url, config)
	if err == nil {
		t.Cleanup(func() { c.Close(nil) })
	}
	return c, err
}

func accept(t *testing.T, l transport.Listener) (c transport.Conn) {
	require.Eventually(t, func() (ok bool) { c, ok = l.Accept(); return ok }, patience, time.Millisecond)
	return c
}

func TestBothTransportsShareOneAdmission(t *testing.T) {
	var checks atomic.Int32
	check := func(context.Context, []byte, net.Addr) (string, error) { checks.Add(1); return "", nil }
	l, url := serve(t, webtransport.Config{Admission: transport.Admission{MaxClients: 2, Check: check}, Timeout: patience})
	_, err := dial(t, url, webtransport.DialConfig{})
	require.NoError(t, err)
	require.Equal(t, "udp", accept(t, l).RemoteAddr().Network())
	_, err = ws.Dial(t.Context(), url, ws.DialConfig{Timeout: patience})
	require.NoError(t, err)
	require.Equal(t, "tcp", accept(t, l).RemoteAddr().Network())
	require.EqualValues(t, 2, checks.Load(), "a credential is checked once")
	require.Zero(t, l.Stats().Rejected, "taking an offer is no refusal")

	_, err = dial(t, url, webtransport.DialConfig{})
	require.ErrorIs(t, err, transport.ErrFull)
	_, err = ws.Dial(t.Context(), url, ws.DialConfig{Timeout: patience})
	require.ErrorIs(t, err, transport.ErrFull)
}

// askForOffer opens a WebSocket as a browser does, and returns the server's first packet.
func askForOffer(t *testing.T, url string) (socket *websocket.Conn, answer []byte) {
	socket, _, err := websocket.Dial(t.Context(), url+"?webtransport", nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return socket, sayHello(t, socket)
}

func sayHello(t *testing.T, socket *websocket.Conn) (answer []byte) {
	require.NoError(t, socket.Write(t.Context(), websocket.MessageBinary, []byte{1, 0, 1, 1}))
	_, answer, err := socket.Read(t.Context())
	require.NoError(t, err)
	return answer
}

func TestAClientHasTimeToFallBackHoweverShortTheTimeout(t *testing.T) {
	const frameWelcome, frameOffer, timeout = 2, 11, 400 * time.Millisecond
	_, url := serve(t, webtransport.Config{Timeout: timeout})
	socket, answer := askForOffer(t, url)
	require.EqualValues(t, frameOffer, answer[0])
	time.Sleep(timeout * 3 / 2) // as it waits in vain for UDP
	require.EqualValues(t, frameWelcome, sayHello(t, socket)[0])
}

func TestABanHoldsWhenDatagramsComeFromAnotherAddress(t *testing.T) {
	bans := new(transport.Bans)
	l, err := webtransport.Listen("127.0.0.1:0", webtransport.Config{Admission: transport.Admission{Bans: bans}, Timeout: patience})
	require.NoError(t, err)
	defer l.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = "[2001:db8::1]:1000" // as for a player who has both IPv4 and IPv6
		l.ServeHTTP(w, r)
	}))
	defer server.Close()
	for _, banned := range []string{"2001:db8::1", "127.0.0.1"} {
		require.NoError(t, bans.Add(banned, time.Time{}, ""))
		_, err = dial(t, strings.Replace(server.URL, "http", "ws", 1), webtransport.DialConfig{})
		require.ErrorIs(t, err, transport.ErrBanned, banned)
		require.NoError(t, bans.Remove(banned))
	}
}

func TestAClosedListenerSaysThatItHasShutDown(t *testing.T) {
	l, url := serve(t, webtransport.Config{Timeout: patience})
	require.NoError(t, l.Close())
	_, err := dial(t, url, webtransport.DialConfig{})
	require.ErrorIs(t, err, transport.ErrShutdown)
}

func TestClientsThatHaveLeftLeaveNoGoroutines(t *testing.T) {
	l, url := serve(t, webtransport.Config{Admission: transport.Admission{Password: "sesame"}, Timeout: patience})
	count := func() (n int) {
		var stacks strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		for stack := range strings.SplitSeq(stacks.String(), "\n\n") {
			if strings.Contains(stack, "quic-go") || strings.Contains(stack, "internal/transport/web.") {
				n++
			}
		}
		return n
	}
	_, err := dial(t, url, webtransport.DialConfig{Credential: []byte("sesame")})
	require.NoError(t, err)
	accept(t, l)
	withOneClient := count()
	const rounds = 40
	for i := range rounds {
		_, err := dial(t, url, webtransport.DialConfig{})
		require.ErrorIs(t, err, transport.ErrDenied)
		client, err := dial(t, url, webtransport.DialConfig{Credential: []byte("sesame")})
		require.NoError(t, err)
		[]transport.Conn{client, accept(t, l)}[i%2].Close(nil)
	}
	require.Eventually(t, func() bool { return count() < withOneClient+rounds/4 }, patience, 10*time.Millisecond)
}

func TestAServerThatWasNotOfferedGetsNoCredential(t *testing.T) {
	check := func(context.Context, []byte, net.Addr) (string, error) { t.Error("it got one"); return "", nil }
	other, _ := serve(t, webtransport.Config{Admission: transport.Admission{Check: check}, Timeout: patience})
	_, url := serve(t, webtransport.Config{PublicAddress: other.Addr().String(), Timeout: patience})
	_, err := dial(t, url, webtransport.DialConfig{Credential: []byte("sesame")})
	require.ErrorIs(t, err, transport.ErrWrongKey)
}

func TestACredentialNeedsASecureURL(t *testing.T) {
	_, err := dial(t, "ws://game.test/", webtransport.DialConfig{Credential: []byte("sesame")}) // refused before any lookup
	require.ErrorIs(t, err, transport.ErrInsecure)
}

func TestACertificateFromAnAuthority(t *testing.T) {
	front := httptest.NewUnstartedServer(nil)
	front.StartTLS()
	defer front.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(front.Certificate())
	config := webtransport.Config{TLS: &tls.Config{Certificates: front.TLS.Certificates}, Timeout: patience}
	l, url := serve(t, config)
	_, err := dial(t, url, webtransport.DialConfig{})
	require.ErrorIs(t, err, transport.ErrWrongKey)

	secure := httptest.NewTLSServer(l)
	defer secure.Close()
	c, err := dial(t, strings.Replace(secure.URL, "http", "ws", 1), webtransport.DialConfig{TLS: trust})
	require.NoError(t, err)
	next, err := c.(transport.Follower).Follow(t.Context(), strings.Replace(secure.URL, "http", "ws", 1), nil)
	require.NoError(t, err)
	require.Equal(t, "udp", next.RemoteAddr().Network())
	_, err = c.(transport.Follower).Follow(t.Context(), url, nil)
	require.ErrorIs(t, err, errors.ErrUnsupported, "from wss to ws")

	// This server has the same certificate, but its tickets are not the other's.
	config.PublicAddress = l.Addr().String()
	_, url = serve(t, config)
	_, err = dial(t, url, webtransport.DialConfig{TLS: trust})
	require.ErrorIs(t, err, transport.ErrDenied)
}

func TestAPlainWebSocketServerIsNamedAsSuch(t *testing.T) {
	l, err := ws.Listen("127.0.0.1:0", ws.Config{})
	require.NoError(t, err)
	defer l.Close()
	_, err = dial(t, "ws://"+l.Addr().String(), webtransport.DialConfig{})
	require.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	for _, address := range []string{"example.com", "example.com:https", ":0", ":70000", "a/b:1", "me@a:1", "https://a:1"} {
		_, err := webtransport.Listen("127.0.0.1:0", webtransport.Config{PublicAddress: address})
		require.ErrorContains(t, err, "PublicAddress", address)
	}
	_, err := webtransport.Listen("127.0.0.1:0", webtransport.Config{TLS: new(tls.Config)})
	require.ErrorContains(t, err, "no certificate")
	_, err = webtransport.Listen("127.0.0.1:0", webtransport.Config{Origins: []string{"example.com/"}})
	require.ErrorContains(t, err, "origin")
}

func TestCloseReleasesThePort(t *testing.T) {
	l, _ := serve(t, webtransport.Config{})
	require.NoError(t, l.Close())
	again, err := webtransport.Listen(l.Addr().String(), webtransport.Config{})
	require.NoError(t, err)
	require.NoError(t, again.Close())
}

func TestNoOtherPackageOfTheLibraryLinksQUIC(t *testing.T) {
	const module = "github.com/reckon/reckon/"
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	require.NoError(t, err)
	var linking []string
	for line := range strings.Lines(string(out)) {
		name := strings.TrimPrefix(strings.Fields(line)[0], module)
		if strings.Contains(line, "quic-go") && !strings.HasPrefix(name, "examples/") {
			linking = append(linking, name)
		}
	}
	require.Equal(t, []string{"transport/webtransport"}, linking)
}

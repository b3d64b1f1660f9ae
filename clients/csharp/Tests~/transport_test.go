package csharp_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

var withPassword = transport.Admission{Password: "sesame"}

// startUDP starts an echoServer on loopback, behind a link with these conditions, and returns its pinned address.
func startUDP(t *testing.T, conditions netsim.Conditions) string {
	socket, err := udp.Bind("127.0.0.1:0")
	require.NoError(t, err)
	return serveUDP(t, socket, conditions)
}

func serveUDP(t *testing.T, socket transport.Socket, conditions netsim.Conditions) string {
	listener, err := udp.NewListener(netsim.Wrap(socket, conditions, 1), udp.Config{Admission: withPassword})
	require.NoError(t, err)
	serveEchoes(t, listener)
	return "udp://" + listener.Addr().String() + "#" + listener.PublicKey().String()
}

// webSocketHandler returns an echoServer at /play, and at other paths what a proxy or a faulty server might do.
func webSocketHandler(t *testing.T) http.Handler {
	listener, err := ws.NewListener(ws.Config{Admission: withPassword})
	require.NoError(t, err)
	serveEchoes(t, listener)

	mux := http.NewServeMux()
	mux.Handle("/play", listener)
	mux.Handle("/redirect", http.RedirectHandler("/play", http.StatusTemporaryRedirect))
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.WriteHeader(code)
	})
	mux.HandleFunc("/then/{what}", func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		_, _, _ = socket.Read(t.Context()) // the hello
		switch what := r.PathValue("what"); what {
		case "break":
			return
		case "silence":
		case "text":
			_ = socket.Write(t.Context(), websocket.MessageText, []byte("hello"))
		case "huge":
			_ = socket.Write(t.Context(), websocket.MessageBinary, make([]byte, 16385))
		default:
			status, _ := strconv.Atoi(what)
			_ = socket.Close(websocket.StatusCode(status), "")
		}
		_, _, _ = socket.Read(t.Context())
	})
	return mux
}

func TestUDPOnLoopback(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		bad := netsim.Conditions{Latency: 10 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.1, Duplicate: 0.05, Reorder: 0.05}
		t.Log(r.run(t, "SocketTests.Udp", startUDP(t, bad), startUDP(t, netsim.Conditions{})))
	})
}

func TestUDPOverIPv6(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		socket, err := udp.Bind("[::1]:0")
		if err != nil {
			t.Skip("no IPv6 on loopback: ", err)
		}
		r.run(t, "SocketTests.Echoes", serveUDP(t, socket, netsim.Conditions{}))
	})
}

func TestWebSocketOnLoopback(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		server := httptest.NewServer(webSocketHandler(t))
		t.Cleanup(server.Close)
		t.Log(r.run(t, "SocketTests.WebSocket", "ws://"+server.Listener.Addr().String()))
	})
}

// localhostCertificate returns a self-signed certificate for a name, as Mono accepts none for an IP address.
func localhostCertificate(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		DNSNames:              []string{"localhost"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func TestWebSocketOverTLS(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		server := httptest.NewUnstartedServer(webSocketHandler(t))
		server.Config.ErrorLog = log.New(io.Discard, "", 0) // the refused handshake
		server.TLS = &tls.Config{Certificates: []tls.Certificate{localhostCertificate(t)}}
		server.StartTLS()
		t.Cleanup(server.Close)
		address := strings.Replace(server.URL, "https://127.0.0.1", "wss://localhost", 1) + "/play"
		r.run(t, "SocketTests.IsRefused", address, "WrongKey")

		home := t.TempDir()
		certificate := filepath.Join(home, "server.pem")
		require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
		trusting := append(os.Environ(), "SSL_CERT_FILE="+certificate, "XDG_CONFIG_HOME="+home)
		if r.program == "mono" {
			need(t, "cert-sync")
			trust := exec.CommandContext(t.Context(), "cert-sync", "--user", certificate)
			trust.Env = trusting
			output(t, trust)
		} else if _, err := os.Stat("/etc/ssl"); err != nil {
			t.Skip(".NET reads SSL_CERT_FILE only where it uses OpenSSL")
		}
		cmd := r.command(t, "SocketTests.Echoes", address)
		cmd.Env = trusting
		output(t, cmd)
	})
}

// TestCredentialStaysOffAnUnverifiedNetwork needs an address that is not loopback, so it runs in a network
// namespace of its own.
func TestCredentialStaysOffAnUnverifiedNetwork(t *testing.T) {
	t.Parallel()
	const script = `ip link set lo up && ip addr add 10.9.9.1/32 dev lo && exec "$@"`
	isolated := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "unshare", append([]string{"-rn", "sh", "-c", script, "sh"}, args...)...)
	}
	if message, err := isolated("true").CombinedOutput(); err != nil {
		skip(t, "no network namespace: ", err, " ", string(message))
	}
	eachRuntime(t, func(t *testing.T, r runtime) {
		output(t, isolated(r.command(t, "SocketTests.KeepsCredential", "10.9.9.1").Args...))
	})
}

// TestWithoutLibsodium hides the library by Mono's map of names, which .NET has no match for.
func TestWithoutLibsodium(t *testing.T) {
	t.Parallel()
	needBuild(t)
	need(t, "mono")
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Dir(runtimes[1].assembly))))
	hide := `<configuration><dllmap dll="libsodium" target="libsodium-is-missing.so" /></configuration>`
	require.NoError(t, os.WriteFile(filepath.Join(folder, "Reckon.dll.config"), []byte(hide), 0o600))
	r := runtime{"mono", filepath.Join(folder, "Reckon.Tests.dll")}

	message, err := r.command(t, "SocketTests.Echoes", startUDP(t, netsim.Conditions{})).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(message), "DllNotFoundException: Reckon's UDP transport needs libsodium")

	server := httptest.NewServer(webSocketHandler(t))
	t.Cleanup(server.Close)
	r.run(t, "SocketTests.Echoes", strings.Replace(server.URL, "http", "ws", 1)+"/play")
}

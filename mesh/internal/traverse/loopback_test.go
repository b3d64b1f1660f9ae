package traverse

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/pion/turn/v5"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/relay"
)

// These tests use real sockets and the real clock.

const patience = time.Minute

func (g *game) startWith(url int, config Config) *Node {
	config.Servers = g.grant(config.Self)
	config.Servers[0].URLs = config.Servers[0].URLs[url : url+1]
	return g.start(config)
}

func TestMembersOnOneMachineUseLoopbackAlone(t *testing.T) {
	g := newGame(t, "127.0.0.1")
	g.openRelay(relay.Config{Listen: "127.0.0.1:0"})
	a, b := g.start(Config{SameMachine: true}), g.start(Config{SameMachine: true})
	introduce(t, a, b)
	awaitPath(t, patience, a, b, Direct)
	connect(t, a, b).carry(t, 200_000)
	for _, sent := range g.sentSignals() {
		offer := must(parseSignal(sent.message)).ICE
		for _, addr := range append(offer.Hosts, offer.Mapped...) {
			require.True(t, addr.Addr().IsLoopback(), addr)
		}
	}
}

func TestTheRelayJoinsUDPToTCPAndRestarts(t *testing.T) {
	t.Parallel()
	g := newGame(t, "localhost")
	r := g.openRelay(relay.Config{Listen: "127.0.0.1:0"})
	a, b := g.startWith(0, Config{Self: 1, RelayOnly: true}), g.startWith(1, Config{Self: 2, RelayOnly: true})
	introduce(t, a, b)
	awaitPath(t, patience, a, b, Relayed)
	link := connect(t, a, b)
	link.carry(t, 200_000)

	g.setAway(true)
	require.NoError(t, r.Close())
	g.openRelay(relay.Config{Listen: r.Addr().String()})
	link.carry(t, 100)
}

func TestAMemberThatCannotUseUDPReachesTheRelayOverTCP(t *testing.T) {
	t.Parallel()
	g := newGame(t, "127.0.0.1")
	g.openRelay(relay.Config{Listen: "127.0.0.1:0"})
	deaf := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer deaf.Close()
	servers := g.grant(1)
	servers[0].URLs[0] = "turn:" + deaf.LocalAddr().String()
	a, b := g.start(Config{RelayOnly: true, Servers: servers}), g.start(Config{RelayOnly: true})
	introduce(t, a, b)
	awaitPath(t, patience, a, b, Relayed)
	connect(t, a, b).carry(t, 1000)
}

func TestANodeClosesWhileANameIsBeingResolved(t *testing.T) {
	asked, over := make(chan struct{}), make(chan struct{})
	markAsked := sync.OnceFunc(func() { close(asked) })
	defer close(over)
	defer func(r *net.Resolver) { net.DefaultResolver = r }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		markAsked()
		<-over
		return nil, net.ErrClosed
	}}
	n := newGame(t, "").start(Config{RelayOnly: true, Servers: []Server{{URLs: []string{"turn:relay.test"}}}})
	<-asked
	require.NoError(t, n.Close()) // which would otherwise never return
}

func TestARelayOnIPv6ServesToo(t *testing.T) {
	probe, err := net.ListenPacket("udp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6:", err)
	}
	probe.Close()
	g := newGame(t, "[::1]")
	g.openRelay(relay.Config{Listen: "[::1]:0"})
	a, b := g.startWith(0, Config{Self: 1, RelayOnly: true}), g.startWith(1, Config{Self: 2, RelayOnly: true})
	introduce(t, a, b)
	awaitPath(t, patience, a, b, Relayed)
	connect(t, a, b).carry(t, 1000)
}

// writeCertificate makes one for 127.0.0.1, and has this process trust it.
func writeCertificate(t *testing.T, dir string) (certFile, keyFile string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}), 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	tlsConfig = &tls.Config{RootCAs: roots}
	t.Cleanup(func() { tlsConfig = nil })
	return certFile, keyFile
}

func freePort() int {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

// startCoturn returns the URLs for UDP, TCP and TLS, and a function that restarts the server.
func startCoturn(t *testing.T) (urls []string, restart func()) {
	if _, err := exec.LookPath("turnserver"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs coturn's turnserver")
	}
	dir, port, tlsPort := t.TempDir(), freePort(), freePort()
	cert, key := writeCertificate(t, dir)
	var stop func()
	start := func() {
		cmd := exec.Command("turnserver", "-n", "--no-cli", "--no-dtls", "--relay-threads=1", "--realm=example.com",
			"--listening-ip=127.0.0.1", "--relay-ip=127.0.0.1", "--allow-loopback-peers", "--no-multicast-peers", "--no-tcp-relay",
			"--denied-peer-ip=0.0.0.0-255.255.255.255", "--denied-peer-ip=::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff",
			"--allowed-peer-ip=127.0.0.1", "--user-quota=8", "--max-bps=1048576",
			fmt.Sprint("--listening-port=", port), fmt.Sprint("--tls-listening-port=", tlsPort), "--cert="+cert, "--pkey="+key,
			"--use-auth-secret", "--static-auth-secret=coturn's secret",
			"--log-file=stdout", "--pidfile="+filepath.Join(dir, "pid"), "--userdb="+filepath.Join(dir, "db"))
		require.NoError(t, cmd.Start())
		stop = func() {
			require.NoError(t, cmd.Process.Kill())
			_ = cmd.Wait() // reports the kill
		}
	}
	start()
	t.Cleanup(func() { stop() })
	urls = []string{fmt.Sprint("turn:127.0.0.1:", port), fmt.Sprint("turn:127.0.0.1:", port, "?transport=tcp"), fmt.Sprint("turns:127.0.0.1:", tlsPort)}
	return urls, func() { stop(); start() }
}

func TestCoturnServesInPlaceOfTheEmbeddedRelay(t *testing.T) {
	t.Parallel()
	urls, restart := startCoturn(t)
	g := newGame(t, "")
	g.openRelay(relay.Config{Servers: urls, ServerSecret: "coturn's secret"})
	var nodes []*Node
	for i := range urls {
		nodes = append(nodes, g.startWith(i, Config{Self: uint32(i + 1), RelayOnly: true}))
	}
	introduce(t, nodes...)
	var links []link
	for i, a := range nodes {
		b := nodes[(i+1)%len(nodes)]
		awaitPath(t, patience, a, b, Relayed)
		links = append(links, connect(t, a, b))
		links[i].carry(t, 100_000)
	}

	// A long game needs a session to be served after its credential has expired.
	username, password, err := turn.GenerateLongTermTURNRESTCredentials("coturn's secret", "member", 3*time.Second)
	require.NoError(t, err)
	expired := time.Now().Add(4 * time.Second)
	s := must(openSession(t.Context(), nodes[0], server{username: username, password: password}, *must(relay.ParseURL(urls[0])), "udp4"))
	defer s.close()
	time.Sleep(time.Until(expired))
	require.NoError(t, s.client.CreatePermission(s.relayed.LocalAddr()))

	restart() // after which the relayed addresses are new, and have to be signalled
	for _, link := range links {
		link.carry(t, 100)
	}

	g.openRelay(relay.Config{Servers: urls, ServerSecret: "a wrong secret"})
	refused := g.start(Config{RelayOnly: true})
	await(t, patience, "a refusal", func() bool {
		_, err := refused.allocations()
		return errors.Is(err, ErrRelayRefused)
	})
}

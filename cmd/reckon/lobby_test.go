package main

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/transport/udp"
)

const lobbySecret = "0123456789abcdef"

func runLobbyCommand(t *testing.T, args ...string) (status int, output string) {
	var out strings.Builder
	status = run(t.Context(), &env{args: args, stdout: &out, stderr: &out, getenv: func(string) string { return "" }})
	return status, out.String()
}

func lobbyFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// startLobby returns the URL that the command prints.
func startLobby(t *testing.T, flags ...string) string {
	args := append([]string{"lobby", "-listen", "127.0.0.1:0", "-credential-file", lobbyFile(t, "\ufeff"+lobbySecret+"\r\n\r\n")}, flags...)
	ctx, stop := context.WithCancel(context.Background())
	printed, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- run(ctx, &env{args: args, stdout: stdout, stderr: os.Stderr, getenv: func(string) string { return "" }})
	}()
	t.Cleanup(func() {
		stop()
		require.Zero(t, <-status)
	})
	url, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(url)
}

func lobbyListing(t *testing.T, s lobby.Server) *lobby.Listing {
	var listing lobby.Listing
	require.NoError(t, listing.Set(s))
	t.Cleanup(func() { require.NoError(t, listing.Close()) })
	return &listing
}

func TestListShowsWhatRegistersWithTheLobby(t *testing.T) {
	url, key := startLobby(t), udp.GenerateKey().Public()
	for _, s := range []lobby.Server{
		{Name: "Zoë's", Game: "pong", Version: "1", Players: 1, MaxPlayers: 2, Addr: ":1001", Key: key, Tags: map[string]string{"map": "a b", "eu": ""}},
		{Name: "attic", Game: "pong", Version: "2", Players: 2, MaxPlayers: 2, Addr: ":1002", Key: key},
		{Name: "Cellar", Game: "arena", Version: "1", Players: 9, Addr: ":1003", Key: key},
	} {
		require.NoError(t, lobbyListing(t, s).Register(t.Context(), lobby.Directory{URL: url, Credential: lobbySecret}))
	}
	list := func(flags ...string) string {
		status, out := runLobbyCommand(t, append([]string{"list", url}, flags...)...)
		require.Zero(t, status, out)
		return out
	}
	require.Equal(t, "NAME    GAME   VERSION  PLAYERS  ADDRESS         TAGS\n"+
		"attic   pong   2        2/2      127.0.0.1:1002  \n"+
		"Cellar  arena  1        9        127.0.0.1:1003  \n"+
		"Zoë's   pong   1        1/2      127.0.0.1:1001  eu=\"\" map=\"a b\"\n", list())
	for _, flags := range [][]string{{"-game", "pong", "-not-full"}, {"-tag", "map=a b"}, {"-name", "ZOË"}, {"-game", "pong", "-version", "1"}} {
		require.JSONEq(t, `{"name":"Zoë's","game":"pong","version":"1","players":1,"max_players":2,"tags":{"eu":"","map":"a b"},
			"addr":"127.0.0.1:1001","key":"`+key.String()+`"}`, list(append(flags, "-json")...))
	}
	require.Equal(t, 2, strings.Count(list("-json", "-limit", "2"), "\n"))
	require.Equal(t, "no servers found\n", list("-game", "chess"))
}

func TestListProbesForServers(t *testing.T) {
	free, err := net.ListenPacket("udp4", "127.0.0.1:0")
	require.NoError(t, err)
	loopback := free.LocalAddr().String()
	require.NoError(t, free.Close())
	require.NoError(t, lobbyListing(t, lobby.Server{Name: "attic", Game: "pong", Addr: ":1001", Key: udp.GenerateKey().Public()}).Announce(lobby.LAN{Addr: loopback}))
	status, out := runLobbyCommand(t, "list", "LAN", "-probe", loopback, "-wait", "1m", "-limit", "1")
	require.Zero(t, status, out)
	require.Regexp(t, `attic +pong +0 +127.0.0.1:1001`, out)
}

func TestAPastedCertificateChainKeepsEveryCertificate(t *testing.T) {
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	der, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	one := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	chain := "\ufeff" + one + strings.ReplaceAll("\n"+one, "\n", "\r\n  ")
	loaded, err := loadCertificate(lobbyFile(t, chain), lobbyFile(t, strings.ReplaceAll(key, "\n", "\r")))
	require.NoError(t, err)
	require.Equal(t, [][]byte{lender.Certificate().Raw, lender.Certificate().Raw}, loaded.Certificate)
}

func TestTheLobbyServesHTTPS(t *testing.T) {
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	url := startLobby(t,
		"-tls-cert", lobbyFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))),
		"-tls-key", lobbyFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	require.True(t, strings.HasPrefix(url, "https://"))
	listing := lobbyListing(t, lobby.Server{Name: "attic", Game: "pong", Addr: ":1001", Key: udp.GenerateKey().Public()})
	require.NoError(t, listing.Register(t.Context(), lobby.Directory{URL: url, Credential: lobbySecret, HTTPClient: lender.Client()}))
}

func TestMistakesWithLobbyAndListAreNamed(t *testing.T) {
	for complaint, args := range map[string][]string{
		"$RECKON_LOBBY_CREDENTIAL or": {"lobby"},
		"-listen is empty":            {"lobby", "-listen="},
		"go together":                 {"lobby", "-tls-cert", "x"},
		"UTF-16":                      {"lobby", "-credential-file", lobbyFile(t, "\xff\xfea\x00")},
		"at least 16":                 {"lobby", "-listen", "127.0.0.1:0", "-credential-file", lobbyFile(t, "short")},
		"argument is missing":         {"list"},
		"with its http://":            {"list", "localhost:7780"},
		"each name once":              {"list", "lan", "-probe", "127.0.0.1:1", "-tag", "map"},
		"go with lan":                 {"list", "http://127.0.0.1:1", "-wait", "1s"},
	} {
		status, out := runLobbyCommand(t, args...)
		require.NotZero(t, status, args)
		require.Contains(t, out, complaint)
	}
}

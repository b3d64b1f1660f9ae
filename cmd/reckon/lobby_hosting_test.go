package main

import (
	"flag"
	"io"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
)

func TestTheLobbyRelaysForHostedGamesUnlessToldNotTo(t *testing.T) {
	config := mesh.Config{Directory: lobby.Directory{URL: startLobby(t)}, RelayOnly: true}
	host, err := mesh.Host(t.Context(), config)
	require.NoError(t, err)
	defer host.Close()
	guest, err := mesh.Join(t.Context(), host.Code(), config)
	require.NoError(t, err)
	require.NoError(t, guest.Close())

	for flag, want := range map[string]error{"-relay=off": mesh.ErrNoRelay, "-hosting=false": mesh.ErrDirectory} {
		config.Directory.URL = startLobby(t, flag)
		_, err = mesh.Host(t.Context(), config)
		require.ErrorIs(t, err, want)
	}
}

func TestALobbyOnAFixedPortKeepsItsGamesAndCanNameOtherServers(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	settings := func(args ...string) (config directory.Config) {
		e := &env{flags: flag.NewFlagSet("", flag.ContinueOnError), stderr: io.Discard, getenv: func(string) string { return "secret\n" }}
		f := addHostingFlags(e)
		require.NoError(t, e.flags.Parse(args))
		require.NoError(t, f.apply(e, &config, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7780}, "127.0.0.1:7780"))
		return config
	}
	config := settings("-ice-servers", "stun:a.invalid:3478, turn:a.invalid:3478")
	require.Equal(t, &directory.Hosting{Servers: []string{"stun:a.invalid:3478", "turn:a.invalid:3478"}, ServerSecret: "secret"}, config.Hosting)
	inside, err := filepath.Rel(home, config.NATS.Dir)
	require.NoError(t, err)
	require.True(t, filepath.IsLocal(inside))
	require.DirExists(t, config.NATS.Dir)
	require.Empty(t, settings("-relay=off", "-data=off").NATS.Dir)
}

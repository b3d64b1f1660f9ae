package main

import (
	"io"
	"iter"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

func findGame(t *testing.T, where string) (*session, error) {
	o, err := parseFlags([]string{"-find", where, "-addr", "127.0.0.1:0"}, io.Discard)
	require.NoError(t, err)
	s, err := joinOrHost(t.Context(), o)
	if err == nil {
		t.Cleanup(func() { require.NoError(t, s.leave()) })
	}
	return s, err
}

// meet has two players find each other, and returns the game as it is then listed.
func meet(t *testing.T, where string, listed iter.Seq2[lobby.Server, error]) (game lobby.Server) {
	first, err := findGame(t, where)
	require.NoError(t, err)
	second, err := findGame(t, where)
	require.NoError(t, err)
	require.Equal(t, strings.Replace(first.where, "hosting", "joined", 1), second.where)
	require.NotEqual(t, first.where, second.where)
	require.Eventually(t, func() bool {
		for server, err := range listed {
			if err == nil {
				game = server
			}
			break
		}
		seated := 0
		for _, s := range []*session{first, second} {
			if s.client.Update(time.Now()) != nil {
				return false
			}
			if _, mine := paddles.Mine(s.client); mine != nil {
				seated++
			}
		}
		return seated == 2 && game.Players == 2
	}, time.Minute, 100*time.Millisecond)
	return game
}

func TestOpponentsMeetByAProbe(t *testing.T) {
	free, err := net.ListenPacket("udp4", "127.0.0.1:0")
	require.NoError(t, err)
	loopback := free.LocalAddr().String()
	require.NoError(t, free.Close())
	meet(t, loopback, lobby.LAN{Addr: loopback}.List(t.Context(), lobby.Filter{}))
}

func TestOpponentsMeetInADirectoryAndAThirdStartsAnotherGame(t *testing.T) {
	const secret = "0123456789abcdef"
	d, err := directory.Open(t.Context(), directory.Config{Credential: secret})
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	web := httptest.NewServer(d)
	t.Cleanup(web.Close)

	t.Setenv(credentialVariable, "")
	_, err = findGame(t, web.URL)
	require.ErrorContains(t, err, credentialVariable)

	t.Setenv(credentialVariable, secret)
	game := meet(t, web.URL, lobby.Directory{URL: web.URL}.List(t.Context(), lobby.Filter{}))
	_, err = udp.Dial(t.Context(), game.Addr, udp.DialConfig{})
	require.ErrorIs(t, err, transport.ErrDenied)

	third, err := findGame(t, web.URL)
	require.NoError(t, err)
	require.Contains(t, third.where, "hosting")
}

package harness

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

func flagsOf(t *testing.T, line string) options {
	t.Helper()
	o, err := parseFlags(strings.Fields(line), io.Discard)
	require.NoError(t, err)
	return o
}

// simulate sets up the match of a command line on virtual time. Each frame is one server tick.
func simulate(t *testing.T, line string) *match {
	t.Helper()
	return simulateWithBans(t, line, nil)
}

func simulateWithBans(t *testing.T, line string, bans *transport.Bans) *match {
	t.Helper()
	o := flagsOf(t, line)
	network := netsim.New(o.seed)
	socket := network.Socket(netsim.Conditions{})
	s, err := newServer(o, must(udp.NewListener(socket, udp.Config{Admission: transport.Admission{Bans: bans}})), network.Now)
	require.NoError(t, err)
	t.Cleanup(func() { s.Manager.Close() })

	bots, err := bot.Start(o.bots, o.blind, o.seed, func(uint64) (transport.Conn, error) {
		return udp.Connect(network.Socket(o.link.Conditions), socket.Addr(), udp.DialConfig{}), nil
	})
	require.NoError(t, err)
	return &match{options: o, server: s, bots: bots, workers: 1, now: network.Now, wait: func() {
		network.Advance(period(o.tick))
		s.Manager.Receive(network.Now())
		s.step(period(o.tick))
		s.Manager.Send(network.Now())
	}}
}

func played(t *testing.T, line string) (*match, report) {
	t.Helper()
	m := simulate(t, line)
	r, err := m.play(t.Context())
	require.NoError(t, err)
	return m, r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

// simulatedTable seats two bots behind a bad link, on virtual time.
func simulatedTable(t *testing.T) *table {
	network := netsim.New(1)
	m, err := replica.NewManager(schema, replica.Config{TickRate: tickRate, Seed: 1})
	require.NoError(t, err)
	t.Cleanup(func() { m.Close() })
	socket := network.Socket(netsim.Conditions{})
	m.Serve(must(udp.NewListener(socket, udp.Config{})))
	tb := &table{game: newMatch(m), next: func() time.Time { network.Advance(tickInterval); return network.Now() }}
	for range 2 {
		bad := netsim.Conditions{Latency: 75 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.1}
		c := replica.NewClient(udp.Connect(network.Socket(bad), socket.Addr(), udp.DialConfig{}), schema, replica.ClientConfig{})
		playAsBot(c)
		tb.bots = append(tb.bots, c)
	}
	return tb
}

func parseReport(t *testing.T, out *bytes.Buffer) (r map[string]any) {
	require.NoError(t, json.Unmarshal(out.Bytes(), &r))
	return r
}

func TestBotClientsRallyOverABadLinkAndEndEqualToTheServer(t *testing.T) {
	var out bytes.Buffer
	tb := simulatedTable(t)
	require.NoError(t, tb.play(t.Context(), options{duration: time.Minute, json: true}, &out))
	r := parseReport(t, &out)
	require.Greater(t, r["paddle_hits"], 20.0)
	require.Equal(t, 0.0, r["mismatches"])
	require.NotContains(t, tb.game.board.Names, botName)
}

func TestAClientThatDiffersIsReportedAndFailsTheRun(t *testing.T) {
	var out bytes.Buffer
	tb := simulatedTable(t)
	boards.OnEnter(tb.bots[0], func(_ netid.ID, b *Board) { b.Spectators = 7 })
	require.ErrorContains(t, tb.play(t.Context(), options{duration: 3 * time.Second, json: true}, &out), "Spectators")
	require.Equal(t, 1.0, parseReport(t, &out)["mismatches"])
}

func TestUnattendedPlayOnRealSockets(t *testing.T) {
	o, err := parseFlags(strings.Fields("-bots 3 -duration 200ms -latency 5ms -jitter 1ms -loss 0.01 -json"), io.Discard)
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, playUnattended(t.Context(), o, &out))
	r := parseReport(t, &out)
	require.Equal(t, 3.0, r["bots"])
	require.Equal(t, 0.0, r["mismatches"])
}

func TestTheFirstToComeHostsAndTheNextJoins(t *testing.T) {
	first, err := joinOrHost(t.Context(), options{addr: "127.0.0.1:0"})
	require.NoError(t, err)
	addr, hosting := strings.CutPrefix(first.where, "hosting ")
	require.True(t, hosting)
	second, err := joinOrHost(t.Context(), options{addr: addr})
	require.NoError(t, err)
	require.Equal(t, "joined "+addr, second.where)

	for _, s := range []*session{first, second} {
		require.Eventually(t, func() bool {
			if s.client.Update(time.Now()) != nil {
				return false
			}
			_, mine := paddles.Mine(s.client)
			return mine != nil
		}, time.Minute, time.Millisecond)
	}
	require.NoError(t, second.leave())
	require.NoError(t, first.leave())
}

func TestImpossibleFlagsAreNamed(t *testing.T) {
	for args, complaint := range map[string]string{
		"-json": "-bots 2", "-bots -1": "-bots -1", "-duration -1s": "-duration", "-loss 5": "-loss", "localhost:1": "-addr",
		"-http :0 -bots 2": "do not go with it", "-http :0 -loss 0.1": "do not go with it", "-bots x": "-h lists",
	} {
		_, err := parseFlags(strings.Fields(args), io.Discard)
		require.ErrorContains(t, err, complaint, args)
	}
}

func TestKeysAreReadWhole(t *testing.T) {
	var keys []rune
	for key := range readKeys(t.Context(), strings.NewReader("é\x1b[A\x1bOB\x1b[1;5A\x1b[3~\n\b\x1bq\x1b")) {
		keys = append(keys, key)
	}
	require.Equal(t, []rune{'é', keyUp, keyDown, keyUp, keyOther, keyEnter, keyBackspace, keyEscape, 'q', keyEscape}, keys)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

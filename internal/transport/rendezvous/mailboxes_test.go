package rendezvous

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestUnfetchedSignalsOfOtherGamesDoNotStopAMemberThatPolls(t *testing.T) {
	var m Mailboxes
	now := time.Now()
	for from := range uint32(maxSignals + 1) {
		m.Deliver(now, Notice{Game: Key{1}, From: from, Signals: []Signal{{Member: 1}}})
	}
	require.Equal(t, maxSignals, m.signals)

	game := &Game{ID: Key{2}, Members: []Member{{ID: 1}, {ID: 2}, {ID: 3}}}
	poll := m.watch(game.ID, Key{1})
	require.Empty(t, m.take(poll, game, 1))
	m.Deliver(now, Notice{Game: game.ID, From: 2, Signals: []Signal{{1, []byte("hi")}, {3, []byte("hi")}}})
	require.Equal(t, []Signal{{2, []byte("hi")}}, m.take(poll, game, 1))
	require.Equal(t, maxSignals, m.signals)
}

package directory

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/rendezvous"
)

func TestAnAddressHasAThousandGamesUntilTheirRecordsExpire(t *testing.T) {
	q, now, creator := newGameQuota(), time.Now(), netip.MustParsePrefix("192.0.2.1/32")
	game := func(n int) rendezvous.Key { return rendezvous.Key{byte(n), byte(n >> 8)} }
	for n := range 1000 {
		require.NoError(t, q.add(now, game(n), creator))
	}
	require.NoError(t, q.add(now, game(0), creator), "it is counted already")
	for range 3 {
		now = now.Add(rendezvous.RecordLife)
		require.ErrorIs(t, q.add(now, game(1000), creator), rendezvous.ErrTooManyGames)
		for n := range 1000 {
			q.renew(now, game(n))
		}
	}
	q.renew(now.Add(time.Minute), game(0))
	require.NoError(t, q.add(now.Add(quotaLife+time.Second), game(1000), creator))
	require.Equal(t, 2, q.counts[creator])
	q.sweep(now.Add(time.Hour))
	require.Empty(t, q.games)
	require.Empty(t, q.counts)
}

func TestAnAddressWithTooManyGamesIsRefusedAndOthersAreNot(t *testing.T) {
	r := start(t, Config{Hosting: &Hosting{}}, defaultExpiry)
	quota := r.served.hosting.games.quota
	quota.limit = 1
	ask := func(from string, game byte, request rendezvous.Request) (reply rendezvous.Reply) {
		request.Secret, request.Token, request.Settings.MaxMembers = rendezvous.Key{game}, rendezvous.Key{1}, 2
		request.Member = rendezvous.Member{ListenKey: rendezvous.Key{1}, DialKey: rendezvous.Key{1}}
		body, err := json.Marshal(request)
		require.NoError(t, err)
		post, answer := httptest.NewRequest(http.MethodPost, rendezvous.Path, bytes.NewReader(body)), httptest.NewRecorder()
		post.RemoteAddr = from
		r.served.ServeHTTP(answer, post)
		require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &reply))
		return reply
	}
	first := ask("[2001:db8::1]:1", 1, create)
	require.Empty(t, first.Refusal)
	refused := ask("[2001:db8::2]:1", 2, create)
	require.Equal(t, rendezvous.Busy, refused.Refusal)
	require.Contains(t, refused.Error, "too many games")

	record := first.Game.Clone()
	record.ID = rendezvous.Key{2}.Hash()
	restore := rendezvous.Request{Op: rendezvous.Restore, Record: record, Absence: r.ask(2, 1, enter).Absence}
	require.Contains(t, ask("[2001:db8::2]:1", 2, restore).Error, "too many games")
	require.Empty(t, ask("[2001:db8:0:1::1]:1", 2, restore).Refusal)

	joined := time.Now()
	require.Empty(t, r.ask(1, 2, enter).Refusal)
	require.Eventually(t, func() bool {
		quota.mu.Lock()
		defer quota.mu.Unlock()
		return !quota.games[first.Game.ID].written.Before(joined)
	}, time.Minute, time.Millisecond, "a write keeps the game in the count")
}

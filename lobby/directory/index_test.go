package directory

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/lobby/internal/wire"
)

var epoch = time.Unix(1e9, 0)

func named(name string) *entry {
	return &entry{id: name, beat: wire.Heartbeat{Server: wire.Server{Name: name}}, expires: epoch.Add(defaultExpiry)}
}

func TestPagesHoldEachLastingServerOnceWhileOthersComeAndGo(t *testing.T) {
	names := rapid.SliceOfN(rapid.StringMatching(`[a-e]{2}`), 0, 20)
	rapid.Check(t, func(t *rapid.T) {
		var x index
		lasting, seen := map[string]bool{}, map[string]bool{}
		for _, name := range names.Draw(t, "first") {
			x.put(named(name))
			lasting[name] = true
		}
		for q, more := (wire.Query{Limit: rapid.IntRange(1, 5).Draw(t, "limit")}), true; more; more = q.After != "" {
			page := x.page(epoch, q)
			require.LessOrEqual(t, len(page.Servers), q.Limit)
			for _, s := range page.Servers {
				require.False(t, seen[s.Name])
				seen[s.Name] = true
			}
			q.After = page.Next
			for _, name := range names.Draw(t, "go") {
				x.remove(name)
				delete(lasting, name)
			}
			for _, name := range names.Draw(t, "come") {
				x.put(named(name))
			}
		}
		for name := range lasting {
			require.True(t, seen[name], name)
		}
	})
}

func TestAFullIndexTakesOnlyRenewalsAndIsSearchedInBoundedSteps(t *testing.T) {
	var x index
	for i := range maxServers {
		x.put(named(fmt.Sprintf("%06d", i)))
	}
	require.True(t, x.hasRoomFor("000007"))
	require.False(t, x.hasRoomFor("new"))

	q := wire.Query{Limit: 10, Filter: wire.Filter{Name: "099999"}}
	for range maxServers/maxScan - 1 {
		page := x.page(epoch, q)
		require.Empty(t, page.Servers)
		q.After = page.Next
	}
	require.Equal(t, wire.Page{Servers: []wire.Server{{Name: "099999"}}}, x.page(epoch, q))
}

func TestARecordEndsAtItsExpiry(t *testing.T) {
	var x index
	x.put(named("a"))
	end := epoch.Add(defaultExpiry)
	x.sweep(end.Add(-1))
	require.NotNil(t, x.get(end.Add(-1), "a"))
	require.Nil(t, x.get(end, "a"))
	require.Empty(t, x.page(end, wire.Query{Limit: 1}).Servers)
	x.sweep(end)
	require.Empty(t, x.entries)
}

func TestStoredValuesOfFormatOneAreReadAndLaterOnesRefused(t *testing.T) {
	later := func(value []byte) []byte { return bytes.Replace(value, []byte(`"format":1`), []byte(`"format":2`), 1) }
	value, err := os.ReadFile("testdata/server-1.json")
	require.NoError(t, err)
	beat, err := parseServer(value)
	require.NoError(t, err)
	require.Equal(t, wire.Heartbeat{Run: wire.Key{2}, Clock: 5000, Server: wire.Server{
		Name: "Attic", Game: "pong", Version: "1", Players: 1, MaxPlayers: 2, Tags: map[string]string{"map": "dust"}, Addr: "192.0.2.1:7777", Key: wire.Key{1},
	}}, beat)
	_, err = parseServer(later(value))
	require.ErrorContains(t, err, "format 2")

	value, err = os.ReadFile("testdata/key-1.json")
	require.NoError(t, err)
	key, err := parseKey(value)
	require.NoError(t, err)
	require.Equal(t, wire.Key{3}, wire.Key(key.Seed()))
	_, err = parseKey(later(value))
	require.ErrorContains(t, err, "format 2")
	_, err = parseKey([]byte(`{"format":1}`))
	require.ErrorContains(t, err, "damaged")
}

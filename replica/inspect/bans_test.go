package inspect_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
)

func writeBans(t *testing.T, path, lines string) {
	require.NoError(t, os.WriteFile(path, []byte("reckon-bans 1\n"+lines), 0o600))
}

func prefixes(bans *transport.Bans) (all []string) {
	for _, ban := range bans.List(time.Now()) {
		all = append(all, ban.Prefix.String())
	}
	return all
}

func savedPrefixes(t *testing.T, path string) []string {
	var saved transport.Bans
	require.NoError(t, saved.Load(path))
	return prefixes(&saved)
}

func TestABanFileThatTheGameDidNotLoadIsEnforcedAndKept(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bans.txt")
	writeBans(t, file, "192.0.2.1\n")
	g := newGame(t, inspect.Config{BanFile: file})
	require.Equal(t, []string{"192.0.2.1/32"}, prefixes(&g.bans))
	g.run("ban 192.0.2.2 forever")
	require.Equal(t, []string{"192.0.2.1/32", "192.0.2.2/32"}, savedPrefixes(t, file))
}

func TestEditsOfTheBanFileOutliveTheNextBan(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bans.txt")
	g := newGame(t, inspect.Config{BanFile: file})
	g.run("ban 192.0.2.1 forever")
	g.run("ban 192.0.2.2 forever")
	writeBans(t, file, "192.0.2.2\n192.0.2.3\n192.0.2.4\n")
	g.run("unban 192.0.2.4")
	g.run("ban 192.0.2.5 forever")
	want := []string{"192.0.2.2/32", "192.0.2.3/32", "192.0.2.5/32"}
	require.Equal(t, want, savedPrefixes(t, file))
	require.Equal(t, want, prefixes(&g.bans))

	writeBans(t, file, "192.0.2.6\n")
	require.Contains(t, g.run("bans"), "192.0.2.6")
}

func TestADamagedBanFileIsLeftAloneAndTheBanIsSavedOnceItIsMended(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bans.txt")
	writeBans(t, file, "192.0.2.1\n192.0.2\n")
	g := newGame(t, inspect.Config{BanFile: file})
	require.Contains(t, strings.Join(get[struct{ Lines []string }](t, g.url+"log").Lines, "\n"), "line 3")
	_, problem := command(t, g.url, "", "ban 192.0.2.9 forever")
	require.Regexp(t, "holds until a restart.*line 3", problem)
	require.Regexp(t, `(?s)192\.0\.2\.9.*line 3`, g.run("bans"))
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, "reckon-bans 1\n192.0.2.1\n192.0.2\n", string(text))

	writeBans(t, file, "192.0.2.1\n192.0.2.2\n")
	g.run("bans")
	require.Equal(t, []string{"192.0.2.1/32", "192.0.2.2/32", "192.0.2.9/32"}, savedPrefixes(t, file))
}

func TestBanningAnIPv6PlayerBansItsSubnetAndSaysSo(t *testing.T) {
	g := newGame(t, inspect.Config{})
	require.Equal(t, "banned 2001:db8:0:7::/64", g.run("ban [2001:db8:0:7::1]:7777 forever"))
	_, banned := g.bans.Find(time.Now(), netip.MustParseAddr("2001:db8:0:7:abcd::2"))
	require.True(t, banned)
	g.run("unban 2001:db8:0:7::1")
	require.Empty(t, prefixes(&g.bans))
}

func TestABanNamesEveryoneWhomItDisconnects(t *testing.T) {
	g := newGame(t, inspect.Config{})
	g.join("ann")
	g.join("bob")
	require.Equal(t, "banned 192.0.2.1", g.run("ban 192.0.2.1 forever"))
	require.Equal(t, `banned 10.0.0.0/24, which disconnects 2 clients: "ann", "bob"`, g.run("ban 10.0.0.0/24 forever"))
}

func TestAnAddressCanBeBannedWhileTheGameIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, err := replica.NewManager(schema, replica.Config{Workers: 1})
		require.NoError(t, err)
		defer m.Close()
		var bans transport.Bans
		r, w := httptest.NewRequest(http.MethodPost, "/command", strings.NewReader(`{"line":"ban 192.0.2.1 1d"}`)), httptest.NewRecorder()
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		inspect.New(m, inspect.Config{Token: token, Bans: &bans}).ServeHTTP(w, r)
		require.Contains(t, w.Body.String(), "banned 192.0.2.1; 1 room did not answer")
		require.Equal(t, []string{"192.0.2.1/32"}, prefixes(&bans))
	})
}

package relay

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pion/turn/v5"
	"github.com/stretchr/testify/require"
)

const secret = "a secret for the tests"

func open(t testing.TB, config Config) *Relay {
	config.Secret = secret
	r, err := Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func urlsOf(servers []Server) (urls []string) {
	for _, s := range servers {
		urls = append(urls, strings.Join(s.URLs, " "))
	}
	return urls
}

func TestTheZeroConfigHasNoServers(t *testing.T) {
	r, err := Open(Config{})
	require.NoError(t, err)
	require.Empty(t, r.Grant("game", 1, "example.com"))
	require.Zero(t, r.Addr())
	require.NoError(t, r.Close())
}

func TestABadConfigIsRefused(t *testing.T) {
	const free = "127.0.0.1:0"
	taken := open(t, Config{Listen: free}).Addr().String()
	var many []string
	for port := range MaxURLs + 1 {
		many = append(many, fmt.Sprint("stun:a:", port+1))
	}
	for want, config := range map[string]Config{
		"at least 16":             {Listen: free, Secret: "short"},
		"no address to listen":    {Public: []string{"example.com"}},
		"cannot be -1":            {MaxAllocations: -1},
		"a total rate of":         {TotalRate: minRate - 1},
		"below the least":         {Rate: minRate - 1},
		"needs its shared secret": {Servers: []string{"turn:example.com"}},
		"is not a URL":            {Servers: []string{"example.com:3478"}},
		"more than 8 URLs":        {Servers: many},
		"0.0.0.0\" is not a":      {Listen: free, Secret: secret, Public: []string{"0.0.0.0"}},
		"not a public address":    {Listen: free, Secret: secret, Public: []string{"https://example.com"}},
		taken:                     {Listen: taken, Secret: secret},
	} {
		_, err := Open(config)
		require.ErrorContains(t, err, want)
	}
}

func TestAClosedRelayFreesItsPort(t *testing.T) {
	r := open(t, Config{Listen: "127.0.0.1:0"})
	require.NoError(t, r.Close())
	open(t, Config{Listen: r.Addr().String()})
}

func TestPlayersAreSentToTheHostOfTheDirectoryUnlessAnotherIsPublic(t *testing.T) {
	both := func(address string) []string {
		return []string{"turn:" + address + "?transport=udp turn:" + address + "?transport=tcp"}
	}
	r := open(t, Config{Listen: "127.0.0.1:0"})
	for host, want := range map[string]string{"example.com": "example.com", "example.com:8443": "example.com", "[2001:db8::1]": "[2001:db8::1]", "[::1]:80": "[::1]"} {
		require.Equal(t, both(want+":"+r.port()), urlsOf(r.Grant("game", 1, host)))
	}
	require.Empty(t, r.Grant("game", 1, "a?b"))

	r = open(t, Config{Listen: "127.0.0.1:0", Public: []string{" 203.0.113.7 "}})
	require.Equal(t, both("203.0.113.7:"+r.port()), urlsOf(r.Grant("game", 1, "example.com")))
	r = open(t, Config{Listen: "127.0.0.1:0", Public: []string{"relay.example.com:443"}})
	require.Equal(t, both("relay.example.com:443"), urlsOf(r.Grant("game", 1, "example.com")))
}

func TestReplicasAgreeOnAGamesServersAndSpreadTheGames(t *testing.T) {
	public := []string{"a:1", "b:1", "c:1", "d:1"}
	first := open(t, Config{Listen: "127.0.0.1:0", Public: slices.Clone(public)})
	slices.Reverse(public)
	second := open(t, Config{Listen: "127.0.0.1:0", Public: public})
	preferred := map[string]int{}
	for i := range 400 {
		urls := urlsOf(first.Grant(fmt.Sprint(i), 1, "x"))
		require.Len(t, urls, 2)
		require.Equal(t, urls, urlsOf(second.Grant(fmt.Sprint(i), 2, "y")))
		preferred[urls[0]]++
	}
	require.Len(t, preferred, 4)
	for _, games := range preferred {
		require.InDelta(t, 100, games, 30)
	}
}

func TestOtherServersGetCredentialsOfTheRESTScheme(t *testing.T) {
	r := open(t, Config{ServerSecret: "theirs", Servers: []string{"stun:a", "stun:b", "TURN:Example.com", " turns:example.com:443"}})
	servers := r.Grant("the game's code", 7, "")
	require.Len(t, servers, 2)
	require.Equal(t, []string{"turn:example.com:3478?transport=udp", "turns:example.com:443?transport=tcp"}, servers[0].URLs)
	require.Regexp(t, `^\d+:[0-9a-f]{32}-7$`, servers[0].Username)
	require.Regexp(t, `^\{"urls":\["stun:[ab]:3478"\]\}$`, string(must(json.Marshal(servers[1]))))

	u, _ := parseUser(servers[0].Username)
	require.WithinDuration(t, time.Now().Add(CredentialLife), u.expiry, time.Minute)
	_, key, ok := turn.LongTermTURNRESTAuthHandler("theirs", Silent.NewLogger(""))(&turn.RequestAttributes{Username: servers[0].Username, SrcAddr: &net.UDPAddr{}})
	require.True(t, ok)
	require.Equal(t, key, turn.GenerateAuthKey(servers[0].Username, "", servers[0].Password))
}

func TestEachMemberHasARelayedAddressOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, member := range []uint32{1, 2, 1<<15 - 1, 1 << 15, 1<<15 + 1, 1 << 16, 1 << 31, 1<<32 - 1} {
		addr := addressOf(member)
		require.True(t, Range.Contains(addr.Addr()) && addr.Port() >= 1024 && !seen[addr.String()], addr)
		seen[addr.String()] = true
	}
}

func FuzzParseURL(f *testing.F) {
	for _, text := range []string{"stun:a", "turn:[::1]:1?transport=tcp", "turns:a.b", "turn:[::1]x", "turn:a:0", "turn:a:65536", "turns:a?transport=udp"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := ParseURL(text); err == nil {
			require.Equal(t, u, must(ParseURL(u.String())))
			require.NotZero(t, uint16(u.Port))
		}
	})
}

func FuzzParseUser(f *testing.F) {
	f.Add("1700000000:abc-7")
	f.Add("1700000000:abc-07")
	f.Fuzz(func(t *testing.T, name string) {
		if u, ok := parseUser(name); ok {
			require.Equal(t, name, fmt.Sprint(u.expiry.Unix(), ":", u.game, "-", u.member))
			require.NotContains(t, u.game, "-")
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

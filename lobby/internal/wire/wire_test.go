package wire

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/proto/printable"
)

func plain() Server {
	return Server{Name: "Attic", Game: "pong", Version: "1", Players: 1, MaxPlayers: 2, Addr: ":7777", Key: Key{1}, Tags: map[string]string{"map": "dust", "eu": ""}}
}

// largest is at every limit, with tags of the given count.
func largest(fill string, tags int) Server {
	s := Server{
		Name: strings.Repeat(fill, maxName), Game: strings.Repeat(fill, maxLabel), Version: strings.Repeat(fill, maxLabel),
		Players: maxPlayers, MaxPlayers: maxPlayers, Addr: strings.Repeat("a", maxAddr-2) + ":1", Key: Key{1}, Tags: map[string]string{},
	}
	for i := range tags {
		s.Tags[string(rune('a'+i))] = strings.Repeat(fill, min(maxTagBytes/tags-1, maxTagValue))
	}
	return s
}

func TestTheLargestAnswerIsNoLargerThanAProbe(t *testing.T) {
	for tags := range maxTags + 1 {
		s := largest("<", tags)
		require.NoError(t, s.Check())
		answer := Answer(Nonce{1}, &s)
		// A string's header has at most three bytes, however the tags share their total.
		require.LessOrEqual(t, len(answer)+2*tags, len(Probe(Nonce{1})))
		got, ok := ParseAnswer(Nonce{1}, answer)
		require.True(t, ok)
		require.Equal(t, s, got)
		_, ok = ParseAnswer(Nonce{2}, answer)
		require.False(t, ok)

		text, err := json.Marshal(s)
		require.NoError(t, err)
		require.Less(t, len(text)*MaxPage, 1<<20)
	}
}

func TestAServerPastALimitIsRefusedByName(t *testing.T) {
	for complaint, spoil := range map[string]func(*Server){
		"no name":              func(s *Server) { s.Name = "" },
		"no game":              func(s *Server) { s.Game = "" },
		"no key":               func(s *Server) { s.Key = Key{} },
		"-1 players":           func(s *Server) { s.Players = -1 },
		"of 1000001":           func(s *Server) { s.MaxPlayers = maxPlayers + 1 },
		"name has 97 bytes":    func(s *Server) { s.Name = strings.Repeat("a", 97) },
		"game has 33 bytes":    func(s *Server) { s.Game = strings.Repeat("a", 33) },
		"name holds U+001B":    func(s *Server) { s.Name = "\x1b[2J" },
		"name holds U+009B":    func(s *Server) { s.Name = "\u009b2J" },
		"name holds U+202E":    func(s *Server) { s.Name = "a\u202eb" },
		"game holds U+2028":    func(s *Server) { s.Game = "a\u2028" },
		"version holds U+000A": func(s *Server) { s.Version = "1\n" },
		"tag map holds U+0009": func(s *Server) { s.Tags["map"] = "\t" },
		"not UTF-8":            func(s *Server) { s.Name = "\xff" },
		`tag name "a b"`:       func(s *Server) { s.Tags["a b"] = "" },
		`tag name ""`:          func(s *Server) { s.Tags[""] = "" },
		"has 129 bytes":        func(s *Server) { s.Tags["a"] = strings.Repeat("a", 129) },
		"17 tags":              func(s *Server) { *s = largest("a", 17) },
		"513 bytes in all":     func(s *Server) { *s = largest("a", 8); s.Tags["z"] = "" },
		`"host" is not`:        func(s *Server) { s.Addr = "host" },
		`":0" is not`:          func(s *Server) { s.Addr = ":0" },
		`":65536" is not`:      func(s *Server) { s.Addr = ":65536" },
		`"a/b:1" names no`:     func(s *Server) { s.Addr = "a/b:1" },
		`%eth0]:1" names no`:   func(s *Server) { s.Addr = "[fe80::1%eth0]:1" },
		"address has 256":      func(s *Server) { s.Addr = strings.Repeat("a", 254) + ":1" },
	} {
		s := plain()
		spoil(&s)
		require.ErrorContains(t, s.Check(), complaint)
		_, ok := ParseAnswer(Nonce{}, Answer(Nonce{}, &s))
		require.False(t, ok, complaint)
	}
}

func TestNamesInAnyScriptPass(t *testing.T) {
	for _, name := range []string{"東京サーバー", "می\u200cخواهم", "👩\u200d🚀 only", `<b>"Zoë"</b>`} {
		s := plain()
		s.Name = name
		require.NoError(t, s.Check())
	}
}

func TestOnlyAWildcardHostIsFilledIn(t *testing.T) {
	for given, want := range map[string]string{
		":7": "192.0.2.1:7", "0.0.0.0:7": "192.0.2.1:7", "[::]:7": "192.0.2.1:7", "a.example:7": "a.example:7", "[2001:db8::1]:7": "[2001:db8::1]:7",
	} {
		s := Server{Addr: given}
		s.SeenFrom(netip.MustParseAddr("::ffff:192.0.2.1"))
		require.Equal(t, want, s.Addr)
	}
}

func TestAFilterMatchesInEveryFieldThatIsSet(t *testing.T) {
	s := plain()
	for _, f := range []Filter{{}, {Game: "pong", Version: "1", Name: "TTI", NotFull: true, Tags: s.Tags}} {
		require.True(t, f.Matches(&s), f)
	}
	for _, f := range []Filter{{Game: "pon"}, {Version: "2"}, {Name: "x"}, {Tags: map[string]string{"map": ""}}, {Tags: map[string]string{"us": ""}}} {
		require.False(t, f.Matches(&s), f)
	}
	s.Players = 2
	require.False(t, Filter{NotFull: true}.Matches(&s))
	s.MaxPlayers = 0
	require.True(t, Filter{NotFull: true}.Matches(&s))
}

func TestAQuerySurvivesItsURL(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a &=%+;#?é")), 0, 12, -1)
	rapid.Check(t, func(t *rapid.T) {
		q := Query{After: text.Draw(t, "after"), Limit: rapid.IntRange(1, MaxPage).Draw(t, "limit"), Filter: Filter{
			Game: text.Draw(t, "game"), Version: text.Draw(t, "version"), Name: text.Draw(t, "name"), NotFull: rapid.Bool().Draw(t, "not full"),
			Tags: rapid.MapOfN(rapid.StringMatching(`[a-z.]{1,6}`), text, 0, maxTags).Draw(t, "tags"),
		}}
		got, err := ParseQuery(q.Encode())
		require.NoError(t, err)
		require.Equal(t, q, got)
	})
}

func FuzzDatagram(f *testing.F) {
	small, large := plain(), largest("a", maxTags)
	f.Add(Probe(Nonce{1}))
	f.Add(Answer(Nonce{}, &small))
	f.Add(Answer(Nonce{}, &large))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		nonce, isProbe := ParseProbe(datagram)
		if isProbe {
			require.LessOrEqual(t, len(Answer(nonce, &large)), len(datagram))
		}
		if s, ok := ParseAnswer(Nonce{}, datagram); ok {
			require.False(t, isProbe, "two servers could be set to answer each other")
			require.NoError(t, printable.Check("all of it", fmt.Sprint(s), 2*ProbeSize))
			require.LessOrEqual(t, len(Answer(Nonce{}, &s)), ProbeSize)
		}
	})
}

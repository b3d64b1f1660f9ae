package directory

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/internal/transport/rendezvous"
)

// ask sends a request as one member of one game.
func (r *rig) ask(game, member byte, request rendezvous.Request) (reply rendezvous.Reply) {
	request.Secret, request.Token = rendezvous.Key{game}, rendezvous.Key{member}
	request.Game = request.Secret.Hash()
	request.Code, request.Settings.MaxMembers = rendezvous.CodeOf(request.Game), rendezvous.MaxMembers
	request.Member = rendezvous.Member{ListenKey: rendezvous.Key{1}, DialKey: rendezvous.Key{1}}
	body, _ := json.Marshal(request)
	_ = json.Unmarshal(r.request(http.MethodPost, rendezvous.Path, string(body)).Body.Bytes(), &reply) // Each test looks at the reply.
	return reply
}

var (
	create = rendezvous.Request{Op: rendezvous.Create}
	enter  = rendezvous.Request{Op: rendezvous.Join}
)

func TestDirectoriesOnOneNATSShareGamesAndGrantOneClaim(t *testing.T) {
	b, err := bus.Open(bus.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { b.Close() })
	config := Config{NATS: NATS{URL: b.URL()}, Hosting: &Hosting{}}
	rigs := []*rig{start(t, config, defaultExpiry), start(t, config, defaultExpiry)}
	require.Empty(t, rigs[0].ask(1, 1, create).Refusal)

	// Each request goes to either directory, all at once.
	all := func(request rendezvous.Request) (replies [rendezvous.MaxMembers - 1]rendezvous.Reply) {
		var wg sync.WaitGroup
		for i := range replies {
			wg.Go(func() { replies[i] = rigs[i%2].ask(1, byte(i+2), request) })
		}
		wg.Wait()
		return replies
	}
	lineup := rendezvous.Lineup{Term: rendezvous.Term{Grant: 1}, Version: 1, Host: 1}
	for _, reply := range all(enter) {
		require.Empty(t, reply.Refusal)
		lineup.Successors = append(lineup.Successors, reply.Self)
	}
	game := rigs[1].ask(1, 1, rendezvous.Request{Op: rendezvous.Update, Lineup: lineup}).Game
	require.Len(t, game.Members, rendezvous.MaxMembers)

	polled := make(chan rendezvous.Reply)
	go func() { polled <- rigs[0].ask(1, 1, rendezvous.Request{Op: rendezvous.Poll, Revision: game.Revision}) }()
	rigs[1].ask(1, 2, rendezvous.Request{Op: rendezvous.Send, Signals: []rendezvous.Signal{{Member: 1, Data: []byte("hi")}}})
	require.Equal(t, []rendezvous.Signal{{Member: lineup.Successors[0], Data: []byte("hi")}}, (<-polled).Signals)

	granted := 0
	for _, reply := range all(rendezvous.Request{Op: rendezvous.Claim, Lineup: lineup}) {
		if reply.Granted {
			granted++
		}
	}
	require.Equal(t, 1, granted)
}

func TestARestartKeepsGamesInItsDirAndOtherwiseSaysThatItIsAnotherStore(t *testing.T) {
	for _, dir := range []string{t.TempDir(), ""} {
		config, poll := Config{NATS: NATS{Dir: dir}, Hosting: &Hosting{}}, rendezvous.Request{Op: rendezvous.Poll}
		var before rendezvous.Absence
		t.Run("before", func(t *testing.T) {
			r := start(t, config, defaultExpiry)
			before = r.ask(1, 1, poll).Absence
			require.Empty(t, r.ask(1, 1, create).Refusal)
		})
		r := start(t, config, defaultExpiry)
		require.Equal(t, dir != "", r.ask(1, 1, poll).Game != nil)
		require.Equal(t, dir != "", r.ask(2, 1, poll).Absence.Store == before.Store)
	}
}

func TestEachMemberIsGivenItsOwnCredentialForTheRelay(t *testing.T) {
	r := start(t, Config{Hosting: &Hosting{Listen: "127.0.0.1:0"}}, defaultExpiry)
	require.True(t, r.served.RelayAddr().IsValid())
	users := map[string]bool{}
	for _, reply := range []rendezvous.Reply{r.ask(1, 1, create), r.ask(1, 2, enter), r.ask(2, 1, create)} {
		users[reply.Servers[len(reply.Servers)-1].Username] = true
	}
	require.Len(t, users, 3)
	behindProxy := r.ask(1, 1, rendezvous.Request{Op: rendezvous.Poll, Host: "lobby.invalid:443"})
	require.Contains(t, behindProxy.Servers[0].URLs[0], "lobby.invalid:")
	require.Empty(t, r.ask(1, 9, rendezvous.Request{Op: rendezvous.Poll}).Servers)
}

func TestAFullDirectoryTakesNoNewGameAndServesThoseThatItHas(t *testing.T) {
	r := start(t, Config{Hosting: &Hosting{}}, defaultExpiry)
	r.served.hosting.games.limit = 1
	require.Empty(t, r.ask(1, 1, create).Refusal)
	require.Contains(t, r.ask(2, 1, create).Error, "the directory is full")
	require.Empty(t, r.ask(1, 2, enter).Refusal)
	tooLong := r.request(http.MethodPost, rendezvous.Path, string(bytes.Repeat([]byte(" "), rendezvous.MaxBody))+"{}")
	require.Equal(t, http.StatusBadRequest, tooLong.Code)
}

func TestAStoredGameOpens(t *testing.T) {
	sample, err := os.ReadFile("testdata/game-1.json")
	require.NoError(t, err)
	game, err := parseGame(sample)
	require.NoError(t, err)
	again, err := json.Marshal(gameRecord{Format: 1, Game: *game})
	require.NoError(t, err)
	require.JSONEq(t, string(sample), string(again))

	_, err = parseGame(bytes.Replace(sample, []byte(`"format":1`), []byte(`"format":2`), 1))
	require.ErrorContains(t, err, "format 2")
}

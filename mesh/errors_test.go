package mesh_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/transport"
)

// refusing makes no request at all.
type refusing struct{}

func (refusing) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("no route") }

func TestEachFailureToJoinHasAName(t *testing.T) {
	t.Parallel()
	r := startLobby(t, func(c *directory.Config) {
		c.Hosting.Listen = ""
		c.Identify = func(_ context.Context, token string) (string, error) {
			return "", map[string]error{"banned": errors.New("no")}[token]
		}
	})
	listingOnly := startLobby(t, func(c *directory.Config) { c.Hosting = nil })
	website := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer website.Close()
	alone := r.game()
	alone.MaxMembers = 1
	open, full := host(t, r.game()).Code(), host(t, alone).Code()
	offline := &http.Client{Transport: refusing{}}

	for name, c := range map[string]struct {
		code   string
		change func(*mesh.Config)
		is     error
	}{
		"a short code":       {"ABC", nil, mesh.ErrBadCode},
		"a stray character":  {"ABCDE-FGHJ!", nil, mesh.ErrBadCode},
		"a wrong code":       {"ABCDE-FGHJK", nil, mesh.ErrNoGame},
		"a full game":        {full, nil, transport.ErrFull},
		"another game":       {open, func(c *mesh.Config) { c.Schema = entity.NewSchema("other") }, transport.ErrVersion},
		"a refused player":   {open, func(c *mesh.Config) { c.Directory.Credential = "banned" }, transport.ErrDenied},
		"no relay":           {open, func(c *mesh.Config) { c.RelayOnly = true }, mesh.ErrNoRelay},
		"no relay on a LAN":  {open, func(c *mesh.Config) { c.RelayOnly, c.Directory.URL, c.LAN = true, "", loopbackLAN(t) }, mesh.ErrNoRelay},
		"no such LAN":        {open, func(c *mesh.Config) { c.Directory.URL, c.LAN.Addr = "", "attic" }, mesh.ErrLAN},
		"no URL":             {open, func(c *mesh.Config) { c.Directory.URL = "lobby" }, mesh.ErrDirectory},
		"no route":           {open, func(c *mesh.Config) { c.Directory.HTTPClient = offline }, mesh.ErrDirectory},
		"no hosting":         {open, func(c *mesh.Config) { c.Directory = listingOnly.chat().Directory }, mesh.ErrDirectory},
		"not a directory":    {open, func(c *mesh.Config) { c.Directory.URL = website.URL }, mesh.ErrDirectory},
		"http beyond itself": {open, func(c *mesh.Config) { c.Directory = lobby.Directory{URL: "http://lobby.invalid", HTTPClient: offline} }, transport.ErrInsecure},
	} {
		config := r.game()
		if c.change != nil {
			c.change(&config)
		}
		g, err := mesh.Join(t.Context(), c.code, config)
		require.ErrorIs(t, err, c.is, name)
		require.Nil(t, g)
		t.Log(err)
	}
}

func TestCommonFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	alone, offline := r.chat(), r.chat()
	alone.MaxMembers, offline.Directory.HTTPClient = 1, &http.Client{Transport: refusing{}}
	g := host(t, alone)
	failure := func(code string, config mesh.Config) error {
		_, err := mesh.Join(t.Context(), code, config)
		return err
	}
	require.ErrorContains(t, failure("ABCDE-FGHJK", r.chat()), "check it with the host")
	require.ErrorContains(t, failure(g.Code(), offline), "that a directory runs there")
	require.ErrorContains(t, failure(g.Code(), r.chat()), "try again when one has left")
	require.NoError(t, g.SetLocked(true))
	var err error
	until(t, func() bool {
		err = failure(g.Code(), r.chat())
		return errors.Is(err, mesh.ErrLocked)
	})
	require.ErrorContains(t, err, "ask the host to unlock it")
}

// noPolls keeps a member from learning of any other.
type noPolls struct{}

func (noPolls) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Authorization") == "" { // Only the request that creates the game has the credential.
		return refusing{}.RoundTrip(r)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestAHostThatDoesNotAnswerIsNamed(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	deaf := r.chat()
	deaf.Directory.Credential, deaf.Directory.HTTPClient = "token", &http.Client{Transport: noPolls{}}
	code := host(t, deaf).Code()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := mesh.Join(ctx, code, r.chat())
	require.ErrorIs(t, err, mesh.ErrNoAnswer)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestGuessingCodesIsRefusedEvenForTheRightOne(t *testing.T) {
	t.Parallel()
	config := startLobby(t).chat()
	code := host(t, config).Code()
	until(t, func() bool {
		_, err := mesh.Join(t.Context(), "ABCDE-FGHJK", config)
		if errors.Is(err, mesh.ErrNoGame) {
			return false
		}
		require.ErrorIs(t, err, mesh.ErrTooManyTries)
		g, err := mesh.Join(t.Context(), code, config)
		if err == nil { // A second has just passed.
			g.Close()
		}
		return errors.Is(err, mesh.ErrTooManyTries)
	})
}

func TestMistakesInTheConfigAreNamed(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	for complaint, change := range map[string]func(*mesh.Config){
		"from 1 to 16":      func(c *mesh.Config) { c.MaxMembers = 17 },
		"half a second":     func(c *mesh.Config) { c.MaxUndo = time.Second/2 - 1 },
		"needs a Schema":    func(c *mesh.Config) { c.Schema = nil },
		"needs Config.Open": func(c *mesh.Config) { c.Open = nil },
		"tick rate":         func(c *mesh.Config) { c.Replica.TickRate = -1 },
		"the limit is 96":   func(c *mesh.Config) { c.Name = strings.Repeat("a", 97) },
		"not printable":     func(c *mesh.Config) { c.Name = "a\nb" },
		"no level": func(c *mesh.Config) {
			c.Open = func(context.Context, *mesh.Room) (func(time.Duration), error) { panic("no level") }
		},
	} {
		config := r.game()
		change(&config)
		_, err := mesh.Host(t.Context(), config)
		require.ErrorContains(t, err, complaint)
	}
	config := r.game()
	config.Name, config.MaxUndo = strings.Repeat("a", 96), time.Second/2
	host(t, config)
}

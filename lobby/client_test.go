package lobby

import (
	"crypto/ed25519"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/lobby/internal/ticket"
	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport"
)

// standIn is a directory without sockets, so that it can run on virtual time.
type standIn http.HandlerFunc

func (s standIn) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s(w, r)
	return w.Result(), nil
}

func (s standIn) directory() Directory {
	return Directory{URL: "http://127.0.0.1/base/", HTTPClient: &http.Client{Transport: s}}
}

func TestAnAnswerThatIsNotADirectorysIsAPrintableError(t *testing.T) {
	rude, _ := json.Marshal(wire.Page{Servers: []wire.Server{sample("\x1b[2J").toWire()}})
	for _, c := range []struct {
		status          int
		body, complaint string
	}{
		{200, "<html>", "does not answer as a directory"},
		{200, "{}", "no list"},
		{200, string(rude), "U+001B"},
		{200, `{"servers":[],"next":"a"}`, "do not end"},
		{200, strings.Repeat(" ", maxReply+1), "more than"},
		{302, "", "HTTP 302"},
		{404, "nothing here", "HTTP 404"},
		{400, `{"error":"\u001b[2J"}`, "HTTP 400"},
		{503, `{"error":"on hold"}`, "on hold"},
	} {
		err := failure(standIn(func(w http.ResponseWriter, r *http.Request) {
			require.Equal(t, "/base/v1/servers", r.URL.Path)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}).directory().List(t.Context(), Filter{}))
		require.ErrorContains(t, err, c.complaint)
		require.NoError(t, printable.Check("the error", err.Error(), 1000))
	}
}

func TestAClientSlowsDownWhenAskedButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals := 3
		d := standIn(func(w http.ResponseWriter, _ *http.Request) {
			refusals--
			if refusals >= 0 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			_, _ = io.WriteString(w, `{"servers":[]}`)
		}).directory()
		start := time.Now()
		require.NoError(t, failure(d.List(t.Context(), Filter{})))
		require.Equal(t, 3*busyPause, time.Since(start))
		refusals = 1000
		require.ErrorContains(t, failure(d.List(t.Context(), Filter{})), "429")
	})
}

// heartbeats is a directory that only takes note.
type heartbeats struct {
	key   ed25519.PrivateKey
	delay time.Duration
	mu    sync.Mutex
	down  bool
	log   []string
	last  wire.Heartbeat
}

func (h *heartbeats) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	_ = json.NewDecoder(r.Body).Decode(&h.last)
	h.log = append(h.log, r.Method+" "+h.last.Server.Name+" "+(time.Duration(h.last.Clock)*time.Millisecond).String())
	if h.down {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	h.mu.Unlock()
	time.Sleep(h.delay)
	_ = json.NewEncoder(w).Encode(wire.Lease{TicketKey: wire.Key(h.key.Public().(ed25519.PublicKey)), Renew: 5000})
}

func (h *heartbeats) setDown(down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = down
}

func (h *heartbeats) ticket() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return []byte(ticket.Ticket{Server: h.last.Server.Key, Run: h.last.Run, Expires: h.last.Clock + 30_000}.Sign(h.key))
}

func TestHeartbeatsKeepTimeGatherChangesAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, s := heartbeats{key: ed25519.NewKeyFromSeed(make([]byte, 32))}, sample("a")
		var l Listing
		require.NoError(t, l.Set(s))
		require.NoError(t, l.Register(t.Context(), standIn(h.serve).directory()))
		require.ErrorContains(t, l.Register(t.Context(), standIn(h.serve).directory()), "already")
		time.Sleep(5500 * time.Millisecond)
		for _, s.Name = range []string{"b", "c"} {
			require.NoError(t, l.Set(s))
		}
		time.Sleep(time.Second)
		h.setDown(true)
		time.Sleep(6 * time.Second)
		h.setDown(false)
		time.Sleep(2 * time.Second)
		s.Name, s.Addr = "moved", ":1"
		require.NoError(t, l.Set(s))
		synctest.Wait()
		require.NoError(t, l.Close())
		require.Equal(t, []string{
			"PUT a 0s", "PUT a 5s", "PUT c 6s", "PUT c 11s", "PUT c 12s", "PUT c 13s", "DELETE c 13s", "PUT moved 14.5s", "DELETE moved 14.5s",
		}, h.log)
	})
}

func TestATicketWorksFromBeforeRegisterReturnsUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := heartbeats{key: ed25519.NewKeyFromSeed(make([]byte, 32)), delay: time.Second}
		var l Listing
		require.NoError(t, l.Set(sample("a")))
		go func() { _ = l.Register(t.Context(), standIn(h.serve).directory()) }()
		defer l.Close()
		synctest.Wait()
		early, late, tooLate := h.ticket(), h.ticket(), h.ticket()

		_, err := l.Check(t.Context(), early, nil)
		require.NoError(t, err)
		time.Sleep(28 * time.Second)
		_, err = l.Check(t.Context(), late, nil)
		require.NoError(t, err)
		time.Sleep(time.Second)
		_, err = l.Check(t.Context(), tooLate, nil)
		require.ErrorContains(t, err, "expired")
	})
}

func TestCloseLetsAHeartbeatFinishBeforeItSaysGoodbye(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := heartbeats{key: ed25519.NewKeyFromSeed(make([]byte, 32)), delay: 500 * time.Millisecond}
		var l Listing
		require.NoError(t, l.Set(sample("a")))
		require.NoError(t, l.Register(t.Context(), standIn(func(w http.ResponseWriter, r *http.Request) {
			h.serve(w, r)
			require.NoError(t, r.Context().Err())
		}).directory()))
		time.Sleep(5100 * time.Millisecond)
		require.NoError(t, l.Close())
		require.Equal(t, []string{"PUT a 0s", "PUT a 5.5s", "DELETE a 5.5s"}, h.log)
	})
}

func TestACredentialGoesOverPlainHTTPOnlyToLoopbackOrIfAllowed(t *testing.T) {
	var tokens []string
	d := standIn(func(w http.ResponseWriter, r *http.Request) {
		tokens = append(tokens, r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, `{"ticket":"t","servers":[]}`)
	}).directory()
	d.URL, d.Credential = "http://lobby.test", "secret"
	_, err := d.Ticket(t.Context(), sample("a"))
	require.ErrorIs(t, err, transport.ErrInsecure)
	require.Regexp(t, "https://.*AllowInsecure", err)
	var listing Listing
	require.NoError(t, listing.Set(sample("a")))
	require.ErrorIs(t, listing.Register(t.Context(), d), transport.ErrInsecure)
	require.NoError(t, failure(d.List(t.Context(), Filter{})))
	require.Equal(t, []string{""}, slices.Compact(tokens))

	for _, d.URL = range []string{"https://lobby.test", "http://localhost:7780", "http://lobby.test"} {
		d.AllowInsecure = d.URL == "http://lobby.test"
		_, err = d.Ticket(t.Context(), sample("a"))
		require.NoError(t, err, d.URL)
	}
}

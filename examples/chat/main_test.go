package main

import (
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
)

// terminal is one run of the chat.
type terminal struct {
	keys  io.WriteCloser
	ended chan error

	mu     sync.Mutex
	screen strings.Builder
}

func (t *terminal) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Write(text)
}

// shows waits for a text, and returns the rest of its line.
func (t *terminal) shows(tb testing.TB, text string) (rest string) {
	tb.Helper()
	require.Eventually(tb, func() (found bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		_, rest, found = strings.Cut(t.screen.String(), text)
		return found
	}, time.Minute, 10*time.Millisecond, text)
	rest, _, _ = strings.Cut(rest, "\n")
	return rest
}

func TestAChatOutlivesWhoeverBeganIt(t *testing.T) {
	d, err := directory.Open(t.Context(), directory.Config{Credential: "0123456789abcdef", Hosting: &directory.Hosting{Listen: "127.0.0.1:0"}})
	require.NoError(t, err)
	defer d.Close()
	web := httptest.NewServer(d)
	defer web.Close()
	start := func(name, code string) *terminal {
		in, keys := io.Pipe()
		term := &terminal{keys: keys, ended: make(chan error, 1)}
		config := mesh.Config{Name: name, Directory: lobby.Directory{URL: web.URL}, MaySucceed: func(mesh.Member) bool { return true }}
		go func() { term.ended <- chat(t.Context(), config, code, in, term) }()
		return term
	}
	leave := func(term *terminal) {
		term.keys.Close()
		require.NoError(t, <-term.ended)
	}

	ann := start("Ann", "")
	code := ann.shows(t, "the code is ")
	bo := start("Bo", code)
	ann.shows(t, "* #2 Bo is here")
	fmt.Fprint(ann.keys, "bye\x1b[2J\r\n")
	leave(ann)
	require.Equal(t, "bye [2J", bo.shows(t, "#1 Ann: "))
	bo.shows(t, "* #1 Ann has left")

	cy := start("Cy", code)
	fmt.Fprintln(cy.keys, "hello")
	bo.shows(t, "#3 Cy: hello")
	leave(cy)
	leave(bo)
}

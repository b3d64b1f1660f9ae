package lobby

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/lobby/internal/wire"
)

// parrot gives every request the same answer, and opens no connection.
type parrot struct {
	status int
	body   []byte
	asked  int
}

func (p *parrot) RoundTrip(*http.Request) (*http.Response, error) {
	p.asked++
	return &http.Response{StatusCode: p.status, Body: io.NopCloser(bytes.NewReader(p.body))}, nil
}

// FuzzAHostileDirectory checks that a listing ends, and that nothing from it could steer a terminal.
func FuzzAHostileDirectory(f *testing.F) {
	listed := wire.Server{Name: "Attic", Game: "pong", Players: 1, Tags: map[string]string{"map": "dust"}, Addr: "192.0.2.1:7777", Key: wire.Key{1}}
	for i, answer := range []any{wire.Page{Servers: []wire.Server{listed}, Next: "a"}, wire.TicketReply{Ticket: "t"}, wire.Refusal{Error: "no"}} {
		body, err := json.Marshal(answer)
		require.NoError(f, err)
		f.Add(byte(i), body)
	}
	statuses := []int{http.StatusOK, http.StatusOK, http.StatusUnauthorized, http.StatusGone, http.StatusBadRequest}
	f.Fuzz(func(t *testing.T, status byte, body []byte) {
		hostile := &parrot{status: statuses[int(status)%len(statuses)], body: body}
		d := Directory{URL: "http://127.0.0.1", HTTPClient: &http.Client{Transport: hostile}}
		printable := func(v ...any) { require.NoError(t, printable.Check("it", fmt.Sprint(v...), 4096)) }
		for s, err := range d.List(t.Context(), Filter{}) {
			printable(s, err)
		}
		require.LessOrEqual(t, hostile.asked, 2, "the same page was asked for again")
		_, err := d.Ticket(t.Context(), fromWire(listed))
		require.True(t, err != nil || hostile.status == http.StatusOK)
		printable(err)
	})
}

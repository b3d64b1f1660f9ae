package conformance

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/wire"
)

func TestEveryKindOfDifferenceIsFound(t *testing.T) {
	s, want := record(conditions{name: "short", seed: 1, length: 4 * time.Second, crowd: 1, link: near, events: true})
	text, err := json.Marshal(want)
	require.NoError(t, err)

	// sent changes the first message of a kind.
	sent := func(kind wire.Kind, change func(r *result, frame, i int)) func(*result) {
		return func(r *result) {
			for frame, o := range r.Frames {
				if i := slices.IndexFunc(o.Sent, func(m sentMessage) bool { return wire.Kind(m.Data[0]) == kind }); i >= 0 {
					change(r, frame, i)
					return
				}
			}
			t.Fatalf("no message of kind %d was sent", kind)
		}
	}
	drop := func(r *result, frame, i int) { r.Frames[frame].Sent = slices.Delete(r.Frames[frame].Sent, i, i+1) }
	damage := func(r *result, frame, i int) { data := r.Frames[frame].Sent[i].Data; data[len(data)-1] ^= 1 }
	delay := func(by int) func(*result, int, int) {
		return func(r *result, frame, i int) {
			r.Frames[frame+by].Sent = slices.Insert(r.Frames[frame+by].Sent, 0, r.Frames[frame].Sent[i])
			drop(r, frame, i)
		}
	}
	entered := func(r *result) *outcome {
		return &r.Frames[slices.IndexFunc(r.Frames, func(o outcome) bool { return len(o.Entities) > 0 })]
	}
	for about, c := range map[string]struct {
		change func(r *result)
		found  string // or empty, if that is allowed
	}{
		"nothing":                   {func(*result) {}, ""},
		"rounding":                  {func(r *result) { entered(r).Tick += 1e-8 }, ""},
		"entities in another order": {func(r *result) { slices.Reverse(entered(r).Entities) }, ""},
		"a message one frame late":  {sent(wire.KindLoaded, delay(1)), ""},

		"another case":              {func(r *result) { r.Name = "other" }, "the result is of"},
		"a frame too few":           {func(r *result) { r.Frames = r.Frames[1:] }, "the result is of"},
		"the tick":                  {func(r *result) { entered(r).Tick += 1e-5 }, "status"},
		"a missing entity":          {func(r *result) { entered(r).Entities = entered(r).Entities[1:] }, "an entity"},
		"a value":                   {func(r *result) { entered(r).Entities[0].Value.([]any)[0] = nil }, "an entity"},
		"a missing callback":        {func(r *result) { entered(r).Callbacks = entered(r).Callbacks[1:] }, "a callback"},
		"a message two frames late": {sent(wire.KindLoaded, delay(2)), "loaded"},
		"no hello":                  {sent(wire.KindHello, drop), "hello"},
		"an input one frame late":   {sent(wire.KindInput, delay(1)), "input frame"},
		"a write's value":           {sent(wire.KindWrite, damage), "a write"},
		"a write's mode":            {sent(wire.KindWrite, func(r *result, frame, i int) { r.Frames[frame].Sent[i].Mode = 0 }), "a write"},
		"a call's value":            {sent(wire.KindCall, damage), "a call"},
		"no reply":                  {sent(wire.KindReply, drop), "the reply"},
		"an empty message":          {sent(wire.KindAck, func(r *result, frame, i int) { r.Frames[frame].Sent[i].Data = nil }), "malformed"},
		"an ack of too much":        {sent(wire.KindAck, func(r *result, frame, i int) { r.Frames[frame].Sent[i].Data[2] = 127 }), "only"},
		"no acks": {func(r *result) {
			for i := range r.Frames {
				r.Frames[i].Sent = slices.DeleteFunc(r.Frames[i].Sent, func(m sentMessage) bool { return wire.Kind(m.Data[0]) == wire.KindAck })
			}
		}, "has not acknowledged"},
	} {
		got := new(result)
		require.NoError(t, json.Unmarshal(text, got))
		c.change(got)
		if err := compare(s, want, got); c.found == "" {
			require.NoError(t, err, about)
		} else {
			require.ErrorContains(t, err, c.found, about)
		}
	}
}

func TestOnlyTheStatedOrderOfCallbacksCounts(t *testing.T) {
	exit1, exit2, enter1, room := callback{Kind: "exit", ID: 1}, callback{Kind: "exit", ID: 2}, callback{Kind: "enter", ID: 1}, callback{Kind: "room"}
	first, second, synced := callback{Kind: "event", Tick: 1}, callback{Kind: "event", Tick: 2}, callback{Kind: "synced"}
	require.NoError(t, compareCallbacks([]callback{exit1, exit2, room, first, synced}, []callback{exit2, exit1, synced, first, room}))
	require.Error(t, compareCallbacks([]callback{enter1, exit1}, []callback{exit1, enter1}))
	require.Error(t, compareCallbacks([]callback{exit1, room}, []callback{room, exit1}))
	require.Error(t, compareCallbacks([]callback{first, second}, []callback{second, first}))
}

func TestTheReadmeNamesEveryCase(t *testing.T) {
	readme, err := os.ReadFile("../../../clients/conformance/README.md")
	require.NoError(t, err)
	_, table, _ := bytes.Cut(readme, []byte("## The cases"))
	for _, c := range cases {
		require.Regexp(t, `[|;] `+c.name+`( \||;)`, string(table))
	}
}

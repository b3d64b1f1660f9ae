package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
)

type storedMessage struct {
	Seq     uint64
	Subject string
	Data    []byte
}

// restoreStream fills a NATS from a file, under the same names and sequence numbers.
func (r *rig) restoreStream(path string) {
	ctx, js := r.t.Context(), r.nats.JS
	file, err := os.ReadFile(path)
	require.NoError(r.t, err)
	var messages []storedMessage
	require.NoError(r.t, json.Unmarshal(file, &messages))
	s, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "reckon_cmVhbG0", Subjects: []string{"reckon._cmVhbG0.journal.>"}, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
	})
	require.NoError(r.t, err)
	var last uint64
	for _, m := range messages {
		for ; last < m.Seq; last++ { // each replaces the one before
			_, err := js.Publish(ctx, m.Subject, m.Data)
			require.NoError(r.t, err)
		}
	}
	info, err := s.Info(ctx)
	require.NoError(r.t, err)
	require.Len(r.t, messages, int(info.State.Msgs))
}

// The file is the stream of a server that died. After the last checkpoints, Ada had left "seldom a"
// for "seldom b", in a move so large that it is stored apart, and an event had followed. Bob had stayed.
func TestAClusterOfTheFirstReleaseReopens(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, false)
	r.restoreStream("testdata/stream-v1.json")
	seen := make(chan string, 16)
	r.config.Open = func(_ context.Context, room *cluster.Room) (func(time.Duration), error) {
		gossip.Handle(room, func(from, text string) { seen <- from + " tells " + room.Name() + ": " + text })
		ticks := 0
		return func(time.Duration) {
			if ticks++; ticks == 2 {
				for id, h := range heroes.All(room.Manager) {
					p := room.Owner(id)
					seen <- fmt.Sprint(room.Name(), ": ", uint64(id), " ", p.Identity(), " ", p.Data.(*profile).token, " ", len(h.hoard))
				}
			}
		}, nil
	}
	node, _ := r.runNode()
	require.EqualValues(t, 4, node.Status().Server)
	r.until("the rooms reopen", func() bool { return len(seen) >= 3 })
	require.NoError(t, node.Open(t.Context(), "seldom a"))
	require.ElementsMatch(t, []string{
		"seldom a: 536870914 bob tin 3", "seldom b: 536870913 ada gold 300000", "seldom a tells seldom b: farewell",
	}, []string{<-seen, <-seen, <-seen})
	require.Empty(t, seen)
}

package cluster_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/voice"
)

var chat = voice.Define(schema)

// fullFrames is a codec that uses every byte that it may. It never decodes.
type fullFrames struct{ voice.Codec }

func (fullFrames) NewEncoder() (voice.Encoder, error) { return fullFrames{}, nil }

func (fullFrames) Encode(_ []float32, frame []byte) (int, error) { return len(frame), nil }

func TestVoiceAndItsMutesFollowAPlayerToAnotherServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, false)
	r.config.Open = func(ctx context.Context, room *cluster.Room) (func(time.Duration), error) {
		chat.Serve(room.Manager, voice.Config{})
		return openRoom(ctx, room)
	}
	r.start(false)
	r.start(false)
	r.meet()
	a, b := r.apart("match 1", "match 2")
	ada, friend, pest := r.join(a.ask("status").UDP, "match 1"), r.join(b.ask("status").WS, "match 2"), r.join(b.ask("status").UDP, "match 2")
	voices := map[*player]*voice.Client{}
	for _, p := range r.players {
		voices[p] = chat.Join(p.Client, fullFrames{})
	}
	require.NoError(t, voices[ada].SetMuted(pest.ID(), true))
	hears := func(listener, speaker *player) bool {
		id, _ := speaker.hero()
		return slices.Contains(voices[listener].Speakers(), voice.Speaker{Player: speaker.ID(), Entity: id})
	}
	r.until("there is voice", func() bool { return voices[ada].Speak(nil) == nil })

	r.travel(ada, "match 2")
	heard := 0
	r.until("they talk", func() bool {
		for _, v := range voices {
			_ = v.Speak(slices.Repeat([]float32{0.5}, voice.FrameSamples/2))
		}
		require.False(t, hears(ada, pest))
		if hears(ada, friend) && hears(friend, ada) && hears(friend, pest) {
			heard++
		}
		return heard > 30
	})
}

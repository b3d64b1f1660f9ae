package opus_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/test/speech"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/voice"
	"github.com/reckon/reckon/voice/opus"
)

type walker struct {
	Pos entity.Vec2 `net:"position"`
}

var (
	schema  = entity.NewSchema("talk")
	walkers = entity.Define[walker](schema, "walker")
	chat    = voice.Define(schema)
)

var sentences = []string{
	"Two of them are coming over the bridge, so keep your heads down and wait for my signal.",
	"I need ammunition.",
	"Meet me behind the old mill when the gate opens, and bring whatever you found in the cellar.",
	"Look out, above you!",
	"That was close, but we have the flag, and nobody has seen which way we went.",
}

// counting is the codec, counting the lost frames that it could restore from the one after.
type counting struct {
	opus.Codec
	voice.Decoder
	restored int
}

func (c *counting) NewDecoder() (_ voice.Decoder, err error) {
	c.Decoder, err = c.Codec.NewDecoder()
	return c, err
}

func (c *counting) Conceal(following []byte, pcm []float32) error {
	if following != nil {
		c.restored++
	}
	return c.Decoder.Conceal(following, pcm)
}

// chunk is the samples that a sound card records or plays at a time: 10 ms.
const chunk = voice.SampleRate / 100

// script is what the microphone hears, and for each chunk of it whether the key is held.
type script struct {
	said []float32
	held []bool
}

func newScript(t *testing.T) (s script) {
	for _, sentence := range sentences {
		pcm := speech.Say(t, sentence)
		chunks, pause := len(pcm)/chunk, 73
		s.said = slices.Concat(s.said, pcm[:chunks*chunk], make([]float32, pause*chunk))
		s.held = slices.Concat(s.held, slices.Repeat([]bool{true}, chunks), make([]bool, pause))
	}
	return s
}

// setting is the conditions of a call.
type setting struct {
	game    replica.Config
	voice   voice.Config
	link    netsim.Conditions
	budgets []int // if any, the players have each in turn for half a second
}

// call has one player speak the script to another. Both clients draw 60 frames a second. It returns what the other's
// sound card played, from the same moment on.
func (s script) call(t *testing.T, in setting, codec voice.Codec) (heard []float32, stats voice.ClientStats) {
	w := replicatest.New(t, schema, in.game)
	chat.Serve(w.Server, in.voice)
	w.Server.OnJoin(func(p *replica.Peer) { p.Own(walkers.Spawn(w.Server, &walker{})) })
	w.Step = func(dt time.Duration) {
		for _, walker := range walkers.All(w.Server) {
			walker.Pos = entity.Vec2{X: walker.Pos.Y + dt.Seconds(), Y: 1 - walker.Pos.X}
		}
		for p := range w.Server.Peers() {
			if len(in.budgets) > 0 {
				p.SetBudget(in.budgets[int(w.Server.Tick())/15%len(in.budgets)])
			}
		}
	}
	join := func() *voice.Client {
		c := w.Join(in.link)
		w.SetFrameRate(c, 60)
		return chat.Join(c, codec)
	}
	speaker, listener := join(), join()
	w.Until(func() bool { return speaker.Speak(nil) == nil && listener.Speak(nil) == nil })

	// The frames of a third client stand in for the sound cards' interrupts. At each, one chunk has just been
	// recorded, and the next is about to be played.
	card, stereo, at := w.Join(netsim.Conditions{}), make([]float32, 2*chunk), 0
	heard = make([]float32, chunk)
	w.SetFrameRate(card, 100)
	w.OnFrame(card, func(time.Time) {
		if at < len(s.held) && s.held[at] {
			require.NoError(t, speaker.Speak(s.said[at*chunk:][:chunk]))
		} else {
			speaker.StopSpeaking()
		}
		at++
		listener.Mix(stereo)
		for i := range chunk {
			heard = append(heard, stereo[2*i])
		}
	})
	w.Until(func() bool { return at > len(s.held)+100 })
	return heard, listener.Stats()
}

// compare finds each half second of speech in what was heard. It returns their delays in milliseconds, and how
// like the original they are on average.
func compare(said, heard []float32) (delays []int, likeness float64) {
	const part, longest, loud = 500, 600, 0.05
	from, to := speech.Envelope(said), speech.Envelope(heard)
	for at := 0; at+part <= len(from); at += part {
		if window := from[at : at+part]; slices.Max(window[:part/2]) > loud && slices.Max(window[part/2:]) > loud {
			delay, r := speech.Find(window, to[at:at+part+longest])
			delays, likeness = append(delays, delay), likeness+r
		}
	}
	return delays, likeness / float64(len(delays))
}

// All of this is on virtual time. With -v it prints the figures of docs/voice.md.
func TestSpeechIsHeardSoonAndWhole(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	poor := netsim.Conditions{Latency: 50 * ms, Jitter: 20 * ms, Loss: 0.05}
	steady := netsim.Conditions{Latency: 50 * ms}
	// Reckon adds at most 100 ms, on average and to 95% of the speech. Without the passes between ticks, a frame can
	// wait half a tick longer. Two poor links lose 9.75% of the frames, and the jitter buffer lets 5% more be late.
	const most, halfTick = 100, 17
	script := newScript(t)
	for _, c := range []struct {
		name string
		setting
		seeds               uint64
		high                int // the most for the 95th percentile
		concealed, likeness float64
	}{
		{"poor link", setting{link: poor}, 4, most, 0.16, 0.9},
		{"poor link, 5 ticks", setting{link: poor, game: replica.Config{TickRate: 5}}, 2, most, 0.16, 0.9},
		{"poor link, fewer packets", setting{link: poor, voice: voice.Config{FewerPackets: true}}, 2, most + halfTick, 0.16, 0.9},
		{"poor link, budget of 4000", setting{link: poor, game: replica.Config{Budget: 4000}}, 2, most + halfTick, 0.16, 0.85},
		{"steady link", setting{link: steady}, 1, most, 0.01, 0.97},
		{"steady link, both bitrates in turn", setting{link: steady, budgets: []int{4000, 10_000}}, 1, most + halfTick, 0.01, 0.95},
	} {
		t.Run(c.name, func(t *testing.T) {
			var delays []int
			var likeness float64
			var codec counting
			var total voice.ClientStats
			for c.game.Seed = 1; c.game.Seed <= c.seeds; c.game.Seed++ {
				heard, stats := script.call(t, c.setting, &codec)
				some, r := compare(script.said, heard)
				delays, likeness = append(delays, some...), likeness+r/float64(c.seeds)
				total.Frames, total.Concealed = total.Frames+stats.Frames, total.Concealed+stats.Concealed
			}
			slices.Sort(delays)
			sum, links := 0, int(2*c.link.Latency/ms)
			for _, delay := range delays {
				sum += delay
			}
			added, concealed := sum/len(delays)-links, float64(total.Concealed)/float64(total.Frames)
			high := delays[len(delays)*95/100] - links
			t.Logf("added to the links' %d ms: mean %d ms, 95th percentile %d; of %d frames %.1f%% concealed, %.1f%% with the next at hand; likeness %.3f",
				links, added, high, total.Frames, 100*concealed, 100*float64(codec.restored)/float64(total.Frames), likeness)
			require.Greater(t, added, 20, "a frame takes that long to speak")
			require.LessOrEqual(t, added, most)
			require.LessOrEqual(t, high, c.high)
			require.LessOrEqual(t, concealed, c.concealed)
			require.GreaterOrEqual(t, likeness, c.likeness)
		})
	}
}

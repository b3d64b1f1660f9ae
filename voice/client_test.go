package voice_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/voice"
)

// byHand adds a player whose sound card is left to the test.
func (r *rig) byHand(codec voice.Codec) (*replica.Client, *voice.Client) {
	game := r.Join(steady)
	v := chat.Join(game, codec)
	r.SetFrameRate(game, 50)
	r.Until(func() bool { return v.Speak(nil) == nil })
	return game, v
}

func TestMixAddsTheSpeakersAtTheirGains(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	game, listener := r.byHand(flat{})
	stereo := make([]float32, 2*voice.FrameSamples)
	r.OnFrame(game, func(time.Time) { listener.Mix(stereo) })
	requireSamples := func(left, right float32) {
		t.Helper()
		r.Run(time.Second)
		require.InDeltaSlice(t, slices.Repeat([]float32{left, right}, voice.FrameSamples), stereo, 1e-6)
	}
	requireSamples(0, 0)
	ada.says, bob.says = 0.2, 0.4
	requireSamples(0.6, 0.6)
	listener.SetGain(ada.game.ID(), 1, 0)
	listener.SetGain(bob.game.ID(), 0.5, 3)
	requireSamples(0.4, 1)
}

func TestSpeakTakesAnyLengthAndSendsNoSilence(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Everyone()})
	_, speaker := r.byHand(flat{})
	received := func() uint64 {
		r.Run(time.Second)
		return r.voice.Stats().Received
	}
	require.NoError(t, speaker.Speak(make([]float32, voice.SampleRate)))
	require.NoError(t, speaker.Speak(slices.Repeat([]float32{float32(math.NaN())}, voice.FrameSamples)))
	require.Zero(t, received())

	for range 25 {
		require.NoError(t, speaker.Speak(slices.Repeat([]float32{0.5}, 100)))
	}
	require.EqualValues(t, 2, received())
	speaker.StopSpeaking()
	require.EqualValues(t, 4, received(), "the rest, and the end")

	require.NoError(t, speaker.Speak(slices.Repeat([]float32{0.5}, voice.FrameSamples)))
	require.NoError(t, speaker.Speak(make([]float32, voice.SampleRate)))
	require.EqualValues(t, 4+1+15+1, received(), "300 ms of a pause are sent")
}

// noting is a codec that notes its losses.
type noting struct {
	flat
	alone, withNext int
}

func (n *noting) NewDecoder() (voice.Decoder, error) { return n, nil }

func (n *noting) Conceal(following []byte, pcm []float32) error {
	if following == nil {
		n.alone++
	} else {
		n.withNext++
	}
	return n.flat.Conceal(following, pcm)
}

func TestTheDecoderIsToldOfEachLoss(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	var codec noting
	ada := r.join("ada", 0)
	game, listener := r.byHand(&codec)
	r.OnFrame(game, func(time.Time) { listener.Play(voice.FrameSamples, func(voice.Speaker, []float32) {}) })
	speak(ada)
	r.Run(10 * time.Second)
	ada.says = 0
	r.Run(time.Second)
	require.Equal(t, noting{}, codec, "neither a steady link nor the end of speech is a loss")

	r.SetLink(ada.game, poor)
	speak(ada)
	r.Run(20 * time.Second)
	require.InDelta(t, 75, codec.alone+codec.withNext, 35, "of 1,000")
	require.Positive(t, codec.withNext)
	require.EqualValues(t, codec.alone+codec.withNext, listener.Stats().Concealed)
}

// echoing is a codec whose encoder remembers, as Opus does. Each frame is the first that it was given.
type echoing struct {
	flat
	first []float32
}

func (*echoing) NewEncoder() (voice.Encoder, error) { return &echoing{}, nil }

func (e *echoing) Encode(pcm []float32, frame []byte) (int, error) {
	if e.first == nil {
		e.first = slices.Clone(pcm)
	}
	return e.flat.Encode(e.first, frame)
}

func TestAnEncodersMemoryDoesNotCrossChannels(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Channel(1)})
	ada := r.join("ada", 0)
	game, v := r.byHand(&echoing{})
	says := float32(0.75)
	r.OnFrame(game, func(time.Time) { require.NoError(t, v.Speak(slices.Repeat([]float32{says}, voice.FrameSamples))) })
	r.Run(time.Second)
	v.SetChannel(1)
	says = 0.25
	r.Run(time.Second)
	require.Equal(t, map[float32]bool{0.25: true}, ada.heard[game.ID()].values)
}

// broken is a codec that cannot be set up.
type broken struct{}

var errBroken = errors.New("no codec")

func (broken) NewEncoder() (voice.Encoder, error) { return nil, errBroken }
func (broken) NewDecoder() (voice.Decoder, error) { return nil, errBroken }

func TestACodecThatFailsIsReported(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	speak(r.join("ada", 0))
	game, v := r.byHand(broken{})
	require.ErrorIs(t, v.Speak(slices.Repeat([]float32{0.5}, voice.FrameSamples)), errBroken)
	r.OnFrame(game, func(time.Time) { v.Mix(make([]float32, 2*voice.FrameSamples)) })
	r.Run(time.Second)
	require.ErrorIs(t, v.Stats().Err, errBroken)
	require.Equal(t, v.Stats().Frames, v.Stats().Concealed)
}

func TestVoiceWaitsForNeitherASlowTickNorALongDelay(t *testing.T) {
	r := newRig(t, replica.Config{TickRate: 1}, voice.Config{})
	r.ClientConfig.Delay = time.Second
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	var got []byte
	note.Handle(r.Server, func(_ replica.From, value []byte) { got = append(got, value...) })
	r.Run(3 * time.Second)
	frames, heardAt := 0, 0
	bob.onFrame = func() {
		frames++
		require.NoError(t, note.Send(bob.game, []byte{byte(frames)}))
		if frames == 10 {
			speak(bob)
		}
		if heardAt == 0 && ada.of(bob).frames > 0 {
			heardAt = frames
		}
	}
	r.Run(time.Second)
	require.Greater(t, heardAt, 10)
	require.LessOrEqual(t, heardAt, 10+8, "frames of 20 ms, of which the links take two")
	require.Empty(t, got, "events still wait for the tick")

	bob.onFrame = nil
	r.Run(2 * time.Second)
	require.Len(t, got, frames)
	require.True(t, slices.IsSorted(got))
}

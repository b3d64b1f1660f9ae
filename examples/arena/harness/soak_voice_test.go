package harness

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/voice"
)

const (
	voiceFrame = time.Second * voice.FrameSamples / voice.SampleRate
	// A bot speaks for the first second of every four.
	speechFrames, cycleFrames = 50, 200
	speechByte                = 0x48
)

var loudFrame = slices.Repeat([]float32{0.5}, voice.FrameSamples)

// soakVoice is a bot's microphone, loudspeaker and codec. Its frames are as long as the bitrate allows,
// and all of one byte, so that a listener can tell a damaged one.
type soakVoice struct {
	client  *voice.Client
	next    time.Time // when the next frame is due
	frames  int
	output  []float32
	heard   int64         // frames
	total   *atomic.Int64 // the same, for many bots
	talking *atomic.Bool  // false between rounds, or the heap would vary with who is being heard
	damaged error
}

func newSoakVoice(c *replica.Client, total *atomic.Int64, talking *atomic.Bool) *soakVoice {
	v := &soakVoice{next: time.Now(), frames: rand.IntN(cycleFrames), output: make([]float32, 2*voice.FrameSamples), total: total, talking: talking}
	v.client = game.Voice.Join(c, v)
	v.client.SetChannel(uint8(rand.IntN(2))) // aloud, or on the team's radio
	return v
}

// update speaks and plays the frames that are due.
func (v *soakVoice) update(now time.Time) error {
	v.client.SetDeaf(!v.talking.Load()) // which forgets the recent speakers, whose number varies
	for ; v.next.Before(now); v.next = v.next.Add(voiceFrame) {
		v.frames = (v.frames + 1) % cycleFrames
		if v.frames == speechFrames {
			v.client.StopSpeaking()
		} else if v.frames < speechFrames && v.talking.Load() {
			_ = v.client.Speak(loudFrame) // it fails while the bot is between rooms or connections
		}
		v.client.Mix(v.output)
	}
	return errors.Join(v.damaged, v.client.Stats().Err)
}

func (v *soakVoice) NewEncoder() (voice.Encoder, error) { return v, nil }

func (v *soakVoice) NewDecoder() (voice.Decoder, error) { return v, nil }

func (v *soakVoice) Encode(_ []float32, frame []byte) (int, error) {
	return copy(frame, bytes.Repeat([]byte{speechByte}, len(frame))), nil
}

func (v *soakVoice) Decode(frame []byte, pcm []float32) error {
	if bytes.Count(frame, []byte{speechByte}) != len(frame) {
		v.damaged = fmt.Errorf("a frame of speech arrived as %x", frame)
	}
	v.heard++
	v.total.Add(1)
	copy(pcm, loudFrame)
	return nil
}

func (v *soakVoice) Conceal(_ []byte, pcm []float32) error {
	clear(pcm)
	return nil
}

package voice_test

import (
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/voice"
)

// Package voice/opus has a whole program.

type Account struct{ Muted bool }

var (
	Schema = entity.NewSchema("space")
	Voice  = voice.Define(Schema)

	manager     *replica.Manager
	game        *replica.Client
	talk        *voice.Client
	keyHeld     func() bool
	microphone  []float32
	stereo      []float32
	listeningAt entity.Vec3
)

func ExampleChat_Serve() {
	const aloud, radio = 0, 1
	Voice.Serve(manager, voice.Config{
		Rule: voice.Any(
			voice.All(voice.Channel(aloud), voice.Near(30)),
			voice.All(voice.Channel(radio), voice.SameTeam()),
		),
		Muted: func(p *replica.Peer) bool { return p.Data.(*Account).Muted },
	})
}

func ExampleClient_Speak() {
	// Whenever the microphone has recorded some samples:
	if keyHeld() {
		_ = talk.Speak(microphone)
	} else {
		talk.StopSpeaking()
	}

	// Whenever the sound card wants some:
	talk.Mix(stereo)
}

func ExampleClient_SetGain() {
	for _, s := range talk.Speakers() {
		left, right := 1.0, 1.0
		if at, ok := game.WorldPosition(s.Entity); ok && !s.Radio {
			offset := at.Sub(listeningAt).Scale(1.0 / 30)
			volume := max(1-offset.Len(), 0)
			left, right = volume*min(1-offset.X, 1), volume*min(1+offset.X, 1)
		}
		talk.SetGain(s.Player, float32(left), float32(right))
	}
}

package game

import "github.com/reckon/reckon/voice"

// Earshot is how far a voice carries, in metres.
const Earshot = 40

// The channels on which a player can speak. web/talk.js has the same numbers.
const (
	aloud = iota
	teamRadio
)

// Voice lets the players in browsers talk.
var Voice = voice.Define(Schema)

// ServeVoice has a player heard by all who are near, or on the radio by its whole team.
func (g *Game) ServeVoice() {
	Voice.Serve(g.Manager, voice.Config{Rule: voice.Any(
		voice.All(voice.Channel(aloud), voice.Near(Earshot)),
		voice.All(voice.Channel(teamRadio), voice.SameTeam()),
	)})
}

// Package voice adds voice chat to a game. Speech travels on the game's own connections, compressed with the
// Opus codec in frames of 20 ms. The server decides who hears whom, and forwards the frames without decoding
// them.
//
// Declare voice in the schema, serve it in each room that should have it, and join it on each client:
//
//	var Voice = voice.Define(schema)
//
//	Voice.Serve(manager, voice.Config{Rule: voice.Near(30)}) // on the server
//	talk := Voice.Join(client, opus.Codec{})                 // on a client
//
// The game then passes the microphone's samples to [Client.Speak], and gets those for the sound card from
// [Client.Mix]. docs/voice.md is the manual, and covers browsers too.
package voice

import (
	"reflect"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/voice/internal/jitter"
)

// Sound is passed as samples from -1 to 1, at SampleRate samples a second. It is encoded in mono, in frames
// of FrameSamples samples.
const (
	SampleRate   = 48_000
	FrameSamples = jitter.Frame
)

const (
	frameTime       = time.Second * FrameSamples / SampleRate
	framesPerSecond = SampleRate / FrameSamples

	// speakingFor is how long after its latest frame a player still counts as speaking.
	speakingFor = 250 * time.Millisecond
)

var (
	// What changes the state of the other end keeps its order with the welcome, and none is lost.
	controlDelivery = transport.Delivery{}
	// A client's frames take turns with its inputs.
	speakDelivery = transport.Delivery{Mode: transport.Unreliable, Channel: 2}
	// A server's go ahead of its events, which is safe since it holds them to a share of the bytes.
	hearDelivery = transport.Delivery{Mode: transport.Unreliable, Channel: 2, Priority: transport.High}
)

// Chat is the handle of a schema's voice chat. The same handle works with any number of rooms and clients.
type Chat struct{ event *rpc.Type }

// Define adds voice chat to a schema. Call it at most once for each schema.
//
// A server and a client can play together even if only one of them has defined voice. A client without voice
// is sent none. A client whose server has none gets [ErrUnavailable] from Speak.
func Define(s *entity.Schema) *Chat {
	unreliable := func(t *rpc.Type) { t.Delivery = speakDelivery }
	return &Chat{rpc.Define((*schema.Schema)(s), voicewire.Event, wire.KindEvent, unreliable, reflect.TypeFor[[]byte]())}
}

// Codec makes encoders and decoders. Package voice/opus has one for Opus, which is the codec that browsers
// use.
type Codec interface {
	NewEncoder() (Encoder, error)
	NewDecoder() (Decoder, error)
}

// Encoder compresses one player's speech.
type Encoder interface {
	// Encode compresses FrameSamples samples into frame, and returns the number of bytes that it used, which
	// must be at least one. The length of frame sets the bitrate, and can change from call to call.
	Encode(pcm []float32, frame []byte) (int, error)
}

// Decoder decompresses one speaker's speech. Each of its methods fills pcm, which has [FrameSamples] samples.
type Decoder interface {
	// Decode decodes the next frame. The frame comes unchecked from another player, so it may hold any
	// bytes. If Decode returns an error, the frame counts as lost.
	Decode(frame []byte, pcm []float32) error
	// Conceal makes up sound for a frame that is lost or late. following is the frame after it, or nil if
	// that has not arrived either. The next call of Decode gets that frame.
	Conceal(following []byte, pcm []float32) error
}

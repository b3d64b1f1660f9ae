// Package voice carries players' speech on the game's own connections, as frames of Opus. The server
// decides who hears whom, and never decodes.
//
// [Define] adds voice to a schema. A server then calls [Chat.Serve] for each room that has voice, and a
// client calls [Chat.Join]. docs/voice.md is the manual, and covers browsers too.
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

// Audio is samples from -1 to 1, at SampleRate. It is encoded in mono, FrameSamples at a time.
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

// Chat is the voice of one schema.
type Chat struct{ event *rpc.Type }

// Define adds voice to a schema, which can have it once. The two ends need not agree: a client without
// voice is sent none, and one whose server has none gets ErrUnavailable from Speak.
func Define(s *entity.Schema) *Chat {
	unreliable := func(t *rpc.Type) { t.Delivery = speakDelivery }
	return &Chat{rpc.Define((*schema.Schema)(s), voicewire.Event, wire.KindEvent, unreliable, reflect.TypeFor[[]byte]())}
}

// Codec makes encoders and decoders. Package voice/opus has the one that browsers understand.
type Codec interface {
	NewEncoder() (Encoder, error)
	NewDecoder() (Decoder, error)
}

// Encoder compresses one player's speech.
type Encoder interface {
	// Encode compresses FrameSamples samples into frame, and returns how many bytes it used, which is at
	// least one. The length of frame sets the bitrate, and can change from call to call.
	Encode(pcm []float32, frame []byte) (int, error)
}

// Decoder restores one speaker's speech. Each of its methods fills pcm, which holds FrameSamples.
type Decoder interface {
	// Decode decodes the next frame. That is as another player sent it, so it may be anything. After an
	// error it counts as lost.
	Decode(frame []byte, pcm []float32) error
	// Conceal makes up for a frame that was lost or is late. following is the frame after it, or nil if that
	// has not arrived. It is given to Decode next.
	Conceal(following []byte, pcm []float32) error
}

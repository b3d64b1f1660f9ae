package game

import (
	"slices"

	"github.com/reckon/reckon/voice"
)

// Level is a voice codec that carries only the level of a frame's first sample.
type Level struct{}

// Frame returns a frame of samples at one level.
func Frame(level float32) []float32 { return slices.Repeat([]float32{level}, voice.FrameSamples) }

// NewEncoder implements voice.Codec.
func (l Level) NewEncoder() (voice.Encoder, error) { return l, nil }

// NewDecoder implements voice.Codec.
func (l Level) NewDecoder() (voice.Decoder, error) { return l, nil }

// Encode implements voice.Encoder.
func (Level) Encode(pcm []float32, frame []byte) (int, error) {
	frame[0] = byte(pcm[0] * 128)
	return 1, nil
}

// Decode implements voice.Decoder.
func (Level) Decode(frame []byte, pcm []float32) error {
	copy(pcm, Frame(float32(frame[0])/128))
	return nil
}

// Conceal implements voice.Decoder.
func (Level) Conceal(_ []byte, pcm []float32) error {
	clear(pcm)
	return nil
}

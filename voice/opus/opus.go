// Package opus is the codec for package voice: libopus, through cgo. It is a module of its own, so that the
// rest of Reckon builds without a C compiler.
//
// It needs pkg-config, libopus and libopusfile. With the build tag nolibopusfile it does without the last.
package opus

import (
	"errors"
	"fmt"
	"slices"

	libopus "gopkg.in/hraban/opus.v2"

	"github.com/reckon/reckon/voice"
)

const (
	// expectedLoss is the percentage of lost frames for which the encoder adds forward error correction. A frame
	// crosses two links.
	expectedLoss = 10
	// complexity, from 0 to 10, trades the encoder's time for quality.
	complexity = 5
)

// Codec is Opus, tuned for speech. Each frame carries a coarse copy of the one before, from which a listener
// restores that if it was lost.
type Codec struct{}

// NewEncoder implements voice.Codec.
func (Codec) NewEncoder() (voice.Encoder, error) {
	e, err := libopus.NewEncoder(voice.SampleRate, 1, libopus.AppVoIP)
	if err != nil {
		return nil, err
	}
	return &encoder{opus: e}, errors.Join(e.SetInBandFEC(true), e.SetPacketLossPerc(expectedLoss), e.SetComplexity(complexity))
}

// NewDecoder implements voice.Codec.
func (Codec) NewDecoder() (voice.Decoder, error) {
	d, err := libopus.NewDecoder(voice.SampleRate, 1)
	if err != nil {
		return nil, err
	}
	return decoder{d}, nil
}

// The binding takes the capacity of a slice for its length, so each is clipped before it is passed on.

type encoder struct {
	opus *libopus.Encoder
	size int // of a frame at the present bitrate
}

func (e *encoder) Encode(pcm []float32, frame []byte) (int, error) {
	if len(frame) != e.size {
		if err := e.opus.SetBitrate(len(frame) * 8 * voice.SampleRate / voice.FrameSamples); err != nil {
			return 0, err
		}
		e.size = len(frame)
	}
	return e.opus.EncodeFloat32(pcm, slices.Clip(frame))
}

type decoder struct{ opus *libopus.Decoder }

func (d decoder) Decode(frame []byte, pcm []float32) error {
	n, err := d.opus.DecodeFloat32(frame, slices.Clip(pcm))
	if err == nil && n != len(pcm) {
		return fmt.Errorf("a frame has %d samples, and not %d", n, len(pcm))
	}
	return err
}

func (d decoder) Conceal(following []byte, pcm []float32) error {
	if len(following) > 0 && d.opus.DecodeFECFloat32(following, slices.Clip(pcm)) == nil {
		return nil
	}
	return d.opus.DecodePLCFloat32(slices.Clip(pcm))
}

package voice

import (
	"time"

	"github.com/reckon/reckon/voice/internal/jitter"
)

// stream is one speaker, as a client hears it.
type stream struct {
	Speaker
	number    uint64
	described bool // until it is, nothing is played
	heardAt   time.Time

	gain, nextGain [2]float32

	buffer  jitter.Buffer
	decoder Decoder
	decoded []float32 // the latest frame
	unread  []float32 // the end of that
}

func newStream(number uint64, margin int) *stream {
	return &stream{
		number: number, gain: [2]float32{1, 1}, nextGain: [2]float32{1, 1},
		buffer: jitter.Buffer{Margin: margin}, decoded: make([]float32, FrameSamples, 2*FrameSamples),
	}
}

// read fills pcm with the samples that play from the time at, and reports false if it has none.
func (s *stream) read(pcm []float32, at int64, codec Codec, stats *ClientStats) (heard bool) {
	clear(pcm)
	for s.described && len(pcm) > 0 {
		n := copy(pcm, s.unread)
		if n > 0 {
			s.unread, heard = s.unread[n:], true
		} else if step, ok := s.buffer.Next(at); ok {
			s.decode(step, codec, stats)
		} else if due, waiting := s.buffer.Due(); waiting {
			n = int(min(max(due-at, 1), int64(len(pcm))))
		} else {
			break
		}
		pcm, at = pcm[n:], at+int64(n)
	}
	return heard
}

// decode makes the samples of one step. What can be neither decoded nor concealed is silence.
func (s *stream) decode(step jitter.Step, codec Codec, stats *ClientStats) {
	if s.decoder == nil {
		if decoder, err := codec.NewDecoder(); err == nil {
			s.decoder = decoder
		} else {
			stats.Err = err
		}
	}
	stats.Frames++
	if s.decoder == nil || step.Data == nil || s.decoder.Decode(step.Data, s.decoded) != nil {
		stats.Concealed++
		if s.decoder == nil || s.decoder.Conceal(step.Following, s.decoded) != nil {
			clear(s.decoded)
		}
	}
	for i, x := range s.decoded {
		s.decoded[i] = clip(x)
	}
	s.unread = jitter.Stretch(s.decoded, step.Excess)
}

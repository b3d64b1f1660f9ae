package voice

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/voicewire"
)

const (
	// rateSlack is how much faster than real time a speaker may send, since its clock is not the server's.
	// It may also send a second's worth at once, as it does after a stall.
	rateSlack = 1.05

	// A speaker's level is its client's word. It therefore counts only against those who are quieter than
	// softSpeech, in decibels below full scale, such as an open microphone in a quiet room.
	softSpeech = 40
	// levelDecay is by how many decibels a second a speaker's level falls between its peaks.
	levelDecay = 20
	// A speaker loses a decibel for each second that it speaks, up to maxFatigue, and regains one for each that
	// it does not. So those who never stop give way to one who has just begun.
	maxFatigue = 12
)

// speech is a member as a speaker.
type speech struct {
	channel  uint8
	speaking bool
	muted    bool
	switched bool // to another channel, since the last full pass
	heardAt  time.Time

	frames []voicewire.Frame // since the last full pass
	data   []byte            // holds their bytes

	level   float64 // in decibels below full scale
	fatigue float64 // in decibels
	weight  float64 // what those make of its power, as a factor

	frameLimit, byteLimit, copyLimit *rate.Limiter
}

func newSpeech(config *Config) speech {
	limit := func(perSecond int) *rate.Limiter {
		return rate.NewLimiter(rate.Limit(rateSlack*float64(perSecond)), perSecond)
	}
	return speech{
		level:      voicewire.Silence,
		frameLimit: limit(framesPerSecond), byteLimit: limit(config.Bitrate / 8), copyLimit: limit(config.LowBitrate / 8),
	}
}

// admit keeps a frame for the next pass, unless it is over the speaker's limits. A frame that comes without
// a copy serves as its own, and is therefore held to the low bitrate.
func (s *speech) admit(message *voicewire.Message, now time.Time) bool {
	f := message.Frames[0]
	if len(f.Copy) == 0 {
		f.Copy = f.Data
	}
	if !s.frameLimit.AllowN(now, 1) || !s.byteLimit.AllowN(now, len(f.Data)) || !s.copyLimit.AllowN(now, len(f.Copy)) {
		return false
	}
	if message.Channel != s.channel {
		// A pass has one audience for each speaker, so what was said to the last must not go with this.
		s.channel, s.switched, s.frames = message.Channel, true, s.frames[:0]
	}
	s.frames = append(s.frames, voicewire.Frame{Seq: f.Seq, Data: s.keep(f.Data), Copy: s.keep(f.Copy)})
	s.heardAt, s.level = now, min(s.level, float64(message.Level))
	return true
}

// keep returns a copy of bytes that lasts until the end of the next full pass.
func (s *speech) keep(bytes []byte) []byte {
	start := len(s.data)
	s.data = append(s.data, bytes...)
	return s.data[start:]
}

// update begins a full pass.
func (s *speech) update(allowed bool, now time.Time, elapsed time.Duration) {
	s.speaking = allowed && now.Sub(s.heardAt) < speakingFor
	if s.speaking {
		s.fatigue = min(s.fatigue+elapsed.Seconds(), maxFatigue)
		s.weight = fromDecibels(-max(s.level-softSpeech, 0) - s.fatigue)
	} else {
		s.fatigue = max(s.fatigue-elapsed.Seconds(), 0)
	}
	s.level = min(s.level+levelDecay*elapsed.Seconds(), voicewire.Silence)
}

func fromDecibels(db float64) float64 { return math.Pow(10, db/10) }

package voice

import (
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

	// lowBitrateFor is how long a speaker's bitrate stays low after a listener last needed that.
	lowBitrateFor = 10 * time.Second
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

	bitrate, maxBitrate int
	lowUntil            time.Time
	frameLimit          *rate.Limiter
	byteLimit           *rate.Limiter
}

func newSpeech(bitrate int) speech {
	return speech{
		level: voicewire.Silence, bitrate: bitrate, maxBitrate: bitrate,
		frameLimit: rate.NewLimiter(rateSlack*framesPerSecond, framesPerSecond),
		byteLimit:  rate.NewLimiter(byteRate(bitrate), bitrate/8),
	}
}

func byteRate(bitrate int) rate.Limit { return rate.Limit(rateSlack * float64(bitrate) / 8) }

// admit keeps a frame for the next pass, unless it is over the speaker's limits.
func (s *speech) admit(message *voicewire.Message, now time.Time) bool {
	f := message.Frames[0]
	if !s.frameLimit.AllowN(now, 1) || !s.byteLimit.AllowN(now, len(f.Data)) {
		return false
	}
	if message.Channel != s.channel {
		// A pass has one audience for each speaker, so what was said to the last must not go with this.
		s.channel, s.switched, s.frames = message.Channel, true, s.frames[:0]
	}
	start := len(s.data)
	s.data = append(s.data, f.Data...)
	s.frames = append(s.frames, voicewire.Frame{Seq: f.Seq, Data: s.data[start:]})
	s.heardAt, s.level = now, min(s.level, float64(message.Level))
	return true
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
	if s.bitrate < s.maxBitrate && now.After(s.lowUntil) {
		s.setBitrate(s.maxBitrate, now)
	}
}

// limitBitrate holds the speaker to what one of its listeners can take.
func (s *speech) limitBitrate(bitrate int, now time.Time) {
	if bitrate <= s.bitrate && bitrate < s.maxBitrate {
		s.setBitrate(bitrate, now)
		s.lowUntil = now.Add(lowBitrateFor)
	}
}

func (s *speech) setBitrate(bitrate int, now time.Time) {
	if bitrate != s.bitrate {
		s.bitrate = bitrate
		s.byteLimit.SetLimitAt(now, byteRate(bitrate))
	}
}

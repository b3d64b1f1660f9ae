package voice

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/reckon/reckon/internal/proto/voicewire"
)

const (
	// After hangover frames that are quieter than gateLevel, in decibels below full scale, none is sent until
	// there is sound again.
	gateLevel, hangover = 60, 15
	// uplinkShare is the most of its link's rate that a client's voice takes. uplinkOverhead is the bytes a second
	// that it costs beside its frames.
	uplinkShare, uplinkOverhead = 0.75, 40 * framesPerSecond
	// bitrateStep keeps the bitrate from following every change of a link's rate.
	bitrateStep = 2000
)

// capture turns what the microphone hears into frames.
type capture struct {
	mu    sync.Mutex
	codec Codec
	// An encoder repeats a little of one frame in the next. So each stretch of speech has new ones, and
	// nothing that was said on one channel, or in one room, leaves on another.
	encoder, copyEncoder Encoder
	epoch                uint64
	channel              uint8
	seq                  uint16
	pcm                  []float32 // the start of the next frame
	open                 int       // for how many more quiet frames the speech goes on
	sent                 bool      // a frame of this speech has been sent
}

// Speak sends what the microphone has recorded. Pass any number of mono samples at [SampleRate], as soon as
// you have them. Each complete frame is sent at once, without waiting for Update. Silence is not sent.
//
// If it returns an error, such as [ErrUnavailable] or [ErrMuted], the samples are dropped.
func (c *Client) Speak(pcm []float32) error {
	p := &c.capture
	p.mu.Lock()
	defer p.mu.Unlock()
	to, rates, err := c.uplink()
	if to.epoch != p.epoch {
		p.reset()
		p.epoch = to.epoch
	}
	for len(pcm) > 0 && err == nil {
		n := min(len(pcm), FrameSamples-len(p.pcm))
		p.pcm, pcm = append(p.pcm, pcm[:n]...), pcm[n:]
		if len(p.pcm) == FrameSamples {
			err = p.sendFrame(to, rates)
		}
	}
	if err != nil {
		p.reset()
	}
	return err
}

// StopSpeaking sends the rest of what Speak was given, and tells the listeners that no more follows. Call it
// when the player lets go of the talk key. Otherwise the listeners take the silence for lost packets, and
// fill it with 100 ms of made-up sound.
func (c *Client) StopSpeaking() {
	c.capture.mu.Lock()
	defer c.capture.mu.Unlock()
	c.stopSpeaking()
}

func (c *Client) stopSpeaking() {
	p := &c.capture
	if to, rates, err := c.uplink(); err == nil && to.epoch == p.epoch {
		if len(p.pcm) > 0 {
			p.pcm = append(p.pcm, make([]float32, FrameSamples-len(p.pcm))...)
			_ = p.sendFrame(to, rates) // It may be lost anyway.
		}
		p.sendEnd(to)
	}
	p.reset()
}

func (p *capture) reset() {
	p.pcm, p.open, p.sent, p.encoder, p.copyEncoder = p.pcm[:0], 0, false, nil, nil
}

// SetChannel sets the channel on which the player speaks from now on. The server's [Channel] rule tests it.
// At first it is 0.
func (c *Client) SetChannel(channel uint8) {
	p := &c.capture
	p.mu.Lock()
	defer p.mu.Unlock()
	if channel != p.channel {
		c.stopSpeaking()
		p.channel = channel
	}
}

// bitrates are those of a frame, and of its copy, which is 0 if there is none.
type bitrates struct{ frame, copy int }

// uplink returns where to send frames and at what bitrates, or why none can be sent.
func (c *Client) uplink() (to route, rates bitrates, err error) {
	c.mu.Lock()
	to, told := c.route, c.status
	c.mu.Unlock()
	switch {
	case told.bitrate == 0:
		return to, rates, ErrUnavailable
	case told.muted:
		return to, rates, ErrMuted
	}
	bytes := int(uplinkShare*float64(min(cmp.Or(sendRate(to.conn, to.now), unlimited), unlimited))) - uplinkOverhead
	room := bytes * 8 / bitrateStep * bitrateStep
	if full := min(told.bitrate, room-told.lowBitrate); full > told.lowBitrate {
		return to, bitrates{full, told.lowBitrate}, nil
	}
	return to, bitrates{frame: min(told.lowBitrate, max(room, voicewire.MinBitrate))}, nil
}

// sendFrame encodes and sends the frame that has been collected, unless it is silence.
func (p *capture) sendFrame(to route, rates bitrates) error {
	pcm := p.pcm
	p.pcm = p.pcm[:0]
	level := clipAndMeasure(pcm)
	p.open = max(p.open-1, 0)
	if level < gateLevel {
		p.open = hangover + 1
	}
	if p.open == 0 {
		p.sendEnd(to)
		return nil
	}
	var frame voicewire.Frame
	var err error
	frame.Data, err = p.encode(&p.encoder, pcm, rates.frame)
	if err == nil && rates.copy != 0 {
		frame.Copy, err = p.encode(&p.copyEncoder, pcm, rates.copy)
	}
	if err != nil {
		return err
	}
	p.sent = true
	return p.send(to, frame, level)
}

// encode compresses a frame with an encoder, which it makes if that is nil.
func (p *capture) encode(encoder *Encoder, pcm []float32, bitrate int) ([]byte, error) {
	if *encoder == nil {
		made, err := p.codec.NewEncoder()
		if err != nil {
			return nil, fmt.Errorf("make an encoder: %w", err)
		}
		*encoder = made
	}
	frame := make([]byte, bitrate/8/framesPerSecond)
	n, err := (*encoder).Encode(pcm, frame)
	if err != nil {
		return nil, fmt.Errorf("encode: %w", err)
	}
	return frame[:n], nil
}

func (p *capture) sendEnd(to route) {
	if p.sent {
		p.sent = false
		_ = p.send(to, voicewire.Frame{}, voicewire.Silence) // Listeners do without it if it is lost.
	}
}

func (p *capture) send(to route, frame voicewire.Frame, level uint8) error {
	p.seq++
	frame.Seq = p.seq
	message := voicewire.Message{Kind: voicewire.KindSpeak, Channel: p.channel, Level: level, Frames: []voicewire.Frame{frame}}
	if err := to.send(message, speakDelivery); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	to.conn.Flush(to.now)
	return nil
}

// clipAndMeasure brings samples into range, and returns their level in decibels below full scale.
func clipAndMeasure(pcm []float32) uint8 {
	var sum float64
	for i, x := range pcm {
		pcm[i] = clip(x)
		sum += float64(pcm[i] * pcm[i])
	}
	return uint8(min(-10*math.Log10(sum/float64(len(pcm))), voicewire.Silence))
}

func clip(x float32) float32 {
	if math.IsNaN(float64(x)) {
		return 0
	}
	return min(max(x, -1), 1)
}

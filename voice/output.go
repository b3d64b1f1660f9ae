package voice

import (
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/netid"
)

const (
	// A speaker's decoder and buffer are kept until it has been silent for streamLife, or until maxStreams
	// others have been heard since.
	streamLife = 30 * time.Second
	maxStreams = 2 * maxSpeakers
)

// Speaker is a player who is being heard, as the server describes it.
type Speaker struct {
	// Player is the speaker's Peer.ID.
	Player uuid.UUID
	// Entity is the entity that the voice comes from, or netid.None if the listener may not see it. It may
	// not have entered on this client yet, so check the second result of WorldPosition.
	Entity netid.ID
	// Channel is the channel that the speaker chose with [Client.SetChannel].
	Channel uint8
	// Radio is true if the speaker is heard by a [Rule] that needs no sight. Play such a voice at the same
	// volume wherever the speaker is.
	Radio bool
}

// ClientStats describes what a client has played since Join.
type ClientStats struct {
	Frames    uint64 // frames played, of all speakers, including the concealed ones
	Concealed uint64 // frames that were lost, late or damaged, and were replaced by made-up sound
	Err       error  // the latest error from Codec.NewDecoder, or nil
}

// output is the speakers that a client hears.
type output struct {
	mu      sync.Mutex
	codec   Codec
	streams []*stream
	clock   int64     // the samples played so far
	now     time.Time // of the latest Update
	margin  int       // that of the latest speaker, with which the next starts
	stats   ClientStats

	playing sync.Mutex // held through Play and Mix, whose working memory follows
	ready   []rendered
	samples []float32
}

// rendered is one speaker's part of a call of Play.
type rendered struct {
	Speaker
	gain, nextGain [2]float32
}

// Speakers returns the players who are speaking.
func (c *Client) Speakers() (speakers []Speaker) {
	o := &c.output
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.described && o.now.Sub(s.heardAt) < speakingFor {
			speakers = append(speakers, s.Speaker)
		}
	}
	return speakers
}

// SetGain sets the volume at which [Client.Mix] plays one speaker, for the left and the right ear. Both start
// at 1. To make a voice come from its speaker's direction, call it each time that you draw, for each of
// [Client.Speakers].
func (c *Client) SetGain(player uuid.UUID, left, right float32) {
	o := &c.output
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.streams {
		if s.Player == player {
			s.nextGain = [2]float32{left, right}
		}
	}
}

// Mix fills stereo with the next samples to play, alternating between left and right, at [SampleRate]. Call
// it whenever the sound card wants more. Keep calling it during silence too, because these calls are the
// clock by which speech is timed. Ask for 20 ms or less at a time, since a larger buffer adds to the delay.
func (c *Client) Mix(stereo []float32) {
	clear(stereo)
	count := len(stereo) / 2
	c.output.play(count, func(r *rendered, pcm []float32) {
		for side, gain := range r.gain {
			slope := (r.nextGain[side] - gain) / float32(count) // a step would click
			for i, x := range pcm {
				stereo[2*i+side] += x * (gain + slope*float32(i))
			}
		}
	})
	for i, x := range stereo {
		stereo[i] = clip(x)
	}
}

// Play replaces [Client.Mix] in a game whose engine positions sounds itself. Call one or the other, but not
// both. Play calls f with the next count mono samples of each speaker who is not silent during them. pcm is
// valid only until f returns.
func (c *Client) Play(count int, f func(s Speaker, pcm []float32)) {
	c.output.play(count, func(r *rendered, pcm []float32) { f(r.Speaker, pcm) })
}

// Stats returns the current statistics.
func (c *Client) Stats() ClientStats {
	o := &c.output
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stats
}

// play calls f without holding mu, so that f may use the Client.
func (o *output) play(count int, f func(r *rendered, pcm []float32)) {
	if count <= 0 {
		return
	}
	o.playing.Lock()
	defer o.playing.Unlock()
	o.render(count)
	for i := range o.ready {
		f(&o.ready[i], o.samples[i*count:][:count:count])
	}
}

// render moves the clock on, and lists the speakers who are heard meanwhile with their samples.
func (o *output) render(count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ready, o.samples = o.ready[:0], o.samples[:0]
	for _, s := range o.streams {
		o.samples = slices.Grow(o.samples, count)
		end := len(o.samples) + count
		if s.read(o.samples[len(o.samples):end], o.clock, o.codec, &o.stats) {
			o.ready, o.samples = append(o.ready, rendered{s.Speaker, s.gain, s.nextGain}), o.samples[:end]
		}
		s.gain = s.nextGain
	}
	o.clock += int64(count)
}

// add files frames under their speakers.
func (o *output) add(frames []voicewire.Frame, now time.Time, silenced func(uuid.UUID) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, f := range frames {
		s := o.streamOf(f.Speaker)
		if f.Described {
			s.Speaker, s.described = Speaker(f.Description), !silenced(f.Player)
		}
		s.buffer.Add(f.Seq, f.Data, o.clock)
		s.heardAt, o.margin = now, s.buffer.Margin
	}
}

func (o *output) streamOf(number uint64) *stream {
	if i := slices.IndexFunc(o.streams, func(s *stream) bool { return s.number == number }); i >= 0 {
		return o.streams[i]
	}
	if len(o.streams) == maxStreams {
		stalest := slices.MinFunc(o.streams, func(a, b *stream) int { return a.heardAt.Compare(b.heardAt) })
		o.streams = slices.DeleteFunc(o.streams, func(s *stream) bool { return s == stalest })
	}
	s := newStream(number, o.margin)
	o.streams = append(o.streams, s)
	return s
}

// update forgets the speakers who have long been silent, and those who have just been muted.
func (o *output) update(now time.Time, silenced func(uuid.UUID) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.now = now
	o.streams = slices.DeleteFunc(o.streams, func(s *stream) bool { return now.Sub(s.heardAt) > streamLife || s.described && silenced(s.Player) })
}

// reset forgets every speaker, since another epoch numbers them afresh.
func (o *output) reset() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.streams = nil
}

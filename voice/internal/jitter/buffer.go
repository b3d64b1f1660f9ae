// Package jitter turns one speaker's frames, which arrive unevenly or never, into an even stream.
//
// It reads no clock. Times are counted in samples of the audio that the listener has played, so they
// include every wait on the way, and follow the listener's sound card. clients/js/src/voice-jitter.js does
// the same.
package jitter

import (
	"math"
	"slices"
)

// Frame is the samples in a frame: 20 ms at 48 kHz.
const Frame = 960

const (
	millisecond = 48

	// capacity is how many frames are held.
	capacity = 64
	// maxConcealed is how many frames are made up, with none waiting, before the speaker counts as silent.
	maxConcealed = 5

	// The margin is chosen so that the share inTime of the last history frames would have been in time. As far
	// as freeMargin is enough for it, which is too short to notice, the share is nearlyAll.
	inTime, nearlyAll, history = 0.95, 0.995, 250
	freeMargin                 = 28 * millisecond
	// Until minHistory frames have arrived, it stays as it was given.
	minHistory           = 25
	minMargin, maxMargin = 5 * millisecond, 400 * millisecond
	// meanOver is over how many frames the transit time is averaged.
	meanOver = 50

	// The delay is left alone within a band, which is wider than the most that Stretch changes, so that one
	// change does not call for the opposite. The band begins up to half its width below the margin, but
	// not before the share mostlyInTime of the frames have arrived.
	band, mostlyInTime = 12 * millisecond, 0.9
	// maxExcess is how far the delay may be too long before frames are skipped.
	maxExcess = 300 * millisecond
)

// FirstMargin is the margin to start with when nothing is known of the link.
const FirstMargin = 40 * millisecond

// Buffer is an adaptive jitter buffer. A frame is due when it would arrive on average, plus a margin
// that follows the spread of recent arrivals.
//
//	state    entered when                                           Next
//	silent   the last frame is played, or too many were concealed   has nothing
//	waiting  a frame arrives that is newer than those played        has nothing until it is due
//	playing  that frame is due                                      has a frame, or reports a loss
type Buffer struct {
	// Margin is by how many samples a frame may be later than the average, and still be played.
	Margin int

	state  state
	frames [capacity]slot
	// Frames are numbered by their sequence numbers, continued past 16 bits.
	next, newest int64
	played       int64 // the latest that it is too late to wait for, while waiting or silent
	started      bool  // a frame has arrived
	concealed    int   // in a row, with none waiting

	transit  float64 // the average time of arrival, less that of the frame within its speech
	arrivals int     // in this stretch of speech
	leeway   int     // how far below the margin the band begins
	lateness []int   // of the latest arrivals, against transit
	oldest   int     // in lateness, once that is full
	sorted   []int   // working memory
}

type state uint8

const (
	silent state = iota
	waiting
	playing
)

type slot struct {
	number int64
	held   bool
	data   []byte
}

// Add takes a copy of a frame that arrived at now. An empty one ends a stretch of speech.
func (b *Buffer) Add(seq uint16, data []byte, now int64) {
	number := b.newest + int64(int16(seq-uint16(b.newest)))
	switch {
	case !b.started, number >= b.next+capacity, number <= b.newest-capacity:
		// The speaker was not heard for a while, or has begun to count afresh.
		b.started, b.played, b.newest = true, number-capacity, number
		for i := range b.frames {
			b.frames[i].held = false
		}
		b.wait(number)
	case b.state != playing && number <= b.played:
		return
	case b.state == silent:
		b.wait(number)
	case b.state == waiting:
		b.next = min(b.next, number)
	}
	b.newest = max(b.newest, number)
	b.measure(float64(now - number*Frame))
	if number >= b.next {
		s := b.slot(number)
		s.number, s.held, s.data = number, true, append(s.data[:0], data...)
	}
}

// wait begins a stretch of speech. Sequence numbers do not count silence, so its transit time is unknown.
func (b *Buffer) wait(first int64) { b.state, b.next, b.arrivals, b.concealed = waiting, first, 0, 0 }

func (b *Buffer) slot(number int64) *slot { return &b.frames[number&(capacity-1)] }

func (b *Buffer) find(number int64) (data []byte, ok bool) {
	if s := b.slot(number); s.held && s.number == number {
		return s.data, true
	}
	return nil, false
}

// measure learns from a frame's transit time.
func (b *Buffer) measure(transit float64) {
	b.arrivals++
	b.transit += (transit - b.transit) / float64(min(b.arrivals, meanOver))
	late := int(min(max(transit-b.transit, -maxMargin), maxMargin))
	if len(b.lateness) < history {
		b.lateness = append(b.lateness, late)
	} else {
		b.lateness[b.oldest], b.oldest = late, (b.oldest+1)%history
	}
	if len(b.lateness) >= minHistory {
		b.sorted = append(b.sorted[:0], b.lateness...)
		slices.Sort(b.sorted)
		quantile := func(share float64) int { return b.sorted[int(share*float64(len(b.sorted)))] }
		b.Margin = max(quantile(inTime), min(quantile(nearlyAll), freeMargin), minMargin)
		b.leeway = min(b.Margin-quantile(mostlyInTime)-millisecond, band/2)
	}
}

// Due returns when the next frame should begin to play. It reports false while the speaker is silent.
func (b *Buffer) Due() (at int64, ok bool) {
	return int64(math.Round(b.transit)) + int64(b.Margin) + b.next*Frame, b.state != silent
}

// Step says what to play for the next 20 ms. Its bytes are valid until the next Add.
type Step struct {
	// Data is the frame. If it is nil the frame was lost, and Following is the one after it, if that is there.
	Data, Following []byte
	// Excess is by how many samples the delay is too long, or if negative too short. It is 0 if that is
	// near enough.
	Excess int
}

// Next returns what to play from the time at. It reports false for silence.
func (b *Buffer) Next(at int64) (step Step, ok bool) {
	due, ok := b.Due()
	if !ok || b.state == waiting && at < due {
		return step, false
	}
	b.state = playing
	excess := at - due
	if excess > maxExcess {
		skipped := max(min(excess/Frame, b.newest-b.next), 0)
		b.next, excess = b.next+skipped, excess-skipped*Frame
	}
	if above := excess + int64(b.leeway); above < 0 || above > band {
		step.Excess = int(min(max(above, -maxExcess), maxExcess))
	}
	data, arrived := b.find(b.next)
	switch {
	case arrived && len(data) == 0:
		b.end(b.next, at)
		return Step{}, false
	case arrived:
		step.Data, b.concealed = data, 0
	case b.next > b.newest && b.concealed == maxConcealed:
		b.end(b.newest, at)
		return Step{}, false
	case b.next > b.newest:
		b.concealed++
	}
	if !arrived && excess < -Frame/2 && b.concealed > 0 {
		return Step{}, true // It is not yet due, so it gets another chance.
	}
	b.next++
	if following, _ := b.find(b.next); !arrived && len(following) > 0 {
		step.Following = following
	}
	return step, true
}

// end ends a stretch of speech with its last frame. The next may have begun to arrive.
func (b *Buffer) end(last, now int64) {
	b.state, b.played, b.next = silent, last, last+1
	if b.newest > last {
		b.wait(last + 1)
		b.measure(float64(now - b.newest*Frame))
	}
}

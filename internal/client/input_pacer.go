package client

import (
	"time"

	"github.com/reckon/reckon/internal/proto/input"
)

const (
	// repeats is how many messages carry each frame while the link has room. At 30% loss, six frames in a
	// million are then missed.
	repeats = 10
	// On a link that has shown a limit, inputs repeat only as far as repeatShare of its rate. Past
	// inputShare they go in fewer messages. The rest is left for events, which would otherwise never have a
	// turn, since inputs go first.
	repeatShare = 0.6
	inputShare  = 0.8
	// inputOverhead is about the bytes that this protocol and a transport add to a message's frames.
	inputOverhead = 28
	// maxInputCredit is for how long inputs can save their share up.
	maxInputCredit = 100 * time.Millisecond
)

// inputPacer decides when an input message is sent, and how many earlier frames it repeats.
type inputPacer struct {
	newest    [repeats]uint64 // the newest frame of each of the latest messages, latest first
	checkedAt time.Time
	sentAt    time.Time
	credit    float64 // in bytes
}

// plan returns what the message with a new frame may hold, or false if that frame is to wait for the next.
// rate is the link's in bytes a second, or 0 if it has shown no limit.
func (p *inputPacer) plan(now time.Time, frame uint64, rate int) (limits input.Limits, send bool) {
	limits = input.Limits{Least: int(frame - p.newest[0]), Most: int(frame - p.newest[repeats-1]), Bytes: input.MaxFrame}
	share := inputShare * float64(rate)
	p.credit = min(p.credit+share*now.Sub(p.checkedAt).Seconds(), share*maxInputCredit.Seconds())
	p.checkedAt = now
	if rate == 0 {
		p.credit = 0
		return limits, true
	}
	limits.Bytes = int(min(repeatShare*float64(rate)*now.Sub(p.sentAt).Seconds()-inputOverhead, input.MaxFrame))
	if p.credit > share*maxInputCredit.Seconds()/2 {
		// The first repeat saves far more inputs than the others, so it may use what is left of inputShare.
		limits.Least = int(frame - p.newest[1])
	}
	return limits, p.credit >= 0
}

// sent notes a message of so many bytes of frames.
func (p *inputPacer) sent(now time.Time, frame uint64, bytes int) {
	copy(p.newest[1:], p.newest[:])
	p.newest[0], p.sentAt = frame, now
	p.credit -= float64(bytes + inputOverhead)
}

// Package input carries a client's inputs to the server: one numbered frame each tick, repeated in
// later messages against loss, and applied once each, in order, no faster than the server ticks.
package input

import (
	"errors"
	"math"

	"github.com/reckon/reckon/internal/proto/bitio"
)

const (
	// MaxFrame is the size in bytes of the largest frame.
	MaxFrame = 900
	// maxFrames is the most frames in one message.
	maxFrames = 32
	// viewUnits is the precision of Frame.Drawn, Lead and Spare on the wire, in parts of a tick.
	viewUnits = 32
)

var errFrames = errors.New("malformed input")

// Frame is a client's inputs for one tick.
type Frame struct {
	Number  uint64
	Drawn   float64 // the tick at which the client drew interpolated entities
	Lead    float64 // how many ticks later it drew extrapolated ones
	Spare   float64 // how much of its delay was more than its link needed: see motion.Timeline
	Snapped int64   // the tick at which it drew entities that snap
	// Received is the latest tick of which it had a packet. It is past Snapped if an earlier one was missing.
	Received int64
	Body     string
}

// Limits says how many frames a message is to hold.
type Limits struct {
	Least, Most int
	Bytes       int // past Least, frames are added only while the message is within this size
}

// Write writes the last few of frames. The newest comes first, so that a reader can stop at a frame
// that it already has.
func Write(w *bitio.Writer, frames []Frame, limits Limits) {
	newer := frames[len(frames)-1]
	w.Int(units(newer.Drawn))
	w.Uint(uint64(units(newer.Lead)))
	w.Uint(uint64(units(newer.Spare)))
	w.Int(newer.Snapped - units(newer.Drawn)/viewUnits)
	w.Gamma(newer.beyondGap())
	writeBody(w, newer.Body)
	for i := len(frames) - 2; i >= max(len(frames)-min(limits.Most, maxFrames), 0); i-- {
		frame := frames[i]
		same := frame.Body == newer.Body
		size := w.Len() / 8
		if !same {
			size += len(frame.Body)
		}
		if !same && size > MaxFrame || len(frames)-i > limits.Least && size > limits.Bytes {
			break
		}
		w.Bool(true)
		w.Int(units(newer.Drawn) - units(frame.Drawn) - viewUnits)
		usual := frame.Snapped == newer.Snapped-1 && frame.beyondGap() == 0
		w.Bool(usual)
		if !usual {
			w.Gamma(uint64(max(newer.Snapped-frame.Snapped, 0)))
			w.Gamma(frame.beyondGap())
		}
		w.Bool(same)
		if !same {
			writeBody(w, frame.Body)
		}
		newer = frame
	}
	w.Bool(false)
}

// beyondGap returns how many ticks Received is past Snapped.
func (f *Frame) beyondGap() uint64 { return uint64(max(f.Received-f.Snapped, 0)) }

func units(ticks float64) int64 { return int64(math.Round(ticks * viewUnits)) }

func writeBody(w *bitio.Writer, body string) {
	w.Gamma(uint64(len(body)))
	w.Text(body)
}

// Read appends the frames numbered above after, newest first.
func Read(into []Frame, data []byte, newest, after uint64) ([]Frame, error) {
	r := bitio.NewReader(data)
	drawn, lead, spare := r.Int(), float64(r.Uint())/viewUnits, float64(r.Uint())/viewUnits
	snapped := r.Int() + drawn/viewUnits
	received := snapped + int64(r.Gamma())
	body := readBody(r)
	for number := newest; number > after; number-- {
		into = append(into, Frame{number, float64(drawn) / viewUnits, lead, spare, snapped, received, body})
		if number-1 == after || newest-number == maxFrames-1 || !r.Bool() {
			break
		}
		drawn -= r.Int() + viewUnits
		if r.Bool() {
			snapped--
			received = snapped
		} else {
			snapped -= int64(r.Gamma())
			received = snapped + int64(r.Gamma())
		}
		if !r.Bool() {
			body = readBody(r)
		}
	}
	return into, r.Err()
}

func readBody(r *bitio.Reader) string {
	size := r.Gamma()
	if size > MaxFrame {
		r.Fail(errFrames)
		return ""
	}
	return r.Text(size)
}

package web

import (
	"time"

	"github.com/reckon/reckon/internal/transport/congestion"
	"github.com/reckon/reckon/internal/transport/fifo"
	"github.com/reckon/reckon/transport"
)

const (
	tcpOverhead  = 40              // the headers of IPv4 and TCP
	firstTimeout = 2 * time.Second // for an ack, before any round trip is known
	stallMargin  = 260 * time.Millisecond
)

// What bytes in flight are used for.
const (
	forState = iota
	forMessages
)

// window bounds the bytes that are sent and not yet acknowledged by the other end. TCP alone would
// take megabytes into its buffers, and new state would wait behind them. To the congestion
// controller, those buffers are one more queue on the link.
type window struct {
	congestion congestion.Controller
	used       [2]int // by use
	packets    fifo.Queue[sentPacket]
	progressAt time.Duration // when an ack last covered something new
	roundTrip
}

// roundTrip is a smoothed round trip, and its mean deviation.
type roundTrip struct {
	measured            bool
	smoothedRTT, rttVar time.Duration
}

// sentPacket is the record of a packet that is not yet acknowledged.
type sentPacket struct {
	number  uint32
	at      time.Duration
	stamp   congestion.Stamp
	bytes   [2]int // by use
	payload int    // of messages
	seq     uint64 // of the last state packet sent so far
}

func (w *window) inFlight() int { return w.used[forState] + w.used[forMessages] }

// room returns the bytes that a use may add. Each use can have half, whatever the other takes.
func (w *window) room(use int) int {
	size := w.congestion.Window()
	if use == forMessages {
		size = w.congestion.MessageWindow()
	}
	return max(size-w.inFlight(), size/2-w.used[use])
}

// packetSize keeps several packets in the window. With one, a slow link would idle until its ack.
func (w *window) packetSize() int {
	return min(max(w.congestion.Window()/8, transport.MaxState+2*stateHeader), maxPacket)
}

// stalled reports whether acks have stopped, however much room is left.
func (w *window) stalled(now time.Duration) bool {
	timeout := firstTimeout
	if w.measured {
		timeout = 2*w.smoothedRTT + stallMargin
	}
	return w.packets.Len() > 0 && now-max(w.packets.At(0).at, w.progressAt) > timeout
}

func (r *roundTrip) updateRTT(rtt time.Duration) {
	rtt = max(rtt, time.Microsecond)
	if !r.measured {
		r.measured, r.smoothedRTT, r.rttVar = true, rtt, rtt/2
	}
	r.rttVar += ((rtt - r.smoothedRTT).Abs() - r.rttVar) / 4
	r.smoothedRTT += (rtt - r.smoothedRTT) / 8
}

// acknowledge removes the packets up to number, the last of which the peer held for a time before
// it said so. It returns the newest, with the payload of them all.
func (w *window) acknowledge(now time.Duration, number uint32, held time.Duration) (newest sentPacket, ok bool) {
	payload := 0
	for w.packets.Len() > 0 && int32(number-w.packets.At(0).number) >= 0 {
		newest, ok = w.packets.Pop(), true
		payload += newest.payload
		for use, n := range newest.bytes {
			w.used[use] -= n
		}
		w.congestion.OnAcked(newest.stamp)
	}
	if !ok {
		return newest, false
	}
	w.progressAt = now
	w.updateRTT(now - newest.at - held)
	w.congestion.OnSample(now, newest.at, held, newest.stamp)
	newest.payload = payload
	return newest, true
}

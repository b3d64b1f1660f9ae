package web

// A datagram is a byte of flags, and then what they announce. Numbers are varints.
//
//	ack      the largest number taken, the time since it arrived, a bit for each of the 32 before it that is missing
//	number   the sender wants an ack
//	state    the rest; without this flag, the rest is unreliable messages
//
// A message is sequenced<<7 | (priority+1)<<5 | channel, then if it is sequenced how many of its channel went
// on the stream before it, then its length and its data.

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/reckon/reckon/transport"
)

const (
	flagAck = 1 << iota
	flagNumber
	flagState
	allFlags = 1<<iota - 1
)

const (
	sequencedBit = 0x80
	heldUnit     = 100 * time.Microsecond
	ackSpan      = 32        // numbers below the largest of which an ack tells
	maxNumber    = 1<<53 - 1 // which JavaScript can hold
)

type datagram struct {
	ack      datagramAck // its largest is zero if there is none
	number   uint64      // likewise
	isState  bool
	state    []byte
	messages []datagramMessage
}

type datagramAck struct {
	largest uint64
	held    time.Duration
	missing uint32 // the lowest bit is for largest-1
}

// has reports whether the ack says that a datagram arrived.
func (a datagramAck) has(number uint64) bool {
	back := a.largest - number
	return number == a.largest || number < a.largest && back <= ackSpan && a.missing>>(back-1)&1 == 0
}

type datagramMessage struct {
	how   transport.Delivery
	after uint64 // if it is sequenced, how many messages of its channel went on the stream before it
	data  []byte
}

// appendHead appends all but the state or the messages.
func (d *datagram) appendHead(dst []byte) []byte {
	flags := len(dst)
	dst = append(dst, 0)
	if d.ack.largest > 0 {
		dst[flags] |= flagAck
		dst = binary.AppendUvarint(dst, d.ack.largest)
		dst = binary.AppendUvarint(dst, uint64(min(max(d.ack.held/heldUnit, 0), math.MaxUint32)))
		dst = binary.AppendUvarint(dst, uint64(d.ack.missing))
	}
	if d.number > 0 {
		dst[flags] |= flagNumber
		dst = binary.AppendUvarint(dst, d.number)
	}
	if d.isState {
		dst[flags] |= flagState
	}
	return dst
}

func (m datagramMessage) append(dst []byte) []byte {
	key := byte(m.how.Priority-transport.Low)<<5 | m.how.Channel
	if m.how.Mode == transport.UnreliableSequenced {
		dst = binary.AppendUvarint(append(dst, sequencedBit|key), m.after)
	} else {
		dst = append(dst, key)
	}
	return append(binary.AppendUvarint(dst, uint64(len(m.data))), m.data...)
}

// varints reads numbers, and remembers whether one was malformed or out of range.
type varints struct {
	rest []byte
	bad  bool
}

func (r *varints) next(least, most uint64) uint64 {
	const longest = 8
	value, size := binary.Uvarint(r.rest)
	if size <= 0 || size > longest || value < least || value > most {
		r.rest, r.bad = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

// parseDatagram returns a datagram whose state and messages lie in data.
func parseDatagram(data []byte) (d datagram, err error) {
	if len(data) == 0 || len(data) > maxDatagram || data[0] > allFlags {
		return d, violation("a datagram has an impossible size or flags")
	}
	flags, r := data[0], varints{rest: data[1:]}
	if flags&flagAck != 0 {
		d.ack.largest = r.next(1, maxNumber)
		d.ack.held = time.Duration(r.next(0, math.MaxUint32)) * heldUnit
		d.ack.missing = uint32(r.next(0, math.MaxUint32))
	}
	if flags&flagNumber != 0 {
		d.number = r.next(1, maxNumber)
	}
	if flags&flagState != 0 {
		d.isState, d.state, r.rest = true, r.rest, nil
		r.bad = r.bad || d.number == 0 || len(d.state) > transport.MaxState
	}
	for len(r.rest) > 0 && !r.bad {
		key := r.rest[0]
		r.rest = r.rest[1:]
		m := datagramMessage{how: transport.Delivery{
			Mode: transport.Unreliable, Channel: key % transport.Channels, Priority: transport.Priority(key>>5&3) + transport.Low,
		}}
		if key&sequencedBit != 0 {
			m.how.Mode, m.after = transport.UnreliableSequenced, r.next(0, maxNumber)
			r.bad = r.bad || d.number == 0
		}
		size := int(r.next(0, maxDatagramMessage))
		r.bad = r.bad || size > len(r.rest) || m.how.Priority > transport.High
		if !r.bad {
			m.data, r.rest = r.rest[:size:size], r.rest[size:]
			d.messages = append(d.messages, m)
		}
	}
	if r.bad {
		return datagram{}, violation("a datagram is malformed")
	}
	return d, nil
}

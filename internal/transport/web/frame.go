package web

// A packet is one binary WebSocket message, and holds frames: a type (1 byte), the length of the
// body (2) and the body. Numbers are big-endian, and times are in microseconds.
//
//	hello    version (1), credential
//	welcome  as pong
//	close    reason code (1), text
//	ping
//	pong     clock (8), time held (4)
//	ack      packets received (4), time held (4), behind (1)
//	state    step from the last state's number (4), data
//	message  mode<<5 | channel (1), priority+1 (1), data
//	part     as message, with more to follow
//	unload
//	offer    version (1), number of hashes (1), hashes (32 each), URL

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/transport"
)

const (
	version      = 1
	offerVersion = 1 // of all that WebTransport adds
)

const (
	frameHello byte = iota + 1
	frameWelcome
	frameClose
	framePing
	framePong
	frameAck
	frameState
	frameMessage
	framePart
	frameUnload
	frameOffer
)

const (
	frameHeader   = 3
	stateHeader   = frameHeader + 4
	messageHeader = frameHeader + 2
	pongSize      = 12
	ackSize       = 9
	maxCloseFrame = frameHeader + 1 + reason.MaxText
)

// bodySizes holds the least and the most bytes in each type's body.
var bodySizes = [...][2]int{
	frameHello:   {1, maxPacket},
	frameWelcome: {pongSize, pongSize},
	frameClose:   {1, 1 + reason.MaxText},
	framePing:    {0, 0},
	framePong:    {pongSize, pongSize},
	frameAck:     {ackSize, ackSize},
	frameState:   {4, 4 + transport.MaxState},
	frameMessage: {2, maxPacket},
	framePart:    {3, maxPacket},
	frameUnload:  {0, 0},
	frameOffer:   {1, maxPacket},
}

var wire = binary.BigEndian

var (
	errLongPacket = violation("a packet is over %d bytes", maxPacket)
	errTextPacket = violation("a packet is text")
)

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", transport.ErrProtocol, fmt.Sprintf(format, args...))
}

// cutFrame splits off a packet's first frame, whose body then has a size that suits its type.
func cutFrame(packet []byte) (kind byte, body, rest []byte, err error) {
	if len(packet) < frameHeader {
		return 0, nil, nil, violation("a frame's header is cut short")
	}
	kind, size, rest := packet[0], int(wire.Uint16(packet[1:])), packet[frameHeader:]
	switch {
	case kind == 0 || int(kind) >= len(bodySizes):
		return 0, nil, nil, violation("frame type %d does not exist", kind)
	case size > len(rest):
		return 0, nil, nil, violation("a frame of %d bytes is cut short at %d", size, len(rest))
	case size < bodySizes[kind][0] || size > bodySizes[kind][1]:
		return 0, nil, nil, violation("a frame of type %d cannot have %d bytes", kind, size)
	}
	return kind, rest[:size], rest[size:], nil
}

func appendHeader(dst []byte, kind byte, size int) []byte {
	return wire.AppendUint16(append(dst, kind), uint16(size))
}

func helloPacket(credential []byte) []byte {
	return append(append(appendHeader(nil, frameHello, 1+len(credential)), version), credential...)
}

func parseHello(packet []byte) (credential []byte, err error) {
	kind, body, rest, err := cutFrame(packet)
	switch {
	case err != nil:
		return nil, err
	case kind != frameHello:
		return nil, violation("the first frame is not a hello")
	case body[0] != version:
		return nil, fmt.Errorf("%w: the client speaks version %d of the transport, and the server %d", transport.ErrVersion, body[0], version)
	case len(rest) > 0:
		return nil, violation("a frame follows the hello")
	case len(body)-1 > maxCredential:
		return nil, violation("the credential is over %d bytes", maxCredential)
	}
	return body[1:], nil
}

func appendClose(dst []byte, why error) []byte {
	body := reason.Append(nil, why)
	return append(appendHeader(dst, frameClose, len(body)), body...)
}

func appendPong(dst []byte, kind byte, clock time.Time, held time.Duration) []byte {
	return appendHeld(wire.AppendUint64(appendHeader(dst, kind, pongSize), uint64(clock.UnixMicro())), held)
}

func appendHeld(dst []byte, held time.Duration) []byte {
	return wire.AppendUint32(dst, uint32(min(max(held.Microseconds(), 0), math.MaxUint32)))
}

func parseHeld(b []byte) time.Duration { return time.Duration(wire.Uint32(b)) * time.Microsecond }

func appendDelivery(dst []byte, how transport.Delivery) []byte {
	return append(dst, byte(how.Mode)<<5|how.Channel, byte(how.Priority-transport.Low))
}

func parseDelivery(b []byte) transport.Delivery {
	return transport.Delivery{
		Mode:     transport.Mode(b[0] >> 5),
		Channel:  b[0] % transport.Channels,
		Priority: transport.Priority(b[1]) + transport.Low,
	}
}

// wireSize adds WebSocket's header to the size of a packet, or its length and QUIC's headers.
func (s *session) wireSize(packet int, fromClient bool) int {
	header := 2
	if s.datagrams != nil {
		return header + packet + (packet/maxDatagram+1)*quicOverhead
	}
	if packet > 125 {
		header += 2
	}
	if fromClient {
		header += 4 // the mask
	}
	return header + packet
}

package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
)

// A recording is a header and then frames, as docs/protocol-recording.md gives them:
//
//	header   magic, format version, protocol version
//	frame    length of the payload, payload, CRC-32C of the payload
//	payload  kind, time, newest tick, oldest tick, entries
const (
	magic         = "reckon-recording\n"
	formatVersion = 1
	headerSize    = len(magic) + 4
	// oldestProtocol is the first that can be played. Its welcome has another key for the epoch, and its
	// state packets are of format 0: see schema.StateFormat.
	oldestProtocol = 1
	// maxFrame is several times the largest message, and room for a view of a million entities.
	maxFrame = 128 << 20
	maxTime  = 10 * 365 * 24 * time.Hour
)

type frameKind uint8

const (
	frameWelcome  frameKind = iota + 1 // one entry: a welcome, numbered with the server's clock
	frameArrivals                      // state packets with their numbers, and messages numbered 0
	frameView                          // one entry: a mirror.View, numbered with the tick of Synced
	frameEnd                           // no entries
)

type frame struct {
	kind frameKind
	at   time.Duration
	// newest is the latest tick of the epoch's state so far, and oldest the earliest of the state in
	// this frame, or 0. From these a reader tells from where it can start to play, without decoding anything.
	newest, oldest int64
	entries        []entry
}

// entry is one item of a frame. What its number means depends on the frame's kind.
type entry struct {
	number uint64
	data   []byte
}

// is reports whether the entry is a message of the given kind.
func (e entry) is(kind wire.Kind) bool {
	return e.number == 0 && len(e.data) > 0 && wire.Kind(e.data[0]) == kind
}

var (
	errFrame = errors.New("a frame is damaged")
	crcTable = crc32.MakeTable(crc32.Castagnoli)
)

func header() []byte {
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16([]byte(magic), formatVersion), wire.Version)
}

func readHeader(r io.Reader) error {
	var h [headerSize]byte
	_, err := io.ReadFull(r, h[:])
	format, protocol := binary.LittleEndian.Uint16(h[len(magic):]), binary.LittleEndian.Uint16(h[len(magic)+2:])
	switch {
	case err != nil && !isEnd(err):
		return err
	case err != nil || string(h[:len(magic)]) != magic:
		return errors.New("it is not a Reckon recording")
	case format != formatVersion || protocol < oldestProtocol || protocol > wire.Version:
		return fmt.Errorf("it is of format %d and protocol %d, and this release reads format %d and protocols %d to %d",
			format, protocol, formatVersion, oldestProtocol, wire.Version)
	}
	return nil
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// encode returns the frame's bytes, or nil if it is too large.
func (f *frame) encode() []byte {
	out := append(make([]byte, 4, 256), byte(f.kind))
	for _, v := range [...]int64{f.at.Microseconds(), f.newest, f.oldest} {
		out = binary.AppendUvarint(out, uint64(v))
	}
	for _, e := range f.entries {
		out = append(binary.AppendUvarint(binary.AppendUvarint(out, e.number), uint64(len(e.data))), e.data...)
	}
	if len(out)-4 > maxFrame {
		return nil
	}
	binary.LittleEndian.PutUint32(out, uint32(len(out)-4))
	return binary.LittleEndian.AppendUint32(out, crc32.Checksum(out[4:], crcTable))
}

// readFrame reads a frame of at most left bytes, and returns its size too.
func readFrame(r io.Reader, left int64) (frame, int64, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return frame{}, 0, err
	}
	length := int64(binary.LittleEndian.Uint32(prefix[:]))
	if length == 0 || length > min(maxFrame, left-8) {
		return frame{}, 0, errFrame
	}
	data := make([]byte, length+4)
	if _, err := io.ReadFull(r, data); err != nil {
		return frame{}, 0, err
	}
	if crc32.Checksum(data[:length], crcTable) != binary.LittleEndian.Uint32(data[length:]) {
		return frame{}, 0, errFrame
	}
	f, err := parseFrame(data[:length])
	return f, length + 8, err
}

func parseFrame(payload []byte) (f frame, err error) {
	f.kind, payload = frameKind(payload[0]), payload[1:]
	number := func(most uint64) uint64 {
		v, n := binary.Uvarint(payload)
		if n <= 0 || v > most {
			payload, err = nil, errFrame
			return 0
		}
		payload = payload[n:]
		return v
	}
	f.at = time.Duration(number(uint64(maxTime.Microseconds()))) * time.Microsecond
	f.newest, f.oldest = int64(number(wire.MaxTick)), int64(number(wire.MaxTick))
	for len(payload) > 0 {
		e := entry{number: number(math.MaxUint64)}
		length := int(number(maxFrame))
		if length > len(payload) {
			return f, errFrame
		}
		e.data, payload = payload[:length], payload[length:]
		f.entries = append(f.entries, e)
	}
	single := f.kind == frameWelcome || f.kind == frameView
	if f.kind < frameWelcome || f.kind > frameEnd || single && len(f.entries) != 1 {
		return f, errFrame
	}
	return f, err
}

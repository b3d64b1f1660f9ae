// Package voicewire encodes the messages of voice chat, as docs/protocol-voice.md gives them. Each is the
// value of an event.
package voicewire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/reckon/reckon/netid"
)

// Event is the name of the event that carries the messages. Another version of them would get another name.
const Event = "reckon.voice.1"

// Limits.
const (
	MinBitrate = 6_000
	MaxBitrate = 96_000
	// MaxFrame is the most bytes in a frame.
	MaxFrame = 255
	// MaxMuted is the most players that a listener mutes.
	MaxMuted = 1024
	// Silence is the level of the quietest frame.
	Silence = 127
)

// Kind is a message's first byte.
type Kind uint8

// The kinds of message, with the fields that each uses beside Epoch.
const (
	KindListen Kind = iota + 1 // to the server. Deaf, Mutes
	KindSpeak                  // to the server. Channel, Level, one of Frames
	KindStatus                 // to the client. Muted, Bitrate, LowBitrate
	KindHear                   // to the client. Frames
	KindAsk                    // to the client, which answers with a KindListen
)

// Message is any message of voice.
type Message struct {
	Kind  Kind
	Epoch uint64 // of the session, so that what was said in one room is not heard in the next

	Deaf  bool
	Mutes []uuid.UUID // in ascending order

	Channel uint8
	Level   uint8 // decibels below full scale, up to Silence

	Muted               bool
	Bitrate, LowBitrate int

	Frames []Frame
}

// Frame is 20 ms of one speaker's audio.
type Frame struct {
	Speaker   uint64 // the server's number for the speaker, in a KindHear
	Described bool   // Description is sent too
	Description
	Seq  uint16
	Data []byte // empty for the frame that ends a stretch of speech
	Copy []byte // the same audio at the low bitrate, in a KindSpeak. It may be empty.
}

// Description is what a listener is told of a speaker.
type Description struct {
	Player  uuid.UUID
	Entity  netid.ID
	Channel uint8
	Radio   bool
}

// The message is a msgpack byte string, whose length takes one byte or two.
const bin8, bin16 = 0xc4, 0xc5

// Append appends the encoded message.
func (m *Message) Append(to []byte) []byte {
	start := len(to)
	to = binary.AppendUvarint(append(to, bin8, 0, byte(m.Kind)), m.Epoch)
	switch m.Kind {
	case KindListen:
		to = append(to, flag(m.Deaf))
		for _, player := range m.Mutes {
			to = append(to, player[:]...)
		}
	case KindSpeak:
		f := &m.Frames[0]
		to = f.appendAudio(append(to, m.Channel, m.Level))
		to = append(append(to, byte(len(f.Copy))), f.Copy...)
	case KindStatus:
		to = binary.AppendUvarint(append(to, flag(m.Muted)), uint64(m.Bitrate))
		to = binary.AppendUvarint(to, uint64(m.LowBitrate))
	case KindHear:
		for i := range m.Frames {
			to = m.Frames[i].appendHeard(to)
		}
	}
	size := len(to) - start - 2
	to[start+1] = byte(size)
	if size > 0xff {
		to[start] = bin16
		to = slices.Insert(to, start+1, byte(size>>8))
	}
	return to
}

func (f *Frame) appendHeard(to []byte) []byte {
	to = binary.AppendUvarint(to, f.Speaker<<1|uint64(flag(f.Described)))
	if f.Described {
		to = binary.AppendUvarint(append(to, f.Player[:]...), uint64(f.Entity))
		to = append(to, f.Channel, flag(f.Radio))
	}
	return f.appendAudio(to)
}

func (f *Frame) appendAudio(to []byte) []byte {
	return append(append(binary.BigEndian.AppendUint16(to, f.Seq), byte(len(f.Data))), f.Data...)
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

var errMalformed = errors.New("malformed voice message")

// Parse decodes a message into m. It uses the memory of m.Frames again, and their Data is part of data.
func (m *Message) Parse(data []byte) error {
	r := reader{rest: data}
	size := -1
	switch r.byte() {
	case bin8:
		size = int(r.byte())
	case bin16:
		size = int(r.uint16())
	}
	if size != len(r.rest) {
		return errMalformed
	}
	*m = Message{Kind: Kind(r.byte()), Epoch: r.uvarint(), Frames: m.Frames[:0]}
	switch m.Kind {
	case KindListen:
		m.Deaf = r.flag()
		if len(r.rest) > MaxMuted*len(uuid.Nil) {
			return fmt.Errorf("more than %d players are muted", MaxMuted)
		}
		for len(r.rest) > 0 {
			m.Mutes = append(m.Mutes, r.player())
		}
		r.require(slices.IsSortedFunc(m.Mutes, ComparePlayers))
	case KindSpeak:
		m.Channel, m.Level = r.byte(), r.byte()
		r.require(m.Level <= Silence)
		m.Frames = append(m.Frames, Frame{Seq: r.uint16(), Data: r.take(int(r.byte())), Copy: r.take(int(r.byte()))})
	case KindStatus:
		m.Muted, m.Bitrate, m.LowBitrate = r.flag(), r.bitrate(), r.bitrate()
		r.require(m.LowBitrate <= m.Bitrate)
	case KindHear:
		for len(r.rest) > 0 {
			m.Frames = append(m.Frames, r.heard())
		}
	default:
		r.require(m.Kind == KindAsk)
	}
	if r.failed || len(r.rest) > 0 {
		return errMalformed
	}
	return nil
}

// ComparePlayers gives the order of Mutes.
func ComparePlayers(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) }

// reader yields zeros once it has failed, and then has nothing left.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) require(ok bool) {
	if !ok {
		r.rest, r.failed = nil, true
	}
}

func (r *reader) take(n int) (taken []byte) {
	r.require(n <= len(r.rest))
	if r.failed {
		return make([]byte, n)
	}
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}

func (r *reader) byte() byte { return r.take(1)[0] }

func (r *reader) uint16() uint16 { return binary.BigEndian.Uint16(r.take(2)) }

func (r *reader) player() uuid.UUID { return uuid.UUID(r.take(len(uuid.Nil))) }

func (r *reader) flag() bool {
	b := r.byte()
	r.require(b <= 1)
	return b == 1
}

func (r *reader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	r.require(n > 0)
	r.take(max(n, 0))
	return v
}

func (r *reader) bitrate() int {
	v := r.uvarint()
	r.require(v >= MinBitrate && v <= MaxBitrate)
	return int(v)
}

func (r *reader) heard() Frame {
	head := r.uvarint()
	f := Frame{Speaker: head >> 1, Described: head&1 != 0}
	if f.Described {
		f.Description = Description{Player: r.player(), Entity: netid.ID(r.uvarint()), Channel: r.byte(), Radio: r.flag()}
	}
	f.Seq, f.Data = r.uint16(), r.take(int(r.byte()))
	return f
}

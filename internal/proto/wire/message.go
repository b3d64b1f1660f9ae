package wire

import (
	"encoding/binary"
	"errors"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

// Version is the version of this protocol. A server refuses a client of another version.
const Version = 2

// Kind is a message's first byte.
type Kind uint8

// The kinds of message, with the fields that each uses. An epoch is the part of a session from one
// welcome to the next: a resume or a move to another room begins a new one.
const (
	KindHello    Kind = iota + 1 // to the server. Body: Hello
	KindWelcome                  // to the client. Body: Welcome
	KindLoaded                   // to the server. Number: the epoch
	KindSynced                   // to the client. Tick: when all that was first in scope had entered
	KindBulk                     // to the client. Number: the epoch; Body: a state packet
	KindGotBulk                  // to the server. Number: the epoch
	KindInput                    // to the server. Number: the newest frame; Body: frames
	KindHold                     // to the client. Number: ticks for which to sample no input
	KindWrite                    // to the server. Entity; Number: the grant; Tick: when it was made; Body: fields
	KindOverride                 // to the client. Entity; Number: a new grant, or 0 for none; Body: fields
	KindEvent                    // Index; Entity; Tick; Body: msgpack
	KindCall                     // Index; Entity; Number: names the call; Body: msgpack
	KindReply                    // Number: the call; Body: msgpack, or if Failed, text
	KindRedirect                 // to the client. Body: Redirect
	KindServers                  // to the client. Body: Servers
	KindRefusal                  // to the client, before the close that answers its hello. Number: a Refusal
	KindPredicts                 // to the server. Body: a list of Predicted
	KindAck                      // Number: how many messages of the other end's stream have been received
	KindMissed                   // to the client. Entity, which left scope before its enter was known to arrive; Tick
	KindShift                    // to the client. Index: ticks by which to sample earlier; Number: or later
)

// Filler takes the place in a stream of a message that has been withdrawn. No call has its number, so
// the other end counts it and does nothing.
var Filler = Message{Kind: KindReply}

// Refusal is the code for why a server turned a hello away. The connection's close gives the text.
type Refusal uint64

// The refusals. A client ignores a code that it does not know.
const (
	RefusedNoRoom       Refusal = iota + 1 // there is no such room
	RefusedSchema                          // the schemas have different names
	RefusedSessionEnded                    // the session to resume no longer exists
)

// Message is everything that is not a state packet. After the kind comes a byte of flags, then as
// varints those of the four numbers that are not zero, then the body.
type Message struct {
	Kind               Kind
	Compressed, Failed bool
	Unreliable         bool // an event that is no part of the stream
	Unseen             bool // an event whose entity may never enter, unless with the epoch's first view
	Index              uint64
	Entity             netid.ID
	Tick               uint64
	Number             uint64
	Body               []byte
}

const (
	flagCompressed = 1 << (4 + iota)
	flagFailed
	flagUnreliable
	flagUnseen
)

var errMessage = errors.New("malformed message")

// InStream reports whether the message is one of those that a session counts, and carries from one
// connection to the next.
func (m *Message) InStream() bool {
	return m.Kind == KindEvent && !m.Unreliable || m.Kind == KindCall || m.Kind == KindReply || m.Kind == KindMissed
}

// Untimed reports whether the message is an event that belongs to no tick and to no stream. From a server,
// only voice is: every other event has a tick.
func (m *Message) Untimed() bool { return m.Kind == KindEvent && m.Unreliable && m.Tick == 0 }

// HasIndex reports whether the message names one of the schema's events or calls.
func (m *Message) HasIndex() bool { return m.Kind == KindEvent || m.Kind == KindCall }

// CarriedOver returns the message as it is for an epoch after the one in which it was sent, which begins
// at the given tick. Its own tick may be of another room, and its entity may be there.
func (m Message) CarriedOver(tick int64) Message {
	m.Tick, m.Unseen = min(m.Tick, uint64(tick)), m.Kind == KindEvent && m.Entity != netid.None
	return m
}

// Append appends the encoded message.
func (m *Message) Append(to []byte) []byte {
	flags := len(to) + 1
	to = append(to, byte(m.Kind), 0)
	for i, v := range [...]uint64{m.Index, uint64(m.Entity), m.Tick, m.Number} {
		if v != 0 {
			to = binary.AppendUvarint(to, v)
			to[flags] |= 1 << i
		}
	}
	if m.Compressed {
		to[flags] |= flagCompressed
	}
	if m.Failed {
		to[flags] |= flagFailed
	}
	if m.Unreliable {
		to[flags] |= flagUnreliable
	}
	if m.Unseen {
		to[flags] |= flagUnseen
	}
	return append(to, m.Body...)
}

// Parse decodes a message, whose Body is part of data.
func Parse(data []byte) (Message, error) {
	if len(data) < 2 {
		return Message{}, errMessage
	}
	flags, rest := data[1], data[2:]
	var numbers [4]uint64
	for i := range numbers {
		if flags&(1<<i) != 0 {
			v, n := binary.Uvarint(rest)
			if n <= 0 {
				return Message{}, errMessage
			}
			numbers[i], rest = v, rest[n:]
		}
	}
	return Message{
		Kind: Kind(data[0]), Compressed: flags&flagCompressed != 0, Failed: flags&flagFailed != 0,
		Unreliable: flags&flagUnreliable != 0, Unseen: flags&flagUnseen != 0,
		Index: numbers[0], Entity: netid.ID(numbers[1]), Tick: numbers[2], Number: numbers[3], Body: rest,
	}, nil
}

// Hello is a client's first message.
type Hello struct {
	Version int    `msgpack:"version"`
	Schema  string `msgpack:"schema,omitempty"` // empty from a client that joins any game
	Room    string `msgpack:"room,omitempty"`
	Resume  string `msgpack:"resume,omitempty"` // the secret of an earlier Welcome
	// With Resume: the epoch of the latest welcome, and how many messages of the server's stream have come.
	Epoch    uint64 `msgpack:"epoch,omitempty"`
	Received uint64 `msgpack:"received,omitempty"`
}

// Predicted is an input that a client samples or has step functions for. Both fields hold the server's
// indexes.
type Predicted struct {
	Input int   `msgpack:"input"`
	Types []int `msgpack:"types"` // those that the client steps with it
}

// Welcome begins an epoch. The client drops all that it held.
type Welcome struct {
	Epoch    uint64              `msgpack:"epoch"`
	Room     string              `msgpack:"room"`
	Player   uuid.UUID           `msgpack:"player"`
	Secret   string              `msgpack:"secret"`
	Grace    float64             `msgpack:"grace"` // seconds within which a dropped client can resume
	TickRate float64             `msgpack:"tickRate"`
	Tick     int64               `msgpack:"tick"`
	After    uint64              `msgpack:"after"` // state packets up to this number are of earlier epochs
	Origin   netid.ID            `msgpack:"origin"`
	Seed     uint64              `msgpack:"seed"`
	Schema   *schema.Description `msgpack:"schema"`
	// How many messages of the client's stream have been taken, and the epoch in which the streams were
	// last numbered afresh.
	Received uint64 `msgpack:"received,omitempty"`
	Since    uint64 `msgpack:"since,omitempty"`
}

// Message returns the message that carries the welcome.
func (w *Welcome) Message() (Message, error) {
	body, err := msgpack.Marshal(w)
	return Message{Kind: KindWelcome, Body: body}, err
}

// Bounds on the ticks per second.
const (
	MinTickRate = 1
	MaxTickRate = 1000
)

// Validate checks a welcome that came from a peer or a file.
func (w *Welcome) Validate() error {
	if w.Schema == nil || !(w.TickRate >= MinTickRate && w.TickRate <= MaxTickRate) || w.Tick < 0 || w.Tick > MaxTick || !(w.Grace >= 0) {
		return errors.New("malformed welcome")
	}
	return w.Schema.Validate()
}

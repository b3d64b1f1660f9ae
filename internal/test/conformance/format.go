package conformance

import (
	"encoding/hex"
	"time"

	"github.com/reckon/reckon/transport"
)

// formatVersion is that of scripts and results, which clients/conformance/README.md describes.
const formatVersion = 1

// micros is a time since the start of a case, or a duration.
type micros int64

func microsOf(d time.Duration) micros { return micros(d / time.Microsecond) }

func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

// hexBytes is bytes that JSON shows in hexadecimal.
type hexBytes []byte

func (b hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

// script is what a runner is given.
type script struct {
	Format    int     `json:"format"`
	Name      string  `json:"name"`
	Schema    string  `json:"schema"`
	Room      string  `json:"room"`
	Delay     micros  `json:"delay,omitempty"`
	Loads     bool    `json:"loads,omitempty"`
	TickSteps bool    `json:"tickSteps,omitempty"`
	Frames    []frame `json:"frames"`
}

// frame is one update of the client.
type frame struct {
	Arrivals []arrival `json:"arrivals,omitempty"`
	At       micros    `json:"at"`
	RTT      micros    `json:"rtt"`
	Actions  []action  `json:"actions,omitempty"`
}

// arrivalKinds names the events of a transport that a script holds.
var arrivalKinds = map[transport.Kind]string{
	transport.Connected: "connected", transport.Message: "message", transport.State: "state", transport.Closed: "close",
}

type arrival struct {
	Kind string   `json:"kind"`
	At   micros   `json:"at"`
	Seq  uint64   `json:"seq,omitempty"`
	Data hexBytes `json:"data,omitempty"`
}

type action struct {
	Do    string `json:"do"`
	N     int32  `json:"n,omitempty"`
	Text  string `json:"text,omitempty"`
	About int64  `json:"about,omitempty"`
}

// result is what a runner gives back.
type result struct {
	Name   string    `json:"name"`
	Frames []outcome `json:"frames"`
}

// outcome is what came of one frame. Its values hold only what decoding JSON into an any gives.
type outcome struct {
	Connected     bool          `json:"connected,omitempty"`
	Synced        bool          `json:"synced,omitempty"`
	Tick          float64       `json:"tick"`
	PredictedTick float64       `json:"predictedTick,omitempty"`
	Corrections   uint64        `json:"corrections,omitempty"`
	Unconfirmed   int           `json:"unconfirmed,omitempty"`
	Entities      []shownEntity `json:"entities,omitempty"`
	Callbacks     []callback    `json:"callbacks,omitempty"`
	Sent          []sentMessage `json:"sent,omitempty"`
}

type shownEntity struct {
	ID     int64     `json:"id"`
	Type   string    `json:"type"`
	Owned  bool      `json:"owned,omitempty"`
	Marker bool      `json:"marker,omitempty"`
	Value  any       `json:"value"`
	World  []float64 `json:"world,omitempty"`
}

type callback struct {
	Kind  string `json:"kind"`
	ID    int64  `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	Tick  int64  `json:"tick,omitempty"`
	Why   string `json:"why,omitempty"`
	Old   any    `json:"old,omitempty"`
	Value any    `json:"value,omitempty"`
}

type sentMessage struct {
	Data hexBytes `json:"data"`
	Mode int      `json:"mode,omitempty"`

	delivery transport.Delivery // of the Go client, for the server that a case is recorded from
}

package session

import (
	"bytes"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/persist"
	"github.com/reckon/reckon/internal/persist/values"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// Transfer is entities and players outside any room: a move between servers, or a checkpoint. It is
// a stored format.
type Transfer struct {
	World   []byte     `msgpack:"world,omitempty"` // in the format of package persist
	IDs     []netid.ID `msgpack:"ids,omitempty"`   // of the entities, if they are moving
	Players []Player   `msgpack:"players,omitempty"`

	// Skip lists entities of World that have since moved on.
	Skip map[netid.ID]bool `msgpack:"-"`
	// Live is the same content with the game's own structs, for a room in the process that it left.
	Live *Arrival `msgpack:"-"`
}

// MarkInterrupted says that the players may have gone on at a server which has been lost. Each one's stream
// then restarts, and the game is told.
func (t *Transfer) MarkInterrupted() {
	for i := range t.Players {
		t.Players[i].Stream.Final = false
	}
}

// Player is what another server needs to carry on with a session. It is a stored format.
type Player struct {
	ID       uuid.UUID  `msgpack:"id"`
	Secret   Hash       `msgpack:"secret"`
	Identity string     `msgpack:"identity,omitempty"`
	Data     []byte     `msgpack:"data,omitempty"`  // in the format of package values
	Typed    bool       `msgpack:"typed,omitempty"` // Data is what Codec.NewData makes, not a plain value
	Budget   int        `msgpack:"budget,omitempty"`
	Epoch    uint64     `msgpack:"stay"`
	Serial   uint64     `msgpack:"serial"`
	Input    uint64     `msgpack:"input"`
	Owns     []netid.ID `msgpack:"owns,omitempty"`

	Stream StreamState `msgpack:"stream"`

	// DataErr is why Data was left out, on the server that did so.
	DataErr error `msgpack:"-"`
}

// Codec converts between Transfers and the game's structs. It is safe for concurrent use.
type Codec struct {
	Schema *schema.Schema
	Logger *slog.Logger
	// NewData, unless nil, returns a pointer to an empty Peer.Data. Without it only plain values are
	// carried.
	NewData func() any
	// Discard is the setting of that name in a cluster's Config.
	Discard []string

	warned sync.Map // the types of Peer.Data that could not be encoded
}

// EncodeWorld returns the World of a Transfer that holds the given entities.
func (c *Codec) EncodeWorld(contents persist.World) ([]byte, error) {
	var file bytes.Buffer
	err := persist.Write(&file, c.Schema, contents)
	return file.Bytes(), err
}

// DecodeWorld returns the entities of a Transfer, without those that it skips.
func (c *Codec) DecodeWorld(t Transfer) (persist.World, error) {
	saved, err := persist.ReadStrict(bytes.NewReader(t.World), c.Schema, c.checkDrop)
	saved.Entities = slices.DeleteFunc(saved.Entities, func(r world.Record) bool { return t.Skip[r.ID] })
	return saved, unreadable(err)
}

// EncodePlayer describes a session, on the goroutine of its room. Data that cannot be encoded is left
// out, with one error logged for each type. final says that the room is done with the session, whose
// stream is then paused and stored too.
func (c *Codec) EncodePlayer(s *Session, data any, owns []netid.ID, final bool) Player {
	player := Player{
		ID: s.ID, Secret: s.Hash, Identity: s.Identity, Budget: s.Budget, Epoch: s.Epoch, Serial: s.Serial, Input: s.Input, Owns: owns,
	}
	if final {
		player.Stream = s.exportStream(c.Schema.Messages())
	}
	player.Data, player.Typed, player.DataErr = c.encodeData(data)
	if player.DataErr != nil {
		_, warned := c.warned.LoadOrStore(reflect.TypeOf(data), true)
		if !warned {
			c.Logger.Error("reckon: a player is saved without its Peer.Data", "error", player.DataErr)
		}
	}
	return player
}

// DecodeData returns a player's Peer.Data.
func (c *Codec) DecodeData(player Player) (data any, err error) {
	switch {
	case len(player.Data) == 0:
	case !player.Typed:
		err = values.Unmarshal(player.Data, &data)
	case c.NewData == nil:
		err = errors.New("a player has a Peer.Data that this server cannot restore: set Config.NewData")
	default:
		data = c.NewData()
		err = values.UnmarshalStrict(player.Data, data, func(field string) error { return c.checkDrop(dataName, field) })
	}
	return data, unreadable(err)
}

// DecodeMove returns what a Transfer of at most one player brings into a room. The caller fills in
// the Session.
func (c *Codec) DecodeMove(t Transfer) (a Arrival, err error) {
	if t.Live != nil {
		a = *t.Live
		a.Session = nil
		return a, nil
	}
	saved, err := c.DecodeWorld(t)
	if err != nil {
		return a, err
	}
	owns := map[netid.ID]bool{}
	if len(t.Players) > 0 {
		for _, id := range t.Players[0].Owns {
			owns[id] = true
		}
		a.Data, err = c.DecodeData(t.Players[0])
	}
	a.Entities = saved.Entities
	for _, record := range a.Entities {
		a.Owned = append(a.Owned, owns[record.ID])
	}
	return a, err
}

// Package persist is the format of a saved world:
//
//	"RECKONW" and a version byte
//	a header, then as many entities as it says: each a varint length and a msgpack map
//	the CRC-32 (IEEE, little-endian) of all that came before
package persist

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/reckon/reckon/internal/persist/values"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

const (
	magic = "RECKONW"
	// A save has the later version only if an entity in it is attached, which an earlier reader would
	// put in the wrong place.
	firstVersion, attachedVersion = 1, 2
	// maxEntity is the size in bytes of the largest saved entity.
	maxEntity = 256 << 20
	// maxID is the largest ID in a save. Clients refuse IDs from 2^53 on, so it leaves room for the
	// entities that are spawned after loading.
	maxID = 3 << 51
	// maxTick likewise leaves room for the ticks to come.
	maxTick = wire.MaxTick / 2
)

var errDamaged = errors.New("the saved world is damaged")

// World is what a save holds.
type World struct {
	LastID   netid.ID
	Seed     uint64
	Entities []world.Record
	// The rest is zero in a save that has no record of it.
	Tick int64  // the one that the room was making
	Room string // its name
	Run  uint64 // tells apart the servers that write saves, and each one's restarts

	// Root is None for a whole world. Otherwise the save holds only that entity, and then its descendants.
	Root netid.ID
}

// IDs returns those of the world's entities, in rising order.
func (w *World) IDs() []netid.ID {
	ids := make([]netid.ID, len(w.Entities))
	for i, r := range w.Entities {
		ids[i] = r.ID
	}
	slices.Sort(ids)
	return ids
}

type header struct {
	Schema   string   `msgpack:"schema"`
	LastID   netid.ID `msgpack:"lastID"`
	Seed     uint64   `msgpack:"seed"`
	Entities int      `msgpack:"entities"`
	Tick     int64    `msgpack:"tick,omitempty"`
	Room     string   `msgpack:"room,omitempty"`
	Run      uint64   `msgpack:"run,omitempty"`
	Root     netid.ID `msgpack:"root,omitempty"`
}

type entity struct {
	ID     netid.ID      `msgpack:"id"`
	Type   string        `msgpack:"type"`
	Parent netid.ID      `msgpack:"parent,omitempty"`
	Zone   string        `msgpack:"zone,omitempty"`
	Team   string        `msgpack:"team,omitempty"`
	Tuning schema.Tuning `msgpack:"tuning,omitempty"`
	Value  []byte        `msgpack:"value"` // in the format of package values
	// Attached is the entity's position in the world, with the height last, if it is attached to its parent.
	Attached *[3]float64 `msgpack:"attached,omitempty"`
}

// Write writes a world whose entities are of schema s.
func Write(to io.Writer, s *schema.Schema, saved World) error {
	sum := crc32.NewIEEE()
	w := bufio.NewWriter(io.MultiWriter(to, sum))
	version := byte(firstVersion)
	if slices.ContainsFunc(saved.Entities, func(r world.Record) bool { return r.Attached != nil }) {
		version = attachedVersion
	}
	if _, err := w.Write(append([]byte(magic), version)); err != nil {
		return err
	}
	for _, r := range saved.Entities {
		saved.LastID = max(saved.LastID, r.ID)
	}
	if err := writePart(w, header{s.Name(), saved.LastID, saved.Seed, len(saved.Entities), saved.Tick, saved.Room, saved.Run, saved.Root}); err != nil {
		return err
	}
	for _, r := range saved.Entities {
		value, err := values.Marshal(r.Value)
		if err == nil {
			err = writePart(w, entity{r.ID, r.Type.Name, r.Parent, r.Zone, r.Team, r.Tuning, value, r.Attached})
		}
		if err != nil {
			return fmt.Errorf("saving %s %v: %w", r.Type.Name, r.ID, err)
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return binary.Write(to, binary.LittleEndian, sum.Sum32())
}

func writePart(w io.Writer, part any) error {
	data, err := msgpack.Marshal(part)
	if err != nil {
		return err
	}
	if len(data) > maxEntity {
		return fmt.Errorf("it takes more than %d bytes", maxEntity)
	}
	_, err = w.Write(append(binary.AppendUvarint(nil, uint64(len(data))), data...))
	return err
}

// Read reads a world, and makes its entities of the types in s.
func Read(from io.Reader, s *schema.Schema) (World, error) { return ReadStrict(from, s, nil) }

// ReadStrict is Read that asks checkDrop about the fields which a type lacks: see values.UnmarshalStrict.
func ReadStrict(from io.Reader, s *schema.Schema, checkDrop func(typeName, field string) error) (World, error) {
	data, err := io.ReadAll(from)
	if err != nil {
		return World{}, err
	}
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	switch end := len(data) - crc32.Size; {
	case !ok:
		return World{}, errors.New("this is not a saved world")
	case len(rest) > 0 && rest[0] != firstVersion && rest[0] != attachedVersion:
		return World{}, fmt.Errorf("the saved world has format %d, and this Reckon reads up to %d: upgrade it", rest[0], attachedVersion)
	case len(rest) <= crc32.Size || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]):
		return World{}, fmt.Errorf("%w or cut short: its checksum is wrong", errDamaged)
	}
	return parse(rest[1:len(rest)-crc32.Size], s, checkDrop)
}

func parse(data []byte, s *schema.Schema, checkDrop func(typeName, field string) error) (World, error) {
	var h header
	data, err := readPart(data, &h)
	switch {
	case err != nil:
		return World{}, err
	case h.LastID > maxID:
		return World{}, fmt.Errorf("%w: its last ID, %v, is too high", errDamaged, h.LastID)
	case h.Tick < 0 || h.Tick > maxTick:
		return World{}, fmt.Errorf("%w: its tick, %v, is out of range", errDamaged, h.Tick)
	case h.Schema != s.Name():
		return World{}, fmt.Errorf("the saved world is of schema %q, not %q", h.Schema, s.Name())
	}
	saved := World{LastID: h.LastID, Seed: h.Seed, Tick: h.Tick, Room: h.Room, Run: h.Run, Root: h.Root}
	for range h.Entities {
		var e entity
		data, err = readPart(data, &e)
		if err != nil {
			return World{}, err
		}
		t, tuned := s.Type(e.Type), e.Tuning.Over(schema.Tuned{Priority: 1})
		if t == nil {
			return World{}, fmt.Errorf("the saved world has a %q, which the schema lacks: define that type again, and after loading despawn the entities that you do not want", e.Type)
		}
		if e.ID == netid.None || e.ID > h.LastID || e.Parent == e.ID {
			return World{}, fmt.Errorf("%w: a %s has the ID %v and the parent %v", errDamaged, e.Type, e.ID, e.Parent)
		}
		if !(min(tuned.Rate, tuned.Tolerance, tuned.MaxTolerance) >= 0 && tuned.Priority > 0) || math.IsInf(tuned.Tolerance+tuned.Priority, 0) {
			return World{}, errDamaged
		}
		value := t.New()
		var checkField func(field string) error
		if checkDrop != nil {
			checkField = func(field string) error { return checkDrop(e.Type, field) }
		}
		if err := values.UnmarshalStrict(e.Value, value, checkField); err != nil {
			return World{}, fmt.Errorf("loading %s %v: %w", e.Type, e.ID, err)
		}
		saved.Entities = append(saved.Entities, world.Record{ID: e.ID, Parent: e.Parent, Type: t, Value: value, Zone: e.Zone, Team: e.Team, Tuning: e.Tuning, Attached: e.Attached})
	}
	if h.Root != netid.None && (len(saved.Entities) == 0 || saved.Entities[0].ID != h.Root) {
		return World{}, fmt.Errorf("%w: it is a save of entity %v, but does not begin with that entity", errDamaged, h.Root)
	}
	return saved, nil
}

func readPart(data []byte, part any) (rest []byte, err error) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(min(len(data)-n, maxEntity)) {
		return nil, errDamaged
	}
	if err := msgpack.Unmarshal(data[n:n+int(size)], part); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return data[n+int(size):], nil
}

// Renumber replaces the IDs of entities, of their parents, and of all that their structs refer to.
// After an error, some references may be as they were.
func Renumber(records []world.Record, newID func(netid.ID) netid.ID) (err error) {
	for i := range records {
		r := &records[i]
		r.ID, r.Parent = newID(r.ID), newID(r.Parent)
		if problem := values.Renumber(r.Value, newID); problem != nil && err == nil {
			err = fmt.Errorf("renumbering %s %v: %w", r.Type.Name, r.ID, problem)
		}
	}
	return err
}

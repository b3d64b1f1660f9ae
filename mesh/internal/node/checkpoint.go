package node

import (
	"cmp"
	"fmt"
	"math/bits"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/netid"
)

const (
	// maxCheckpoint is the most bytes in one. Compressed, it must also fit in one message.
	maxCheckpoint = 64 << 20
	maxDelta      = 16<<20 - 1024
	// A checkpoint is taken checkpointsPerUndo times in each MaxUndo.
	checkpointsPerUndo = 4
	maxUnacked         = 4
)

// position says when a checkpoint was taken. Its zero value is before any.
type position struct {
	Term rendezvous.Term `msgpack:"t"`
	Tick int64           `msgpack:"k"` // the first that the checkpoint lacks
	// Final marks the checkpoint of a room that has stopped for good.
	Final bool `msgpack:"f,omitempty"`
}

func (p position) compare(other position) int {
	return cmp.Or(p.Term.Compare(other.Term), cmp.Compare(p.Tick, other.Tick))
}

// checkpoint is all that the next host needs.
type checkpoint struct {
	Secret   rendezvous.Key   `msgpack:"secret"` // the game's
	LastID   netid.ID         `msgpack:"lastID"`
	Transfer session.Transfer `msgpack:"transfer"`
}

// snapshot is a checkpoint in msgpack. It does not change.
type snapshot struct {
	position
	data []byte
}

// delta is a snapshot as it travels: compressed, with the one before it on the same link as the dictionary.
type delta struct {
	Position position `msgpack:"position"`
	Data     []byte   `msgpack:"data"`
	First    bool     `msgpack:"first,omitempty"` // it has no dictionary
}

// dictionaryID is arbitrary, since a link has one dictionary at a time.
const dictionaryID = 1

func compress(s, base *snapshot) (*delta, error) {
	size := len(s.data)
	options := []zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true)}
	if base != nil {
		size += len(base.data)
		options = append(options, zstd.WithEncoderDictRaw(dictionaryID, base.data))
	}
	if size < 256<<10 {
		options = append(options, zstd.WithEncoderLevel(zstd.SpeedFastest)) // whose smaller tables are enough
	}
	window := min(max(1<<bits.Len(uint(size)), zstd.MinWindowSize), maxCheckpoint)
	encoder, err := zstd.NewWriter(nil, append(options, zstd.WithWindowSize(window))...)
	if err != nil {
		return nil, err
	}
	d := &delta{Position: s.position, Data: encoder.EncodeAll(s.data, nil), First: base == nil}
	if len(d.Data) > maxDelta {
		return nil, fmt.Errorf("it takes %d bytes compressed, and the limit is 16 MiB", len(d.Data))
	}
	return d, nil
}

func (d *delta) decompress(base []byte) ([]byte, error) {
	options := []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxCheckpoint)}
	if !d.First {
		options = append(options, zstd.WithDecoderDictRaw(dictionaryID, base))
	}
	decoder, err := zstd.NewReader(nil, options...)
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(d.Data, nil)
}

func (n *Node) handleCheckpoint(from *member, d *delta) (err error) {
	if from.ID != n.lineup.Host || d.Position.Term != n.lineup.Term || n.self.Shape == 0 {
		return nil // A later term has begun, whose first checkpoint will need no earlier one.
	}
	from.base, err = d.decompress(from.base)
	if err != nil {
		return fmt.Errorf("a checkpoint: %w", err)
	}
	n.follower.checkpoint = &snapshot{d.Position, from.base}
	n.acknowledge(from)
	return nil
}

// capture encodes the room, on its own goroutine and with no lock held.
func (r *Room) capture(final bool) (s *snapshot, err error) {
	c := checkpoint{Secret: r.secret}
	if r.world != nil {
		c.LastID = r.world.Server().IDs().Last()
		c.Transfer, err = r.world.Checkpoint()
		if err != nil {
			return nil, err
		}
	}
	s = &snapshot{position: position{Term: r.term, Tick: r.tick(), Final: final}}
	s.data, err = msgpack.Marshal(c)
	if len(s.data) > maxCheckpoint {
		return nil, fmt.Errorf("it takes %d bytes, and the limit is %d MiB", len(s.data), maxCheckpoint>>20)
	}
	return s, err
}

// recipient is a successor that is due a checkpoint.
type recipient struct {
	member *member
	base   *snapshot
}

// dueRecipients returns those who are to be sent a checkpoint now. A member that has just been chosen does
// not wait for the others' next.
func (r *Room) dueRecipients(now time.Time) (due []recipient) {
	regular := !now.Before(r.checkpointAt)
	for _, m := range r.node.members {
		s := &m.standby
		if !s.streaming || !s.follows || len(s.unacked) >= maxUnacked {
			continue
		}
		if s.base == nil && !r.failed || regular && (s.base == nil || s.base.Tick < r.tick() || !s.ready) {
			due = append(due, recipient{m, s.base})
		}
	}
	if regular && due != nil {
		r.checkpointAt = now.Add(r.node.config.MaxUndo / checkpointsPerUndo)
	}
	return due
}

// sendCheckpoint is called on the room's goroutine, with no lock held.
func (r *Room) sendCheckpoint(now time.Time, to []recipient) {
	s, err := r.capture(false)
	deltas := map[*snapshot]*delta{}
	for _, recipient := range to {
		if err == nil && deltas[recipient.base] == nil {
			deltas[recipient.base], err = compress(s, recipient.base)
		}
	}
	n := r.node
	if err != nil && !r.failed {
		n.config.Logger.Error("reckon: the room cannot be copied to a successor, so the game will end with its host", "error", err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r.failed = err != nil
	for _, recipient := range to {
		switch standby := &recipient.member.standby; {
		case r.abandoned || !standby.follows || standby.base != recipient.base: // the link has changed meanwhile
		case err == nil && recipient.member.send(message{Checkpoint: deltas[recipient.base]}, inOrder):
			standby.base, standby.unacked = s, append(standby.unacked, sentCheckpoint{s.position, now})
			recipient.member.link.Flush(now)
		default:
			standby.ready, r.failed = false, true
		}
	}
}

// isCopied reports whether one more tick would leave some successor no more than MaxUndo behind.
func (r *Room) isCopied() bool {
	rivals, _ := r.node.rivals()
	if r.world == nil || len(rivals) == 0 || !r.ticked { // The first checkpoint has to wait for the first tick.
		return true
	}
	limit := max(int64(r.node.config.MaxUndo.Seconds()*r.world.World().TickRate), 1)
	for _, m := range rivals {
		holds := m.standby.holds
		if holds.Term != r.term {
			holds.Tick = min(holds.Tick, r.firstTick)
		}
		if holds.Term.Grant != 0 && r.tick()-holds.Tick < limit {
			return true
		}
	}
	return false
}

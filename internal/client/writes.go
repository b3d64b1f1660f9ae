package client

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/proto/writes"
	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// maxOverrideBytes bounds the grants that a client holds, each counted as eventCost more than its
// fields.
const maxOverrideBytes = 64 << 20

// writer sends the client fields of the entities that the client owns.
type writer struct {
	grants []*grant
	byID   map[netid.ID]*grant
	bytes  int
	frame  int64 // the tick of the client's clock at which it last looked
}

// grant is the server's permission to write one entity's client fields.
type grant struct {
	writes.Fields
	id      netid.ID
	number  uint64        // 0 once revoked
	encoded []byte        // the values as last exchanged
	ghost   *mirror.Ghost // the entity, once those values have been stored in it
	unsure  bool          // the last write may have been lost
	frame   motion.Frame  // of the override, which writes do not repeat
	framed  bool          // frame has been read
}

// handleOverride records a grant, or its revocation. takeOverrides applies it.
func (w *writer) handleOverride(message *wire.Message) error {
	g := w.byID[message.Entity]
	if g == nil {
		if w.byID == nil {
			w.byID = map[netid.ID]*grant{}
		}
		g = &grant{id: message.Entity}
		w.byID[g.id], w.grants, w.bytes = g, append(w.grants, g), w.bytes+eventCost
	}
	w.bytes += len(message.Body) - len(g.encoded)
	g.number, g.encoded, g.ghost, g.unsure, g.framed = message.Number, slices.Clone(message.Body), nil, false, false
	if w.bytes > maxOverrideBytes {
		return fmt.Errorf("the values that the server has sent for fields tagged client take more than %d MiB", maxOverrideBytes>>20)
	}
	return nil
}

// takeOverrides puts the server's values into the entities that have entered and are owned.
func (c *Client) takeOverrides() {
	w := &c.writer
	w.grants = slices.DeleteFunc(w.grants, func(g *grant) bool {
		ghost := c.epoch.Mirror.Get(g.id)
		if g.number == 0 {
			// The game goes on writing the entity, unheard, until the state says that it is not the owner.
			delete(w.byID, g.id)
			w.bytes -= len(g.encoded) + eventCost
			return true
		}
		if ghost == nil || !ghost.Mine || ghost.Kind.Writable == nil || g.ghost == ghost && ghost.Written {
			return false
		}
		values, err := writes.Decode(ghost.Kind.Writable, g.encoded)
		c.failOnError(err)
		if err == nil {
			g.Report = func(field string, problem error) {
				slog.Warn("reckon: a value that this client writes does not fit its field's net tag", "type", ghost.Type.Name, "field", field, "problem", problem)
			}
			if !g.framed {
				g.frame, g.framed = values.Frame, true
			}
			values.Frame = g.frame
			ghost.TakeGrant(values)
			g.Capture(ghost.Kind.Writable, ghost.Ptr)
			g.ghost = ghost
			c.epoch.Mirror.StartWriting(ghost)
		}
		return false
	})
}

// sendWrites sends the fields that the game has changed, once a tick. While they keep changing each
// write supersedes the last, so only the final one is sent reliably.
func (c *Client) sendWrites() {
	w := &c.writer
	// The clock has yet to move in this Update, so it has the time of the frame that made the values.
	made := c.epoch.Mirror.Clock.Now()
	if int64(made) == w.frame {
		return
	}
	w.frame = int64(made)
	for _, g := range w.grants {
		if g.ghost == nil || !g.ghost.Written {
			continue
		}
		changed := g.Capture(g.ghost.Kind.Writable, g.ghost.Ptr)
		if !changed && !g.unsure {
			continue
		}
		how := transport.Delivery{Mode: transport.Reliable}
		if changed {
			how.Mode = transport.Unreliable
		}
		// If the entity exits or changes hands for a moment, it comes back with these.
		fields := g.Encode(g.ghost.Kind.Writable)
		w.bytes, g.encoded = w.bytes+len(fields)-len(g.encoded), fields
		err := c.link.Send(wire.Message{Kind: wire.KindWrite, Entity: g.id, Number: g.number, Tick: uint64(made * writes.StampUnits), Body: fields}, how)
		g.unsure = changed || err != nil
	}
}

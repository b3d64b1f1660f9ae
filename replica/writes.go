package replica

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/bitio"
	"github.com/reckon/reckon/internal/codec"
	"github.com/reckon/reckon/internal/motion"
	"github.com/reckon/reckon/internal/schema"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/world"
	"github.com/reckon/reckon/netid"
)

// CheckWrites sets the function that decides whether an owner may write the fields of a type that
// are tagged client. proposed holds the tagged fields as they would be. If it returns false, the client's
// copy is put back. Without a check, any value within the declared range is taken.
func CheckWrites[T any](m *Manager, t *entity.Type[T], allow func(from From, current, proposed *T) bool) {
	if m.writes == nil {
		m.writes = writeChecks{}
	}
	m.writes[typeOf(m, t)] = func(from From, current, proposed any) bool { return allow(from, current.(*T), proposed.(*T)) }
}

type writeChecks map[*schema.Type]func(from From, current, proposed any) bool

// written is the fields of one entity that its owner writes, as last exchanged.
type written struct {
	state    codec.State
	place    motion.Point
	captures int64
}

// capture reads the fields from a struct, and reports whether they changed.
func (w *written) capture(b *codec.Binding, p codec.Ptr) bool {
	w.captures++
	changed := b.Capture(&w.state, p, w.captures, nil, nil) != 0
	if position := b.Layout.Position; position != nil {
		steps, _ := motion.Steps(b.Position(p), position.Step)
		changed, w.place = changed || motion.Round(steps) != w.place, motion.Round(steps)
	}
	return changed
}

func (w *written) encode(b *codec.Binding) []byte {
	var bits bitio.Writer
	if b.Layout.Position != nil {
		w.place.Vector().Write(&bits)
	}
	b.Layout.Encode(&bits, &w.state, 0, &codec.View{Access: codec.Public | codec.Owner})
	return bits.Bytes()
}

func decodeWritten(b *codec.Binding, body []byte) (*written, error) {
	w, r := new(written), bitio.NewReader(body)
	if b.Layout.Position != nil {
		w.place = motion.ReadVector(r).Point()
	}
	update := b.Layout.Decode(r, nil)
	if r.Err() != nil {
		return nil, fmt.Errorf("client fields of %q: %w", b.Layout.Name, r.Err())
	}
	b.Layout.Apply(&w.state, &update, nil)
	return w, nil
}

func (w *written) store(b *codec.Binding, p codec.Ptr) {
	b.Store(p, &w.state)
	if position := b.Layout.Position; position != nil {
		b.SetPosition(p, w.place.Scale(position.Step))
	}
}

// grant is a peer's right to write one entity's client fields. Whenever the server has its own way
// with them it issues a new one, so that writes made in ignorance of that are dropped.
type grant struct {
	written
	entity    *world.Entity
	transfers uint32 // the entity's, when it was granted
	number    uint64
	newest    uint64 // of the client's writes
	refused   bool
}

func (m *Manager) hearWrite(p *Peer, message *wire.Message) error {
	g := p.grants[message.Entity]
	if g == nil || g.number != message.Number || message.Tick <= g.newest || g.refused || g.entity.Owner != &p.player {
		return nil
	}
	e, writable := g.entity, g.entity.Kind.Writable
	write, err := decodeWritten(writable, message.Body)
	if err != nil {
		return err
	}
	// If the game has changed the fields since the last Send, its word stands.
	if g.newest, g.refused = message.Tick, g.capture(writable, e.Ptr); g.refused {
		return nil
	}
	if allow := m.writes[e.Type]; allow != nil {
		var whole written
		proposed := e.Type.New()
		whole.capture(e.Kind.Binding, e.Ptr)
		whole.store(e.Kind.Binding, codec.PtrOf(proposed))
		write.store(writable, codec.PtrOf(proposed))
		if g.refused = !allow(From{Peer: p, Entity: e.ID, Tick: m.Tick()}, e.Value, proposed); g.refused {
			return nil
		}
	}
	write.store(writable, e.Ptr)
	g.capture(writable, e.Ptr)
	m.world.Wake(e.ID)
	return nil
}

// sendOverrides grants, renews and revokes a peer's rights to write.
func (m *Manager) sendOverrides(p *Peer) {
	if !m.world.HasWritable {
		return
	}
	granted := 0
	for _, e := range p.player.Owned {
		writable := e.Kind.Writable
		if writable == nil {
			continue
		}
		granted++
		g := p.grants[e.ID]
		if g == nil || g.entity != e || g.transfers != e.Transfers {
			if p.grants == nil {
				p.grants = map[netid.ID]*grant{}
			}
			g = &grant{entity: e, transfers: e.Transfers, refused: true}
			p.grants[e.ID] = g
		}
		if g.capture(writable, e.Ptr) || g.refused {
			p.session.serial++
			g.number, g.refused = p.session.serial, false
			p.tell(wire.Message{Kind: wire.KindOverride, Entity: e.ID, Number: g.number, Body: g.encode(writable)})
		}
	}
	if granted == len(p.grants) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(p.grants)) {
		if p.grants[id].entity.Owner != &p.player {
			delete(p.grants, id)
			p.tell(wire.Message{Kind: wire.KindOverride, Entity: id})
		}
	}
}

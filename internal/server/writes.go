package server

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/proto/writes"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// WriteCheck decides whether an owner may change an entity from current to proposed. Both are
// pointers to the game's struct.
type WriteCheck func(from From, current, proposed any) bool

// CheckWrites sets the check for one type. It panics if the type has no field that a client writes.
func (r *Room) CheckWrites(t *schema.Type, allow WriteCheck) {
	if r.world.Kinds[t.Index].Writable == nil {
		panic(fmt.Sprintf("reckon: CheckWrites has nothing to check, because type %q has no field tagged client", t.Name))
	}
	r.writeChecks[t] = allow
}

// grant is a peer's right to write one entity's client fields. Whenever the server changes those
// fields or refuses a write, it issues a grant with a new number. Writes that the client made before
// it knew of that carry the old number, and are dropped.
type grant struct {
	writes.Fields // as last exchanged
	entity        *world.Entity
	transfers     uint32 // the entity's, when it was granted
	frameChanges  uint32 // likewise
	number        uint64
	accepted      *writes.Fields  // the latest write under this number, or nil
	newest        uint64          // the stamp of the client's latest write
	refused       bool            // the client is owed an override
	playout       *writes.Playout // nil if writes are applied as they arrive
}

// handleWrite accepts a client's write, if its grant is current and the game allows it.
func (p *Peer) handleWrite(message *wire.Message) error {
	g := p.grants[message.Entity]
	if g == nil || g.number != message.Number || message.Tick <= g.newest || g.refused || g.entity.Owner != &p.player {
		return nil
	}
	e, writable := g.entity, g.entity.Kind.Writable
	write, err := writes.Decode(writable, message.Body)
	if err != nil {
		return err
	}
	if g.Carried() {
		write.KeepPosition(&g.Fields)
	}
	// If the game has changed the fields since the last Send, its values win.
	g.newest, g.refused = message.Tick, g.overruled()
	if g.refused {
		return nil
	}
	write.Follow(writable, cmp.Or(g.accepted, &g.Fields))
	g.accepted, g.refused = write, !p.mayWrite(g, write)
	if g.refused || g.playout != nil && g.playout.Add(write, &g.Fields, message.Tick, p.room.Tick()) {
		return nil
	}
	write.Store(writable, e.Ptr)
	g.Capture(writable, e.Ptr)
	p.room.world.Wake(e.ID)
	return nil
}

// mayWrite asks the game's check about a write. The check sees the entity as the last accepted write
// leaves it, though that may not have been played yet. After a refusal the entity stays so.
func (p *Peer) mayWrite(g *grant, write *writes.Fields) bool {
	e, writable := g.entity, g.entity.Kind.Writable
	allow := p.room.writeChecks[e.Type]
	if allow == nil {
		return true
	}
	pending := g.pending()
	if pending != nil {
		pending.Store(writable, e.Ptr)
		p.room.world.Wake(e.ID)
	}
	// A shallow copy is enough, since Store never writes through a slice, a map or a pointer.
	proposed := e.Type.New()
	reflect.ValueOf(proposed).Elem().Set(reflect.ValueOf(e.Value).Elem())
	write.Store(writable, codec.PtrOf(proposed))
	allowed := allow(From{Peer: p, Entity: e.ID, Tick: p.room.Tick()}, e.Value, proposed)
	if allowed && pending != nil {
		g.StoreOver(writable, e.Ptr, pending)
		g.Capture(writable, e.Ptr)
	}
	return allowed
}

// overruled reports whether the game has changed the fields since they were last exchanged, or the frame
// of a position that is among them.
func (g *grant) overruled() bool {
	e, writable := g.entity, g.entity.Kind.Writable
	return g.Capture(writable, e.Ptr) || writable.Layout.Position != nil && g.frameChanges != e.FrameChanges()
}

// grantedFrame returns the frame in which the peer may write an entity's position: see writes.Fields.
func (p *Peer) grantedFrame(e *world.Entity) motion.Frame {
	if !e.Attached() || e.Kind.Writable.Layout.Position == nil {
		return motion.Frame{}
	}
	if !p.feed.SeesWhole(e.Frame()) {
		return motion.Frame{Stated: true}
	}
	return motion.FrameOf(e.Frame())
}

// pending returns the newest accepted write if that has yet to be played, or nil.
func (g *grant) pending() *writes.Fields {
	if g.playout == nil {
		return nil
	}
	return g.playout.Pending()
}

// playWrites gives the peer's entities the buffered writes that are due in this tick. With all set,
// every write is due.
func (p *Peer) playWrites(all bool) {
	if len(p.grants) == 0 {
		return
	}
	for _, e := range p.player.Owned {
		g := p.grants[e.ID]
		if g == nil || g.pending() == nil || g.entity != e || g.transfers != e.Transfers {
			continue
		}
		g.refused = g.refused || g.overruled()
		if g.refused {
			continue
		}
		if all {
			g.pending().Store(e.Kind.Writable, e.Ptr)
			g.playout.Clear()
		} else {
			g.playout.Play(e.Ptr, p.room.Tick())
		}
		g.Capture(e.Kind.Writable, e.Ptr)
		p.room.world.Wake(e.ID)
	}
}

// sendOverrides grants, renews and revokes a peer's rights to write.
func (p *Peer) sendOverrides() {
	if !p.room.world.HasWritable {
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
			if e.Kind.Smoothing != schema.Snap {
				g.playout = writes.NewPlayout(writable, p.room.world.TickRate)
			}
			p.grants[e.ID] = g
		}
		frame := p.grantedFrame(e)
		if g.overruled() || g.refused || frame != g.Frame {
			g.Frame, g.frameChanges = frame, e.FrameChanges()
			p.session.Serial++
			g.number, g.accepted, g.refused = p.session.Serial, nil, false
			if g.playout != nil {
				g.playout.Clear()
			}
			p.sendReliable(wire.Message{Kind: wire.KindOverride, Entity: e.ID, Number: g.number, Body: g.Encode(writable)})
		}
	}
	if granted == len(p.grants) {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(p.grants)) {
		if p.grants[id].entity.Owner != &p.player {
			delete(p.grants, id)
			p.sendReliable(wire.Message{Kind: wire.KindOverride, Entity: id})
		}
	}
}

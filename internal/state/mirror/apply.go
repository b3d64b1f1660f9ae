package mirror

import (
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Limits on what a server can make a client hold. An honest one stays far below each.
const (
	maxGhosts  = 2 * wire.MaxSlots
	maxQueued  = 64 << 20
	maxUpdates = 1 << 16 // of one entity
	updateCost = 128     // counted against maxQueued for each update, however short
)

var (
	errTooMuch = errors.New("server sent more state than a client holds")
	errBase    = errors.New("state refers to something that never arrived")
)

// Apply takes a state packet, in whatever order it arrives. An error means a broken server.
func (m *Mirror) Apply(seq uint64, data []byte, arrived time.Time) error {
	before, readable := m.arrivals.tickBefore(seq)
	if !readable {
		return nil
	}
	r := bitio.NewReader(data)
	header := wire.ReadHeader(r, before)
	if r.Err() != nil || header.Tick <= m.arrivals.acked {
		// The server has given this packet up, and slots may have changed hands since.
		return r.Err()
	}
	m.frame.reordered = m.frame.reordered || header.Tick <= m.Newest
	if header.Resent {
		m.intact, m.frame.reordered = true, true
		return m.applyEntries(r, header)
	}
	if !m.arrivals.add(seq, &header) {
		m.gapAt = max(m.gapAt, header.Tick)
	}
	// The packet after the last one with a gap before it brings the repairs.
	m.intact = m.gapAt == 0 || m.gapAt < header.Tick-1-header.Skipped
	if header.Tick > m.timed && !header.More {
		m.timed = header.Tick
		m.Clock.sample(header.Tick, arrived)
	}
	m.Newest = max(m.Newest, header.Tick)
	return m.applyEntries(r, header)
}

// ApplyBulk takes a state packet that came as a message.
func (m *Mirror) ApplyBulk(data []byte) error {
	m.inBulk = m.format > 0
	defer func() { m.inBulk = false }()
	return m.applyWhole(data)
}

// applyWhole takes a state packet with a long header, which says nothing of any other.
func (m *Mirror) applyWhole(data []byte) error {
	r := bitio.NewReader(data)
	header := wire.ReadHeader(r, 0)
	m.Newest, m.intact = max(m.Newest, header.Tick), true
	return m.applyEntries(r, header)
}

func (m *Mirror) applyEntries(r *bitio.Reader, h wire.Header) error {
	for at := 0; !m.ignoresAll && r.Err() == nil && !r.Done(); at++ {
		at += wire.ReadGap(r, h.GapShift)
		if at >= wire.MaxSlots {
			return wire.ErrState
		}
		m.applyEntry(r, &h, m.slots.at(at))
		if m.orphans > maxOrphans || len(m.ghosts) > maxGhosts || m.queued > maxQueued || m.overweight() {
			r.Fail(errTooMuch)
		}
	}
	if r.Err() == nil && !m.arrivals.acknowledge(h.Acked) {
		return errTooMuch
	}
	return r.Err()
}

func (m *Mirror) applyEntry(r *bitio.Reader, h *wire.Header, s *slot) {
	if residual, ok := motion.ReadCompact(r); ok {
		m.addKeyframe(r, h, s, motion.Delta{Tick: h.Tick, Base: h.Acked, Implied: true, Pos: residual})
		return
	}
	switch wire.ReadEntry(r, h.Holds) {
	case wire.Motion:
		m.addKeyframe(r, h, s, m.readDelta(r, h))
	case wire.Fields:
		// Fields follow only an enter that is known to have arrived.
		g := s.ghost
		if g == nil {
			r.Fail(errBase)
			return
		}
		if r.Bool() {
			m.addKeyframe(r, h, s, m.readDelta(r, h))
		}
		m.addFields(r, g, h.Tick, false)
	case wire.Hold:
		s.heldAt = max(s.heldAt, h.Tick)
		if g := s.ghost; g.covers(h.Tick) {
			m.hold(g, h.Tick)
		}
	case wire.Enter:
		m.enter(r, h, s)
	case wire.Leave:
		why := store.OutOfScope
		if r.Bool() {
			why = store.Destroyed
		}
		s.leftAt, s.ignored = max(s.leftAt, h.Tick), false
		if g := s.ghost; g.covers(h.Tick) && g.Kind.tracked {
			m.hold(g, h.Tick)
		}
		if s.ghost != nil {
			s.ghost.leave(h.Tick, why)
		}
		m.dropOrphans(s, func(o orphan) bool { return o.header.Tick <= h.Acked })
	}
}

// hold stops an entity's path at the last tick, before the given one, for which silence spoke for it.
func (m *Mirror) hold(g *Ghost, tick int64) {
	checked := m.arrivals.checkedBefore(tick)
	if g.Kind.Smoothing == schema.Snap {
		// A hold can take the place of a repair, so that silence was never certain.
		checked = min(checked, int64(g.drawnAt))
	}
	g.Path.Hold(tick, checked)
	g.amended = true
}

func (g *Ghost) leave(tick int64, why store.Exit) {
	if g.leftAt == 0 || tick < g.leftAt {
		g.leftAt, g.Why = tick, why
	}
}

// covers reports whether an entry of the given tick is about g.
func (g *Ghost) covers(tick int64) bool { return g != nil && (g.leftAt == 0 || tick < g.leftAt) }

func (m *Mirror) enter(r *bitio.Reader, h *wire.Header, s *slot) {
	index := r.Bits(wire.TypeBits(len(m.Kinds)))
	id := m.origin + netid.ID(r.Int())
	if index >= uint64(len(m.Kinds)) || id == netid.None || id >= 1<<53 {
		r.Fail(wire.ErrState)
		return
	}
	kind := m.Kinds[index]
	if !s.ghost.covers(h.Tick) {
		s.ghost = &Ghost{Item: store.Item{ID: id, Type: kind.Local}, Kind: kind, enteredAt: h.Tick}
		m.unweighed += kind.weight
		m.admit(s)
	} else if s.ghost.ID != id || s.ghost.Kind != kind {
		r.Fail(wire.ErrState)
		return
	}
	if kind.tracked {
		delta := m.readDelta(r, h)
		if r.Err() != nil || delta.Base != 0 || delta.Implied {
			r.Fail(wire.ErrState)
			return
		}
		m.extendPath(s.ghost, &delta, h)
		if m.inBulk {
			s.ghost.Path.Hold(h.Tick+1, h.Tick) // no keyframe follows until the server knows that it came
		}
		m.retryOrphans(s)
		if s.heldAt > h.Tick && s.ghost.covers(s.heldAt) {
			m.hold(s.ghost, s.heldAt)
		}
	}
	m.addFields(r, s.ghost, h.Tick, true)
}

// admit lines up a slot's new ghost to be shown, unless what came before it has overtaken it.
func (m *Mirror) admit(s *slot) {
	g := s.ghost
	if s.leftAt > g.enteredAt {
		g.leftAt, g.stage = s.leftAt, gone
		return
	}
	s.ignored = g.Kind.ignored
	if s.ignored {
		g.stage = gone
		return
	}
	if other := m.byID[g.ID]; other != nil {
		if other.enteredAt >= g.enteredAt {
			g.stage = gone
			return
		}
		other.leave(g.enteredAt, store.OutOfScope)
	}
	m.byID[g.ID], g.listed = g, true
	m.ghosts = append(m.ghosts, g)
}

func (m *Mirror) addKeyframe(r *bitio.Reader, h *wire.Header, s *slot, delta motion.Delta) {
	if r.Err() != nil || delta.Implied && delta.Base == 0 {
		r.Fail(wire.ErrState)
		return
	}
	if s.ignored {
		return
	}
	m.unweighed += keyWeight
	g := s.ghost
	if g.covers(h.Tick) && !m.intact {
		g.doubtedAt = max(g.doubtedAt, delta.Tick)
	}
	switch {
	case g.covers(h.Tick) && m.extendPath(g, &delta, h):
		if !delta.Implied && s.orphans != nil {
			m.retryOrphans(s)
		}
	case g.covers(h.Tick) && delta.Base <= h.Acked:
		r.Fail(errBase)
	default:
		m.keepOrphan(s, orphan{*h, delta})
	}
}

func (m *Mirror) readDelta(r *bitio.Reader, h *wire.Header) motion.Delta {
	return motion.ReadDelta(r, h.Tick, h.Acked, m.format > 0)
}

// extendPath adds a keyframe to an entity's path, and reports false if its base is missing.
func (m *Mirror) extendPath(g *Ghost, delta *motion.Delta, h *wire.Header) bool {
	var before motion.PathKey
	if !g.Path.Empty() {
		before = *g.Path.Latest()
	}
	if !g.Path.Add(delta, h.Tick, h.Acked) {
		return false
	}
	if g.resting {
		m.wake(g, &before)
	}
	// In good time, a keyframe changes only the part of the path that is yet to be drawn.
	latest := g.Path.Latest()
	inTime := before.Moving() && latest.Tick > before.Tick && latest.Tick == h.Tick && !g.guessed &&
		g.drawnAt <= float64(before.LastSample(before.Checked(m.arrivals.checkedBefore(h.Tick))))
	g.amended = g.amended || !inTime
	return true
}

func (m *Mirror) addFields(r *bitio.Reader, g *Ghost, tick int64, enter bool) {
	before := r.Left()
	u := update{tick: tick, header: wire.ReadFieldsHeader(r, m.format == 0)}
	u.header.Present = u.header.Present || enter
	if g.Kind.Binding != nil {
		u.fields = g.Kind.Binding.Decode(r, &m.strings)
	} else {
		u.fields = g.Kind.Layout.Decode(r, &m.strings)
	}
	if len(g.updates) >= maxUpdates {
		r.Fail(errTooMuch)
	}
	// A later update holds all that an earlier one did, so one that was overtaken is not missed.
	if r.Err() != nil || g.stage == gone || tick <= g.appliedAt || tick < g.enteredAt {
		return
	}
	if u.header.Origin.Frame != 0 {
		m.scene.arrive(g, u.header.Origin)
	}
	u.size = (before-r.Left())/8 + updateCost
	m.queued, m.unweighed = m.queued+u.size, m.unweighed+u.fields.Weight()+numberWeight*int64(len(u.header.Numbers))
	at := len(g.updates)
	for at > 0 && g.updates[at-1].tick > tick {
		at--
	}
	g.updates = slices.Insert(g.updates, at, u)
}

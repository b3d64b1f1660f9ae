package mirror

import (
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/store"
)

// Tick moves the clock to now.
func (m *Mirror) Tick(now time.Time, rtt time.Duration) {
	expected := math.Inf(1)
	if m.fastest != 0 {
		expected = float64(m.fastest.Next(m.Newest))
	}
	before := m.Clock.Drawn
	elapsed := m.Clock.advance(now, rtt, expected)
	if m.Clock.Drawn < before {
		m.Each(m.setBack)
	}
	m.Clock.Snapped, m.Clock.Received = m.arrivals.certain, m.Newest
	seconds := elapsed / m.Clock.TickRate
	m.frame.elapsed, m.frame.fade, m.frame.catchUp = elapsed, math.Exp(-seconds/motion.BlendTime), math.Exp(-seconds/motion.CatchUpTime)
	m.frame.roundTrip = rtt.Seconds()
	m.steps.each = uint64(min(math.Ceil(elapsed), maxOwnSteps))
}

// setBack follows a fall of the drawn tick, which an entity's own ticks otherwise never do.
func (m *Mirror) setBack(g *Ghost) {
	if g.drawnAt > m.Clock.Drawn && g.sim == nil {
		g.drawnAt, g.amended = max(m.Clock.Drawn, 1), true
	}
	for i := range g.smooth {
		g.smooth[i].drawnAt = min(g.smooth[i].drawnAt, m.Clock.Drawn)
	}
}

// Advance brings every entity to the tick being drawn, then calls the callbacks for those that
// entered and changed. Those that are due to exit stay until Retire.
func (m *Mirror) Advance() {
	m.steps.shared, m.fastest = maxSharedSteps, 0
	kept := m.ghosts[:0]
	for i, g := range m.ghosts {
		if i%preloadBlock == 0 {
			m.preloaded = preload(m.ghosts[i:min(i+preloadBlock, len(m.ghosts))])
		}
		if g.stage == gone && g.leftAt <= m.arrivals.acked {
			// Until now an older enter of the same entity could still have turned up.
			g.listed = false
			if m.byID[g.ID] == g {
				delete(m.byID, g.ID)
			}
			continue
		}
		kept = append(kept, g)
		if g.stage != gone {
			m.advance(g)
		}
	}
	clear(m.ghosts[len(kept):])
	m.ghosts = kept
	m.showAwaiting()
	if len(m.scene.members) > 0 {
		m.scene.advance()
	}
	m.placeEntering()
	m.departed.forget(int64(m.Clock.Drawn - remembered*m.Clock.TickRate))

	m.announce(&m.entered, Entered)
	m.announce(&m.changed, Changed)
	m.takeUpFrames()
	m.frame.reordered = false
}

// Retire removes the entities whose leave has been reached, and calls their callbacks.
func (m *Mirror) Retire() { m.announce(&m.exited, Exited) }

// Clear has every entity exit, at the end of an epoch.
func (m *Mirror) Clear() {
	m.exited = m.exited[:0]
	m.Each(func(g *Ghost) { m.exited = append(m.exited, g) })
	for _, g := range m.scene.members {
		if g.isStandIn() {
			m.exited = append(m.exited, g)
		}
	}
	m.Retire()
	m.ghosts, m.scene.members = nil, nil
}

// horizon returns the tick up to which news of an entity is applied.
func (m *Mirror) horizon(g *Ghost) float64 {
	if g.Kind.Smoothing != schema.Interpolate || m.predicts(g) {
		return math.Inf(1)
	}
	return m.Clock.Drawn
}

func (m *Mirror) advance(g *Ghost) {
	horizon, fresh := m.horizon(g), g.stage == waiting
	if fresh {
		if len(g.updates) > 0 && g.updates[0].header.Owned && g.updates[0].header.Posed && m.ticks(g) {
			horizon = math.Inf(1)
		}
		// An earlier visit of the same entity must exit first.
		if float64(g.enteredAt) > horizon || m.showing[g.ID] != nil {
			return
		}
		if m.awaitsParent(g, horizon) {
			m.awaiting = append(m.awaiting, g)
			return
		}
		m.show(g)
	}
	due, changed := 0, false
	for due < len(g.updates) && float64(g.updates[due].tick) <= horizon {
		due++
	}
	if due > 0 {
		changed = m.applyUpdates(g, due, fresh)
	}
	if changed {
		m.changed = append(m.changed, g)
	}
	// Callbacks see the new values of smooth fields, which are then drawn only afterwards.
	changed = changed && g.old != nil
	if e := g.member(); e != nil {
		e.changed = changed // The scene draws it.
	} else {
		m.draw(g)
		if !changed && g.smooth != nil {
			m.drawFields(g)
		}
	}
	if g.leftAt != 0 && float64(g.leftAt) <= horizon {
		m.exited = append(m.exited, g)
	}
}

func (m *Mirror) show(g *Ghost) {
	g.stage, m.showing[g.ID] = shown, g
	if g.Type != nil {
		g.Value = g.Type.New()
		g.Ptr = codec.PtrOf(g.Value)
		m.store.Add(&g.Item)
	}
	m.entered = append(m.entered, g)
}

// applyUpdates applies an entity's first few waiting updates, writes the result to its struct, and
// reports whether the game is to be told of a change.
func (m *Mirror) applyUpdates(g *Ghost, due int, fresh bool) bool {
	if !fresh && g.Type != nil && len(m.store.Callbacks(g.Type).Change) > 0 {
		g.rememberOld()
	}
	wasMine, heardAt, posed := g.Mine, g.appliedAt, false
	var pose update
	g.changedFields = g.changedFields[:0]
	for i := range g.updates[:due] {
		u := &g.updates[i]
		g.changedFields = g.Kind.Layout.Apply(&g.State, &u.fields, g.changedFields)
		if g.smooth == nil && g.Kind.smooth != nil {
			g.startSmoothing(u.tick)
		} else if g.sim == nil {
			m.addSamples(g, u)
		}
		if u.header.Present {
			// The server sends a header to all who extrapolate a written entity, when that changes owner.
			relayed := g.Kind.Writable != nil && g.Kind.Smoothing == schema.Extrapolate
			if !fresh && (g.Mine && !u.header.Owned && g.drawnAhead() || relayed) {
				m.beginHandOver(g)
			}
			g.Mine, g.Marker = u.header.Owned, u.header.Marker
		}
		u.header.Teleport = u.header.Teleport || pose.header.Teleport
		g.appliedAt, m.queued = u.tick, m.queued-u.size
		posed = u.header.Posed
		if posed {
			pose = *u
		}
	}
	g.updates = slices.Delete(g.updates, 0, due)
	if !g.Mine {
		g.stopWriting()
	}
	if g.Type != nil {
		g.binding().Store(g.Ptr, &g.State)
	}
	switch {
	case (posed || g.pose != nil || g.sim != nil) && m.scene.takeUpdate(g, &pose, posed):
	case posed && (g.Mine || g.Kind.Simulated):
		m.pose(g, &pose)
	case m.predicts(g):
		g.stopPredicting()
		g.jumpedAt = min(g.jumpedAt, heardAt) // No pose has shown a teleport since.
	}
	return !fresh && (len(g.changedFields) > 0 || g.Mine != wasMine)
}

// binding returns the part of the entity that the server writes.
func (g *Ghost) binding() *codec.Binding {
	if g.Written {
		return g.Kind.unwritable
	}
	return g.Kind.Binding
}

func (g *Ghost) rememberOld() {
	if g.old == nil {
		g.old = g.Type.New()
	}
	old := codec.PtrOf(g.old)
	g.Kind.Binding.Store(old, &g.State)
	if g.Kind.Layout.Position != nil {
		g.Kind.Binding.SetPosition(old, g.Position)
	}
}

func (m *Mirror) announce(ghosts *[]*Ghost, what Happening) {
	for _, g := range *ghosts {
		if what == Exited {
			m.hide(g)
		}
		if m.Observe != nil && !g.isStandIn() {
			m.Observe(what, g, g.changedFields)
		}
		if g.Type != nil {
			g.call(m.store.Callbacks(g.Type), what)
		}
		if what == Changed && g.old != nil {
			m.drawFields(g)
		}
		if what == Exited {
			g.State, g.sim, g.pose, g.old, g.smooth = codec.State{}, nil, nil, nil, nil // its slot still refers to it
		}
	}
	clear(*ghosts)
	*ghosts = (*ghosts)[:0]
}

func (m *Mirror) hide(g *Ghost) {
	for i := range g.updates {
		m.queued -= g.updates[i].size
	}
	m.leaveBehind(g)
	g.stage, g.updates = gone, nil
	delete(m.showing, g.ID)
	m.departed.add(g.ID, g.leftAt)
	if g.Type != nil {
		m.store.Remove(&g.Item)
	}
}

func (g *Ghost) call(callbacks *store.Callbacks, what Happening) {
	switch {
	case what == Entered:
		for _, f := range callbacks.Enter {
			f(g.ID, g.Value)
		}
	case what == Changed && g.old != nil:
		for _, f := range callbacks.Change {
			f(g.ID, g.old, g.Value)
		}
	case what == Exited:
		for _, f := range callbacks.Exit {
			f(g.ID, g.Value, g.Why)
		}
	}
}

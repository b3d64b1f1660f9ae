package mirror

import (
	"math"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

// All in seconds.
const (
	// maxGuess is for how long an interpolated entity carries on past its last sample, when the next
	// has not come.
	maxGuess = 0.1
	// shortageMemory is for how long after the server has lacked bytes nothing carries on so.
	shortageMemory = 2
)

// drawing is where an entity is on its path. Corrections are hidden: whatever news moves the entity
// by is added back as an offset, which fades.
type drawing struct {
	raw, offset [3]float64 // in steps: the place that the path gave last frame, and what is added
	drawnAt     float64    // the tick that raw is for
	waitsUntil  float64    // the Clock.Now until which it waits for its path, after a change of owner
	doubtedAt   int64      // of the latest keyframe that may follow a missing one
	jumpedAt    int64
	frame       netid.ID // the parent from which raw is an offset, or None
	jump        jumpKind // that raw has made in this frame
	positioned  bool     // it has been drawn
	amended     bool     // the path may have changed at drawnAt
	guessed     bool     // drawnAt is past the last sample
	offPath     bool     // last frame's place was predicted, or written by the game
	resting     bool     // it will be where it is until a keyframe comes
}

// jumpKind says why an entity's position does not follow from the one before.
type jumpKind uint8

const (
	noJump jumpKind = iota
	frameChange
	teleport
)

// draw writes an entity's smoothed position to its struct.
func (m *Mirror) draw(g *Ghost) {
	before, handedBack := g.raw, g.offPath
	switch {
	case g.sim != nil && g.sim.member != nil:
		g.raw = m.scene.place(g)
		if !g.Path.Empty() {
			g.Path.Forget(int64(min(m.scene.timeline(g), m.Clock.Drawn)))
		}
	case g.sim != nil:
		g.raw = m.simulated(g)
		g.Path.Forget(int64(m.Clock.Drawn))
	case g.Kind.tracked && !g.resting:
		before = m.follow(g)
	}
	if g.Kind.tracked && !g.resting && g.leftAt == 0 {
		if latest := g.Path.Latest(); latest.Moving() && latest.Until == 0 {
			m.fastest = max(m.fastest, latest.Style.Pace)
		}
	}
	position := g.Kind.Layout.Position
	if position == nil {
		return
	}
	if g.offset != [3]float64{} && !handedBack {
		m.fadeOffset(g, before)
	}
	if g.attachment != nil || g.jump != noJump || g.frame != netid.None {
		m.followFrame(g)
	}
	g.positioned = true
	for i := range g.Position {
		g.Position[i] = (g.raw[i] + g.offset[i]) * position.Step
	}
	if g.Type != nil && !g.writesPosition() {
		g.Kind.Binding.SetPosition(g.Ptr, g.Position)
	}
}

// lastSample returns the latest tick at which an entity's place is known, if silence holds up to checked.
func (m *Mirror) lastSample(g *Ghost, checked int64) int64 {
	latest := g.Path.Latest()
	checked = latest.Checked(checked)
	if g.leftAt != 0 {
		checked = min(checked, m.arrivals.checkedBefore(g.leftAt))
	}
	return latest.LastSample(checked)
}

// ownTick returns the tick at which an interpolated entity should be drawn.
func (m *Mirror) ownTick(g *Ghost) float64 {
	pace := g.Path.Latest().Style.Pace
	if pace == motion.EveryTick && g.Path.Delay == nil {
		return m.Clock.Drawn
	}
	tick := m.Clock.OwnTick(g.Path.Delay, pace)
	if shown, _ := g.Path.Around(m.Clock.TeleportTick()); shown.JumpTick <= m.Clock.TeleportTick() {
		tick = max(tick, float64(shown.JumpTick))
	}
	return tick
}

// pathTick returns the tick at which to draw an entity on its path, and whether that is a guess.
func (m *Mirror) pathTick(g *Ghost) (tick float64, guess bool) {
	latest, rate := g.Path.Latest(), m.Clock.TickRate
	if g.Kind.Smoothing == schema.Snap {
		last := m.lastSample(g, m.arrivals.certain)
		// An implied velocity is wrong if the keyframe before it is missing. A hold may then have taken
		// the place of the repair.
		if latest.Implied && latest.Until != 0 {
			last = min(last, latest.LastSample(int64(g.drawnAt)))
		} else if latest.Implied && latest.SentAt > m.arrivals.certain {
			last = min(last, latest.LastSample(m.arrivals.certain))
		}
		return float64(last), false
	}
	last := m.lastSample(g, m.arrivals.checked)
	limit := float64(last)
	if g.Kind.Smoothing == schema.Extrapolate {
		tick = m.Clock.Drawn + m.Clock.Lead
		limit += float64(latest.Style.Pace.Period()) + motion.MaxSilence*rate + m.Clock.Lead
	} else {
		tick = m.ownTick(g)
		if tick > limit && m.mayGuess(g, last) {
			limit += maxGuess * rate
		}
	}
	if !latest.Moving() {
		limit = math.Inf(1)
	}
	if inReach := g.drawnAt + m.frame.elapsed*motion.MaxTimeScale; tick > inReach && g.drawnAt != 0 {
		if key, _ := g.Path.Around(int64(min(tick, limit))); key.JumpTick <= g.jumpedAt {
			tick -= max(tick-m.withRests(g, inReach, tick), 0) * m.frame.catchUp
		}
	}
	tick = max(min(tick, limit), g.drawnAt)
	return tick, tick > float64(last)
}

// withRests extends the tick that an interpolated entity can reach in this frame by its rests on the way to
// the tick wanted. Time at rest is not made up for.
func (m *Mirror) withRests(g *Ghost, inReach, wanted float64) float64 {
	for at := g.drawnAt; at <= inReach && inReach < wanted && g.Kind.Smoothing == schema.Interpolate; {
		key, next := g.Path.Around(int64(at))
		if next == nil {
			break
		}
		if !key.Moving() {
			inReach += max(m.setsOffAt(key, next)-at, 0)
		}
		at = float64(next.Tick)
	}
	return inReach
}

// setsOffAt returns the sample at which an entity leaves a rest for the keyframe after it.
func (m *Mirror) setsOffAt(rest *motion.PathKey, next *motion.Key) float64 {
	return float64(next.Style.Pace.Last(rest.Checked(m.arrivals.checkedBefore(next.Tick))))
}

// mayGuess reports whether an entity can be expected to go on as it did up to its last sample.
func (m *Mirror) mayGuess(g *Ghost, last int64) bool {
	short := m.arrivals.short != 0 && float64(m.Newest-m.arrivals.short) < shortageMemory*m.Clock.TickRate
	return !short && g.leftAt == 0 && g.Path.Latest().Until == 0 && (last > g.Path.Latest().Tick || g.Path.Steady())
}

// PlaceAt returns where an entity's path has it at a tick, in steps, and the keyframe then in force.
func (m *Mirror) PlaceAt(g *Ghost, tick float64) ([3]float64, *motion.PathKey) {
	key, next := g.Path.Around(int64(tick))
	var checked int64
	if next != nil && next.Tick > key.Tick+1 {
		checked = key.Checked(m.arrivals.checkedBefore(next.Tick))
	}
	return motion.Between(&key.Key, next, checked, tick), key
}

// follow finds the entity on its path. It returns where that, as it is now known, had it last frame.
func (m *Mirror) follow(g *Ghost) (then [3]float64) {
	then = g.raw
	tick, guess := m.pathTick(g)
	if g.offPath {
		tick = g.pastShownJump(tick)
	}
	raw, key := m.PlaceAt(g, tick)
	tick = max(tick, float64(key.Tick)) // a new entity waits at its first keyframe
	switch {
	case g.drawnAt == 0 && !g.offPath || key.JumpTick > g.jumpedAt || key.Parent != g.frame || !g.positioned && g.Kind.Layout.Position != nil:
		g.jump = max(g.jump, frameChange)
		if key.TeleportTick > g.jumpedAt {
			g.jump = teleport
		}
		g.offset, g.jumpedAt, g.frame = [3]float64{}, max(key.JumpTick, g.jumpedAt), key.Parent
	case g.offPath:
		for i := range g.offset {
			g.offset[i] += g.raw[i] - raw[i]
		}
	default:
		if g.amended || m.frame.reordered {
			then, _ = m.PlaceAt(g, g.drawnAt)
			g.correct(g.raw, then)
		}
		if until := min(tick, float64(g.doubtedAt)); g.drawnAt < until {
			to, _ := m.PlaceAt(g, until)
			g.restrain(then, to, g.Path.Reach(g.drawnAt, until))
		}
	}
	g.raw, g.drawnAt, g.guessed, g.amended, g.offPath = raw, tick, guess, false, false
	g.resting = key == g.Path.Latest() && !key.Moving()
	g.Path.Forget(int64(tick) - g.Kind.fieldDelay)
	return then
}

// wake follows a new keyframe of a resting entity, whose own tick has not been kept up.
func (m *Mirror) wake(g *Ghost, rest *motion.PathKey) {
	g.resting, g.drawnAt = false, float64(rest.Tick)
	switch g.Kind.Smoothing {
	case schema.Interpolate:
		// If the keyframe is late, the entity sets off from where it rested, and catches up along its path.
		latest := g.Path.Latest()
		g.drawnAt = max(g.drawnAt, min(m.Clock.OwnTick(g.Path.Delay, latest.Style.Pace), m.setsOffAt(rest, &latest.Key)))
	case schema.Extrapolate:
		g.drawnAt = max(g.drawnAt, m.Clock.Drawn+m.Clock.Lead)
	}
}

// correct keeps the entity where it was drawn, though its model moved from one place to another.
func (g *Ghost) correct(from, to [3]float64) {
	if g.Kind.Smoothing == schema.Snap {
		return
	}
	for i := range g.offset {
		g.offset[i] += from[i] - to[i]
	}
}

// restrain turns whatever of a frame's move is beyond reach into a correction. A path that lacks a
// keyframe has a step where the next one takes over.
func (g *Ghost) restrain(from, to [3]float64, reach float64) {
	x, y, z := to[0]-from[0], to[1]-from[1], to[2]-from[2]
	if squared := x*x + y*y + z*z; squared > reach*reach {
		share := reach / math.Sqrt(squared)
		g.correct([3]float64{from[0] + x*share, from[1] + y*share, from[2] + z*share}, to)
	}
}

// fadeOffset shrinks the offset, given where the path had the entity in the frame before.
func (m *Mirror) fadeOffset(g *Ghost, before [3]float64) {
	fade := m.frame.fade
	if m.handingOver(g) {
		var step codec.Change
		for i := range step {
			step[i] = g.raw[i] - before[i]
		}
		fade = m.fadeAhead(g, step, g.offset)
	}
	for i, v := range g.offset {
		g.offset[i] = v * fade
		if math.Abs(g.offset[i]) < .25 {
			g.offset[i] = 0
		}
	}
}

package simulation

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/state/mirror"
)

// The limits that the docs state.
const (
	// maxGuess is for how long an interpolated entity carries on past the last tick that has arrived.
	maxGuess = 100 * time.Millisecond
	// teleportWait is the most by which an entity's own delay holds back a teleport.
	teleportWait = 100 * time.Millisecond
	// A correction shrinks to about a third in blendTime, and the time by which an entity is late in
	// catchUpTime. Besides, such an entity moves at catchUpSpeed times its own, or faster.
	blendTime, catchUpTime = 100 * time.Millisecond, 400 * time.Millisecond
	catchUpSpeed           = 1.4
)

// drawing follows a real client as it draws one entity along its path.
type drawing struct {
	path *path
	// The entity's own tick is from floor to ceiling. They are equal unless its delay is changing, or
	// it has had to wait.
	floor, ceiling float64
	ownTick        float64 // the latest that its delay gives
	late           bool    // floor is behind what the entity's delay gives
	catchingUp     bool    // it has been late, and the client has not drawn it at its own tick since
	slack          float64 // how far from the path a guess or a correction may have it
	gap            span    // the ticks across which it guessed in the last frame

	// The periods that its delay may be easing between, until the client's clock reaches easedAt.
	period, shortest, longest int64
	easedAt                   float64

	// Until then the server can only estimate the delay: the keyframe that changed it was overtaken, or came
	// after a packet that was missing.
	unsureUntil float64

	entriesRead, samplesRead int
	outage                   outage // as of entriesRead
	unrepaired               bool   // the latest outage lasts
}

// span is a range of ticks. It is empty unless to is after from.
type span struct{ from, to float64 }

func (s span) with(o span) span {
	if s.to <= s.from {
		return o
	}
	if o.to <= o.from {
		return s
	}
	return span{min(s.from, o.from), max(s.to, o.to)}
}

func (p *player) mirror() *mirror.Mirror { return (*client.Client)(p.client).Mirror() }

// startDrawing finds the visit that a client's new entity belongs to.
func (p *player) startDrawing(c *replicated) {
	first, _ := p.mirror().Get(c.id).Path.Around(0)
	for _, path := range c.trace.paths {
		if path.samples[0].tick <= first.Tick {
			c.path = path
		}
	}
	c.samplesRead = c.path.index(float64(first.Tick))
	c.floor, c.ceiling = math.Inf(-1), float64(first.Tick)
	c.period = first.Style.Pace.Period()
	for c.entriesRead < len(c.path.entries) && c.path.entries[c.entriesRead].tick < first.Tick {
		c.entriesRead++
	}
}

// lastKnown returns the indexes of the last sample that the client surely has, and that it may have.
func (d *drawing) lastKnown(w *witness) (surely, maybe int) {
	for surely = len(d.path.samples) - 1; surely > d.samplesRead; surely-- {
		v := &d.path.samples[surely]
		if v.sentAt <= max(w.newest, w.resent) {
			maybe = max(maybe, surely)
		}
		if v.keyed && slices.Contains(w.bulksOnTheWay, v.sentAt) {
			continue
		}
		if v.sentAt <= w.checked || v.keyed && v.sentAt <= w.newest && w.has(v.sentAt, v.sentAt) {
			break
		}
	}
	return surely, max(maybe, surely)
}

// ownTicks returns the range in which the entity's delay puts its own tick: behind the common timeline
// by its period less one tick, taken first from what the client's delay has to spare.
func (d *drawing) ownTicks(w *witness, t *motion.Timeline, known int) span {
	s, soonest := w.s, t.Drawn+t.Spare
	if soonest > d.easedAt {
		d.shortest, d.longest = d.period, d.period
	}
	for _, v := range d.path.samples[min(d.samplesRead+1, known) : known+1] {
		if period := v.pace.Period(); period != d.period {
			d.period, d.shortest, d.longest = period, min(d.shortest, period), max(d.longest, period)
			d.easedAt = max(soonest, float64(v.tick)) + float64(4*d.longest)
			if w.gapAt >= v.sentAt {
				d.unsureUntil = d.easedAt + s.inTicks(fading)
			}
		}
	}
	own := span{min(soonest-float64(d.longest-1), t.Drawn), min(soonest-float64(d.shortest-1), t.Drawn)}
	shown := t.Drawn - max(s.inTicks(teleportWait)-1, 0)
	for i := min(known, d.path.index(shown)); i > 0 && float64(d.path.samples[i].tick) > own.to; i-- {
		if d.path.samples[i].jumped {
			own.to = float64(d.path.samples[i].tick)
		}
	}
	return own
}

// outage is a run of missed entries, each sent before the one before it was repaired.
type outage struct {
	from     int64 // the last sample that does not depend on them
	repairAt int64 // the tick of the packet that repairs the last, or math.MaxInt64 until that has come
}

// missed returns the part of the path that the client may have wrong, because an entry that it needed
// has not come. That ends with the repair, one round trip later. The entity is drawn up to the tick until,
// or up to guessing if a later packet has come in the entry's place.
func (d *drawing) missed(w *witness, until, guessing float64) (gap span) {
	run, past := d.outage, true
	for i := d.entriesRead; i < len(d.path.entries); i++ {
		e := &d.path.entries[i]
		// A second copy can bring a keyframe from beyond the newest tick, with none of the packets before it.
		if e.after > w.newest && e.tick > w.resent {
			break
		}
		if from, missing := d.path.dependsOn(w, e); missing {
			if e.tick <= run.repairAt || d.path.heldBetween(run.repairAt, e.tick) {
				from = min(from, run.from)
			}
			run = outage{from, w.repairOf(e.tick)}
			end, drawn := d.path.wholeAgain(run.repairAt), until
			if e.tick <= w.newest {
				drawn = max(until, guessing)
			}
			if drawn > float64(from) {
				gap = gap.with(span{float64(from), min(max(drawn, float64(e.reaches)), end)})
			}
			past = past && d.floor >= end
		}
		if past && e.tick <= w.newest {
			d.entriesRead, d.outage = i+1, run
		}
	}
	d.unrepaired = run.repairAt == math.MaxInt64 || d.path.heldBetween(run.repairAt, w.newest+1)
	return gap
}

// dependsOn reports whether the real client lacks an entry or a packet that leads up to it, and returns
// the sample after which the path depends on that.
func (p *path) dependsOn(w *witness, e *entry) (from int64, missing bool) {
	from, first := e.after, e.after
	sent := w.sent(e.tick)
	if sent != nil {
		first = min(first, sent.Acked+1)
	}
	// A hold that overtakes other packets keeps them from vouching for anything.
	if sent != nil && sent.afterGap && !e.isKey {
		from = p.samples[p.index(float64(sent.Acked))].tick
	} else if w.has(first, e.tick) {
		return 0, false
	}
	if e.tick <= max(w.newest, w.resent) {
		from = min(from, p.samples[p.index(float64(e.pace.Last(w.checkedBefore(from+1))))].tick)
	}
	return from, true
}

// wholeAgain returns the tick from which a client has the path right, if it has the repair of a tick.
// That is the first sample which the repair or a later packet brings.
func (p *path) wholeAgain(repairAt int64) float64 {
	i := p.index(float64(repairAt))
	switch v := &p.samples[i]; {
	case repairAt == math.MaxInt64:
	case v.tick >= repairAt:
		return float64(v.tick)
	case !v.moving && v.sentAt <= repairAt && !p.heldAround(repairAt):
		return float64(repairAt)
	case i+1 < len(p.samples):
		return float64(p.samples[i+1].tick)
	}
	return math.Inf(1)
}

// doubted returns the abrupt moves that the entity is being drawn across, if a keyframe after them came
// past a missing packet. The client cannot tell such a move from the trace of a lost keyframe, and
// blends it in.
func (d *drawing) doubted(w *witness) (gap span) {
	p := d.path
	for i := p.index(d.floor) + 1; i <= min(p.index(d.ceiling)+1, len(p.samples)-1); i++ {
		if !p.samples[i].abrupt {
			continue
		}
		for _, e := range slices.Backward(p.entries) {
			if e.tick < p.samples[i].tick {
				break
			}
			if sent := w.sent(e.tick); sent != nil && sent.doubted {
				gap = gap.with(span{float64(p.samples[i-1].tick), float64(p.samples[i].tick)})
			}
		}
	}
	return gap
}

// heldAround reports whether the last entry up to a tick is a hold or a leave.
func (p *path) heldAround(tick int64) bool {
	for i := len(p.entries) - 1; i >= 0; i-- {
		if p.entries[i].tick <= tick {
			return !p.entries[i].isKey
		}
	}
	return false
}

// standsAfter reports whether a client that has no keyframe after a tick has the entity at rest or on hold.
func (p *path) standsAfter(tick float64) bool {
	return !p.samples[p.index(tick)].moving || slices.ContainsFunc(p.entries, func(e entry) bool { return !e.isKey && float64(e.tick) > tick })
}

// heldBetween reports whether the entity was on hold at one tick, and was sent no keyframe before another.
// A hold that takes the place of a repair repairs nothing.
func (p *path) heldBetween(from, to int64) bool {
	return p.heldAround(from) && !slices.ContainsFunc(p.entries, func(e entry) bool { return e.isKey && from < e.tick && e.tick < to })
}

// followDrawing works out where an interpolated entity may be in this frame. It returns how far from
// the path it is, and the ticks of the path that count.
func (p *player) followDrawing(c *replicated, elapsed float64) (off float64, window span) {
	s, w, t := p.s, p.epoch, &p.mirror().Clock.Timeline
	surely, maybe := c.lastKnown(w)
	own, last := c.ownTicks(w, t, maybe), &c.path.samples[maybe]
	rested := !c.path.samples[c.samplesRead].moving && c.floor >= float64(c.path.samples[c.samplesRead].tick)
	restedAt, floorBefore := c.samplesRead, max(c.floor, 0)
	c.samplesRead = surely

	// A client may guess only when the tick that it is about to need has not come.
	reach := float64(last.tick)
	if last.moving && float64(w.checked) < t.Drawn+t.Spare && !p.knowsOfShortage(c) {
		reach += s.inTicks(maxGuess)
	}
	guessing := min(own.to, float64(w.newest)+s.inTicks(maxGuess))
	gap := c.missed(w, max(c.ceiling, min(own.to, reach)), guessing)
	if gap.to > gap.from {
		reach = max(reach, guessing)
		c.easedAt = max(c.easedAt, t.Drawn+t.Spare+float64(4*c.longest*int64(one(c.shortest != c.longest))))
	}
	c.ceiling = max(c.ceiling, min(own.to, reach))

	gap = gap.with(c.doubted(w))
	if next := restedAt + 1; rested && next <= surely && c.path.samples[next].setsOff {
		// Time at rest is not made up for, up to the last frame. A clock that hurries in this one makes it late.
		c.floor = max(c.floor, min(own.from, c.ownTick, float64(c.path.samples[next].tick)))
	}
	known := float64(c.path.samples[surely].tick)
	if c.unrepaired && gap.to > gap.from && c.path.standsAfter(gap.from) {
		known = min(known, max(gap.from, c.floor)) // until it hears that it has set off
	}
	c.advanceFloor(s, min(own.from, known), elapsed)
	c.ownTick = own.to
	c.late = c.floor < own.from && (last.moving || c.floor < float64(last.tick))
	c.catchingUp = c.late || c.catchingUp && p.drawsLate(c)

	window = span{c.floor, min(c.ceiling, max(float64(last.tick), gap.to))}
	c.slack *= math.Exp(-elapsed / s.inTicks(blendTime))
	if c.slack < step/100 {
		c.slack = 0
	}
	// A wrong guess and the true path part at twice the speed at most.
	if wrong := gap.with(c.gap); wrong.to > wrong.from && (gap.to > gap.from || float64(last.tick) > c.gap.from) {
		speed, _ := c.path.extremes(wrong.from-float64(c.longest), wrong.to)
		// Each keyframe that does arrive puts the entity right, if not its velocity.
		key, _ := p.mirror().Get(c.id).Path.Around(int64(floorBefore))
		wrong.from = max(wrong.from, min(float64(key.Tick), floorBefore))
		c.slack = max(c.slack, 2*speed*(wrong.to-wrong.from)+step)
		window.from = min(window.from, wrong.from)
	}
	c.gap = gap.with(span{float64(last.tick), c.ceiling})
	window.from = min(window.from, window.to)
	off = c.path.distance(*c.pos, window.from, window.to)
	if guessed := c.ceiling - float64(last.tick); guessed > 0 {
		off -= last.speed*guessed + 2*step
	}
	return off, window
}

var drawnAtField, _ = reflect.TypeFor[mirror.Ghost]().FieldByName("drawnAt")

// drawsLate reports whether the client has an entity behind its own tick. While the delay is easing, the
// model knows that tick only within a range.
func (p *player) drawsLate(c *replicated) bool {
	g := p.mirror().Get(c.id)
	latest := g.Path.Latest()
	own := p.mirror().Clock.OwnTick(g.Path.Delay, latest.Style.Pace)
	if !latest.Moving() {
		own = min(own, float64(latest.Tick))
	}
	return reflect.ValueOf(g).Elem().FieldByIndex(drawnAtField.Index).Float() < own-1e-9
}

// knowsOfShortage reports whether the client has been told that an entity's next sample has to wait.
func (p *player) knowsOfShortage(c *replicated) bool {
	w := p.epoch
	sent := w.sent(w.newest)
	return sent != nil && sent.whole() && (sent.Partial || c.path.heldAround(w.newest))
}

// advanceFloor moves the least tick at which the entity may be drawn towards a target.
func (d *drawing) advanceFloor(s *sim, target, elapsed float64) {
	if !math.IsInf(d.floor, -1) {
		behind := max(target-d.floor-catchUpSpeed*elapsed, 0)
		target -= behind * math.Exp(-elapsed/s.inTicks(catchUpTime))
	}
	d.floor = target
}

// checkInterpolated demands a place on the path, at the right time.
func (p *player) checkInterpolated(c *replicated, off float64, window span) {
	s := p.s
	if off > c.slack+1e-6 {
		s.fail("drawn on the path: %v draws %s %v at %v, which is %.4f from its path between ticks %.3f and %.3f, past %.4f (drawn %.3f, newest %d, on the path at %v)",
			p, c.species.name, c.id, *c.pos, off, window.from, window.to, c.slack, p.client.Tick(), p.epoch.newest, c.path.at(c.path.index(window.to), window.to))
	}
	kind := &s.drawn.exactly
	switch {
	case c.slack > 0 || c.gap.to > c.gap.from:
		kind = &s.drawn.afterGap
		s.drawn.afterGapByDefault += one(p.delay == 0)
	case c.late:
		kind = &s.drawn.late
	case window.to-window.from > 1e-9:
		kind = &s.drawn.easing
	case c.period > 1:
		kind = &s.drawn.slowly
	}
	*kind++
	c.exact = c.slack == 0 && !c.late && c.gap.to <= c.gap.from
	if c.mark != nil && c.exact {
		p.checkSmoothField(c, window)
	}
}

// checkSmoothField demands that a smooth copy of the X coordinate is drawn in step with the position.
func (p *player) checkSmoothField(c *replicated, window span) {
	s, tr := p.s, c.trace
	from := c.path.samples[c.path.index(window.from)].tick
	// Fields that are sent between samples, less often, or after a wait, have other values than the samples do.
	if !p.epoch.intact(time.Duration(p.epoch.newest-from)*s.interval()+fading) || max(tr.offPaceAt, tr.crossedAt) >= from-s.ticks(fading) {
		return
	}
	_, tolerance := c.path.extremes(window.from, window.to)
	for tick := from; tick <= p.epoch.newest; tick++ {
		tolerance = max(tolerance, tr.levelAt(tick).vouches) // it may have been loosened during a rest
	}
	if math.Abs(*c.mark-c.pos.X) > tolerance+2*step {
		s.fail("smooth fields: %v draws %v at %v, and its copy of X at %v (between ticks %.3f and %.3f, tolerance %v)", p, c.id, *c.pos, *c.mark, window.from, window.to, tolerance)
	}
	s.tally["smooth fields in step"]++
}

// checkNeverGuesses demands that an entity that snaps is at a vouched place, and at none from before
// the last, whatever has been lost.
func (p *player) checkNeverGuesses(c *replicated) {
	for i := c.samplesRead; i < len(c.path.samples) && c.path.samples[i].sentAt <= max(p.epoch.newest, p.epoch.resent); i++ {
		if c.path.samples[i].place.Dist(*c.pos) < 1e-6 {
			c.samplesRead = i
			p.s.drawn.snapped++
			return
		}
	}
	p.s.fail("drawn on the path: %v snaps %s %v to %v, which was not vouched for since tick %d (newest %d)",
		p, c.species.name, c.id, *c.pos, c.path.samples[c.samplesRead].tick, p.epoch.newest)
}

// frame is what a client knew when it last moved its entities.
type frame struct {
	at     time.Time
	drawn  float64
	newest int64
}

// endFrame returns the ticks that have passed since the last frame.
func (p *player) endFrame() (elapsed float64) {
	s := p.s
	elapsed = s.inTicks(s.net.Now().Sub(p.lastFrame.at))
	if p.client.Tick()-p.lastFrame.drawn > elapsed*maxSlew {
		p.hurriedAt = s.tick
	}
	p.lastFrame = frame{s.net.Now(), p.client.Tick(), p.epoch.newest}
	return elapsed
}

// maxSlew is the speed of a client's clock beyond which an entity that sheds delay may fall behind.
const maxSlew = 1.16

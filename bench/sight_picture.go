package main

import (
	"iter"
	"math"
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
)

// teleportGrace is the ticks after a teleport during which an entity is not measured.
const teleportGrace = 2 * tickRate

// picture compares each frame that a client draws with the true motion.
type picture struct {
	truth      trace // as far as the server has played it
	first, now int64 // the server's ticks at the start and at the end of truth
	period     float64
	subjects   map[netid.ID]*subject

	// These hold a distance for each entity in each frame. An error is measured from the true position
	// at the tick of the client's common timeline.
	offPath, leaps, fromPresent, errors []float64
	// behind holds, for each frame, the milliseconds by which that timeline trails the server.
	behind []float64
}

// subject is one entity of a picture.
type subject struct {
	traceID     int
	graceEnds   int64       // the first tick at which it is measured again, after a teleport
	previous    entity.Vec3 // where it was last drawn
	hasPrevious bool
}

// newPicture returns a picture of entities that are updated hz times a second.
func newPicture(hz float64) picture {
	return picture{period: tickRate / hz, subjects: map[netid.ID]*subject{}}
}

func (p *picture) spawned(id netid.ID, traceID int) { p.subjects[id] = &subject{traceID: traceID} }

func (p *picture) teleported(id netid.ID) { p.subjects[id].graceEnds = p.now + teleportGrace }

// addTick records the true positions at the server's next tick.
func (p *picture) addTick(tick int64, live []sample) {
	if len(p.truth) == 0 {
		p.first = tick
	}
	p.truth, p.now = append(p.truth, live), tick
}

// present returns the true positions at the newest tick.
func (p *picture) present() []sample {
	if len(p.truth) == 0 {
		return nil
	}
	return p.truth[len(p.truth)-1]
}

// truthAt returns where an entity was at one of the server's ticks, if it existed.
func (p *picture) truthAt(tick int64, traceID int) (entity.Vec3, bool) {
	if tick < p.first || tick > p.now {
		return entity.Vec3{}, false
	}
	return findSample(p.truth[tick-p.first], traceID)
}

// addFrame measures a frame. frame counts from 0 within the server's tick, and timeline is the
// client's Tick.
func (p *picture) addFrame(frame int, timeline float64, drawn iter.Seq2[netid.ID, entity.Vec3]) {
	p.behind = append(p.behind, (float64(p.now)+float64(frame+1)/framesPerTick-timeline)*1000/tickRate)
	whole, part := math.Modf(timeline)
	// An entity may be drawn behind the timeline by its own period, or under a budget by half a
	// second. Its recent path starts a fifth of a second before that.
	pathStart := int64(whole-max(p.period, tickRate/2)) - tickRate/5
	for id, drawnAt := range drawn {
		s := p.subjects[id]
		from, existed := p.truthAt(int64(whole), s.traceID)
		to, survived := p.truthAt(int64(whole)+1, s.traceID)
		if !existed || !survived || p.now < s.graceEnds {
			s.hasPrevious = false
			continue
		}
		p.errors = append(p.errors, drawnAt.Dist(lerp(from, to, part)))
		if pos, ok := p.truthAt(p.now, s.traceID); ok {
			p.fromPresent = append(p.fromPresent, drawnAt.Dist(pos))
		}
		distance, longestStep := p.distanceToPath(drawnAt, s.traceID, pathStart)
		p.offPath = append(p.offPath, distance)
		if s.hasPrevious {
			p.leaps = append(p.leaps, drawnAt.Dist(s.previous)-longestStep/framesPerTick)
		}
		s.previous, s.hasPrevious = drawnAt, true
	}
}

// distanceToPath returns how far a point is from the path that an entity has taken since a tick, and
// the longest move that the entity made in one tick of that path.
func (p *picture) distanceToPath(point entity.Vec3, traceID int, since int64) (distance, longestStep float64) {
	distance = math.Inf(1)
	from, hasFrom := p.truthAt(since, traceID)
	for tick := since + 1; tick <= p.now; tick++ {
		to, hasTo := p.truthAt(tick, traceID)
		if hasFrom && hasTo {
			distance, longestStep = min(distance, distanceToSegment(point, from, to)), max(longestStep, from.Dist(to))
		}
		from, hasFrom = to, hasTo
	}
	return distance, longestStep
}

func distanceToSegment(point, from, to entity.Vec3) float64 {
	along, segment := 0.0, to.Sub(from)
	if squared := segment.Dot(segment); squared > 0 {
		along = min(max(segment.Dot(point.Sub(from))/squared, 0), 1)
	}
	return point.Dist(lerp(from, to, along))
}

func lerp(from, to entity.Vec3, share float64) entity.Vec3 {
	return from.Add(to.Sub(from).Scale(share))
}

// plainInterpolation returns the off path figure of an ideal client that is given exact positions
// hz times a second, and draws straight lines between them. It shows what a rate alone must cost.
func plainInterpolation(played trace, hz float64) float64 {
	p, period := newPicture(hz), int64(math.Round(tickRate/hz))
	var distances []float64
	for tick, live := range played {
		p.addTick(int64(tick), live)
		if p.now < sightWarmup || p.now%period != 0 {
			continue
		}
		for _, s := range live {
			from, existed := p.truthAt(p.now-period, s.id)
			if _, longestStep := p.distanceToPath(s.pos, s.id, p.now-period); !existed || longestStep > jumpLength {
				continue
			}
			frames := period * framesPerTick
			for frame := range frames {
				distance, _ := p.distanceToPath(lerp(from, s.pos, float64(frame)/float64(frames)), s.id, p.now-period)
				distances = append(distances, distance)
			}
		}
	}
	return rank(distances, .99)
}

// rank returns the value at a share of the way from the lowest to the highest, to three decimals.
// It sorts the values.
func rank(values []float64, share float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return thousandths(values[int(share*float64(len(values)-1))])
}

func thousandths(v float64) float64 { return math.Round(v*1000) / 1000 }

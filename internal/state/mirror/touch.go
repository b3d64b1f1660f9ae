package mirror

import (
	"cmp"
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/schema"
)

// An entity that a step touches joins the scene. Once it has been out of reach for a while, it is drawn
// further and further behind the scene, along the places that were predicted for it,
// until it is back on its own timeline. So it follows its course, only more slowly, and does not
// overshoot a stop or pass through what it bounces off.

const (
	// touchLinger is for how many seconds an entity is still drawn with the scene after a touch.
	touchLinger = 0.25
	// fallBackShare is how much of its speed it gives up after that.
	fallBackShare = 0.35
	// poseWait is the most seconds, beyond its period, for which the server keeps a change from one who touches it.
	poseWait = 0.25
	// silenceWait is after how many seconds without any pose nothing is taken to have changed.
	silenceWait = 1
	// maxTrail is more ticks than lie between the confirmed models and the live ones.
	maxTrail = 256
)

// touched is the part of a member that hands it back.
type touched struct {
	touchedAt int64
	movedAt   int64        // the first tick in which a step changed it, since the server last told of it
	lag       float64      // by how many ticks it is drawn behind the scene
	trail     [][3]float64 // its live model's places, by tick
	trailFrom int64
}

// cutTrail has the trail end just before a tick. The client's own entities need none of their past.
func (e *member) cutTrail(tick int64) {
	if kept := tick - e.trailFrom; !e.own && kept > 0 && kept <= int64(len(e.trail)) {
		e.trail = e.trail[:kept]
	} else {
		e.trail, e.trailFrom = e.trail[:0], tick
	}
}

func (t *touched) extendTrail(place [3]float64) {
	if len(t.trail) == 2*maxTrail {
		t.trail, t.trailFrom = slices.Delete(t.trail, 0, maxTrail), t.trailFrom+maxTrail
	}
	t.trail = append(t.trail, place)
}

// Touch implements schema.Scene.
func (s *scene) Touch(t *schema.Type, radius float64) (touched []schema.Touched) {
	by := s.stepping
	if s.alone {
		return nil
	}
	model, _ := s.model(by)
	centre, touchedAt := by.Kind.Binding.Position(model.Ptr()), by.sim.member.touchedAt
	if by.sim.member.own {
		touchedAt = s.now.tick
	}
	if !s.confirming {
		s.reachFor(t, centre, radius, touchedAt)
	}
	for _, g := range s.members {
		model, tick := s.model(g)
		present := *tick == s.now.tick || *tick == s.now.tick-1
		if present && g.Type == t && g != by && g.sim.member.frame == by.sim.member.frame && schema.Within(centre, g.Kind.Binding.Position(model.Ptr()), radius) {
			g.sim.member.touchedAt = max(g.sim.member.touchedAt, touchedAt)
			touched = append(touched, schema.Touched{ID: g.ID, Value: model.Value})
		}
	}
	slices.SortFunc(touched, func(a, b schema.Touched) int { return cmp.Compare(a.ID, b.ID) })
	return touched
}

// reachFor has the entities of a type that may by now be within a radius join the scene, or stay in it.
func (s *scene) reachFor(t *schema.Type, centre [3]float64, radius float64, touchedAt int64) {
	if !s.lingers(touchedAt) {
		return
	}
	for item := range s.m.store.All(t) {
		g := s.m.showing[item.ID]
		if g == nil || g == s.stepping || g.sim != nil && g.sim.member == nil || g.Written || g.Marker || !s.mayBeWithin(g, centre, radius) {
			continue
		}
		if g.sim == nil {
			s.adopt(g)
		}
		g.sim.member.touchedAt = max(g.sim.member.touchedAt, touchedAt)
	}
}

// mayBeWithin reports whether an entity comes within a radius on its way from its last known place to
// where its path leads by the tick being stepped.
func (s *scene) mayBeWithin(g *Ghost, centre [3]float64, radius float64) bool {
	position := g.Kind.Layout.Position
	if position == nil {
		return schema.Within(centre, [3]float64{}, radius)
	}
	key := g.Path.Latest()
	if key.Parent != s.stepping.sim.member.frame {
		return false
	}
	from, to := key.At(s.m.lastSample(g, s.m.arrivals.checked)).Scale(position.Step), key.At(max(s.now.tick, key.Tick)).Scale(position.Step)
	var way, towards codec.Change
	for i := range from {
		way[i], towards[i] = to[i]-from[i], centre[i]-from[i]
	}
	if length := way.Dot(way); length > 0 {
		from = between(from, to, min(max(way.Dot(towards)/length, 0), 1))
	}
	return schema.Within(centre, from, radius+position.Step)
}

// adopt has an entity join the scene in the middle of a tick. The next rollback gives it a confirmed model.
func (s *scene) adopt(g *Ghost) {
	e, pose := s.join(g), s.serverState(g)
	e.pending, e.liveAt, e.frame = true, min(pose.tick, s.now.tick-1), pose.header.Parent
	g.sim.SetExact(&g.State, pose.header.Place, pose.header.Numbers)
	g.Kind.Binding.StoreParts(g.sim.Ptr(), &g.State)
	s.catchUp(g, moment{tick: s.now.tick - 1})
	g.startLive(e.liveAt)
}

// noteDeparture follows a rollback, and notes if the confirmed steps have taken an entity away from its pose.
func (g *Ghost) noteDeparture() {
	e := g.sim.member
	if e.own || e.movedAt != 0 || g.pose == nil {
		return
	}
	if !near(g.sim.Place, g.pose.header.Place.Scale(1), 1) || !g.Kind.Layout.SamePublic(&g.sim.Fields, &g.State) {
		e.movedAt = e.liveAt
	}
}

// restate has a touched entity's pose hold for a later tick, if the client's steps have changed it and the
// server has long said nothing. They must have lacked something, such as a hidden field.
func (s *scene) restate(g *Ghost) bool {
	e, rate := g.sim.member, s.m.Clock.TickRate
	tick := max(s.confirmed.tick, int64(s.m.Clock.Drawn-silenceWait*rate))
	if e.own || e.movedAt == 0 || float64(tick-max(e.movedAt, g.pose.tick)-g.Kind.pace.Period()) <= poseWait*rate {
		return false
	}
	g.pose.tick = tick
	return true
}

func (s *scene) lingers(touchedAt int64) bool {
	return float64(s.live.tick-touchedAt) <= touchLinger*s.m.Clock.TickRate
}

// place returns where a member is drawn, in steps, but for corrections.
func (s *scene) place(g *Ghost) [3]float64 {
	e := g.sim.member
	if e.lag == 0 {
		return between(g.sim.previous, g.sim.Place, s.passed)
	}
	tick := s.drawnTick() - e.lag
	if tick < float64(e.trailFrom) && g.Kind.tracked {
		if place, key := s.m.PlaceAt(g, tick); key.Parent == g.frame {
			return place
		}
	}
	last := len(e.trail) - 1
	whole, part := math.Modf(min(max(tick-float64(e.trailFrom), 0), float64(last)))
	return between(e.trail[int(whole)], e.trail[min(int(whole)+1, last)], part)
}

func between(a, b [3]float64, share float64) (place [3]float64) {
	for i := range place {
		place[i] = a[i] + (b[i]-a[i])*share
	}
	return place
}

// fallBack lets a member that is out of reach fall behind, and brings back one that is in reach again.
func (s *scene) fallBack(g *Ghost) {
	switch e := g.sim.member; {
	case !e.own && !s.lingers(e.touchedAt):
		e.lag = min(e.lag+fallBackShare*s.m.frame.elapsed, max(s.drawnTick()-s.timeline(g), e.lag))
	case e.lag > 0:
		before := s.place(g)
		e.lag = 0
		g.correct(before, s.place(g))
	}
}

// timeline returns the tick at which a member would be drawn if it were not predicted.
func (s *scene) timeline(g *Ghost) float64 {
	switch m := s.m; {
	case !g.Kind.tracked || g.Kind.Smoothing == schema.Snap:
		return float64(m.Newest)
	case g.Kind.Smoothing == schema.Extrapolate:
		return m.Clock.Drawn + m.Clock.Lead
	default:
		return m.ownTick(g)
	}
}

// release hands a member back to its path if it has fallen back that far, and reports whether it did.
func (s *scene) release(g *Ghost) bool {
	e := g.sim.member
	if e.own || s.lingers(e.touchedAt) || e.lag < s.drawnTick()-s.timeline(g) {
		return false
	}
	g.stopPredicting()
	g.binding().Store(g.Ptr, &g.State)
	s.m.draw(g)
	if !e.changed {
		s.m.drawFields(g)
	}
	return true
}

package mirror

import (
	"cmp"
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/wire"
)

// hasNews reports whether the server has told of any member since the last rollback. Of one that has no
// pose, every packet tells, if only by its silence.
func (s *scene) hasNews() (told bool) {
	for _, g := range s.members {
		e := g.sim.member
		e.pending = e.pending || g.pose == nil && e.standIn == nil && e.newestSeen != s.m.Newest || g.pose != nil && s.restate(g)
		told = told || e.pending
	}
	return told
}

// rollBack brings the confirmed models up to the server's latest word, replays the newer frames from
// there, and blends in whatever that has changed.
func (s *scene) rollBack() {
	for _, g := range s.members {
		if e := g.sim.member; !e.fresh {
			e.before, e.reached, e.wasRounded = s.place(g), g.sim.Place, g.sim.rounded
			for i := range g.smooth {
				g.smooth[i].predict(&g.Kind.smooth[i], s.passed)
			}
		}
	}
	s.confirm()
	for _, g := range s.members {
		e := g.sim.member
		e.liveAt = 0
		if e.confirmedAt != 0 {
			g.sim.CopyFrom(g.sim.confirmed)
			g.startLive(e.confirmedAt)
			g.noteDeparture()
		}
	}
	s.live, s.replaying = s.confirmed, true
	s.runAhead()
	s.replaying = false

	corrected := false
	for _, g := range s.members {
		e := g.sim.member
		slack := exactSlack
		if e.wasRounded {
			slack = roundedSlack
		}
		jump := g.notePose(e.frame, e.jump) || e.jump
		corrected = corrected || !e.fresh && !jump && (g.pose != nil || e.standIn != nil) && !near(g.sim.Place, e.reached, slack)
		g.sim.passed = s.passed
		g.correctFields(e.jump)
		if jump {
			g.offset, e.lag = [3]float64{}, 0
		} else {
			g.correct(e.before, s.place(g))
		}
		e.fresh, e.jump = false, false
	}
	if corrected {
		s.m.Corrections++
	}
}

// news is the server's state of a member: a pose, which goes with its fields.
type news struct {
	g    *Ghost
	pose update
}

// confirm steps the confirmed models through the ticks of which there is news, and makes each agree with
// its own as it gets there.
func (s *scene) confirm() {
	s.sort()
	var all []news
	for _, g := range s.members {
		if e := g.sim.member; e.pending {
			all, e.pending, e.newestSeen = append(all, news{g, s.serverState(g)}), false, s.m.Newest
			e.movedAt = 0
		}
	}
	slices.SortStableFunc(all, func(a, b news) int { return cmp.Compare(a.pose.tick, b.pose.tick) })

	s.confirming = true
	var latest *wire.FieldsHeader // of the client's own
	for i := range all {
		g, pose := all[i].g, &all[i].pose
		mapped := g.sim.member.own && pose.tick >= s.mappedAt
		lastFrame := uint64(math.MaxUint64)
		if mapped {
			lastFrame = pose.header.Input
		}
		if pose.tick <= s.m.Newest && s.m.Newest < s.confirmed.tick {
			s.skip(&s.confirmed, s.m.Newest-s.confirmed.tick) // Silence was taken to reach further than it did.
			s.takeBackSpawns(s.confirmed.frame, math.MaxUint64)
		}
		s.confirmTo(pose.tick, lastFrame)
		if mapped {
			assumed := s.confirmed.frame
			s.confirmed.frame = max(lastFrame+uint64(s.confirmed.tick-pose.tick), s.m.Inputs.Oldest()-1)
			if s.confirmed.frame < assumed {
				s.takeBackSpawns(s.confirmed.frame, assumed) // Their frames are to be run again.
			}
			s.mappedAt, latest = pose.tick, &pose.header
		}
		g.sim.reconcile(&g.State, &pose.header, g.sim.member.confirmedAt == 0)
		g.sim.member.confirmedAt, g.sim.member.frame = pose.tick, pose.header.Parent
		s.catchUp(g, s.confirmed)
	}
	s.confirming = false
	s.pairArrivals()
	if latest != nil {
		s.takeBackSpawns(latest.LastSpawn, latest.Input) // The server made none of these.
	}
}

// confirmTo steps the confirmed models up to a tick. Each tick is taken to have had the next frame, up to
// the last that the server is known to have run.
func (s *scene) confirmTo(tick int64, lastFrame uint64) {
	at := &s.confirmed
	if at.tick == 0 {
		at.tick = tick
	}
	if at.tick >= tick {
		return
	}
	behind := uint64(tick - at.tick)
	forgotten := min(behind, s.m.Inputs.Oldest()-1-min(at.frame, s.m.Inputs.Oldest()-1))
	s.skip(at, int64(behind-s.afford(behind-forgotten, 0)))
	newest, _ := s.m.Inputs.Newest()
	for at.tick < tick {
		var frame uint64
		if at.frame < lastFrame {
			at.frame++
			frame = at.frame
		}
		if frame > newest {
			frame = 0
		}
		at.tick++
		s.step(*at, frame)
	}
}

// serverState returns a member's pose. Until the server's steps touch it too it has none, and its path
// stands in, at the latest tick for which its fields hold.
func (s *scene) serverState(g *Ghost) update {
	if g.pose != nil {
		return *g.pose
	}
	u := update{tick: max(s.confirmed.tick, g.appliedAt)}
	if g.Kind.tracked && g.Path.Latest().Moving() {
		u.tick = s.m.lastSample(g, s.m.arrivals.checked)
	}
	if len(g.updates) > 0 {
		u.tick = max(min(u.tick, g.updates[0].tick-1), 1)
	}
	if g.Kind.tracked {
		place, key := s.m.PlaceAt(g, float64(u.tick))
		u.header.Place, u.header.Parent = motion.Round(place), key.Parent
	}
	return u
}

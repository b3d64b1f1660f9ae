package server

import (
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// rewindSlack is the age allowed beyond the round trip and its jitter: a client's delay for
	// interpolation, and its input's wait on the server.
	rewindSlack = 250 * time.Millisecond
	maxRewind   = time.Second
	// catchUpTimes is after how many times motion.CatchUpTime an entity that had to wait is no longer late.
	catchUpTimes = 10
)

// Rewind calls f with the entities that the peer sees put back where it drew them when it made its
// latest input, and then restores them. replica.Peer.Rewind gives the whole contract.
func (p *Peer) Rewind(f func()) {
	if p.feed == nil || p.lastInput.Number == 0 {
		f()
		return
	}
	p.rewind(p.feed.AppendAllDrawn(make([]feed.Drawn, 0, p.feed.Visible()), p.moment()), f)
}

// RewindNear is Rewind for the entities within a radius of a point, which is in the game's own axes.
func (p *Peer) RewindNear(centre [3]float64, radius float64, f func()) {
	if p.feed == nil || p.lastInput.Number == 0 {
		f()
		return
	}
	w, m := p.room.world, p.moment()
	near, ticks, ok := w.DrawnNear(centre, max(radius, 0), float64(w.Tick)-min(m.Drawn, float64(m.Snapped)))
	if !ok || !p.feed.Undisturbed(ticks+catchUpTimes*motion.CatchUpTime*w.TickRate) {
		p.Rewind(f)
		return
	}
	for _, e := range p.player.Owned {
		if e.Attached() {
			near = append(near, e) // It is drawn wherever its parent is.
		}
	}
	near = p.feed.AppendMarkers(near) // They are drawn further behind than any level that the game declared.
	drawn := make([]feed.Drawn, 0, len(near))
	for _, e := range world.Groups(near) {
		drawn = p.feed.AppendDrawn(drawn, e, m)
	}
	p.rewind(drawn, func() { w.Glance(f) })
}

// present is what a rewound entity is restored to.
type present struct {
	entity *world.Entity
	// pos is its position field, then that field while it is rewound, and inWorld its position in the world.
	pos, then, inWorld [3]float64
	frameChanges       uint32
	stays              bool // it is the peer's own, and is moved only by its parent
}

// rewind calls f with entities as a client drew them.
func (p *Peer) rewind(drawn []feed.Drawn, f func()) {
	w := p.room.world
	if w.HasAttachments {
		slices.SortStableFunc(drawn, func(a, b feed.Drawn) int { return a.Entity.Depth() - b.Entity.Depth() })
	}
	saved := make([]present, 0, len(drawn))
	save := func(e *world.Entity, stays bool) {
		saved = append(saved, present{entity: e, pos: e.Kind.Binding.Position(e.Ptr), inWorld: e.WorldPosition(), frameChanges: e.FrameChanges(), stays: stays})
	}
	for i := range drawn {
		save(drawn[i].Entity, false)
	}
	for _, e := range p.player.Owned {
		if e.Attached() {
			save(e, true)
		}
	}
	var turns []turn
	for i := range drawn {
		d, e := &drawn[i], drawn[i].Entity
		e.SetWorldPosition(d.Pos)
		saved[i].then = e.Kind.Binding.Position(e.Ptr)
		if d.Turned {
			now := e.Orientation()
			e.SetOrientation(d.Orientation)
			turns = append(turns, turn{e, now, e.Orientation()})
		}
		w.Reindex(e)
	}
	defer func() {
		for _, t := range turns {
			if t.entity.Orientation() == t.then {
				t.entity.SetOrientation(t.now)
			}
		}
		for i := range saved {
			saved[i].restore(w)
		}
	}()
	f()
}

// turn is the orientation of a rewound entity that has others attached.
type turn struct {
	entity    *world.Entity
	now, then codec.Amount
}

func (s *present) restore(w *world.World) {
	e := s.entity
	switch reframed := e.FrameChanges() != s.frameChanges; {
	case reframed && (e.Attached() || e.TeleportTick > w.Tick):
		// The game has given it an offset, or a place.
	case reframed:
		e.Kind.Binding.SetPosition(e.Ptr, s.inWorld)
	case !s.stays && (e.TeleportTick <= w.Tick || e.Kind.Binding.Position(e.Ptr) == s.then):
		e.Kind.Binding.SetPosition(e.Ptr, s.pos)
	}
	w.Reindex(e)
}

// moment returns when the client drew as it made its latest input, and the newest tick that it had
// received by then. What it claims is kept within what its round trip and its ClientConfig.Delay allow.
func (p *Peer) moment() *feed.Moment {
	w, stats, frame := p.room.world, p.link.Conn.Stats(), &p.lastInput
	now := float64(w.Tick)
	oldest := now - min((stats.RTT+4*stats.Jitter+rewindSlack).Seconds()*w.TickRate+frame.Spare+float64(p.buffer.Depth()), maxRewind.Seconds()*w.TickRate)
	believed := func(tick float64) float64 { return min(max(tick, oldest), now) }
	t := motion.Timeline{Drawn: believed(frame.Drawn), Snapped: int64(believed(float64(frame.Snapped))), TickRate: w.TickRate}
	t.Received = max(int64(believed(float64(frame.Received))), t.Snapped)
	t.Spare, t.Lead = believed(frame.Drawn+frame.Spare)-t.Drawn, believed(frame.Drawn+frame.Lead)-t.Drawn
	newest := believed(frame.Drawn + frame.Lead - stats.RTT.Seconds()/2*w.TickRate)
	return &feed.Moment{Timeline: t, Newest: max(newest, float64(t.Received))}
}

package main

import (
	"iter"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// crowdWarmup gives clients on a budget the time to be sent their first view, and to find their levels.
const crowdWarmup = 20 * tickRate

// crowdPicture measures what the real clients of a game draw, at one frame a tick. Since it takes the frames of
// all of them, its leaps mean nothing.
type crowdPicture struct {
	picture
	frames int
}

// crowdFigures is what the clients of a game see on a budget. See the sight workload.
type crowdFigures struct {
	Pressure    float64 `json:"pressure_mean"`
	OffPath     float64 `json:"off_path_p99"`
	FromPresent float64 `json:"from_present_p99"`
	ShareDrawn  float64 `json:"share_drawn"`
}

func positions[T replicated[T]](all iter.Seq2[netid.ID, *T]) iter.Seq2[netid.ID, entity.Vec3] {
	return func(yield func(netid.ID, entity.Vec3) bool) {
		for id, value := range all {
			if !yield(id, (*value).position()) {
				return
			}
		}
	}
}

// addTick records the true positions, which come in order of ID.
func (c *crowdPicture) addTick(tick int64, all iter.Seq2[netid.ID, entity.Vec3]) {
	var live []sample
	for id, pos := range all {
		live = append(live, sample{id: int(id), pos: pos})
		if before, ok := c.truthAt(tick-1, int(id)); !ok {
			c.spawned(id, int(id))
		} else if before.Dist(pos) > jumpLength {
			c.teleported(id)
		}
	}
	c.picture.addTick(tick, live)
}

func (c *crowdPicture) addFrame(timeline float64, drawn iter.Seq2[netid.ID, entity.Vec3]) {
	c.picture.addFrame(0, timeline, drawn)
	c.frames++
}

// figures is given how many entities a client has in view.
func (c *crowdPicture) figures(m *replica.Manager, inView float64) *crowdFigures {
	f := &crowdFigures{OffPath: rank(c.offPath, .99), FromPresent: rank(c.fromPresent, .99), ShareDrawn: float64(len(c.offPath)) / float64(c.frames) / inView}
	peers := float64(m.Stats().Peers)
	for peer := range m.Peers() {
		f.Pressure += peer.Pressure() / peers
	}
	return f
}

func (l *runner) crowdTable() table {
	t := table{{"Clients", "In view", "Median tick, ms", "Mean tick, ms", "Worst tick, ms", "Off path, m", "From present, m", "Share drawn", "Server's memory, MB"}}
	for _, clients := range []int{1000, 2000} {
		f := l.reckon("huddle -entities %d -clients %[1]d -budget 16000 -ticks 150", clients)
		t.add(number(float64(clients)), f.cells("visible_per_client", keyTime, "tick_ms_mean", keyWorst, "off_path_p99", "from_present_p99", "share_drawn", keyMB)...)
	}
	return t
}

package replica

import "time"

// Stats is a Manager's present figures.
type Stats struct {
	Peers, Entities int
	Visible         int           // the entities in scope, summed over the peers
	TickTime        time.Duration // that Run's last tick took, the game's step included
	SkippedTicks    int64         // that Run has given up, after overruns
}

// Stats returns the present figures.
func (m *Manager) Stats() Stats {
	stats := Stats{Entities: m.world.Store.Len(), TickTime: m.clock.busy, SkippedTicks: m.clock.skipped}
	for p := range m.Peers() {
		if stats.Peers++; p.feed != nil {
			stats.Visible += p.feed.Visible()
		}
	}
	return stats
}

// Traffic is the state sent for one entity type, to all peers together.
type Traffic struct {
	Type string
	// Bytes is the whole. What Fields leaves of it went on saying which entity and which fields.
	Bytes int64
	// Fields is the bytes by field name, the position included.
	Fields map[string]int64
}

// Traffic returns the bytes sent by type and field, in the order of definition. Counting slows
// Send, so it starts only with the first call: the result is the bytes since then.
func (m *Manager) Traffic() []Traffic {
	m.viewers.counting = len(m.world.Kinds)
	all := make([]Traffic, len(m.world.Kinds))
	for i, kind := range m.world.Kinds {
		t := Traffic{Type: kind.Name, Fields: map[string]int64{}}
		for _, s := range m.viewers.scratches {
			if s.Traffic == nil {
				continue
			}
			counted := &s.Traffic[i]
			if t.Bytes += counted.Total; kind.Layout.Position != nil {
				t.Fields[kind.Layout.Position.Name] += counted.Position
			}
			for field, bits := range counted.Fields {
				t.Fields[kind.Layout.Fields[field].Name] += bits
			}
		}
		t.Bytes /= 8
		for name := range t.Fields {
			t.Fields[name] /= 8
		}
		all[i] = t
	}
	return all
}

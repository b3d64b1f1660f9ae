package replica

import (
	"github.com/reckon/reckon/internal/feed"
	"github.com/reckon/reckon/internal/mirror"
	"github.com/reckon/reckon/internal/peek"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/world"
)

func init() {
	peek.World = func(m any) *world.World { return m.(*Manager).world }
	peek.Traffic = func(m any) []feed.Traffic { return m.(*Manager).peekTraffic() }
	peek.StopCounting = func(m any) { m.(*Manager).stopCounting() }
	peek.Mirror = func(c any) *mirror.Mirror { return c.(*Client).mirror }
	peek.HearAll = func(c any, hear func(peek.Event)) { c.(*Client).hearAll(hear) }
	peek.ViewerOf = func(peer any) peek.Viewer {
		p := peer.(*Peer)
		return peek.Viewer{Player: &p.player, View: p.view, Feed: p.feed, Budget: p.session.budget}
	}
}

// peekTraffic leaves viewers.counting alone, which is how stopCounting knows that the game counts.
func (m *Manager) peekTraffic() []feed.Traffic {
	sums := make([]feed.Traffic, len(m.world.Kinds))
	for i, kind := range m.world.Kinds {
		sums[i].Fields = make([]int64, len(kind.Layout.Fields))
	}
	for _, s := range m.viewers.scratches {
		if s.Traffic == nil {
			s.Traffic = make([]feed.Traffic, len(sums))
		}
		for i, counted := range s.Traffic {
			sums[i].Total += counted.Total
			sums[i].Position += counted.Position
			for field, bits := range counted.Fields {
				sums[i].Fields[field] += bits
			}
		}
	}
	return sums
}

func (m *Manager) stopCounting() {
	if m.viewers.counting == 0 {
		for _, s := range m.viewers.scratches {
			s.Traffic = nil
		}
	}
}

func (c *Client) hearAll(hear func(peek.Event)) {
	c.handlers = handlers{}
	for i, name := range c.welcome.Schema.Messages {
		c.topics.local[uint64(i)] = i
		c.handlers[i] = handler{
			topic: &topic{name: name, maxSize: maxMessage},
			kind:  wire.KindEvent,
			take: func(from From, body []byte, _ func(wire.Message)) error {
				hear(peek.Event{Name: name, Entity: from.Entity, Tick: from.Tick, Body: body})
				return nil
			},
		}
	}
}

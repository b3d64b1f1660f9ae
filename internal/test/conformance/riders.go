package conformance

import (
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/scope"
)

// ride attaches and detaches the parade's entities at random, and hides some from the client.
func (s *paradeServer) ride() {
	var solid []netid.ID
	for _, t := range movers {
		for t.Len(s) < s.crowd {
			t.Spawn(s, &mover{}) // One went with its parent.
		}
		for id := range t.All(s) {
			solid = append(solid, id)
		}
	}
	flat := append([]netid.ID{firstOf(s, coasters)}, s.ownable...)
	if s.tickSteps {
		// What the runner touches is often in its frame.
		flat = append(flat, firstOf(s, runners), firstOf(s, runners), firstOf(s, crates))
		if s.every(3, 1) {
			for _, t := range []*entity.Type[body]{runners, crates, balls} {
				_ = s.Attach(firstOf(s, t), flat[0]) // A cycle is refused.
			}
		}
	}
	pick := func(ids []netid.ID) netid.ID { return ids[s.random.IntN(len(ids))] }
	for _, ids := range [][]netid.ID{solid, flat} {
		switch child := pick(ids); s.random.IntN(20) {
		case 0, 1:
			if s.Attach(child, pick(ids)) == nil && s.random.IntN(5) == 0 {
				s.Teleport(child)
			}
		case 2, 3:
			_ = s.Detach(child)
		}
	}
	if s.every(0.9, 1) {
		s.Tune(pick(flat), entity.AlwaysVisible(s.random.IntN(3) > 0))
		s.Tune(pick(solid), entity.AlwaysVisible(s.random.IntN(3) > 0))
		for p := range s.Peers() {
			p.See(scope.Not(scope.Entities(pick(solid), pick(flat), pick(flat))))
		}
	}
}

func firstOf[T any](w entity.World, t *entity.Type[T]) netid.ID {
	id, _ := t.First(w)
	return id
}

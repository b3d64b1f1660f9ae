package feed_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/netid"
)

func TestAChildThatItsAncestorsNewZoneHidesLeavesAtOnce(t *testing.T) {
	var child netid.ID
	for name, filter := range map[string]interest.Rule{
		"Not":   interest.Not(interest.Types([]*schema.Type{game.Type("barge")})),
		"Where": interest.Where(func(id netid.ID) bool { return id != child }),
	} {
		for wait := range 3 { // whichever tick the viewer's turn is
			r := newRig(t, interest.Any([]interest.Rule{
				interest.Zones([]string{"harbour"}),
				interest.All([]interest.Rule{interest.Zones([]string{"sea"}), filter}),
			}))
			top, parent := r.world.Get(r.world.Spawn(game.Type("ship"), new(ship))), r.world.Get(r.world.Spawn(game.Type("ship"), new(ship)))
			child = r.world.Spawn(game.Type("barge"), new(barge))
			require.NoError(t, r.world.SetParent(parent, top))
			require.NoError(t, r.world.SetParent(r.world.Get(child), parent))
			r.world.SetZone(top, "harbour")
			for range 10 + wait {
				r.tick(plenty, false)
			}
			require.True(t, r.feed.Sees(child))

			r.world.SetZone(top, "sea")
			r.tick(plenty, false)
			require.True(t, r.feed.Sees(parent.ID), name)
			require.False(t, r.feed.Sees(child), "%s, after %d ticks", name, wait)
		}
	}
}

func TestAFeedThatMissedAnEntitysEndLeavesTheNextEntitysLevelsAlone(t *testing.T) {
	for _, reused := range []bool{false, true} {
		r := newRig(t, interest.Types([]*schema.Type{game.Type("ship")}))
		e := r.world.Get(r.world.Spawn(game.Type("ship"), new(ship)))
		r.world.TuneFor(e, &r.player, func(t *schema.Tuning) { t.Rate = new(5.0) })
		for range 10 {
			r.tick(plenty, false)
		}
		r.world.Remove(e, true)
		r.world.Capture()
		r.world.EndTick()
		if reused {
			require.Equal(t, e.Number, r.world.Get(r.world.Spawn(game.Type("ship"), new(ship))).Number)
		}
		require.NotPanics(t, r.feed.Close)
	}
}

package interest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/netid"
)

// askRig is a view of the zone "a" with a predicate, after one full check. Entities 1 and 2 are in the zone.
type askRig struct {
	index  *interest.Index
	view   *interest.View
	hidden map[netid.ID]bool
	asked  []netid.ID
}

func newAskRig() *askRig {
	r := &askRig{index: interest.NewIndex(), hidden: map[netid.ID]bool{2: true}}
	for n, zone := range []string{"a", "a", "b"} {
		r.index.Add(int32(n), netid.ID(n+1), types[0])
		r.index.Describe(int32(n), zone, false, false)
	}
	r.view = interest.NewView(interest.All([]interest.Rule{interest.Zones([]string{"a"}), interest.Where(func(id netid.ID) bool {
		r.asked = append(r.asked, id)
		return !r.hidden[id]
	})}), false)
	r.view.Listen(true)
	r.view.Pick(r.index, make(interest.Marks, 3), nil)
	r.view.StopListening(r.index)
	r.asked = nil
	return r
}

func TestAnswersStandUntilOneChanges(t *testing.T) {
	for id := range netid.ID(3) {
		r := newAskRig()
		require.True(t, r.view.AnswersStand(r.index))
		require.Equal(t, []netid.ID{1, 2}, r.asked)
		r.hidden[id+1] = !r.hidden[id+1]
		require.Equal(t, id == 2, r.view.AnswersStand(r.index))
	}
}

func TestTheGameIsNotAskedAboutWhatHasGoneOrLeftTheZone(t *testing.T) {
	r := newAskRig()
	r.index.Remove(0)
	require.True(t, r.view.AnswersStand(r.index))
	r.index.Add(0, 9, types[0])
	require.True(t, r.view.AnswersStand(r.index))
	require.Equal(t, []netid.ID{2, 2}, r.asked)

	r = newAskRig()
	r.index.Describe(1, "b", false, false)
	require.False(t, r.view.AnswersStand(r.index))
	require.Empty(t, r.asked)
}

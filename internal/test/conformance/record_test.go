package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// With this seed, a step spawns an entity on a parent that its owner does not see.
func TestThePredictedTickDoesNotLeapWhenASpawnHasAHiddenParent(t *testing.T) {
	_, played := record(conditions{seed: 912, crowd: 1, link: lossy, tickSteps: true, riders: true})
	compared := 0
	for i, frame := range played.Frames[1:] {
		if before := played.Frames[i].PredictedTick; before != 0 && frame.PredictedTick != 0 {
			require.InDelta(t, before, frame.PredictedTick, 20, "frame %d", i+1)
			compared++
		}
	}
	require.Greater(t, compared, 400)
}

package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func sampleOfBytes(bytes float64) trafficSample {
	return trafficSample{0.5, 2 * bytes, []typeTraffic{{total: bytes, fields: []float64{bytes / 2}}}}
}

func TestBurstsAverageOutAndAChangeStartsTheMeanAgain(t *testing.T) {
	var w trafficWindow
	for i := range 3 * windowLength {
		w.add(sampleOfBytes(float64(i%2) * 1000))
		if mean := meanOf(w.samples, 1); i >= windowLength {
			require.InDelta(t, 500, mean.types[0].total, 1e-6)
			require.InDelta(t, 250, mean.types[0].fields[0], 1e-6)
			require.InDelta(t, 1000, mean.sent, 1e-6)
			require.InDelta(t, 10, mean.seconds, 1e-6)
		}
	}
	w.restart()
	for _, bytes := range []float64{300, 100, 120} { // the first is from both sides of the change
		w.add(sampleOfBytes(bytes))
	}
	require.InDelta(t, 110, meanOf(w.samples, 1).types[0].total, 1e-6)
}

func TestTheMeanOfPicturesWeighsThemByTheirEntities(t *testing.T) {
	require.Equal(t, picture{
		InScope: 20, Allowed: 400, Waiting: 0.375, Error: &drawError{1, 2},
		Levels: []levelRow{{Share: 0.5, Rate: 25, Tolerance: 2}, {Step: 1, Share: 0.5, Rate: 10}},
	}, meanPicture([]picture{
		{InScope: 15, Allowed: 450, Levels: []levelRow{{Share: 1, Rate: 30, Tolerance: 1}}},
		{},
		{InScope: 45, Allowed: 750, Waiting: 0.5, Error: &drawError{1, 2}, Levels: []levelRow{{Share: 1. / 3, Rate: 20, Tolerance: 3}, {Step: 1, Share: 2. / 3, Rate: 10}}},
	}))
}

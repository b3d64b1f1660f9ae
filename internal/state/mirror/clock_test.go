package mirror

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A tick that crept past a whole number would have simulated entities take their next step early.
func TestADrawnTickThatWaitsStaysExactlyWhereItIs(t *testing.T) {
	var start time.Time
	c := newClock(30, 0, 0, 0, start)
	c.Drawn = 31
	for now := time.Duration(0); now < 700*time.Millisecond; now += 41300 * time.Microsecond {
		c.advance(start.Add(now), 0, math.Inf(1))
		require.Equal(t, 31.0, c.Drawn)
	}
}

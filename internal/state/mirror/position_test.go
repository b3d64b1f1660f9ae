package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/wire"
)

// place is a packet with a keyframe that needs no base, and is at rest.
func place(tick, acked int64, x int32, period int64) []byte {
	w := open(tick, acked, wire.Motion)
	delta := motion.Whole(&motion.Key{Tick: tick, Pos: motion.Point{x}, Style: motion.StyleOf(0, motion.PaceOfPeriod(period))}, nil, 0, 0)
	delta.Write(w, tick, acked)
	return w.Bytes()
}

// frameAt draws a tick in a frame that took some ticks, and returns the X of the entity 7.
func (m *Mirror) frameAt(tick, elapsed float64) float64 {
	m.Tick(time.Time{}.Add(time.Duration((m.Clock.Now()+elapsed)*float64(m.Clock.Interval()))), 0)
	m.drawAt(tick)
	return m.Get(7).Position[0]
}

func TestAKeyframeBetweenTwoEntersThatBothOvertookTheFirstIsKept(t *testing.T) {
	m := newMirror(t)
	m.take(t, place(2, 0, 9, 1), enter(3, 0, ships, 7), enter(1, 0, ships, 7))
	at, _ := m.PlaceAt(m.byID[7], 2)
	require.Equal(t, [3]float64{9}, at)
}

func TestALossBeforeTheSlotsNextEntityDoesNotRestrainTheLast(t *testing.T) {
	m := newMirror(t)
	m.take(t, enter(1, 0, ships, 7), place(2, 1, 100, 1), leave(3, 1), place(5, 3, 0, 1))
	m.frameAt(1, 1)
	require.InDelta(t, 50, m.frameAt(1.5, .5), 1e-6)
}

func TestAMovePastADoubtedKeyframeIsNotRestrained(t *testing.T) {
	m := newMirror(t)
	m.take(t, enter(1, 0, ships, 7), place(3, 1, 0, 1), onlyTick(4, 3), place(5, 3, 100, 1))
	require.EqualValues(t, 3, m.byID[7].doubtedAt)
	m.frameAt(2.5, 1)
	require.InDelta(t, 50, m.frameAt(4.5, 2), 1e-6)
}

func TestAnEntityThatSetsOffAtAFasterPaceIsNotLate(t *testing.T) {
	for _, frame := range []float64{.5, 1, 2, 4} {
		m := slowToRestThenFast(t)
		for tick := 20.5; tick < 24.5; tick += frame {
			require.Zero(t, m.frameAt(tick, frame))
		}
		require.InDelta(t, 50, m.frameAt(24.5, frame), 1e-6, "with frames of %v ticks", frame)
	}
}

// slowToRestThenFast has an entity whose delay falls from 11 ticks to none just as it is drawn at rest.
func slowToRestThenFast(t *testing.T) *Mirror {
	m := newMirror(t)
	m.take(t, enter(1, 0, ships, 7), place(12, 11, 0, 12))
	for tick := int64(13); tick < 25; tick++ {
		m.take(t, onlyTick(tick, tick-1))
	}
	m.take(t, place(25, 24, 100, 1))
	return m
}

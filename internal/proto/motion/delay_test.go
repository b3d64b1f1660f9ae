package motion_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/motion"
)

func movingKey(tick, period int64) *motion.Key {
	return &motion.Key{Tick: tick, Vel: motion.Point{16}, Style: motion.Style{Pace: motion.PaceOfPeriod(period)}}
}

func TestAnEntityIsDrawnItsPeriodLessOneTickBehindAndUsesSpareDelayFirst(t *testing.T) {
	for spare, want := range map[float64]float64{0: 91, 4: 95, 9: 100, 20: 100} {
		timeline := motion.Timeline{Drawn: 100, Spare: spare}
		require.InDelta(t, want, timeline.OwnTick(nil, motion.PaceOfPeriod(10)), 1e-9, "with %v to spare", spare)
	}
}

func TestAChangeOfDelayNeitherTurnsBackNorNeedsASampleEarly(t *testing.T) {
	const changeAt = 360 // due at every period below
	for _, periods := range [][2]int64{{1, 2}, {4, 6}, {2, 12}, {12, 1}, {6, 4}} {
		before, after := movingKey(changeAt-periods[0], periods[0]), movingKey(changeAt, periods[1])
		delay := motion.Delay(nil).With(before, after)
		last := changeAt - 2 - float64(periods[0]-1)
		for now := changeAt - 1.75; now < changeAt+60; now += .25 {
			own := now - delay.At(now, after.Style.Pace)
			require.Greater(t, own, last, "%v at %v", periods, now)
			require.LessOrEqual(t, own-last, .25*1.25+1e-9, "%v at %v", periods, now)
			if own > changeAt {
				require.Less(t, float64(after.Style.Pace.Next(int64(own-1e-9))), now+1+1e-9, "%v at %v", periods, now)
			}
			last = own
		}
		require.InDelta(t, periods[1]-1, delay.At(changeAt+60, after.Style.Pace), 1e-9)
	}
}

func TestTheDelayOfAnEntityAtRestChangesAtOnce(t *testing.T) {
	rest := &motion.Key{Tick: 10, Style: motion.Style{Pace: motion.EveryTick}}
	start := movingKey(100, 10)
	require.InDelta(t, 9, motion.Delay(nil).With(rest, start).At(99, start.Style.Pace), 1e-9)
}

func TestAViewerFollowsOnlyTheChangesOfPaceThatItWasSent(t *testing.T) {
	slow, fast, slower := movingKey(60, 30), movingKey(90, 1), movingKey(100, 2)
	track := motion.Delay(nil).With(slow, fast).With(fast, slower)
	require.Equal(t, motion.Delay(nil).With(fast, slower), motion.Delay(nil).Following(track, 95))
	require.Equal(t, track, motion.Delay(nil).Following(track, 70))
	require.Nil(t, motion.Delay(nil).Following(track, 100))
}

func TestADelayThatGrowsAtRestLetsTheEntityArriveAndKeepsItThere(t *testing.T) {
	const restAt = 100
	rest := &motion.Key{Tick: restAt, Style: motion.Style{Pace: motion.PaceOfPeriod(2)}}
	for name, before := range map[string]motion.Delay{
		"steady":    nil,
		"shrinking": motion.Delay(nil).With(movingKey(84, 12), movingKey(96, 2)),
		"growing":   motion.Delay(nil).With(movingKey(99, 1), movingKey(restAt, 2)),
	} {
		after := before.With(rest, movingKey(120, 30))
		for now := 97.0; now < restAt+29; now += .125 {
			timeline := motion.Timeline{Drawn: now}
			want := min(timeline.OwnTick(before, rest.Style.Pace), restAt)
			require.InDelta(t, want, timeline.OwnTick(after, motion.PaceOfPeriod(30)), 1e-9, "%s, at %v", name, now)
		}
	}
}

func TestADelayIsKnownOnlyAsFarAsItsKeyframesHaveCome(t *testing.T) {
	slow, fast, slower := movingKey(60, 30), movingKey(90, 1), movingKey(100, 2)
	first := motion.Delay(nil).With(slow, fast)
	known, pace := first.With(fast, slower).AsOf(99, slower.Style.Pace)
	require.Equal(t, first, known)
	require.Equal(t, fast.Style.Pace, pace)
	known, pace = first.AsOf(89, fast.Style.Pace)
	require.InDelta(t, 29, known.At(95, pace), 1e-9)
}

package motion

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// fill logs some ticks, each with the number of keyframes that count gives.
func (l *Log) fill(ticks int, count func(tick int64) int) {
	for range ticks {
		l.Begin(l.tick + 1)
		for range count(l.tick) {
			l.Page(0).add(&logged{})
		}
	}
}

func TestALogGivesBackTheMemoryOfABusyTime(t *testing.T) {
	l := NewLog(30)
	l.fill(100, func(int64) int { return 5000 })
	l.fill(100, func(int64) int { return 20 })
	for _, pages := range l.ticks {
		require.LessOrEqual(t, cap(pages[0].keys), 60)
	}
}

func TestALogKeepsItsPagesWhileBusyAndQuietTicksAlternate(t *testing.T) {
	l := NewLog(30)
	everyFifteenth := func(tick int64) int {
		if tick%15 == 0 {
			return 1000
		}
		return 10
	}
	l.fill(1000, everyFifteenth)
	require.Zero(t, testing.AllocsPerRun(1, func() { l.fill(1000, everyFifteenth) }))
}

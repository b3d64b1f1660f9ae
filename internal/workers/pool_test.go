package workers

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachTaskRunsOnce(t *testing.T) {
	var pool Pool
	for _, workers := range []int{0, 1, 3, 200} {
		runs := make([]int, 100)
		pool.Run(workers, len(runs), func(_, task int) { runs[task]++ })
		for _, n := range runs {
			require.Equal(t, 1, n)
		}
	}
}

func TestAPanicInAnotherWorkerReachesTheCaller(t *testing.T) {
	var pool Pool
	func() {
		defer func() { require.Contains(t, recover(), "the game's bug") }()
		started := make(chan struct{})
		pool.Run(2, 2, func(worker, _ int) {
			if worker == 0 {
				<-started
				return
			}
			close(started)
			panic("the game's bug")
		})
	}()
	require.NotPanics(t, func() { pool.Run(2, 2, func(int, int) {}) })
}

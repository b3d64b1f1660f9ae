package simulation

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

const defaultSeeds = 30

func fromEnv(t *testing.T, name string, otherwise uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, name)
	return n
}

func TestGuarantees(t *testing.T) {
	first, count := fromEnv(t, "RECKON_SEED", 1), uint64(defaultSeeds)
	if os.Getenv("RECKON_SEED") != "" {
		count = 1
	} else if testing.Short() {
		first, count = crowdSeed, 1 // the one that has anything for the race detector
	}
	count = fromEnv(t, "RECKON_SEEDS", count)

	total := map[string]int{}
	t.Cleanup(func() {
		t.Log(total)
		if t.Failed() || count < defaultSeeds {
			return
		}
		for _, f := range features {
			require.Positive(t, total[string(f)], "no seed had %s", f)
		}
		for _, check := range []string{
			"positions sent", "positions snapped", "positions interpolated", "states sent", "states shown", "bulks",
			"exits: destroyed", "exits: out of scope", "events surfaced", "inputs", "timeouts",
			"datagrams under a budget", "choices under a short budget", "ticks with several workers",
		} {
			require.Positive(t, total[check], "no seed checked %s", check)
		}
	})
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSim(seed)
			if err := s.run(); err != nil {
				t.Fatalf("seed %d, %v\n%v\nreplay: RECKON_SEED=%d go test ./internal/simulation -run TestGuarantees", seed, err, &s.plan, seed)
			}
			for name, n := range s.tally {
				total[name] += n
			}
		})
	}
}

func TestASeedReplaysExactlyWithAnyNumberOfWorkers(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays a crowd twice")
	}
	a, b := newSim(crowdSeed), newSim(crowdSeed)
	b.workers = 1
	require.NoError(t, a.run())
	require.NoError(t, b.run())
	require.Equal(t, a.tally, b.tally)
}

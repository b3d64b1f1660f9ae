package simulation

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"

	"github.com/stretchr/testify/require"
)

func fromEnv(t *testing.T, name string, otherwise uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, name)
	return n
}

// play runs a script. The seed decides secrets and keys too, since they affect orders and sizes.
func play(t *testing.T, seed uint64, script func(*sim)) *sim {
	cryptotest.SetGlobalRandom(t, seed)
	s := newSim(seed)
	if err := s.run(func() { script(s) }); err != nil {
		t.Fatalf("seed %d, %v\n%s", seed, err, strings.Join(s.log, "\n"))
	}
	if os.Getenv("RECKON_SEED") != "" && os.Getenv("RECKON_SEEDS") == "" {
		t.Log("\n" + strings.Join(s.log, "\n"))
	}
	return s
}

func bySeed(s *sim) {
	if s.chaos {
		s.playChaos()
	} else {
		s.playOneFaultAtATime()
	}
}

func TestHostedGames(t *testing.T) {
	first, count := fromEnv(t, "RECKON_SEED", 1), uint64(8)
	if os.Getenv("RECKON_SEED") != "" {
		count = 1
	} else if testing.Short() {
		count = 2
	}
	total := newSim(0)
	for seed := range fromEnv(t, "RECKON_SEEDS", count) {
		t.Run(fmt.Sprint(first+seed), func(t *testing.T) {
			s := play(t, first+seed, bySeed)
			for name, n := range s.tally {
				total.tally[name] += n
			}
			for name, d := range s.slowest {
				total.slowest[name] = max(total.slowest[name], d)
			}
		})
	}
	t.Log(total.tally)
	t.Log("the longest gaps:", total.slowest)
}

func TestEachFaultKeepsItsPromise(t *testing.T) {
	for i, f := range faults {
		if testing.Short() && i > 2 {
			break
		}
		t.Run(f.name, func(t *testing.T) {
			s := play(t, uint64(2*i+1), func(s *sim) {
				s.fill(i%2 == 0)
				s.endure(f)
			})
			require.Positive(t, min(s.tally["events up"], s.tally["events down"], s.tally["messages"]))
		})
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays a seed twice")
	}
	first, again := play(t, 2, bySeed), play(t, 2, bySeed)
	require.Equal(t, first.log, again.log)
	require.Equal(t, first.tally, again.tally)
}

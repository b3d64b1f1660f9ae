package simulation

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const defaultSeeds = 40

// outcomes is what the default seeds must reach among them, beside every feature and trick,
// lest a check pass for want of a turn.
var outcomes = []string{
	"runs in which every feature happened", "y-up runs", "runs at 10 Hz", "runs at 30 Hz", "runs at 64 Hz", "ticks with several workers",
	"positions sent", "positions snapped", "positions interpolated", "positions on a vouched place", "samples vouched for",
	"positions interpolated by a delay of their own", "positions interpolated between two delays",
	"positions interpolated late", "positions interpolated after a gap", "smooth fields in step",
	"positions interpolated after a gap, at the default delay",
	"positions rewound", "positions rewound across a change of level or rate",
	"positions rewound that snap", "positions rewound that are extrapolated",
	"ticks under pressure", "ticks under pressure with no RateEstimator", "returns from the ladder", "levels dropped",
	"Snap types slowed", "tolerances at their MaxTolerance", "ticks of slowing in stages",
	"holds", "packets resent", "partial ticks", "keyframes that waited",
	"positions extrapolated", "positions predicted",
	"states sent", "states shown", "bulks", "collection changes sent", "owner changes sent", "frames of an older release",
	"exits: destroyed", "exits: out of scope", "returns to scope", "entities hidden at once", "events delivered", "inputs",
	"notes delivered", "events sent again", "events sent to a peer that is away", "events sent while redialling",
	"events whose entity never entered", "events about an entity that lived for no tick", "events before a kick",
	"structs left alone", "keepsakes shown", "children hidden", "enters just after a wipe",
	"timeouts", "automatic redials", "peers resumed", "peers moved",
	"calls answered", "calls refused", "calls with no reply", "calls to a hostile peer",
	"stand-ins: matched", "stand-ins: destroyed", "stand-ins: out of scope",
	"datagrams under a budget", "choices under a short budget",
	"peers dropped for a protocol error", "deaf peers timed out", "messages past a full queue",
	"ticks that took all they may of a peer", "ticks with a full queue of inputs",
}

func fromEnv(t *testing.T, name string, otherwise uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, name)
	return n
}

// play runs a seed in a bubble, where it can wait for a client's own goroutines and no real timer fires.
func play(t *testing.T, s *sim) (err error) {
	synctest.Test(t, func(*testing.T) { err = s.run() })
	return err
}

func TestGuarantees(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	first, count := fromEnv(t, "RECKON_SEED", 1), uint64(defaultSeeds)
	if os.Getenv("RECKON_SEED") != "" {
		count = 1
	} else if testing.Short() {
		first, count = crowdSeed, 1 // the one that has anything for the race detector
	}
	count = fromEnv(t, "RECKON_SEEDS", count)

	total := map[string]int{}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSim(seed)
			if err := play(t, s); err != nil {
				t.Fatalf("seed %d, %v\n%v\nreplay: RECKON_SEED=%d go test ./internal/test/simulation -run TestGuarantees", seed, err, &s.plan, seed)
			}
			for name, n := range s.tally {
				total[name] += n
			}
		})
	}
	if t.Log(total); t.Failed() || first != 1 || count < defaultSeeds {
		return
	}
	demandEach(t, total, features)
	demandEach(t, total, tricks)
	demandEach(t, total, outcomes)
}

func TestSeedsWithRareCases(t *testing.T) {
	if testing.Short() {
		t.Skip("these have nothing for the race detector")
	}
	for name, seed := range map[string]uint64{
		"a rewind while the client waits for an overtaken packet": 8327,
		"a rewind while nothing arrives":                          7487,
		"a tier chosen a tick after the viewer's centre moved":    9226,
		"a leave after ticks that the server withheld":            4608,
		"an owned entity's keyframe before a large update":        5376,
	} {
		assert.NoError(t, play(t, newSim(seed)), name)
	}
}

func demandEach[Name ~string](t *testing.T, total map[string]int, names []Name) {
	for _, name := range names {
		assert.Positive(t, total[string(name)], "no seed had %q", name)
	}
}

func TestASeedReplaysExactlyWithAnyNumberOfWorkers(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays a crowd twice")
	}
	for _, seed := range []uint64{4, crowdSeed} {
		a, b := newSim(seed), newSim(seed)
		b.workers = 1
		require.NoError(t, play(t, a))
		require.NoError(t, play(t, b))
		require.Equal(t, a.tally, b.tally)
		require.Equal(t, a.digest, b.digest, "the same state is sent")
	}
}

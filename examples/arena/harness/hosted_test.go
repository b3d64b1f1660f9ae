package harness

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
)

func TestAHostedMatchOutlivesItsHost(t *testing.T) {
	t.Parallel()
	out, err := built(t, "-hosted 3 -bots 6 -npcs 50 -kill-host 1500ms -duration 2s -json").Output()
	require.NoError(t, err)
	var r map[string]float64
	require.NoError(t, json.Unmarshal(out, &r))
	require.Positive(t, min(r["migrations"], r["gap_ms"], r["compared"]))
	require.LessOrEqual(t, r["undone_ms"], 1000.0)
	require.Zero(t, r["lost"]+r["duplicated"]+r["mismatches"])
}

func TestTheCheckOfAHostedMatchFindsWhatIsLostOrDuplicated(t *testing.T) {
	ann, bo := uuid.New(), uuid.New()
	h := &hostedMatch{match: new(match), ships: []firstShip{{ann.String(), 1}, {bo.String(), 2}}}
	first := &levelState{Pickups: map[netid.ID]game.Pickup{5: {}}, NPCs: map[netid.ID]game.NPC{6: {}}}
	last := &levelState{
		Ships: map[netid.ID]game.Ship{1: {}, 3: {}}, ShipOf: map[uuid.UUID][]netid.ID{ann: {1}, bo: {3}},
		NPCs: map[netid.ID]game.NPC{7: {}, 8: {}}, Boards: map[netid.ID]game.Scoreboard{9: {}},
	}
	require.EqualError(t, h.check(first, last), "2 entities were lost and 3 duplicated")
}

func TestMistakesWithHostedAreNamed(t *testing.T) {
	for line, complaint := range map[string]string{
		"-hosted 16": "from 1 to 15", "-kill-host 1s": "-hosted 2 or more", "-hosted 2 -kill-host 2s -duration 1s": "within -duration",
		"-hosted 2 -bots 65": "from 1 to 64", "-hosted 2 -nodes 2": "goes with none", "-hosted 2 -listen :1": "-listen",
	} {
		_, err := parseFlags(strings.Fields(line), io.Discard)
		require.ErrorContains(t, err, complaint)
	}
	_, err := parseFlags([]string{"-hosted", "2"}, io.Discard)
	require.NoError(t, err)
}

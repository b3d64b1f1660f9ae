package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

func measure(t *testing.T, line string) (f figures) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	require.NoError(t, run(append(strings.Fields(line), "-json"), &stdout, &stderr), line)
	require.Contains(t, stderr.String(), "synthetic")
	require.NoError(t, json.Unmarshal(stdout.Bytes(), &f))
	return f
}

func TestEveryWorkloadPassesItsChecks(t *testing.T) {
	const small = " -entities 200 -clients 6"
	for _, line := range []string{
		"quake", "quake -tolerance 0", "quake -drawn", "quake -drawn -loss 0.2", "view -entities 50 -ticks 20", "join" + small,
		"town -ticks 20 -loss 0.1 -latency-max 120ms" + small, "broadcast -ticks 20" + small, "huddle -ticks 20" + small,
		"churn -ticks 20 -spawns 10" + small, "wide -ticks 20" + small,
		"town -ticks 100 -with all" + small, "town -ticks 20 -with where,children" + small, "huddle -ticks 20 -budget 2000" + small,
	} {
		require.Positive(t, measure(t, line).get(keyBytes), line)
	}
	require.Zero(t, measure(t, "idle -ticks 20"+small).get(keyBytes))
}

func TestDigestFollowsTheBytesAndNotTheWorkers(t *testing.T) {
	const town = "town -entities 130 -clients 130 -ticks 5"
	one := measure(t, town)["digest"]
	require.Equal(t, one, measure(t, town+" -workers 2")["digest"])
	require.NotEqual(t, one, measure(t, town+" -tolerance 0.1")["digest"])
}

func TestRunFailsWhenAClientIsWrong(t *testing.T) {
	see := func(rule scope.Rule) func(*replica.Manager, game[unit]) {
		return func(m *replica.Manager, _ game[unit]) {
			for peer := range m.Peers() {
				peer.See(rule)
			}
		}
	}
	for want, sabotage := range map[string]func(*replica.Manager, game[unit]){
		"missing from the client": see(scope.Rule{}),
		"out of its scope":        see(scope.Everything()),
		"beyond the tolerance":    func(m *replica.Manager, g game[unit]) { g.kind.Tune(m, entity.Tolerance(0.06)) },
	} {
		o, _, err := parse(strings.Fields("town -entities 300 -clients 2 -ticks 10"), io.Discard)
		require.NoError(t, err)
		town, err := loadTown(o, true)
		require.NoError(t, err)
		g := town.game(o)
		honest := g.step
		g.step = func(m *replica.Manager, tick int) {
			honest(m, tick)
			if tick == 10 {
				sabotage(m, g)
			}
		}
		_, err = play(g, o)
		require.ErrorContains(t, err, want)
	}
}

func TestAuditCatchesLeftoversAndWrongFields(t *testing.T) {
	g := define[unit](0)
	world, err := replica.NewManager(g.schema, replica.Config{})
	require.NoError(t, err)
	id := g.kind.Spawn(world, &unit{HP: 1})
	a := newAuditor(g.kind, world, 0)
	require.NoError(t, a.check(1, snapshot[unit]{{id, unit{HP: 1}}}))
	require.ErrorContains(t, a.check(2, snapshot[unit]{{id, unit{HP: 2}}}), "wrong fields")
	require.ErrorContains(t, a.check(3, nil), "not on the server")
}

func TestScreenFindsFreezesAndJumpsButExcusesATeleport(t *testing.T) {
	s := screen{bound: 0.05, trails: map[netid.ID]*trail{}}
	see := func(drawn, truth float64) { s.see(1, 0, entity.Vec3{X: drawn}, entity.Vec3{X: truth}, 1) }
	see(0, 0)
	see(1, 1)
	s.skip(1)
	see(2, 50) // the teleport is drawn a frame late
	see(51, 51)
	require.Zero(t, s.maxJump)
	require.Zero(t, s.maxFreeze)

	see(51, 52)
	see(51, 53)
	see(54, 54)
	require.InDelta(t, 2, s.maxJump, 1e-9)
	require.InDelta(t, 2*frameMS, s.maxFreeze, 1e-9)
}

func TestBadCommandLinesNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"":                   "name a workload",
		"village":            `"village" is no workload`,
		"town idle":          "second workload",
		"town -loss 5":       "5% is 0.05",
		"quake -entities 10": "-entities has no meaning for quake",
		"sight -burst 3":     "give -loss too",
		"sight -budget 10":   "at least 1,000",
		"sight -max-id -1":   "drew no entity",
		"sight-plot":         "-out",
		"report -only sihgt": `no part "sihgt"`,
		"report":             "give -traces",
	} {
		require.ErrorContains(t, run(strings.Fields(line), io.Discard, io.Discard), want)
	}
}

func TestSpliceReplacesOnlyItsTable(t *testing.T) {
	page, err := splice("a\n<!-- x -->\nold\n<!-- /x -->\nb", "x", "new\n")
	require.NoError(t, err)
	require.Equal(t, "a\n<!-- x -->\n\nnew\n\n<!-- /x -->\nb", page)
	_, err = splice(page, "y", "")
	require.Error(t, err)
}

func TestFailedRunHasNoFigures(t *testing.T) {
	require.Equal(t, []string{"failed"}, figures(nil).cells(keyTime))
}

func TestRatiosAreOfNeighbouringRuns(t *testing.T) {
	theirs := []figures{{keyTime: 10.0, keyMB: 0.0}, {keyTime: 20.0, keyMB: 0.0}, {keyTime: 40.0, keyMB: 0.0}}
	ours := []figures{{keyTime: 5.0, keyMB: 0.0}, {keyTime: 15.0, keyMB: 0.0}, {keyTime: 10.0, keyMB: 0.0}}
	require.Equal(t, table{
		{"Figure", "old", "This one", "Ratio", "Least", "Most"},
		{keyTime, "20", "10", "0.5", "0.25", "0.75"},
		{keyMB, "0", "0", "1", "1", "1"},
	}, ratioTable("old", theirs, ours))
}

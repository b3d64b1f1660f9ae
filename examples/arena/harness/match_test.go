package harness

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/transport"
)

func TestBotsPlayAndConvergeUnderLoss(t *testing.T) {
	for _, loss := range []string{"0.05", "0.3"} {
		t.Run(loss, func(t *testing.T) {
			_, r := played(t, "-bots 8 -npcs 400 -blind 0.25 -latency 50ms -jitter 10ms -duration 5s -loss "+loss)
			require.Equal(t, 8, r.Clients)
			require.InDelta(t, 30, r.TicksPerSecond, 0.01)
			require.Greater(t, r.Compared, 8*100)
			require.Less(t, r.Compared, 8*300, "each sees only a part of the map")
			require.Zero(t, r.Mismatches)
			require.Positive(t, r.board.Points[0])
			require.Positive(t, r.board.Points[1])
			require.Greater(t, r.ErrorP99, 0.05)
			require.Less(t, r.ErrorP99, 1.0)
			require.Greater(t, r.MaxStaleness, 50.0, "no news beats the latency")
		})
	}
}

func TestBudgetHoldsAndStillConverges(t *testing.T) {
	const line = "-bots 4 -npcs 400 -latency 50ms -loss 0.05 -duration 4s"
	_, free := played(t, line)
	_, capped := played(t, line+" -budget 1200")
	require.Greater(t, free.DownBytes, 1200.0)
	require.Less(t, capped.DownBytes, 1200.0)
	require.Greater(t, capped.ErrorP99, free.ErrorP99)
	require.Zero(t, capped.Mismatches)
}

func TestLowerRateSavesBytesAndCostsFreshness(t *testing.T) {
	const line = "-bots 2 -npcs 200 -duration 4s"
	_, fast := played(t, line)
	_, slow := played(t, line+" -rate npc=0.5")
	require.Less(t, slow.DownBytes, fast.DownBytes)
	require.Greater(t, slow.ErrorP99, 2*fast.ErrorP99)
	require.Greater(t, slow.MaxStaleness, fast.MaxStaleness)
}

func TestBotsThatCannotJoinFailTheRun(t *testing.T) {
	r, err := simulate(t, "-bots 2 -npcs 0 -latency 10s -duration 1s").play(t.Context())
	require.ErrorContains(t, err, "2 of 2 bots could not join")
	require.Zero(t, r.Clients)
}

// Entities that stop just after a loss are the hard case, and freezing makes many of them.
func TestShortLossyMatchesConverge(t *testing.T) {
	for _, flags := range []string{"-loss 0.05 -seed 231", "-loss 0.25 -seed 58"} {
		_, r := played(t, "-bots 5 -npcs 50 -latency 10ms -jitter 2ms -duration 500ms "+flags)
		require.Zero(t, r.Mismatches)
	}
}

func TestTheReportShowsWhatEachTuningSavedAndCost(t *testing.T) {
	const line = "-bots 3 -npcs 300 -duration 4s"
	_, free := played(t, line)
	usual := free.Types["npc"]
	require.Zero(t, free.Max)
	require.Len(t, free.ByClient, 3)
	require.Equal(t, typeReport{Level: "tier 1", Rate: 10, Tolerance: 0.2}, typeReport{Level: usual.Level, Rate: math.Round(usual.Rate), Tolerance: usual.Tolerance})
	require.InDelta(t, 0.7, usual.Coarser, 0.15, "about three quarters of the view is beyond gun range")
	require.InDelta(t, usual.InView*(10*usual.Coarser+30*(1-usual.Coarser)), usual.Allowed, 5)
	require.Less(t, usual.Updates, usual.Allowed/2, "dead reckoning has already saved most of them")
	require.Greater(t, usual.Bytes, usual.Updates)
	require.Less(t, usual.Bytes+free.Types["ship"].Bytes, free.DownBytes)
	require.Nil(t, free.Types["pickup"].ErrorP99)

	_, r := played(t, line+" -rate npc=1")
	slow := r.Types["npc"]
	require.InDelta(t, 1, slow.Rate, 0.01)
	require.Less(t, slow.Updates, usual.Updates/2)
	require.Greater(t, *slow.ErrorP99, 3.0, "a drone is drawn a second late, at up to 5 m/s")
	require.Less(t, *slow.PathErrorP99, *slow.ErrorP99/3, "but close to the way that it took")

	_, r = played(t, line+" -budget 1100")
	capped := r.Types["npc"]
	require.Positive(t, r.Mean)
	require.Contains(t, capped.Level, "step")
	require.Greater(t, capped.Tolerance, usual.Tolerance)
	require.Less(t, capped.Bytes, usual.Bytes)
	require.Greater(t, *capped.PathErrorP99, *usual.PathErrorP99)

	var text strings.Builder
	require.NoError(t, r.write(&text, false))
	require.Regexp(t, `pressure \d(?s:.*)\nnpc +\d+ +\d+ +[\d.]+ of \d+ +step \d+: `, text.String())
}

// This is the crowd of -bots 300 -budget 2000 on a smaller map: each bot has about as many ships in view.
func TestACrowdOnASmallBudgetIsDrawnWithinThreeMetres(t *testing.T) {
	if testing.Short() {
		t.Skip("plays a crowd for many seconds")
	}
	_, r := played(t, "-bots 50 -npcs 170 -budget 2000 -duration 8s")
	require.Less(t, r.DownBytes, 2000.0)
	require.Less(t, r.ErrorP99, 3.0)
	require.Zero(t, r.Mismatches)
	for _, name := range []string{"ship", "npc"} {
		require.Less(t, r.Types[name].Waiting, 0.25, "the error is not bought by leaving %ss out", name)
	}
}

func TestABotThatIsKickedOrBannedLeavesAndFailsNothing(t *testing.T) {
	bans := new(transport.Bans)
	m := simulateWithBans(t, "-bots 4 -npcs 50 -duration 3s", bans)
	var lines []string
	m.status = func(r report) {
		lines = append(lines, r.String())
		if peers := slices.Collect(m.server.Manager.Peers()); len(lines) == 1 {
			peers[0].Kick("by an operator")
			require.NoError(t, bans.Add(peers[1].Addr().String(), time.Time{}, "by an operator"))
		}
	}
	r, err := m.play(t.Context())
	require.NoError(t, err)
	require.Equal(t, 2, m.bots.Count((*bot.Bot).Removed))
	require.Positive(t, r.Compared)
	require.Regexp(t, "^4 clients", lines[0])
	require.Regexp(t, "^2 clients", lines[1], "the status line counts those who are there")
	require.Equal(t, 4, r.Clients, "and the report those who joined")
}

func TestAnInterruptEndsTheMatchAtOnceUnlessAProgramReadsTheReport(t *testing.T) {
	for flags, checks := range map[string]bool{"": false, "-json": true} {
		m := simulate(t, "-bots 2 -npcs 20 "+flags)
		ctx, interrupt := context.WithCancel(t.Context())
		var interrupted time.Time
		m.status = func(report) { interrupt(); interrupted = m.now() }
		r, err := m.play(ctx)
		require.NoError(t, err)
		require.Equal(t, checks, r.Checks != nil)
		require.Equal(t, checks, m.now().Sub(interrupted) > 100*time.Millisecond)
	}
}

package traverse

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// expectedPath is what the theory of NATs predicts. A symmetric NAT uses a port that the other end
// cannot know, so that end must let in a port to which it has not sent.
func expectedPath(a, b nat) Path {
	if max(a, b) == blocked || max(a, b) == symmetric && min(a, b) >= portRestricted {
		return Relayed
	}
	return Direct
}

// TestEachPairOfNATsConnects logs the table of docs/relay.md.
func TestEachPairOfNATsConnects(t *testing.T) {
	var results [natKinds][natKinds]string
	var slowest time.Duration
	for a := range natKinds {
		for b := range natKinds {
			if testing.Short() && a+b != natKinds-1 {
				continue
			}
			t.Run(fmt.Sprintf("%v to %v", a, b), func(t *testing.T) {
				onInternet(t, []nat{a, b}, func(t *testing.T, w *internet) {
					start := time.Now()
					x, y := w.pair()
					require.NoError(t, x.Wait(t.Context(), 2))
					require.NoError(t, y.Wait(t.Context(), 1))
					slowest = max(slowest, time.Since(start))
					want := expectedPath(a, b)
					awaitPath(t, 5*time.Second, x, y, want)
					results[a][b] = fmt.Sprintf("%v, %.1f s", pathOf(x, y), time.Since(start).Seconds())

					link := connect(t, x, y)
					link.carry(t, 20_000)
					time.Sleep(40 * time.Second) // longer than a NAT remembers
					link.carry(t, 100)
					require.Equal(t, [2]Path{want, want}, [2]Path{pathOf(x, y), pathOf(y, x)})
				})
			})
		}
	}
	var head, rows string
	for kind := range natKinds {
		head += fmt.Sprintf(" %v |", kind)
		rows += fmt.Sprintf("| %v | %s |\n", kind, strings.Join(results[kind][:], " | "))
	}
	t.Logf("Every pair had a path within %v.\n| NAT |%s\n|---|%s\n%s", slowest, head, strings.Repeat("---|", int(natKinds)), rows)
}

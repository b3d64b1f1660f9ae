package traverse

import (
	"fmt"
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

func TestEachPairOfNATsConnects(t *testing.T) {
	for a := range natKinds {
		for b := range natKinds {
			t.Run(fmt.Sprintf("%v to %v", a, b), func(t *testing.T) {
				onInternet(t, []nat{a, b}, func(t *testing.T, w *internet) {
					start := time.Now()
					x, y := w.pair()
					require.NoError(t, x.Wait(t.Context(), 2))
					require.NoError(t, y.Wait(t.Context(), 1))
					first := time.Since(start)
					want := expectedPath(a, b)
					awaitPath(t, 5*time.Second, x, y, want)
					t.Logf("connected in %v, %v in %v", first, want, time.Since(start))

					link := connect(t, x, y)
					link.carry(t, 20_000)
					time.Sleep(40 * time.Second) // longer than a NAT remembers
					link.carry(t, 100)
					require.Equal(t, [2]Path{want, want}, [2]Path{pathOf(x, y), pathOf(y, x)})
				})
			})
		}
	}
}

package replica_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
)

func TestALoopOffTheTickRateIsLoggedOnce(t *testing.T) {
	for hz, warnings := range map[time.Duration]int{60: 1, 20: 1, 30: 0, 32: 0} {
		var log strings.Builder
		m := must(replica.NewManager(game, replica.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		for tick := range 40 * hz {
			now := time.Unix(1, 0).Add(tick * time.Second / hz)
			m.Receive(now)
			m.Send(now)
		}
		require.Equal(t, warnings, strings.Count(log.String(), fmt.Sprintf("measured=%d configured=30", hz)), log.String())
		require.Equal(t, warnings, strings.Count(log.String(), "\n"))
	}
}

package bus_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/bus"
)

func TestSettleWaitsForAResponderAndThenNamesTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := []error{nats.ErrNoResponders, nats.ErrNoResponders, nil}
		require.NoError(t, bus.Settle(t.Context(), func(context.Context) (err error) {
			err, answers = answers[0], answers[1:]
			return err
		}))
		require.Empty(t, answers)

		err := bus.Settle(t.Context(), func(context.Context) error { return nats.ErrNoResponders })
		require.ErrorContains(t, err, "JetStream is enabled")
	})
}

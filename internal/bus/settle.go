package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	settleTimeout = 30 * time.Second // an election takes up to 9 s, and may have to be repeated
	settleAttempt = 3 * time.Second
	settlePause   = 100 * time.Millisecond
	// maxSilences is how often a request may find no responder, as it can while NATS loads an account at
	// its first connection.
	maxSilences = 20
)

// transient are JetStream's codes for failures that end by themselves.
var transient = []jetstream.ErrorCode{
	10005, // too few servers are online
	10008, // there is no leader
	10118, // the stream's servers are offline
	10164, // another write to the subject is under way
	jetstream.JSErrCodeStreamNameInUse,
	jetstream.JSErrCodeStreamWrongLastSequence,
}

// Settle calls setUp until it has an answer that will stand. A replicated NATS drops or refuses
// requests while it elects a leader, and any replica, however far behind, may answer for a key.
func Settle(ctx context.Context, setUp func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for silences := 0; ; {
		attempt, cancel := context.WithTimeout(ctx, settleAttempt)
		err := setUp(attempt)
		cancel()
		if errors.Is(err, nats.ErrNoResponders) {
			silences++
			if silences > maxSilences {
				return fmt.Errorf("%w: check that JetStream is enabled on this NATS, and for the account", err)
			}
		} else if !isTransient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(settlePause):
		}
	}
}

func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return slices.Contains(transient, refusal.ErrorCode)
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrNoStreamResponse)
}

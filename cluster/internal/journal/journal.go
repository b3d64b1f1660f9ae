// Package journal is all that a cluster stores: one JetStream stream, which keeps the latest
// message of each subject.
//
//	ids                        the last block of network IDs given out
//	server.N                   a server's lease
//	room.R.state               a room's owner and checkpoint
//	room.R.move.TO.N           something that left room R for room TO
//	part.R.checkpoint.ID.N     a piece of a checkpoint
//	part.R.TO.ID.N             a piece of a move that is too large for one message
//
// All under room.R is one chain: a write names the sequence number of the one before it, and NATS
// refuses it if that is no longer the last. A claim is such a write, so it fences the last owner.
package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reckon/reckon/internal/bus"
)

const (
	attemptTimeout = 2 * time.Second
	retryPause     = 50 * time.Millisecond
	writeHeader    = "Reckon-Write" // lets a writer recognise a write whose answer was lost
)

// ErrConflict says that someone else wrote first, or that NATS has lost the write before.
var ErrConflict = errors.New("another server wrote first")

// Journal is safe for concurrent use.
type Journal struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	name     string
	prefix   string
	partSize int
}

// Open finds or makes the stream of the named cluster.
func Open(ctx context.Context, b *bus.Bus, cluster string, replicas int) (*Journal, error) {
	var major, minor int
	version := b.Conn.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major == 2 && minor < 11 {
		return nil, fmt.Errorf("NATS has version %q, and fencing needs 2.11 or later", version)
	}
	j := &Journal{
		js: b.JS, name: "reckon" + bus.Escape(cluster), prefix: Root(cluster) + "journal.",
		partSize: int(min(b.Conn.MaxPayload()/2, 256<<10)),
	}
	err := bus.Settle(ctx, func(ctx context.Context) (err error) {
		if j.stream, err = b.JS.Stream(ctx, j.name); errors.Is(err, jetstream.ErrStreamNotFound) {
			// Without AllowDirect only the leader answers a read, so a replica that lags cannot.
			j.stream, err = b.JS.CreateStream(ctx, jetstream.StreamConfig{
				Name: j.name, Description: "Reckon cluster " + cluster, Subjects: []string{j.prefix + ">"},
				MaxMsgsPerSubject: 1, Replicas: replicas, Discard: jetstream.DiscardNew,
			})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("JetStream stream %s: %w", j.name, err)
	}
	return j, nil
}

// Root returns what all of a cluster's subjects start with.
func Root(cluster string) string { return "reckon." + bus.Escape(cluster) + "." }

// entry is a stored message. Its seq is zero if there is none.
type entry struct {
	seq   uint64
	data  []byte
	write string
}

func entryOf(message *jetstream.RawStreamMsg, err error) (entry, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return entry{}, nil
	} else if err != nil {
		return entry{}, plain(err)
	}
	return entry{message.Sequence, message.Data, message.Header.Get(writeHeader)}, nil
}

func (j *Journal) last(ctx context.Context, filter string) (entry, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return entryOf(j.stream.GetLastMsgForSubject(ctx, j.prefix+filter))
}

func (j *Journal) next(ctx context.Context, filter string, after uint64) (entry, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return entryOf(j.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(j.prefix+filter)))
}

// scan yields the records that match a filter, in the order written, and stops at an error.
func scan[T any, P record[T]](ctx context.Context, j *Journal, filter string, after uint64) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			e, err := j.next(ctx, filter, after)
			if err == nil && e.seq == 0 {
				return
			}
			value, err := read[T, P](e, err)
			if after = e.seq; !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// swap writes once, and only if the last message that matches guard is number expected. It tries
// until it knows the outcome or ctx ends. A refusal alone proves nothing: a replicated stream also
// refuses while another write under the same guard, spelt the same, is being agreed on.
func (j *Journal) swap(ctx context.Context, subject, guard string, expected uint64, value any) (seq uint64, err error) {
	data, err := Encode(value)
	if err != nil {
		return 0, err
	}
	write := rand.Text()
	err = Retry(ctx, func() error {
		message := &nats.Msg{Subject: j.prefix + subject, Data: data, Header: nats.Header{writeHeader: {write}}}
		var refusal error
		if seq, refusal = j.publish(ctx, message, jetstream.WithExpectLastSequenceForSubject(expected, j.prefix+guard)); refusal == nil {
			return nil
		}
		switch last, err := j.last(ctx, guard); {
		case err != nil:
			return err
		case last.write == write:
			seq = last.seq
			return nil
		case last.seq != expected:
			return Final(ErrConflict)
		}
		return refusal
	})
	return seq, err
}

func (j *Journal) publish(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	ack, err := j.js.PublishMsg(ctx, message, append(options, jetstream.WithRetryAttempts(0))...)
	if err != nil {
		return 0, plain(err)
	}
	return ack.Sequence, nil
}

// plain rewords what a connection with no buffer says while it is down.
func plain(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return nats.ErrDisconnected
	}
	return err
}

// purge deletes the messages that match a filter, up to and including number last.
func (j *Journal) purge(ctx context.Context, filter string, last uint64) error {
	if last == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return j.stream.Purge(ctx, jetstream.WithPurgeSubject(j.prefix+filter), jetstream.WithPurgeSequence(last+1))
}

// subjects returns the tokens of each stored subject that matches a filter.
func (j *Journal) subjects(ctx context.Context, filter string) (all [][]string, err error) {
	stream, err := j.js.Stream(ctx, j.name) // Info changes the handle, which others are reading
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(j.prefix+filter))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		all = append(all, strings.Split(strings.TrimPrefix(subject, j.prefix), "."))
	}
	return all, nil
}

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final marks an error that trying again will not mend.
func Final(err error) error { return final{err} }

// IsFinal reports whether err wraps one that Final marked.
func IsFinal(err error) bool { return errors.As(err, new(final)) }

// Retry calls f until it succeeds, its error is final, or ctx ends. It returns f's last error.
func Retry(ctx context.Context, f func() error) error {
	for pause := retryPause / 8; ; pause = min(2*pause, 4*retryPause) {
		err := f()
		if err == nil || IsFinal(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

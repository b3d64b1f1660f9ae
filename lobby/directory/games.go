package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/internal/transport/rendezvous"
)

const (
	// These names are part of the stored format.
	gamesStream   = "reckon_lobby_games"
	gameSubjects  = "reckon.lobby.game."
	noticeSubject = "reckon.lobby.notice"

	maxGames = 100_000
	// errWriteUnderWay is a replicated stream's code for a conflict with a write that it has yet to apply.
	errWriteUnderWay jetstream.ErrorCode = 10164
)

// gameStore is the rendezvous.Store in NATS. It is a stream with one message for each game, and not a
// key-value bucket, since any replica of a bucket may answer a read, however far behind it is.
type gameStore struct {
	bus       *bus.Bus
	replicas  int
	limit     uint64
	quota     *gameQuota
	mailboxes rendezvous.Mailboxes
	stream    atomic.Pointer[jetstream.Stream] // nil until it is first needed, and after a failure
	warnings  rate.Sometimes
}

func openGameStore(b *bus.Bus, replicas int) (*gameStore, error) {
	s := &gameStore{bus: b, replicas: replicas, limit: maxGames, quota: newGameQuota(), warnings: rate.Sometimes{Interval: time.Minute}}
	_, err := b.Conn.Subscribe(noticeSubject, func(m *nats.Msg) {
		var notice rendezvous.Notice
		if json.Unmarshal(m.Data, &notice) != nil {
			return
		}
		if len(notice.Signals) == 0 {
			s.quota.renew(time.Now(), notice.Game)
		}
		s.mailboxes.Deliver(time.Now(), notice)
	})
	return s, err
}

func (s *gameStore) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: gamesStream, Subjects: []string{gameSubjects + "*"}, MaxMsgsPerSubject: 1, MaxAge: rendezvous.RecordLife, Replicas: s.replicas,
	}
}

func (s *gameStore) open(ctx context.Context) (jetstream.Stream, error) {
	if stream := s.stream.Load(); stream != nil {
		return *stream, nil
	}
	stream, err := s.bus.JS.CreateOrUpdateStream(ctx, s.config())
	if err == nil {
		s.stream.Store(&stream)
	}
	return stream, err
}

// describe returns the stream's present state. It asks by a handle of its own, since one is not safe for that.
func (s *gameStore) describe(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := s.bus.JS.Stream(ctx, gamesStream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// Load implements rendezvous.Store.
func (s *gameStore) Load(ctx context.Context, code string) (rendezvous.Stored, error) {
	stored, err := s.load(ctx, code)
	if err != nil && !errors.Is(err, context.Canceled) {
		s.stream.Store(nil) // NATS may come back without it.
		s.warnings.Do(func() { slog.Warn("directory: cannot read the records of hosted games", "error", err) })
	}
	return stored, err
}

func (s *gameStore) load(ctx context.Context, code string) (rendezvous.Stored, error) {
	stream, err := s.open(ctx)
	if err != nil {
		return rendezvous.Stored{}, err
	}
	message, err := stream.GetLastMsgForSubject(ctx, gameSubjects+code)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		info, err := s.describe(ctx)
		if err != nil {
			return rendezvous.Stored{}, err
		}
		return rendezvous.Stored{Store: fmt.Sprint(info.Created.UnixNano())}, nil
	} else if err != nil {
		return rendezvous.Stored{}, err
	}
	game, err := parseGame(message.Data)
	return rendezvous.Stored{Game: game, Sequence: message.Sequence}, err
}

// Save implements rendezvous.Store.
func (s *gameStore) Save(ctx context.Context, code string, old rendezvous.Stored, next *rendezvous.Game) error {
	if old.Game == nil {
		info, err := s.describe(ctx)
		if err != nil {
			return err
		} else if info.State.Msgs >= s.limit {
			return fmt.Errorf("%w, at %d games", rendezvous.ErrStoreFull, s.limit)
		}
		// The game stays counted if the write fails, since it may have been stored all the same.
		creator, _ := ctx.Value(callerKey{}).(netip.Prefix)
		if err := s.quota.add(time.Now(), next.ID, creator); err != nil {
			return err
		}
	}
	value, err := json.Marshal(gameRecord{Format: format, Game: *next})
	if err != nil {
		return err
	}
	_, err = s.bus.JS.Publish(ctx, gameSubjects+code, value, jetstream.WithExpectLastSequencePerSubject(old.Sequence))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		if refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == errWriteUnderWay {
			return rendezvous.ErrConflict
		}
	}
	return err
}

// Announce implements rendezvous.Store.
func (s *gameStore) Announce(notice rendezvous.Notice) {
	data, _ := json.Marshal(notice)             // numbers and bytes always encode
	_ = s.bus.Conn.Publish(noticeSubject, data) // A poll ends by itself, and a signal is repeated.
}

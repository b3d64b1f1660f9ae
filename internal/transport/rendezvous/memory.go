package rendezvous

import (
	"context"
	"sync"
	"time"
)

// NewSingleGame returns a Service that takes one game, and keeps it in memory. A host on a LAN is its own
// directory with it.
func NewSingleGame() *Service {
	store := new(singleGame)
	return &Service{Store: store, Mailboxes: &store.mailboxes}
}

type singleGame struct {
	mailboxes Mailboxes

	mu   sync.Mutex
	code string
	game *Game
}

func (s *singleGame) Load(_ context.Context, code string) (Stored, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if code != s.code {
		return Stored{}, nil
	}
	return Stored{Game: s.game}, nil
}

func (s *singleGame) Save(_ context.Context, code string, old Stored, next *Game) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.game != nil && code != s.code:
		return ErrStoreFull
	case s.game != old.Game:
		return ErrConflict
	}
	s.code, s.game = code, next
	return nil
}

func (s *singleGame) Announce(n Notice) { s.mailboxes.Deliver(time.Now(), n) }

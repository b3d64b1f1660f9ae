package rendezvous

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// Errors of a Store's Save.
var (
	ErrConflict     = errors.New("the record has changed")
	ErrStoreFull    = errors.New("the directory is full")
	ErrTooManyGames = errors.New("this address has too many games")
)

// Store keeps the records of games. It must be safe for concurrent use.
type Store interface {
	// Load returns the record under a code, or nil.
	Load(ctx context.Context, code string) (Stored, error)
	// Save replaces what Load returned, or fails with ErrConflict if that is no longer there.
	Save(ctx context.Context, code string, old Stored, next *Game) error
	// Announce has a notice delivered to the Mailboxes of every Service of this store. It may be lost.
	Announce(Notice)
}

// Stored is what a Store has under a code.
type Stored struct {
	Game     *Game
	Sequence uint64 // the store's own
	Store    string // as for Apply; needed only if Game is nil
}

// Service answers members over HTTP.
type Service struct {
	Store     Store
	Mailboxes *Mailboxes
	// Admit, unless nil, may refuse a request. For one that adds a member, it may return an identity.
	Admit func(*http.Request, *Request) (identity string, refusal Reply)
	// Servers, unless nil, returns the STUN and TURN servers for a member that reaches the directory at a host.
	Servers func(host string, game Key, member uint32) []Server
}

var statuses = map[Refusal]int{
	"": http.StatusOK, Invalid: http.StatusBadRequest, NoGame: http.StatusGone, NotMember: http.StatusForbidden,
	Full: http.StatusInsufficientStorage, Mismatch: http.StatusConflict, Denied: http.StatusUnauthorized,
	Locked: http.StatusLocked, Banned: http.StatusForbidden,
	Busy: http.StatusTooManyRequests, Unavailable: http.StatusServiceUnavailable,
}

// ServeHTTP answers one POST to Path.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, MaxBody)
	reply := s.answer(r)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(statuses[reply.Refusal])
	_ = json.NewEncoder(w).Encode(reply) // fails only if the caller has gone
}

func (s *Service) answer(r *http.Request) (reply Reply) {
	request, err := readRequest(r.Body)
	if err != nil {
		return Refuse(Invalid, err.Error())
	}
	request.Member.Identity = ""
	if s.Admit != nil {
		request.Member.Identity, reply = s.Admit(r, &request)
		if reply.Refusal != "" {
			return reply
		}
	}
	if request.Op == Poll {
		reply = s.poll(r.Context(), request)
	} else {
		reply = s.apply(r.Context(), request)
	}
	switch {
	case reply.Refusal != "" || reply.Game.Ended || request.Op == Leave:
	case request.Op == Send:
		signals := slices.DeleteFunc(request.Signals, func(s Signal) bool { return reply.Game.Member(s.Member) == nil })
		if len(signals) > 0 {
			s.Store.Announce(Notice{Game: request.Game, From: reply.Self, Signals: signals})
		}
		return Reply{}
	case s.Servers != nil:
		reply.Servers = s.Servers(cmp.Or(request.Host, r.Host), reply.Game.ID, reply.Self)
	}
	return reply
}

func readRequest(body io.Reader) (request Request, err error) {
	const maxHost = 260
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &request)
	}
	if err != nil {
		return request, fmt.Errorf("the body: %w", err)
	}
	if len(request.Signals) > MaxMembers || slices.ContainsFunc(request.Signals, func(s Signal) bool { return len(s.Data) > MaxSignal }) {
		return request, fmt.Errorf("a request has at most %d signals, of %d bytes each", MaxMembers, MaxSignal)
	}
	if len(request.Remove) > MaxMembers || len(request.Ban) > MaxBanned || len(request.Host) > maxHost {
		return request, fmt.Errorf("a request removes at most %d members, bans %d, and names a host of %d bytes", MaxMembers, MaxBanned, maxHost)
	}
	return request, request.Lineup.Check()
}

// apply runs Apply against the store, again if another request wrote first.
func (s *Service) apply(ctx context.Context, request Request) Reply {
	const storeTimeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	code, err := request.Key()
	if err != nil {
		return Refuse(Invalid, err.Error())
	}
	for err = ErrConflict; errors.Is(err, ErrConflict) && ctx.Err() == nil; {
		var old Stored
		old, err = s.Store.Load(ctx, code)
		if err != nil {
			break
		}
		next, reply := Apply(time.Now(), old.Store, old.Game, request)
		if next == nil {
			return reply
		}
		err = s.Store.Save(ctx, code, old, next)
		if err == nil {
			s.Store.Announce(Notice{Game: next.ID})
			return reply
		}
	}
	if errors.Is(err, ErrTooManyGames) {
		return Refuse(Busy, err.Error())
	}
	if errors.Is(err, ErrStoreFull) {
		return Refuse(Unavailable, err.Error())
	}
	return Refuse(Unavailable, "the directory cannot reach its records")
}

// poll answers once there is news for the member, PollWait has passed, or the member polls again.
func (s *Service) poll(ctx context.Context, request Request) (reply Reply) {
	timeout := time.NewTimer(PollWait)
	defer timeout.Stop()
	w := s.Mailboxes.watch(request.Game, request.Token)
	defer s.Mailboxes.unwatch(w)
	for changed := true; ; changed = w.changed.Swap(false) {
		if changed {
			reply = s.apply(ctx, request)
		}
		if reply.Refusal != "" {
			return reply
		}
		reply.Signals = s.Mailboxes.take(w, reply.Game, reply.Self)
		if reply.Game.Revision != request.Revision || reply.Signals != nil {
			return reply
		}
		select {
		case <-w.news:
			continue
		case <-w.replaced:
		case <-timeout.C:
		case <-ctx.Done():
		}
		return reply
	}
}

package session

import "github.com/reckon/reckon/internal/workers/prefetch"

// The tests for nil spare the compiler its own, which would read the session and so wait for it.

// PrefetchToSend prefetches what a room uses of the session at the end of each tick.
func (s *Session) PrefetchToSend() {
	if s != nil {
		prefetch.Range(&s.Stream, &s.Budget)
	}
}

// PrefetchToReceive prefetches what it uses at the start.
func (s *Session) PrefetchToReceive() {
	if s != nil {
		prefetch.Range(&s.Backlog, &s.welcomed)
	}
}

package session

import "github.com/reckon/reckon/internal/workers/prefetch"

// cipherSize is about that of an AES-GCM key schedule with its tables.
const cipherSize = 768

var busySize = prefetch.SizeBefore[Session]("outbox") + prefetch.SizeBefore[sendBuffer]("levels")

// PrefetchFields prefetches the fields that a tick uses. It reads none, so it needs no lock.
func (s *Session) PrefetchFields() { prefetch.Bytes(s, busySize) }

// PrefetchToHandle prefetches what Handle reaches through those fields.
func (s *Session) PrefetchToHandle() {
	prefetch.Bytes(s.opener.current, cipherSize)
	s.prefetchHistory()
	prefetch.Tail(s.events.filling.entries, 2)
	prefetch.Tail(s.events.filling.data, 64)
}

// PrefetchToTick prefetches what Receive and SendState reach through them.
func (s *Session) PrefetchToTick() {
	prefetch.Bytes(s.sealer.key, cipherSize)
	s.prefetchHistory()
	prefetch.Slice(s.events.filling.entries)
	prefetch.Slice(s.events.filling.data)
}

func (s *Session) prefetchHistory() {
	if n := s.history.Len(); n > 0 {
		prefetch.Line(s.history.At(0))
		prefetch.Line(s.history.At(n - 1))
	}
}

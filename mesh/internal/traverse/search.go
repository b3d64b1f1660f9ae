package traverse

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// answerLimit is how long an attempt waits for the member's half, before NATs forget its addresses.
	answerLimit = 20 * time.Second
	checkLimit  = 8 * time.Second

	// After a direct route has been silent for searchAfter, another is sought. The old one is kept until
	// abandonAfter, since it may come back at a time when signals do not get through.
	searchAfter  = 3 * time.Second
	abandonAfter = 10 * time.Minute

	// The pause between attempts grows only while the relay carries the data.
	firstPause = 2 * time.Second
	lastPause  = 5 * time.Minute

	// A member can make this one start an attempt this often, after the first few.
	attemptInterval = 10 * time.Second
	attemptBurst    = 3
)

// search makes attempts at a direct route to one member, for as long as none works. The member with the
// lower ID starts each attempt, and the other follows. It belongs to the peer's goroutine.
type search struct {
	peer     *peer
	controls bool
	trying   *attempt // nil between attempts
	found    *attempt // the last that succeeded
	offer    offer    // of the newest attempt

	lastEnd  time.Time
	pause    time.Duration
	attempts *rate.Limiter
}

func newSearch(p *peer) search {
	return search{peer: p, controls: p.node.config.Self < p.id, attempts: rate.NewLimiter(rate.Every(attemptInterval), attemptBurst)}
}

// step takes the member's newest offer, and returns this end's.
func (s *search) step(now time.Time, remote offer, loopback bool, path Path) offer {
	if s.found != nil && s.found.route.heard.age(now) > abandonAfter {
		s.found.close()
		s.found = nil
	}
	if id := s.next(now, remote, path); id != 0 && s.attempts.AllowN(now, 1) {
		s.trying.close()
		// It fails if the network's interfaces cannot be listed, and is then tried again.
		s.trying, _ = startAttempt(s.peer, id, loopback)
	}
	a := s.trying
	if a == nil {
		return s.offer
	}
	a.accept(now, remote, s.controls)
	s.offer = a.offer()
	switch {
	case a.connected.Load():
		a.route.heard.set(now)
		s.found.close()
		s.found, s.trying, s.pause = a, nil, 0
	case a.hasExpired(now):
		a.close()
		s.trying, s.lastEnd, s.pause = nil, now, min(max(4*s.pause, firstPause), lastPause)
	}
	return s.offer
}

// next returns the number of an attempt to start now, or zero.
func (s *search) next(now time.Time, remote offer, path Path) uint64 {
	if !s.controls {
		if remote.Attempt == s.offer.Attempt {
			return 0
		}
		return remote.Attempt
	}
	pause := s.pause
	if path == None {
		pause = min(pause, firstPause)
	}
	if s.trying != nil || now.Sub(s.lastEnd) < pause || s.found != nil && s.found.route.heard.age(now) < searchAfter {
		return 0
	}
	return s.peer.node.nextSeq()
}

func (s *search) appendRoute(routes []*route) []*route {
	if s.found == nil {
		return routes
	}
	return append(routes, s.found.route)
}

func (s *search) close() {
	s.trying.close()
	s.found.close()
}

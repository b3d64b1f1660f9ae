package directory

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
)

const (
	// gamesOfAddress is above the 660 records that games which end at once can leave behind, at the rate
	// at which one address may create them.
	gamesOfAddress = 1000
	quotaSweep     = 10 * time.Second
	// quotaLife is a little longer than a record's, so that no game outlasts its place in the count.
	quotaLife = rendezvous.RecordLife + quotaSweep
)

// gameQuota counts the stored games that each address has created. It is kept in memory, since every
// member is sent a game's record, and must not learn the host's address from it.
type gameQuota struct {
	limit int

	mu      sync.Mutex
	games   map[rendezvous.Key]countedGame
	counts  map[netip.Prefix]int
	sweptAt time.Time
}

type countedGame struct {
	creator netip.Prefix
	written time.Time
}

func newGameQuota() *gameQuota {
	return &gameQuota{limit: gamesOfAddress, games: map[rendezvous.Key]countedGame{}, counts: map[netip.Prefix]int{}}
}

// add counts a game that is about to be stored, unless it is counted already or its creator has too many.
func (q *gameQuota) add(now time.Time, game rendezvous.Key, creator netip.Prefix) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sweep(now)
	if counted, ok := q.games[game]; ok {
		creator = counted.creator
	} else if q.counts[creator] >= q.limit {
		return fmt.Errorf("%w, at %d: try again once some have been over for ten minutes", rendezvous.ErrTooManyGames, q.limit)
	} else {
		q.counts[creator]++
	}
	q.games[game] = countedGame{creator, now}
	return nil
}

// renew notes that a game's record has been written, by any directory.
func (q *gameQuota) renew(now time.Time, game rendezvous.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if counted, ok := q.games[game]; ok {
		q.games[game] = countedGame{counted.creator, now}
	}
}

func (q *gameQuota) sweep(now time.Time) {
	if now.Sub(q.sweptAt) < quotaSweep {
		return
	}
	q.sweptAt = now
	for game, counted := range q.games {
		if now.Sub(counted.written) > quotaLife {
			delete(q.games, game)
			q.counts[counted.creator]--
		}
	}
	maps.DeleteFunc(q.counts, func(_ netip.Prefix, n int) bool { return n == 0 })
}

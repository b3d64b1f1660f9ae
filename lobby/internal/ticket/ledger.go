package ticket

import (
	"maps"

	"github.com/reckon/reckon/lobby/internal/wire"
)

const (
	maxUsed    = 1 << 16
	sweepEvery = 1000 // milliseconds
)

// Ledger remembers the tickets that one run of a server has taken, until they expire. When it is
// full it refuses more, since a ticket that it forgot early could be used again.
type Ledger struct {
	Run wire.Key

	used       map[[16]byte]uint64
	now, swept uint64
}

// Redeem uses up a ticket that Parse returned. now is on the run's clock.
func (l *Ledger) Redeem(now uint64, server wire.Key, t Ticket) error {
	l.now = max(l.now, now) // what has been swept must stay expired
	if l.now-l.swept >= sweepEvery {
		l.swept = l.now
		maps.DeleteFunc(l.used, func(_ [16]byte, expires uint64) bool { return expires <= l.now })
	}
	switch {
	case t.Server != server:
		return errOther
	case t.Run != l.Run:
		return errRestarted
	case t.Expires <= l.now:
		return errExpired
	case l.used[t.serial] != 0:
		return errUsed
	case len(l.used) >= maxUsed:
		return errBusy
	}
	if l.used == nil {
		l.used = map[[16]byte]uint64{}
	}
	l.used[t.serial] = t.Expires
	return nil
}

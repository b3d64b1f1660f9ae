package node

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
)

// A lease is a server's record in the journal. Every change to it is a compare-and-set, so a renewal
// and another server's judgement cannot both succeed.
//
//	phase   event                                  by        next    what follows
//	Alive   a renewal                              itself    Alive
//	Alive   it has not changed for Lease           another   Dead    checkpointed rooms are reopened
//	Alive   the drain has ended                    itself    Gone
//	Dead    a renewal                              itself    Alive   a new Term: it stops its checkpointed rooms
//	Dead    it has not changed for Outage          another   Gone    the names of its other rooms are free
//	Gone    a renewal                              itself    Alive   a new Term and Since: it stops all its rooms
//
// A server that cannot renew puts its rooms on hold before another may judge it: see mayRun.

const (
	beatsPerLease = 8
	beatSubject   = "beat"
)

// lease is this server's own.
type lease struct {
	journal.Server
	renewed time.Time // when the latest renewal that succeeded was sent
	linked  bool      // the latest renewal succeeded
	// roundTrip is how long a renewal usually takes. It falls at once and rises slowly, so that NATS
	// being in trouble does not pass for its being far away.
	roundTrip time.Duration
}

// member is another server's lease, and when this server learnt of that version of it.
type member struct {
	journal.Server
	seen time.Time
}

func (n *Node) beatInterval() time.Duration { return n.config.Lease / beatsPerLease }

// beat renews the lease, judges the others', and schedules the next beat.
func (n *Node) beat() {
	if n.state >= leaving {
		return
	}
	started, finished := n.loop.Now(), n.errand() // a renewal must not overtake the resignation
	n.renew(func(err error) {
		wasLinked := n.lease.linked
		n.lease.linked = err == nil
		switch {
		case err != nil && wasLinked:
			n.log(slog.LevelWarn, "NATS is unreachable, so moves, events, checkpoints and new rooms are on hold", "error", err)
		case err == nil && !wasLinked:
			n.log(slog.LevelInfo, "NATS is reachable again")
		}
		if err == nil {
			n.judgeMembers()
			n.topUpIDs()
		}
		finished()
		n.loop.After(n.beatInterval()-n.loop.Since(started), n.beat)
	})
}

// ownLease returns the lease as this server would store it now.
func (n *Node) ownLease() journal.Server {
	s := n.lease.Server
	s.Rooms = len(n.rooms)
	if n.state < draining {
		s.MaxRooms = n.config.MaxRooms
	}
	return s
}

// renew extends the lease. If others have given this server up, it starts a new term.
func (n *Node) renew(done func(error)) {
	by, sent := n.loop.Within(loop.Never, n.config.Lease/2), n.loop.Now()
	finish := func(stored journal.Server, err error) {
		if err == nil {
			n.renewedAt(sent, stored)
		}
		done(err)
	}
	n.journal.SwapServer(by, n.ownLease(), func(stored journal.Server, err error) {
		if errors.Is(err, journal.ErrConflict) {
			n.renewChanged(by, finish)
		} else {
			finish(stored, err)
		}
	})
}

// renewChanged renews a lease whose record is not as this server last saw it.
func (n *Node) renewChanged(by loop.Deadline, done func(journal.Server, error)) {
	n.journal.Server(by, n.lease.Number, func(stored journal.Server, err error) {
		swap := func(err error) {
			if err != nil {
				done(stored, err)
				return
			}
			next := n.ownLease()
			next.Seq, next.Term, next.Since = stored.Seq, max(next.Term, stored.Term), max(next.Since, stored.Since)
			if stored.Phase != journal.Alive {
				next.Term++
				n.log(slog.LevelWarn, "this server's lease in NATS has expired or been lost, so it is closing the rooms that other servers may have reopened")
			}
			if stored.Phase == journal.Gone {
				next.Since = next.Term
			}
			n.journal.SwapServer(by, next, done)
		}
		if err != nil || stored.Seq >= n.lease.Seq {
			swap(err)
			return
		}
		// The record was deleted, or NATS has lost writes. If so it may also have lost the one that
		// gave this server its IDs.
		stored.Phase = journal.Gone
		n.nextBlock(swap)
	})
}

func (n *Node) renewedAt(sent time.Time, stored journal.Server) {
	if sent.Sub(n.lease.renewed) > n.config.Lease/2 {
		// This server was out of touch, so the others' silence proves nothing.
		for _, m := range n.members {
			m.seen = n.loop.Now()
		}
	}
	took := n.loop.Since(sent)
	if n.lease.renewed.IsZero() || took < n.lease.roundTrip {
		n.lease.roundTrip = took
	} else {
		n.lease.roundTrip += min(took-n.lease.roundTrip, writePatience/8)
	}
	n.lease.Seq, n.lease.Term, n.lease.Since, n.lease.renewed = stored.Seq, stored.Term, stored.Since, sent
	n.trace("renewed")
	n.announce(stored)
}

// resign deletes the lease. If that fails, the lease runs out instead.
func (n *Node) resign(done func()) {
	n.lease.Phase = journal.Gone
	finish := func(gone journal.Server, err error) {
		if err == nil {
			n.announce(gone)
		}
		done()
	}
	n.journal.SwapServer(loop.Never, n.lease.Server, func(gone journal.Server, err error) {
		if !errors.Is(err, journal.ErrConflict) {
			finish(gone, err)
			return
		}
		// A renewal that seemed to fail was stored after all.
		n.journal.Server(loop.Never, n.lease.Number, func(stored journal.Server, err error) {
			if err != nil {
				done()
				return
			}
			n.lease.Seq = stored.Seq
			n.journal.SwapServer(loop.Never, n.lease.Server, finish)
		})
	})
}

// mayRun reports whether it is certain that no other server has started a room of this one's, and
// there are IDs to spare. A fifth of the lease is kept back for the tick that is under way, and for
// clocks that drift apart.
func (n *Node) mayRun(checkpointed bool) bool {
	limit := n.config.Lease * 4 / 5
	if !checkpointed {
		limit += n.config.Outage * 19 / 20
	}
	// The monotonic clock stands still while a machine sleeps, so the wall clock counts too.
	silent := max(n.loop.Since(n.lease.renewed), n.loop.Since(n.lease.renewed.Round(0)))
	return silent < limit && n.hasIDs()
}

// announce saves the others reading a lease. Nothing is decided on it without a compare-and-set.
func (n *Node) announce(s journal.Server) {
	if data, err := journal.Encode(s); err == nil {
		n.loop.Publish(beatSubject, data)
	}
}

// receiveBeat is called outside the loop.
func (n *Node) receiveBeat(data []byte, _ func([]byte)) {
	var s journal.Server
	if journal.Decode(data, &s) == nil {
		n.loop.Do(func() { n.learn(s) })
	}
}

// learn notes another server's lease, unless a later version is known.
func (n *Node) learn(s journal.Server) {
	switch known := n.members[s.Number]; {
	case s.Number == n.lease.Number:
	case s.Phase == journal.Gone:
		delete(n.members, s.Number)
		n.dropHints(s.Number)
	case known == nil || s.Seq > known.Seq:
		m := &member{s, n.loop.Now()}
		n.members[s.Number] = m
		if s.Phase == journal.Alive {
			n.rereadIfLate(m)
		}
		if s.Phase == journal.Dead {
			n.dropHints(s.Number)
			// It may have died between storing a move and telling the room that it is for.
			for _, r := range n.sortedRooms() {
				r.lookForArrivals()
			}
		}
	}
}

// rereadIfLate reads a lease from the journal if its next beat is a quarter late. Its server may have
// died between storing a renewal and announcing it. If that came to light only when the lease seemed to
// have run out, the wait would begin all over again.
func (n *Node) rereadIfLate(m *member) {
	n.loop.After(m.Lease/beatsPerLease*5/4, func() {
		if n.members[m.Number] == m {
			n.reread(loop.Never, m.Server)
		}
	})
}

// judgeMembers takes each lease that has stood unchanged for long enough to its next phase.
func (n *Node) judgeMembers() {
	for _, number := range slices.Sorted(maps.Keys(n.members)) {
		m := n.members[number]
		next, limit := m.Server, m.Lease
		next.Phase = journal.Dead
		if m.Phase == journal.Dead {
			next.Phase, limit = journal.Gone, m.Outage
		}
		if n.loop.Since(m.seen) > limit {
			n.expire(next)
		}
	}
}

// expire stores the next phase of another server's lease, unless that has changed meanwhile.
func (n *Node) expire(next journal.Server) {
	by := n.loop.Within(loop.Never, n.config.Lease/2)
	n.journal.SwapServer(by, next, func(stored journal.Server, err error) {
		if err != nil {
			n.reread(by, next)
			return
		}
		n.learn(stored)
		n.announce(stored)
		if stored.Phase == journal.Dead {
			n.log(slog.LevelWarn, "a server has fallen silent, so its checkpointed rooms are being reopened", "silent", stored.Number)
			n.survey(false, func() {})
		}
	})
}

// reread learns what has become of a lease.
func (n *Node) reread(by loop.Deadline, known journal.Server) {
	n.journal.Server(by, known.Number, func(stored journal.Server, err error) {
		if err != nil {
			return
		}
		if stored.Seq < known.Seq { // NATS has lost writes, so the older record is the true one
			delete(n.members, known.Number)
		}
		n.learn(stored)
	})
}

// candidates returns the live servers that take rooms, this one included, by number.
func (n *Node) candidates() []journal.Server {
	all := []journal.Server{n.ownLease()}
	for _, m := range n.members {
		all = append(all, m.Server)
	}
	all = slices.DeleteFunc(all, func(s journal.Server) bool { return s.Phase != journal.Alive || s.MaxRooms == 0 })
	slices.SortFunc(all, func(a, b journal.Server) int { return cmp.Compare(a.Number, b.Number) })
	return all
}

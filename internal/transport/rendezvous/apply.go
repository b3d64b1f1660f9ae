package rendezvous

import (
	"fmt"
	"slices"
	"time"
)

const (
	// absenceLife is far below RecordLife, so that directories whose clocks differ can share a store.
	absenceLife = time.Minute
	// refreshAfter is the age at which a poll has a record written again.
	refreshAfter = time.Minute
	// restoreGap is added to a restored record's counters, since the lost record may have been ahead of
	// the host's copy.
	restoreGap = 1 << 10
)

// Apply answers a request, given the record under its Key, which is nil if there is none. store names
// the store, and changes whenever that loses records.
//
// If next is not nil, it must replace the record before the reply is sent, and only if the record is still
// the same. That one compare-and-swap is all that keeps a game to one host. The directory times no lease.
func Apply(now time.Time, store string, record *Game, r Request) (next *Game, reply Reply) {
	switch {
	case r.Op == Create || r.Op == Restore:
		next, reply = create(now, store, record, r)
	case record == nil || r.Op == Join && record.Ended || r.Op != Join && record.ID != r.Game:
		reply = Refuse(NoGame, "")
		reply.Absence = Absence{Store: store, Time: now.Unix()}
	case r.Op == Join:
		next, reply = join(record, r)
	default:
		next, reply = applyForMember(now, record, r)
	}
	if reply.Refusal != "" {
		return nil, reply
	}
	reply.Game = record
	if next != nil {
		next.Revision++
		next.Written, reply.Game = now.Unix(), next
		if err := next.Check(); err != nil {
			return nil, Refuse(Invalid, err.Error())
		}
	}
	return next, reply
}

func create(now time.Time, store string, record *Game, r Request) (*Game, Reply) {
	id := r.Secret.Hash()
	switch {
	case record != nil:
		return nil, Refuse(Unavailable, "the code is in use")
	case r.Op == Create:
		g := &Game{ID: id, Settings: r.Settings}
		self := g.add(r)
		g.Lineup = Lineup{Term: Term{Grant: 1}, Host: self}
		return g, Reply{Self: self}
	case r.Absence.Store != store || now.Sub(time.Unix(r.Absence.Time, 0)).Abs() > absenceLife:
		return nil, Refuse(Busy, "the game cannot be restored, because another host may have taken it over meanwhile")
	case r.Record == nil || r.Record.ID != id || r.Record.Check() != nil:
		return nil, Refuse(Invalid, "the record is malformed")
	}
	g := r.Record.Clone()
	if self := g.holderOf(r.Token); self == nil || self.ID != g.Lineup.Host {
		return nil, Refuse(Denied, "only the host restores a game")
	}
	g.Revision, g.LastMember = max(g.Revision+restoreGap, uint64(now.UnixMilli())), g.LastMember+restoreGap
	return g, Reply{Self: g.Lineup.Host}
}

func join(record *Game, r Request) (*Game, Reply) {
	switch self := record.holderOf(r.Token); {
	case self != nil: // the request is a repeat
		return nil, Reply{Self: self.ID}
	case r.Settings.Protocol != record.Protocol:
		return nil, Refuse(Mismatch, fmt.Sprintf("the game speaks mesh protocol %d, and this program %d", record.Protocol, r.Settings.Protocol))
	case r.Settings.Schema != record.Schema:
		return nil, Refuse(Mismatch, fmt.Sprintf("the game's schema is %q, and this program's %q", record.Schema, r.Settings.Schema))
	case slices.Contains(record.Banned, r.Member.Identity):
		return nil, Refuse(Banned, "the host has kicked this player")
	case record.Lineup.Locked:
		return nil, Refuse(Locked, "")
	case len(record.Members) >= record.MaxMembers:
		return nil, Refuse(Full, fmt.Sprintf("the game's limit of members is %d, so try again when one has left", record.MaxMembers))
	}
	g := record.Clone()
	return g, Reply{Self: g.add(r)}
}

func (g *Game) add(r Request) uint32 {
	g.LastMember++
	m := r.Member
	m.ID, m.TokenHash = g.LastMember, r.Token.Hash()
	if m.Identity == "" {
		m.Identity = fmt.Sprint("guest ", m.ID)
	}
	g.Members = append(g.Members, m)
	return m.ID
}

func applyForMember(now time.Time, record *Game, r Request) (next *Game, reply Reply) {
	self := record.holderOf(r.Token)
	switch {
	case r.Revision > record.Revision:
		return nil, Refuse(Unavailable, "this copy of the game's record is out of date")
	case self == nil:
		return nil, Refuse(NotMember, "")
	case record.Ended:
		return nil, Reply{Self: self.ID}
	}
	reply.Self = self.ID
	switch r.Op {
	case Send:
	case Poll:
		if now.Sub(time.Unix(record.Written, 0)) > refreshAfter {
			next = record.Clone()
		}
	case Leave:
		next = record.Clone()
		next.remove(self.ID)
	case Update:
		next = update(record, self.ID, r)
	case Claim:
		next = claim(record, self.ID, r.Lineup)
		reply.Granted = next != nil
	default:
		return nil, Refuse(Invalid, "the directory knows no such request")
	}
	return next, reply
}

// update takes a later lineup from the host, or from a successor to which the game has been handed over.
func update(record *Game, sender uint32, r Request) *Game {
	old, lineup := record.Lineup, r.Lineup
	entitled := sender == old.Host
	if lineup.Term != old.Term {
		entitled = slices.Contains(old.Successors, sender)
	}
	if !entitled || lineup.Host != sender || lineup.Term.Grant != old.Term.Grant || lineup.Compare(old) <= 0 {
		return nil
	}
	g := record.Clone()
	g.Lineup, g.Ended = lineup, r.End
	g.Lineup.Successors = slices.DeleteFunc(slices.Clone(lineup.Successors), func(id uint32) bool { return g.Member(id) == nil })
	g.remove(r.Remove...)
	for _, identity := range r.Ban {
		if identity != "" && !slices.Contains(g.Banned, identity) {
			g.Banned = append(g.Banned, identity)
		}
	}
	g.Banned = g.Banned[max(len(g.Banned)-MaxBanned, 0):]
	return g
}

// claim begins a new term, unless the sender is out of date or may not take over. The host in the record
// may claim too: it does so if it never had the answer to the claim that put it there.
func claim(record *Game, sender uint32, seen Lineup) *Game {
	old := record.Lineup
	if seen.Term.Grant != old.Term.Grant || seen.Term.Compare(old.Term) < 0 || sender != old.Host && !slices.Contains(old.Successors, sender) {
		return nil
	}
	g := record.Clone()
	kept := slices.DeleteFunc(g.Lineup.Successors, func(id uint32) bool { return id == sender || !slices.Contains(seen.Successors, id) })
	g.Lineup = Lineup{Term: Term{Grant: old.Term.Grant + 1}, Host: sender, Successors: kept, Locked: old.Locked}
	return g
}

func (g *Game) remove(ids ...uint32) {
	g.Members = slices.DeleteFunc(g.Members, func(m Member) bool { return slices.Contains(ids, m.ID) })
	g.Lineup.Successors = slices.DeleteFunc(g.Lineup.Successors, func(id uint32) bool { return slices.Contains(ids, id) })
	g.Ended = g.Ended || len(g.Members) == 0
}

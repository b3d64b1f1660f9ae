package simulation

import (
	"hash/crc32"
	"slices"
	"time"

	unchecked "github.com/vmihailenco/msgpack/v5"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/mirror"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

const (
	// largestEntry is more bytes than any entity takes, unless it has a large value.
	largestEntry = 200
	// reserveShare is the part of the largest allowance that enters leave unused. dueReserveShare is the
	// most that repairs, and entities which have had to wait, leave for the next tick that is due.
	reserveShare, dueReserveShare = 0.45, 0.7
	// enterShare is how much they take of what the reserve and the updates leave.
	enterShare = 0.7
	// packetWait is the longest that, under pressure, an enter or an exact resting place waits for a packet.
	packetWait = 200 * time.Millisecond
)

// witness decodes all that the server sends in one epoch of one player, lost or not, as it is sent.
type witness struct {
	s      *sim
	player *player
	epoch  uint64
	since  int64 // the tick of the welcome
	mirror *mirror.Mirror
	loaded bool
	exited bool // something did, in the mirror's latest frame
	traces map[netid.ID]*trace
	active []*trace // those in scope or shown
	packetLog

	allowance, spent int   // of this tick
	bulks            int   // unconfirmed
	crossedAt        int64 // the last tick on which anything entered or left scope
	troubledAt       int64 // the last tick on which a packet was reported lost, or the budget was short

	allies []netid.ID // lent to what view returns

	sentAt       int64
	unusedFor    int64    // the ticks in a row on which an entity waited, and a whole packet's budget was not used
	deliveredAt  int64    // the last tick on which a packet was reported delivered
	disturbedAt  int64    // the last tick on which one was reported lost, or a keyframe may have waited
	shortAt      []int64  // the ticks with no budget to spare
	outOfTurn    bool     // this tick has a keyframe that must have waited in the queue
	deepest      float64  // the largest allowance of about the last second, or of any time up to a packet
	waiting      bool     // the last tick left an entity behind
	entersWaited bool     // the last tick left an entity in scope unsent
	servedAt     [2]int64 // the last tick on which a waiting update, and a waiting enter, was sent or none waited

	pressedAt int64 // the last tick with any pressure
	easyFrom  int64 // the tick since which there has been none, and budget to spare
	onLadder  int   // how many entities the pressure has coarsened
}

// trace is the story of one ID in one epoch.
type trace struct {
	thing *thing
	ghost *mirror.Ghost // while the witness shows it

	inScope, wasInScope bool
	crossedAt           int64 // when it last entered or left scope
	wrongFor            int   // ticks for which scope has not followed the world
	owed                *entity.Exit
	inTierAt            [schema.MaxTiers]int64 // the last tick at which it could be in each tier

	levels     []level // by tick
	levelsFrom int64
	leveledAt  int64 // when its level last changed
	offPaceAt  int64 // when it last may have been sent fields between its samples

	slowOnEntering int64 // the true Core.Slow when it last came into scope
	enteredAt      int64
	changedAt      int64
	behindSince    int64 // or 0
	servedAt       int64
	largeWaitedAt  int64 // when its fields last may have waited for the fate of its enter

	// For the real client's checks.
	states  []state
	exits   []entity.Exit // by visit
	paths   []*path       // by visit
	fixes   *fixes
	read    int // the earliest of states that it can be showing
	entered bool
}

type state struct {
	fields
	visit       int
	slowOffTurn bool // Slow was read between its turns, for a new viewer
}

// noInputs predicts nothing.
type noInputs struct{ mirror.Inputs }

func (noInputs) Predicts(*schema.Type) bool { return false }
func (noInputs) Newest() (uint64, float64)  { return 0, 0 }

func newWitness(s *sim, p *player, body []byte) *witness {
	welcome := new(wire.Welcome)
	s.must(unchecked.Unmarshal(body, welcome)) // the real client does it with all the checks
	m, err := mirror.New(store.New((*schema.Schema)(s.snapping.schema)), welcome, s.net.Now(), 0)
	s.must(err)
	w := &witness{
		s: s, player: p, epoch: welcome.Epoch, since: s.tick, mirror: m,
		traces: map[netid.ID]*trace{},
	}
	m.Inputs, m.Observe = noInputs{}, w.observe
	p.witness, p.witnesses[string(body)] = w, w
	return w
}

func (w *witness) handleState(seq uint64, data []byte) {
	w.spent += len(data)
	// A second copy of lost keyframes vouches for nothing new. It counts as a repair only once a later
	// packet acknowledges it.
	if header := wire.ReadHeader(bitio.NewReader(data), w.s.tick); header.Resent {
		w.s.tally["packets resent"]++
		w.resends = append(w.resends, packet{seq: seq, tick: header.Tick})
	} else {
		w.sentAt = w.s.tick
		w.add(seq, header)
	}
	w.s.digest = crc32.Update(w.s.digest, crc32.IEEETable, data)
	if err := w.mirror.Apply(uint64(len(w.packets)), data, w.s.net.Now()); err != nil {
		w.s.fail("%v was sent a packet that does not decode: %v", w.player, err)
	}
}

func (w *witness) handleBulk(data []byte) {
	w.bulks, w.sentAt, w.bulksOnTheWay = w.bulks+1, w.s.tick, append(w.bulksOnTheWay, w.s.tick)
	w.s.tally["bulks"]++
	w.s.must(w.mirror.ApplyBulk(data))
}

// check holds what was sent this tick to the model.
func (w *witness) check() {
	s, p := w.s, w.player
	if w.spent > w.allowance {
		s.fail("budget: %v was sent %d bytes of state, with room for %d", p, w.spent, w.allowance)
	}
	spare := w.spare()
	if !spare {
		w.shortAt = append(w.shortAt, s.tick)
	}
	w.checkScope()
	w.checkLevels(spare)
	// An entity that leaves and enters in one tick takes two frames.
	for w.exited = true; w.exited; {
		w.exited = false
		w.mirror.Advance()
		w.mirror.Retire()
	}
	w.active = slices.DeleteFunc(w.active, func(tr *trace) bool { return !tr.inScope && tr.ghost == nil })
	for _, tr := range w.active {
		if spare && tr.inScope != (tr.ghost != nil) && !w.crossingMayWait(tr) {
			s.fail("lifecycle: with budget to spare, %v was not told that %v crossed its scope", p, tr.thing.id)
		}
		if tr.ghost != nil {
			w.checkSecrecy(tr)
			w.checkFields(tr)
		}
		if tr.ghost != nil && tr.thing.tracked() {
			w.followPath(tr)
		}
		if tr.inScope {
			w.checkPromises(tr, spare)
		}
	}
	w.checkStarvation()
	if !spare {
		w.troubledAt = s.tick + 1
	}
	if sent := w.sent(s.tick); sent != nil && (sent.Holds || sent.Partial || sent.Withheld) || sent == nil && !spare || w.bulks > 0 {
		w.disturbedAt = s.tick
		s.tally["partial ticks"] += one(sent != nil && sent.Partial)
	}
	w.entersWaited = slices.ContainsFunc(w.active, func(tr *trace) bool { return tr.inScope && (tr.ghost == nil || tr.owed != nil) })
	w.allowance, w.spent, w.outOfTurn = 0, 0, false
}

// spare reports whether this tick left bytes for any entry that might have wanted them.
func (w *witness) spare() bool {
	allowance := min(w.allowance, 32<<10)
	w.deepest = max(float64(allowance), min(w.deepest, transport.MaxState), w.deepest*(1-1/float64(w.s.tickRate)))
	if w.bulks > 0 {
		return false
	}
	sent, wasShort := w.sent(w.s.tick), len(w.shortAt) > 0 && w.shortAt[len(w.shortAt)-1] == w.s.tick-1
	if sent == nil && wasShort && w.player.peer.Pressure() > 0 && w.waiting {
		return false // what has had to wait goes with the next packet that is due
	}
	if sent != nil && sent.Holds || wasShort || w.troubledAt == w.s.tick && w.player.budget != 0 {
		allowance -= int(w.deepest * dueReserveShare)
	}
	return w.hasRoom(allowance)
}

// hasRoom reports whether what this tick has left of an allowance holds any entry.
func (w *witness) hasRoom(allowance int) bool {
	return allowance*9/10-w.spent >= transport.MaxState || w.s.tally[string(large)] == 0 && allowance*8/10-w.spent >= 2*largestEntry
}

// crossingMayWait reports whether an entity need not have entered or left, though there were bytes for it.
func (w *witness) crossingMayWait(tr *trace) bool {
	if tr.ghost != nil {
		return !tr.thing.gone && !tr.thing.displaced() && w.postponed(tr.crossedAt) // it has only drifted out of view
	}
	if tr.thing.owner == w.player {
		return false
	}
	if w.entersWaited && float64(w.allowance) < w.deepest*refiningReserve {
		return true // the reserve for the next tick that is due can be most of the allowance
	}
	// Enters that do not all fit, or have had to wait, leave a reserve for updates.
	unreserved := w.allowance - int(w.deepest*reserveShare)
	fits := w.hasRoom(unreserved) && (w.s.tally[string(large)] == 0 || enterShare*float64(unreserved-w.spent) >= transport.MaxState)
	return w.spent > 0 && (w.entersWaited || !fits) || w.postponed(tr.crossedAt) || w.entersWaited && w.postponed(w.s.tick)
}

// postponed reports whether, under pressure, something that has been wanted since a tick may be waiting
// for the next packet.
func (w *witness) postponed(since int64) bool {
	return w.pressedAt == w.s.tick && w.sentAt < since && w.s.tick-since < w.s.ticks(packetWait)
}

// checkScope compares the server's scope with brute force. It may lag, but moves only towards the truth.
func (w *witness) checkScope() {
	s, p := w.s, w.player
	for _, tr := range w.active {
		if tr.wasInScope = tr.inScope; tr.inScope && tr.thing.gone {
			if p.peer.Sees(tr.thing.id) {
				s.fail("scope: %v still sees %v, which has gone", p, tr.thing.id)
			}
			w.cross(tr, false)
		}
	}
	var owned []*thing
	for _, t := range p.room.things {
		if t.owner == p {
			owned = append(owned, t)
		}
		if tr := w.traces[t.id]; tr == nil {
			w.traces[t.id] = &trace{thing: t}
		} else if tr.thing != t {
			tr.thing, tr.wasInScope, tr.wrongFor = t, false, 0 // it has been to another room and back
		}
	}
	for _, t := range p.room.things {
		tr, should, sees := w.traces[t.id], w.shouldSee(t), p.peer.Sees(t.id)
		if tr.inScope && !should && t.displaced() {
			if s.tally["entities hidden at once"]++; sees {
				s.fail("secrecy: %v still sees %v, which the game has just hidden", p, t.id)
			}
		}
		if tr.wrongFor++; sees == should {
			tr.wrongFor = 0
		} else if sees != tr.inScope || tr.wrongFor >= 3 {
			s.fail("scope: %v sees %v: %v, and should: %v, for %d ticks", p, t.id, sees, should, tr.wrongFor)
		}
		for tiers := p.tiersFor(t, owned); tiers.from <= tiers.to; tiers.from++ {
			tr.inTierAt[tiers.from] = s.tick
		}
		if sees != tr.inScope {
			w.cross(tr, sees)
		}
	}
	for _, tr := range w.active {
		tr.wasInScope = tr.wasInScope && (tr.inScope || tr.thing.gone)
	}
}

func (w *witness) shouldSee(t *thing) bool {
	switch {
	case t.always || t.owner == w.player:
		return true
	case t.parent != nil:
		return w.shouldSee(t.parent) && !w.player.hidesChild(t)
	}
	return w.player.rule.picks(t, w.traces[t.id].wasInScope)
}

func (w *witness) cross(tr *trace, in bool) {
	tr.inScope, tr.crossedAt, tr.behindSince, w.crossedAt = in, w.s.tick, 0, w.s.tick
	if in {
		tr.changedAt, tr.slowOnEntering = w.s.tick, tr.thing.core.Slow
		if !slices.Contains(w.active, tr) {
			w.active = append(w.active, tr)
		}
	} else if tr.ghost != nil && tr.owed == nil {
		if tr.owed = new(entity.OutOfScope); tr.thing.destroyed {
			*tr.owed = entity.Destroyed
		}
	}
}

func (w *witness) observe(what mirror.Happening, g *mirror.Ghost, _ []int) {
	s, p, tr := w.s, w.player, w.traces[g.ID]
	switch {
	case what == mirror.Exited:
		if tr.owed == nil || *tr.owed != entity.Exit(g.Why) {
			s.fail("lifecycle: %v was told that %v left (%v), and is owed %v", p, g.ID, entity.Exit(g.Why), tr.owed)
		}
		if tr.thing.tracked() && len(tr.path().samples) > 0 {
			w.stopPath(tr)
		}
		s.tally["exits: "+tr.owed.String()]++
		tr.ghost, tr.owed, tr.exits, w.exited = nil, nil, append(tr.exits, *tr.owed), true
	case tr == nil || !tr.inScope || tr.owed != nil:
		s.fail("secrecy: %v was sent %v, which is outside its scope", p, g.ID)
	case what == mirror.Entered:
		if g.Kind.Layout.Name != tr.thing.species.name || tr.ghost != nil {
			s.fail("lifecycle: %v was sent %v twice, or as a %s", p, g.ID, g.Kind.Layout.Name)
		}
		tr.ghost, tr.enteredAt, tr.paths = g, s.tick, append(tr.paths, new(path))
		w.checkEnter(tr)
	}
}

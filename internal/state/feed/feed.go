// Package feed is the work that is done for each viewer, in the order of its files:
//
//	scope        which entities it sees; and enter, which gives them slots
//	acknowledge  which packets arrived, and what must be repaired
//	demand       how many bytes it needs
//	supply       how many its budget and its link give
//	pressure     how far its picture must coarsen for the one to fit the other
//	choose       which level that gives each entity; and review and levels, which take it there
//	gather       which entities have news; and direct, for those that the world's news table serves
//	schedule     which of them go now; and shortage and rank, if not all can
//	encode       the entries that the table lacks; and share
//	pack         the packets and their records; and packet, their bits
package feed

import (
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// Feed is the server's knowledge of what one client holds. Its size follows what the client sees,
// not the size of the world. Different feeds may run in parallel, each with a Scratch of its own.
type Feed struct {
	// Traffic, if not nil, counts the bits sent to this viewer, by type index.
	Traffic []Traffic

	world  *world.World
	player *world.Player
	view   *interest.View
	origin netid.ID // IDs travel as their difference from this
	epoch  int64    // the tick of stamp 0
	turn   int64    // staggers the viewers' scope checks

	// rows, hot and entities go by slot, the short name under which the client knows an entity. Only rows
	// is read on every tick.
	rows     []world.Row // in the news table
	hot      []hotPart
	entities []viewerEntity
	waiting  slotSet // those that need something sent
	lapsed   slotSet // those that have ceased to be direct, or in sync, and are not direct again
	free     []int32
	slots    map[netid.ID]int32 // made when first needed
	visible  int
	widest   int // the most that visible has been
	unsent   int // entities in scope whose enter has not been sent
	leaving  int
	markers  int // entities in scope as markers

	scopedVersion uint64
	crossed       []netid.ID // entered or left this tick, if the schema has references
	mentioned     []netid.ID
	eventCredit   float64 // in bytes: see events.go
	scoped        bool
	asks          bool // as the view does; it is here to be read without that
	unconfirmed   int  // entities of the first view that the client may not have yet

	urgent       bool  // something should not wait for the next packet that is due anyway
	repairing    bool  // this tick has learnt of a loss that needs repairs
	postponed    bool  // this tick's news waits for that packet
	owesTick     bool  // the client may not know how far its entities are on course
	short        bool  // the last tick's allowance did not cover the entities that the client has
	backlog      int   // how many of them it left waiting
	owedBits     int   // by which waiting entities have fallen short of their share
	leaveDueAt   int64 // the tick by which the leaves since the last packet must be sent, or 0
	servedAt     int64 // the last tick on which a waiting entity was sent, or none waited
	entersWaited bool  // the last tick left out an enter
	withheld     bool  // since the last packet, the client may have lacked a keyframe
	disturbedAt  int64 // the last tick on which one waited, or was coarsened by pressure
	enteredAt    int64 // the last tick on which an enter was sent, or none waited

	acked        int64       // the fate of every packet up to this tick is known
	sentAt       int64       // the tick of the latest packet
	delivered    int64       // and of the latest known to have arrived
	lossy        int         // for how many more packets the link counts as one that loses them
	matters      world.Flags // those that make a slot due
	inFlight     queue[sentPacket]
	sentEntries  queue[sentEntry]  // what those packets held, beside cells of the news table
	sentCells    queue[uint64]     // the slots of the cells, whose arrival seldom changes anything
	sentKeys     queue[bitio.Code] // for those sent under pressure, the compact keyframes, or zero for an update
	noticed      int               // how many packets in flight have had their notice
	bulks        queue[bulk]
	bulkBytes    int
	bulkWaitedAt int64 // the last tick on which one had to wait

	out       outgoing
	meter     meter
	supply    supply
	pressure  controller
	levels    levelState
	overdue   map[int32][]overdue // by slot
	histories map[int32]*history  // by slot

	drawing []int32 // the slots for which drawnInWorld is finding a parent

	// The tables that every tick uses start out here, in the same page of memory as the rest.
	initial struct {
		waiting, lapsed [8]uint64
		inFlight        [10]sentPacket
		sentEntries     [96]sentEntry
		sentCells       [40]uint64
	}

	strings *codec.Interner
	sees    func(netid.ID) bool
}

// New returns the feed of a client that holds nothing yet.
func New(w *world.World, player *world.Player, view *interest.View, origin netid.ID, turn int) *Feed {
	f := &Feed{
		world: w, player: player, view: view, asks: view.Asks, origin: origin, turn: int64(turn), epoch: max(w.Tick-1, 0),
		sentAt: w.Tick, enteredAt: w.Tick, servedAt: w.Tick, pressure: newController(w), meter: meter{keyBits: usualKeyBits, fieldBits: usualFieldBits},
	}
	f.waiting, f.lapsed, f.inFlight.all = f.initial.waiting[:0], f.initial.lapsed[:0], f.initial.inFlight[:0]
	f.sentEntries.all, f.sentCells.all = f.initial.sentEntries[:0], f.initial.sentCells[:0]
	f.sees = f.Sees
	f.owesTick = true // A welcome that was held up has set the client's clock wrong, and its view may be empty.
	return f
}

// Close lets go of the levels that the feed is on. It must not be used afterwards.
func (f *Feed) Close() {
	for slot, h := range f.hot {
		// The feed of a peer that is ending misses ticks, so an entity may have gone and its number be another's.
		if h.entity != 0 && !f.entities[slot].entity.Gone {
			f.world.LeaveLevel(h.entity, h.level())
		}
	}
	f.rows, f.hot, f.waiting = nil, nil, nil
}

// See replaces the rule.
func (f *Feed) See(view *interest.View) { f.view, f.asks, f.player.Rescope = view, view.Asks, true }

// Asks reports whether Scope calls the game.
func (f *Feed) Asks() bool { return f.asks }

// Visible returns how many entities are in scope.
func (f *Feed) Visible() int { return f.visible }

// Synced reports whether the client has all of the first view that is still in scope.
func (f *Feed) Synced() bool { return f.scoped && f.unconfirmed == 0 }

// Behind reports whether something that was due in this tick has had to wait for bytes.
func (f *Feed) Behind() bool { return f.short || f.unsent > 0 || f.bulkWaitedAt == f.world.Tick }

// Pressure returns the step of the ladder at which the viewer has a distant entity of priority 1.
func (f *Feed) Pressure() float64 { return f.pressure.value }

// Sees reports whether an entity is in scope.
func (f *Feed) Sees(id netid.ID) bool {
	v := f.find(id)
	return v != nil && v.phase < leaving
}

// Knows reports whether the client has been sent an entity that is in scope, or was destroyed this tick.
func (f *Feed) Knows(id netid.ID) bool {
	v := f.find(id)
	return v != nil && (v.phase == entering || v.phase == live || v.phase == leaving && v.destroyed && v.since == f.now())
}

// Scoped reports whether the feed has worked out what is in scope, which it does at its first tick.
func (f *Feed) Scoped() bool { return f.scoped }

// Entered reports whether the client is known to have an entity that is in scope.
func (f *Feed) Entered(id netid.ID) bool {
	v := f.find(id)
	return v != nil && v.phase == live
}

// Postponed reports whether, to save a packet, this tick's news has been left for the next that is due.
func (f *Feed) Postponed() bool { return f.postponed }

// Mentioned returns the entities given to World.Mention that are in scope, or left it this tick.
func (f *Feed) Mentioned() []netid.ID { return f.mentioned }

// Each visits the entities in scope, with the level on which the viewer has them.
func (f *Feed) Each(visit func(e *world.Entity, level int)) {
	for slot, h := range f.hot {
		if e := f.entities[slot].entity; h.entity != 0 && !e.Gone {
			visit(e, h.level())
		}
	}
}

func (f *Feed) find(id netid.ID) *viewerEntity {
	if f.slots == nil {
		f.slots = make(map[netid.ID]int32, f.visible)
		for slot := range f.entities {
			// An entity can be leaving one slot and in scope in another, which comes first.
			if v := &f.entities[slot]; v.phase != vacant {
				if _, taken := f.slots[v.entity.ID]; !taken || v.phase < leaving {
					f.slots[v.entity.ID] = int32(slot)
				}
			}
		}
	}
	if slot, ok := f.slots[id]; ok {
		return &f.entities[slot]
	}
	return nil
}
